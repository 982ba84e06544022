// Package report presents results and computes none. Each command has a function
// here that turns its result into a [Document], and [Write] renders any document
// as terminal text, JSON, CSV, Markdown, HTML or Prometheus's metrics.
//
// Every string in a document is plain text. The renderers escape it, so names
// from a log are safe to use anywhere.
package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Document is a command's answer, in the order that it is read.
type Document struct {
	// Command names the command that made it, such as "simulate".
	Command string
	// Headline is the answer, in a sentence or two.
	Headline string
	// Details are the answer's parts, such as one for each workload. They follow the headline as a list.
	Details []string
	Verdict figure.Verdict
	// Scope says what the answer rests on: "120,000 requests, 16 replays".
	Scope string
	// Window is the period that the log covers; zero when it has no times.
	Window Window
	// PolicyHash identifies the policy that the figures are for, if there is one.
	PolicyHash string
	Sections   []*Section
	// Warnings are all in JSON; see [Document.ShownWarnings] for Markdown and HTML. Text and CSV leave them to the caller's stderr.
	Warnings []string
	// Next is the next useful command, if there is one.
	Next string

	// Result is the struct that JSON prints, beside the window, hash and warnings.
	Result any
	// Sheet is the table that CSV prints. Without one, CSV has a row for each cell of every table.
	Sheet *Table
	// data, when set, are the tables that a workbook holds in the place of Sheet.
	data []*Table

	answer       *Section // see [Document.Answer]
	detailsFirst bool     // see [Document.opening]
	// gauges are what the Prometheus format prints, beside the verdict and the window.
	gauges   []gauge
	scenario *experiment.Coping // see [Document.addScenario]
	sample   *sample.Drawn      // see [Document.Sampled]
	run      runWarnings        // see [Document.Warn]
}

// lead opens the document with its only answer, or with several under a summary of them.
func (d *Document) lead(summary string, answers []string) {
	if d.Headline, d.Details = summary, shortened(answers); len(answers) == 1 {
		d.Headline, d.Details = answers[0], nil
	}
}

// shortened keeps a list of answers to what is read at a glance.
func shortened(answers []string) []string {
	const most = 8
	if len(answers) > most {
		return append(answers[:most-1:most-1], fmt.Sprintf("%d more follow below.", len(answers)-most+1))
	}
	return answers
}

// Window is a period of time.
type Window struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// IsZero reports whether the period is unknown.
func (w Window) IsZero() bool { return w.From.IsZero() }

func (w Window) String() string {
	if w.IsZero() {
		return ""
	}
	from, to, end := w.From.UTC(), w.To.UTC(), minuteLayout
	if from.Format(time.DateOnly) == to.Format(time.DateOnly) {
		end = "15:04"
	}
	return from.Format(minuteLayout) + " to " + to.Format(end) + " UTC"
}

// Section is a run of blocks under a title, which may be empty.
type Section struct {
	Title  string
	Blocks []Block
	// Folded sections start closed in Markdown, so that a pull request stays short.
	Folded bool
}

// Section appends a section.
func (d *Document) Section(title string) *Section {
	s := &Section{Title: title}
	d.Sections = append(d.Sections, s)
	return s
}

// Answer returns the section that stands straight under the headline, for the diff or the few figures that are the answer.
func (d *Document) Answer() *Section {
	if d.answer == nil {
		d.answer = &Section{}
	}
	return d.answer
}

// opening returns what follows the headline. A long diff must not hide a reason to distrust it, so the details then come first.
func (d *Document) opening() *Section {
	if d.detailsFirst || d.Verdict == figure.Inconclusive || d.Verdict == figure.Fail {
		return &Section{Blocks: append([]Block{List(d.Details)}, d.Answer().Blocks...)}
	}
	return &Section{Blocks: append(slices.Clip(d.Answer().Blocks), List(d.Details))}
}

// Add appends blocks.
func (s *Section) Add(blocks ...Block) { s.Blocks = append(s.Blocks, blocks...) }

// Say appends a paragraph.
func (s *Section) Say(format string, args ...any) { s.Add(Paragraph(fmt.Sprintf(format, args...))) }

// Table appends a table with these column titles, ready for its rows.
func (s *Section) Table(title string, columns ...string) *Table {
	t := &Table{Title: title, Columns: columns}
	s.Add(t)
	return t
}

// Block is a Paragraph, Note, Caveat, List, Code, Diff, *Table, Tiles, *Plot, *Bars or
// *Timeline. The last four appear only in HTML, and empty blocks appear nowhere.
type Block interface{ empty() bool }

type (
	// Paragraph is running text.
	Paragraph string
	// Note is small print on the block above it: method or evidence.
	Note string
	// Caveat is a reason to distrust the block above it.
	Caveat string
	// Code is shown as it is, line by line.
	Code string
	// Diff is a unified diff. It is shown so that a copy of it applies.
	Diff string
	// List is a bulleted list.
	List []string
	// Tiles are the few figures that a page opens with.
	Tiles []Tile
)

// Tile is one figure in large type. Was and Change may be left out.
type Tile struct {
	Label              string
	Value, Was, Change Cell
}

// Table is a grid whose first column names its rows.
type Table struct {
	Title   string
	Columns []string
	Rows    [][]Cell
}

// Row appends a row. Missing cells at its end are blank.
func (t *Table) Row(cells ...Cell) {
	row := make([]Cell, len(t.Columns))
	copy(row, cells)
	t.Rows = append(t.Rows, row)
}

// numeric reports whether a column holds any number, and so aligns right.
func (t *Table) numeric(column int) bool {
	for _, row := range t.Rows {
		if row[column].isNumber() {
			return true
		}
	}
	return false
}

func (p Paragraph) empty() bool { return p == "" }
func (n Note) empty() bool      { return n == "" }
func (c Caveat) empty() bool    { return c == "" }
func (c Code) empty() bool      { return c == "" }
func (d Diff) empty() bool      { return d == "" }
func (l List) empty() bool      { return len(l) == 0 }
func (t Tiles) empty() bool     { return len(t) == 0 }
func (t *Table) empty() bool    { return t == nil || len(t.Rows) == 0 }

// lines returns a diff's lines as [Plain] text, but for their tabs.
func (d Diff) lines() (lines []string) {
	for line := range strings.Lines(string(d)) {
		parts := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		for i, part := range parts {
			parts[i] = Plain(part)
		}
		lines = append(lines, strings.Join(parts, "\t"))
	}
	return lines
}

// visible returns the blocks that have something to show, with or without those that only HTML draws.
func (s *Section) visible(graphics bool) []Block {
	var blocks []Block
	for _, b := range s.Blocks {
		switch b.(type) {
		case Tiles, *Plot, *Bars, *Timeline:
			if !graphics {
				continue
			}
		}
		if b != nil && !b.empty() {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// tables yields every table that has rows, with its section.
func (d *Document) tables(yield func(*Section, *Table) bool) {
	for _, s := range append([]*Section{d.Answer()}, d.Sections...) {
		for _, b := range s.visible(false) {
			if t, ok := b.(*Table); ok && !yield(s, t) {
				return
			}
		}
	}
}
