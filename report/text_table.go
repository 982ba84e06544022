package report

import (
	"slices"
	"strings"
)

const (
	gutter = "  "
	// A column of text is not squeezed below minTextWidth, and is broken at maxTextWidth
	// even within a word, so that any two columns fit side by side.
	minTextWidth = 14
	maxTextWidth = (lineWidth - len(gutter)) / 2
)

// textColumn is a column on its way to the terminal.
type textColumn struct {
	title string
	cells []string
	right bool
	// width is what it takes now, and least is how far it can be squeezed.
	width, least int
}

// textTable fits a table in the line. It wraps titles and text first; if that is not
// enough, it continues the table below, repeating the first column.
func textTable(t *Table) (lines []string) {
	columns := make([]textColumn, len(t.Columns))
	for i := range columns {
		columns[i] = newTextColumn(t, i)
	}
	first, rest := columns[0], columns[1:]
	for {
		n, used := 0, first.least
		for n < len(rest) && (n == 0 || used+len(gutter)+rest[n].least <= lineWidth) {
			used += len(gutter) + rest[n].least
			n++
		}
		part := append([]textColumn{first}, rest[:n]...)
		squeeze(part)
		lines = append(lines, drawColumns(part)...)
		if rest = rest[n:]; len(rest) == 0 {
			return lines
		}
		lines = append(lines, "")
	}
}

func newTextColumn(t *Table, index int) textColumn {
	c := textColumn{title: Plain(t.Columns[index]), right: t.numeric(index)}
	intervals := make([]string, len(t.Rows))
	for i, row := range t.Rows {
		var value string
		value, intervals[i] = row[index].parts()
		c.cells = append(c.cells, Plain(value))
	}
	// Values end in one place and intervals start in one, so that both can be read down the column.
	if room := widest(intervals); room > 0 {
		for i := range c.cells {
			c.cells[i] += " " + widths.FillRight(intervals[i], room)
		}
		c.title += strings.Repeat(" ", max(min(room+1, widest(c.cells)-width(c.title)), 0))
	}
	c.width = max(widest(c.cells), width(c.title))
	c.least = widest(c.cells)
	if !c.right {
		c.least = max(min(c.least, minTextWidth), widest(words(strings.Join(c.cells, " "))))
	}
	c.least = min(max(c.least, widest(words(c.title))), maxTextWidth)
	return c
}

func widest(texts []string) (most int) {
	for _, text := range texts {
		most = max(most, width(text))
	}
	return most
}

// squeeze narrows columns until they fit: titles wrap before cells do, and the loosest column gives first.
func squeeze(columns []textColumn) {
	excess := len(gutter)*(len(columns)-1) - lineWidth
	unwrapped, least := make([]int, len(columns)), make([]int, len(columns))
	for i, c := range columns {
		excess += c.width
		unwrapped[i], least[i] = max(widest(c.cells), c.least), c.least
	}
	for _, floors := range [][]int{unwrapped, least} {
		for ; excess > 0; excess-- {
			loosest := 0
			for i, c := range columns {
				if c.width-floors[i] > columns[loosest].width-floors[loosest] {
					loosest = i
				}
			}
			if columns[loosest].width <= floors[loosest] {
				break
			}
			columns[loosest].width--
		}
	}
}

func drawColumns(columns []textColumn) (lines []string) {
	if slices.ContainsFunc(columns, func(c textColumn) bool { return c.title != "" }) {
		lines = drawRow(columns, true, func(c textColumn) string { return c.title })
		lines = append(lines, drawRow(columns, false, func(c textColumn) string { return strings.Repeat("-", c.width) })...)
	}
	for row := range columns[0].cells {
		lines = append(lines, drawRow(columns, false, func(c textColumn) string { return c.cells[row] })...)
	}
	return lines
}

// drawRow draws one row, whose cells may take several lines. Titles sit on the bottom line.
func drawRow(columns []textColumn, bottom bool, textOf func(textColumn) string) []string {
	cells, height := make([][]string, len(columns)), 1
	for i, c := range columns {
		cells[i] = breakCell(textOf(c), c.width)
		height = max(height, len(cells[i]))
	}
	lines := make([]string, height)
	for i, c := range columns {
		blank := make([]string, height-len(cells[i]))
		padded := slices.Concat(cells[i], blank)
		if bottom {
			padded = slices.Concat(blank, cells[i])
		}
		for j, text := range padded {
			if c.right {
				lines[j] += widths.FillLeft(text, c.width) + gutter
			} else {
				lines[j] += widths.FillRight(text, c.width) + gutter
			}
		}
	}
	for j := range lines {
		lines[j] = strings.TrimRight(lines[j], " ")
	}
	return lines
}

func breakCell(text string, limit int) (lines []string) {
	if width(text) <= limit {
		return []string{text}
	}
	for _, line := range fill(text, limit) {
		lines = append(lines, strings.Split(widths.Wrap(line, limit), "\n")...)
	}
	return lines
}
