package compare

import (
	"math"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/recommend"
)

// tail is the chance left on each side of a 90% interval.
const tail = 0.05

// Contrast is one figure under both policies.
type Contrast struct {
	Key        string        `json:"figure"`
	Label      string        `json:"-"`
	Unit       figure.Unit   `json:"-"`
	Baseline   figure.Figure `json:"baseline"`
	Candidate  figure.Figure `json:"candidate"`
	Difference figure.Figure `json:"difference"`

	// reach returns how far the truth of candidate − k·baseline may lie below and
	// above its estimate, with the given chance of lying further on each side.
	reach func(k, chance float64) (below, above float64)
}

func (c Contrast) named(n figure.Name) Contrast {
	c.Key, c.Label, c.Unit = n.Key(), n.String(), n.Unit()
	return c
}

// widen adds to the difference an error of its own, given as the half-width of its 90% interval.
func (c *Contrast) widen(half float64) {
	if !(half > 0) {
		return
	}
	reach := c.reach
	c.reach = func(k, chance float64) (below, above float64) {
		below, above = reach(k, chance)
		return math.Hypot(below, half), math.Hypot(above, half)
	}
	below, above := c.reach(1, tail)
	c.Difference.Low, c.Difference.High = c.Difference.Value-below, c.Difference.Value+above
}

// Relative returns the difference with the bounds that suit showing it as a percentage of the baseline.
// The baseline is uncertain too, so they come from the ratios that the data do not rule out (Fieller's method).
func (c Contrast) Relative() figure.Figure {
	base, d := c.Baseline.Value, c.Difference
	if c.Unit == figure.Share || !(base > 0 && c.Candidate.Value > 0) || c.reach == nil {
		return d
	}
	const farthest, halvings = 1e4, 24
	ratio := c.Candidate.Value / base
	bound := func(outside, beyond float64) float64 {
		ruledOut := func(k float64) bool {
			below, above := c.reach(k, tail)
			gap := c.Candidate.Value - k*base
			return gap > below || -gap > above
		}
		if !ruledOut(outside) {
			return beyond
		}
		for inside, i := ratio, 0; i < halvings; i++ {
			if k := math.Sqrt(inside * outside); ruledOut(k) {
				outside = k
			} else {
				inside = k
			}
		}
		return (outside - 1) * base
	}
	return figure.Figure{Value: d.Value, Low: bound(ratio/farthest, -base), High: bound(ratio*farthest, math.Inf(1))}
}

// Check is a figure held against its limit.
type Check struct {
	Contrast
	Verdict Verdict `json:"verdict"`
	// Limit is as the user gave it. Empty means no real regression.
	Limit string `json:"limit"`
	// Bound is the value that the candidate must be shown to keep: at least that
	// if HigherIsBetter, else at most. It is unknown when it depends on an unknown baseline.
	Bound          figure.Number `json:"bound"`
	HigherIsBetter bool          `json:"higher_is_better"`
	// Advisory checks can fail the candidate, but too little evidence on one holds nothing up.
	Advisory bool `json:"advisory"`

	// growth is the multiple of the traffic that would settle it, or NaN.
	growth float64
}

// tolerance says what "no real regression" means for a figure. It fails when it is surely
// worse, by an estimate above negligible. Otherwise it passes once it is surely within margin.
type tolerance func(baseline float64) (negligible, margin float64)

func relative(negligible, margin float64) tolerance {
	return func(baseline float64) (float64, float64) {
		return negligible * math.Abs(baseline), margin * math.Abs(baseline)
	}
}

var (
	latencyTolerance = relative(0.02, 0.05)
	costTolerance    = relative(0.02, 0.05)
	qualityTolerance = relative(0.01, 0.05)
)

// acceptedTolerance scales with the failures: at 99.5% accepted, 0.05 points are
// negligible and the margin is 0.125; at 99.99%, 0.01 and 0.1.
func acceptedTolerance(baseline float64) (negligible, margin float64) {
	return max((1-baseline)/10, 0.0001), max((1-baseline)/4, 0.001)
}

