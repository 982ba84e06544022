package compare

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/world"
)

func questionOf(w *world.World, candidate *routing.Policy) sim.Question {
	m := testkit.Must(model.Fit(w.Trace(), model.Options{Logged: w.Logged, Routes: candidate.Routes}))
	return sim.Question{Options: sim.Options{Seed: 1, Replications: 8}, Model: m, Source: m, Baseline: w.Logged, Candidate: candidate}
}

func TestAPolicyPassesAgainstItself(t *testing.T) {
	t.Parallel()
	for _, kind := range world.Kinds() {
		w := testkit.Must(world.New(kind, world.Options{Seed: 1, Requests: 500}))
		q := questionOf(w, w.Candidate("all-round"))
		q.Baseline = q.Candidate.Clone()
		for _, limits := range []Limits{{}, limitsOf("+0%", "+0%", "-0")} {
			if r := testkit.Must(Replay(t.Context(), q, limits)); r.Verdict() != Pass {
				t.Errorf("%s, limits %v: %v", kind, limits, r.Verdict())
			}
		}
	}
}

func TestReplayVerdicts(t *testing.T) {
	t.Parallel()
	w := testkit.Must(world.New("outages", world.Options{Seed: 1, Requests: 20_000}))
	for _, c := range []struct {
		candidate string
		limits    Limits
		want      [3]Verdict // p99, cost, accepted rate
	}{
		{"hedge", limitsOf("", "+10%", "-0.005"), [3]Verdict{Pass, Fail, Pass}},
		{"hedge", limitsOf("", "+500%", "-0.005"), [3]Verdict{Pass, Pass, Pass}},
		{"hedge", limitsOf("10ms", "1", "0.5"), [3]Verdict{Fail, Pass, Pass}},
		{"retry-only", limitsOf("+50%", "", ""), [3]Verdict{Pass, Pass, Fail}},
	} {
		got := testkit.Must(Replay(t.Context(), questionOf(w, w.Candidate(c.candidate)), c.limits)).Workloads["chat"]
		for i, check := range got.Checks {
			if check.Verdict != c.want[i] || got.Verdict != slices.Max(c.want[:]) {
				t.Errorf("%s, limits %v: %v, and %s is %v", c.candidate, c.limits, got.Verdict, check.Key, check.Verdict)
			}
		}
	}
}

func TestWhatAReplayCannotSeeDoesNotPass(t *testing.T) {
	t.Parallel()
	w := testkit.Must(world.New("shared-route", world.Options{Seed: 1, Requests: 3000}))
	fewer, unseen := w.Logged.Clone(), w.Logged.Clone()
	fewer.Workloads = fewer.Workloads[:1]
	unseen.Routes = append(unseen.Routes, routing.Route{Name: "new", Price: unseen.Routes[0].Price})
	unseen.Workloads[0].Chain[0].Route = "new"
	for says, candidate := range map[string]*routing.Policy{"has no workload": fewer, "never saw answer": unseen} {
		r := testkit.Must(Replay(t.Context(), questionOf(w, candidate), limitsOf("1h", "1", "0")))
		var said []string
		for _, got := range r.Workloads {
			said = append(said, got.Obstacles...)
		}
		if r.Verdict() != Inconclusive || !strings.Contains(strings.Join(said, " "), says) {
			t.Errorf("%v with %q, want one that says %q", r.Verdict(), said, says)
		}
	}
}

func TestAFewCalmRequestsDoNotPassAChange(t *testing.T) {
	t.Parallel()
	w := testkit.Must(world.New("calm", world.Options{Seed: 1, Requests: 40}))
	got := testkit.Must(Replay(t.Context(), questionOf(w, w.Candidate("retry-only")), Limits{})).Workloads["chat"]
	if got.Verdict != Inconclusive || got.MoreRequests < 260 || !strings.Contains(strings.Join(got.Caveats, " "), "--scenario main:outage") {
		t.Errorf("%v, needing %v more; %q", got.Verdict, got.MoreRequests, got.Caveats)
	}
}

func TestChecks(t *testing.T) {
	// The baseline is 100, so 2 is negligible and the margin is 5.
	for _, c := range []struct {
		change, half float64
		limit        string
		want         Verdict
		growth       float64
	}{
		{0, 4, "", Pass, 0},
		{1.5, 0.1, "", Pass, 0},
		{3, 0.1, "", Fail, 0},
		{0, 10, "", Inconclusive, 9},
		{-2, 10, "", Inconclusive, 9},
		{7.5, 10, "", Inconclusive, 4},
		{8, 1, "+10%", Pass, 0},
		{12, 1, "+10%", Fail, 0},
		{9, 2, "+10%", Inconclusive, 9},
		{0, 1, "90", Fail, 0},
	} {
		w := newWorkload()
		w.Baseline.CostPerAccepted = figure.Exact(100)
		w.CostPerAccepted = figure.Figure{Value: 100 + c.change, Low: 100 + c.change - c.half, High: 100 + c.change + c.half}
		w.Difference.CostPerAccepted = figure.Figure{Value: c.change, Low: c.change - c.half, High: c.change + c.half}
		got := judge{alarm: tail}.check(paired(w, figure.CostPerAccepted), limitsOf("", c.limit, "").Cost, costTolerance, false)
		if got.Verdict != c.want || c.want == Inconclusive && math.Abs(got.growth-c.growth) > 1e-6 {
			t.Errorf("%+v: %v, needing %v times the traffic", c, got.Verdict, got.growth)
		}
	}
}

func TestUnknownCostIsNeverAPass(t *testing.T) {
	for _, c := range []struct {
		baseline float64
		limit    string
		key      string
		want     Verdict
	}{
		{math.NaN(), "+10%", "attempts_per_request", Pass},
		{math.NaN(), "0.002", "cost_per_accepted_usd", Inconclusive},
		{0.001, "", "cost_per_accepted_usd", Inconclusive},
	} {
		w := newWorkload()
		w.Set, w.Difference = figure.NewSet(func(figure.Name) figure.Figure { return figure.Exact(1) }), figure.Set{}
		w.Baseline = w.Set
		w.Baseline.CostPerAccepted, w.CostPerAccepted = figure.Exact(c.baseline), figure.Unknown()
		judge{limitsOf("", c.limit, ""), tail}.standard(w, func(n figure.Name) Contrast { return paired(w, n) })
		if got := w.Checks[1]; got.Key != c.key || got.Verdict != c.want || len(w.Caveats) != 1 {
			t.Errorf("%+v: %s is %v; %q", c, got.Key, got.Verdict, w.Caveats)
		}
	}
}
