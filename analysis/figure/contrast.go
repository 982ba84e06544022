package figure

import "math"

// Tail is the chance left on each side of a 90% interval.
const Tail = 0.05

// Contrast is one figure under both policies.
type Contrast struct {
	Key        string `json:"figure"`
	Label      string `json:"-"`
	Unit       Unit   `json:"-"`
	Baseline   Figure `json:"baseline"`
	Candidate  Figure `json:"candidate"`
	Difference Figure `json:"difference"`

	// Reach returns how far the truth of candidate − k·baseline may lie below and
	// above its estimate, with the given chance of lying further on each side.
	Reach func(k, chance float64) (below, above float64) `json:"-"`
}

// Paired reads a contrast off two replays in the same histories, whose intervals come at one level only.
func Paired(n Name, baseline, candidate, difference *Set) Contrast {
	c := Contrast{Baseline: *baseline.At(n), Candidate: *candidate.At(n), Difference: *difference.At(n)}.Named(n)
	c.Reach = func(k, _ float64) (below, above float64) {
		f := c.Difference
		if k == 0 {
			f = c.Candidate
		}
		return f.Value - f.Low, f.High - f.Value
	}
	return c
}

// Named marks the contrast as that of a standard figure.
func (c Contrast) Named(n Name) Contrast {
	c.Key, c.Label, c.Unit = n.Key(), n.String(), n.Unit()
	return c
}

// Widen adds to the difference an error of its own, given as the half-width of its 90% interval.
func (c *Contrast) Widen(half float64) {
	if !(half > 0) {
		return
	}
	reach := c.Reach
	c.Reach = func(k, chance float64) (below, above float64) {
		below, above = reach(k, chance)
		return math.Hypot(below, half), math.Hypot(above, half)
	}
	below, above := c.Reach(1, Tail)
	c.Difference.Low, c.Difference.High = c.Difference.Value-below, c.Difference.Value+above
}

// Relative returns the difference with the bounds that suit showing it as a percentage of the baseline.
// The baseline is uncertain too, so they come from the ratios that the data do not rule out (Fieller's method).
func (c Contrast) Relative() Figure {
	base, d := c.Baseline.Value, c.Difference
	if c.Unit == Share || !(base > 0 && c.Candidate.Value > 0) || c.Reach == nil {
		return d
	}
	const farthest, halvings = 1e4, 24
	ratio := c.Candidate.Value / base
	bound := func(outside, beyond float64) float64 {
		ruledOut := func(k float64) bool {
			below, above := c.Reach(k, Tail)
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
	return Figure{Value: d.Value, Low: bound(ratio/farthest, -base), High: bound(ratio*farthest, math.Inf(1))}
}
