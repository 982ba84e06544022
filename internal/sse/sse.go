// Package sse reads the server-sent events of a streamed chat completion.
package sse

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"math"
)

// Done is the data of a stream's closing event.
const Done = "[DONE]"

// Reader reads events. The caller limits the stream's size.
type Reader struct{ lines *bufio.Scanner }

// NewReader returns a reader of body's events.
func NewReader(body io.Reader) *Reader {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, math.MaxInt)
	return &Reader{lines}
}

// Next returns an event's data, or io.EOF. Its lines are joined by spaces, which JSON reads alike.
func (r *Reader) Next() (data []byte, err error) {
	for r.lines.Scan() {
		if part, ok := bytes.CutPrefix(r.lines.Bytes(), []byte("data:")); ok {
			data = append(append(data, ' '), part...)
		} else if data = bytes.TrimSpace(data); len(r.lines.Bytes()) == 0 && len(data) > 0 {
			return data, nil
		}
	}
	// An event that the stream's end cut short counts only if it is the closing one.
	if data = bytes.TrimSpace(data); string(data) == Done {
		return data, nil
	}
	return nil, cmp.Or(r.lines.Err(), io.EOF)
}
