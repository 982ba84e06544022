package live

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// touchy is a policy whose route a is shut by one failure.
func touchy(workload string) string {
	return strings.Replace(routes, "model-a,", "model-a, breakers: [{consecutive_failures: 1, open_for: 1h}],", 1) + "  chat: " + workload
}

func TestOnlyThePolicysOwnCutsCountAgainstARoute(t *testing.T) {
	const (
		deadlineOnly = `{contract: {deadline: 10s}, chain: [{route: a}, {route: b}]}`
		spared       = "a cancelled, a accepted"
		shut         = "a timeout, b accepted"
	)
	header := func(ms string) func(*rig) outcome {
		return func(r *rig) outcome { return r.ask(r.t.Context(), "", HeaderDeadline, ms) }
	}
	for name, c := range map[string]struct {
		policy string
		ask    func(*rig) outcome
		story  string
	}{
		"a short header":         {usual, header("50"), spared},
		"a policy without any":   {`{chain: [{route: a}, {route: b}]}`, header("50"), spared},
		"as long as the timeout": {usual, header("3000"), shut},
		"past the deadline":      {deadlineOnly, header("60000"), shut},
		"a short context": {usual, func(r *rig) outcome {
			ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
			defer cancel()
			return r.ask(ctx, "")
		}, spared},
		"an operation's context": {deadlineOnly, func(r *rig) outcome {
			ctx, cancel, _ := r.Operation(r.t.Context(), "chat", "order-7")
			defer cancel()
			time.Sleep(time.Millisecond)
			return r.ask(ctx, "")
		}, shut},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := newRig(t, touchy(c.policy), Options{}, hangs, says("hello"))
			if got := c.ask(r); got.status != http.StatusGatewayTimeout {
				t.Errorf("status %d, error %v", got.status, got.err)
			}
			r.ask(t.Context(), "")
			r.expect(c.story)
			attempt, request := r.rows()[0], r.rows()[1]
			if (attempt.ErrorType == "caller_deadline") != (c.story == spared) || request.Outcome != routing.Timeout || request.DeadlineMS == nil {
				t.Errorf("the log has %+v and %+v", attempt, request)
			}
		})
	}
}

func TestACallerWhoStopsReadingSparesTheRoute(t *testing.T) {
	endless := inTurn(slices.Repeat(script{delta(textOf(strings.Repeat("x", 20_000))), waits(100 * time.Millisecond)}, 50)...)
	for reads, story := range map[bool]string{false: "a cancelled, a accepted", true: "a timeout, b accepted"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, touchy(`{contract: {deadline: 4s}, chain: [{route: a}, {route: b}]}`), Options{}, endless, says("hello"))
			request, _ := http.NewRequest(http.MethodPost, chatPath, strings.NewReader(`{"model":"chat","messages":[],"stream":true}`))
			response, err := r.RoundTrip(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if reads {
				_, _ = io.Copy(io.Discard, response.Body)
			}
			time.Sleep(5 * time.Second)
			r.ask(t.Context(), "")
			r.expect(story)
		})
	}
}

func TestAStreamIsCutWhenItStallsAndNotWhileItLives(t *testing.T) {
	const uncut, brisk = `{chain: [{route: a}, {route: b}]}`, `{contract: {tools: [ping]}, chain: [{route: a, idle_timeout: 20s}, {route: b}]}`
	word := delta(textOf("word"))
	comment := func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, ": still here\n\n")
		w.(http.Flusher).Flush()
	}
	everyMinute := func(times int, send http.HandlerFunc) http.HandlerFunc {
		return inTurn(slices.Repeat(script{waits(time.Minute), send}, times)...)
	}
	for name, c := range map[string]struct {
		policy string
		reply  http.HandlerFunc
		story  string
		took   time.Duration
	}{
		"stalls":                {uncut, inTurn(word, everyMinute(2, word), hangs), "a timeout", 7 * time.Minute},
		"the step's own":        {brisk, inTurn(word, hangs), "a timeout", 20 * time.Second},
		"in a tool call":        {brisk, inTurn(delta(callOf("ping", "{")), hangs), "a timeout, b accepted", 20 * time.Second},
		"only keep-alives":      {uncut, inTurn(word, everyMinute(60, comment)), "a timeout", 10 * time.Minute},
		"only pings":            {uncut, inTurn(word, everyMinute(60, emits(`{"type":"ping"}`))), "a timeout", 10 * time.Minute},
		"thinks before a word":  {brisk, inTurn(delta(`{"role":"assistant"}`), waits(9*time.Minute), streams("word")), "a accepted", 9 * time.Minute},
		"thinks after one":      {uncut, inTurn(word, everyMinute(9, comment), ends("stop")), "a accepted", 9 * time.Minute},
		"reasons for very long": {uncut, inTurn(everyMinute(40, delta(`{"reasoning_content":"hm"}`)), streams("word")), "a accepted", 40 * time.Minute},
		"never starts":          {uncut, inTurn(delta(`{"role":"assistant"}`), hangs), "a ambiguous", routing.LongestCall},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := newRig(t, c.policy, Options{}, c.reply, streams("word"))
			if got := r.ask(t.Context(), streamed); got.took != c.took {
				t.Errorf("it took %v: %v", got.took, got.err)
			}
			r.expect(c.story)
			if row := r.rows()[0]; row.Outcome == routing.Timeout && (row.ErrorType != "stream_stalled" || row.StatusCode != http.StatusOK || row.CostUSD != nil) {
				t.Errorf("the stall is logged as %+v", row)
			}
		})
	}
}
