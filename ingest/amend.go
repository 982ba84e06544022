package ingest

import (
	"fmt"
	"slices"
	"strings"
)

var (
	// givenFields are not added by a repeat: every row has them, or they say how the row was read.
	givenFields = []string{"event", "started_at", "outcome", "rule", "trace_id", "call_id", "covers", "timing"}
	// verdictFields say how a call ended, and must all come from one row.
	verdictFields = []string{"outcome", "rule", "status_code", "error_type", "validation", "validation_reason"}
	// billedFields are often written as zero until the bill is known.
	billedFields = []string{"cost_usd", "input_tokens", "output_tokens"}
)

// addable reports whether a repeat's value of the column can fill a gap in the row that is kept.
func addable(column string) bool {
	return strings.HasPrefix(column, labelPrefix) || slices.Contains(fieldNames(fields), column) && !slices.Contains(givenFields, column)
}

// knowsSQL has a bit for each thing that a row of the part p could add to another, and sets those that the row has.
func knowsSQL(p part) string {
	var tests []string
	for _, name := range p.columns {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
		switch {
		case !addable(name):
		case i >= 0 && fields[i].fallback != "":
			tests = append(tests, name+" <> "+fields[i].fallback)
		case slices.Contains(billedFields, name):
			tests = append(tests, name+" > 0")
			fallthrough
		default:
			tests = append(tests, Ident(name)+" IS NOT NULL")
		}
	}
	sql := "0::UBIGINT"
	for i, test := range tests {
		sql = fmt.Sprintf("%s | CASE WHEN %s THEN %d::UBIGINT ELSE 0 END", sql, test, uint64(1)<<min(i, 63))
	}
	return sql
}

// amendedSQL selects the rows of target, as kept, with what their repeats in the new part p add to them.
// A value that is known stays, unless it was the last of a row that was still being written.
func amendedSQL(target, p part) string {
	// A row without a status was taken for an answer, and one that no rule fitted is ambiguous.
	const newVerdict = "again.completes OR kept.outcome IN ('accepted', 'ambiguous') AND again.outcome <> 'accepted'"
	columns := slices.Clone(target.columns)
	for _, name := range p.columns {
		if addable(name) && !target.has(name) {
			columns = append(columns, name)
		}
	}
	terms := make([]string, len(columns))
	for i, name := range columns {
		old, added := "kept."+Ident(name), "again."+Ident(name)
		if !target.has(name) {
			old = "NULL"
		}
		sql := old
		switch {
		case name == "call_id" && p.has(name): // the linker reads it together with the session, which may be added
			sql = fmt.Sprintf("CASE WHEN again.kept_id IS NULL THEN %s ELSE %s END", old, added)
		case !p.has(name) || !addable(name):
		case slices.Contains(billedFields, name):
			sql = fmt.Sprintf("coalesce(CASE WHEN again.completes THEN %s END, nullif(%s, 0), %[1]s, %[2]s)", added, old)
		default:
			sql = fmt.Sprintf("coalesce(CASE WHEN again.completes THEN %s END, %s, %[1]s)", added, old)
		}
		if p.has(name) && slices.Contains(verdictFields, name) {
			sql = fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", newVerdict, added, sql)
		}
		terms[i] = sql + " AS " + Ident(name)
	}
	return fmt.Sprintf(`SELECT %s FROM %s kept LEFT JOIN (
			SELECT r.kept_id, r.completes, p.* FROM (
				SELECT kept_id, max(id) AS id, arg_max(completes, id) AS completes FROM repeats WHERE adds AND kept_part = %d GROUP BY kept_id
			) r JOIN %s p ON p.rowid = r.id
		) again ON again.kept_id = kept.rowid`, strings.Join(terms, ", "), target.table(), target.id, p.table())
}
