package ingest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/warning"
)

// An odd cell holds something that cannot be read as its field. It is unknown, and its row stays.
// The column odd of a part lists such fields, each followed by a space, and never holds their text.

// unexcused follows the name of an odd field, unless its cell is a placeholder or its call failed.
const unexcused = "!"

// unread returns SQL for the text of a cell that is neither blank nor a value of its field.
func (n normalizer) unread(f field, sqlType string) string {
	text := asText(Ident(f.name), sqlType)
	harmless := among("lower(trim("+text+"))", blanks)
	if f.name == "outcome" {
		harmless = among("outcome_word", slices.Concat(vagueSuccess, vagueFailure, blanks))
	}
	backwards := ""
	if f.name == "ended_at" {
		backwards = fmt.Sprintf("WHEN v_ended_at < %s THEN %s", n.value("started_at"), text)
	}
	// The inner CASE keeps the costly test away from rows that converted.
	return fmt.Sprintf("CASE WHEN v_%s IS NULL AND %s IS NOT NULL THEN CASE WHEN NOT %s THEN %s END %s END", f.name, Ident(f.name), harmless, text, backwards)
}

// typed lists the input's fields that are not text.
func (n normalizer) typed() []field {
	return slices.DeleteFunc(slices.Clone(inputFields), func(f field) bool { return f.sqlType == "VARCHAR" || !n.has(f.name) })
}

// garbled is SQL for how many of a row's odd cells are not placeholders.
func (n normalizer) garbled() string {
	cells := []string{"NULL::VARCHAR"}
	for _, f := range n.typed() {
		cells = append(cells, "u_"+f.name)
	}
	return fmt.Sprintf("CASE WHEN coalesce(%s) IS NULL THEN 0 ELSE len(list_filter(list_filter([%[1]s], lambda x: x IS NOT NULL), lambda x: NOT is_placeholder(x))) END",
		strings.Join(cells, ", "))
}

// odd is SQL for the column of that name. objects holds, by name, the test for an object in a text field or label.
func (n normalizer) odd(objects [][2]string) string {
	var tests, marks []string
	mark := func(name, test, text string) {
		tests = append(tests, test)
		marks = append(marks, fmt.Sprintf("CASE WHEN %s THEN note_odd(%s, %s, failed) END", test, Quote(name), text))
	}
	for _, f := range n.typed() {
		test := "u_" + f.name + " IS NOT NULL"
		if f.name == "outcome" || f.name == "status_code" {
			test += " AND u_" + f.name + " IS DISTINCT FROM failure_word"
		}
		mark(f.name, test, n.quotable(f.name))
	}
	for _, o := range objects {
		mark(o[0], o[1], "''")
	}
	if len(marks) == 0 {
		return "NULL::VARCHAR"
	}
	return fmt.Sprintf("CASE WHEN cause IS NULL AND (%s) THEN concat(%s) END", strings.Join(tests, " OR "), strings.Join(marks, ", "))
}

// oddField counts the odd cells of a field in one file.
type oddField struct {
	name             string
	file             int
	cells, unexcused int64
	// clear counts the accepted rows in which the field is in order.
	clear int64
}

const oddFieldsSQL = `
	WITH kinds AS (SELECT coalesce(%s, 0) AS file, odd, outcome = 'accepted' AS accepted, count(*) AS n FROM %s GROUP BY ALL),
	marks AS (SELECT file, accepted, n, unnest(string_split(rtrim(odd), ' ')) AS mark FROM kinds)
	SELECT rtrim(mark, '` + unexcused + `'), file, sum(n)::BIGINT, coalesce(sum(n) FILTER (suffix(mark, '` + unexcused + `')), 0)::BIGINT,
		((SELECT coalesce(sum(n), 0) FROM kinds k WHERE k.accepted AND k.file = marks.file) -
			coalesce(sum(n) FILTER (accepted AND suffix(mark, '` + unexcused + `')), 0))::BIGINT
	FROM marks GROUP BY 1, 2 ORDER BY 1, 2`

