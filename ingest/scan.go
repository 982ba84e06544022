package ingest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Columns whose names start with two underscores ride through every format's query untouched.
const (
	fileColumn  = "__file"  // the index of the row's file in its table
	pathColumn  = "__path"  // the path of that file
	rowColumn   = "__row"   // the row's 1-based place, when rejected rows are being located
	emptyColumn = "__empty" // the row has none of the wanted columns
)

// scan returns DuckDB's reader for the table. For JSON, whose keys are not
// all known from its head, it reads those given.
func (t *table) scan(keys []string, keepRejects bool) string {
	paths := pathList(t.files)
	switch t.container {
	case parquetFile:
		return fmt.Sprintf("read_parquet(%s, union_by_name = %t, hive_types_autocast = false)", paths, len(t.files) > 1)
	case arrowFile:
		return "read_arrow_file(" + Quote(t.files[0].path) + ")"
	case csvFile:
		names := make([]string, len(t.columns))
		for i, c := range t.columns {
			names[i] = c.name
		}
		// Spreadsheets and database exports write a missing value in these ways.
		return fmt.Sprintf(`read_csv(%s, auto_detect = false, hive_partitioning = false, compression = '%s', header = true, skip = %d,
			delim = %s, quote = '"', escape = '"', nullstr = ['', 'NULL', 'null', '\N'], strict_mode = %t, max_line_size = %d, buffer_size = %d,
			columns = {%s}, ignore_errors = true, store_rejects = %t)`,
			paths, t.compression, t.skip, Quote(string(t.delimiter)), !t.mixedNewlines, maxLineBytes, 2*maxLineBytes, textColumns(names), keepRejects)
	}
	columns := textColumns(keys)
	if t.envelope != "" {
		members := make([]string, len(keys))
		for i, key := range keys {
			members[i] = Ident(key) + " VARCHAR"
		}
		columns = Quote(t.envelope) + ": " + Quote("STRUCT("+strings.Join(members, ", ")+")[]")
	}
	compression := strings.Replace(t.compression, "none", "uncompressed", 1)
	shape := map[container]string{jsonLines: "newline_delimited", jsonArray: "array", jsonObjects: "unstructured"}[t.container]
	reader := fmt.Sprintf(`read_json(%s, format = '%s', records = true, hive_partitioning = false, compression = '%s',
		columns = {%s}, ignore_errors = %t, maximum_object_size = %d)`,
		paths, shape, compression, columns, t.container == jsonLines, max(maxLineBytes, 2*t.largest))
	if t.envelope != "" {
		// An empty struct stands for a line that did not parse, so that it is counted.
		return fmt.Sprintf("(SELECT unnest(coalesce(%s, [NULL]), max_depth := 2), file_index, filename FROM %s)", Ident(t.envelope), reader)
	}
	return reader
}

// maxLineBytes is the longest row of CSV or JSON Lines. A million-token prompt takes about 4 MiB.
const maxLineBytes = 16 << 20

func textColumns(names []string) string {
	terms := make([]string, len(names))
	for i, name := range names {
		terms[i] = Quote(name) + ": 'VARCHAR'"
	}
	return strings.Join(terms, ", ")
}

// selection builds the relation that a format reads: the wanted columns of a table, under the format's names.
type selection struct {
	table *table
	terms []string
	keys  []string // the columns of the table that are read
	// start and workload are the columns to which filters can be pushed down, if any.
	start, workload string
}

// read returns SQL for the column that name means, if the table may have one.
// A key of JSON can first appear on any line.
func (s *selection) read(name string) (sql, sqlType string, ok bool) {
	c, ok := s.table.find(name)
	if !ok && !s.table.container.isJSON() {
		return "", "", false
	}
	if !ok {
		c = column{name, "VARCHAR"}
	}
	if !slices.ContainsFunc(s.keys, func(key string) bool { return strings.EqualFold(key, c.name) }) {
		s.keys = append(s.keys, c.name)
	}
	sql = "input." + Ident(c.name)
	if s.table.padded {
		sql = "trim(" + sql + ")"
	}
	if s.table.decimalComma && s.table.looks[c.name] != "VARCHAR" {
		sql = "point_decimal(" + sql + ")"
	}
	return sql, c.sqlType, true
}

