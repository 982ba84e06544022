package live

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/internal/pipenet"
	"github.com/hindcast/hindcast/routing"
)

const (
	usual  = `{contract: {deadline: 10s}, chain: [{route: a, timeout: 3s, retries: 1}, {route: b}]}`
	hedged = `{contract: {side_effect_free: true}, chain: [{route: a}, {route: b}], hedge: {after: 1s}}`
)

type script = []http.HandlerFunc

func TestEachFailureLeadsWhereThePolicySays(t *testing.T) {
	ok := says(secret)
	for name, c := range map[string]struct {
		policy  string
		replies script
		story   string
		status  int
		took    time.Duration // unless 0
	}{
		"overload":         {usual, script{fails(503, ""), fails(529, ""), ok}, "a overload, a overload, b accepted", 200, 0},
		"retry after":      {usual, script{fails(429, "", "Retry-After", "2"), ok}, "a rate_limit, a accepted", 200, 2 * time.Second},
		"spent quota":      {usual, script{fails(429, "insufficient_quota")}, "a auth", 502, 0},
		"timeout":          {usual, script{hangs, ok}, "a timeout, b accepted", 200, 3 * time.Second},
		"deadline":         {usual, script{hangs}, "a timeout, b timeout", 504, 10 * time.Second},
		"overflow":         {usual, script{fails(400, "context_length_exceeded")}, "a incompatible", 400, 0},
		"refusal":          {usual, script{completed(`{"refusal":"no"}`, "stop")}, "a refusal", 400, 0},
		"error in a 200":   {usual, script{respond(200, `{"error":{"code":503}}`), ok}, "a overload, a accepted", 200, 0},
		"lost":             {usual, script{drops}, "a ambiguous", 502, 0},
		"lost and allowed": {`{chain: [{route: a, retries: 1}], retry: {classes: [ambiguous]}}`, script{drops, ok}, "a ambiguous, a accepted", 200, 0},
		"never cut":        {`{chain: [{route: a}]}`, script{hangs}, "a ambiguous", 502, routing.LongestCall},
		"redirect":         {usual, script{respond(307, "", "Location", "http://b/v1/chat/completions"), ok}, "a ambiguous", 502, 0},
		"hedge wins":       {hedged, script{hangs, inTurn(waits(time.Second), ok)}, "a cancelled, b accepted", 200, 2 * time.Second},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := newRig(t, c.policy, Options{}, c.replies...)
			if got := r.ask(t.Context(), ""); got.status != c.status || c.took != 0 && got.took != c.took {
				t.Errorf("status %d after %v: %s", got.status, got.took, got.body)
			}
			r.expect(c.story)
			synctest.Wait()
			for _, call := range r.calls {
				if call.Context().Err() == nil {
					t.Errorf("a call to %s still runs", call.Host)
				}
			}
		})
	}
}

func TestAConnectionThatNeverOpensIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nobody := pipenet.Listen()
		_ = nobody.Close()
		r := newRig(t, usual, Options{Base: nobody.Transport()})
		r.ask(t.Context(), "")
		r.expect("a transport, a transport, b transport")
	})
}

func TestALostCallOnAReusedConnectionIsNotSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, usual, Options{}, says("one"), drops, says("again"))
		r.ask(t.Context(), "")
		synctest.Wait()
		r.ask(t.Context(), "")
		r.expect("a accepted, a ambiguous")
	})
}

func TestWhatGoesUpstream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `{contract: {deadline: 10s}, chain: [{route: a, timeout: 3s, retries: 2}, {route: b}], retry: {classes: [ambiguous, overload]}}`,
			Options{}, drops, fails(503, ""), fails(503, ""), says("hello"))
		got := r.ask(t.Context(), `,"seed":12345678901234567890,"Model":"other"`, HeaderOperation, "order-7", "Authorization", "Bearer caller", "Cookie", "c")
		if h := got.header; h.Get(HeaderRoute) != "b" || h.Get(HeaderAttempts) != "4" || h.Get(HeaderOperation) != "order-7" {
			t.Errorf("the response's headers are %v", h)
		}
		rows := r.rows()
		for i, call := range r.calls {
			h, key := call.Header, map[string]string{"a": "Bearer " + routeKey}[call.Host]
			if h.Get("Authorization") != key || h.Get("Cookie") != "" || h.Get(HeaderOperation) != "order-7" || h.Get(HeaderAttempt) != rows[i].AttemptID {
				t.Errorf("call %d has the headers %v", i, h)
			}
			if call.URL.Path != "/v1/chat/completions" || gjson.Get(call.body, "model").Str != "model-"+call.Host ||
				!strings.Contains(call.body, "12345678901234567890") || strings.Contains(call.body, "other") {
				t.Errorf("call %d to %s is %s", i, call.URL, call.body)
			}
		}
		key := func(call int) string { return r.calls[call].Header.Get("Idempotency-Key") }
		if key(0) == "" || key(1) != key(0) || key(2) == key(1) || key(3) != "" {
			t.Errorf("the idempotency key must last through a lost call, change after a reply, and go only to a: %q", []string{key(0), key(1), key(2), key(3)})
		}
		if left := r.calls[0].Header.Get(HeaderDeadline); left != "3000" {
			t.Errorf("the first call has %s ms", left)
		}
	})
}

func TestTheLogHasWhatAReplayNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `{match: {cost_centre: x7, environment: prod}, chain: [{route: a, timeout: 3s}, {route: b}]}`, Options{Instance: "pod-1"},
			hangs, inTurn(waits(time.Second), says(secret)))
		r.ask(t.Context(), "", "Hindcast-Cost-Centre", "x7", "Hindcast-Environment", "prod")
		r.rows()
		lines := strings.Split(r.log.String(), "\n")
		for i, want := range []string{
			`["attempt","a","primary","timeout",3000,3000,"x7","prod","pod-1"]`,
			`["attempt","b","fallback","timeout","accepted",1000,100,20,0.00014,"x7","prod","pod-1"]`,
			`["request","accepted",4000,100,"x7","prod","pod-1"]`,
		} {
			const fields = "[event,route,kind,trigger,outcome,latency_ms,timeout_ms,input_tokens,output_tokens,cost_usd,cost_centre,environment,instance]"
			if got := gjson.Get(lines[i], fields).Raw; got != want {
				t.Errorf("row %d is %s, want %s", i, got, want)
			}
		}
	})
}

func TestTheCallerCanOnlyShortenTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, usual, Options{}, hangs)
		for ms, want := range map[string]time.Duration{"1500": 1500 * time.Millisecond, "1e30": 10 * time.Second} {
			if got := r.ask(t.Context(), "", HeaderDeadline, ms); got.took != want {
				t.Errorf("a deadline of %s ms took %v", ms, got.took)
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		defer cancel()
		if got := r.ask(ctx, ""); got.took != 4*time.Second {
			t.Errorf("a context of 4 s took %v", got.took)
		}
	})
}

func TestACallerWhoLeavesCancelsEverything(t *testing.T) {
	for story, reply := range map[string]http.HandlerFunc{"a cancelled": hangs, "a rate_limit": fails(429, "", "Retry-After", "5")} {
		inBubble(t, story, func(t *testing.T) {
			r := newRig(t, usual, Options{}, reply)
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			if got := r.ask(ctx, ""); !errors.Is(got.err, context.Canceled) || got.took != time.Second {
				t.Errorf("%v after %v", got.err, got.took)
			}
			if r.expect(story); r.rows()[1].Outcome != routing.Cancelled {
				t.Errorf("the request ended as %v", r.rows()[1].Outcome)
			}
		})
	}
}

func TestBadRequestsReachNoProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, usual, Options{}, says("hello"))
		for body, status := range map[string]int{
			`{"model":"chat","messages":["` + secret: 400,
			`{"model":"chat"}`:                       400,
			`{"model":"gpt","messages":[]}`:          404,
			strings.Repeat("[", 100_000):             400,
			strings.Repeat(" ", MaxRequestBytes+1):   413,
			`{"model":"chat","messages":[],"tools":[{"type":"function","function":{"name":"f","parameters":{"type":"` + secret + `"}}}]}`: 400,
		} {
			request, _ := http.NewRequest(http.MethodPost, "/v1/chat/completions", io.MultiReader(strings.NewReader(body)))
			if got := r.send(request); got.status != status || !gjson.Get(got.body, "error.message").Exists() {
				t.Errorf("%.40s: status %d: %s", body, got.status, got.body)
			}
		}
		if got := r.ask(t.Context(), "", HeaderDeadline, "NaN"); got.status != 400 {
			t.Errorf("a deadline of NaN: status %d", got.status)
		}
		r.expect("")
		if got := r.ask(t.Context(), ""); !errors.Is(got.err, ErrClosed) {
			t.Errorf("after Close: %v", got.err)
		}
	})
}

func TestReloadKeepsBreakersAndSurvivesABadPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := strings.Replace(routes, "model-a,", "model-a, breakers: [{consecutive_failures: 1}],", 1) + "  chat: " + usual
		r := newRig(t, policy, Options{}, fails(503, ""), says("hello"))
		r.ask(t.Context(), "")
		if err := r.Reload(policyOf(t, strings.Replace(policy, `url: "http://b/v1/",`, "", 1))); err == nil || !strings.Contains(err.Error(), "policy.yaml:4") {
			t.Errorf("a route without a url: %v", err)
		}
		r.ask(t.Context(), "")
		if err := r.Reload(policyOf(t, strings.Replace(policy, "3s", "2s", 1))); err != nil {
			t.Error(err)
		}
		r.ask(t.Context(), "")
		r.expect("a overload, b accepted, b accepted, b accepted")
		if rows := r.rows(); rows[0].PolicyVersion != rows[3].PolicyVersion || rows[3].PolicyVersion == rows[5].PolicyVersion {
			t.Error("the log does not tell the two policies apart")
		}
	})
}

type brokenDisk struct{}

func (brokenDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestAFailingLogIsReportedOnceAndStopsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports := 0
		transport, err := New(policyOf(t, `{chain: [{route: b}]}`), Options{Base: pipenet.Serve(t, says("hello")), Log: brokenDisk{}, OnLogError: func(error) { reports++ }})
		if err != nil {
			t.Fatal(err)
		}
		for range 3 {
			if got := (&rig{Transport: transport, t: t}).ask(t.Context(), ""); got.status != http.StatusOK {
				t.Errorf("status %d", got.status)
			}
			synctest.Wait()
		}
		if err := transport.Close(); !errors.Is(err, io.ErrShortWrite) || reports != 1 {
			t.Errorf("%d reports, then %v", reports, err)
		}
	})
}
