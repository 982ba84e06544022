package ingest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// When JSON Lines files are joined with cat, one that lacks its last line end shares a line with the next, and a
// byte order mark lands between rows. DuckDB takes such a line for one bad row.

// seams are where one object meets the next. A string may hold them too.
var seams = [][]byte{[]byte("}{"), []byte("} {"), []byte("}\r{"), []byte("}" + byteOrderMark)}

// joinedRows returns the objects of such a line, and nothing for any other.
func joinedRows(line []byte) [][]byte {
	text, marked := bytes.CutPrefix(line, []byte(byteOrderMark))
	mayJoin := slices.ContainsFunc(seams, func(seam []byte) bool { return bytes.Contains(text, seam) })
	if !hasPrefix(text, "{") || !marked && !mayJoin {
		return nil
	}
	var rows [][]byte
	for len(text) > 0 {
		var row json.RawMessage
		if json.NewDecoder(bytes.NewReader(text)).Decode(&row) != nil {
			row = text // what is left is a bad row of its own
		}
		rows, text = append(rows, bytes.TrimSpace(row)), bytes.TrimLeft(text[len(row):], " \t\r\n"+byteOrderMark)
	}
	if len(rows) == 1 && !marked {
		return nil
	}
	return rows
}

// splitJoined replaces each file of src that has such lines by a copy with one row to a line, and reports whether there was one.
func (l *loader) splitJoined(ctx context.Context, src *source, tallies []tally) (split bool, err error) {
	for i, f := range src.files {
		if src.container != jsonLines || tallies[i].bad == 0 {
			continue
		}
		joined := false
		err := f.read(func(r *bufio.Reader) error {
			lines := src.newRowReader(interruptible{ctx, r})
			for !joined && lines.next() {
				joined = joinedRows(lines.text) != nil
			}
			return lines.err
		})
		if err == nil && joined {
			split = true
			src.files[i], err = l.splitCopy(ctx, src.table, f)
		}
		if err != nil {
			return false, err
		}
	}
	return split, nil
}

func (l *loader) splitCopy(ctx context.Context, t *table, f file) (file, error) {
	var splits []int64
	copied, err := l.spool.copyOf(f, func(w *bufio.Writer) error {
		// The files of a table are read with one compression.
		out, finish, err := packer(w, t.compression)
		if err != nil {
			return err
		}
		err = f.read(func(r *bufio.Reader) error {
			lines := t.newRowReader(interruptible{ctx, r})
			for lines.next() {
				text := lines.text
				if rows := joinedRows(text); rows != nil {
					for range rows[1:] {
						splits = append(splits, int64(lines.line+len(splits)+1))
					}
					if text = bytes.Join(rows, []byte("\n")); lines.ended {
						text = append(text, '\n')
					}
				}
				if _, err := out.Write(text); err != nil {
					return err
				}
			}
			return lines.err
		})
		return errors.Join(err, finish())
	})
	copied.compression, copied.splits = t.compression, splits
	return copied, err
}

func packer(w io.Writer, compression string) (packed io.Writer, finish func() error, err error) {
	switch compression {
	case "gzip":
		z := gzip.NewWriter(w)
		return z, z.Close, nil
	case "zstd":
		z, err := zstd.NewWriter(w)
		return z, z.Close, err
	}
	return w, func() error { return nil }, nil
}

// writtenLine turns a line of f into that of the file as the user has it.
func (f file) writtenLine(line int64) int64 {
	added, _ := slices.BinarySearch(f.splits, line+1)
	return line - int64(added)
}
