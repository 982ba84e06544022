package live

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/routing"
)

// maxErrorBytes is how much of an error's body is read.
const maxErrorBytes = 64 << 10

// errorIn returns the error that a body or chunk holds, if any. Gemini wraps it in a list, OpenRouter
// may put it in a choice, Groq has a key of its own, and for Mistral and vLLM it may be the whole body.
func errorIn(body gjson.Result) gjson.Result {
	if body.Get("object").Str == "error" {
		return body
	}
	if detail := firstGiven(body, "error", "0.error", "x_groq.error"); detail.Exists() {
		return detail
	}
	for _, choice := range body.Get("choices").Array() {
		if detail := firstGiven(choice, "error"); detail.Exists() {
			return detail
		}
	}
	return gjson.Result{}
}

// failedWith classifies an error that came with status 200. The answer beside it is not read: its words are no evidence.
func (l *leg) failedWith(response *http.Response, got *completion) *reply {
	r := l.refusedWith(response, got.failure, got.failure.Raw)
	r.usage, r.tier = got.usage, code(got.tier)
	return r
}

// refusedWith classifies a provider's error, given its object and its text.
func (l *leg) refusedWith(response *http.Response, detail gjson.Result, text string) *reply {
	names := []string{detail.Get("code").Str, detail.Get("status").Str, detail.Get("type").Str}
	r := &reply{
		status: response.StatusCode, retryAfter: cmp.Or(retryAfter(response.Header), retryDelay(detail)), parameter: code(detail.Get("param").Str),
		providerID: code(response.Header.Get("X-Request-Id")), errorType: code(cmp.Or(names...)),
	}
	signal := routing.Signal{Provider: l.Provider, Status: r.status, ErrorType: strings.Join(names, " "), Message: text[:min(len(text), maxErrorBytes)]}
	if inner := innerStatus(detail); r.status == http.StatusOK && inner != 0 {
		signal.Status, r.errorType = inner, cmp.Or(r.errorType, strconv.Itoa(inner))
	}
	if r.class = classOf(signal, l.flight.transport.options.Classifier); r.class == routing.Accepted {
		r.class, r.breach = routing.Validation, "envelope" // a 2xx that holds no answer
	}
	return r
}

// innerStatus returns the HTTP status that an error states, or 0.
func innerStatus(detail gjson.Result) int {
	for _, key := range []string{"code", "status_code", "http_status_code", "status"} {
		if status := detail.Get(key).Int(); status >= 400 && status < 600 {
			return int(status)
		}
	}
	return 0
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

// retryDelay reads Gemini's hint, which is in the error.
func retryDelay(detail gjson.Result) *time.Duration {
	if d, err := time.ParseDuration(detail.Get("details.#.retryDelay|0").Str); err == nil && d >= 0 {
		return new(min(d, routing.MaxDuration))
	}
	return nil
}
