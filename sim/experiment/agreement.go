package experiment

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hindcast/hindcast/analysis/figure"
)

// FewRequests is how many requests may go another way by luck alone, whatever a figure's interval.
const FewRequests = 5

// Miss returns how far a prediction lies from what was observed, and how far their 90% intervals together reach that way.
func Miss(predicted, observed figure.Figure) (miss, reach float64) {
	if miss = predicted.Value - observed.Value; miss < 0 {
		return -miss, math.Hypot(predicted.High-predicted.Value, observed.Value-observed.Low)
	}
	return miss, math.Hypot(predicted.Value-predicted.Low, observed.High-observed.Value)
}

// Matters returns the least error in a figure that could change a decision: a share of its size, or for a rate a fifth of
// its rarer side. It is never less than a few requests can make, or than a millisecond, which no gateway's clock beats.
func Matters(unit figure.Unit, observed, requests, share float64) float64 {
	switch unit {
	case figure.Share:
		return max(0.2*min(observed, 1-observed), FewRequests/requests)
	case figure.Milliseconds:
		return max(share*observed, 1)
	}
	return max(share, min(FewRequests/requests, 2*share)) * observed
}

// Allowance returns how many times an interval's reach a miss must be to lie beyond noise, when so many figures
// are looked at, each from so many histories. For up to ten it is 2, which luck passes once in a thousand.
// For more it grows, so that luck passes it no more often among them all.
func Allowance(figures, histories int) float64 {
	const few, chance = 10, 0.0005
	t := distuv.StudentsT{Sigma: 1, Nu: float64(max(histories, 2) - 1)}
	return 2 * t.Quantile(1-chance*few/float64(max(figures, few))) / t.Quantile(1-chance)
}
