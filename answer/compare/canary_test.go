package compare

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/ingest/ingesttest"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

func limitsOf(p99, cost, accepted string) Limits {
	return Limits{SLO: figure.SLO{All: logged.Limits(p99, cost, accepted)}}
}

// armsOf traces a world's arms without a store in between.
func armsOf(w *world.World, served []world.Arm) (arms [2]Arm) {
	for side, arm := range served {
		played := testkit.Must(w.TraceOf(arm))
		in := &analysis.Inputs{Current: arm.Policy}
		in.Trace, in.Roles, in.Routes = played, make([]trace.Role, len(played.Attempts)), arm.Policy.Routes
		if err := in.Fit(); err != nil {
			panic(err)
		}
		arms[side] = Arm{Version: arm.Version, Inputs: in}
	}
	return arms
}

// twinArms splits a world between two arms under its one policy.
func twinArms(kind string, seed uint64, requests int, share float64) [2]Arm {
	w := testkit.Must(world.New(kind, world.Options{Seed: seed, Requests: requests}))
	return armsOf(w, w.Canary(w.Logged, share))
}

// skewedArms splits a world under its one policy by a rule that is not random.
func skewedArms(w *world.World, moved func(request int) bool) [2]Arm {
	return armsOf(w, []world.Arm{
		{Version: "v1", Policy: w.Logged, Serves: func(i int) bool { return !moved(i) }}, {Version: "v2", Policy: w.Logged, Serves: moved},
	})
}

// asLogged is an arm's mean, without weights.
func asLogged(arm Arm, of func(request) float64) (mean float64) {
	for i := range arm.Trace.Requests {
		mean += of(requestOf(arm, i)) / float64(len(arm.Trace.Requests))
	}
	return mean
}

func slowDown(arm Arm, factor float32) {
	for i := range arm.Trace.Requests {
		arm.Trace.Requests[i].LatencyMS *= factor
	}
}

func judged(t *testing.T, arms [2]Arm, limits Limits) *Workload {
	t.Helper()
	return testkit.Must(Canary(t.Context(), arms[0], arms[1], limits)).Workloads["chat"]
}

// twinVerdicts runs canaries whose arms have the same policy, and counts the verdicts.
func twinVerdicts(t *testing.T, runs, requests int) (verdicts [figure.Fail + 1]int) {
	kinds := world.Kinds()
	for run := range runs {
		arms := twinArms(kinds[run%len(kinds)], uint64(run), requests, []float64{0.5, 0.05, 0.25, 0.1, 0.5}[run%5])
		verdicts[testkit.Must(Canary(t.Context(), arms[0], arms[1], Limits{})).Verdict()]++
	}
	return verdicts
}

func TestTwinArmsSeldomFail(t *testing.T) {
	t.Parallel()
	const runs = 40
	if verdicts := twinVerdicts(t, runs, 4000); verdicts[figure.Fail] > runs/20 {
		t.Errorf("%d of %d canaries of one policy fail", verdicts[figure.Fail], runs)
	}
}

func TestATenthOnP99IsCaught(t *testing.T) {
	t.Parallel()
	arms := twinArms("calm", 1, 100_000, 0.5)
	if w := judged(t, arms, Limits{}); w.Verdict != figure.Pass {
		t.Errorf("equal arms: %v, %+v", w.Verdict, w.Checks)
	}
	slowDown(arms[1], 1.1)
	w := judged(t, arms, Limits{})
	if w.Verdict != figure.Fail || w.Checks[0].Verdict != figure.Fail || !w.Difference.AcceptedP99.Holds(0.1*w.Baseline.AcceptedP99.Value) {
		t.Errorf("a slower arm: %v, p99 changes by %+v from %+v", w.Verdict, w.Difference.AcceptedP99, w.Baseline.AcceptedP99)
	}
	if w := judged(t, arms, limitsOf("+25%", "", "")); w.Verdict != figure.Pass {
		t.Errorf("a slower arm within its limit: %v", w.Verdict)
	}
}

func TestASmallCanarySaysHowMuchMoreItNeeds(t *testing.T) {
	t.Parallel()
	for _, requests := range []int{10, 200, 3000} {
		w := judged(t, twinArms("calm", 2, requests, 0.3), Limits{})
		if w.Verdict != figure.Inconclusive || !w.MoreRequests.Known() || float64(w.MoreRequests) < w.Requests {
			t.Errorf("%d requests: %v, needing %v more than %v", requests, w.Verdict, w.MoreRequests, w.Requests)
		}
	}
}

