package recommend

import (
	"context"
	"encoding/json"
	"errors"
	"math"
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
	return Question{Experiment: logged.Experiment(t, w, experiment.Setup{}), Effort: 0.12}, w
}

func TestWinnerKeepsItsPromises(t *testing.T) {
	t.Parallel()
	q, w := smallQuestion(t, "hangs", 10_000)
	q.Limits = logged.Limits("", "+10%", "-0.002")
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

	written, err := routing.ParsePolicy(r.Files[0].Name, r.Files[0].Text)
	testkit.Check(t, err)
	simulated, err := q.Experiment.Predict(t.Context(), written)
	testkit.Check(t, err)
	if again := simulated["chat"].AcceptedP99; again != o.AcceptedP99 {
		t.Errorf("a simulation of the file gives %v, the recommendation %v", again, o.AcceptedP99)
	}

	for _, c := range r.Changes {
		e := c.Effects["chat"].Difference
		if e[P99].High >= 0 && e[Cost].Value >= 0 && e[Failures].Value <= 0 {
			t.Errorf("%v helps nothing: %v", c.Edit, e)
		}
		if !strings.ContainsAny(c.Reason, "0123456789") || strings.Contains(c.Reason, "NaN") {
			t.Errorf("%v has the reason %q", c.Edit, c.Reason)
		}
	}
	if o.HeldOut == nil || len(o.Stress) != 2*len(faults) {
		t.Errorf("held out: %v; stress checks: %v", o.HeldOut, o.Stress)
	}
	for m, kind := range bestAt {
		m, name := Measure(m), o.Figure(Measure(m))
		best := o.Frontier[slices.IndexFunc(o.Frontier, func(option Option) bool { return option.Kind == kind })]
		if m.shown(best.Figures.At(name).Value) > 1.02*m.shown(o.At(name).Value) {
			t.Errorf("the %s policy has %s %v, the recommended one %v", kind, name, best.Figures.At(name), o.At(name))
		}
		if best.Figures.CostPerAccepted.Value > 1.1*o.Baseline.CostPerAccepted.Value || best.Figures.AcceptedP99.Value > o.Baseline.AcceptedP99.Value {
			t.Errorf("the %s policy breaks a limit: %+v", kind, best.Figures)
		}
	}
}

func TestSameAnswerOnAnyNumberOfCores(t *testing.T) {
	q, _ := smallQuestion(t, "shared-route", 2500)
	q.Limits, q.Effort = logged.Limits("", "+20%", "-0.005"), 0.02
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

func TestByDefaultNothingGetsWorse(t *testing.T) {
	t.Parallel()
	for goal := range measures {
		q, _ := smallQuestion(t, "brownouts", 3000)
		q.Minimize, q.Effort = goal, 0.03
		r := mustRun(t, q)
		d := r.Workloads["chat"].Difference
		if !r.LimitsMet || d.AcceptedP99.Value > 0 || d.CostPerAccepted.Value > 0 || d.AcceptedRate.Value < -0.5/3000 || d.AcceptedRate.Low < -2.5/3000 {
			t.Errorf("least %s: p99 %v, cost %v, accepted rate %v", goal, d.AcceptedP99, d.CostPerAccepted, d.AcceptedRate)
		}
	}
}

func TestLimitOutOfReachGivesTheNearestPolicy(t *testing.T) {
	t.Parallel()
	q, _ := smallQuestion(t, "hangs", 4000)
	q.Limits = logged.Limits("100ms", "+10%", "-0.002")
	r := mustRun(t, q)
	o := r.Workloads["chat"]
	if r.LimitsMet || o.Limits[P99].Kept || !o.Limits[P99].Binds || !o.Limits[Cost].Kept || !o.Limits[Failures].Kept {
		t.Errorf("limits met: %v, %+v; want only p99 to be missed", r.LimitsMet, o.Limits)
	}
	if o.Difference.AcceptedP99.High >= 0 {
		t.Errorf("the nearest policy is no nearer: %v", o.Difference.AcceptedP99)
	}
}

func TestCalmLogKeepsItsFallback(t *testing.T) {
	t.Parallel()
	q, w := smallQuestion(t, "calm", 4000)
	// On this log a policy without a fallback would be the cheapest, and within the limits.
	q.Minimize, q.Limits = Cost, logged.Limits("+50%", "", "0.9")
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
	q.Limits = logged.Limits("", "+100%", "-0.002")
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
	q.Experiment, q.Limits = logged.Experiment(t, w, experiment.Setup{}), logged.Limits("+10%", "+10%", "-0.005")
	for i, step := range mustRun(t, q).Policy.Workloads[0].Chain {
		if step.Timeout > most {
			t.Errorf("step %d keeps a timeout of %s, over the bound of %s", i, step.Timeout, most)
		}
	}
}

func TestUnknownCostKeepsNoLimit(t *testing.T) {
	bound, unknown := [measures]float64{2000, 0.002, 0.01}, [measures]float64{1000, math.NaN(), 0}
	if w := (workload{now: bound}); w.excess(unknown, bound) == 0 {
		t.Error("a cost that has become unknown passes its limit")
	}
	if w := (workload{now: unknown}); w.excess(unknown, unknown) != 0 {
		t.Error("a figure that was never known counts as a breach")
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
	q.Limits = logged.Limits("", "+20%", "-0.005")
	for _, after := range []int{1, 40, 600} {
		ctx, cancel := context.WithCancel(t.Context())
		calls := 0
		q.Progress = func(int, int) {
			if calls++; calls == after {
				cancel()
			}
		}
		if _, err := Run(ctx, q); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled at replay %d of %d: got %v", after, calls, err)
		}
		cancel()
	}
}
