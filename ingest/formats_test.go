package ingest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

// callsQuery numbers the requests in order of arrival.
const callsQuery = `
	SELECT dense_rank() OVER (ORDER BY arrived), event, coalesce(route, model), second(started_at), latency_ms, outcome,
		input_tokens, output_tokens, cost_usd, covers, upstream_attempts, timing
	FROM (SELECT *, min(started_at) OVER (PARTITION BY request_key) AS arrived FROM log) ORDER BY started_at, event, outcome`

func TestFormatsAreRecognisedAndRead(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, format, want, query, more string }{
		{"litellm-proxy.jsonl", "litellm", `
			1 attempt   main   0  500.0  overload -   -  -     first_failure 1 exact
			1 attempt   backup 4  1000.0 accepted 100 20 0.002 first_failure 1 exact
			2 attempt   main   10 1000.0 accepted 100 20 0.002 first_failure 1 exact
			3 attempt   main   12 1000.0 refusal  100 20 0.002 first_failure 1 exact
			4 cache_hit main   14 0.0    accepted 100 20 -     first_failure 1 exact
			5 rejection main   20 0.0    skipped  -   -  -     first_failure 1 exact
			5 attempt   backup 20 750.0  accepted 100 20 0.002 first_failure 1 exact
			6 attempt   main   30 8000.0 timeout  -   -  -     first_failure 1 exact
			7 attempt   main   40 250.0  auth     -   -  -     first_failure 1 exact
			8 attempt   main   50 500.0  overload -   -  -     attempt       1 exact
			8 attempt   main   50 2500.0 accepted 100 20 0.002 attempt       1 folded
			9 rejection typo   55 0.0    skipped  -   -  -     first_failure 1 exact`,
			"SELECT DISTINCT workload, max(timeout_ms) FILTER (cut), max(ttft_ms), count(*) FILTER (truncated) FROM attempts GROUP BY 1", "main 8000.0 1500.0 1"},
		{"litellm-spend.csv", "litellm-spend", `
			1 attempt backup 4  1000.0 accepted   100 20 0.002 request 2 exact
			2 attempt main   10 1000.0 accepted   100 20 0.002 request 1 exact
			3 attempt main   41 -      rate_limit -   -  -     request 3 unknown
			4 attempt main   50 3000.0 accepted   100 20 0.002 request 2 folded`,
			"SELECT DISTINCT workload, provider FROM log", "main acme"},
		{"otel.jsonl", "otel", `
			1 attempt small 0  500.0  rate_limit -   -  - attempt 1 exact
			1 attempt small 1  1000.0 accepted   100 20 - attempt 1 exact
			2 attempt small 10 1000.0 overload   -   -  - hop     1 folded
			2 attempt large 11 2000.0 accepted   100 30 - hop     1 folded
			3 attempt small 20 1000.0 accepted   7   8  - hop     1 folded`,
			"SELECT provider, application, count(*) FILTER (truncated) FROM log GROUP BY ALL", "acme shop 1"},
		{"langfuse.json", "langfuse", `
			1 attempt small 0 1000.0 rate_limit -   -  -     hop 1 folded
			1 attempt large 1 1500.0 accepted   100 20 0.002 hop 1 folded
			2 attempt small 4 1000.0 accepted   7   8  -     hop 1 folded`,
			"SELECT ttft_ms, cached_input_tokens, reasoning_tokens FROM log WHERE model = 'large'", "500.0 40 5"},
		{"envoy.jsonl", "envoy", `
			1 attempt   main   0  500.0  overload  -   -  - attempt 1 exact
			1 request   backup 0  1510.0 accepted  100 20 - attempt 1 exact
			1 attempt   backup 0  1000.0 accepted  100 20 - attempt 1 exact
			2 attempt   main   10 2500.0 accepted  100 20 - request 2 folded
			3 attempt   main   20 8000.0 timeout   -   -  - request 1 folded
			4 rejection -      30 1.0    skipped   -   -  - request 1 folded
			5 attempt   main   40 700.0  cancelled -   -  - request 1 folded`,
			"SELECT operation_id FROM log WHERE cut", "c"},
		{"bifrost.jsonl", "bifrost", `
			1 attempt small 0  500.0  rate_limit -   -  -     hop     3 folded
			1 attempt large 3  1000.0 accepted   100 20 0.002 attempt 1 exact
			2 attempt small 10 200.0  accepted   7   8  -     attempt 1 exact`,
			"SELECT model FROM log WHERE kind = 'fallback'", "large"},
		{"portkey.jsonl", "portkey", `
			1 attempt small 0  4000.0 timeout  -   -  -     hop 1 folded
			1 attempt large 4  1000.0 accepted 100 20 0.002 hop 1 folded
			2 attempt small 10 100.0  refusal  -   -  -     hop 1 folded`,
			"SELECT count(*) FROM log WHERE cut", "1"},
		{"llmperf.json", "llmperf", `
			1 attempt llmperf - 2000.0 accepted   550 150 - attempt 1 exact
			1 attempt llmperf - -      rate_limit 550 -   - attempt 1 unknown
			1 attempt llmperf - 1000.0 validation 550 3   - attempt 1 exact`,
			"SELECT count(DISTINCT request_key), max(ttft_ms) FROM log", "3 500.0"},
	} {
		t.Run(c.format, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join("testdata", c.file)
			s, summary := loaded(t, Options{}, path)
			if got := summary.Sources[0]; got.Format != c.format || got.Rejected > 0 || (got.Advice == "") != (c.format == "llmperf") {
				t.Errorf("read as %+v", got)
			}
			wantRows(t, s, callsQuery, c.want)
			wantRows(t, s, c.query, c.more)
			wantNoSecret(t, everything(t, s))
			if again := mustLoad(t, s, Options{From: c.format}, path); again.Added > 0 {
				t.Errorf("a second load added %d rows", again.Added)
			}
		})
	}
}

