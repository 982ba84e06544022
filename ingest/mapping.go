package ingest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/internal/yamlfile"
)

// mapping says how to read a table that is in no known format. Each of its maps is keyed by a native field.
// A field that it does not name is read from a column of that name, if there is one.
type mapping struct {
	Version     int                          `yaml:"version"`
	Columns     map[string]string            `yaml:"columns"`
	Expressions map[string]string            `yaml:"expressions"` // DuckDB SQL over the table's columns
	Constants   map[string]string            `yaml:"constants"`
	Units       map[string]string            `yaml:"units"`
	Values      map[string]map[string]string `yaml:"values"` // the table's words for a field's values
	TimeFormat  string                       `yaml:"time_format"`
	TimeZone    string                       `yaml:"time_zone"`
	Where       string                       `yaml:"where"`

	file  string
	lines yamlfile.Lines
}

const mappingVersion = 1

// The worth of each unit in the native one: milliseconds, or dollars.
var (
	timeUnits  = map[string]float64{"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "ms": 1, "s": 1e3, "min": 6e4}
	moneyUnits = map[string]float64{"usd": 1, "cents": 1e-2, "micro_usd": 1e-6}
)

func unitsOf(name string) map[string]float64 {
	switch {
	case strings.HasSuffix(name, "_ms"), strings.HasSuffix(name, "_at"):
		return timeUnits
	case strings.HasSuffix(name, "_usd"):
		return moneyUnits
	}
	return nil
}

func loadMapping(path string) (*mapping, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parseMapping(path, data)
}

func parseMapping(name string, data []byte) (*mapping, error) {
	m := &mapping{file: name}
	var err error
	if m.lines, err = yamlfile.Decode(name, data, m); err != nil {
		return nil, err
	}
	if m.Version > mappingVersion {
		return nil, m.errorf("version", "this hindcast reads mappings up to version %d; upgrade it", mappingVersion)
	}
	known := fieldNames(inputFields)
	given := map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(m.lines)) {
		section, name, nested := strings.Cut(path, ".")
		switch {
		case !nested || section == "values" && strings.Contains(name, "."):
		case !slices.Contains(known, name):
			return nil, m.errorf(path, "unknown field %q; the nearest is %q. Write the log's field first: `latency_ms: your_column`",
				name, yamlfile.Nearest(name, known))
		case section == "units" && unitsOf(name) == nil:
			return nil, m.errorf(path, "%s has no unit; times, durations and cost do", name)
		case section == "units" && unitsOf(name)[strings.ToLower(m.Units[name])] == 0:
			return nil, m.errorf(path, "unknown unit %q; use one of %s", m.Units[name], strings.Join(slices.Sorted(maps.Keys(unitsOf(name))), ", "))
		case section == "units" || section == "values":
		case given[name] != "":
			return nil, m.errorf(path, "%s is also under %s; keep one", name, given[name])
		default:
			given[name] = section
		}
	}
	return m, nil
}

// identity is equal for mappings that read a table in the same way. m may be nil.
func (m *mapping) identity() string {
	if m == nil {
		return ""
	}
	return fmt.Sprint(m.Columns, m.Expressions, m.Constants, m.Units, m.Values, m.TimeFormat, m.TimeZone, m.Where)
}

func (m *mapping) errorf(path, format string, args ...any) error {
	return &yamlfile.Error{File: m.file, Line: m.lines.Of(path), Message: fmt.Sprintf(format, args...)}
}

// format returns the mapping as a format. Expressions are checked against each table through q.
func (m *mapping) format(ctx context.Context, q querier) *format {
	return &format{LogFormat: gateway.LogFormat{Name: "mapped", Advice: native.Advice}, build: func(s *selection) (string, error) {
		if len(m.Expressions) > 0 || m.Where != "" {
			s.addTyped()
		}
		terms, err := m.terms(s)
		if err != nil {
			return "", err
		}
		if err := m.checkSQL(ctx, q, s); err != nil {
			return "", err
		}
		s.noteOrder(m.columnOf)
		s.addMarks(m)
		query := "SELECT COLUMNS('^__'), " + strings.Join(terms, ",\n") + " FROM " + m.evaluated()
		if m.Where != "" {
			query += fmt.Sprintf(" WHERE %s OR %s IS NULL OR %[2]s.value", emptyColumn, resultOf(whereKey))
		}
		return query, nil
	}}
}

// columnOf returns the column that a field is read from as it is, or nothing. m is nil for the native log.
func (m *mapping) columnOf(field string) string {
	if m == nil {
		return field
	}
	if _, constant := m.Constants[field]; constant || m.Expressions[field] != "" {
		return ""
	}
	return cmp.Or(m.Columns[field], field)
}

// allExpressions returns the mapping's SQL by its path in the file.
func (m *mapping) allExpressions() map[string]string {
	expressions := map[string]string{whereKey: m.Where}
	for name, expression := range m.Expressions {
		expressions["expressions."+name] = expression
	}
	maps.DeleteFunc(expressions, func(_, expression string) bool { return expression == "" })
	return expressions
}

