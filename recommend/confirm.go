package recommend

import (
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
)

// slack is how much less of a margin an assessed point needs than the search aims for.
const slack = 0.1

// settlingWork is the work after which mending a near miss is given up. Climbing from inside gets half as much.
const settlingWork = 2.4e8

// settle fits a point to the limits. Each round assesses it on the whole log, which
// shows how far the trial is out, and takes one step with that corrected.
func (t *trial) settle(a *aim, p point, rounds int) *verdict {
	// Firmness grows slowly, so that a near miss is mended where it stands and not given up for a far worse policy.
	const firmer = 1.6
	a.firmness = hard / 2
	margin := a.margin - slack
	t.assess(t.origin())
	hoped, until := t.worth(a, t.assess(p)), t.spent+settlingWork
	for round := 0; ; round++ {
		kept := t.breach(a, t.assess(p), margin) == 0
		if t.learn(); round >= rounds && kept || round == 2*rounds+1 || round > rounds && !t.within(until) {
			break
		}
		strides := 0.5
		if !kept {
			strides, a.firmness = 1, firmer*a.firmness
			clear(t.idle)
			t.aimInside(a, t.assess(p))
		}
		next := t.step(a, p, strides)
		if next == p && kept {
			break
		}
		p = next
	}
	t.salvage(a, p, margin)
	// When the best that keeps the limits gets under half of what was hoped for, look again from inside them.
	if best := t.bestAssessed(a, margin); hoped < 0 && t.worth(a, best) > hoped/2 {
		t.fromInside(a, best.point, 2*rounds)
	}
	t.learn()
	a.firmness, a.inset = hard, nil
	best := t.bestAssessed(a, margin)
	// A far better point that has only the bare margin is worth putting to the confirmation.
	const farBetter = 0.03
	if bare := t.bestAssessed(a, margin-slack); t.worth(a, bare) < t.worth(a, best)-farBetter {
		best, margin = bare, margin-slack
	}
	return t.prune(a, t.pick(a, margin, best, t.assess(t.shorten(a, best.point))), margin)
}

// aimInside moves the search's bounds in by about half of each miss. The best of many
// estimates is usually too good, so a search that aims at a bound keeps missing it.
func (t *tuner) aimInside(a *aim, missed *verdict) {
	if a.inset == nil {
		a.inset = make([][measures]float64, len(t.workloads))
	}
	for w, load := range t.workloads {
		for m, worst := range t.worst(w, missed.outlooks[w], a.margin) {
			if over := worst - a.bounds[w][m]; over > 0 && load.now[m] <= a.bounds[w][m] {
				a.inset[w][m] += min(over, missed.outlooks[w].half[m])/2 + missed.outlooks[w].half[m]/10
			}
		}
	}
}

// fromInside climbs from a point that keeps the limits, with bounds that no gain pays for passing.
func (t *trial) fromInside(a *aim, p point, steps int) {
	a = &aim{goal: a.goal, bounds: a.bounds, margin: a.margin - slack, firmness: unbending}
	t.scout.learn()
	p = t.scout.bestSeen(a, p)
	until := t.spent + settlingWork/2
	for step := 0; step < steps && t.within(until); step++ {
		clear(t.idle)
		p = t.scout.step(a, p, 1)
		t.assess(p)
		t.scout.learn()
	}
	t.assess(p)
}

// bestAssessed returns the best of the assessed points that may be recommended.
func (t *tuner) bestAssessed(a *aim, margin float64) *verdict {
	verdicts := slices.Clone(t.assessing.order)
	for {
		best := t.pick(a, margin, verdicts...)
		if best.point == t.origin() || t.protects(best.point) && t.survives(a, best.point) {
			return best
		}
		verdicts = slices.DeleteFunc(verdicts, func(v *verdict) bool { return v == best })
	}
}

// salvage keeps one workload that misses its limits from costing the others their gains. It takes the shared
// knobs as the last point has them, or as they are now, and gives each workload the best of its own that was assessed.
func (t *tuner) salvage(a *aim, last point, margin float64) {
	if len(t.workloads) == 1 {
		return
	}
	mix := func(p point) (kept bool) {
		const tries = 3
		for range tries {
			mixed := p
			for w := range t.workloads {
				mixed = mixed.from(t.bestFor(w, a, margin, p), t.owned[w])
			}
			if t.breach(a, t.assess(t.tidy(mixed)), margin) == 0 {
				return true
			}
		}
		return false
	}
	if !mix(last) {
		mix(last.from(t.origin(), t.owned[len(t.workloads)]))
	}
}

// bestFor returns the assessed point that is best for one workload, among those with the same
// shared knobs as p. If none keeps its limits, that is p, and after p the current policy.
func (t *tuner) bestFor(w int, a *aim, margin float64, p point) point {
	best, least, tried := t.origin(), 0.0, false
	for _, v := range t.assessing.order {
		if v.point.from(p, t.owned[len(t.workloads)]) != v.point {
			continue
		}
		tried = tried || v.point.from(p, t.owned[w]) == v.point
		if worth := t.workloads[w].progress(a.goal, v.outlooks[w].value[a.goal]); worth < least && t.breachIn(w, a, v, margin) == 0 {
			best, least = v.point, worth
		}
	}
	if !tried {
		return p
	}
	return best
}

// confirm settles a point and then judges it in histories that played no part in the search.
// If it misses a limit there, it is settled again with a wider margin.
func (t *trial) confirm(a *aim, p point, rounds int) *verdict {
	const tries, widening = 3, 0.3
	seen := []*verdict{t.confirming.judge(t.origin())}
	for range tries {
		settled := t.settle(a, p, rounds)
		v := t.confirming.judge(settled.point)
		if t.gains(a, v) || t.breach(a, seen[0], 1) > 0 {
			seen = append(seen, v)
		}
		if t.breach(a, v, 1) == 0 || t.breach(a, settled, 1) > 0 {
			break
		}
		p, rounds, a.margin = settled.point, 0, a.margin+widening
	}
	return t.pick(a, 1, seen...)
}

// gains reports whether some workload is shown to do better on the goal, or a value has come into its bounds.
func (t *tuner) gains(a *aim, v *verdict) bool {
	if t.charge(v.point) < t.charge(t.origin()) {
		return true
	}
	for w := range t.workloads {
		if t.change(v, w, a.goal).High < 0 {
			return true
		}
	}
	return false
}

// survives reports whether a point holds up on the requests that exploring did not see. A quarter of
// a log may lack the incidents that a policy is for, so it may lose there, but by less than it gains in all.
func (t *tuner) survives(a *aim, p point) bool {
	const tolerance = 0.01
	if t.heldOut == nil {
		return true
	}
	v, whole := t.heldOut.judge(p), t.assess(p)
	var loss, gain float64
	for i, w := range t.workloads {
		loss += figure.Or(w.progress(a.goal, w.now[a.goal]+t.change(v, i, a.goal).Low), 0)
		gain -= w.progress(a.goal, whole.outlooks[i].value[a.goal])
	}
	return loss <= max(gain, tolerance)
}
