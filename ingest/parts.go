package ingest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/routing"
)

// part is a table of loaded rows. It has only the columns that its input had:
// writing thirty columns of nulls would cost half as much again as the load.
type part struct {
	id      int // also the source_id of its rows, unless they have their own
	columns []string
	rows    int64
	// oddIDs is the number of rows in the table odd_ids, if that is of this part as it stands.
	oddIDs *int64
}

// wholeRow stands for rows that have a column for every field.
var wholeRow = part{columns: fieldNames(fields)}

func (p part) table() string { return fmt.Sprintf("parts.part_%d", p.id) }

func (p part) has(name string) bool { return slices.Contains(p.columns, name) }

// get returns SQL for a column, which is a typed NULL if the part lacks it.
func (p part) get(name, sqlType string) string {
	if p.has(name) {
		return Ident(name)
	}
	return "NULL::" + sqlType
}

// field returns SQL for a stored field.
func (p part) field(name string) string {
	return p.get(name, fields[slices.IndexFunc(fields, func(f field) bool { return f.name == name })].sqlType)
}

// withSource selects the part's rows so that they can join another part.
func (p part) withSource() string {
	if p.has("source_id") {
		return "SELECT * FROM " + p.table()
	}
	return fmt.Sprintf("SELECT *, %d AS source_id FROM %s", p.id, p.table())
}

// contentHash is equal for rows that agree in every field that was read.
// What the classifier and the linker derived is left out, since it can change between loads.
func (p part) contentHash() string {
	terms := make([]string, 0, len(fields))
	for _, f := range fields {
		if f.detail {
			continue
		}
		term := p.field(f.name)
		if f.fallback != "" {
			term = "coalesce(" + term + ", " + f.fallback + ")"
		}
		switch f.name {
		case "rule", "covers", "timing":
			continue
		case "outcome":
			term = fmt.Sprintf("CASE WHEN %s IS NULL THEN outcome END", p.field("rule"))
		case "operation_id", "workload":
			term = fmt.Sprintf("CASE WHEN %s IS NULL THEN %s END", p.field("trace_id"), term)
		}
		terms = append(terms, term)
	}
	return "hash(" + strings.Join(terms, ", ") + ")"
}

// copyNumber tells equal rows apart when they have no id.
func (p part) copyNumber() string { return "coalesce(" + p.get("copy", "INTEGER") + ", 0)" }

// logSQL selects the part's rows with every column of the log view.
func (p part) logSQL(labels []string) string {
	key := fmt.Sprintf("hash(%s, %s)", p.contentHash(), p.copyNumber())
	if p.has("operation_id") {
		key = "CASE WHEN operation_id IS NOT NULL THEN hash(operation_id) ELSE " + key + " END"
	}
	terms := []string{key + " AS request_key"}
	for _, f := range fields {
		terms = append(terms, p.field(f.name)+" AS "+Ident(f.name))
	}
	for _, label := range labels {
		terms = append(terms, p.get(label, "VARCHAR")+" AS "+Ident(label))
	}
	return "SELECT " + strings.Join(terms, ", ") + ", source_id FROM (" + p.withSource() + ")"
}

// checkedSQL lays the side files' results over the answers among rows. A result for an id
// that several requests were logged with holds for each that has none under its own name.
const checkedSQL = `
	SELECT r.* REPLACE (
		CASE WHEN r.outcome = 'accepted' AND coalesce(p.validation, c.validation, l.validation) = 'failed'
			THEN 'validation'::outcome_class ELSE r.outcome END AS outcome,
		coalesce(p.validation, c.validation, l.validation, r.validation) AS validation,
		coalesce(p.validation_reason, c.validation_reason, l.validation_reason, r.validation_reason) AS validation_reason,
		coalesce(p.quality_score, c.quality_score, l.quality_score, r.quality_score) AS quality_score)
	FROM (%s) r
	LEFT JOIN checks c ON c.id = CASE WHEN r.outcome = 'accepted' THEN r.operation_id END
	LEFT JOIN checks l ON l.id = CASE WHEN r.outcome = 'accepted' AND r.trace_id IS NULL AND contains(operation_id, '#') THEN ` + loggedIDSQL + ` END
	LEFT JOIN checks p ON p.id = CASE WHEN r.outcome = 'accepted' THEN r.provider_request_id END`

