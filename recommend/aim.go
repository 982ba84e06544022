package recommend

import (
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
)

// aim is what a search is after: the least of one measure, within bounds on all three.
type aim struct {
	goal   Measure
	bounds [][measures]float64 // like the tuner's workloads
	// margin is kept to each bound, as a multiple of the 90% interval's half-width.
	margin float64
	// inset, when set, is how far inside each bound the search aims besides, after missing it.
	inset [][measures]float64
	// firmness scales the penalty for passing a bound. A search starts soft, so that it
	// can cross forbidden ground, and grows firmer for as long as it stays there.
	firmness float64
}

// The stages of firmness.
const (
	soft      = 0.3
	firm      = 1.0
	hard      = 6.0
	unbending = 100.0
)

// caution is the margin that a search keeps. The confirmation asks for 1, so a winner seldom fails it by luck.
const caution = 1.2

func (t *tuner) aimAt(goal Measure, limits figure.Limits) *aim {
	a := &aim{goal: goal, margin: caution, firmness: firm}
	for _, w := range t.workloads {
		a.bounds = append(a.bounds, [measures]float64{
			P99:  limits.P99.Resolve(w.now[P99]),
			Cost: limits.Cost.Resolve(w.now[Cost]),
			// Written as a change, so that a limit that is not given is exactly the present value.
			Failures: w.now[Failures] + ((1 - w.now[Failures]) - limits.Accepted.Resolve(1-w.now[Failures])),
		})
	}
	return a
}

// toward returns a copy of a with another goal.
func (a *aim) toward(goal Measure) *aim {
	return &aim{goal: goal, bounds: slices.Clone(a.bounds), margin: caution, firmness: firm}
}

// outlook is a workload's predicted measures, with the half-widths of their intervals.
type outlook struct{ value, half [measures]float64 }

// blur is how far past a limit that was not given an interval may reach, though never the prediction
// itself. No finite log shows a change to be exactly harmless.
func (w *workload) blur(m Measure) float64 {
	const fewRequests = 2
	return w.unit(m) * [measures]float64{P99: 0.005, Cost: 0.002, Failures: max(0.0001, fewRequests/w.requests)}[m]
}

// worst returns an outlook's measures with a margin.
func (t *tuner) worst(w int, o outlook, margin float64) [measures]float64 {
	for m := range measures {
		load, reach := &t.workloads[w], margin*o.half[m]
		if !m.limit(t.limits).Given() {
			// A prediction that moved at all keeps a little room, or the confirmation would fail it by luck.
			room := 0.0
			if o.value[m] != load.now[m] {
				room = max(reach-o.half[m], 0)
			}
			reach = max(reach-load.blur(m), room)
			if m == Failures && o.value[m]+reach > load.now[m] {
				// Under half a request is none. The confirmation draws afresh, so it allows for a request or two of luck.
				const luckyRequests, luckyShare = 2, 2e-5
				none := 0.5 / load.requests
				if margin < 1+slack/2 {
					none = max(none, min(luckyRequests/load.requests, luckyShare))
				}
				o.value[m], reach = max(o.value[m]+reach-none, load.now[m]), 0
			}
		}
		o.value[m] += reach
	}
	return o.value
}

// unit is what a change in a measure is a share of: its present value, or for failures all requests.
func (w *workload) unit(m Measure) float64 {
	if m == Failures {
		return 1
	}
	return w.now[m]
}

// merit scores one workload's standing. Less is better, and 0.01 is about 1% of the goal.
func (a *aim) merit(t *trial, w int, s *standing) float64 {
	// A tail that is all extrapolation counts as this much worse than it looks.
	const distrust, tail = 0.1, 0.01
	load, was, o := &t.workloads[w], &t.current[w], t.outlook(w, s)
	guesswork := min(max(figure.Or(s.extrapolated-was.extrapolated, 0), 0)/tail, 1)
	merit := load.progress(a.goal, o.value[a.goal]) + load.waste(s.failed, was.failed) + distrust*guesswork + a.firmness*a.breach(t, w, s, o)
	return figure.Or(merit, math.Inf(1))
}

// breach is the penalty for what a workload's standing does that it may not.
func (a *aim) breach(t *trial, w int, s *standing, o outlook) float64 {
	load, was := &t.workloads[w], &t.current[w]
	bounds := a.bounds[w]
	if a.inset != nil && s.value != was.value {
		for m := range measures {
			bounds[m] -= a.inset[w][m]
		}
	}
	return load.excess(t.worst(w, o, a.margin), bounds) + load.strayed(s.unseen-was.unseen, s.diverted-was.diverted)
}

// score is a point's merit over all workloads, with the charge for its changes.
func (a *aim) score(t *trial, p point) float64 {
	r := t.at(p)
	if r == nil {
		return math.Inf(1)
	}
	sum := t.charge(p)
	for w := range r {
		sum += a.merit(t, w, &r[w])
	}
	return sum
}

// progress is the logarithm of a measure's ratio to its present value.
func (w *workload) progress(goal Measure, value float64) float64 {
	// Failures are few, so their ratio is noisy and swings further than that of p99 or cost.
	const fewFailures, failureWeight = 20, 0.25
	switch floor := fewFailures / w.requests; {
	case !w.tuned || value == w.now[goal]:
		return 0
	case goal == Failures:
		return failureWeight * math.Log((max(value, 0)+floor)/(w.now[goal]+floor))
	case w.now[goal] == 0: // every answer was free
		return 0
	}
	return math.Log(max(value/w.now[goal], 1e-3))
}

// penalties price passing a bound: by 1% of p99 or cost, as 5% of the goal; by a
// tenth of a point of the accepted rate, as 15%. Each is more than the breach can usually buy.
var penalties = [measures]float64{P99: 5, Cost: 5, Failures: 150}

// excess is the penalty for passing the bounds, and 0 within them.
func (w *workload) excess(worst, bound [measures]float64) (sum float64) {
	// When limits cannot all be met, those that hold now are the last to give way.
	const unmetWeight = 0.1
	for m := range measures {
		over := worst[m] - bound[m]
		if math.IsNaN(over) && !math.IsNaN(w.now[m]) {
			// A figure that was known no longer is, as when a route without a price gets traffic. It keeps no limit.
			sum += penalties[m]
		}
		if !(over > 0) {
			continue
		}
		if m != Failures {
			over /= max(bound[m], worst[m]/2)
		}
		if w.now[m] > bound[m] {
			over *= unmetWeight
		}
		sum += penalties[m] * over
	}
	return sum
}

// mostDiverted is how many more of the requests may go past the first step. Beyond that, a hair-trigger
// breaker or an early hedge amounts to another primary route, and that needs consent.
const mostDiverted = 0.2

// strayed is the penalty for sending traffic where it may not go: more attempts per request than now
// to routes that the log never saw answer, or too many more requests past the first step.
func (w *workload) strayed(unseen, diverted float64) float64 {
	const luck = 3 // attempts
	penalty := penalties[Failures] * max(figure.Or(unseen, 0)-luck/w.requests, 0)
	if !w.mayReorder {
		penalty += penalties[Cost] * max(figure.Or(diverted, 0)-mostDiverted, 0)
	}
	return penalty
}