// text is like read, but gives the column as text, JSON if it is nested, and NULL if it is absent.
func (s *selection) text(name string) string {
	sql, sqlType, ok := s.read(name)
	if !ok {
		return "NULL::VARCHAR"
	}
	return asText(sql, sqlType)
}

// path is like text, but also follows a name such as usage.tokens into a nested column.
func (s *selection) path(name string) (sql string, ok bool) {
	if s.table.has(name) {
		return s.text(name), true
	}
	for i, r := range name {
		if r == '.' && s.table.has(name[:i]) {
			pointer := "/" + strings.ReplaceAll(name[i+1:], ".", "/")
			return fmt.Sprintf("(as_json(%s) ->> %s)", s.text(name[:i]), Quote(pointer)), true
		}
	}
	return s.text(name), false
}

func asText(sql, sqlType string) string {
	switch {
	case sqlType == "VARCHAR":
		return sql
	case strings.HasSuffix(sqlType, "]") || strings.HasPrefix(sqlType, "STRUCT") || strings.HasPrefix(sqlType, "MAP"):
		return "to_json(" + sql + ")::VARCHAR"
	}
	return sql + "::VARCHAR"
}

func (s *selection) add(sql, name string) { s.terms = append(s.terms, sql+" AS "+Ident(name)) }

// addField adds the column for a native field with its own type, if the table has it.
func (s *selection) addField(name string) {
	if s.table.has(name) {
		sql, _, _ := s.read(name)
		s.add(sql, name)
		s.noteField(name, name)
	}
}

// noteField records that a column holds a field unchanged, so that Parquet can be filtered on it.
func (s *selection) noteField(field, name string) {
	c, ok := s.table.find(name)
	switch {
	case !ok || s.table.container != parquetFile:
	case field == "started_at" && strings.HasPrefix(c.sqlType, "TIMESTAMP"):
		s.start = "input." + Ident(c.name)
	case field == "workload" && c.sqlType == "VARCHAR":
		s.workload = "input." + Ident(c.name)
	}
}

// addTyped adds every column under its own name, with the type that it seems to have, for a user's SQL to work on.
func (s *selection) addTyped() {
	conversions := map[string]string{
		"DOUBLE": "to_number(%s)", "TIMESTAMP": "to_time(%s)", "BOOLEAN": "TRY_CAST(%s AS BOOLEAN)", "JSON": "as_json(%s)",
	}
	for _, c := range s.table.columns {
		sql, _, _ := s.read(c.name)
		s.add(fmt.Sprintf(cmp.Or(conversions[s.table.looks[c.name]], "%s"), sql), c.name)
	}
}

// sql returns the relation, limited to the rows that where admits.
func (s *selection) sql(where string, locating bool) string {
	t := s.table
	index, path := "file_index::INTEGER", "filename"
	if len(t.files) == 1 {
		index, path = "0", Quote(t.files[0].name)
	}
	row := "NULL::BIGINT"
	if locating {
		row = "row_number() OVER ()"
	}
	var absent []string
	for _, key := range s.keys {
		absent = append(absent, "input."+Ident(key)+" IS NULL")
	}
	absent = append(absent, "true")
	terms := append(slices.Clone(s.terms), index+" AS "+fileColumn, path+" AS "+pathColumn, row+" AS "+rowColumn,
		fmt.Sprintf("CASE WHEN %s THEN %s ELSE false END AS %s", absent[0], strings.Join(absent, " AND "), emptyColumn))
	if locating {
		where = "true"
	}
	return fmt.Sprintf("SELECT %s FROM %s AS input WHERE %s", strings.Join(terms, ", "), t.scan(s.keys, !locating), where)
}
