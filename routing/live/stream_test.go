package live

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestStreams(t *testing.T) {
	const (
		prompt = `{contract: {deadline: 10s, tools: [ping]}, chain: [{route: a, timeout: 5s, first_token_timeout: 1s}, {route: b}]}`
		schema = `{contract: {schema: ` + totalSchema + `}, chain: [{route: a}, {route: b}]}`
	)
	role, begins, second := delta(`{"role":"assistant"}`), delta(textOf("first")), streams("second")
	for name, c := range map[string]struct {
		policy      string
		replies     script
		story, seen string
		broken      bool
	}{
		"slow after its start":   {prompt, script{inTurn(begins, waits(4*time.Second), ends("stop"))}, "a accepted", "first", false},
		"silent":                 {prompt, script{inTurn(role, hangs), second}, "a timeout, b accepted", "second", false},
		"error before content":   {prompt, script{inTurn(role, emits(`{"error":{"type":"overloaded_error"}}`)), second}, "a overload, b accepted", "second", false},
		"not a stream":           {prompt, script{says("first"), second}, "a validation envelope, b accepted", "second", false},
		"cut":                    {prompt, script{inTurn(begins, drops)}, "a ambiguous", "first", true},
		"ended early":            {prompt, script{begins}, "a ambiguous", "first", true},
		"stalled":                {prompt, script{inTurn(begins, hangs)}, "a timeout", "first", true},
		"error after content":    {prompt, script{inTurn(begins, emits(`{"error":{"type":"overloaded_error","message":"`+secret+`"}}`))}, "a overload", "first", true},
		"breaks the schema":      {schema, script{streams("first")}, "a validation json", "first", true},
		"bad tool call":          {prompt, script{inTurn(delta(callOf("first", "{}")), ends("tool_calls")), second}, "a validation tool_name, b accepted", "second", false},
		"slow tool call":         {prompt, script{inTurn(delta(callOf("ping", `{"first"`)), waits(2*time.Second), delta(callOf("", ":1}")), ends("tool_calls"))}, "a accepted", "first", false},
		"first token wins hedge": {hedged, script{inTurn(waits(2*time.Second), streams("first")), inTurn(delta(textOf("second")), waits(5*time.Second), ends("stop"))}, "a cancelled, b accepted", "second", false},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := newRig(t, c.policy, Options{}, c.replies...)
			got := r.ask(t.Context(), streamed)
			r.expect(c.story)
			_, broken := errors.AsType[*Error](got.err)
			if broken != c.broken || strings.Contains(got.body, "[DONE]") == broken || strings.Contains(got.body, "finish_reason") == broken {
				t.Errorf("error %v after:\n%s", got.err, got.body)
			}
			for _, word := range []string{"first", "second", "usage"} {
				if strings.Contains(got.body, word) != (word == c.seen) {
					t.Errorf("want only %q in:\n%s", c.seen, got.body)
				}
			}
		})
	}
}

func TestTextArrivesAsItIsWrittenAndClosingTheBodyCancels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, usual, Options{}, inTurn(waits(time.Second), delta(textOf("first")), hangs))
		request, _ := http.NewRequest(http.MethodPost, "/chat/completions", strings.NewReader(`{"model":"chat","messages":[],"stream":true}`))
		start := time.Now()
		response, err := r.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadFull(response.Body, make([]byte, 10)); err != nil || time.Since(start) != time.Second {
			t.Errorf("%v after %v", err, time.Since(start))
		}
		_ = response.Body.Close()
		if r.expect("a cancelled"); *r.rows()[1].TTFTMS != 1000 {
			t.Errorf("the first token is logged at %v ms", *r.rows()[1].TTFTMS)
		}
	})
}
