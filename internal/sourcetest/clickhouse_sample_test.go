//go:build sources

package sourcetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testkit"
)

func valueOf(figures jsonRow, key string) float64 { return figures[key].(jsonRow)["value"].(float64) }

func wantTruth(t *testing.T, got jsonRow, truth servers.Truth) {
	t.Helper()
	if requests := got["requests"].(float64); math.Round(requests) != truth.Requests {
		t.Errorf("%v requests, want %v", requests, truth.Requests)
	}
	// Timeouts have an estimated cost beside the logged one.
	testkit.Near(t, "logged cost", valueOf(got, "logged_cost_usd"), truth.CostUSD, 1e-6)
	testkit.Near(t, "failure rate", 1-valueOf(got, "accepted_rate"), truth.FailureRate, 0.001)
	if p99 := got["accepted_latency_p99_ms"].(jsonRow); truth.P99 < p99["low"].(float64) || truth.P99 > p99["high"].(float64) {
		t.Errorf("p99 is %v, and truly %v", p99, truth.P99)
	}
}

func TestSourcesClickHouseSamplesALargeTable(t *testing.T) {
	onBothEngines(t, func(t *testing.T, c cluster) {
		const maxRows = 60_000
		week := testkit.Must(c.WriteWeek("week", 400_000))
		url, policy := c.url("week")+fmt.Sprint("&max_rows=", maxRows), testkit.Save(t, t.TempDir(), "policy.yaml", servers.WeekPolicy)
		sampled := result(t, "analyze", url, "--policy", policy)
		drawn := sampled["sample"].(jsonRow)
		// Each row ends in this mark.
		if sent := bytes.Count(c.relay.Sent(), []byte(",\".\"\n")); sent > maxRows || math.Abs(float64(sent)-drawn["rows_read"].(float64)) > 0.01*maxRows {
			t.Errorf("the server sent %d rows, and the result says %v", sent, drawn["rows_read"])
		}
		if drawn["all_troubled"] != true || drawn["exact_requests"] != true || drawn["exact_logged_cost"] != true {
			t.Errorf("the sample is %v, want every troubled request and exact totals", drawn)
		}
		wantTruth(t, sampled["total"].(jsonRow), testkit.Must(week.Truth("1")))
		for name, figures := range sampled["workloads"].(jsonRow) {
			wantTruth(t, figures.(jsonRow), testkit.Must(week.Truth("workload = '"+name+"'")))
			if cost := figures.(jsonRow)["logged_cost_usd"].(jsonRow); cost["low"] != cost["high"] {
				t.Errorf("the logged cost of %s is exact, and has the interval %v", name, cost)
			}
		}
		sameFigures(t, result(t, "analyze", url, "--policy", policy), sampled)

		t.Run("a window", func(t *testing.T) {
			since := time.Date(2026, 3, 3, 7, 20, 11, 0, time.UTC)
			got := result(t, "analyze", url, "--policy", policy, "--since", since.Format(time.RFC3339))
			wantTruth(t, got["total"].(jsonRow), testkit.Must(week.Truth(fmt.Sprint("started_at >= ", since.UnixMilli()))))
		})
		t.Run("one workload is read whole if it fits", func(t *testing.T) {
			got := result(t, "analyze", url, "--policy", policy, "--workload", "agent")
			if truth := testkit.Must(week.Truth("workload = 'agent'")); got["sample"] != nil || got["total"].(jsonRow)["attempts"] != truth.Attempts {
				t.Errorf("the sample is %v, and there are %v attempts; want none, and %v", got["sample"], got["total"].(jsonRow)["attempts"], truth.Attempts)
			}
		})
		t.Run("too much trouble to read it all", func(t *testing.T) {
			got := result(t, "analyze", c.url("week")+"&max_rows=10000", "--policy", policy)
			if got["sample"].(jsonRow)["all_troubled"] != false {
				t.Errorf("the sample is %v", got["sample"])
			}
			wantTruth(t, got["total"].(jsonRow), testkit.Must(week.Truth("1")))
		})
		t.Run("a replay", func(t *testing.T) {
			out := run(t.Context(), "simulate", url, "--policy", policy, "--format", "json")
			var got jsonRow
			if err := json.Unmarshal([]byte(out.stdout), &got); err != nil || len(got["sample"].(jsonRow)["stretches"].([]any)) == 0 {
				t.Fatalf("exit %d with no stretches: %s", out.code, out.stderr)
			}
			chat, truth := got["workloads"].(jsonRow)["chat"].(jsonRow), testkit.Must(week.Truth("workload = 'chat'"))
			testkit.Near(t, "measured logged cost", valueOf(chat["measured"].(jsonRow), "logged_cost_usd"), truth.CostUSD, 1e-6)
			if p99 := chat["accepted_latency_p99_ms"].(jsonRow); truth.P99 < p99["low"].(float64) || truth.P99 > p99["high"].(float64) {
				t.Errorf("the replay's p99 is %v, and the table's %v", p99, truth.P99)
			}
		})
	})
}

func TestSourcesClickHouseRefusesASampleThatCannotBeFair(t *testing.T) {
	c := startCluster(t, true)
	testkit.Must(c.WriteWeek("week", 100_000))
	testkit.Must(c.Exec(0, "CREATE VIEW jobs AS SELECT started_at, latency_ms, outcome, toString(intDiv(started_at, 86400000)) AS operation_id FROM week"))
	testkit.Must(c.Exec(0, "CREATE VIEW local AS SELECT toDateTime(intDiv(at, 1000)) AS started_at, latency_ms, outcome FROM (SELECT started_at AS at, latency_ms, outcome FROM week)"))
	zone := testkit.Save(t, t.TempDir(), "zone.yaml", "time_zone: Asia/Tokyo")
	computed := testkit.Save(t, t.TempDir(), "map.yaml", "expressions: {operation_id: lower(workload)}")
	for want, args := range map[string][]string{
		`so many rows share a value of "operation_id"`: {c.url("jobs") + "&max_rows=10000"},
		"no one column says which rows":                {c.url("week") + "&max_rows=10000", "--map", computed},
		"is sampled already":                           {c.url("week") + "&max_rows=10000", c.url("jobs") + "&max_rows=10000"},
		"does not know the mapping's time_zone":        {c.url("local") + "&max_rows=10000", "--map", zone},
		"give a number of rows, at least 10000":        {c.url("week") + "&max_rows=5"},
	} {
		if out := run(t.Context(), append([]string{"analyze"}, args...)...); out.code != 2 || !strings.Contains(out.stderr, want) {
			t.Errorf("exit %d, want 2 and %q: %s", out.code, want, out.stderr)
		}
	}
}

func TestSourcesClickHouseSamplesRowsUnderAPlaceholderAsRequestsOfTheirOwn(t *testing.T) {
	onBothEngines(t, func(t *testing.T, c cluster) {
		testkit.Must(c.Exec(0, `CREATE TABLE unknowns ENGINE = Log AS SELECT toDateTime(1772409600 + number) AS started_at, 500 + number % 700 AS latency_ms,
			'accepted' AS outcome, if(number % 3 = 0, 'Unknown', toString(number)) AS operation_id FROM numbers(40000)`))
		got := result(t, "analyze", c.url("unknowns")+"&max_rows=10000")
		if requests := got["total"].(map[string]any)["requests"].(float64); math.Round(requests) != 40_000 || got["sample"] == nil {
			t.Errorf("%v requests, from the sample %v", requests, got["sample"])
		}
	})
}