// countOdd counts, by field, the odd cells of the new part p. It refuses src if a column of one of its files is mostly
// unreadable, as the wrong column or unit is. read counts the source's rows, with those that the store had.
func (l *loader) countOdd(ctx context.Context, src *source, p part, read int64) (map[string]int64, error) {
	var found []oddField
	var o oddField
	query := fmt.Sprintf(oddFieldsSQL, p.get("file", "INTEGER"), p.table())
	if err := eachRow(ctx, l.conn, query, []any{&o.name, &o.file, &o.cells, &o.unexcused, &o.clear}, func() { found = append(found, o) }); err != nil {
		return nil, err
	}
	cells := map[string]int64{}
	for _, o := range found {
		if o.unexcused > o.clear && (o.unexcused >= minRowsToRefuse || 2*o.unexcused > read) && src.dependsOn(o.name) {
			return nil, l.refuseColumn(ctx, src, o)
		}
		cells[o.name] += o.cells
	}
	return cells, nil
}

func (l *loader) warnOdd(ctx context.Context, src *source, p part, cells map[string]int64) error {
	for _, name := range slices.Sorted(maps.Keys(cells)) {
		var example string
		if err := l.conn.QueryRowContext(ctx, "SELECT shown(?)", l.udfs.oddExamples[name]).Scan(&example); err != nil {
			return err
		}
		if example != "" {
			example = " (such as" + example + ")"
		}
		l.warn(warning.Caution.About(fieldOrLabel(name)+" in "+src.name(), "%s: %s is unknown on %d of %d rows, where it is not %s%s", src.name(), fieldOrLabel(name), cells[name], p.rows, expectedOf(name), example))
	}
	return nil
}

// dependsOn reports whether a load without the column would mislead. A key such as region may hold an object that is not meant for hindcast.
func (src *source) dependsOn(name string) bool {
	f, isField := inputField(name)
	return !isField || f.sqlType != "VARCHAR" || name == "operation_id" && src.format.build != nil
}

func fieldOrLabel(name string) string {
	if label, ok := strings.CutPrefix(name, labelPrefix); ok {
		return "the label " + label
	}
	return name
}

func expectedOf(name string) string {
	if f, ok := inputField(name); ok && f.sqlType != "VARCHAR" {
		return f.expected()
	}
	return "a single value: an object or list is never stored"
}

func (l *loader) refuseColumn(ctx context.Context, src *source, o oddField) error {
	one, single := *src, *src.table
	one.table, single.files = &single, src.files[o.file:o.file+1]
	query, err := l.rowsSQL(ctx, &one, true)
	if err != nil {
		return err
	}
	first, err := l.firstOdd(ctx, query, o.name, o.name+unexcused)
	if err != nil {
		return err
	}
	if first, err = placeRows(single.files[0], &single, first); err != nil {
		return err
	}
	wayOut := "correct the column, or name another, its unit or its words in a mapping (--map)"
	if f, ok := inputField(o.name); !ok || f.sqlType == "VARCHAR" {
		wayOut = "name a key inside it, as in metadata.team"
	}
	message := fmt.Sprintf("%s: %s cannot be read on %d of %d rows that show no failure, so nothing was loaded; %s",
		single.name(), fieldOrLabel(o.name), o.unexcused, o.unexcused+o.clear, wayOut)
	for _, r := range first {
		r.File = single.name()
		message += "\n  " + r.String()
	}
	return errors.New(message)
}

// firstOdd returns the first few rows of a locating query in which a field has the mark, by their numbers.
func (l *loader) firstOdd(ctx context.Context, query, name, mark string) (first []Reject, err error) {
	text := "''"
	if f, ok := inputField(name); ok && f.sqlType != "VARCHAR" {
		text = "u_" + name
	}
	var r Reject
	query = fmt.Sprintf("SELECT %s, shown(%s) FROM (%s) WHERE contains(' ' || odd, %s) ORDER BY 1 LIMIT 3", rowColumn, text, query, Quote(" "+mark))
	err = eachRow(ctx, l.conn, query, []any{&r.Line, &r.Cause}, func() {
		r.Cause = fieldOrLabel(name) + r.Cause + " is not " + expectedOf(name)
		first = append(first, r)
	})
	return first, err
}

// placeRows turns the numbers of rows into lines, where the file has one row to a line.
func placeRows(f file, t *table, rows []Reject) ([]Reject, error) {
	switch {
	case t.container == csvFile:
		return csvLines(f, t, rows, nil)
	case t.container == jsonLines && t.envelope == "":
		return rows, f.read(func(r *bufio.Reader) error { return renumber(rows, f.nextJSONLine(r)) })
	}
	return rows, nil
}