func TestTheTrafficAskedForSettlesIt(t *testing.T) {
	t.Parallel()
	const runs, first = 6, 4000
	settled := 0
	for seed := range uint64(runs) {
		limits := limitsOf("+12%", "+8%", "-0.01")
		w := judged(t, twinArms("calm", seed, first, 0.5), limits)
		if w.Verdict == figure.Inconclusive {
			w = judged(t, twinArms("calm", seed, min(first+2*int(w.MoreRequests), 60_000), 0.5), limits)
		}
		settled += int(one(w.Verdict == figure.Pass))
	}
	if settled < runs-1 {
		t.Errorf("%d of %d canaries pass with the traffic that they asked for", settled, runs)
	}
}

func TestARampIntoAnIncidentIsNoRegression(t *testing.T) {
	t.Parallel()
	w := testkit.Must(world.New("brownouts", world.Options{Seed: 3, Requests: 40_000}))
	troubled := func(i int) bool {
		at := w.Traffic().Arrivals[i].At
		return slices.ContainsFunc(w.Incidents(), func(in world.Incident) bool { return in.From <= at && at < in.To })
	}
	// The candidate has a tenth of the calm traffic and most of the troubled.
	arms := skewedArms(w, func(i int) bool { return i%10 == 0 || troubled(i) && i%10 < 8 })
	naive := func(arm Arm) float64 { return asLogged(arm, func(r request) float64 { return float64(r.attempts) }) }
	got := judged(t, arms, Limits{})
	if gap := naive(arms[1]) - naive(arms[0]); gap < 0.03 || got.Verdict == figure.Fail || math.Abs(got.Difference.AttemptsPerRequest.Value) > gap/3 {
		t.Errorf("%v: attempts per request differ by %.3f as logged and %.3f balanced", got.Verdict, gap, got.Difference.AttemptsPerRequest.Value)
	}
}

func TestLargerRequestsAreNoRegression(t *testing.T) {
	t.Parallel()
	service := testkit.Must(world.New("calm", world.Options{Seed: 4, Requests: 40_000}))
	arrivals := service.Traffic().Arrivals
	// The candidate gets three in four of the requests that are larger than the last, and one in four of the others.
	arms := skewedArms(service, func(i int) bool { return (arrivals[i].InputTokens > arrivals[max(i-1, 0)].InputTokens) == (i%4 > 0) })
	naive := func(arm Arm) float64 { return asLogged(arm, func(r request) float64 { return float64(r.loggedUSD) }) }
	w := judged(t, arms, Limits{})
	if gap := naive(arms[1]) - naive(arms[0]); gap < 0.08*naive(arms[0]) || w.Verdict == figure.Fail || w.Difference.CostPerAccepted.Value > gap/4 {
		t.Errorf("%v: cost differs by %g as logged and %g balanced", w.Verdict, gap, w.Difference.CostPerAccepted.Value)
	}
}

func TestFailuresWithoutTokensAreNotBalancedAway(t *testing.T) {
	t.Parallel()
	arms := twinArms("calm", 5, 10_000, 0.5)
	for i := 0; i < len(arms[1].Trace.Requests); i += 20 {
		q := &arms[1].Trace.Requests[i]
		q.Outcome, q.InputTokens = routing.Overload, float32(math.NaN())
	}
	if w := judged(t, arms, Limits{}); w.Verdict != figure.Fail || !w.Difference.AcceptedRate.Holds(-0.05) {
		t.Errorf("%v: the accepted rate changes by %+v", w.Verdict, w.Difference.AcceptedRate)
	}
}

func TestOneBadMomentOnOneArmIsNotProof(t *testing.T) {
	t.Parallel()
	arms := twinArms("calm", 6, 10_000, 0.5)
	requests := arms[1].Trace.Requests
	moment := requests[len(requests)/2].Arrival / routing.Time(20*time.Second)
	for i := range requests {
		if requests[i].Arrival/routing.Time(20*time.Second) == moment {
			requests[i].Outcome = routing.Overload
		}
	}
	if w := judged(t, arms, Limits{}); w.Verdict != figure.Inconclusive || w.Difference.AcceptedRate.Value > -0.002 {
		t.Errorf("%v: the accepted rate changes by %+v", w.Verdict, w.Difference.AcceptedRate)
	}
}

