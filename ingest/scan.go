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
	shareColumn = "__share" // see [remote.ShareColumn]
)

// scan returns a relation with the table's columns of the given names, and the index and path of each row's file.
// The keys of JSON are not all known from its head, so they may be any.
func (t *table) scan(keys []string, keepRejects bool) string {
	const origin = "(file_index + %d)::INTEGER AS " + fileColumn + ", filename AS " + pathColumn
	if t.container.isJSON() {
		terms := []string{fmt.Sprintf(origin, 0)}
		for _, key := range keys {
			terms = append(terms, Ident(key))
		}
		return "(SELECT " + strings.Join(terms, ", ") + " FROM " + t.jsonReader(keys) + ")"
	}
	var selects []string
	offset := 0
	for _, files := range t.runs() {
		terms := []string{fmt.Sprintf(origin, offset)}
		for _, key := range keys {
			terms = append(terms, t.columnIn(files, key)+" AS "+Ident(key))
		}
		selects = append(selects, "SELECT "+strings.Join(terms, ", ")+" FROM "+t.reader(files, keepRejects))
		offset += len(files)
	}
	return "(" + strings.Join(selects, "\nUNION ALL ") + ")"
}

// reader returns DuckDB's reader for a run of Parquet, Arrow or CSV files. The columns of CSV are named by their places.
func (t *table) reader(files []file, keepRejects bool) string {
	switch t.container {
	case parquetFile:
		return fmt.Sprintf("read_parquet(%s, union_by_name = %t, hive_types_autocast = false)", pathList(files), mixed(files))
	case arrowFile:
		return arrowReader(files)
	}
	names := make([]string, len(files[0].shape.columns))
	for i := range names {
		names[i] = cellAt(i)
	}
	// Spreadsheets and database exports write a missing value in these ways.
	return fmt.Sprintf(`read_csv(%s, auto_detect = false, hive_partitioning = false, compression = '%s', header = true, skip = %d,
		delim = %s, quote = '"', escape = '"', nullstr = ['', 'NULL', 'null', '\N'], strict_mode = %t, max_line_size = %d, buffer_size = %d,
		columns = {%s}, ignore_errors = true, store_rejects = %t)`,
		pathList(files), t.compression, t.skip, Quote(string(t.delimiter)), !t.mixedNewlines, maxLineBytes, 2*maxLineBytes, textColumns(names), keepRejects)
}

func (t *table) jsonReader(keys []string) string {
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
		pathList(t.files), shape, compression, columns, t.container == jsonLines, max(maxLineBytes, 2*t.largest))
	if t.envelope != "" {
		// An empty struct stands for a line that did not parse, so that it is counted.
		return fmt.Sprintf("(SELECT unnest(coalesce(%s, [NULL]), max_depth := 2), file_index, filename FROM %s)", Ident(t.envelope), reader)
	}
	return reader
}

// onOneThreadIfShort makes one thread write the rows of query if they come from many short files. To write in parallel and
// in order, DuckDB holds a row group of up to a megabyte for each file, until it has 122,880 rows. It does not try that on a union with a constant.
func (t *table) onOneThreadIfShort(query string) string {
	const manyFiles, fewRows = 200, 4000
	short := 0
	for _, f := range t.files {
		if f.rows < fewRows {
			short++
		}
	}
	if short < manyFiles {
		return query
	}
	return "FROM (" + query + ") UNION ALL BY NAME (SELECT NULL::VARCHAR AS problem WHERE random() < 0)"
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
	// amongChatter makes a row empty if it has only the keys that any log line has.
	amongChatter bool
	// byName gives each row its file's name as the user knows it, which a copy's path is not.
	byName bool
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
	column, keys, ok := s.table.findPath(name)
	if keys == nil {
		return s.text(name), ok
	}
	return fmt.Sprintf("(as_json(%s) ->> %s)", s.text(column), Quote("/"+strings.Join(keys, "/"))), true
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
	index, path := "input."+fileColumn, "input."+pathColumn
	if len(t.files) == 1 {
		index, path = "0", Quote(t.files[0].name)
	} else if s.byName {
		var names []string
		for _, f := range t.files {
			names = append(names, f.name)
		}
		path = fmt.Sprintf("[%s][%s + 1]", quoteList(names), index)
	}
	row := "NULL::BIGINT"
	if locating {
		row = "row_number() OVER ()"
	}
	var absent []string
	for _, key := range s.keys {
		if !s.amongChatter || !slices.Contains(loggerKeys, fold(key)) {
			absent = append(absent, "input."+Ident(key)+" IS NULL")
		}
	}
	absent = append(absent, "true")
	terms := slices.DeleteFunc(slices.Clone(s.terms), func(term string) bool {
		return t.reordered && strings.HasPrefix(term, `NULL AS "`+orderColumn)
	})
	terms = append(terms, index+" AS "+fileColumn, path+" AS "+pathColumn, row+" AS "+rowColumn,
		fmt.Sprintf("CASE WHEN %s THEN %s ELSE false END AS %s", absent[0], strings.Join(absent, " AND "), emptyColumn))
	if locating {
		where = "true"
	}
	return fmt.Sprintf("SELECT %s FROM %s AS input WHERE %s", strings.Join(terms, ", "), t.scan(s.keys, !locating), where)
}
