package ingest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// footersSQL gives each Parquet file's rows, and a key that is equal for files with the same columns.
const footersSQL = `
	SELECT file_name, num_rows, key FROM parquet_file_metadata(%s) JOIN (
		SELECT file_name, md5(string_agg(concat_ws('|', name, type, repetition_type, num_children, converted_type, logical_type, scale, precision), '/' ORDER BY column_id)) AS key
		FROM parquet_schema(%[1]s) GROUP BY file_name
	) USING (file_name)`

type footer struct {
	rows int64
	key  string
}

// describeColumnar gives the Parquet and Arrow files among results their columns.
// Asking DuckDB about a file takes longer than loading a small one, so it is asked once for each Parquet schema.
func (l *loader) describeColumnar(ctx context.Context, results []probed) {
	footers := l.readFooters(ctx, results)
	described := map[string][]column{}
	for i, r := range results {
		if r.err != nil || !r.container.isColumnar() {
			continue
		}
		f := &r.files[0]
		r.header = strings.Join(slices.Sorted(maps.Keys(partitions(f.path))), "/")
		footer, known := footers[f.path]
		columns := described[footer.key+r.header]
		if !known || columns == nil {
			columns, results[i].err = describe(ctx, l.conn, "FROM "+r.reader(r.files, false))
			l.udfs.arrow.close()
		}
		if known {
			described[footer.key+r.header], f.rows = columns, footer.rows
		}
		if r.container == arrowFile && results[i].err == nil {
			columns = columns[:len(columns)-len(arrowOrigin)]
			r.header = fmt.Sprint(columns)
		}
		r.columns, f.shape = slices.Clone(columns), &shape{columns: columns}
	}
}

// readFooters returns those of the Parquet files among results, by path.
func (l *loader) readFooters(ctx context.Context, results []probed) map[string]footer {
	var files []file
	for _, r := range results {
		if r.err == nil && r.container == parquetFile {
			files = append(files, r.files[0])
		}
	}
	footers := map[string]footer{}
	if len(files) > 1 {
		var path string
		var f footer
		// If one file is broken, each is described on its own, which names it.
		_ = eachRow(ctx, l.conn, fmt.Sprintf(footersSQL, pathList(files)), []any{&path, &f.rows, &f.key}, func() { footers[path] = f })
	}
	return footers
}
