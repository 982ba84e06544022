package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/spend"
)

// summarySheet has the answer, what it rests on, the warnings, and then all that the sections say outside their tables.
func summarySheet(d *Document) sheet {
	s := sheet{title: "Summary"}
	add := func(label string, e entry) {
		if e.value != nil {
			s.rows = append(s.rows, []entry{textEntry(label), e})
		}
	}
	say := func(label string, texts ...string) {
		for _, text := range texts {
			add(label, textEntry(text))
		}
	}
	s.rows = append(s.rows, []entry{textEntry("hindcast " + d.Command), textEntry(d.Headline)})
	say("detail", d.Details...)
	say("verdict", d.Verdict.String())
	say("based on", d.Scope)
	add("from (UTC)", Time(d.Window.From).entry(""))
	add("to (UTC)", Time(d.Window.To).entry(""))
	say("policy", d.PolicyHash)
	say("warning", d.Warnings...)
	say("units", "Money is in US dollars, and times are in UTC. An empty cell is unknown, or does not apply. "+
		"A change is a difference in the figure's own unit. Columns that end in low and high give 90% intervals.")
	for _, section := range append([]*Section{d.Answer()}, d.Sections...) {
		for _, block := range section.visible(true) {
			switch b := block.(type) {
			case Tiles:
				for _, t := range b {
					add(joined(section.Title, t.Label), t.Value.entry(""))
				}
			default:
				for _, line := range wordsOf(b) {
					say(section.Title, line)
				}
			}
		}
	}
	say("next", d.Next)
	return s
}

// wordsOf returns a block's text, a line for each row. Tables and charts have none.
func wordsOf(block Block) []string {
	switch b := block.(type) {
	case Paragraph:
		return []string{string(b)}
	case Note:
		return []string{string(b)}
	case Caveat:
		return []string{string(b)}
	case List:
		return b
	case Code:
		return PlainLines(string(b))
	case Diff:
		return PlainLines(string(b))
	}
	return nil
}

func joined(a, b string) string {
	return strings.Join(slices.DeleteFunc([]string{a, b}, func(s string) bool { return s == "" }), ": ")
}

// tableSheets has a sheet for each table. Tables of one shape, as each workload has, share a sheet with a column for their section.
func tableSheets(d *Document) (sheets []sheet) {
	type stack struct {
		Table
		sections []string // by row
	}
	var stacks []*stack
	byShape := map[string]*stack{}
	for section, t := range d.tables {
		shape := t.Title + "\x00" + strings.Join(t.Columns, "\x00")
		if byShape[shape] == nil {
			byShape[shape] = &stack{Table: Table{Title: t.Title, Columns: t.Columns}}
			stacks = append(stacks, byShape[shape])
		}
		s := byShape[shape]
		s.Rows, s.sections = append(s.Rows, t.Rows...), append(s.sections, slices.Repeat([]string{section.Title}, len(t.Rows))...)
	}
	titles := map[string]int{}
	for _, s := range stacks {
		titles[cmp.Or(s.Title, s.sections[0])]++
	}
	for _, s := range stacks {
		page := sheet{cmp.Or(s.Title, s.sections[0]), entriesOf(&s.Table)}
		if titles[page.title] > 1 && s.Columns[0] != "" {
			page.title = "By " + s.Columns[0]
		}
		if s.sections[0] != s.sections[len(s.sections)-1] {
			page.title = cmp.Or(s.Title, s.Columns[0], "Figures")
			for i, section := range append([]string{"section"}, s.sections...) {
				page.rows[i] = append([]entry{textEntry(section)}, page.rows[i]...)
			}
		}
		sheets = append(sheets, page)
	}
	data := d.data
	if data == nil {
		data = []*Table{d.Sheet}
	}
	for _, t := range data {
		if !t.empty() {
			sheets = append(sheets, sheet{cmp.Or(t.Title, "Data"), entriesOf(t)})
		}
	}
	return sheets
}

// entriesOf lays a table out with the ends of each interval beside its value.
func entriesOf(t *Table) [][]entry {
	rows := make([][]entry, 1+len(t.Rows))
	for i, title := range t.Columns {
		bounded := slices.ContainsFunc(t.Rows, func(row []Cell) bool {
			f := row[i].value
			return row[i].hasBounds() && f.Low < f.High
		})
		if rows[0] = append(rows[0], textEntry(title)); bounded {
			rows[0] = append(rows[0], textEntry(title+" low"), textEntry(title+" high"))
		}
		for r, row := range t.Rows {
			c := row[i]
			if i > 0 && row[i-1].isNumber() && c.text == "unknown" { // names come before the numbers
				c = Cell{}
			}
			switch rows[r+1] = append(rows[r+1], c.entry(title)); {
			case bounded && c.hasBounds():
				rows[r+1] = append(rows[r+1], c.numberEntry(c.value.Low), c.numberEntry(c.value.High))
			case bounded:
				rows[r+1] = append(rows[r+1], entry{}, entry{})
			}
		}
	}
	return rows
}

// spelledCharacter matches text that a spreadsheet would read as the code of a character. The library does not escape it.
var spelledCharacter = regexp.MustCompile(`_(x[[:xdigit:]]{4})`)

func textEntry(text string) entry {
	if text == "" {
		return entry{}
	}
	return entry{value: spelledCharacter.ReplaceAllString(Plain(text), "_x005F_$1")}
}

// dateFormats gives the spreadsheet's format for each way in which a report writes a time.
var dateFormats = [][2]string{
	{time.DateTime, "yyyy-mm-dd hh:mm:ss"}, {minuteLayout, "yyyy-mm-dd hh:mm"}, {time.DateOnly, "yyyy-mm-dd"}, {"2006-01", "mmm yyyy"},
}

// entry returns the cell as it goes under a column's title. Only a time, or a period of the log, becomes a date: a name may look like one.
func (c Cell) entry(column string) entry {
	if c.isNumber() {
		return c.numberEntry(c.value.Value)
	}
	if c.key != "" || spend.IsTime(column) {
		for _, f := range dateFormats {
			if t, err := time.Parse(f[0], cmp.Or(c.key, c.text)); err == nil {
				return entry{t, f[1]}
			}
		}
	}
	return textEntry(c.text)
}

// numberEntry returns the cell's value, or an end of its interval, with the digits of CSV. The format shows the unit.
func (c Cell) numberEntry(x float64) entry {
	if !figure.Number(x).Known() {
		return entry{}
	}
	decimals := func(n int) string { return strings.TrimSuffix("."+strings.Repeat("0", n), ".") }
	n := figure.NotationOf(c.value.Value, c.unit)
	switch {
	case c.rough:
		n.Decimals = figure.DecimalsFor(c.value.Value, 3)
	case c.unit == figure.USD:
		n.Decimals = max(n.Decimals, 2)
	}
	format := "#,##0" + decimals(n.Decimals)
	switch {
	case c.kind == wholeCell:
		format = "#,##0"
	case c.unit == figure.USD:
		format = `"$"` + format
	case c.unit == figure.Share:
		format += "%"
	case c.unit == figure.Milliseconds:
		format = "#,##0" + decimals(min(figure.DecimalsFor(c.value.Value, 2), 2)) + `" ms"`
	}
	if c.kind == changeCell {
		format = "+" + format + ";-" + format + ";" + format
	}
	return entry{figure.Significant(x, 12) + 0, format} // adding 0 turns -0 into 0
}
