package live

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/hindcast/hindcast/internal/sse"
)

// readStream passes text on as it comes. Tool calls and the end of the stream are
// held back until the whole answer has been accepted, so that a caller never acts
// on a bad call nor takes a broken answer for a finished one.
func (l *leg) readStream(response *http.Response) *reply {
	var (
		got                       completion
		held                      []byte
		started, calling, holding bool
	)
	events := sse.NewReader(io.LimitReader(response.Body, MaxAnswerBytes))
	for {
		data, err := events.Next()
		switch {
		case string(data) == sse.Done || errors.Is(err, io.EOF) && got.finished():
			return l.answeredWith(response, &got, appendEvent(held, []byte(sse.Done)))
		case err != nil:
			return lost()
		}
		p := got.add(data)
		switch {
		case got.failed:
			return l.refusedWith(response, data)
		case got.malformed:
			return l.answeredWith(response, &got, nil)
		case p.onlyUsage && !l.flight.wantsUsage:
			continue
		}
		held, holding = appendEvent(held, data), holding || p.tools || p.finish
		switch {
		case started:
		case p.content && !calling:
			started = true
			l.report(event{})
		case p.tools && !calling:
			calling = true
			l.report(event{held: true})
		}
		if started && !holding {
			l.relay.write(held)
			held = held[:0]
		}
	}
}

func appendEvent(to, data []byte) []byte {
	return append(append(append(to, "data: "...), data...), "\n\n"...)
}

// relay carries an answer to the caller. It buffers, so that a slow reader is not taken for a slow provider.
type relay struct {
	leave func() // tells the flight that the caller has gone

	mu      sync.Mutex
	changed sync.Cond
	buffer  bytes.Buffer
	err     error
}

func newRelay(leave func()) *relay {
	r := &relay{leave: leave}
	r.changed.L = &r.mu
	return r
}

func (r *relay) write(data []byte) { r.put(data, nil) }

// end adds the last bytes. After them a read returns err, or io.EOF if that is nil.
func (r *relay) end(data []byte, err error) { r.put(data, cmp.Or(err, io.EOF)) }

func (r *relay) put(data []byte, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.buffer.Write(data)
		r.err = err
		r.changed.Broadcast()
	}
}

func (r *relay) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.buffer.Len() == 0 && r.err == nil {
		r.changed.Wait()
	}
	if r.buffer.Len() == 0 {
		return 0, r.err
	}
	return r.buffer.Read(p)
}

func (r *relay) Close() error {
	r.end(nil, http.ErrBodyReadAfterClose)
	r.leave()
	return nil
}
