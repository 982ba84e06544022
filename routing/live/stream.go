package live

import (
	"errors"
	"io"
	"net/http"

	"github.com/tidwall/sjson"

	"github.com/hindcast/hindcast/internal/sse"
)

// readStream passes text on as it comes. Tool calls and the end of the stream are
// held back until the whole answer has been accepted, so that a caller never acts
// on a bad call nor takes a broken answer for a finished one.
func (l *leg) readStream(response *http.Response) *reply {
	var (
		got                       = completion{streamed: true}
		held                      []byte
		started, calling, holding bool
	)
	events := sse.NewReader(timedReader{io.LimitReader(response.Body, MaxAnswerBytes), l})
	for {
		data, err := events.Next()
		switch {
		case string(data) == sse.Done || errors.Is(err, io.EOF) && got.finished():
			return l.answeredWith(response, &got, appendEvent(held, []byte(sse.Done)))
		case err != nil:
			return lost()
		}
		p := got.add(data)
		if p.choices {
			l.lastChunk.Store(l.lastByte.Load())
		}
		switch {
		case got.failure.Exists():
			return l.failedWith(response, &got)
		case got.malformed:
			return l.answeredWith(response, &got, nil)
		case p.onlyUsage && !l.flight.wantsUsage:
			continue
		}
		for path, index := range p.indexes {
			if numbered, err := sjson.SetBytes(data, path, index); err == nil {
				data = numbered
			}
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

// timedReader notes when bytes last came.
type timedReader struct {
	io.Reader
	leg *leg
}

func (r timedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.leg.lastByte.Store(int64(r.leg.flight.transport.now()))
	return n, err
}
