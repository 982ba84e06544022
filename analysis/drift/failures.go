package drift

import (
	"math"

	"github.com/hindcast/hindcast/ingest"
)

// failureScale judges shares of calls.
var failureScale = scale{
	least: 1.75, leastStep: 0.001, daySpread: 0.2, value: func(share float64) float64 { return share },
	ratio: func(now, usual mean) (float64, float64) {
		a, b := withHalfAFailure(now), withHalfAFailure(usual)
		return math.Log(a.value / b.value), a.variance/(a.value*a.value) + b.variance/(b.value*b.value)
	},
	standsOut: func(t tally, level float64) bool {
		// A Poisson deviance of 10 is a chance of about one in a thousand.
		const times, deviance = 2, 10
		if t.sum == 0 {
			return false
		}
		each := t.variance / t.sum // the weight of a logged failure
		failed, expected := t.sum/each, times*level*(t.weight+t.unseen)/each
		return failed > max(expected, 1.5) && 2*(failed*math.Log(failed/expected)-failed+expected) > deviance
	},
}

// withHalfAFailure keeps a count of none from being taken for a rate of none.
func withHalfAFailure(m mean) mean {
	each := m.each
	if m.value > 0 && m.variance > 0 {
		each = m.variance / m.value
	}
	return mean{value: m.value + each/2, variance: m.variance + each*each/2}
}

// failures returns the series of the share of calls that the route failed.
func (r *route) failures() *series {
	// Some logs name the model only once it has answered. Models are then not told apart, or the failures would stand alone.
	answered, byModel := map[string]bool{}, true
	for _, s := range r.slots {
		model := r.kinds[s.Shape].model
		answered[model] = answered[model] || failed(&s) < s.Calls
	}
	for _, ok := range answered {
		byModel = byModel && ok
	}
	cells, cellOf := numbering[kind]{}, make([]int, len(r.kinds))
	for i, k := range r.kinds {
		if k.tier = ""; !byModel {
			k.model = ""
		}
		cellOf[i] = cells.of(k)
	}
	unseen := r.unseenAnswers()
	pointsOf := func(counted func(*ingest.Slot) float64) []point {
		points := make([]point, len(r.slots))
		for i := range r.slots {
			s := &r.slots[i]
			t := tally{weight: s.Calls, logged: s.Logged, sum: counted(s), raw: counted(s), unseen: unseen[slotOf(s.At)/slotsPerDay]}
			if t.sum > 0 {
				t.variance = s.FailedSquares * t.sum / failed(s)
			}
			points[i] = point{slotOf(s.At), cellOf[s.Shape], t}
		}
		return points
	}
	return &series{scale: failureScale, points: pointsOf(failed), fairAt: func(split slot) []point {
		busier, cutShort := r.busier(split), r.cutShort(split)
		return pointsOf(func(s *ingest.Slot) float64 {
			n := s.Broken
			if !busier {
				n += s.Limited
			}
			if !cutShort[r.kinds[s.Shape].workload] {
				n += s.TimedOut
			}
			return n
		})
	}}
}

func failed(s *ingest.Slot) float64 { return s.Broken + s.Limited + s.TimedOut }

// unseenAnswers returns, by day, what two logged answers stand for beyond themselves. A sample that keeps every
// failure and few answers has slots with only failures, and those are no incidents.
func (r *route) unseenAnswers() map[slot]float64 {
	weights, squares := map[slot]float64{}, map[slot]float64{}
	for i := range r.slots {
		s := &r.slots[i]
		day := slotOf(s.At) / slotsPerDay
		weights[day], squares[day] = weights[day]+s.Calls-failed(s), squares[day]+s.Squares-s.FailedSquares
	}
	for day, weight := range weights {
		weights[day] = 2 * (max(squares[day]/max(weight, 1), 1) - 1)
	}
	return weights
}
