package report

import (
	"bytes"
	"embed"
	"html/template"
	"slices"
	"strings"
	"sync"
)

//go:embed page.html page.css explore.html explore.css
var assets embed.FS

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{"plain": Plain, "plural": Plural[int]}).ParseFS(assets, "*"))
})

// A table of so many rows is printed on one sheet.
const shortTable = 25

// phoneWidth is how many characters of a table fit across a phone. A wider table's rows become cards there.
const phoneWidth = 39

// These bound a page, so that it stays small however many groups and workloads a log has.
const maxPageRows, maxPageSections = 200, 40

type pageView struct {
	*Document
	Basis, Key string
	// Shown and Folded are the warnings.
	Shown, Folded []string
	Opening       sectionView
	Parts         []sectionView
}

type sectionView struct {
	Title  string
	Blocks []blockView
}

// blockView has one field set, which picks the template.
type blockView struct {
	Paragraph, Note, Caveat, Code string
	List                          []string
	Diff                          []diffLine
	Tiles                         []tileView
	Table                         *tableView
	// Charts holds one chart, or plots that follow each other and share a grid.
	Charts []chartView
}

type diffLine struct{ Text, Class string }

type tileView struct {
	Label              string
	Value, Was, Change cellView
}

type tableView struct {
	Title   string
	Columns []cellView
	Rows    [][]cellView
	Omitted string
	// Short and Wide are for print and for phones.
	Short, Wide bool
}

type cellView struct {
	Value, Interval, Tone string
	// Column is its column's title, where a row may become a card.
	Column string
	Right  bool
	// Room is how many characters the column keeps for intervals, so that its values line up.
	Room int
}

func writeHTML(out *bytes.Buffer, d *Document) error { return pageTemplate().Execute(out, d.view()) }

func (d *Document) view() pageView {
	colours := palette{}
	page := pageView{Document: d, Basis: d.basis(), Key: d.key(), Opening: d.opening().view(colours)}
	page.Shown, page.Folded = d.ShownWarnings()
	sections := d.Sections
	if extra := len(sections) - maxPageSections; extra > 0 {
		// The last few speak of the whole log.
		const kept = 4
		gap := &Section{Blocks: []Block{Caveat(Plural(extra, "more section") + " in the other formats of this report. To see them here, narrow it with --workload.")}}
		sections = slices.Concat(sections[:maxPageSections-kept], []*Section{gap}, sections[len(sections)-kept:])
	}
	for _, s := range sections {
		if part := s.view(colours); len(part.Blocks) > 0 {
			page.Parts = append(page.Parts, part)
		}
	}
	return page
}

func (s *Section) view(colours palette) sectionView {
	v := sectionView{Title: s.Title}
	for _, b := range s.visible(true) {
		v.add(b, colours)
	}
	return v
}

func (s *sectionView) add(block Block, colours palette) {
	var v blockView
	switch b := block.(type) {
	case Paragraph:
		v.Paragraph = string(b)
	case Note:
		v.Note = string(b)
	case Caveat:
		v.Caveat = string(b)
	case Code:
		v.Code = strings.Join(PlainLines(string(b)), "\n")
	case Diff:
		v.Diff = b.view()
	case List:
		v.List = b
	case Tiles:
		for _, t := range b {
			change := t.Change.view()
			if !t.Change.spelled {
				change.Interval = ""
			}
			v.Tiles = append(v.Tiles, tileView{t.Label, t.Value.view(), t.Was.view(), change})
		}
	case *Table:
		v.Table = b.view()
	case interface{ view(palette) chartView }:
		chart := b.view(colours)
		if last := len(s.Blocks) - 1; chart.Plot != nil && last >= 0 && s.Blocks[last].hasPlots() {
			s.Blocks[last].Charts = append(s.Blocks[last].Charts, chart)
			return
		}
		v.Charts = []chartView{chart}
	}
	s.Blocks = append(s.Blocks, v)
}

func (b blockView) hasPlots() bool { return len(b.Charts) > 0 && b.Charts[0].Plot != nil }

func (d Diff) view() (lines []diffLine) {
	for _, line := range d.lines() {
		class := ""
		switch {
		case strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "+++ "), strings.HasPrefix(line, "@@"):
			class = "place"
		case strings.HasPrefix(line, "-"):
			class = "removed"
		case strings.HasPrefix(line, "+"):
			class = "added"
		}
		lines = append(lines, diffLine{line, class})
	}
	return lines
}

func (c Cell) view() cellView {
	value, interval := c.parts()
	return cellView{Value: Plain(value), Interval: interval, Tone: c.tone.String()}
}

func (t *Table) view() *tableView {
	v := &tableView{Title: t.Title, Short: len(t.Rows) <= shortTable}
	for i, title := range t.Columns {
		v.Columns = append(v.Columns, cellView{Value: Plain(title), Right: t.numeric(i)})
	}
	for _, row := range t.Rows[:min(len(t.Rows), maxPageRows)] {
		cells := make([]cellView, len(row))
		for i, c := range row {
			cells[i] = c.view()
			v.Columns[i].Room = max(v.Columns[i].Room, width(cells[i].Interval))
		}
		v.Rows = append(v.Rows, cells)
	}
	v.Wide = v.leastWidth() > phoneWidth
	for _, row := range v.Rows {
		for i, column := range v.Columns {
			if row[i].Right, row[i].Room = column.Right, column.Room; v.Wide {
				row[i].Column = column.Value
			}
		}
	}
	if len(t.Rows) > maxPageRows {
		v.Omitted = Plural(len(t.Rows)-maxPageRows, "more row")
	}
	return v
}

// leastWidth is how many characters the table takes across while it can still be read. Numbers do not break, and text breaks between words or in a long one.
func (v *tableView) leastWidth() (total int) {
	const longWord, gap = 14, 2
	for i, column := range v.Columns {
		least := 0
		widen := func(text string) {
			for word := range strings.FieldsSeq(text) {
				least = max(least, min(width(word), longWord))
			}
		}
		widen(column.Value)
		for _, row := range v.Rows {
			if widen(row[i].Value); column.Right {
				least = max(least, width(row[i].Value), width(row[i].Interval)*4/5) // an interval is in small type
			}
		}
		total += least + gap
	}
	return total - gap
}
