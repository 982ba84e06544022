package ingest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/warning"
)

// A mapping's expression gives NULL where it fails, which would pass for an empty cell.

// erredColumn, in a part, lists the fields whose expressions failed on the row, each followed by a space.
const erredColumn = "erred"

// whereKey stands among the fields for the mapping's filter.
const whereKey = "where"

// resultOf names the column with the result of a field's expression: a struct of its value, or NULL if it failed.
func resultOf(field string) string { return Ident("__" + field + "_result") }

// evaluated returns the relation source with the result of each expression, and that column.
func (m *mapping) evaluated() string {
	var results, names []string
	expressions := map[string]string{whereKey: m.Where}
	maps.Copy(expressions, m.Expressions)
	for _, name := range slices.Sorted(maps.Keys(expressions)) {
		if expression := expressions[name]; expression != "" {
			results = append(results, guarded("{value: ("+expression+"\n)}")+" AS "+resultOf(name))
			names = append(names, fmt.Sprintf("CASE WHEN %s IS NULL THEN %s END", resultOf(name), Quote(name+" ")))
		}
	}
	if results == nil {
		return "source"
	}
	return fmt.Sprintf("(SELECT *, nullif(concat(%s), '') AS __%s FROM (SELECT *, %s FROM source)) AS source",
		strings.Join(names, ", "), erredColumn, strings.Join(results, ",\n"))
}

const erredSQL = `
	WITH calls AS (SELECT ` + erredColumn + `, outcome = 'accepted' AS accepted, count(*) AS n FROM %s WHERE problem IS NULL GROUP BY ALL)
	SELECT name, sum(n)::BIGINT, (SELECT sum(n) FROM calls)::BIGINT,
		coalesce(2 * sum(n) FILTER (accepted) > (SELECT sum(n) FROM calls WHERE accepted), false)
	FROM (SELECT *, unnest(string_split(rtrim(` + erredColumn + `), ' ')) AS name FROM calls) GROUP BY name ORDER BY name`

// checkExpressions refuses a table on most of whose answers an expression fails, and warns of one that fails on some rows.
func (l *loader) checkExpressions(ctx context.Context, src *source, p part) error {
	if !p.has(erredColumn) {
		return nil
	}
	var name string
	var erred, rows int64
	var mostAnswers bool
	var refusal error
	err := eachRow(ctx, l.conn, fmt.Sprintf(erredSQL, p.table()), []any{&name, &erred, &rows, &mostAnswers}, func() {
		if name == whereKey { // neither keeping nor dropping those rows is safe: they are often the failures
			refusal = l.mapping.errorf(whereKey, "where fails on %d rows of %s, so nothing was loaded; "+
				"check its columns and casts, or write TRY(...) around it to leave those rows out", erred, src.name())
			return
		}
		// What describes a failure need not be there to read on an answer.
		ofFailures := slices.Contains(endingFields, name) || slices.Contains(failureFields, name)
		if refusal == nil && (erred == rows || mostAnswers && !ofFailures) {
			refusal = l.mapping.errorf("expressions."+name, "the expression for %s fails on %d of %d rows of %s, so nothing was loaded; "+
				"check its columns and casts, or write TRY(...) around it if those rows have no value", name, erred, rows, src.name())
		}
		l.warn(warning.Caution.About(name+" in "+src.name(), "%s: %s is unknown on %d of %d rows, where its expression fails", src.name(), name, erred, rows))
	})
	if err != nil {
		return err
	}
	return refusal
}
