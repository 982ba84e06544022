package drill

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// speaker puts one reply in the words of OpenAI's API. It ignores errors of writing: they mean that the gateway has left.
type speaker struct {
	w     http.ResponseWriter
	ctx   context.Context
	start time.Time
	*script
	model       string
	stream      bool
	inputTokens int
	streaming   bool // the first event has gone out
}

type object = map[string]any

// failures holds an error that providers really give for each class.
var failures = map[routing.Class]struct {
	status        int
	code, message string
}{
	routing.Transport:      {http.StatusBadGateway, "bad_gateway", "Bad gateway."},
	routing.Overload:       {http.StatusServiceUnavailable, "overloaded_error", "The server is overloaded."},
	routing.RateLimit:      {http.StatusTooManyRequests, "rate_limit_exceeded", "Rate limit reached for requests."},
	routing.Timeout:        {http.StatusGatewayTimeout, "timeout_error", "The request timed out."},
	routing.Incompatible:   {http.StatusBadRequest, "context_length_exceeded", "This model's maximum context length is exceeded."},
	routing.InvalidRequest: {http.StatusBadRequest, "invalid_request_error", "The request is not valid."},
	routing.Auth:           {http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided."},
}

// say takes as long as the reply does, and calls ending just before its last bytes, unless the gateway leaves first.
func (s *speaker) say(reply *model.Reply, ending func()) {
	latency, class, rest := reply.Latency, reply.Class, s.answer
	if latency >= model.Hang {
		latency, class = routing.LongestCall, routing.Ambiguous
	}
	if s.stream && reply.TTFT > 0 && reply.TTFT <= latency {
		_, first := utf8.DecodeRuneInString(rest)
		if !s.waitUntil(reply.TTFT) {
			return
		}
		s.event(s.chunk(rest[:first], nil))
		rest = rest[first:]
		// A stream that is alive is never silent for long, and gateways cut one that is.
		const pulse = 250 * time.Millisecond
		for at := reply.TTFT + pulse; at < latency && reply.Latency < model.Hang && s.waitUntil(at); at += pulse {
			s.event(s.chunk("", nil))
		}
	}
	if !s.waitUntil(latency) {
		return
	}
	if reply.Latency < model.Hang {
		ending()
	}
	switch _, isError := failures[class]; {
	case isError:
		s.fail(class, reply)
	case class == routing.Accepted:
		s.complete(rest, s.finish, reply)
	case class == routing.Refusal:
		s.complete("", "content_filter", reply)
	case class == routing.Validation && s.streaming:
		s.complete("", nil, reply) // no contract takes an answer that never says why it ended
	case class == routing.Validation:
		s.complete("", s.finish, reply) // nor an empty one
	default:
		panic(http.ErrAbortHandler) // the connection drops
	}
}

// waitUntil reports whether the gateway is still there, so long after the call began.
func (s *speaker) waitUntil(after time.Duration) bool { return sleepUntil(s.ctx, s.start.Add(after)) }

func sleepUntil(ctx context.Context, at time.Time) bool {
	timer := time.NewTimer(time.Until(at))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (s *speaker) fail(class routing.Class, reply *model.Reply) {
	f := failures[class]
	if s.streaming { // too late for a status, so it goes in the code
		s.event(object{"error": object{"message": f.message, "type": f.code, "code": f.status}})
		return
	}
	if reply.HasRetryAfter {
		s.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(reply.RetryAfter.Seconds()))))
		s.w.Header().Set("Retry-After-Ms", strconv.FormatFloat(model.Milliseconds(reply.RetryAfter), 'f', -1, 64))
	}
	s.send(f.status, object{"error": object{"message": f.message, "type": f.code, "code": f.code}})
}

func (s *speaker) complete(text string, finish any, reply *model.Reply) {
	output := 1
	if reply.OutputTokens > 1 { // and so not unknown
		output = int(math.Round(reply.OutputTokens))
	}
	if s.workload != nil {
		output = max(output, s.workload.Contract.MinOutputTokens)
	}
	usage := object{"prompt_tokens": s.inputTokens, "completion_tokens": output, "total_tokens": s.inputTokens + output}
	if !s.stream {
		body := s.envelope("chat.completion", object{"index": 0, "message": object{"role": "assistant", "content": text}, "finish_reason": finish})
		body["usage"] = usage
		s.send(http.StatusOK, body)
		return
	}
	last := s.chunk(text, finish)
	last["usage"] = usage
	s.event(last)
	_, _ = fmt.Fprint(s.w, "data: [DONE]\n\n")
}

func (s *speaker) envelope(kind string, choice object) object {
	return object{"id": fmt.Sprint("chatcmpl-drill-", s.start.UnixNano()), "object": kind, "created": s.start.Unix(), "model": s.model, "choices": []any{choice}}
}

func (s *speaker) chunk(text string, finish any) object {
	return s.envelope("chat.completion.chunk", object{"index": 0, "delta": object{"role": "assistant", "content": text}, "finish_reason": finish})
}

func (s *speaker) send(status int, body object) {
	s.w.Header().Set("Content-Type", "application/json")
	s.w.WriteHeader(status)
	_ = json.NewEncoder(s.w).Encode(body)
}

func (s *speaker) event(body object) {
	s.w.Header().Set("Content-Type", "text/event-stream")
	s.streaming = true
	data, _ := json.Marshal(body) // plain values always encode
	_, _ = fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = http.NewResponseController(s.w).Flush()
}
