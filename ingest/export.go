package ingest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hindcast/hindcast/internal/safefile"
)

// internalColumns of the log view mean nothing outside this store.
var internalColumns = []string{"request_key", "source_id", "trace_id", "call_id", "cut", "truncated"}

// Export writes the store's rows as a native log, in order of time, and returns how many there were.
// The ending of path gives the form: .parquet, .arrow, .csv or .jsonl. Columns without any value are
// left out. The file appears whole or not at all, and never replaces an input.
func (s *Store) Export(ctx context.Context, path string) (rows int64, err error) {
	form := strings.ToLower(filepath.Ext(path))
	if !slices.Contains([]string{".parquet", ".arrow", ".csv", ".jsonl"}, form) {
		return 0, fmt.Errorf("%s: the name must end in .parquet, .arrow, .csv or .jsonl", path)
	}
	if err := s.checkNotInput(ctx, path); err != nil {
		return 0, err
	}
	columns, rows, err := s.usedColumns(ctx)
	if err != nil {
		return 0, err
	}
	terms := make([]string, len(columns))
	for i, c := range columns {
		terms[i] = exported(c, form) + " AS " + Ident(c.name)
	}
	query := "SELECT " + strings.Join(terms, ", ") + " FROM log ORDER BY log.started_at, request_key, log.attempt, log.event, log.latency_ms"

	if path, err = filepath.Abs(path); err != nil {
		return 0, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return 0, err
	}
	partial := fmt.Sprintf("%s.%d.partial", path, os.Getpid())
	if form == ".arrow" {
		err = s.writeArrow(ctx, partial, query, columns)
	} else {
		options := map[string]string{".parquet": "parquet, COMPRESSION zstd", ".csv": "csv", ".jsonl": "json"}[form]
		_, err = s.db.ExecContext(ctx, fmt.Sprintf("COPY (%s) TO %s (FORMAT %s)", query, Quote(partial), options))
	}
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		return 0, errors.Join(naming(path, err), os.RemoveAll(partial))
	}
	return rows, nil
}

// checkNotInput refuses a path that is the store, or a file that was loaded into it.
func (s *Store) checkNotInput(ctx context.Context, path string) error {
	inputs := append(slices.Clone(s.inputs), s.path)
	var name string
	if err := eachRow(ctx, s.db, "SELECT name FROM sources", []any{&name}, func() { inputs = append(inputs, name) }); err != nil {
		return err
	}
	return safefile.Check(path, inputs...)
}

// usedColumns returns the public columns that have a value, and the number of rows.
func (s *Store) usedColumns(ctx context.Context) (used []column, rows int64, err error) {
	columns, err := describe(ctx, s.db, "SELECT * EXCLUDE ("+strings.Join(internalColumns, ", ")+") FROM log")
	if err != nil {
		return nil, 0, err
	}
	counts := make([]int64, len(columns))
	terms, dest := []string{"count(*)"}, []any{&rows}
	for i, c := range columns {
		terms, dest = append(terms, "count("+Ident(c.name)+")"), append(dest, &counts[i])
	}
	err = s.db.QueryRowContext(ctx, "SELECT "+strings.Join(terms, ", ")+" FROM log").Scan(dest...)
	for i, c := range columns {
		if counts[i] > 0 || c.name == "latency_ms" || rows == 0 {
			used = append(used, c)
		}
	}
	return used, rows, err
}

func exported(c column, form string) string {
	name := Ident(c.name)
	switch {
	case c.sqlType == "TIMESTAMP" && (form == ".csv" || form == ".jsonl"):
		return "strftime(" + name + ", '%Y-%m-%dT%H:%M:%S.%fZ')"
	case c.sqlType == "TIMESTAMP" && form == ".parquet":
		return "make_timestamptz(epoch_us(" + name + "))"
	case c.sqlType == "VARCHAR" && form == ".csv":
		return escapeFormula(name)
	case strings.HasPrefix(c.sqlType, "ENUM"):
		return name + "::VARCHAR"
	}
	return name
}

var arrowTypes = map[string]arrow.DataType{
	"INTEGER": arrow.PrimitiveTypes.Int32, "DOUBLE": arrow.PrimitiveTypes.Float64,
	"BOOLEAN": arrow.FixedWidthTypes.Boolean, "TIMESTAMP": arrow.FixedWidthTypes.Timestamp_us,
}

// writeArrow writes the rows of query as an Arrow IPC file. They go through a scratch table, a batch
// at a time, because the driver holds the whole result of a query in memory.
func (s *Store) writeArrow(ctx context.Context, path, query string, columns []column) (err error) {
	const batchRows = 1 << 18
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	var rows int64
	if err := conn.QueryRowContext(ctx, "CREATE OR REPLACE TABLE memory.exported AS "+query).Scan(&rows); err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()

	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrowSchema(columns))
	defer builder.Release()
	out := bufio.NewWriter(f)
	writer, err := ipc.NewFileWriter(out, ipc.WithSchema(builder.Schema()))
	if err != nil {
		return err
	}
	values, dest := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		dest[i] = &values[i]
	}
	for from := int64(0); from < rows; from += batchRows {
		batch := fmt.Sprintf("FROM memory.exported WHERE rowid >= %d AND rowid < %d", from, from+batchRows)
		if err := eachRow(ctx, conn, batch, dest, func() { appendArrowRow(builder, values) }); err != nil {
			return err
		}
		if err := writer.Write(builder.NewRecordBatch()); err != nil {
			return err
		}
	}
	_, err = conn.ExecContext(ctx, "DROP TABLE memory.exported")
	return errors.Join(err, writer.Close(), out.Flush())
}

func arrowSchema(columns []column) *arrow.Schema {
	list := make([]arrow.Field, len(columns))
	for i, c := range columns {
		list[i] = arrow.Field{Name: c.name, Type: arrow.BinaryTypes.String, Nullable: true}
		if t, ok := arrowTypes[c.sqlType]; ok {
			list[i].Type = t
		}
	}
	return arrow.NewSchema(list, nil)
}

func appendArrowRow(builder *array.RecordBuilder, values []any) {
	for i, value := range values {
		switch b := builder.Field(i); value := value.(type) {
		case string:
			b.(*array.StringBuilder).Append(value)
		case int32:
			b.(*array.Int32Builder).Append(value)
		case float64:
			b.(*array.Float64Builder).Append(value)
		case bool:
			b.(*array.BooleanBuilder).Append(value)
		case time.Time:
			b.(*array.TimestampBuilder).Append(arrow.Timestamp(value.UnixMicro()))
		default:
			b.AppendNull()
		}
	}
}