func wantNoSecret(t *testing.T, text string) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.Contains(line, "SECRET") || strings.Contains(line, "203.0.113") || strings.Contains(line, "2001:db8") {
			t.Errorf("a secret got through: %s", line)
		}
	}
}

func TestSecretsInANativeLogStayOut(t *testing.T) {
	t.Parallel()
	const sentence = "Dear SECRET doctor my question is this"
	log := saveTemp(t, "log.csv", strings.ReplaceAll(`operation_id,started_at,latency_ms,instance,organization,error_type,validation_reason,user,prompt
SECRET@example.com/1,1774364645,1,203.0.113.9,SECRET@example.com,TEXT,TEXT,SECRET@example.com,TEXT
b,1774364645,1,2001:db8::1,sk-SECRET0123456789abcdef,,,other.SECRET@example.com,TEXT
c,1774364645,1,203.0.113.9,,,,,
TEXT,1774364645,TEXT,TEXT,,,,TEXT,
e,TEXT,and more,columns,than,the,header,has,names,for
`, "TEXT", sentence))
	s, summary := loaded(t, Options{Labels: []string{"user"}}, log)
	wantNoSecret(t, everything(t, s)+fmt.Sprint(summary))
	wantRows(t, s, "SELECT count(DISTINCT instance), count(DISTINCT label_user), (SELECT count(*) FROM rejects) FROM log", "2 2 2")
	db := filepath.Join(t.TempDir(), "store.duckdb")
	loadInto(t, db, Options{Labels: []string{"user"}}, log)
	file, err := os.ReadFile(db)
	testkit.Check(t, err)
	if strings.Contains(string(file), "SECRET") {
		t.Error("a secret is in the store's file")
	}
	for _, label := range []string{"prompt", "messages.0", "metadata", "metadata.user_api_key_hash"} {
		_, err = s.Load(t.Context(), []string{log}, Options{Labels: []string{label}})
		wantError(t, err, "never stored")
	}
}

func TestARequestMaySpanFilesAndLoads(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("testdata/litellm-proxy.jsonl")
	testkit.Check(t, err)
	dirs := []string{t.TempDir(), t.TempDir()}
	for i, line := range strings.Split(strings.TrimSpace(string(data)), "\n") {
		testkit.Save(t, dirs[i%2], fmt.Sprintf("2026-03-24/time-%d.json", i), line)
	}
	whole, _ := loaded(t, Options{}, "testdata/litellm-proxy.jsonl")
	pieces, _ := loaded(t, Options{}, dirs[1])
	mustLoad(t, pieces, Options{}, dirs[0])
	const query = "SELECT * EXCLUDE (source_id) FROM log ORDER BY ALL"
	wantRows(t, pieces, query, rows(t, whole, query))
}

