package recommend

import (
	"cmp"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// Where each stage's histories start. No two stages share one, and the confirmation
// takes those that a simulation with the same seed would, so the two agree.
const (
	confirmingHistories = 0
	roughHistories      = 1 << 20
	fineHistories       = 2<<20 + 8
	assessingHistories  = 3 << 20
	heldOutHistories    = 4 << 20
	stressHistories     = 5 << 20
)

// caution is the margin that a search keeps to each limit, as a multiple of the 90% interval's
// half-width. The confirmation asks for 1, so a winner seldom fails it by luck.
const caution = 1.25

// verdict is a point's forecast for each of a tuner's workloads, beside the current policy's in the same histories.
type verdict struct {
	point             point
	forecast, current []*sim.Forecast
	difference        []figure.Set
}

// panel predicts with intervals, and remembers what it has predicted.
type panel struct {
	*tuner
	options  sim.Options
	current  []*sim.Forecast
	verdicts map[point]*verdict
}

func (t *tuner) newPanel(first, histories int, spans []sim.Span) *panel {
	return &panel{
		tuner: t, verdicts: map[point]*verdict{},
		options: sim.Options{Seed: t.seed, FirstReplication: first, Replications: histories, Spans: spans},
	}
}

func (p *panel) judge(at point) *verdict {
	if v := p.verdicts[at]; v != nil {
		return v
	}
	if p.current == nil {
		p.current = p.predict(p.baseline)
	}
	v := &verdict{point: at, forecast: p.current, current: p.current}
	if policy, err := p.build(at); err == nil && policy.Hash() != p.baseline.Hash() {
		v.forecast = p.predict(policy)
	}
	for w := range v.forecast {
		v.difference = append(v.difference, sim.Difference(v.current[w], v.forecast[w]))
	}
	p.verdicts[at] = v
	return v
}

// predict returns a forecast for each workload. For one that the spans miss, it gives the current one of the whole log.
func (p *panel) predict(policy *routing.Policy) (forecasts []*sim.Forecast) {
	predictions, err := p.replayer.Predict(p.ctx, []*routing.Policy{policy}, p.options)
	must(err)
	for _, w := range p.workloads {
		forecasts = append(forecasts, cmp.Or(predictions[0].Workload(w.name), w.forecast))
	}
	return forecasts
}

// assess judges a point on the whole log, in the histories that steer the search.
func (t *tuner) assess(p point) *verdict { return t.assessing.judge(p) }

// change returns a measure's change from the current policy. For each, less is better.
func (t *tuner) change(v *verdict, w int, m Measure) figure.Figure {
	d := *v.difference[w].At(t.workloads[w].figure(m))
	if m == Failures {
		return figure.Figure{Value: -d.Value, Low: -d.High, High: -d.Low}
	}
	return d
}

// worst returns what a workload's measures come to, with a margin of so many half-widths.
// A limit that is relative to the current policy needs a margin only for the change.
func (t *tuner) worst(v *verdict, w int, margin float64) (values [measures]float64) {
	for m := range measures {
		d := t.change(v, w, m)
		half := d.High - d.Value
		if own := v.forecast[w].At(t.workloads[w].figure(m)); t.limits.of(m).Absolute() && half != 0 {
			half = max(own.High-own.Value, own.Value-own.Low)
		}
		values[m] = t.workloads[w].now[m] + d.Value + margin*half
	}
	return values
}

// calibrate teaches an aim how far the trial's estimate of a point is from the worst that the whole log would give.
func (t *trial) calibrate(a *aim, v *verdict, margin float64) {
	for w, s := range t.at(v.point) {
		if s.value == t.current[w].value {
			continue
		}
		estimate, worst := t.estimate(w, &s), t.worst(v, w, margin)
		for m := range measures {
			a.targets[w].allowance[m] = orElse(worst[m]-estimate[m], 0)
		}
		a.targets[w].novel = t.novelty(w, &s)
	}
}

// diversionSlack allows for a trial seeing a little less diverted traffic than the whole log has.
const diversionSlack = 0.05

// breach is the penalty for the limits that a verdict does not keep with a margin, and 0 if it keeps all.
func (t *tuner) breach(a *aim, v *verdict, margin float64) (sum float64) {
	for i := range t.workloads {
		w := &t.workloads[i]
		sum += w.excess(t.worst(v, i, margin), a.targets[i].bound) +
			w.strayed(t.unseenAttempts(v.forecast[i])-t.unseenAttempts(v.current[i]), v.difference[i].FallbackRate.Value-diversionSlack)
	}
	return sum
}

func (t *tuner) unseenAttempts(f *sim.Forecast) (perRequest float64) {
	for _, route := range t.unseen {
		perRequest += float64(f.Routes[t.replayer.Traffic().Routes[route].Name].Attempts) / f.Requests
	}
	return perRequest
}

// worth is a verdict's progress toward the goal, with the charge for its changes. Less is better.
func (t *tuner) worth(a *aim, v *verdict) float64 {
	sum := t.charge(v.point)
	for i, w := range t.workloads {
		sum += w.progress(a.goal, w.now[a.goal]+t.change(v, i, a.goal).Value) + w.waste(failedAttempts(v.forecast[i]), failedAttempts(v.current[i]))
	}
	return orElse(sum, math.Inf(1))
}

// pick returns the best of some verdicts: the least breach, then the best worth.
func (t *tuner) pick(a *aim, margin float64, verdicts ...*verdict) *verdict {
	return slices.MinFunc(verdicts, func(x, y *verdict) int {
		return cmp.Or(cmp.Compare(t.breach(a, x, margin), t.breach(a, y, margin)), cmp.Compare(t.worth(a, x), t.worth(a, y)))
	})
}

// settle fits a point to the limits. Each round measures on the whole log how far the
// trial is out, and takes one step with that corrected.
func (t *trial) settle(a *aim, p point, margin float64, rounds int) *verdict {
	const extraRounds, slack = 3, 0.15
	a.firmness = hard
	seen := []*verdict{t.assess(t.origin())}
	for round := 0; ; round++ {
		v := t.assess(p)
		seen = append(seen, v)
		kept := t.breach(a, v, margin-slack) == 0
		if round >= rounds && kept || round == rounds+extraRounds {
			break
		}
		t.calibrate(a, v, margin+slack*float64(max(round-rounds, 0)))
		next := t.step(a, p, 0.5)
		if next == p && kept {
			break
		}
		p = next
	}
	best := t.pick(a, margin-slack, seen...)
	t.calibrate(a, best, margin-slack)
	return t.prune(a, t.pick(a, margin-slack, best, t.assess(t.shorten(a, best.point))), margin-slack)
}

// confirm settles a point and then judges it in histories that played no part in the search.
// If it misses a limit there, it is settled again with a wider margin.
func (t *trial) confirm(a *aim, p point, rounds int) *verdict {
	const tries, widening = 3, 0.35
	seen := []*verdict{t.confirming.judge(t.origin())}
	for try := range tries {
		margin := caution + widening*float64(try)
		settled := t.settle(a, p, margin, rounds)
		v := t.confirming.judge(settled.point)
		if t.gains(a, v) || t.breach(a, seen[0], 1) > 0 {
			seen = append(seen, v)
		}
		if t.breach(a, v, 1) == 0 || t.breach(a, settled, 1) > 0 {
			break
		}
		p, rounds = settled.point, 0
	}
	return t.pick(a, 1, seen...)
}

// gains reports whether some workload is shown to do better on the goal.
func (t *tuner) gains(a *aim, v *verdict) bool {
	for w := range t.workloads {
		if t.change(v, w, a.goal).High < 0 {
			return true
		}
	}
	return false
}

// survives reports whether a point is no worse, on the goal, on the requests that the search has not seen.
func (t *tuner) survives(a *aim, p point) bool {
	const tolerance = 0.01
	if t.heldOut == nil {
		return true
	}
	v := t.heldOut.judge(p)
	var sum float64
	for i, w := range t.workloads {
		sum += orElse(w.progress(a.goal, w.now[a.goal]+t.change(v, i, a.goal).Low), 0)
	}
	return sum <= tolerance
}
