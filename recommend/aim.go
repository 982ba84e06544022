package recommend

import (
	"math"
	"slices"
)

// aim is what a search is after: the least of one measure, within bounds on all three.
type aim struct {
	goal    Measure
	targets []target // like the tuner's workloads
	// firmness scales the penalty for passing a bound. A search starts soft, so that it
	// can cross forbidden ground, and ends so firm that no gain pays for it.
	firmness float64
}

// The stages of firmness.
const (
	soft = 0.3
	firm = 1.0
	hard = 30.0
)

// target is one workload's bounds, and what has been learnt about keeping them.
type target struct {
	bound [measures]float64
	// allowance turns a trial's estimate into the worst that the whole log is likely to give.
	// It was measured on a policy with this many novel attempts per request.
	allowance [measures]float64
	novel     float64
}

func (t *tuner) aimAt(goal Measure, limits Limits) *aim {
	a := &aim{goal: goal, firmness: firm}
	for _, w := range t.workloads {
		a.targets = append(a.targets, target{bound: [measures]float64{
			P99:      limits.P99.Resolve(w.now[P99]),
			Cost:     limits.Cost.Resolve(w.now[Cost]),
			Failures: w.now[Failures] + ((1 - w.now[Failures]) - limits.Accepted.Resolve(1-w.now[Failures])),
		}})
	}
	return a
}

// toward returns a copy of a with another goal.
func (a *aim) toward(goal Measure) *aim {
	return &aim{goal: goal, targets: slices.Clone(a.targets), firmness: firm}
}

// estimate carries a standing from a trial over to the whole log, by its change on the current policy's.
func (t *trial) estimate(w int, s *standing) (values [measures]float64) {
	now, was := &t.workloads[w].now, &t.current[w].value
	for m := range measures {
		switch {
		case math.IsNaN(was[m]) || s.value[m] == was[m]: // the trial holds too little of the workload to tell
			values[m] = now[m]
		case m == Failures || was[m] == 0:
			values[m] = now[m] + (s.value[m] - was[m])
		default:
			values[m] = now[m] * (s.value[m] / was[m])
		}
	}
	return values
}

// novelty is how many more attempts per request than now the log does not hold. It is never quite zero.
func (t *trial) novelty(w int, s *standing) float64 {
	const few = 20
	return max(orElse(s.novel-t.current[w].novel, 0), 0) + few/t.workloads[w].requests
}

// merit scores one workload's standing. Less is better, and 0.01 is about 1% of the goal.
func (a *aim) merit(t *trial, w int, s *standing) float64 {
	// A tail that is all extrapolation counts as this much worse than it looks.
	const distrust, tail = 0.1, 0.01
	values, target := t.estimate(w, s), &a.targets[w]
	worst := values
	if s.value != t.current[w].value && target.novel > 0 {
		// Doubt grows with the attempts that had to be drawn, as the root of their number.
		doubt := min(math.Sqrt(t.novelty(w, s)/target.novel), 2)
		for m := range measures {
			worst[m] += doubt * target.allowance[m]
		}
	}
	more := orElse(s.extrapolated-t.current[w].extrapolated, 0)
	merit := t.workloads[w].progress(a.goal, values[a.goal]) + t.workloads[w].waste(s.failed, t.current[w].failed) + distrust*min(max(more, 0)/tail, 1) +
		a.firmness*(t.workloads[w].excess(worst, target.bound)+t.workloads[w].strayed(s.unseen-t.current[w].unseen, s.diverted-t.current[w].diverted))
	return orElse(merit, math.Inf(1))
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
	penalty := penalties[Failures] * max(orElse(unseen, 0)-luck/w.requests, 0)
	if !w.mayReorder {
		penalty += penalties[Cost] * max(orElse(diverted, 0)-mostDiverted, 0)
	}
	return penalty
}
