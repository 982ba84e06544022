// Package patch writes unified diffs that are fit to share: the caller says which lines may be shown.
package patch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// Line is a line of a file, with its line break.
type Line struct {
	Text string
	// Shown stands for the text when the line changes.
	Shown string
	// Harmless allows the line as context.
	Harmless bool
	// Under names the sections that it lies in, from the outermost.
	Under []string
}

// File is one file before and after a change.
type File struct {
	Name          string
	Before, After []Line
}

// Unified returns the diff of the files, which is empty if none changes. It is exact if every changed line is shown
// as it is. One that is not has hunk headers that patch does not know, so that no part of it can be applied.
func Unified(files ...File) (diff string, exact bool) {
	changes := make([][]change, len(files))
	exact = true
	for i, f := range files {
		changes[i] = f.changes()
		for _, c := range changes[i] {
			exact = exact && !slices.ContainsFunc(slices.Concat(f.Before[c.from:c.to], f.After[c.newFrom:c.newTo]), func(l Line) bool { return l.Shown != l.Text })
		}
	}
	var out strings.Builder
	for i, f := range files {
		if len(changes[i]) > 0 {
			fmt.Fprintf(&out, "--- %s\n+++ %[1]s\n", quoted(f.Name))
		}
		for rest := changes[i]; len(rest) > 0; {
			n := 1
			for n < len(rest) && f.adjoin(rest[n-1], rest[n]) {
				n++
			}
			f.writeHunk(&out, rest[:n], exact)
			rest = rest[n:]
		}
	}
	return out.String(), exact
}

// quoted keeps patch from ending a name at a space.
func quoted(name string) string {
	if literal := strconv.Quote(name); literal != `"`+name+`"` || strings.Contains(name, " ") {
		return literal
	}
	return name
}

// change replaces the lines [from, to) with those of [newFrom, newTo).
type change struct{ from, to, newFrom, newTo int }

func (f File) changes() (all []change) {
	text := func(lines []Line) string {
		var b strings.Builder
		for _, l := range lines {
			b.WriteString(l.Text)
		}
		return b.String()
	}
	differ := diffmatchpatch.New()
	differ.DiffTimeout = 0 // the shortest diff, on any machine
	before, after, _ := differ.DiffLinesToRunes(text(f.Before), text(f.After))
	var c change
	for _, d := range append(differ.DiffMainRunes(before, after, false), diffmatchpatch.Diff{Type: diffmatchpatch.DiffEqual}) {
		switch lines := utf8.RuneCountInString(d.Text); d.Type {
		case diffmatchpatch.DiffDelete:
			c.to += lines
		case diffmatchpatch.DiffInsert:
			c.newTo += lines
		case diffmatchpatch.DiffEqual:
			if c.to > c.from || c.newTo > c.newFrom {
				all = append(all, c)
			}
			c = change{c.to + lines, c.to + lines, c.newTo + lines, c.newTo + lines}
		}
	}
	return all
}

// mostContext is less than the usual three lines, since a report opens with the diff.
const mostContext = 2

// adjoin reports whether two changes belong in one hunk.
func (f File) adjoin(a, b change) bool {
	return b.from-a.to <= 2*mostContext && !slices.ContainsFunc(f.Before[a.to:b.from], func(l Line) bool { return !l.Harmless })
}

// context returns how many lines to show above line from, and from line to on.
func (f File) context(from, to int) (above, below int) {
	for above < min(mostContext, from) && f.Before[from-above-1].Harmless {
		above++
	}
	for below < min(mostContext, len(f.Before)-to) && f.Before[to+below].Harmless {
		below++
	}
	// patch takes a hunk with less context below than above for one at the end of the file.
	if to+below < len(f.Before) {
		above = min(above, below)
	}
	return above, below
}

func (f File) writeHunk(out *strings.Builder, changes []change, exact bool) {
	first, last := changes[0], changes[len(changes)-1]
	above, below := f.context(first.from, last.to)
	header := fmt.Sprintf("@@ -%s +%s @@", span(first.from-above, last.to+below), span(first.newFrom-above, last.newTo+below))
	if !exact {
		header = fmt.Sprintf("@@ line %d @@", first.from-above+1)
	}
	place := slices.Concat(f.After[first.newFrom:first.newTo], f.Before[first.from:first.to])[0]
	out.WriteString(headed(header, place.Under) + "\n")
	write := func(mark string, lines []Line) {
		for _, l := range lines {
			if out.WriteString(mark + l.Shown); !strings.HasSuffix(l.Text, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	at := first.from - above
	for _, c := range changes {
		write(" ", f.Before[at:c.from])
		write("-", f.Before[c.from:c.to])
		write("+", f.After[c.newFrom:c.newTo])
		at = c.to
	}
	write(" ", f.Before[at:at+below])
}

// span writes lines [from, to) as a hunk's header does. An empty span is placed by the line before it.
func span(from, to int) string {
	if from == to {
		return fmt.Sprintf("%d,0", from)
	}
	return fmt.Sprintf("%d,%d", from+1, to-from)
}

// headed adds to a hunk's header as many of the innermost sections as fit a terminal.
func headed(header string, sections []string) string {
	const width = 76
	for ; len(sections) > 0; sections = sections[1:] {
		if line := header + " " + strings.Join(sections, " > "); len(line) <= width {
			return line
		}
	}
	return header
}
