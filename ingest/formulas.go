package ingest

import "fmt"

// A spreadsheet runs a cell that starts like a formula, so a CSV export puts a quote before it, and the native
// reader takes that off. A name that already has quotes in that place gets one more, and so reads back as it was.
// The same keeps a name such as null from being read as a missing value.
const formulaStart = `'*(?:[-=+@\t\r]|(?:NULL|null|\\N)$)`

// escapeFormula returns SQL for a text as a CSV export writes it.
func escapeFormula(sql string) string {
	return fmt.Sprintf("CASE WHEN regexp_matches(%s, %s) THEN '''' || %[1]s ELSE %[1]s END", sql, Quote("^"+formulaStart))
}

// unescapeFormula undoes escapeFormula. The cheap test spares a clean log the pattern.
func unescapeFormula(sql string) string {
	return fmt.Sprintf("CASE WHEN prefix(%s, '''') THEN regexp_replace(%[1]s, %s, '\\1') ELSE %[1]s END", sql, Quote("^'("+formulaStart+")"))
}

// unescaped returns SQL for a text cell as it was before any export.
func (n normalizer) unescaped(sql string) string {
	if order, _ := n.order(); n.native && len(order) > 0 { // only a CSV has an order
		return unescapeFormula(sql)
	}
	return sql
}
