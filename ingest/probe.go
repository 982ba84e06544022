package ingest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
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

// layout is what DuckDB must be told to read a file. Files of one layout are read together.
type layout struct {
	container   container
	compression string
	envelope    string // JSON: the key under which the rows are listed, if any
	header      string // the columns that the files must share: CSV's header, or Parquet's partition keys

	delimiter     rune // this and the rest are for CSV
	skip          int  // lines above the header
	decimalComma  bool
	padded        bool // cells have spaces around them
	mixedNewlines bool
}

// table is one or more files that read as one relation.
type table struct {
	layout
	files    []file
	columns  []column          // the text forms are read as VARCHAR throughout
	folded   []string          // the folded names of the columns, as far as find has needed them
	looks    map[string]string // the type that a text column seems to have
	rowBytes int               // of a typical row of text
	largest  int               // JSON: bytes in the largest object seen
}

// headBytes of a file are enough to tell its container.
const headBytes = 32 << 10

var errEmptyFile = errors.New("the file is empty")

// probe reads the head of f to learn its layout and columns.
func (l *loader) probe(ctx context.Context, f file) (*table, error) {
	t := &table{looks: map[string]string{}}
	marked := false
	err := f.read(func(r *bufio.Reader) error {
		head, err := r.Peek(headBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		switch text := bytes.TrimSpace(head); {
		case hasPrefix(head, "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"):
			marked = true
			f, err = l.spool(f.name, withoutBOM(r))
			return err
		case hasPrefix(head, "PAR1"):
			t.container = parquetFile
		case hasPrefix(head, arrowFileMagic, arrowStreamMagic):
			t.container = arrowFile
		case hasPrefix(head, "PK\x03\x04"):
			return errors.New("this is a spreadsheet or zip archive; save it as CSV, or unpack it")
		case hasPrefix(head, "SQLite format 3"):
			return errors.New("this is an SQLite database; export the table with: sqlite3 -json FILE 'SELECT * FROM logs'")
		case bytes.IndexByte(head[:min(len(head), 512)], 0) >= 0:
			return errors.New("this binary file is not Parquet or Arrow; logs are CSV, JSON, Parquet or Arrow IPC, and traces OTLP JSON")
		case len(text) == 0 && err != nil:
			return errEmptyFile
		case len(text) == 0 || looksLikeJSON(text):
			return t.probeJSON(r, l.probeDepth())
		default:
			return t.probeCSV(r)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if marked {
		return l.probe(ctx, f)
	}
	t.files, t.compression = []file{f}, f.compression
	if t.container == parquetFile || t.container == arrowFile {
		if f.compression != "none" {
			return nil, fmt.Errorf("unpack it first: only text files are read through %s", f.compression)
		}
		t.columns, err = describe(ctx, l.conn, "FROM "+t.scan(nil, false))
		t.header = strings.Join(slices.Sorted(maps.Keys(partitions(f.path))), "/")
	}
	return t, err
}

// probeDepth is how many bytes of JSON are searched for keys. A format knows
// its keys, but a mapping or label may name one that few rows have.
func (l *loader) probeDepth() int {
	if l.opts.Map != "" || len(l.opts.Labels) > 0 {
		return 4 << 20
	}
	return 64 << 10
}

func hasPrefix(data []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return bytes.HasPrefix(data, []byte(p)) })
}

// absorb adds the files and columns of other, which has the same layout.
func (t *table) absorb(other *table) {
	t.files = append(t.files, other.files...)
	t.largest = max(t.largest, other.largest)
	for _, c := range other.columns {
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
	if len(t.files) == 1 {
		return t.files[0].name
	}
	return fmt.Sprintf("%s and %d more", t.files[0].name, len(t.files)-1)
}

// textSize estimates the bytes that the files would take as plain text.
func (t *table) textSize() int64 {
	const usualRatio = 6
	size := t.size()
	if t.compression != "none" || t.container == parquetFile {
		size *= usualRatio
	}
	return size
}

func (t *table) size() (size int64) {
	for _, f := range t.files {
		size += f.size
	}
	return size
}
