package ingest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// CSV files that were joined with cat, or written to by two versions of a program, have more than one header.
// They are found before DuckDB reads the file, since under the wrong header a prompt could be stored as a name.

// headerFinder tells a header from a row of data.
type headerFinder struct {
	delimiter byte
	names     map[string]bool // folded: those of the first header, and those that logs often have
	initials  [256]uint32     // for the first letter of a name, a bit for each last letter
	numbers   int             // the cells of the first header that start with a digit
}

func newHeaderFinder(t *table) *headerFinder {
	h := &headerFinder{delimiter: byte(t.delimiter), names: map[string]bool{}}
	names := strings.Split(t.header, "\n")
	for _, name := range names {
		if startsWithDigit([]byte(name)) {
			h.numbers++
		}
	}
	for _, usual := range usualNames {
		names = append(names, strings.Fields(usual.names)...)
	}
	for _, name := range names {
		if folded, written := fold(name), bare([]byte(name)); folded != "" {
			h.names[folded] = true
			h.initials[folded[0]|0x20] |= lastLetter([]byte(folded))
			h.initials[written[0]|0x20] |= lastLetter(written)
		}
	}
	return h
}

const byteOrderMark = "\ufeff"

// bare returns a cell without its quotes and the spaces around it.
func bare(cell []byte) []byte {
	for len(cell) > 0 && cell[0] <= '"' {
		cell = cell[1:]
	}
	for len(cell) > 0 && cell[len(cell)-1] <= '"' {
		cell = cell[:len(cell)-1]
	}
	return cell
}

func startsWithDigit(cell []byte) bool { return len(cell) > 0 && cell[0]-'0' <= 9 }

// isName is asked about cells of every row, so it folds only those that may match.
func (h *headerFinder) isName(cell []byte) bool {
	return len(cell) > 0 && len(cell) <= maxNameBytes && h.initials[cell[0]|0x20]&lastLetter(cell) != 0 && h.names[fold(string(cell))]
}

func lastLetter(name []byte) (bit uint32) { return 1 << (name[len(name)-1] % 32) }

// mayEndInHeader is a quick test of a line that knows nothing of quotes. It goes from
// the end, since a header is joined to the row before it if that had no line end.
func (h *headerFinder) mayEndInHeader(line []byte) bool {
	names, numbers := 0, 0
	for end := len(line); end > 0 && names < 2 && numbers <= h.numbers; {
		start := bytes.LastIndexByte(line[:end], h.delimiter) + 1
		if cell := bare(line[start:end]); startsWithDigit(cell) {
			numbers++
		} else if h.isName(cell) {
			names++
		}
		end = start - 1
	}
	return names == 2
}

// count returns how many of the cells are names of columns, and how many are numbers or times.
func (h *headerFinder) count(cells [][]byte) (names, numbers int) {
	for _, cell := range cells {
		if cell = bare(bytes.TrimPrefix(cell, []byte(byteOrderMark))); startsWithDigit(cell) {
			numbers++
		} else if h.isName(cell) {
			names++
		}
	}
	return names, numbers
}