func TestArmsThatCannotBeComparedGetNoVerdict(t *testing.T) {
	t.Parallel()
	w := testkit.Must(world.New("calm", world.Options{Seed: 7, Requests: 6000}))
	named := func(field string) [2]Arm {
		arms := armsOf(w, w.Canary(w.Logged, 0.5))
		for _, arm := range arms {
			arm.Trace.Groups = []model.Group{{Workload: "chat", Fields: map[string]string{"workload": "chat", field: arm.Version}}}
		}
		return arms
	}
	for name, c := range map[string]struct {
		arms    [2]Arm
		verdict figure.Verdict
		says    string
	}{
		"one after the other": {armsOf(w, w.Rollout(w.Logged, 0.5)), figure.Inconclusive, "same time"},
		"other customers":     {named("organization"), figure.Inconclusive, "differ in organization"},
		"a name of its own":   {named("environment"), figure.Fail, "differ in environment"},
	} {
		slowDown(c.arms[1], 2)
		got := judged(t, c.arms, Limits{})
		if said := strings.Join(slices.Concat(got.Obstacles, got.Caveats), " "); got.Verdict != c.verdict || got.MoreRequests.Known() || !strings.Contains(said, c.says) {
			t.Errorf("%s: %v, needing %v more: %s", name, got.Verdict, got.MoreRequests, said)
		}
	}
}

func TestQuality(t *testing.T) {
	t.Parallel()
	arms := twinArms("calm", 8, 10_000, 0.5)
	wide := limitsOf("+50%", "+50%", "0.9")
	allowing := wide
	allowing.Quality = testkit.Must(figure.ParseLimit(figure.Count, "-20%"))
	for name, c := range map[string]struct {
		drop   float32
		every  int
		limits Limits
		want   figure.Verdict
	}{
		"the same":                {0, 1, wide, figure.Pass},
		"lower":                   {0.08, 1, wide, figure.Fail},
		"lower, within its limit": {0.08, 1, allowing, figure.Pass},
		"few scores":              {0.08, 500, wide, figure.Pass},
		"few scores, and a limit": {0.08, 500, allowing, figure.Inconclusive},
	} {
		for side, arm := range arms {
			arm.Quality = slices.Repeat([]float32{float32(math.NaN())}, len(arm.Trace.Requests))
			for i := 0; i < len(arm.Quality); i += c.every {
				arm.Quality[i] = 0.6 + float32(i%7)/20 - c.drop*float32(side)
			}
		}
		if w := judged(t, arms, c.limits); w.Verdict != c.want || c.every > 1 && c.want == figure.Pass && len(w.Caveats) == 0 {
			t.Errorf("%s: %v, want %v; %q", name, w.Verdict, c.want, w.Caveats)
		}
	}
}

// stored takes a canary through its log, as the command does.
func stored(t *testing.T, w *world.World, served, stated *routing.Policy) (baseline, candidate Arm) {
	dir := t.TempDir()
	if err := w.Save(dir, w.Canary(served, 0.4)...); err != nil {
		t.Fatal(err)
	}
	store := ingesttest.Store(t, filepath.Join(dir, world.LogFile))
	defer store.Close()
	baseline, candidate, err := ReadArms(t.Context(), store, analysis.Options{Current: w.Logged, Candidates: []*routing.Policy{stated}},
		ingest.Arms{Names: [2]string{"v1", "v2"}, Field: ingest.VersionField})
	if err != nil {
		t.Fatal(err)
	}
	return baseline, candidate
}

func TestACanaryBesideItsPrediction(t *testing.T) {
	t.Parallel()
	w := testkit.Must(world.New("outages", world.Options{Seed: 9, Requests: 20_000}))
	hedge := w.Candidate("hedge")
	truth := testkit.Must(w.Truth(hedge))["chat"]
	for name, served := range map[string]*routing.Policy{"as written": hedge, "never deployed": w.Logged} {
		baseline, candidate := stored(t, w, served, hedge)
		r := testkit.Must(Canary(t.Context(), baseline, candidate, Limits{}))
		if err := r.Predict(t.Context(), logged.Start(t, baseline.Inputs, experiment.Setup{Replications: 8}), experiment.Candidate{Policy: candidate.Current}); err != nil {
			t.Fatal(err)
		}
		got := r.Workloads["chat"]
		if missed := got.Canary.Prediction.Missed; (len(missed) == 0) != (served == hedge) {
			t.Errorf("%s: the prediction missed %q", name, missed)
		}
		// The log holds no cost for the cancelled calls, which are most of the rise.
		if cost := got.CostPerAccepted.Value / truth[figure.CostPerAccepted]; served == hedge && (got.Verdict != figure.Fail || math.Abs(cost-1) > 0.06) {
			t.Errorf("%s: %v, at %.3f times the true cost", name, got.Verdict, cost)
		}
	}
}
