package live

import (
	"cmp"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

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
	providerID, errorType, parameter, finish, breach string
}

func (r *reply) abandoned() bool { return r.cut || r.class == routing.Ambiguous }

// maxErrorBytes is how much of an error's body is read.
const maxErrorBytes = 64 << 10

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
		return l.refusedWith(response, body)
	case l.flight.stream && strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream"):
		return l.readStream(response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxAnswerBytes+1))
	if err != nil {
		return lost()
	}
	var got completion
	if got.add(body); got.failed {
		return l.refusedWith(response, body)
	}
	got.malformed = got.malformed || l.flight.stream // the caller could not read it
	return l.answeredWith(response, &got, body)
}

func lost() *reply { return &reply{class: routing.Ambiguous, errorType: "connection_lost"} }

func (l *leg) answeredWith(response *http.Response, got *completion, body []byte) *reply {
	l.received.Store(true)
	r := &reply{status: response.StatusCode, usage: got.usage, body: body, providerID: code(cmp.Or(response.Header.Get("X-Request-Id"), got.id))}
	if len(got.choices) > 0 {
		r.finish = code(got.choices[0].finish)
	}
	signal := routing.Signal{Provider: l.Provider, Status: r.status}
	r.class, r.breach = l.flight.judge(l.ctx, got, signal, l.flight.transport.options.Classifier)
	return r
}

// refusedWith classifies a provider's error, which may come with status 200.
func (l *leg) refusedWith(response *http.Response, body []byte) *reply {
	body = body[:min(len(body), maxErrorBytes)]
	detail := gjson.GetBytes(body, "error")
	if !detail.Exists() {
		detail = gjson.GetBytes(body, "0.error") // Gemini wraps it in a list
	}
	names := []string{detail.Get("code").Str, detail.Get("status").Str, detail.Get("type").Str}
	r := &reply{
		status: response.StatusCode, retryAfter: retryAfter(response.Header), parameter: code(detail.Get("param").Str),
		providerID: code(response.Header.Get("X-Request-Id")), errorType: code(cmp.Or(names...)),
	}
	signal := routing.Signal{Provider: l.Provider, Status: r.status, ErrorType: strings.Join(names, " "), Message: string(body)}
	if inner := int(detail.Get("code").Int()); r.status == http.StatusOK && inner >= http.StatusBadRequest {
		signal.Status = inner
	}
	if r.class = classOf(signal, l.flight.transport.options.Classifier); r.class == routing.Accepted {
		r.class, r.breach = routing.Validation, "envelope" // a 2xx that holds no answer
	}
	return r
}

var codeLike = regexp.MustCompile(`^[\w.:/\[\]-]{1,128}$`)

// code returns text if it is an identifier. Anything else could be part of a prompt, and stays out of the log.
func code(text string) string {
	if codeLike.MatchString(text) {
		return strings.Clone(text)
	}
	return ""
}

// retryAfter reads the provider's hint as its own SDKs do: milliseconds first, then seconds or a date.
func retryAfter(h http.Header) *time.Duration {
	if ms, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); err == nil && ms >= 0 {
		return new(fromMilliseconds(ms))
	}
	if seconds, err := strconv.ParseFloat(h.Get("Retry-After"), 64); err == nil && seconds >= 0 {
		return new(fromMilliseconds(seconds * 1000))
	}
	if date, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return new(min(max(time.Until(date), 0), routing.MaxDuration))
	}
	return nil
}
