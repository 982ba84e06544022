package incident

import (
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// A route that slows often does so by degrees. A run of one depth then starts late and ends early.

const (
	// The time around a run is cut into slices, and each is weighed at several depths.
	rampSlices, depthsToOne, deepest = 160, 8, 2
	// rampRoom is how far a ramp may reach beyond the run, as a share of the run's length.
	rampRoom = 0.6
)

// profile is the evidence in one slice of time at each depth.
type profile [depthsToOne*deepest + 1]float64

func (p *profile) at(depth float64) float64 {
	level, between := math.Modf(depth * depthsToOne)
	if between == 0 {
		return p[int(level)]
	}
	return p[int(level)] + between*(p[int(level)+1]-p[int(level)])
}

// withRamps moves each end of a slow run to the foot of its ramp, where a ramp fits clearly better than a step.
func (r *route) withRamps(found run) run {
	const shortest, fewestAround, clearly = 4 * time.Minute, 30, 2
	from, to := r.calls[found.first].at, r.calls[found.end-1].at
	room := time.Duration(rampRoom * float64(to.Sub(from)))
	// A route's pace wanders over the day, which would pass for a ramp.
	centre, around := medianSlow(r.between(from.Add(-2*room), from.Add(-room/2)), r.between(to.Add(room/2), to.Add(2*room)))
	if around < fewestAround {
		centre = r.centre
	}
	s := r.signatureOf(r.calls[found.first:found.end], centre)
	if to.Sub(from) < shortest || s.slowdown == 1 {
		return found
	}
	from, to = from.Add(-room), to.Add(room)
	width := to.Sub(from)/rampSlices + 1
	profiles := r.profiles(s, from, width)
	rising, falling := profiles[:rampSlices/2], profiles[rampSlices/2:]
	slices.Reverse(falling)

	var up, down slope
	for peak := 1.0; peak <= deepest; peak += 0.125 {
		if u, d := fitSlope(rising, peak), fitSlope(falling, peak); u.evidence+d.evidence > up.evidence+down.evidence {
			up, down = u, d
		}
	}
	ramped := found
	if up.overStep > clearly {
		ramped.first = r.indexAt(from.Add(time.Duration(up.foot) * width))
	}
	if down.overStep > clearly {
		ramped.end = r.indexAt(to.Add(-time.Duration(down.foot) * width))
	}
	if ramped.end-ramped.first < FewestCallers {
		return found
	}
	return ramped
}

func (r *route) profiles(s signature, from routing.Time, width time.Duration) []profile {
	profiles, calls := make([]profile, rampSlices), r.between(from, from.Add(rampSlices*width-1))
	for level := 1; level < len(profile{}); level++ {
		w := r.witness(s, float64(level)/depthsToOne)
		for i, stride := 0, strideOf(len(calls)); i < len(calls); i += stride {
			profiles[calls[i].at.Sub(from)/width][level] += w.weigh(&calls[i])
		}
	}
	return profiles
}

// slope is one side of a spell.
type slope struct {
	// foot is the slice at which it leaves the usual.
	foot int
	// overStep is how much of its evidence the best sudden change lacks.
	evidence, overStep float64
}

// fitSlope finds the likeliest way from the usual to a depth of peak, over slices that lead into the spell.
func fitSlope(profiles []profile, peak float64) slope {
	// A step within a slice looks like a ramp over it, so a short ramp counts as a step.
	const stepSlices = 2
	best, step, plateau := slope{evidence: math.Inf(-1)}, math.Inf(-1), 0.0
	for top := len(profiles); top >= 0; top-- {
		if top < len(profiles) {
			plateau += profiles[top].at(peak)
		}
		for foot := top; foot >= 0; foot-- {
			evidence := plateau
			for i := foot; i < top; i++ {
				evidence += profiles[i].at(peak * (float64(i-foot) + 0.5) / float64(top-foot))
			}
			if top-foot <= stepSlices {
				step = max(step, evidence)
			}
			if evidence > best.evidence {
				best = slope{foot: foot, evidence: evidence}
			}
		}
	}
	best.overStep = best.evidence - step
	return best
}
