//go:build conformance

package ingest

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

var personal = regexp.MustCompile(`\w@\w+\.\w|\b\d+\.\d+\.\d+\.\d+\b|\bsk-|Bearer|Traceback|redacted`)

// wantNothingPrivate looks in the store for addresses, keys, and any piece of a sentence in the file.
func wantNothingPrivate(t *testing.T, s *Store, path string) {
	t.Helper()
	stored := everything(t, s)
	if found := personal.FindString(stored); found != "" {
		t.Errorf("%s: the store holds %q", path, found)
	}
	data, err := os.ReadFile(path)
	testkit.Check(t, err)
	stored = rows(t, s, "SELECT * EXCLUDE (rule) FROM log")
	for _, words := range regexp.MustCompile(`[A-Za-z]{2,} [A-Za-z]{2,}`).FindAllString(string(data), -1) {
		if strings.Contains(stored, words) {
			t.Fatalf("%s: the store holds %q", path, words)
		}
	}
}

func TestConformanceLiteLLMRuns(t *testing.T) {
	for _, run := range []string{"A", "A-proxy", "A-proxy-hook", "E-proxy-hook"} {
		var truth struct {
			Requests, Payloads int
			Calls              int     `json:"mock_calls"`
			Cost               float64 `json:"logged_cost_usd"`
			Accepted           float64 `json:"accepted_rate"`
		}
		testkit.ReadJSON(t, testkit.Corpus(t, "real", "litellm", run, "truth.json"), &truth)
		path := testkit.Corpus(t, "real", "litellm", run, "payloads.jsonl.gz")
		s, summary := loaded(t, Options{}, path)
		wantRows(t, s, `SELECT count(DISTINCT request_key), count(*) FILTER (event = 'attempt'), count(*) FILTER (outcome = 'accepted'),
			printf('%.8f', sum(cost_usd)), count(DISTINCT workload) FROM log`,
			fmt.Sprintf("%d %d %.0f %.8f 1", truth.Requests, min(truth.Calls, truth.Payloads), truth.Accepted*float64(truth.Requests), truth.Cost))
		if hides := truth.Payloads < truth.Calls; hides != (summary.Sources[0].Advice != "") {
			t.Errorf("%s: the advice is %q", run, summary.Sources[0].Advice)
		}
		wantNothingPrivate(t, s, path)
	}
}

func TestConformanceLLMPerfQuantiles(t *testing.T) {
	s, _ := loaded(t, Options{}, testkit.Corpus(t, "real", "llmperf", "individual"))
	runs := strings.Split(rows(t, s, "SELECT route, quantile_cont(latency_ms, 0.5), quantile_cont(latency_ms, 0.95), quantile_cont(latency_ms, 0.99) "+
		"FROM attempts WHERE outcome = 'accepted' GROUP BY route"), "\n")
	if len(runs) != 19 {
		t.Fatalf("%d runs, want 19", len(runs))
	}
	for _, run := range runs {
		values := strings.Fields(run)
		var published map[string]any
		testkit.ReadJSON(t, testkit.Corpus(t, "real", "llmperf", "summary", values[0]+".json"), &published)
		for i, p := range []string{"p50", "p95", "p99"} {
			got, err := strconv.ParseFloat(values[i+1], 64)
			testkit.Check(t, err)
			if want := published["results_end_to_end_latency_s_quantiles_"+p].(float64) * 1e3; math.Abs(got-want) > 1e-6 {
				t.Errorf("%s: %s is %v ms, want %v", values[0], p, got, want)
			}
		}
	}
}

func TestConformanceSamples(t *testing.T) {
	// Requests, calls, answers, input tokens and output tokens; or what the message must say.
	want := map[string]string{
		"access_log_from_docs.jsonl":            "1 1 1 15 7",
		"google-gemini-2025-08-01.trace.json":   "1 1 1 6 2055",
		"microsoft-agent-2025-12-17.trace.json": "2 2 2 293 106",
		"openai-agents-2025-09-30.trace.json":   "2 2 2 140 44",
		"standard_logging_payload.jsonl":        "14 19 7 78 17",
		"spend_log_rows.jsonl":                  "14 14 7 78 17",
		"otlp_traces.jsonl":                     "14 17 7 68 16",
		"azure-chat-basic.json":                 "1 1 1 8 271",
		"chat-bad-request.json":                 "1 1 0 - -",
		"chat-basic.json":                       "1 1 1 8 377",
		"chat-detailed-usage.json":              "1 1 1 12 100",
		"chat-streaming.json":                   "1 1 1 - -",
		"chat-unknown-model.json":               "1 1 0 - -",
		"tempo_export_with_batches.json":        "2 2 2 4648 129",
		"ground_truth_client_requests.jsonl":    "started_at: start",
		"ground_truth_upstream_attempts.jsonl":  "started_at: start",
	}
	paths, err := filepath.Glob(testkit.Corpus(t, "real", "samples", "*", "*.json*"))
	if err != nil || len(paths) != len(want) {
		t.Fatalf("%d samples, want %d: %v", len(paths), len(want), err)
	}
	for _, path := range paths {
		s := tempStore(t)
		summary, err := s.Load(t.Context(), []string{path}, Options{})
		if err != nil {
			wantError(t, err, want[filepath.Base(path)])
			continue
		}
		wantRows(t, s, "SELECT count(DISTINCT request_key), count(*), count(*) FILTER (outcome = 'accepted'), sum(input_tokens), sum(output_tokens) FROM attempts",
			want[filepath.Base(path)])
		if strings.Contains(path, "openinference") {
			wantWarning(t, summary, "no start time")
			wantWarning(t, summary, "no latency")
		}
		wantNothingPrivate(t, s, path)
	}
	s, _ := loaded(t, Options{}, testkit.Corpus(t, "real", "samples", "litellm"))
	wantRows(t, s, "SELECT count(DISTINCT request_key), count(*) FROM log", "14 19")
}

func TestConformanceMappedProbes(t *testing.T) {
	path := testkit.Corpus(t, "real", "ais3", "raw-2026-07-26.jsonl")
	s, summary := loaded(t, Options{Map: saveTemp(t, "mapping.yaml",
		"columns: {started_at: t, latency_ms: ms, ttft_ms: ttft, workload: c, route: c, status_code: code, upstream_attempts: a}")}, path)
	wantRows(t, s, "SELECT workload, count(*), count(*) FILTER (outcome = 'rate_limit'), sum(upstream_attempts), sum(latency_ms)::BIGINT FROM attempts GROUP BY 1 ORDER BY 1",
		rows(t, s, "SELECT c, count(*), count(*) FILTER (code = 429), sum(a), sum(ms) FROM read_json("+Quote(path)+") GROUP BY 1 ORDER BY 1"))
	if summary.Rejected > 0 || summary.Sources[0].Advice == "" {
		t.Errorf("read as %+v", summary.Sources[0])
	}
}
