package report

import (
	"bytes"
	"strings"

	"github.com/mattn/go-runewidth"
	"github.com/hindcast/hindcast/analysis/figure"
)

// lineWidth is the most columns that text takes, but for code and words that are longer.
const lineWidth = 80

// widths ignores the locale, so that output is the same everywhere.
var widths = &runewidth.Condition{StrictEmojiNeutral: true}

func width(text string) int { return widths.StringWidth(text) }

func writeText(out *bytes.Buffer, d *Document) {
	headline := d.Headline
	if d.Verdict != figure.NoVerdict {
		headline = strings.ToUpper(d.Verdict.String()) + ": " + headline
	}
	paragraphs := [][]string{Wrap("", headline)}
	for i, b := range d.opening().visible(false) {
		if _, isList := b.(List); i > 0 || !isList {
			paragraphs = append(paragraphs, nil)
		}
		paragraphs[len(paragraphs)-1] = append(paragraphs[len(paragraphs)-1], textBlock(b)...)
	}
	paragraphs = append(paragraphs, Wrap("", d.basis()))
	for _, s := range d.Sections {
		var heading []string
		if s.Title != "" {
			heading = Wrap("", s.Title)
			heading = append(heading, strings.Repeat("=", width(heading[0])))
		}
		for _, b := range s.visible(false) {
			paragraphs = append(paragraphs, append(heading, textBlock(b)...))
			heading = nil
		}
	}
	footer := Wrap("", d.key())
	if d.Next != "" {
		footer = append(footer, "Next: "+Plain(d.Next))
	}

	gap := ""
	for _, lines := range append(paragraphs, footer) {
		if len(lines) > 0 {
			out.WriteString(gap + strings.Join(lines, "\n") + "\n")
			gap = "\n"
		}
	}
}

func textBlock(block Block) (lines []string) {
	switch b := block.(type) {
	case Paragraph:
		return Wrap("", string(b))
	case Note:
		return Wrap("", string(b))
	case Caveat:
		return Wrap("! ", string(b))
	case List:
		for _, item := range b {
			lines = append(lines, Wrap("- ", item)...)
		}
	case Code:
		for _, line := range PlainLines(string(b)) {
			lines = append(lines, strings.TrimRight("  "+line, " "))
		}
	case Diff:
		return b.lines()
	case *Table:
		return append(Wrap("", b.Title), textTable(b)...)
	}
	return lines
}

// Wrap breaks text into [Plain] lines that fit a terminal. The first starts with
// the prefix, and the others are indented as far.
func Wrap(prefix, text string) []string {
	lines := fill(Plain(text), lineWidth-width(prefix))
	for i := range lines {
		lines[i] = prefix + lines[i]
		prefix = strings.Repeat(" ", width(prefix))
	}
	return lines
}

// fill breaks text between words. A word longer than the limit stays whole, so that a path can be copied.
func fill(text string, limit int) (lines []string) {
	for _, word := range words(text) {
		if last := len(lines) - 1; last >= 0 && width(lines[last])+1+width(word) <= limit {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// words splits text at spaces, but keeps a number with its unit.
func words(text string) (all []string) {
	for word := range strings.FieldsSeq(text) {
		switch last := len(all) - 1; strings.TrimRight(word, ".,;:)") {
		case "ms", "s", "min", "h", "pt":
			if last >= 0 {
				all[last] += " " + word
				continue
			}
		}
		all = append(all, word)
	}
	return all
}
