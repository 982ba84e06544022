package recommend

import (
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
)

// objective is what a search makes least: a loss for each workload, a charge for each change, and a
// penalty for each constraint that is broken. All are in one unit, in which 0.01 is about 1%.
type objective struct {
	*search
	loss      func(w int, e *estimate) float64
	perChange float64
	// penalty is the loss for passing a limit by one unit; see [search.unit].
	penalty float64
	// lasting is set when the limits must hold in other periods too.
	lasting bool
	// hopeful gives a candidate that has not been raced the benefit of the doubt. Else one that is like a
	// few that missed a limit would never be raced, and the search would creep along beside those that were.
	hopeful bool
	// leeway is how many units each limit may be passed by.
	leeway [measures]float64
	// inset, by workload, is how much more margin a limit needs, after a confirmation that missed it.
	inset [][measures]float64
	// leader is the best candidate so far, if there is one.
	leader candidate
}

// The penalties. Exploring may cross a limit to find what lies beyond, but no gain pays for a winner that does.
const (
	softPenalty = 2
	hardPenalty = 200
	// barred is the loss of what may never be recommended.
	barred = 1000
)

func (s *search) newObjective(perChange float64, loss func(w int, e *estimate) float64) *objective {
	return &objective{search: s, loss: loss, perChange: perChange, penalty: hardPenalty, inset: make([][measures]float64, len(s.workloads))}
}

func (o objective) soft() *objective {
	o.penalty = softPenalty
	return &o
}

func (o objective) hoping() *objective {
	o.hopeful = true
	return &o
}

// tieBreak is the weight of the price, where it only decides between equals.
const tieBreak = 0.03

// least seeks the best on a goal within the limits, on this log.
func (s *search) least(goal Measure) *objective {
	const perChange = 0.001
	return s.newObjective(perChange, func(w int, e *estimate) float64 { return s.level(w, goal, e) + tieBreak*s.price(w, e) })
}

// nearBest is how much of the goal the recommended policy may give up. The search
// keeps to three quarters of it, so that the confirmed figures are within it too.
const nearBest = 0.02

// lastingBest is least for the search's goal, with limits that hold in other periods too.
func (s *search) lastingBest() *objective {
	o := s.least(s.goal)
	o.lasting = true
	return o
}

// thriftiest seeks the lowest price and the shortest diff near the best on the goal, on this log and in a typical period.
// Its limits hold in other periods. Where no such policy is near the best, it keeps near the best that is such a one.
func (s *search) thriftiest(best, lasting candidate) *objective {
	const perChange, perShortfall, allowed = 0.004, 5, 0.75 * nearBest
	behind := func(w int, e, mark *estimate) float64 {
		if !s.workloads[w].tuned {
			return 0
		}
		return max(s.level(w, s.goal, e)-s.level(w, s.goal, mark), s.log(w, s.goal, e.typical)-s.log(w, s.goal, mark.typical))
	}
	marks := slices.Clone(s.estimates(best))
	for w, e := range s.estimates(lasting) {
		if marks != nil && behind(w, &e, &marks[w]) > nearBest {
			marks[w] = e
		}
	}
	o := s.newObjective(perChange, func(w int, e *estimate) float64 {
		return s.price(w, e) + perShortfall*max(behind(w, e, &marks[w])-allowed, 0)
	})
	o.lasting = true
	return o
}

// bestDeal seeks, a little past the limits, the most gain on a winner for each unit that it passes them by.
func (s *search) bestDeal(winner candidate) *objective {
	// Asking for a looser limit at all counts as passing it by this much, so that a trifle is no deal.
	const perChange, asking = 0.001, 0.05
	winners := s.estimates(winner)
	o := s.newObjective(perChange, func(w int, e *estimate) float64 {
		gain, past := s.level(w, s.goal, &winners[w])-s.level(w, s.goal, e), 0.0
		for m := range measures {
			past += s.past(w, m, e, true)
		}
		return max(-gain, 0) - max(gain-nearBest, 0)*asking/(asking+past) + tieBreak*(s.price(w, e)+past)
	})
	// Failing requests is the cheapest way to look fast, so it gets the least room.
	o.lasting, o.leeway = true, [measures]float64{P99: 0.25, Cost: 0.25, Failures: 0.05, TTFT: 0.25}
	o.leeway[s.goal] = 0
	return o
}

// log returns the logarithm of a measure, so that each workload's relative gain counts the same.
func (s *search) log(w int, m Measure, value float64) float64 {
	const fewFailures = 20 // the ratio of fewer is mostly luck
	if m == Failures {
		return math.Log(max(value, 0) + fewFailures/s.workloads[w].baseline.Counted())
	}
	return math.Log(max(value, s.now[w].value[m]/1000, math.SmallestNonzeroFloat32))
}

// level is how a workload does on a goal.
func (s *search) level(w int, goal Measure, e *estimate) float64 {
	// A tail that is all extrapolation counts as this much worse than it looks.
	const distrust, tail = 0.1, 0.01
	if !s.workloads[w].tuned {
		return 0
	}
	return s.log(w, goal, e.value[goal]) + distrust*min(max(e.extrapolated-s.now[w].extrapolated, 0)/tail, 1)
}

