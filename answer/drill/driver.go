package drill

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/internal/sse"
	"github.com/hindcast/hindcast/routing/live"
)

// KeyVariable is the environment variable that holds the gateway's API key.
const KeyVariable = "HINDCAST_GATEWAY_KEY"

// Gateway is the system under test.
type Gateway struct {
	url    *url.URL
	header http.Header
	base   http.RoundTripper
}

// NewGateway takes the base URL of an OpenAI-compatible API, its key if it has one, and any headers as "Name: value".
// A nil base makes the calls over the network. Redirects are not followed.
func NewGateway(address, key string, headers []string, base http.RoundTripper) (*Gateway, error) {
	u, err := live.ChatURL(address)
	if err != nil || u.User != nil {
		return nil, fmt.Errorf("give the gateway's base URL, such as --gateway http://127.0.0.1:4000/v1, and any key in %s", KeyVariable)
	}
	if base == nil {
		base = live.NewPool()
	}
	g := &Gateway{u, http.Header{}, base}
	if key = strings.TrimSpace(key); key != "" {
		g.header.Set("Authorization", "Bearer "+key)
	}
	for _, header := range headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return nil, errors.New("write a header as --header 'Name: value'")
		}
		g.header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return g, nil
}

// answer is what the gateway gave for a request.
type answer struct {
	status       int
	text, finish string
	broken       bool
	ttft         time.Duration
}

func (g *Gateway) ask(ctx context.Context, s *script, body []byte) (a answer, err error) {
	r := &http.Request{Method: http.MethodPost, URL: g.url, Header: s.header.Clone(), Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body))}
	maps.Copy(r.Header, g.header)
	start := time.Now()
	response, err := g.base.RoundTrip(r.WithContext(ctx))
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	a.status = response.StatusCode
	limited := io.LimitReader(response.Body, live.MaxAnswerBytes)
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		data, err := io.ReadAll(limited)
		a.add(data, "message")
		return a, err
	}
	for events := sse.NewReader(limited); ; {
		data, err := events.Next()
		if errors.Is(err, io.EOF) {
			return a, nil
		} else if err != nil {
			return a, err
		}
		if a.add(data, "delta"); a.ttft == 0 && a.text != "" {
			a.ttft = time.Since(start)
		}
	}
}

func (a *answer) add(data []byte, part string) {
	got := gjson.GetManyBytes(data, "choices.0."+part+".content", "choices.0.finish_reason", "error")
	a.text, a.finish, a.broken = a.text+got[0].Str, cmp.Or(got[1].Str, a.finish), a.broken || got[2].Type != gjson.Null
}

func (a *answer) meets(s *script) bool {
	return a.status == http.StatusOK && !a.broken && a.finish != "" && strings.TrimSpace(a.text) == s.answer
}

// foreign reports an answer that the drill's providers did not write.
func (a *answer) foreign(s *script) bool {
	// A gateway that restarts a stream on another route repeats its beginning.
	first := s.answer[:1]
	return !strings.HasPrefix(strings.TrimLeft(s.answer, first), strings.TrimLeft(strings.TrimSpace(a.text), first))
}

var errForeign = errors.New("the gateway gave an answer that is not the drill's, so the drill has stopped: a real provider may be billing for it. Point every route at the drill, fallbacks too")

// probe sends one short request for each workload, so that a gateway that is set up wrongly gets no more.
func (d *Drill) probe(ctx context.Context, g *Gateway) error {
	const patience = 30 * time.Second
	probed := map[string]bool{}
	for group, s := range d.scripts {
		if s == nil || probed[s.workload.Name] {
			continue
		}
		probed[s.workload.Name] = true
		ctx, cancel := context.WithTimeout(ctx, patience)
		a, err := g.ask(ctx, s, d.body(s, ofProbe, group, 0, false))
		cancel()
		switch {
		case d.misrouting() != nil:
			return d.misrouting()
		case err != nil:
			return fmt.Errorf("the gateway did not answer: %w", err)
		case a.foreign(s):
			return errForeign
		case a.status == http.StatusUnauthorized || a.status == http.StatusForbidden:
			return fmt.Errorf("the gateway refused a first request with status %d; put its key in %s", a.status, KeyVariable)
		case !a.meets(s):
			return fmt.Errorf("the gateway did not pass on the answer to a first request for model %q (status %d); check that it has that model, and that its routes point at the drill", s.model, a.status)
		}
	}
	return nil
}

func (d *Drill) misrouting() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.misrouted
}

// drive sends each request at its time, however slow the gateway is with earlier ones. One that outlasts patience has failed.
func (d *Drill) drive(ctx context.Context, g *Gateway, patience time.Duration, progress func(done, total int)) error {
	began := time.Now()
	d.mu.Lock()
	d.began = began
	d.mu.Unlock()
	outer := ctx
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(MaxInFlight)
	for i := range d.requests {
		q := &d.requests[i]
		due := began.Add(q.At.Sub(d.from))
		if !sleepUntil(ctx, due) {
			break
		}
		progress(i, len(d.requests))
		tasks.Go(func() error {
			body := d.body(q.script, ofRequest, i, int(q.InputTokens), q.Stream)
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			sent := time.Now()
			a, err := g.ask(ctx, d.scriptFor(q), body)
			q.lag, q.latency, q.ttft, q.accepted = sent.Sub(due), time.Since(sent), a.ttft, err == nil && a.meets(q.script)
			if a.foreign(q.script) {
				return errForeign
			}
			return d.misrouting()
		})
	}
	return cmp.Or(tasks.Wait(), outer.Err())
}

// scriptFor adds the request's own deadline, if the log gave it one.
func (d *Drill) scriptFor(q *request) *script {
	if d.traffic.Deadline == nil || d.traffic.Deadline[q.index] == 0 {
		return q.script
	}
	own := *q.script
	own.header = own.header.Clone()
	own.header.Set(live.HeaderDeadline, fmt.Sprint(d.traffic.Deadline[q.index].Seconds()*1000))
	return &own
}