// viewsSQL defines the public views over parts. scope is "TEMP" for views that last as long as the connection, or else empty.
func viewsSQL(parts []part, checked bool, scope string) string {
	labels := map[string]bool{}
	for _, p := range parts {
		for _, name := range p.columns {
			if strings.HasPrefix(name, labelPrefix) {
				labels[name] = true
			}
		}
	}
	var selects []string
	for _, p := range parts {
		selects = append(selects, p.logSQL(slices.Sorted(maps.Keys(labels))))
	}
	rows := strings.Join(selects, " UNION ALL ")
	if len(parts) == 0 {
		rows = "SELECT 0::UBIGINT AS request_key, "
		for _, f := range fields {
			rows += part{}.field(f.name) + " AS " + Ident(f.name) + ", "
		}
		rows += "0 AS source_id WHERE false"
	}
	if checked {
		rows = fmt.Sprintf(checkedSQL, rows)
	}
	var defaults []string
	for _, f := range fields {
		if f.fallback != "" {
			defaults = append(defaults, fmt.Sprintf("coalesce(r.%s, %s) AS %[1]s", f.name, f.fallback))
		}
	}
	return fmt.Sprintf(`
		CREATE OR REPLACE %s VIEW log AS
		SELECT * REPLACE (%s),
			outcome = 'timeout'::outcome_class AND status_code IS NULL AS cut,
			coalesce(lower(finish_reason) IN (%s), false) AS truncated
		FROM (%s) r;
		CREATE OR REPLACE %[1]s VIEW attempts AS SELECT * FROM log WHERE event = 'attempt'::event_type`,
		scope, strings.Join(defaults, ", "), quoteList(routing.TruncatedFinishes()), rows)
}

// listParts reads the parts that earlier loads left.
func listParts(ctx context.Context, q querier) ([]part, error) {
	const query = `
		SELECT substr(t.table_name, 6)::INTEGER AS id, t.estimated_size, c.column_name
		FROM duckdb_tables() t JOIN duckdb_columns() c USING (database_name, table_oid)
		WHERE t.database_name = 'store' AND t.schema_name = 'parts' ORDER BY id, c.column_index`
	var parts []part
	var p part
	var name string
	err := eachRow(ctx, q, query, []any{&p.id, &p.rows, &name}, func() {
		if len(parts) == 0 || parts[len(parts)-1].id != p.id {
			parts = append(parts, p)
		}
		last := &parts[len(parts)-1]
		last.columns = append(last.columns, name)
	})
	return parts, err
}

// write makes the rows of query the content of p. The query may read p.
func (l *loader) write(ctx context.Context, p *part, query string) error {
	rows, err := l.count(ctx, "CREATE TABLE parts.next AS "+query)
	if err != nil {
		return err
	}
	columns, err := describe(ctx, l.conn, "FROM parts.next")
	if err != nil {
		return err
	}
	p.rows, p.columns, p.oddIDs = rows, nil, nil
	for _, c := range columns {
		p.columns = append(p.columns, c.name)
	}
	return l.exec(ctx, fmt.Sprintf("DROP TABLE IF EXISTS %s; ALTER TABLE parts.next RENAME TO part_%d", p.table(), p.id))
}

// Hourly loads would leave thousands of parts for every query to plan over, so small ones are merged.
const (
	smallPartRows = 2_000_000
	maxSmallParts = 8
)

func (l *loader) mergeSmallParts(ctx context.Context) error {
	bySize := slices.SortedStableFunc(slices.Values(l.parts), func(a, b part) int { return cmp.Compare(a.rows, b.rows) })
	count := len(slices.DeleteFunc(slices.Clone(bySize), func(p part) bool { return p.rows >= smallPartRows }))
	if count <= maxSmallParts {
		return nil
	}
	// A part is written again only beside as many other rows, so a row is copied a few times however many loads follow.
	var rows int64
	end := 2
	for i, p := range bySize[:count] {
		if p.rows <= rows {
			end = max(end, i+1)
		}
		rows += p.rows
	}
	small, kept := bySize[:end], bySize[end:]
	slices.SortFunc(small, func(a, b part) int { return cmp.Compare(a.id, b.id) })
	var selects []string
	for _, p := range small {
		selects = append(selects, p.withSource())
	}
	merged := small[0]
	if err := l.write(ctx, &merged, strings.Join(selects, " UNION ALL BY NAME ")); err != nil {
		return err
	}
	for _, p := range small[1:] {
		if err := l.exec(ctx, "DROP TABLE "+p.table()); err != nil {
			return err
		}
	}
	l.parts = append(kept, merged)
	return nil
}