// price is what a policy takes besides time. A call that brings no answer counts as much as an
// answer costs, since it loads a provider that is mostly failing already, and a failed request as twenty.
func (s *search) price(w int, e *estimate) float64 {
	const perFailure = 20
	price := s.log(w, Cost, e.value[Cost]) + e.attempts + perFailure*e.value[Failures]
	if !s.workloads[w].tune.Allows(routing.AllowReorder) {
		// So does each further request that leaves the first step, or a breaker that shuts a healthy route would pay for itself in cheaper answers.
		price += max(e.diverted-s.now[w].diverted, 0)
	}
	return price
}

// unit is the amount of a measure that excesses are counted in: its present value, or for failures half a point.
func (s *search) unit(w int, m Measure) float64 {
	const ofRequests, fewest = 0.005, 50
	switch {
	case m == Failures && s.goal == deadline: // however short the log, no time is worth missing the target for
		return ofRequests
	case m == Failures:
		return max(ofRequests, fewest/s.workloads[w].baseline.Counted())
	}
	return max(s.now[w].value[m], math.SmallestNonzeroFloat32)
}

// past returns by how many units a measure passes its limit. With lasting, that is in
// a bad period too, unless the current policy would not keep the limit there either.
func (s *search) past(w int, m Measure, e *estimate, lasting bool) float64 {
	load, excess := s.workloads[w], e.excess[m]
	if lasting && load.limited[m] && s.now[w].later[m] <= 0 {
		excess = max(excess, e.later[m])
	}
	if excess <= 0 || !load.limited[m] && (m != s.goal || !load.mustGain) {
		return 0
	}
	return excess / s.unit(w, m)
}

// of returns a workload's loss with its penalties.
func (o *objective) of(w int, e *estimate) float64 {
	// When limits cannot all be met, those that hold now are the last to give way.
	const unmetWeight = 0.1
	now, judged := &o.now[w], *e
	breach := o.strayed(w, &e.figures)
	for m := range measures {
		if e.figures != now.figures {
			judged.excess[m] += o.inset[w][m]
		}
		if o.hopeful {
			judged.excess[m] -= max(e.excessDoubt[m], 0)
			judged.later[m] -= max(e.laterDoubt[m], 0)
		}
		past := max(o.past(w, m, &judged, o.lasting)-o.leeway[m], 0)
		if now.excess[m] > 0 {
			past *= unmetWeight
		} else if past > 0 && o.inset[w][m] > 0 {
			past++ // what has missed a confirmation would miss it again, however little it is past the limit
		}
		breach += past
	}
	return figure.Or(o.loss(w, e)+o.penalty*breach+barred*max(e.unvouched, 0), barred)
}

// strayed returns by how many units a policy sends traffic where it may not go: to routes that the
// log never saw answer, past the first step without consent, or by new weights into a quota.
func (s *search) strayed(w int, f *figures) float64 {
	// Beyond this many more of the requests, a hair-trigger breaker or an early hedge amounts to another primary route.
	const mostDiverted = 0.2
	const luck, fewRefused = 3, 0.001 // attempts; of the requests
	load, now := s.workloads[w], &s.now[w]
	few := luck / load.baseline.Counted()
	attempts := max(f.unseen-now.unseen-few, 0)
	if mayReweigh(load.tune) {
		attempts += max(f.refused-now.refused-max(few, fewRefused), 0)
	}
	if load.tune.Allows(routing.AllowReorder) {
		return attempts / s.unit(w, Failures)
	}
	return attempts/s.unit(w, Failures) + max(f.diverted-now.diverted-mostDiverted, 0)
}

// charge is the loss of having a knob at a rung: a line for a reviewer to read.
func (o *objective) charge(knob int, rung byte) float64 {
	// A value moves into the user's bounds unless that costs much or breaks a limit, and a round one reads better.
	const outOfBounds, unround = 0.2, 1.25
	switch k := &o.knobs[knob]; {
	case int(rung) == k.current && k.outOfBounds:
		return outOfBounds
	case int(rung) == k.current || k.key == deadlineKey:
		return 0
	case o.safety.bans(knob, int(rung)):
		return barred
	case k.stride == byRatio && !isRound(k.values[rung]):
		return unround * o.perChange
	}
	return o.perChange
}

// losses returns each workload's loss under a candidate, and their sum with the charges.
func (o *objective) losses(c candidate) (byWorkload []float64, total float64) {
	estimates := o.estimates(c)
	for w := range o.workloads {
		loss := 2.0 * barred
		if estimates != nil && !o.safety.refused(w, c) {
			loss = o.of(w, &estimates[w])
		}
		byWorkload, total = append(byWorkload, loss), total+loss
	}
	for i := range o.knobs {
		total += o.charge(i, c[i])
	}
	return byWorkload, total
}

func (o *objective) total(c candidate) float64 {
	_, total := o.losses(c)
	return total
}
