package live

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/hindcast/hindcast/routing"
)

// leg is one attempt. Its goroutine reads only what is set before it starts.
type leg struct {
	routing.Running
	*upstream
	flight   *flight
	id       string
	slot     uint8
	breaker  routing.BreakerState
	ctx      context.Context
	cancel   context.CancelFunc
	relay    *relay
	sent     atomic.Bool // the body has begun to go out
	received atomic.Bool // the whole answer is in, and is being checked
	// When its stream last gave a chunk, and any byte at all.
	lastChunk, lastByte atomic.Int64

	// The flight alone uses these.
	cut   routing.Cut
	end   routing.Time
	spoke routing.Time // when its first token came, or 0
	reply *reply
}

// call starts the attempt that the engine put in a slot.
func (f *flight) call(slot uint8, breaker routing.BreakerState) {
	running := *f.request.Attempt(slot)
	l := &leg{
		Running: running, upstream: f.plan.upstreams[running.Route], flight: f, slot: slot, breaker: breaker,
		id: f.logID + "." + strconv.Itoa(int(running.Number)), relay: newRelay(f.cancel), cut: running.Cut(),
	}
	if f.deadline < routing.Never {
		l.ctx, l.cancel = context.WithTimeout(f.ctx, f.deadline.Sub(f.transport.now()))
	} else {
		l.ctx, l.cancel = context.WithCancel(f.ctx)
	}
	f.legs[slot] = l
	answered := f.answered[running.Route]
	go func() { l.report(event{reply: l.exchange(l.newRequest(answered))}) }()
}

func (l *leg) hasSpoken(now routing.Time) { l.spoke, l.cut = now, l.StreamCut(now) }

// moved returns when the stream last made headway. Keep-alives come from a model that
// is thinking, but also from a gateway whose model is gone, so they only double its time.
func (l *leg) moved() routing.Time {
	return min(routing.Time(l.lastByte.Load()), routing.Time(l.lastChunk.Load()).Add(l.IdleTimeout))
}

// maxUnread is how far behind a stream a caller is when it has stopped reading: some thousand tokens.
const maxUnread = 256 << 10

// cutShort returns the reply of an attempt that has reached its cut.
func (l *leg) cutShort() *reply {
	switch {
	case l.cut.Class == routing.Ambiguous:
		return lost()
	case l.cut.Class == routing.Cancelled:
		return &reply{class: routing.Cancelled, cut: true, errorType: "caller_deadline"}
	case l.spoke != 0 && l.cut.At < l.CutAt:
		// With its status, a replay takes it for the provider's own failure, and not for an answer that needed longer.
		return &reply{class: routing.Timeout, cut: true, status: http.StatusOK, errorType: "stream_stalled"}
	case l.relay.unread() > maxUnread:
		return &reply{class: routing.Cancelled, cut: true, errorType: "caller_not_reading"}
	}
	return &reply{class: routing.Timeout, cut: true}
}

// firstTokenAfter returns the milliseconds from a time until the attempt's first token,
// or nil if none went to the caller: a replay takes a logged one to bind the request.
func (l *leg) firstTokenAfter(from routing.Time) *float64 {
	if l == nil || l.spoke == 0 || l.flight.relay != l.relay && l.reply.class != routing.Accepted {
		return nil
	}
	return new(milliseconds(l.spoke.Sub(from)))
}

// report tells the flight of the first token or the end. An attempt whose context has
// ended stays silent: its error is of the flight's own making, and the flight names the class.
func (l *leg) report(e event) {
	if e.leg = l; l.ctx.Err() != nil {
		return
	}
	select {
	case l.flight.events <- e:
	case <-l.ctx.Done():
	}
}

// newRequest builds the call. Of the caller's headers only the trace context goes on: never its key.
func (l *leg) newRequest(answered int) *http.Request {
	c := l.flight.chat
	body := c.bodyFor(l.upstream)
	h := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"hindcast"}, HeaderOperation: {c.operation}, HeaderAttempt: {l.id}}
	for _, name := range []string{"Traceparent", "Tracestate"} {
		if values := c.origin.Header[name]; values != nil {
			h[name] = values
		}
	}
	if c.stream {
		h.Set("Accept", "text/event-stream")
	}
	if l.key != "" {
		h.Set("Authorization", "Bearer "+l.key)
	}
	if l.CutAt != routing.Never {
		h.Set(HeaderDeadline, strconv.FormatInt(max(l.CutAt.Sub(l.Start).Milliseconds(), 1), 10))
	}
	if l.IdempotencyHeader != "" {
		// In lower case, because net/http silently resends a call that has the header in its canonical form.
		h[strings.ToLower(l.IdempotencyHeader)] = []string{idempotencyKey(c.operation, l.Name, answered, body)}
	}
	open := func() (io.ReadCloser, error) {
		l.sent.Store(false) // net/http asks again only when it knows that the server did not act
		return &watchedBody{bytes.NewReader(body), &l.sent}, nil
	}
	r := &http.Request{Method: http.MethodPost, URL: l.url, Header: h, GetBody: open, ContentLength: int64(len(body))}
	r.Body, _ = open()
	return r.WithContext(l.ctx)
}

// idempotencyKey stays the same while the outcome of a call is unknown, so that the route can tell a
// replay. It changes after a definite reply, which the route would otherwise give again.
func idempotencyKey(operation, route string, answered int, body []byte) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %x", operation, route, answered, sha256.Sum256(body)))
	return hex.EncodeToString(sum[:16])
}

// watchedBody notes that it was read, after which a lost call may have run.
type watchedBody struct {
	io.Reader
	sent *atomic.Bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.sent.Store(true)
	return b.Reader.Read(p)
}

func (*watchedBody) Close() error { return nil }
