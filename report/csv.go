package report

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
)

func writeCSV(out *bytes.Buffer, d *Document) error {
	if d.Sheet != nil {
		return csv.NewWriter(out).WriteAll(sheetRecords(d.Sheet))
	}
	return csv.NewWriter(out).WriteAll(cellRecords(d))
}

// sheetRecords writes a table as it is. The bounds of its intervals follow in columns
// of their own, after all the values, so that the values can be read side by side.
func sheetRecords(t *Table) [][]string {
	var header []string
	var bounded []int
	for i, title := range t.Columns {
		header = append(header, csvText(title))
		if slices.ContainsFunc(t.Rows, func(row []Cell) bool { return row[i].hasBounds() }) {
			bounded = append(bounded, i)
		}
	}
	for _, i := range bounded {
		header = append(header, header[i]+"_low", header[i]+"_high")
	}
	records := [][]string{header}
	for _, row := range t.Rows {
		var record []string
		for _, c := range row {
			record = append(record, c.csvValue())
		}
		for _, i := range bounded {
			record = append(record, row[i].csvBounds()...)
		}
		records = append(records, record)
	}
	return records
}

// cellRecords puts tables of any shapes in one rectangle, with a row for each cell.
func cellRecords(d *Document) [][]string {
	records := [][]string{{"section", "table", "row", "column", "value", "low", "high", "unit"}}
	for s, t := range d.tables {
		for _, row := range t.Rows {
			for i, c := range row[1:] {
				if c.isNumber() || c.text != "" {
					place := []string{csvText(s.Title), csvText(t.Title), row[0].csvValue(), csvText(t.Columns[i+1]), c.csvValue()}
					records = append(records, append(append(place, c.csvBounds()...), c.csvUnit()))
				}
			}
		}
	}
	return records
}

func (c Cell) hasBounds() bool { return c.kind == figureCell || c.kind == changeCell }

func (c Cell) csvValue() string {
	if c.isNumber() {
		return csvNumber(c.value.Value)
	}
	return csvText(cmp.Or(c.key, c.text))
}

func (c Cell) csvBounds() []string {
	if !c.hasBounds() {
		return []string{"", ""}
	}
	return []string{csvNumber(c.value.Low), csvNumber(c.value.High)}
}

func (c Cell) csvUnit() string {
	return [...]string{figure.Count: "", figure.Share: "share", figure.Milliseconds: "ms", figure.USD: "usd"}[c.unit]
}

// csvNumber writes plain decimals, and nothing for unknown. Twelve digits keep the cents
// of any bill and hide the order in which it was added up.
func csvNumber(x float64) string {
	if !figure.Number(x).Known() {
		return ""
	}
	return strconv.FormatFloat(figure.Significant(x, 12)+0, 'f', -1, 64) // adding 0 turns -0 into 0
}

// csvText puts an apostrophe before text that a spreadsheet would run as a formula.
func csvText(text string) string {
	text = Plain(text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}
