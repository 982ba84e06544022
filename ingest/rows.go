package ingest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
)

// rowReader cuts CSV or JSON Lines into rows, and leaves every byte as it is. Unlike encoding/csv
// it mends nothing, so a copy that is made from its rows has the same bad rows as the file.
type rowReader struct {
	r         *bufio.Reader
	delimiter byte // 0 for JSON Lines
	lineEnd   byte
	title     int // lines above the header, in which quotes mean nothing

	text  []byte // the row, with its line end
	ends  []int  // where its cells end, except the last
	ended bool   // it has a line end
	line  int    // on which it starts
	lines int    // read so far
	err   error
}

func (t *table) newRowReader(r io.Reader) *rowReader {
	return &rowReader{r: bufio.NewReaderSize(r, headBytes), delimiter: byte(t.delimiter), lineEnd: cmp.Or(t.lineEnd, '\n'), title: t.skip}
}

// next reads a row, and reports whether there was one.
func (r *rowReader) next() bool {
	r.text, r.ends, r.line, r.ended = r.text[:0], r.ends[:0], r.lines+1, false
	// A quote opens a cell only at its start, or right after the quote that seemed to close it.
	quoted, mayOpen := false, true
	for {
		piece, err := r.r.ReadSlice(r.lineEnd)
		if r.delimiter != 0 && r.lines >= r.title {
			for i, c := range piece {
				switch {
				case c == '"' && (quoted || mayOpen):
					quoted, mayOpen = !quoted, true
				case quoted:
				case c == r.delimiter:
					r.ends, mayOpen = append(r.ends, len(r.text)+i), true
				case c != ' ':
					mayOpen = false
				}
			}
		}
		r.text = append(r.text, piece...)
		switch {
		case len(r.text) > maxObjectBytes:
			r.err = fmt.Errorf("line %d starts a row of over %d MiB; if a quote is not closed there, close it", r.line, maxObjectBytes>>20)
			return false
		case err == nil:
			if r.lines++; !quoted {
				r.ended = true
				return true
			}
		case errors.Is(err, io.EOF):
			return len(r.text) > 0
		case !errors.Is(err, bufio.ErrBufferFull):
			r.err = err
			return false
		}
	}
}

// cells returns the cells of the row with their quotes.
func (r *rowReader) cells() [][]byte {
	cells := make([][]byte, 0, len(r.ends)+1)
	start := 0
	for _, end := range r.ends {
		cells, start = append(cells, r.text[start:end]), end+1
	}
	return append(cells, bytes.TrimRight(r.text[start:], "\r\n"))
}

// cellsBefore returns the cells in the first n bytes of the row, which it cuts there.
func (r *rowReader) cellsBefore(n int) [][]byte {
	kept, _ := slices.BinarySearch(r.ends, n)
	r.text, r.ends = r.text[:n], r.ends[:kept]
	return r.cells()
}

// nextFilled reads on to a row that is not blank, as DuckDB does in JSON Lines, and leaves its text without the space around it.
func (r *rowReader) nextFilled() bool {
	for r.next() {
		if text := bytes.Trim(r.text, " \t\n\v\f\r"); len(text) > 0 {
			r.text = append(r.text[:0], text...)
			return true
		}
	}
	return false
}
