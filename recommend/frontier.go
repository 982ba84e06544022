package recommend

import (
	"fmt"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/sim/experiment"
)

// The budgets of the lesser searches, as shares of that for the winner.
const (
	otherGoalShare  = 0.15
	pastLimitShare  = 0.05
	fullEngineShare = 0.5
)

// tunePart finds a part's winner and its alternatives, and adds them to the result.
func (a *adviser) tunePart(source model.Source, workloads []workload, budget float64) {
	t := a.newTuner(source, a.space, workloads)
	goal := t.aimAt(a.Minimize, a.Limits)
	best := t.winners(goal, budget)
	winner := best[a.Minimize]
	a.chosen = a.chosen.from(winner.point, t.free)
	for w := range workloads {
		a.result.Workloads[workloads[w].name] = a.outcome(t, goal, winner, w)
	}
	a.result.Changes = append(a.result.Changes, t.changes(a.Minimize, winner)...)
	for m, v := range best {
		a.others[m] = a.others[m].from(v.point, t.free)
		for w := range workloads {
			a.offer(t, w, Option{Kind: bestAt[m]}, v, winner)
		}
	}
	if len(t.free) > 0 {
		a.lookPastLimits(t, goal, winner.point, pastLimitShare*budget)
	}
	a.result.Tried += len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.rough.order, t.broad.order, t.fine.order)))))
	a.result.Sampled = a.result.Sampled || len(source.Traffic().Arrivals) > fineRequests
	if a.result.Gateway != "" {
		a.tryFullEngine(t, source, winner, fullEngineShare*budget)
	}
}

// winners returns the best point within the limits for each goal. Most of the work goes to the aim's own.
func (t *tuner) winners(a *aim, budget float64) (best [measures]*verdict) {
	winner := t.confirming.judge(t.origin())
	if len(t.free) > 0 {
		winner = t.win(a, budget)
	}
	found := []*verdict{winner}
	for m := range measures {
		if m != a.goal && len(t.free) > 0 && t.breach(a, winner, 1) == 0 {
			other := a.toward(m)
			p := t.pursue(other, winner.point, otherGoalShare*budget)
			found = append(found, t.fine.confirm(other, p, 0))
		}
	}
	for m := range measures {
		best[m] = t.pick(a.toward(m), 1, found...)
	}
	return best
}

func (a *adviser) outcome(t *tuner, goal *aim, v *verdict, w int) *Outcome {
	load := &t.workloads[w]
	o := &Outcome{Tuned: load.tuned, Priced: load.priced, Stress: t.stressChecks(v.point, w), Cloud: t.cloud(goal, w), Outcome: *a.experiment.Outcome(load.name, a.baseline, v.forecast[w])}
	if v.point != t.origin() {
		o.DoubtStandIn(load.name)
	}
	verdicts := a.Limits.Check(o.Contrast, load.figure(Cost), figure.Tail)
	for m, worst := range t.worst(w, v.outlooks[w], 1) {
		m, kept := Measure(m), verdicts[m].Verdict == figure.Pass
		// A limit that is left out is the current figure itself, not a gate's "no real regression".
		if !m.limit(a.Limits).Given() {
			kept = worst <= goal.bounds[w][m]
		}
		kept = kept || math.IsNaN(load.now[m])
		check := LimitCheck{Measure: m, Given: verdicts[m].Limit, Bound: figure.Number(m.shown(goal.bounds[w][m])), Worst: figure.Number(m.shown(worst)), Kept: kept}
		check.Binds = !check.Kept
		o.Limits, a.result.LimitsMet = append(o.Limits, check), a.result.LimitsMet && check.Kept
	}
	if t.heldOut != nil && v.point != t.origin() {
		if held := t.heldOut.judge(v.point); held.current[w] != load.forecast {
			name := load.figure(goal.goal)
			o.HeldOut = &HeldOut{Current: *held.current[w].At(name), Difference: *held.difference[w].At(name)}
		}
	}
	return o
}

