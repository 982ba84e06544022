// Package sse reads the server-sent events of a streamed chat completion.
package sse

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"math"
)

// Done is the data of a stream's closing event.
const Done = "[DONE]"

// ByteOrderMark may come before a stream's first line.
const ByteOrderMark = "\ufeff"

// Reader reads events. The caller limits the stream's size.
type Reader struct {
	lines    *bufio.Scanner
	afterCR  bool // the last line ended in CR, so an LF that follows belongs to it
	searched int  // how much of the next line is known to hold no line end
}

// NewReader returns a reader of body's events.
func NewReader(body io.Reader) *Reader {
	r := &Reader{lines: bufio.NewScanner(body)}
	r.lines.Buffer(nil, math.MaxInt)
	r.lines.Split(r.splitLine)
	return r
}

// splitLine ends a line at LF, CRLF or CR. It does not wait to see what follows a CR, which would hold an event back.
func (r *Reader) splitLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	start := 0
	if r.afterCR && bytes.HasPrefix(data, []byte("\n")) {
		start = 1
	}
	from := max(start, r.searched)
	if i := bytes.IndexAny(data[from:], "\r\n"); i >= 0 {
		r.afterCR, r.searched = data[from+i] == '\r', 0
		return from + i + 1, data[start : from+i], nil
	}
	if !atEOF {
		r.searched = len(data)
		return 0, nil, nil
	}
	if r.searched = 0; len(data) == start {
		return start, nil, nil
	}
	return len(data), data[start:], nil
}

// Next returns an event's data, or io.EOF. Its lines are joined by spaces, which JSON reads alike.
func (r *Reader) Next() (data []byte, err error) {
	for r.lines.Scan() {
		line := bytes.TrimPrefix(r.lines.Bytes(), []byte(ByteOrderMark))
		if part, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = append(append(data, ' '), part...)
		} else if data = bytes.TrimSpace(data); len(line) == 0 && len(data) > 0 {
			return data, nil
		}
	}
	// The last event may lack its blank line. It counts if it is whole.
	if data = bytes.TrimSpace(data); string(data) == Done || bytes.HasPrefix(data, []byte("{")) && json.Valid(data) {
		return data, nil
	}
	return nil, cmp.Or(r.lines.Err(), io.EOF)
}
