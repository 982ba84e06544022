package ingest

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// container is how a file holds its rows.
type container int

const (
	csvFile container = iota
	jsonLines
	jsonArray
	jsonObjects // objects that span lines
	parquetFile
	arrowFile
)

func (c container) isJSON() bool { return c == jsonLines || c == jsonArray || c == jsonObjects }

func (c container) isColumnar() bool { return c == parquetFile || c == arrowFile }

// layout is what DuckDB must be told to read a file. Files of one layout are read together.
type layout struct {
	container   container
	compression string
	envelope    string // JSON: the key under which the rows are listed, if any
	header      string // the columns that the files must share: CSV's header, Parquet's partition keys, or Arrow's schema

	delimiter     rune // this and the rest are for CSV
	skip          int  // lines above the header
	decimalComma  bool
	padded        bool // cells have spaces around them
	mixedNewlines bool
	lineEnd       byte
}

// table is one or more files that read as one relation.
type table struct {
	layout
	files     []file
	columns   []column          // the text forms are read as VARCHAR throughout
	folded    []string          // the folded names of the columns, as far as find has needed them
	looks     map[string]string // the type that a text column seems to have
	rowBytes  int               // of a typical row of text
	largest   int               // JSON: bytes in the largest object seen
	total     int64             // JSON: the rows of the whole export, as its pages state it
	reordered bool              // CSV: not all rows were written with their cells in the order of columns
	nameless  bool              // CSV: what stands for its header may be data, so it is never shown
}

// absorb adds the files and columns of other, which has the same layout.
func (t *table) absorb(other *table) {
	t.files = append(t.files, other.files...)
	t.largest, t.nameless = max(t.largest, other.largest), t.nameless || other.nameless
	t.total = max(t.total, other.total)
	t.reordered = t.reordered || other.reordered || t.container == csvFile && t.header != other.header
	for _, c := range other.columns {
		// In CSV, a column that is spelled another way is still the same one.
		if known, ok := t.find(c.name); ok && t.container == csvFile {
			t.noteLook(known.name, other.looks[c.name])
			continue
		}
		t.addColumn(c)
		t.noteLook(c.name, other.looks[c.name])
	}
}

// addColumn ignores a name that differs from a known one only in case, as DuckDB would refuse it.
func (t *table) addColumn(c column) {
	if c.name != "" && !slices.ContainsFunc(t.columns, func(k column) bool { return strings.EqualFold(k.name, c.name) }) {
		t.columns = append(t.columns, c)
	}
}

// noteLook records that a value of the column looks like sqlType. Mixed columns are text.
func (t *table) noteLook(name, sqlType string) {
	switch before := t.looks[name]; {
	case sqlType == "" || before == sqlType:
	case before == "":
		t.looks[name] = sqlType
	default:
		t.looks[name] = "VARCHAR"
	}
}

// find returns the column that a name means, preferring its exact spelling.
func (t *table) find(name string) (column, bool) {
	i := slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })
	if i < 0 {
		for _, c := range t.columns[len(t.folded):] {
			t.folded = append(t.folded, fold(c.name))
		}
		i = slices.Index(t.folded, fold(name))
	}
	if i < 0 {
		return column{}, false
	}
	return t.columns[i], true
}

// findPath splits a name such as usage.tokens into a column and the keys within it, which are nil if it names a column.
func (t *table) findPath(name string) (column string, keys []string, ok bool) {
	if t.has(name) {
		return name, nil, true
	}
	for i, r := range name {
		if r == '.' && t.has(name[:i]) {
			return name[:i], strings.Split(name[i+1:], "."), true
		}
	}
	return "", nil, false
}

func (t *table) has(name string) bool {
	_, ok := t.find(name)
	return ok
}

// fold makes start_time, startTime and "Start Time" one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// name describes the files for a person.
func (t *table) name() string {
	if t.count() == 1 {
		return t.files[0].name
	}
	return fmt.Sprintf("%s and %d more", t.files[0].name, t.count()-1)
}

// count is the number of files as the user has them.
func (t *table) count() (n int) {
	for _, f := range t.files {
		n += len(f.names())
	}
	return n
}

// textSize estimates the bytes that the files would take as plain text.
func (t *table) textSize() (size int64) {
	if t.container == parquetFile {
		return usualPacking * t.size()
	}
	for _, f := range t.files {
		size += f.textSize()
	}
	return size
}

// usualPacking is how many times smaller a log is when packed.
const usualPacking = 6

func (f file) textSize() int64 {
	if f.compression != "none" {
		return usualPacking * f.size
	}
	return f.size
}

func (t *table) size() (size int64) {
	for _, f := range t.files {
		size += f.size
	}
	return size
}
