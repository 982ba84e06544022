package recommend

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// smallQuestion asks about a short log of a world, with little effort.
func smallQuestion(t *testing.T, kind string, requests int) (Question, *world.World) {
	t.Helper()
	w, err := world.New(kind, world.Options{Seed: 1, Requests: requests})
	testkit.Check(t, err)
	return Question{Setup: Setup{Experiment: logged.Experiment(t, w, experiment.Setup{}), Effort: 0.2}}, w
}

func TestWinnerKeepsItsPromises(t *testing.T) {
	t.Parallel()
	q, w := smallQuestion(t, "hangs", 10_000)
	q.Limits.All = logged.Limits("", "+10%", "-0.002")
	r := mustRun(t, q)
	o := r.Workloads["chat"]

	was, got := truthOf(t, w, w.Logged)["chat"], truthOf(t, w, r.Policy)["chat"]
	if !r.LimitsMet || got[figure.AcceptedP99] > 0.6*was[figure.AcceptedP99] {
		t.Errorf("limits met: %v; true p99 goes from %.0f to %.0f ms", r.LimitsMet, was[figure.AcceptedP99], got[figure.AcceptedP99])
	}
	if got[figure.CostPerAccepted] > 1.1*was[figure.CostPerAccepted] || got[figure.AcceptedRate] < was[figure.AcceptedRate]-0.002 {
		t.Errorf("the truth breaks a limit: %v, was %v", got, was)
	}
	if miss := o.AcceptedP99.Value/got[figure.AcceptedP99] - 1; math.Abs(miss) > 0.05 {
		t.Errorf("the predicted p99 is off by %.1f%%", 100*miss)
	}

	simulated, err := q.Experiment.Predict(t.Context(), written(t, r, PolicyFile))
	testkit.Check(t, err)
	if again := simulated["chat"].AcceptedP99; again != o.AcceptedP99 {
		t.Errorf("a simulation of the file gives %v, the recommendation %v", again, o.AcceptedP99)
	}

	for _, c := range r.Changes {
		if !strings.ContainsAny(c.Reason, "0123456789") || strings.Contains(c.Reason, "NaN") {
			t.Errorf("%v has the reason %q", c.Edit, c.Reason)
		}
	}
	if o.NextPeriod == nil || len(o.Stress) != 2*len(faultKinds) || len(r.FallbackNeeds) != 1 {
		t.Errorf("next period: %v; stress checks: %v; fallbacks' needs: %v", o.NextPeriod, o.Stress, r.FallbackNeeds)
	}
	for _, f := range r.Files {
		if f.Kind == PastLimit {
			continue
		}
		tried, err := q.Experiment.Try(t.Context(), experiment.Candidate{Policy: written(t, r, f.Name)})
		testkit.Check(t, err)
		for _, check := range q.Limits.All.Check(tried.Workloads["chat"].Contrast, figure.CostPerAccepted, figure.Tail) {
			if check.Verdict != figure.Pass {
				t.Errorf("%s: %s is %s", f.Name, check.Label, check.Verdict)
			}
		}
	}
}

func TestTheSeedDoesNotDecideTheAnswer(t *testing.T) {
	t.Parallel()
	q, _ := smallQuestion(t, "outages", 6000)
	q.Limits.All = logged.Limits("", "+10%", "")
	one := mustRun(t, q).Workloads["chat"]
	q.Experiment = logged.Start(t, q.Experiment.Log, experiment.Setup{Seed: 2})
	if other := mustRun(t, q).Workloads["chat"]; math.Abs(other.AcceptedP99.Value/one.AcceptedP99.Value-1) > 0.03 || other.AcceptedP99 == one.AcceptedP99 {
		t.Errorf("p99 is %v with one seed and %v with another; want nearly the same, from other histories", one.AcceptedP99, other.AcceptedP99)
	}
}

func TestTheDealPastTheLimitsKeepsItsOwnFlag(t *testing.T) {
	t.Parallel()
	q, _ := smallQuestion(t, "heavy-tail", 10_000)
	q.Limits.All = logged.Limits("", "", "-0.002")
	r := mustRun(t, q)
	o := r.Workloads["chat"]
	i := slices.IndexFunc(o.Frontier, func(option Option) bool { return option.Kind == PastLimit })
	if i < 0 || !o.Frontier[i].Gains || *o.Frontier[i].Loosened != Cost || !o.Limits[Cost].Binds {
		t.Fatalf("no deal on cost: %+v", o.Limits)
	}
	tried, err := q.Experiment.Try(t.Context(), experiment.Candidate{Policy: written(t, r, PastLimit.File())})
	testkit.Check(t, err)
	if check := logged.Limits("", o.Frontier[i].Limit, "").Cost.AtMost(tried.Workloads["chat"].Contrast(figure.CostPerAccepted), figure.Tail); check.Verdict != figure.Pass {
		t.Errorf("under %s it is %s: %v", o.Frontier[i].Flags, check.Verdict, check.Difference)
	}
}

