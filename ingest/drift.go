package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Over a year of files, columns come, go and change places. Each source is planned and
// compared with all before it, so files whose columns differ must still be read as one.

// shape is the columns of a file, in its own order. Files with equal columns share one.
type shape struct {
	id      int
	columns []column
}

// grouping gathers files into sources by layout and format.
type grouping struct {
	sources []*source
	byKind  map[groupKey]*source
	shapes  map[string]*shape
}

type groupKey struct {
	layout
	format *format
}

// add takes a source of one file.
func (g *grouping) add(src *source) {
	if g.byKind == nil {
		g.byKind, g.shapes = map[groupKey]*source{}, map[string]*shape{}
	}
	if own := src.files[0].shape; own != nil {
		key := fmt.Sprint(own.columns)
		if g.shapes[key] == nil {
			g.shapes[key] = &shape{len(g.shapes), own.columns}
		}
		src.files[0].shape = g.shapes[key]
	}
	key := groupKey{src.layout, src.format}
	if known := g.byKind[key]; known != nil {
		known.absorb(src.table)
	} else {
		g.byKind[key], g.sources = src, append(g.sources, src)
	}
}

// kind is equal for CSV files that give the same rows whether they are read apart or under one header.
type kind struct {
	groupKey
	has string
}

// decidingFields change how a row is read by being there at all: where other rows have a status, one without is not taken for an answer.
var decidingFields = [][]string{{"started_at"}, {"ended_at"}, {"latency_ms"}, {"outcome", "status_code"}, endingFields}

func (l *loader) kindOf(src *source) kind {
	k := kind{groupKey: groupKey{src.layout, src.format}}
	k.header = ""
	for _, names := range decidingFields {
		k.has += strconv.FormatBool(slices.ContainsFunc(names, src.has))
	}
	var mapped []string
	for _, c := range src.columns {
		if l.mapping.mentions(c.name) {
			mapped = append(mapped, fold(c.name))
		}
	}
	slices.Sort(mapped)
	k.has += strings.Join(mapped, " ")
	return k
}

// mentions reports whether the mapping may read a column.
func (m *mapping) mentions(name string) bool {
	if m == nil || fold(name) == "" {
		return false
	}
	texts := slices.Concat(slices.Collect(maps.Values(m.Columns)), slices.Collect(maps.Values(m.Expressions)), []string{m.Where})
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(fold(text), fold(name)) })
}

// fewSources are read one by one, so that each is reported under its own name.
const fewSources = 8

// mergeDrift joins CSV sources of one kind, if there are many, and puts the files of each source in order of their shapes.
func (l *loader) mergeDrift(sources []*source) []*source {
	var merged []*source
	byKind := map[kind]*source{}
	for _, src := range sources {
		if len(sources) > fewSources && src.container == csvFile {
			k := l.kindOf(src)
			if known := byKind[k]; known != nil {
				known.absorb(src.table)
				continue
			}
			byKind[k] = src
		}
		merged = append(merged, src)
	}
	for _, src := range merged {
		if !src.container.isJSON() {
			slices.SortStableFunc(src.files, func(a, b file) int {
				return cmp.Or(src.width(a)-src.width(b), a.shape.id-b.shape.id)
			})
		}
	}
	return merged
}

// width is what the files of one reader must share: for CSV, the number of columns.
func (t *table) width(f file) int {
	if t.container != csvFile {
		return 0
	}
	return len(f.shape.columns)
}

// widths returns those of the table's files as an SQL list.
func (t *table) widths() string {
	var widths []int
	for _, f := range t.files {
		widths = append(widths, t.width(f))
	}
	return intList(slices.Compact(widths))
}

func intList[T int | uint64](numbers []T) string {
	return strings.ReplaceAll(fmt.Sprint(numbers), " ", ",")
}

// maxMixed is how many files of different shapes one reader takes. Each costs it memory and time for every other.
const maxMixed = 128

// runs cuts the table's files, in order, into those that one reader takes.
func (t *table) runs() [][]file {
	var runs [][]file
	for rest := t.files; len(rest) > 0; {
		n := 1
		for n < len(rest) && (rest[n].shape == rest[0].shape || n < maxMixed && t.width(rest[n]) == t.width(rest[0])) {
			n++
		}
		runs, rest = append(runs, rest[:n]), rest[n:]
	}
	return runs
}

func mixed(run []file) bool { return run[0].shape != run[len(run)-1].shape }

func cellAt(place int) string { return "cell_" + strconv.Itoa(place) }

// columnIn returns SQL for one of the table's columns in a run of its files, which is NULL in those that lack it.
func (t *table) columnIn(run []file, name string) string {
	var cells []string
	choices := make([]int, len(run)) // for each file, the column's 1-based place among cells
	for i, f := range run {
		if i > 0 && f.shape == run[i-1].shape {
			choices[i] = choices[i-1]
			continue
		}
		cell := "NULL"
		if place := f.shape.place(name, t.container == csvFile); place >= 0 && t.container != csvFile {
			return Ident(name)
		} else if place >= 0 {
			cell = cellAt(place)
		}
		if !slices.Contains(cells, cell) {
			cells = append(cells, cell)
		}
		choices[i] = slices.Index(cells, cell) + 1
	}
	if len(cells) == 1 {
		c, _ := t.find(name)
		return cells[0] + "::" + c.sqlType
	}
	return fmt.Sprintf("[%s][('%s'::INTEGER[])[file_index::BIGINT + 1]]", strings.Join(cells, ", "), intList(choices))
}

// place returns the index of a column, or -1. DuckDB matches Parquet's columns itself, in any case but not in any spelling.
func (s *shape) place(name string, anySpelling bool) int {
	i := slices.IndexFunc(s.columns, func(c column) bool { return strings.EqualFold(c.name, name) })
	if i < 0 && anySpelling {
		folded := fold(name)
		i = slices.IndexFunc(s.columns, func(c column) bool { return fold(c.name) == folded })
	}
	return i
}
