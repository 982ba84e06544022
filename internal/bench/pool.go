package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testbed/target"
	"github.com/hindcast/hindcast/report"
)

func init() {
	registerCheck("pool", "a real llama.cpp server behind serve, beside what its log predicts for more load", checkPool)
}

const poolPolicy = `version: 1
routes:
  own: {provider: llama.cpp, model: tiny, url: %q, price: {input: 0.2, output: 0.8}}
  hosted: {provider: mock, model: hosted, url: %q, price: {input: 1, output: 4}, breakers: [%s]}
workloads:
  chat: {contract: {deadline: 6s}, chain: [%s]}
`

// poolRun is some traffic through serve.
type poolRun struct {
	name, breaker, chain string
	// load is the rate of requests, as a share of what the server can finish.
	load float64
	// brownout fails half of the hosted route's calls for a third of the run.
	brownout bool
}

// poolTrial is a run whose log must predict another.
type poolTrial struct{ logged, other poolRun }

var poolTrials = []poolTrial{
	{
		poolRun{name: "own", chain: "{route: own}", load: 0.7},
		poolRun{name: "twice the traffic", chain: "{route: own}", load: 1.4},
	},
	{
		poolRun{name: "spill", chain: "{route: hosted, retries: 1}, {route: own}", load: 1.8, brownout: true},
		poolRun{
			name: "flooded fallback", chain: "{route: hosted, retries: 1}, {route: own}", load: 1.8, brownout: true,
			breaker: "{failure_rate: 0.3, min_samples: 10, window: 3s, open_for: 15s}",
		},
	},
}

const poolRunLength = 36 * time.Second

func checkPool(b *bench) (err error) {
	llama, err := b.startLlama()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, llama.Stop()) }()
	capacity, err := capacityOf(llama)
	if err != nil {
		return err
	}
	b.say("The server has %d slots, and finishes %.1f calls a second.\n", llamaSlots, capacity)
	var figures []target.Figure
	for _, trial := range poolTrials {
		for _, run := range []poolRun{trial.logged, trial.other} {
			if err := b.runPool(run, llama, capacity); err != nil {
				return err
			}
		}
		more, err := b.comparePool(trial)
		if err != nil {
			return err
		}
		figures = append(figures, more...)
	}
	misses, err := target.Judge("pool-check", target.AllowKnown, figures)
	b.say("%s", misses)
	return err
}

func (b *bench) poolFile(run poolRun, extension string) string {
	return filepath.Join(b.dir, "pool-"+strings.ReplaceAll(run.name, " ", "-")+extension)
}

// runPool sends one run's requests, and leaves its policy and its log.
func (b *bench) runPool(run poolRun, llama *servers.Server, capacity float64) (err error) {
	began := time.Now()
	hosted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if third := time.Since(began) / (poolRunLength / 3); run.brownout && third == 1 && rand.IntN(2) == 0 {
			http.Error(w, "overloaded", http.StatusServiceUnavailable)
			return
		}
		time.Sleep(time.Duration(float64(300*time.Millisecond) * math.Exp(0.3*rand.NormFloat64())))
		_, _ = io.WriteString(w, `{"choices": [{"message": {"content": "a"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 85, "completion_tokens": 70}}`)
	}))
	defer hosted.Close()
	if err := os.WriteFile(b.poolFile(run, ".yaml"), fmt.Appendf(nil, poolPolicy, apiOf(llama), hosted.URL, run.breaker, run.chain), 0o600); err != nil {
		return err
	}
	proxy, err := b.serve(b.poolFile(run, ".yaml"), b.poolFile(run, ".jsonl"))
	if err != nil {
		return err
	}
	var callers sync.WaitGroup
	gaps := rand.New(rand.NewPCG(benchSeed, 0))
	for i, at := uint64(1), time.Since(began); at < poolRunLength; i++ {
		time.Sleep(time.Until(began.Add(at)))
		callers.Go(func() { _ = complete(apiOf(proxy), rand.New(rand.NewPCG(benchSeed, i))) }) // the log has the failures
		at += time.Duration(gaps.ExpFloat64() / (run.load * capacity) * float64(time.Second))
	}
	callers.Wait()
	return proxy.Stop()
}

// comparePool predicts one run from the other's log. A shared machine's speed wanders, so only large errors count.
func (b *bench) comparePool(t poolTrial) (figures []target.Figure, err error) {
	var measured struct{ Workloads map[string]figure.Set }
	if err := b.hindcastInto(&measured, "analyze", b.poolFile(t.other, ".jsonl")); err != nil {
		return nil, err
	}
	var replay struct {
		Warnings  []string
		Workloads map[string]struct {
			figure.Set
			Inconclusive []string
		}
	}
	traffic := t.other.load / t.logged.load
	if err := b.hindcastInto(&replay, "simulate", b.poolFile(t.logged, ".jsonl"), "--baseline", b.poolFile(t.logged, ".yaml"),
		"--policy", b.poolFile(t.other, ".yaml"), "--traffic", fmt.Sprintf("%gx", traffic)); err != nil {
		return nil, err
	}
	observed, predicted := measured.Workloads["chat"], replay.Workloads["chat"]
	rows := [][]string{{t.other.name, "live", "predicted from " + t.logged.name}}
	for _, n := range []figure.Name{figure.AcceptedRate, figure.AcceptedP50, figure.AcceptedP99} {
		rows = append(rows, []string{n.String(), report.Of(&observed, n).String(), report.Of(&predicted.Set, n).WithInterval()})
	}
	b.table(rows...)
	b.say("%s\n", strings.Join(append(replay.Warnings, predicted.Inconclusive...), "\n"))

	if live, p99 := observed.AcceptedP99.Value, predicted.AcceptedP99.Value; traffic != 1 {
		figures = append(figures, target.AtMost("p99 under "+t.other.name+", the higher above the lower", max(live/p99, p99/live)-1, 1))
	}
	for n, most := range map[figure.Name]float64{figure.AcceptedP99: 0.1, figure.AcceptedRate: 0.01} {
		live, outside := observed.At(n).Value, 0.0
		if len(predicted.Inconclusive) == 0 {
			outside = max(predicted.At(n).Low-live, live-predicted.At(n).High, 0) / live
		}
		figures = append(figures, target.AtMost(fmt.Sprintf("%s outside its interval, under %s", n, t.other.name), outside, most))
	}
	return figures, nil
}