func TestFirstTokenTimeIsAGoal(t *testing.T) {
	t.Parallel()
	q, w := smallQuestion(t, "streaming", 6000)
	q.Minimize, q.Limits.All = TTFT, logged.Limits("+10%", "+50%", "-0.002")
	was, got := truthOf(t, w, w.Logged)["chat"], truthOf(t, w, mustRun(t, q).Policy)["chat"]
	if got[figure.TTFTP95] > 0.95*was[figure.TTFTP95] {
		t.Errorf("true first token p95 goes from %.0f to %.0f ms", was[figure.TTFTP95], got[figure.TTFTP95])
	}
	q, _ = smallQuestion(t, "calm", 500)
	q.Minimize = TTFT
	if _, err := Run(t.Context(), q); err == nil || !strings.Contains(err.Error(), "no first-token times") {
		t.Errorf("without streams: %v", err)
	}
}

func TestEachWorkloadKeepsItsOwnLimits(t *testing.T) {
	t.Parallel()
	q, _ := smallQuestion(t, "shared-route", 8000)
	dir := t.TempDir()
	testkit.Save(t, dir, "slo.yaml", "version: 1\nworkloads:\n  chat: {max_cost: +60%, min_accepted: -0.005}\n  extraction: {max_cost: +0.5%}\n")
	q.Limits = testkit.Must(figure.ReadSLO(filepath.Join(dir, "slo.yaml")))
	r := mustRun(t, q)
	chat, extraction := r.Workloads["chat"], r.Workloads["extraction"]
	if !r.LimitsMet || chat.Difference.AcceptedP99.High >= 0 || extraction.Difference.CostPerAccepted.High > 0.005*extraction.Baseline.CostPerAccepted.Value {
		t.Errorf("limits met: %v; chat's p99 changes by %v, and extraction's cost by %v", r.LimitsMet, chat.Difference.AcceptedP99, extraction.Difference.CostPerAccepted)
	}
}

func TestSameAnswerOnAnyNumberOfCores(t *testing.T) {
	q, _ := smallQuestion(t, "shared-route", 2500)
	q.Limits.All, q.Effort = logged.Limits("", "+20%", "-0.005"), 0.02
	answer := func(cores int) string {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		data, err := json.Marshal(mustRun(t, q))
		testkit.Check(t, err)
		return string(data)
	}
	if one, three := answer(1), answer(3); one != three || !strings.Contains(one, `"reason"`) {
		t.Errorf("one core:\n%s\nthree cores:\n%s", one, three)
	}
}

func TestByDefaultNothingReallyGetsWorse(t *testing.T) {
	t.Parallel()
	for _, goal := range []Measure{P99, Cost, Failures} {
		q, _ := smallQuestion(t, "brownouts", 3000)
		q.Minimize, q.Effort = goal, 0.03
		r := mustRun(t, q)
		o := r.Workloads["chat"]
		for _, check := range q.Limits.All.Check(o.Contrast, figure.CostPerAccepted, figure.Tail) {
			if !r.LimitsMet || check.Verdict != figure.Pass {
				t.Errorf("least %s: %s changes by %v", goal, check.Label, check.Difference)
			}
		}
		if change := goal.worsening(*o.Difference.At(o.Figure(goal))); change.Value > 0 {
			t.Errorf("least %s: it rises by %v", goal, change)
		}
	}
}

func TestLimitOutOfReachGivesTheNearestPolicy(t *testing.T) {
	t.Parallel()
	q, _ := smallQuestion(t, "hangs", 4000)
	q.Limits.All = logged.Limits("100ms", "+10%", "-0.002")
	r := mustRun(t, q)
	o := r.Workloads["chat"]
	if r.LimitsMet || o.Limits[P99].Kept || !o.Limits[P99].Binds || !o.Limits[Cost].Kept || !o.Limits[Failures].Kept {
		t.Errorf("limits met: %v, %+v; want only p99 to be missed", r.LimitsMet, o.Limits)
	}
	if o.Difference.AcceptedP99.High >= 0 {
		t.Errorf("the nearest policy is no nearer: %v", o.Difference.AcceptedP99)
	}
}

