package ingest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestSplitTraces(t *testing.T) {
	// Each row is "trace route start end how", in seconds. A request is shown as the places of its rows.
	for name, c := range map[string]struct{ rows, want string }{
		"an answer closes a request":  {"s a 0 1 fail, s a 2 3 ok, s a 4 5 ok", "[0 1] [2]"},
		"overlapping calls are apart": {"s a 0 5 fail, s a 1 2 fail, s a 2.5 3 ok, s a 6 7 ok", "[0 3] [1 2]"},
		"a long silence ends one":     {"s a 0 1 fail, s a 500 501 ok", "[0] [1]"},
		"traces never mix":            {"s a 0 1 fail, t a 2 3 ok", "[0] [1]"},
		"a stray joins the request that began on its fallback": {
			"s a 0 0 cooldown, s b 0.01 1 ok, t a 5 5 cooldown, u a 5.01 6 ok, v b 5.02 6 ok", "[0 1] [3] [2 4]"},
		"a stray at the end of a cooldown joins a call of its route": {
			"s a 0 0 cooldown, s b 0.01 1 ok, t a 5 5 cooldown, u a 5.1 6 ok", "[0 1] [2 3]"},
		"without a fallback a rejection is a request": {"t a 5 5 cooldown, u a 5.1 6 ok", "[0] [1]"},
	} {
		var rows []tracedRow
		for i, text := range strings.Split(c.rows, ", ") {
			r := tracedRow{id: int64(i), attempt: -1}
			var start, end float64
			var how string
			_, err := fmt.Sscan(text, &r.trace, &r.route, &start, &end, &how)
			testkit.Check(t, err)
			r.start, r.end, r.accepted, r.cooldown = int64(start*1e6), int64(end*1e6), how == "ok", how == "cooldown"
			rows = append(rows, r)
		}
		var got []string
		for _, chain := range splitTraces(rows, 0) {
			var ids []int64
			for _, r := range chain.rows {
				ids = append(ids, r.id)
			}
			got = append(got, fmt.Sprint(ids))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %v, want %s", name, got, c.want)
		}
	}
}

// turns loads calls of one session, each "start seconds members", and returns the number of each one's request.
func turns(t *testing.T, opts Options, shared string, times func(start, end float64) string, calls []string) string {
	t.Helper()
	var own []string
	for _, call := range calls {
		words := strings.SplitN(call, " ", 3)
		var start, seconds float64
		_, err := fmt.Sscan(call, &start, &seconds)
		testkit.Check(t, err)
		own = append(own, strings.Join(append([]string{times(epoch+start, epoch+start+seconds)}, words[2:]...), ", "))
	}
	const query = `SELECT string_agg(n, ' ' ORDER BY ended) FROM (SELECT dense_rank() OVER (ORDER BY arrived) AS n, ended FROM (
		SELECT min(started_at) OVER (PARTITION BY request_key) AS arrived, epoch_ms(started_at) + coalesce(latency_ms, 0) AS ended FROM log))`
	s, _ := loaded(t, opts, logOf(t, shared, own...))
	return rows(t, s, query)
}

func between(from, to string) func(start, end float64) string {
	return func(start, end float64) string { return fmt.Sprintf(`%q: %f, %q: %f`, from, start, to, end) }
}

func lasting(from, millis string) func(start, end float64) string {
	return func(start, end float64) string {
		return fmt.Sprintf(`%q: %f, %q: %.0f`, from, start, millis, (end-start)*1e3)
	}
}