// judge applies the limits to one workload.
type judge struct {
	Limits
	// alarm is the chance that one check fails a candidate that is no worse.
	alarm float64
}

// standard checks p99, cost and the accepted rate. Where neither policy has a
// known cost, attempts per request stand in for it.
func (j judge) standard(w *Workload, of func(figure.Name) Contrast) {
	cost := of(figure.CostPerAccepted)
	switch priced := cost.Baseline.Known() && cost.Candidate.Known(); {
	case priced || !(w.AcceptedRate.Value > 0 && w.Baseline.AcceptedRate.Value > 0):
	case !cost.Baseline.Known() && !cost.Candidate.Known() && !j.Cost.Absolute():
		cost = of(figure.AttemptsPerRequest)
		w.Caveats = append(w.Caveats, "Prices are unknown, so attempts per request stand in for cost.")
	default:
		w.Caveats = append(w.Caveats, "A route has no price, so cost cannot be checked. Give it one in the policy or with --prices.")
	}
	w.Checks = append(w.Checks,
		j.check(of(figure.AcceptedP99), j.P99, latencyTolerance, false),
		j.check(cost, j.Cost, costTolerance, false),
		j.check(of(figure.AcceptedRate), j.Accepted, acceptedTolerance, true))
}

func (j judge) check(c Contrast, limit recommend.Limit, allow tolerance, higherIsBetter bool) Check {
	k := Check{Contrast: c, Verdict: Inconclusive, Limit: limit.String(), HigherIsBetter: higherIsBetter, growth: math.NaN()}
	base := c.Baseline.Value
	negligible, margin := allow(base)
	if higherIsBetter {
		margin = -margin
	}
	// The candidate passes when it is surely inside one line, and fails when it is surely outside another.
	passAt, failAt, slope := base+margin, base, 1.0
	if limit.Given() {
		passAt, negligible, slope = limit.Resolve(base), 0, limit.Resolve(1)-limit.Resolve(0)
		failAt = passAt
	}
	k.Bound = figure.Number(passAt)
	if !k.Bound.Known() || !c.Candidate.Known() {
		return k
	}
	inside, outside := k.excess(passAt, slope, tail), k.excess(failAt, slope, j.alarm)
	switch {
	case outside.Low > 0 && outside.Value > negligible:
		k.Verdict = Fail
	case inside.High <= 0:
		k.Verdict = Pass
	default:
		// A lucky estimate will not hold, so count on no more room than an equal candidate has.
		room := -inside.Value
		if !limit.Given() {
			room = min(room, math.Abs(margin))
		}
		k.growth = growthFor(inside.High-inside.Value, room)
		if outside.Value > negligible {
			k.growth = min(k.growth, growthFor(outside.Value-outside.Low, outside.Value))
		}
	}
	return k
}

// excess returns by how much the candidate is worse than a line that moves with the baseline at this slope.
func (k *Check) excess(line, slope, chance float64) figure.Figure {
	over := k.Candidate.Value - line
	if slope != 0 {
		over = k.Difference.Value - (line - k.Baseline.Value) // exactly 0 for a policy and itself
	}
	below, above := k.reach(slope, chance)
	if k.HigherIsBetter {
		over, below, above = -over, above, below
	}
	return figure.Figure{Value: over, Low: over - below, High: over + above}
}

// growthFor returns the multiple of the traffic at which an interval's side fits in
// a gap four times in five. Sides shrink with the square root: to halve one takes 4 times.
func growthFor(side, gap float64) float64 {
	const (
		spare = 1.5 // (z at 95% + z at 80%) / z at 95%
		// unbounded is a step up for a sample too small to bound its figure at all.
		unbounded = 10
	)
	switch {
	case math.IsInf(side, 1):
		return unbounded
	case gap <= 0:
		return math.Inf(1)
	}
	shrink := spare * side / gap
	return shrink * shrink
}
