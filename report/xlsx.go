package report

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"

	"github.com/hindcast/hindcast/analysis/figure"
)

// sheet is a page of a workbook. Its first row holds the titles of the columns.
type sheet struct {
	title string
	rows  [][]entry
}

// entry is a cell of a sheet: a string, a float64, a time or nil, with the format that shows it.
type entry struct {
	value  any
	format string
}

// writeXLSX writes a workbook without formulas: a summary, and then the tables.
func writeXLSX(out *bytes.Buffer, d *Document) (err error) {
	b := workbook{File: excelize.NewFile(), styles: map[look]int{}, taken: map[string]bool{"history": true}} // Excel keeps that name for itself
	defer func() { err = errors.Join(err, b.Close()) }()
	for i, s := range append([]sheet{summarySheet(d)}, tableSheets(d)...) {
		if len(s.rows) > excelize.TotalRows {
			return fmt.Errorf("%q has %s, more than a worksheet holds; use --format csv", s.title, Plural(len(s.rows), "row"))
		}
		name := b.nameFor(s.title)
		if i == 0 {
			err = b.SetSheetName(b.GetSheetName(0), name)
		} else {
			_, err = b.NewSheet(name)
		}
		if err = errors.Join(err, b.fill(name, s.rows)); err != nil {
			return fmt.Errorf("writing the sheet %q: %w", name, err)
		}
	}
	// The library would name its own author. Its date stays, so that the bytes do.
	if err := b.SetDocProps(&excelize.DocProperties{Creator: "hindcast", Title: "hindcast " + d.Command}); err != nil {
		return err
	}
	return b.Write(out)
}

type workbook struct {
	*excelize.File
	styles map[look]int
	// taken holds the sheets' names in lower case, as Excel compares them.
	taken map[string]bool
}

// look is how a cell is shown.
type look struct {
	format      string
	bold, right bool
}

var notInSheetName = strings.NewReplacer(":", " ", `\`, " ", "/", " ", "?", " ", "*", " ", "[", "(", "]", ")")

// nameFor returns a name that Excel takes, and that no other sheet has.
func (b *workbook) nameFor(title string) string {
	stem := []rune(cmp.Or(strings.Trim(strings.Join(strings.Fields(notInSheetName.Replace(Plain(title))), " "), "' "), "Table"))
	stem = firstOf(stem, excelize.MaxSheetNameLength)
	for n, suffix := 2, ""; ; n, suffix = n+1, fmt.Sprintf(" (%d)", n) {
		for len(utf16.Encode(stem))+len(suffix) > excelize.MaxSheetNameLength {
			stem = stem[:len(stem)-1]
		}
		if name := strings.TrimRight(string(stem), "' ") + suffix; !b.taken[strings.ToLower(name)] {
			b.taken[strings.ToLower(name)] = true
			return name
		}
	}
}

func (b *workbook) fill(name string, rows [][]entry) error {
	const narrowest, widest = 12, 100
	widths, numeric := make([]int, len(rows[0])), make([]bool, len(rows[0]))
	for _, row := range rows {
		for i, e := range row {
			widths[i] = max(widths[i], e.width())
			numeric[i] = numeric[i] || e.format != ""
		}
	}
	for r, row := range rows {
		for i, e := range row {
			// A column of sentences is read from the left, whatever else it holds.
			if err := b.set(name, i, r, e.value, look{e.format, r == 0, i > 0 && numeric[i] && widths[i] < widest/2}); err != nil {
				return err
			}
		}
	}
	for i, w := range widths {
		column, err := excelize.ColumnNumberToName(i + 1)
		if err = errors.Join(err, b.SetColWidth(name, column, column, float64(min(max(w+3, narrowest), widest)))); err != nil {
			return err
		}
	}
	return b.SetPanes(name, &excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"})
}

func (b *workbook) set(name string, column, row int, value any, l look) error {
	if value == nil {
		return nil
	}
	style, ok := b.styles[l]
	if !ok {
		s := &excelize.Style{Font: &excelize.Font{Bold: l.bold}, Alignment: &excelize.Alignment{Horizontal: "left", Vertical: "top", WrapText: l.format == ""}}
		if l.right {
			s.Alignment.Horizontal = "right"
		}
		if l.format != "" {
			s.CustomNumFmt = &l.format
		}
		var err error
		if style, err = b.NewStyle(s); err != nil {
			return err
		}
		b.styles[l] = style
	}
	place, err := excelize.CoordinatesToCellName(column+1, row+1)
	return errors.Join(err, b.SetCellValue(name, place, value), b.SetCellStyle(name, place, place, style))
}

// width is about how many characters the entry takes. A number in too narrow a column shows as ####.
func (e entry) width() int {
	switch v := e.value.(type) {
	case string:
		return width(v)
	case float64:
		return len(figure.Notation{Per: 1}.Bare(v)) + strings.Count(e.format, "0") + len(" ms")
	case time.Time:
		return len(e.format)
	}
	return 0
}
