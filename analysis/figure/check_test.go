package figure

import (
	"math"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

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
		var baseline, candidate, difference Set
		baseline.CostPerAccepted = Exact(100)
		candidate.CostPerAccepted = Figure{Value: 100 + c.change, Low: 100 + c.change - c.half, High: 100 + c.change + c.half}
		difference.CostPerAccepted = Figure{Value: c.change, Low: c.change - c.half, High: c.change + c.half}
		var limit Limit
		if c.limit != "" {
			limit = testkit.Must(ParseLimit(USD, c.limit))
		}
		got := limit.AtMost(Paired(CostPerAccepted, &baseline, &candidate, &difference), Tail)
		if got.Verdict != c.want || c.want == Inconclusive && math.Abs(got.Growth-c.growth) > 1e-6 {
			t.Errorf("%+v: %v, needing %v times the traffic", c, got.Verdict, got.Growth)
		}
	}
}
func TestAPercentageAllowsForAnUncertainBaseline(t *testing.T) {
	// The candidate is exactly 10, and the baseline 20 give or take so much.
	relative := func(half float64) Figure {
		return Contrast{
			Unit: USD, Baseline: Exact(20), Candidate: Exact(10), Difference: Exact(-10),
			Reach: func(k, _ float64) (float64, float64) { return k * half, k * half },
		}.Relative().Times(1.0 / 20)
	}
	if got := relative(5); math.Abs(got.Low-(10.0/25-1))+math.Abs(got.High-(10.0/15-1)) > 1e-4 {
		t.Errorf("got %v", got)
	}
	if got := relative(25); !math.IsInf(got.High, 1) {
		t.Errorf("a baseline that may be zero gives %v", got)
	}
}