func TestAFailedTurnIsNotMergedWithTheNext(t *testing.T) {
	t.Parallel()
	fails := func(status int) string {
		return fmt.Sprintf(`"status": "failure", "error_information": {"error_code": "%d"}`, status)
	}
	const (
		router = litellmRow + `, "trace_id": "s"`
		proxy  = router + `, "metadata": {"user_api_key_request_route": "/v1/chat/completions"}`
		backup = `"model_group": "backup"`
	)
	down, first, next := fails(503), fails(503)+`, "id": "x"`, fails(503)+`, "id": "y"`
	sized := func(bytes int) string {
		return fmt.Sprintf(`"metadata": {"user_api_key_request_route": "/v1/messages", "requester_metadata": {"headers": {"content-length": "%d"}}}`, bytes)
	}
	litellm := between("startTime", "endTime")
	mapping := Options{Map: saveTemp(t, "mapping.yaml", "columns: {trace_id: session, started_at: at, latency_ms: ms}")}
	const mapped = `"session": "s", "route": "main", "status_code": 200`
	chat := attributes("gen_ai.request.model=small")
	for name, c := range map[string]struct {
		opts   Options
		shared string
		times  func(start, end float64) string
		calls  []string
		want   string
	}{
		"a wait beyond the backoff so far": {Options{}, router, litellm,
			[]string{"0 .2 " + down, "1 .2 " + down, "2.7 .2 " + down, "6.2 1", "20 .2 " + down, "21 1"}, "1 1 1 2 3 3"},
		"a Retry-After": {Options{}, router, litellm, []string{"0 .2 " + fails(429), "31 1", "40 1"}, "1 1 2"},
		"rate limits that had none": {Options{}, router, litellm,
			[]string{"0 .2 " + fails(429), "1 .2 " + fails(429), "18 1"}, "1 1 2"},
		"an error that is not retried": {Options{}, router, litellm,
			[]string{"0 .2 " + fails(400), "1 1", "5 .2 " + fails(400), "5.2 1 " + backup}, "1 2 3 3"},
		"back on the first route": {Options{}, router, litellm,
			[]string{"0 .2 " + down, "0.2 .2 " + down + ", " + backup, "0.5 1"}, "1 1 2"},
		"the proxy's call ids": {Options{}, proxy, litellm,
			[]string{"0 .2 " + first, "1 .2 " + first, "2 .2 " + next, "3 1"}, "1 1 2 2"},
		"the callback's call ids": {Options{}, router, litellm,
			[]string{"0 .2 " + first, "1 .2 " + first, "2 .2 " + next, "3 1"}, "1 1 2 2"},
		"an answer's call id": {Options{}, proxy, litellm,
			[]string{"0 .2 " + first, `1 1 "litellm_call_id": "z"`, "5 .2 " + next, `300 1 "litellm_call_id": "y"`}, "1 2 3 3"},
		"a stream with a start of its own": {Options{}, proxy + `, "stream": true`, litellm,
			[]string{"0 .2 " + first, "1 1", "5 .2 " + next, "4.99 3"}, "1 2 3 3"},
		"the Router's streams all have one": {Options{}, router + `, "stream": true`, litellm, []string{"0 .2 " + down, "1 1"}, "1 1"},
		"hidden tries": {Options{}, proxy, litellm,
			[]string{"0 .2 " + down, "17 1", "30 .2 " + down, "33 1", "40 8 " + fails(408), "70 1 " + backup}, "1 2 3 3 4 4"},
		"the length of the caller's body": {Options{}, proxy, litellm,
			[]string{"0 .2 " + first + ", " + sized(90), "1 1 " + sized(140), "5 .2 " + next + ", " + sized(200), "6 1 " + sized(200)}, "1 2 3 3"},
		"ids that come again a day later": {Options{}, proxy, litellm,
			[]string{"0 .2 " + first, "86400 .2 " + first, `86401 1`, `86500 1 "trace_id": "s#2"`}, "1 2 2 3"},
		"portkey": {Options{}, portkeyRow + `, "trace_id": "s"`, lasting("created_at", "response_time"),
			[]string{`0 1 "response_status_code": 503`, "3 1", `10 1 "response_status_code": 503`, `26 1 "ai_model": "large"`}, "1 2 3 3"},
		"langfuse": {Options{}, langfuseRow + `, "traceId": "s"`, between("startTime", "endTime"),
			[]string{`0 1 "level": "ERROR", "statusMessage": "Error code: 429"`, "18 1", `30 1 "level": "ERROR"`, `31 1 "model": "large"`}, "1 2 3 3"},
		"otel": {Options{}, spanRow + `, "traceId": "s", ` + chat, between("startTimeUnixNano", "endTimeUnixNano"),
			[]string{`0 1 "status": {"code": 2}`, "18 1", `30 1 "status": {"code": 2}`, "32 1"}, "1 2 3 3"},
		"bifrost": {Options{}, bifrostRow + `, "parent_request_id": "s"`, lasting("timestamp", "latency"),
			[]string{`0 1 "status": "error"`, `1 1 "status": "error", "fallback_index": 1`, `2 1 "status": "error"`, `3 1 "fallback_index": 1`}, "1 1 2 2"},
		"envoy": {Options{}, envoyRow + `, "x-request-id": "s", "access_log_type": "DownstreamEnd"`, lasting("start_time", "duration"),
			[]string{`0 1 "response_code": 503`, "2 1", "86400 1"}, "1 2 3"},
		"a mapped prompt size": {mapping, mapped, lasting("at", "ms"),
			[]string{`0 1 "status_code": 503, "input_tokens": 90`, `2 1 "input_tokens": 140`, `5 1 "status_code": 503, "input_tokens": 200`, `7 1 "input_tokens": 200`}, "1 2 3 3"},
		"a mapped id of each call": {mapping, mapped + `, "call_id": "c#"`, lasting("at", "ms"), []string{`0 1 "status_code": 503`, "2 1"}, "1 1"},
		"a mapped attempt number": {mapping, mapped, lasting("at", "ms"),
			[]string{`0 1 "status_code": 503, "attempt": 1`, `2 1 "attempt": 1`, `5 1 "status_code": 503, "attempt": 1`, `50 1 "attempt": 2`}, "1 2 3 3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := turns(t, c.opts, c.shared, c.times, c.calls); got != c.want {
				t.Errorf("the calls are of requests %s, want %s", got, c.want)
			}
		})
	}
}