func TestALogWithAnOutageGetsABreakerOrFewerRetries(t *testing.T) {
	t.Parallel()
	q, w := smallQuestion(t, "outages", 10_000)
	q.Limits.All = logged.Limits("", "+10%", "-0.001")
	wasted := func(p *routing.Policy) float64 {
		p = p.Clone()
		p.Workloads[0].Hedge = nil // its calls are not to the failing route
		return truthOf(t, w, p)["chat"][figure.AttemptsPerRequest] - 1
	}
	if was, got := wasted(w.Logged), wasted(mustRun(t, q).Policy); got > 0.75*was {
		t.Errorf("calls past the first go from %.4f to %.4f a request", was, got)
	}
}

func TestCalmLogKeepsItsFallback(t *testing.T) {
	t.Parallel()
	q, w := smallQuestion(t, "calm", 4000)
	// On this log a policy without a fallback would be the cheapest, and within the limits.
	q.Minimize, q.Limits.All = Cost, logged.Limits("+50%", "", "0.9")
	for _, c := range mustRun(t, q).Workloads["chat"].Stress {
		if c.Route == w.Logged.Workloads[0].Chain[0].Route && c.Recommended < 0.9 {
			t.Errorf("in a long %s of %s, %.2f of requests are accepted; now %.2f", c.Fault, c.Route, c.Recommended, c.Current)
		}
	}
}

func TestNoTrafficMovesToARouteThatNeverAnswered(t *testing.T) {
	t.Parallel()
	q, w := smallQuestion(t, "hangs", 4000)
	// The log is written without the second step, and the policy then has one that only context overflows reach.
	lone := w.Logged.Clone()
	lone.Workloads[0].Fallback.Classes = []routing.Class{routing.Incompatible}
	q.Experiment = logged.Start(t, logged.World(t, w, analysis.Options{Current: lone}, world.Arm{Policy: lone}), experiment.Setup{})
	q.Limits.All = logged.Limits("", "+100%", "-0.002")
	o := mustRun(t, q).Workloads["chat"]
	if moved := o.Routes[lone.Workloads[0].Chain[1].Route].Attempts; moved > 3 {
		t.Errorf("%v attempts go to a route that the log never saw", moved)
	}
}

func TestValueOutsideItsBoundsIsMovedIntoThem(t *testing.T) {
	t.Parallel()
	q, w := smallQuestion(t, "calm", 2000)
	most := w.Logged.Workloads[0].Chain[1].Timeout - time.Second
	w.Logged.Workloads[0].Tune.Timeout = []time.Duration{time.Second, most}
	q.Experiment, q.Limits.All = logged.Experiment(t, w, experiment.Setup{}), logged.Limits("+10%", "+10%", "-0.005")
	for i, step := range mustRun(t, q).Policy.Workloads[0].Chain {
		if step.Timeout > most {
			t.Errorf("step %d keeps a timeout of %s, over the bound of %s", i, step.Timeout, most)
		}
	}
}

func TestUnknownCostKeepsNoLimit(t *testing.T) {
	priced := &workload{baseline: &experiment.Forecast{Set: figure.NewSet(func(figure.Name) figure.Figure { return figure.Exact(1) })}}
	p, unpriced := &routing.Policy{Workloads: make([]routing.Workload, 1)}, func(n figure.Name) float64 {
		if n == figure.CostPerAccepted {
			return math.NaN()
		}
		return 1
	}
	if priced.figuresOf(p, unpriced).unvouched == 0 || !priced.metUnpriced.Load() {
		t.Error("a cost that has become unknown may pass its limit")
	}
	priced.baseline.CostPerAccepted = figure.Unknown()
	if priced.figuresOf(p, unpriced).unvouched != 0 {
		t.Error("a figure that was never known counts against a candidate")
	}
}

func TestTinyLogIsNotTuned(t *testing.T) {
	t.Parallel()
	q, _ := smallQuestion(t, "hangs", 150)
	if r := mustRun(t, q); !r.TooLittleEvidence || len(r.Changes) > 0 || r.Policy.Hash() != q.Experiment.Log.Current.Hash() || len(r.Warnings) != 1 {
		t.Errorf("too little evidence: %v; changes %v; warnings %q", r.TooLittleEvidence, r.Changes, r.Warnings)
	}
}

func TestCancellingStopsTheSearch(t *testing.T) {
	t.Parallel()
	q, _ := smallQuestion(t, "hangs", 1000)
	q.Limits.All = logged.Limits("", "+20%", "-0.005")
	for _, after := range []int{1, 3, 6} {
		ctx, cancel := context.WithCancel(t.Context())
		calls := 0
		q.Progress = func(int, int) {
			if calls++; calls == after {
				cancel()
			}
		}
		if _, err := Run(ctx, q); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled at step %d of %d: got %v", after, calls, err)
		}
		cancel()
	}
}