// cloud returns one workload's cost and p99 under the policies tried that could have been
// recommended had those two been free: they keep its other limit, and all of the other workloads'.
func (t *tuner) cloud(a *aim, w int) (points [][2]float64) {
	free := a.toward(a.goal)
	free.bounds[w][P99], free.bounds[w][Cost] = off, off
	t.broad.learn()
	for _, p := range t.broad.order {
		r, breach := t.broad.readings[p], 0.0
		for i := range r {
			breach += free.breach(t.broad, i, &r[i], t.broad.outlook(i, &r[i]))
		}
		if r != nil && breach == 0 {
			values := t.broad.outlook(w, &r[w]).value
			points = append(points, [2]float64{values[Cost], values[P99]})
		}
	}
	return points
}

// offer adds a verdict to a workload's frontier. The winner's must be from the same histories.
func (a *adviser) offer(t *tuner, w int, o Option, v, winner *verdict) {
	const month, shortest = 30 * 24, 1 // hours
	o.Figures, o.Difference = v.forecast[w].Set, experiment.Difference(winner.forecast[w], v.forecast[w])
	o.MonthlyUSD = figure.Number(math.Round(100*o.Difference.TotalCost.Value*figure.Ratio(month, a.hours)) / 100)
	if a.hours < shortest {
		o.MonthlyUSD = figure.Number(math.NaN())
	}
	o.Settings = []Edit{}
	for _, i := range t.free {
		if k := &t.knobs[i]; int(v.point[i]) != k.current && slices.Contains(t.actsOn[i], w) {
			o.Settings = append(o.Settings, k.edit(int(v.point[i])))
		}
	}
	outcome := a.result.Workloads[t.workloads[w].name]
	outcome.Frontier = append(outcome.Frontier, o)
}

// loosenings are the steps by which each limit is eased to see what that buys: shares of the
// current p99 or cost, and shares of the requests for failures.
var loosenings = [measures][]float64{P99: {0.25}, Cost: {0.1, 0.5}, Failures: {0.0005}}

// lookPastLimits eases each limit in turn, and offers what is then shown to be better.
func (a *adviser) lookPastLimits(t *tuner, goal *aim, chosen point, budget float64) {
	const worthMention = 0.01
	winner := t.assess(chosen)
	for m := range measures {
		if m == goal.goal {
			continue
		}
		from, previous := chosen, slices.Repeat([]*verdict{winner}, len(t.workloads))
		for _, by := range loosenings[m][:min(t.scaled(2), len(loosenings[m]))] {
			loose := goal.toward(goal.goal)
			for w, load := range t.workloads {
				loose.bounds[w][m] += by * load.unit(m)
			}
			v := t.assess(t.pursue(loose, from, budget))
			for w, load := range t.workloads {
				gain := load.progress(goal.goal, previous[w].outlooks[w].value[goal.goal]) - load.progress(goal.goal, v.outlooks[w].value[goal.goal])
				difference := experiment.Difference(previous[w].forecast[w], v.forecast[w])
				shown := !difference.At(load.figure(goal.goal)).Holds(0)
				if past := t.worst(w, v.outlooks[w], 1)[m] > goal.bounds[w][m]; past && t.breachIn(w, loose, v, 0) == 0 && shown && gain > worthMention {
					a.offer(t, w, Option{Kind: PastLimit, Loosened: &m, Limit: load.limitText(m, loose.bounds[w][m])}, v, winner)
					a.result.Workloads[load.name].Limits[m].Binds, previous[w] = true, v
				}
			}
			from = v.point
		}
	}
}

// limitText writes a bound as a change on the present value, the way [figure.ParseLimit] reads it.
func (w *workload) limitText(m Measure, bound float64) string {
	change := (bound - w.now[m]) / w.unit(m)
	if m == Failures {
		return fmt.Sprintf("%+g", math.Round(-change*1e5)/1e5)
	}
	return fmt.Sprintf("%+.0f%%", 100*change)
}

func (t *tuner) stressChecks(p point, w int) (checks []StressCheck) {
	routes := routesOf(&t.baseline.Workloads[t.workloads[w].index])
	for _, route := range routes {
		for _, kind := range faults {
			i := slices.IndexFunc(t.ordeals, func(o ordeal) bool { return o.route == route && o.kind == kind })
			if r := t.ordeals[i].at(p); r != nil && !math.IsNaN(r[w].value[Failures]) {
				checks = append(checks, StressCheck{route, kind, figure.Number(1 - t.ordeals[i].current[w].value[Failures]), figure.Number(1 - r[w].value[Failures])})
			}
		}
	}
	return checks
}
