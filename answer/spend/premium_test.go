package spend

import (
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/scenario"
)

func TestFallbackShareAndPremiumWorkedByHand(t *testing.T) {
	for _, traffic := range []float64{1, 2} {
		r := answer(t, steadyLog(t), steadyPolicy(""), scenario.Conditions{Traffic: traffic})
		testkit.Near(t, "the share", r.FallbackShare, 7.2/21.6, 0.1*(traffic-1)+1e-6)
		testkit.Near(t, "the premium as a part of the fallback spend", r.Total.Premium/r.Total.FallbackCost, 0.9, 0.01)
		testkit.Near(t, "the standard figure", r.Workloads["chat"].FallbackCost.Value, float64(r.Total.FallbackCost), 1e-6)
	}
}

func TestThePremiumIsOverWhatThePrimaryReallyCharges(t *testing.T) {
	// main bills half its price: $0.006. Ten requests, twice as large, fall back at $0.05, and two of those answers are rejected.
	var rows []row
	for i, r := range answers(100, func(_ int, r *row) { r.usd = 0.006 }) {
		if i%10 == 0 {
			r.outcome, r.usd, r.input, r.output = "overload", 0, 2000, 200
			rows = append(rows, r)
			if r.after, r.route, r.outcome, r.usd = r.after+2*time.Second, "other", "accepted", 0.05; i < 20 {
				r.outcome = "validation"
			}
		}
		rows = append(rows, r)
	}
	p := chainOf("{route: main}, {route: other}")
	unpriced := spendOf(t, inputsOf(t, rows, analysis.Options{Current: p}))
	if unpriced.Total.Premium.Known() || !unpriced.FallbackShare.Known() {
		t.Errorf("without a price for main the premium is %v, and the share %v", unpriced.Total.Premium, unpriced.FallbackShare)
	}
	p.Routes[0].Price = routing.Price{Input: new(10.0), Output: new(20.0)}
	r := spendOf(t, inputsOf(t, rows, analysis.Options{Current: p}))
	testkit.Near(t, "the share", r.FallbackShare, 0.5/(0.5+90*0.006), 1e-6)
	testkit.Near(t, "the premium", r.Total.Premium, 0.5-8*0.012, 1e-6)
	if parts := r.Total.Overview(); parts[3] != 0 {
		t.Errorf("the rejected fallbacks are counted twice in %v", parts)
	}
}

func TestAFallbackWithoutAPriceHasNoShare(t *testing.T) {
	rows := answers(100, func(i int, r *row) {
		if r.usd = 0.01; i%10 == 0 {
			r.route, r.usd = "other", 0
		}
	})
	if r := spendOf(t, inputsOf(t, rows, analysis.Options{Current: chainOf("{route: main}, {route: other}")})); r.FallbackShare.Known() || r.Total.Premium.Known() {
		t.Errorf("the share is %v, and the premium %v", r.FallbackShare, r.Total.Premium)
	}
}
