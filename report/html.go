package report

import (
	"bytes"
	"embed"
	"html/template"
	"slices"
	"strings"
	"sync"
)

//go:embed page.html page.css
var assets embed.FS

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{"plain": Plain}).ParseFS(assets, "page.html", "page.css"))
})

// These bound a page, so that it stays small however many groups and workloads a log has.
const maxPageRows, maxPageSections = 200, 40

type pageView struct {
	*Document
	Basis, Key string
	Parts      []sectionView
}

type sectionView struct {
	Title  string
	Blocks []blockView
}

// blockView has one field set, which picks the template.
type blockView struct {
	Paragraph, Note, Caveat, Code string
	List                          []string
	Tiles                         []tileView
	Table                         *tableView
	// Charts holds one chart, or plots that follow each other and share a grid.
	Charts []chartView
}

type tileView struct {
	Label              string
	Value, Was, Change cellView
}

type tableView struct {
	Title   string
	Columns []cellView
	Rows    [][]cellView
	Omitted string
}

type cellView struct {
	Value, Interval, Tone string
	Right                 bool
	// Room is how many characters the column keeps for intervals, so that its values line up.
	Room int
}

func writeHTML(out *bytes.Buffer, d *Document) error {
	page := pageView{Document: d, Basis: d.basis(), Key: d.key()}
	sections := d.Sections
	if extra := len(sections) - maxPageSections; extra > 0 {
		// The last few speak of the whole log.
		const kept = 4
		gap := &Section{Blocks: []Block{Caveat(Plural(extra, "more section") + " in the other formats of this report. To see them here, narrow it with --workload.")}}
		sections = slices.Concat(sections[:maxPageSections-kept], []*Section{gap}, sections[len(sections)-kept:])
	}
	for _, s := range sections {
		part := sectionView{Title: s.Title}
		for _, b := range s.visible(true) {
			part.add(b)
		}
		if len(part.Blocks) > 0 {
			page.Parts = append(page.Parts, part)
		}
	}
	return pageTemplate().Execute(out, page)
}

func (s *sectionView) add(block Block) {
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
	case List:
		v.List = b
	case Tiles:
		for _, t := range b {
			v.Tiles = append(v.Tiles, tileView{t.Label, t.Value.view(), t.Was.view(), t.Change.view()})
		}
	case *Table:
		v.Table = b.view()
	case interface{ view() chartView }:
		chart := b.view()
		if last := len(s.Blocks) - 1; chart.Plot != nil && last >= 0 && s.Blocks[last].hasPlots() {
			s.Blocks[last].Charts = append(s.Blocks[last].Charts, chart)
			return
		}
		v.Charts = []chartView{chart}
	}
	s.Blocks = append(s.Blocks, v)
}

func (b blockView) hasPlots() bool { return len(b.Charts) > 0 && b.Charts[0].Plot != nil }

func (c Cell) view() cellView {
	value, interval := c.parts()
	return cellView{Value: Plain(value), Interval: interval, Tone: c.tone.String()}
}

func (t *Table) view() *tableView {
	v := &tableView{Title: t.Title}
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
	for _, row := range v.Rows {
		for i, column := range v.Columns {
			row[i].Right, row[i].Room = column.Right, column.Room
		}
	}
	if len(t.Rows) > maxPageRows {
		v.Omitted = Plural(len(t.Rows)-maxPageRows, "more row")
	}
	return v
}
