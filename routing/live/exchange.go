package live

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/internal/mask"
	"github.com/hindcast/hindcast/internal/sse"
	"github.com/hindcast/hindcast/routing"
)

// reply is how an attempt ended.
type reply struct {
	class      routing.Class
	cut        bool // by hindcast or the caller
	status     int
	retryAfter *time.Duration
	usage      usage
	// body is what the caller has yet to get of an accepted answer.
	body []byte
	// These are identifiers, never free text. parameter names the field that a provider objected to.
	providerID, errorType, parameter, finish, breach, tier string
}

func (r *reply) abandoned() bool { return r.cut || r.class == routing.Ambiguous }

// exchange makes the call and judges what comes back.
func (l *leg) exchange(request *http.Request) *reply {
	response, err := l.flight.transport.options.Base.RoundTrip(request)
	if err != nil {
		if l.sent.Load() {
			return lost()
		}
		return &reply{class: routing.Transport, errorType: "connection_failed"}
	}
	defer discard(response.Body)
	switch {
	case response.StatusCode != http.StatusOK:
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status stands even if the body breaks off
		return l.refusedWith(response, errorIn(gjson.ParseBytes(body)), string(body))
	case l.flight.stream && strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream"):
		return l.readStream(response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxAnswerBytes+1))
	if err != nil {
		return lost()
	}
	var got completion
	body = bytes.TrimPrefix(body, []byte(sse.ByteOrderMark))
	if got.add(body); got.failure.Exists() {
		return l.failedWith(response, &got)
	}
	got.malformed = got.malformed || l.flight.stream // the caller could not read it
	return l.answeredWith(response, &got, body)
}

func lost() *reply { return &reply{class: routing.Ambiguous, errorType: "connection_lost"} }

func (l *leg) answeredWith(response *http.Response, got *completion, body []byte) *reply {
	l.received.Store(true)
	r := &reply{status: response.StatusCode, usage: got.usage, tier: code(got.tier), body: body, providerID: code(cmp.Or(response.Header.Get("X-Request-Id"), got.id))}
	if len(got.choices) > 0 {
		r.finish = code(got.choices[0].finish)
	}
	signal := routing.Signal{Provider: l.Provider, Status: r.status}
	r.class, r.breach = l.flight.judge(l.ctx, got, signal, l.flight.transport.options.Classifier)
	return r
}

var codeLike = regexp.MustCompile(`^[\w.:/\[\]-]{1,128}$`)

// code returns text if it is an identifier. Anything else could be a key or part of a prompt, and stays out of the log.
func code(text string) string {
	if codeLike.MatchString(text) && !mask.HasKey(text) {
		return strings.Clone(text)
	}
	return ""
}