// checkExpression refuses what is no scalar expression, and otherwise returns the names in it that may be columns.
func (m *mapping) checkExpression(ctx context.Context, q querier, path, text string) ([]string, error) {
	names, err := checkScalar(ctx, q, text)
	if err != nil {
		return nil, m.errorf(path, "%s was not run: %v; write one expression over a row's columns, such as lower(target)", path, err)
	}
	return names, nil
}

// checkSQL tries each piece that DuckDB will read on its own, so that an error has its line.
func (m *mapping) checkSQL(ctx context.Context, q querier, s *selection) error {
	onTable := func(sql string) string {
		return fmt.Sprintf("SELECT %s FROM (%s) LIMIT 0", guarded(sql), s.sql("", true))
	}
	expressions, queries := m.allExpressions(), map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(expressions)) {
		if _, err := m.checkExpression(ctx, q, path, expressions[path]); err != nil {
			return err
		}
		queries[path] = onTable(expressions[path])
	}
	if m.TimeFormat != "" {
		queries["time_format"] = "SELECT try_strptime('', " + Quote(m.TimeFormat) + ") LIMIT 0"
	}
	for _, path := range slices.Sorted(maps.Keys(queries)) {
		if err := eachRow(ctx, q, queries[path], nil, func() {}); err != nil {
			return m.errorf(path, "%v; the columns are %s", readable(err), s.table.columnList())
		}
	}
	zone := "SELECT timezone(" + Quote(m.TimeZone) + ", TIMESTAMP '2000-01-01')::VARCHAR"
	if m.TimeZone != "" && eachRow(ctx, q, zone, []any{new(string)}, func() {}) != nil {
		return m.errorf("time_zone", "unknown time zone %q; use a name such as Europe/Berlin", m.TimeZone)
	}
	return nil
}

// guarded makes an expression give NULL where it would fail, since DuckDB's error would quote the row.
func guarded(expression string) string { return "TRY((" + expression + "\n))" }

// terms returns the mapped fields, each as SQL with its name.
func (m *mapping) terms(s *selection) ([]string, error) {
	var terms, names []string
	for _, f := range inputFields {
		sql, err := m.origin(s, f.name)
		if err != nil {
			return nil, err
		}
		if sql != "" {
			terms, names = append(terms, m.converted(f, sql)+" AS "+Ident(f.name)), append(names, f.name)
		}
	}
	if !slices.Contains(names, "latency_ms") && (!slices.Contains(names, "ended_at") || !slices.Contains(names, "started_at")) {
		return nil, m.errorf("columns", "map latency_ms, or both started_at and ended_at; the columns are %s", s.table.columnList())
	}
	return terms, nil
}

// origin returns SQL for a field as the table has it, or nothing if it has not.
func (m *mapping) origin(s *selection, name string) (string, error) {
	if value, ok := m.Constants[name]; ok {
		return Quote(value), nil
	}
	if m.Expressions[name] != "" {
		return "(" + resultOf(name) + ").value", nil
	}
	column, named := m.Columns[name]
	if !named {
		if sql := s.implied(name); sql != "" {
			s.add(sql, "__"+name+"_column")
			return Ident("__" + name + "_column"), nil
		}
	}
	if !named && s.table.has(name) {
		column = name
	}
	if column == "" {
		return "", nil
	}
	sql, ok := s.path(column)
	if !ok {
		return "", m.errorf("columns."+name, "%s has no column %q; it has %s", s.table.name(), column, s.table.columnList())
	}
	if m.Units[name] == "" && m.Columns["trace_id"] == "" && m.Values[name] == nil && (m.TimeZone == "" || name != "started_at") {
		s.noteField(name, column)
	}
	s.add(sql, "__"+name+"_column")
	return Ident("__" + name + "_column"), nil
}

// converted applies the field's words, unit and time settings. A value that they cannot read is left for the shared checks to report.
func (m *mapping) converted(f field, sql string) string {
	if words := m.Values[f.name]; len(words) > 0 {
		cases := "CASE lower(trim(" + sql + "::VARCHAR))"
		for _, word := range slices.Sorted(maps.Keys(words)) {
			cases += " WHEN " + Quote(strings.ToLower(word)) + " THEN " + Quote(words[word])
		}
		sql = cases + " ELSE " + sql + "::VARCHAR END"
	}
	text := sql + "::VARCHAR"
	scale := unitsOf(f.name)[strings.ToLower(m.Units[f.name])]
	value := fmt.Sprintf("to_number(%s) * %e", text, scale)
	switch {
	case f.sqlType != "TIMESTAMP" && scale == 0:
		return sql
	case f.sqlType != "TIMESTAMP":
	case scale != 0:
		value = "unix_time(" + value + ")"
	case m.TimeFormat == "" && m.TimeZone == "":
		return sql
	default:
		value = "to_time(" + text + ")"
		if m.TimeFormat != "" {
			value = fmt.Sprintf("try_strptime(%s, %s)::TIMESTAMP", text, Quote(m.TimeFormat))
		}
		if m.TimeZone != "" {
			value = fmt.Sprintf("CASE WHEN has_zone(%s) THEN %s ELSE timezone(%s, %[2]s)::TIMESTAMP END", text, value, Quote(m.TimeZone))
		}
	}
	return fmt.Sprintf("coalesce((%s)::VARCHAR, %s)", value, text)
}