func TestTheSameTrafficInTwoFormatsCountsOnce(t *testing.T) {
	t.Parallel()
	s, summary := loaded(t, Options{}, "testdata/litellm-spend.csv", "testdata/litellm-proxy.jsonl")
	wantRows(t, s, "SELECT format, count(*) FROM log JOIN sources USING (source_id) GROUP BY 1", "litellm 12")
	wantWarning(t, summary, "litellm-spend.csv logs the same traffic as testdata/litellm-proxy.jsonl")
	_, summary = loaded(t, Options{}, "testdata/envoy.jsonl", "testdata/portkey.jsonl")
	wantWarning(t, summary, "cover the same time")
}

func TestABenchmarkIsEvidenceAndNotTraffic(t *testing.T) {
	t.Parallel()
	s, _ := loaded(t, Options{Evidence: []Evidence{{Route: "spare", Path: "testdata/llmperf.json"}}}, saveTemp(t, "log.csv", cleanCSV))
	wantRows(t, s, "SELECT event, route, count(*) FROM log GROUP BY ALL ORDER BY ALL", "attempt backup 1\nattempt main 2\nevidence spare 3")
}

func TestRequestsDivertedInACooldownKeepTheirWorkload(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	call := func(trace, group string, start float64, status string) {
		fmt.Fprintf(&log, `{"id": "%s-%s", "trace_id": %[1]q, "model_group": %[2]q, "startTime": %f, "endTime": %f, "status": %q}`+"\n",
			trace, group, 1774364640+start, 1774364640.25+start, status)
	}
	for i := range 40 {
		trace, at := fmt.Sprint("t", i), float64(i)
		switch {
		case i == 10:
			call(trace, "main", at, "failure")
			call(trace, "backup", at+0.25, "failure")
			call(trace, "shared", at+0.5, "success")
		case i > 10 && i < 20:
			call(trace, "backup", at, "success")
		default:
			call(trace, "main", at, "success")
		}
		call("own"+trace, "shared", at+0.1, "success") // a fallback that has traffic of its own
	}
	s, summary := loaded(t, Options{}, saveTemp(t, "log.jsonl", log.String()))
	wantRows(t, s, "SELECT workload, count(DISTINCT request_key) FROM log GROUP BY 1 ORDER BY 1", "main 40\nshared 40")
	wantWarning(t, summary, "9 requests began on backup while main was resting")
}

func TestANamedFormatSaysWhatTheFileLacks(t *testing.T) {
	t.Parallel()
	s := tempStore(t)
	_, err := s.Load(t.Context(), []string{"testdata/llmperf.json"}, Options{From: "envoy"})
	wantError(t, err, "it lacks start_time, duration, response_code")
	_, err = s.Load(t.Context(), []string{"testdata/llmperf.json"}, Options{From: "lite"})
	wantError(t, err, "use one of native, litellm-spend")
}

func TestAFileWithoutModelCallsSaysWhatWasLookedFor(t *testing.T) {
	t.Parallel()
	_, summary := loaded(t, Options{}, saveTemp(t, "spans.json", `{"name": "chat", "kind": "CLIENT", "attributes": {"gen_ai.system": "acme"}}`))
	wantWarning(t, summary, "has no model calls; in the otel format those are spans in OTLP JSON")
}

func TestEnvoyLinesWithoutTheirTypeAreToldApartByTime(t *testing.T) {
	t.Parallel()
	s, _ := loaded(t, Options{}, saveTemp(t, "access.csv", `x-request-id,start_time,duration,response_code,response_flags,genai_tokens_output
a,2026-03-24T15:04:00.002Z,500,503,-,-
a,2026-03-24T15:04:01Z,1000,200,-,-
a,2026-03-24T15:04:00Z,2001,200,-,9
b,2026-03-24T15:04:10Z,700,200,DC,9
b,2026-03-24T15:04:10Z,700,200,DC,9
`))
	wantRows(t, s, "SELECT operation_id, event, outcome, covers, output_tokens FROM log ORDER BY started_at", `
		a request accepted attempt 9
		a attempt overload attempt -
		a attempt accepted attempt 9
		b attempt accepted request 9`)
}
