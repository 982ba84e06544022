package compare

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// steady is ten requests a second for half an hour, and a candidate that sends them all to the backup.
func steady() (*world.World, *routing.Policy) {
	var arrivals []world.Arrival
	for i := range 18_000 {
		arrivals = append(arrivals, world.Arrival{After: time.Duration(i) * 100 * time.Millisecond, InputTokens: 1000, OutputTokens: 100})
	}
	w := testkit.Must(world.New("calm", world.Options{Seed: 1, Arrivals: arrivals}))
	candidate := w.Logged.Clone()
	slices.Reverse(candidate.Workloads[0].Chain)
	return w, candidate
}

func TestAQuotaBindsAtItsShareOfTheTraffic(t *testing.T) {
	t.Parallel()
	w, candidate := steady()
	if r := testkit.Must(Rollout(t.Context(), w, w.Logged, candidate, []float64{1}, 1)); r.Bounded || len(r.Bindings) > 0 {
		t.Errorf("without a quota: %+v", r)
	}
	// The backup takes 240 of the 600 requests a minute.
	backup := &candidate.Routes[candidate.RouteIndex("backup")]
	backup.Limits = routing.Limits{RequestsPerMinute: new(240.0)}
	r := testkit.Must(Rollout(t.Context(), w, w.Logged, candidate, []float64{0.05, 0.25, 1}, 1))
	if len(r.Bindings) != 1 || r.Bindings[0].Ceiling != (Ceiling{quotaKind, "backup"}) || math.Abs(float64(r.Bindings[0].Share)-0.41) > 0.025 {
		t.Errorf("want the backup's quota from about 41%%, got %+v", r.Bindings)
	}
	if r.Stages[2].Refused != 0 || r.Stages[3].Refused < 10_000 {
		t.Errorf("stages: %+v", r.Stages)
	}
}

func TestBothPoliciesDrawOnOneQuota(t *testing.T) {
	t.Parallel()
	w, _ := steady()
	p := w.Logged.Clone()
	p.Routes[0].Limits = routing.Limits{RequestsPerMinute: new(400.0)}
	r := testkit.Must(Rollout(t.Context(), w, p, p, []float64{0.5}, 1))
	if r.Stages[0].Refused < 5000 || r.Stages[1].Refused != r.Stages[0].Refused || len(r.Bindings) > 0 {
		t.Errorf("splitting one policy in two changes its refusals: %+v", r)
	}
}

func TestABudgetBindsAtItsShareOfTheSpend(t *testing.T) {
	t.Parallel()
	w, _ := steady()
	candidate := w.Logged.Clone()
	candidate.Workloads[0].Chain[0].Timeout = time.Millisecond // every request falls back
	spend := testkit.Must(w.Truth(candidate))["chat"][figure.FallbackCost]
	candidate.Workloads[0].Fallback.HourlyBudgetUSD = new(0.6 * spend)
	r := testkit.Must(Rollout(t.Context(), w, w.Logged, candidate, []float64{0.25, 1}, 1))
	if len(r.Bindings) != 1 || r.Bindings[0].Ceiling != (Ceiling{"hourly budget", "chat"}) || math.Abs(float64(r.Bindings[0].Share)-0.6) > 0.025 {
		t.Errorf("want the hourly budget from about 60%%, got %+v", r.Bindings)
	}
}

func TestARolloutEndsAtEachPolicyAlone(t *testing.T) {
	t.Parallel()
	w := testkit.Must(world.New("quota", world.Options{Seed: 2, Requests: 8000}))
	candidate := w.Candidate("all-round")
	r := testkit.Must(Rollout(t.Context(), w, w.Logged, candidate, []float64{1}, 1))
	for i, p := range testkit.Must(experiment.Predict(t.Context(), sim.NewReplayer(w), experiment.Runs{Seed: 1, Histories: experiment.Rough.Most + 1}, w.Logged, candidate)) {
		alone, stage := p["chat"], r.Stages[i]
		if math.Abs(float64(stage.AcceptedRate)-alone.AcceptedRate.Value) > 1e-9 || math.Abs(float64(stage.AcceptedP99)-alone.AcceptedP99.Value) > 1e-3 {
			t.Errorf("at share %v: %+v, but alone %v and %v", stage.Share, stage, alone.AcceptedRate, alone.AcceptedP99)
		}
	}
}

func TestParseShares(t *testing.T) {
	if got, err := ParseShares("100, 5%,25,0.5,25"); err != nil || !slices.Equal(got, []float64{0.005, 0.05, 0.25, 1}) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"", "0", "101", "-5", "NaN", "five", "5,,25", "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21"} {
		if got, err := ParseShares(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}