// mayHaveHeaders reads all of t's one file, and reports whether a line below its header may be another.
func (t *table) mayHaveHeaders(ctx context.Context) (found bool, err error) {
	h := newHeaderFinder(t)
	err = t.files[0].read(func(content *bufio.Reader) error {
		r := bufio.NewReaderSize(interruptible{ctx, content}, headBytes)
		for lines := 0; ; {
			line, err := r.ReadSlice(t.lineEnd)
			if errors.Is(err, bufio.ErrBufferFull) {
				continue
			}
			if lines++; lines > t.skip+1 && !found {
				found = h.mayEndInHeader(line)
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
	return found, err
}

// section is a header, and the rows up to the next.
type section struct {
	line   int
	joined int      // the bytes of the line that belong to the row before
	header [][]byte // as written
	places []int    // of its cells, among the columns of all sections
}

// sections finds the headers of t, the first one too.
func (t *table) sections(r io.Reader) ([]section, error) {
	h, rows := newHeaderFinder(t), t.newRowReader(r)
	var found []section
	var last []byte // the latest header
	for rows.next() {
		if rows.line <= t.skip || len(found) > 0 && !h.mayEndInHeader(rows.text) {
			continue
		}
		text, cells := bytes.TrimRight(rows.text, "\r\n"), rows.cells()
		names, numbers := h.count(cells)
		whole := names >= 2 && numbers <= h.numbers
		row, repeated := bytes.CutSuffix(text, last)
		row = bytes.TrimSuffix(row, []byte(byteOrderMark))
		switch {
		case len(found) > 0 && repeated && (!whole || !bytes.HasSuffix(row, []byte{h.delimiter})):
			found = append(found, section{line: rows.line, joined: len(row), header: found[len(found)-1].header})
		case len(found) == 0 || whole:
			last = bytes.Clone(bytes.TrimPrefix(text, []byte(byteOrderMark)))
			header := make([][]byte, len(cells))
			for i, cell := range cells {
				header[i] = bytes.Clone(bytes.TrimPrefix(cell, []byte(byteOrderMark)))
			}
			found = append(found, section{line: rows.line, header: header})
		case 2*names > len(t.columns):
			return nil, fmt.Errorf("%s:%d: another header starts in the middle of this line; put a line break before it", t.files[0].name, rows.line)
		}
	}
	return found, rows.err
}

// uniteHeaders returns src with one header, which has the columns of all. Each row stays on its line.
func (l *loader) uniteHeaders(ctx context.Context, src *source) (*source, error) {
	f := src.files[0]
	var sections []section
	err := f.read(func(r *bufio.Reader) (err error) {
		sections, err = src.sections(interruptible{ctx, r})
		return err
	})
	if err != nil || len(sections) < 2 {
		return src, err
	}
	header, err := l.placeColumns(src, sections)
	if err != nil {
		return nil, err
	}
	f, err = l.spool.copyOf(f, func(w *bufio.Writer) error {
		return f.read(func(r *bufio.Reader) error {
			return writeSections(w, src.newRowReader(interruptible{ctx, r}), header, sections)
		})
	})
	if err != nil {
		return nil, err
	}
	t, err := l.probeHead(ctx, f)
	if err != nil {
		return nil, err
	}
	t.reordered = slices.ContainsFunc(sections, func(s section) bool { return !slices.IsSorted(s.places) || len(s.places) < len(header) })
	return l.recognize(t, src.evidenceFor)
}

// placeColumns returns the united header, and sets the places of each section. It refuses one that cannot be read as the first is.
func (l *loader) placeColumns(src *source, sections []section) (header [][]byte, err error) {
	var united []string
	for i, s := range sections {
		if i > 0 && slices.EqualFunc(s.header, sections[i-1].header, bytes.Equal) {
			sections[i].places = sections[i-1].places
			continue
		}
		t := &table{layout: src.layout, files: src.files, looks: src.looks}
		for _, cell := range s.header {
			t.addHeaderCell(string(bare(cell)))
		}
		if other, err := l.recognize(t, src.evidenceFor); err != nil || l.kindOf(other) != l.kindOf(src) {
			return nil, fmt.Errorf("%s:%d: a second header starts here, and it does not have the main columns of the first; split the file at this line", src.files[0].name, s.line)
		}
		for j, c := range t.columns {
			place := slices.Index(united, fold(c.name))
			if place < 0 {
				place, united, header = len(united), append(united, fold(c.name)), append(header, s.header[j])
			}
			sections[i].places = append(sections[i].places, place)
		}
		if len(header) > maxColumns {
			return nil, fmt.Errorf("its headers have over %d different columns", maxColumns)
		}
	}
	return header, nil
}

// writeSections writes the rows under the united header, and an empty line for each later header.
func writeSections(w *bufio.Writer, rows *rowReader, header [][]byte, sections []section) error {
	var places []int
	delimiter, placed := []byte{rows.delimiter}, make([][]byte, len(header))
	for rows.next() {
		cells, next := rows.cells(), places
		if len(sections) > 0 && sections[0].line == rows.line {
			next = sections[0].places
			cells = rows.cellsBefore(sections[0].joined)
			sections = sections[1:]
		}
		for len(cells) > max(len(places), 1) && places != nil && len(cells[len(cells)-1]) == 0 {
			cells = cells[:len(cells)-1] // DuckDB, too, allows a separator at the end
		}
		switch {
		case next == nil: // a title
		case places == nil:
			cells = header
		case len(cells) == len(places):
			clear(placed)
			for i, cell := range cells {
				placed[places[i]] = cell
			}
			cells = placed
		case len(cells) > len(places): // too long for its own header, it must not fit the united one
			cells = append(cells, slices.Repeat([][]byte{{'?'}}, len(header))...)
		}
		_, _ = w.Write(bytes.Join(cells, delimiter)) // the flush reports it
		if places = next; rows.ended {
			_ = w.WriteByte('\n')
		}
	}
	return rows.err
}
