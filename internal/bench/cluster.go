package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/internal/servers"
)

func init() {
	registerCheck("cluster", "analyze and recommend on 200 million attempts in two ClickHouse shards", benchCluster)
}

// sampledFigures are those of a result that are held against the whole table's.
type sampledFigures struct {
	Requests     float64       `json:"requests"`
	LoggedCost   figure.Figure `json:"logged_cost_usd"`
	AcceptedRate figure.Figure `json:"accepted_rate"`
	P99          figure.Figure `json:"accepted_latency_p99_ms"`
}

func benchCluster(b *bench) (err error) {
	// It is twenty times the largest log of the other sections, and its requests take 1.3% more attempts.
	requests := 20 * b.largest / 81 * 80
	cluster, err := servers.StartClickHouse(2)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	week, err := cluster.WriteWeek("week", requests)
	if err != nil {
		return err
	}
	policy := filepath.Join(b.dir, "week.yaml")
	if err := os.WriteFile(policy, []byte(servers.WeekPolicy), 0o666); err != nil {
		return err
	}
	url := servers.ClickHouseURL(cluster.Address(), week.Table)
	runs := [][]string{{"command", "table's rows", "rows sent", "time", "hindcast's CPU", "peak memory"}}
	errs := [][]string{{"figures of", "workload", "requests off by", "logged cost", "failure rate", "p99", "p99's interval"}}
	for _, command := range [][]string{{"analyze"}, {"recommend", "--max-cost", "+10%", "--out", filepath.Join(b.dir, "week-tuned")}} {
		u, err := b.hindcast(append(command, url, "--policy", policy, "--format", "json")...)
		if err != nil {
			return err
		}
		var result struct {
			Sample    sample.Drawn
			Workloads map[string]struct {
				sampledFigures
				Measured, Baseline *sampledFigures
				Inconclusive       []string
			}
		}
		if err := json.Unmarshal(u.stdout, &result); err != nil {
			return err
		}
		runs = append(runs, []string{command[0], count(int(result.Sample.Rows)), count(int(result.Sample.Read)), u.seconds(), usage{wall: u.cpu}.seconds(), u.memory()})
		for _, name := range []string{"chat", "extract", "agent"} {
			truth, err := week.Truth("workload = '" + name + "'")
			if err != nil {
				return err
			}
			w := result.Workloads[name]
			if w.Measured == nil {
				errs = append(errs, w.against(truth, "analyze", name))
				continue
			}
			errs = append(errs, w.Measured.against(truth, "recommend: measured", name), w.Baseline.against(truth, "recommend: replayed", name))
			for _, reason := range w.Inconclusive {
				b.say("%s is inconclusive: %s", name, reason)
			}
		}
	}
	b.table(runs...)
	b.say("")
	b.table(errs...)
	return nil
}

// against returns a row of the figures' errors.
func (f *sampledFigures) against(truth servers.Truth, labels ...string) []string {
	off := func(value, want float64) string { return fmt.Sprintf("%+.2g%%", 100*(value/want-1)) }
	requests := ""
	if f.Requests > 0 {
		requests = fmt.Sprint(math.Round(f.Requests - truth.Requests))
	}
	return append(labels, requests, off(f.LoggedCost.Value, truth.CostUSD), off(1-f.AcceptedRate.Value, truth.FailureRate),
		off(f.P99.Value, truth.P99), off(f.P99.Low, truth.P99)+" to "+off(f.P99.High, truth.P99))
}
