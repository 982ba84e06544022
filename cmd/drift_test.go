package cmd

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/report"
)

// slowedLog has eight days of calls that take about a second. On the last, those to main take 35% longer.
func slowedLog() string {
	var log strings.Builder
	log.WriteString("operation_id,workload,started_at,route,outcome,latency_ms,input_tokens,output_tokens,cost_usd\n")
	luck, first := rand.New(rand.NewPCG(1, 1)), time.Date(2026, 3, 3, 0, 0, 0, 0, time.UTC)
	for i := range 8 * 720 {
		at, route, ms := first.Add(time.Duration(i)*2*time.Minute), []string{"main", "other"}[i%2], 800+400*luck.Float64()
		if route == "main" && at.Day() == 10 {
			ms *= 1.35
		}
		fmt.Fprintf(&log, "r%d,chat,%s,%s,accepted,%.0f,100,50,0.001\n", i, at.Format(time.RFC3339), route, ms)
	}
	return log.String()
}

func TestANightlyJob(t *testing.T) {
	t.Chdir(t.TempDir())
	log := slowedLog()
	testkit.Save(t, ".", "log.csv", log)
	testkit.Save(t, ".", "slo.yaml", "version: 1\nworkloads: {chat: {max_p99: 5s}}\n")
	run := func(want int, line string) (stdout, stderr string) {
		t.Helper()
		var out, errs strings.Builder
		if code := Run(t.Context(), strings.Fields(line), strings.NewReader(log), &out, &errs); code != want {
			t.Fatalf("%s exits %d, want %d: %s", line, code, want, &errs)
		}
		return out.String(), errs.String()
	}
	decoded := func(line string) (result map[string]any) {
		t.Helper()
		stdout, _ := run(0, line+" --format json")
		testkit.Check(t, json.Unmarshal([]byte(stdout), &result))
		return result
	}
	const night, said = " --since 2026-03-10 --slo slo.yaml", "Drift on main: its typical latency is 1.33 s since 2026-03-10 00:00 UTC"

	run(0, "ingest log.csv")
	fromStore := decoded("analyze" + night)
	if summary := fromStore["summary"].(string); !strings.Contains(summary, said) || len(fromStore["drifts"].([]any)) != 1 {
		t.Errorf("the store gave %s", summary)
	}
	for _, source := range []string{"log.csv", "-"} {
		if got := decoded("analyze " + source + night); !reflect.DeepEqual(got, fromStore) {
			t.Errorf("%s gave %v, and the store %v", source, got, fromStore)
		}
	}
	if whole := decoded("analyze log.csv"); !strings.Contains(whole["summary"].(string), said) {
		t.Errorf("the whole log gave %s", whole["summary"])
	}

	// Without limits only the window is loaded. Its figures are the same, and the output says that it could not look.
	alone := decoded("analyze log.csv --since 2026-03-10")
	if !reflect.DeepEqual(alone["total"], fromStore["total"]) || alone["drift_checked"] != false || len(alone["drifts"].([]any)) != 0 {
		t.Errorf("the window alone gave %v", alone)
	}
	if stdout, _ := run(0, "analyze log.csv --since 2026-03-10"); !strings.Contains(stdout, "too little history") {
		t.Errorf("the window alone gave %s", stdout)
	}

	// A breach exits 1 in every format, and the drift is named beside it.
	for _, format := range report.Formats() {
		if stdout, stderr := run(1, "analyze --max-p99 1s --format "+format+night); !strings.Contains(stdout+stderr, "Drift on main") {
			t.Errorf("%s does not name the drift: %s%s", format, stdout, stderr)
		}
	}
	metrics, _ := run(3, "analyze --max-ttft 1s --format prometheus"+night)
	for _, want := range []string{
		`drift{route="main",measure="latency"} 1`, `drift{route="other",measure="latency"} 0`, `drift_now_seconds{route="main",measure="latency"} 1.33`,
		`verdict{verdict="inconclusive"} 1`, `verdict{verdict="pass"} 0`, `limit_accepted_latency_p99_seconds{workload="chat"} 5`,
		`limit_verdict{workload="chat",figure="accepted_latency_p99_seconds",verdict="pass"} 1`,
		`limit_verdict{workload="chat",figure="ttft_p95_seconds",verdict="inconclusive"} 1`,
	} {
		if !strings.Contains(metrics, "\nhindcast_analyze_"+want) {
			t.Errorf("no %s in\n%s", want, metrics)
		}
	}
	if strings.Contains(metrics, "hindcast_analyze_ttft") {
		t.Errorf("a first-token time that the log lacks is in\n%s", metrics)
	}
	for _, line := range []string{"export missing.csv --log out.csv", "simulate missing.csv --policy missing.yaml --explain r1"} {
		if _, stderr := run(2, line+" --format prometheus"); !strings.Contains(stderr, "has no figures") {
			t.Errorf("%s gave %s", line, stderr)
		}
	}
}