func TestATurnEndsAtTheUsualNumberOfTries(t *testing.T) {
	t.Parallel()
	var rows []tracedRow
	// Five sessions end after three failures. In the last, the caller asks again as quickly as the gateway would.
	for session, calls := range []int{3, 3, 3, 3, 3, 4} {
		for i := range int64(calls) {
			rows = append(rows, tracedRow{trace: fmt.Sprint(session), route: "main", start: i * second, end: i * second, attempt: -1, accepted: i == 3})
		}
	}
	if got := len(splitTraces(rows, 0)); got != 7 {
		t.Errorf("%d requests, want 7", got)
	}
	if got := len(splitTraces(rows[12:], 0)); got != 2 {
		t.Errorf("one such ending gave %d requests, want 2", got)
	}
}

func TestALinkAcrossHiddenTriesOfASessionIsPointedOut(t *testing.T) {
	t.Parallel()
	_, summary := loaded(t, Options{}, logOf(t, litellmRow+`, "trace_id": "s", "metadata": {"user_api_key_request_route": "/v1/messages"}`,
		`"status": "failure"`, between("startTime", "endTime")(epoch+2, epoch+3), ""))
	wantWarning(t, summary, "up to 1 more requests may have failed")
}

func TestALongWaitIsBelievedWhereIDsNameSingleRequests(t *testing.T) {
	t.Parallel()
	own := make([]string, 40)
	own[0], own[3] = `"status": "failure"`, `"trace_id": "t0"`
	s, _ := loaded(t, Options{}, logOf(t, litellmRow, own...))
	wantRows(t, s, "SELECT count(DISTINCT request_key) FROM log", "39")
}

func TestASessionKeepsItsRequestsWhenMoreOfItIsLoaded(t *testing.T) {
	t.Parallel()
	const shared = litellmRow + `, "trace_id": "s", "stream": true, "metadata": {"user_api_key_request_route": "/v1/chat/completions"}`
	s, _ := loaded(t, Options{}, logOf(t, shared, `"status": "failure"`, fmt.Sprintf(`"startTime": %d`, epoch)))
	mustLoad(t, s, Options{}, logOf(t, shared, between("startTime", "endTime")(epoch+86400, epoch+86401)))
	wantRows(t, s, "SELECT operation_id, outcome FROM log ORDER BY started_at", "s ambiguous\ns accepted\ns#2 accepted")
}

func TestAStrayJoinsItsRequestFromALaterLoad(t *testing.T) {
	payload := func(trace, group string, start float64, failure string) string {
		return fmt.Sprintf(`{"id": "%s-%s", "trace_id": %[1]q, "call_type": "acompletion", "model_group": %[2]q, "startTime": %.3f, "endTime": %.3f,`+
			` "response_cost": 0, "error_information": {"error_class": %q}}`+"\n", trace, group, 1774364640+start, 1774364640.5+start, failure)
	}
	const cooldown = "RouterRateLimitError"
	first := saveTemp(t, "a.jsonl", payload("whole", "main", 0, cooldown)+payload("whole", "backup", 0.005, "")+payload("stray", "main", 10, cooldown))
	second := saveTemp(t, "b.jsonl", payload("host", "backup", 10.005, ""))
	for _, order := range [][2]string{{first, second}, {second, first}} {
		s, _ := loaded(t, Options{}, order[0])
		mustLoad(t, s, Options{}, order[1])
		wantRows(t, s, "SELECT operation_id, workload, count(*) FROM log GROUP BY ALL ORDER BY 1", "host main 2\nwhole main 2")
	}
}
