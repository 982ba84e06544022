//go:build conformance

package cmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/testkit"
)

// record is a JSON object, read by dotted path.
type record map[string]any

func (r record) at(path string) (value any) {
	value = map[string]any(r)
	for key := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

// agrees checks one of r's numbers against the truth, within a relative tolerance.
func (r record) agrees(t *testing.T, path string, truth any, tolerance float64) {
	t.Helper()
	got, ok := r.at(path).(float64)
	if want := truth.(float64); !ok || math.Abs(got-want) > tolerance*want {
		t.Errorf("%s is %v, want %v", path, r.at(path), want)
	}
}

func corpusRecord(t *testing.T, path ...string) (r record) {
	t.Helper()
	testkit.ReadJSON(t, testkit.Corpus(t, path...), &r)
	return r
}

// analyzedWithWarnings returns analyze's JSON and what it wrote to stderr.
func analyzedWithWarnings(t *testing.T, args ...string) (r record, warnings string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if code := Run(t.Context(), append([]string{"analyze", "--format", "json"}, args...), nil, &stdout, &stderr); code != exitDone {
		t.Fatalf("exit code %d: %s", code, &stderr)
	}
	if err := json.Unmarshal(stdout.Bytes(), &r); err != nil {
		t.Fatal(err)
	}
	return r, stderr.String()
}

func analyzed(t *testing.T, args ...string) record {
	t.Helper()
	r, warnings := analyzedWithWarnings(t, args...)
	if strings.Contains(warnings, "contradicts") {
		t.Errorf("a false alarm: %s", warnings)
	}
	return r
}

func TestConformanceAnalyzePractice(t *testing.T) {
	for _, name := range []string{"extraction", "outages", "quota"} {
		t.Run(name, func(t *testing.T) {
			got := analyzed(t, testkit.Corpus(t, "practice", name, "attempts.csv.gz"), "--policy", testkit.Corpus(t, "practice", name, "policies", "logged.yaml"))
			truth := corpusRecord(t, "practice", name, "truth.json").at("logged").(map[string]any)
			for key, want := range truth {
				if key != "requests" {
					key += ".value"
				}
				got.agrees(t, "total."+key, want, 0.001)
			}
			got.agrees(t, "total.abandoned_cost_usd.value", truth["total_cost_usd"].(float64)-truth["logged_cost_usd"].(float64), 0.05)
		})
	}
}

func TestConformanceAnalyzeProbesWithoutPrices(t *testing.T) {
	got := analyzed(t, testkit.Corpus(t, "real", "ais3", "attempts.csv.gz"))
	for name, truth := range corpusRecord(t, "real", "ais3", "truth.json") {
		want, ok := truth.(map[string]any)
		if !ok || want["requests"] == nil {
			continue
		}
		workload, _ := got.at("workloads").(map[string]any)[name].(map[string]any)
		record(workload).agrees(t, "requests", want["requests"], 0)
		record(workload).agrees(t, "primary_accepted_rate.value", 1-want["first_failed"].(float64)/want["requests"].(float64), 1e-6)
	}
	if got.at("total.cost_per_accepted_usd.value") != nil || got.at("total.accepted_latency_p99_ms.value") == nil {
		t.Errorf("got %v", got.at("total"))
	}
}

func TestConformanceAnalyzeLiteLLM(t *testing.T) {
	for run, hidden := range map[string]float64{"A": 0, "A-proxy-hook": 0, "E-proxy-hook": 0, "A-proxy": 0.03} {
		truth, log := corpusRecord(t, "real", "litellm", run, "truth.json"), testkit.Corpus(t, "real", "litellm", run, "payloads.jsonl.gz")
		for with, args := range map[string][]string{"with": {log, "--policy", testkit.Corpus(t, "real", "litellm", run, "config.yaml")}, "without": {log}} {
			t.Run(run+" "+with+" its config", func(t *testing.T) {
				got := analyzed(t, args...)
				got.agrees(t, "total.requests", truth.at("requests"), 0)
				got.agrees(t, "total.attempts", truth.at("mock_calls"), hidden)
				got.agrees(t, "total.logged_cost_usd.value", truth.at("logged_cost_usd"), 1e-6)
				got.agrees(t, "total.accepted_rate.value", truth.at("accepted_rate"), 1e-6)
				got.agrees(t, "total.fallback_rate.value", truth.at("fallback_rate"), hidden+1e-6)
				got.agrees(t, "total.accepted_latency_p99_ms.value", truth.at("accepted_latency_ms.p99"), 0.005)
				t.Logf("%v attempts of %v", got.at("total.attempts"), truth.at("mock_calls"))
			})
		}
	}
}

func TestConformanceAnalyzeLLMPerf(t *testing.T) {
	runs, err := filepath.Glob(testkit.Corpus(t, "real", "llmperf", "individual", "*.json"))
	if err != nil || len(runs) != 19 {
		t.Fatalf("%d runs: %v", len(runs), err)
	}
	for _, path := range runs {
		name := strings.TrimSuffix(filepath.Base(path), ".json")
		t.Run(name, func(t *testing.T) {
			got, published := analyzed(t, path), corpusRecord(t, "real", "llmperf", "summary", name+".json")
			for _, p := range []string{"p50", "p95", "p99"} {
				ms := func(of string) float64 {
					return 1000 * published[fmt.Sprintf("results_%s_s_quantiles_%s", of, p)].(float64)
				}
				got.agrees(t, "total.accepted_latency_"+p+"_ms.value", ms("end_to_end_latency"), 1e-6)
				got.agrees(t, "total.routes."+name+".attempt_ttft."+p+"_ms.value", ms("ttft"), 1e-6)
			}
		})
	}
}

func TestConformanceAnalyzeNamesTheBuriedCause(t *testing.T) {
	log, config := testkit.Corpus(t, "cases", "root-cause-buried", "log.jsonl.gz"), testkit.Corpus(t, "cases", "root-cause-buried", "config.yaml")
	got, _ := analyzedWithWarnings(t, log, "--policy", config)
	incidents, _ := got.at("incidents").([]any)
	if len(incidents) != 1 {
		t.Fatalf("got %v", incidents)
	}
	first := record(incidents[0].(map[string]any))
	if first.at("route") != "chat/az-eastus" || first.at("kind") != "hang" || !strings.Contains(got.at("summary").(string), "chat/az-eastus hung") {
		t.Errorf("got %v: %v", got.at("summary"), first)
	}
	for key, want := range map[string]string{"from": "2026-12-29T14:05:00Z", "to": "2026-12-29T14:40:00Z"} {
		at := testkit.Must(time.Parse(time.RFC3339, first.at(key).(string)))
		if at.Sub(testkit.Must(time.Parse(time.RFC3339, want))).Abs() > 2*time.Minute {
			t.Errorf("%s is %v, want %s", key, at, want)
		}
	}
	var effects []string
	for _, e := range first.at("effects").([]any) {
		effects = append(effects, fmt.Sprint(e.(map[string]any)["route"], " ", e.(map[string]any)["kind"]))
	}
	if slices.Sort(effects); strings.Join(effects, ", ") != "chat/az-sweden rate_limit, chat/az-westus rate_limit, claude-sonnet rate_limit" {
		t.Errorf("the effects are %q", effects)
	}
}

func TestConformanceAnalyzeByMinute(t *testing.T) {
	got := analyzed(t, testkit.Corpus(t, "cases", "no-ttft-slo-no-minute-view", "log.jsonl.gz"), "--by", "minute")
	minutes, requests := map[any]bool{}, 0.0
	for _, group := range got.at("groups").([]any) {
		g := record(group.(map[string]any))
		minutes[g.at("fields.minute")], requests = true, requests+g.at("requests").(float64)
	}
	if got.agrees(t, "total.requests", requests, 0); len(minutes) != 60 {
		t.Errorf("an hour has %d minutes", len(minutes))
	}
}
