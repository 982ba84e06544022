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
	broadHistories      = 6<<20 + 20
)

// verdict is a point's forecast for each of a tuner's workloads, beside the current policy's in the same histories.
type verdict struct {
	point             point
	forecast, current []*sim.Forecast
	difference        []figure.Set
	outlooks          []outlook
}

// panel predicts with intervals, and remembers what it has predicted.
type panel struct {
	*tuner
	options  sim.Options
	current  []*sim.Forecast
	verdicts map[point]*verdict
	order    []*verdict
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
		v.outlooks = append(v.outlooks, p.outlookOf(v, w))
	}
	p.verdicts[at], p.order = v, append(p.order, v)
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

// outlookOf reads a workload's measures from a verdict. A limit that is
// relative to the current policy needs a margin only for the change.
func (t *tuner) outlookOf(v *verdict, w int) (o outlook) {
	for m := range measures {
		d := t.change(v, w, m)
		o.value[m], o.half[m] = t.workloads[w].now[m]+d.Value, d.High-d.Value
		if own := v.forecast[w].At(t.workloads[w].figure(m)); t.limits.of(m).Absolute() && o.half[m] != 0 {
			o.half[m] = max(own.High-own.Value, own.Value-own.Low)
		}
	}
	return o
}

// diversionSlack allows for a trial seeing a little less diverted traffic than the whole log has.
const diversionSlack = 0.05

// breach is the penalty for the limits that a verdict does not keep with a margin, and 0 if it keeps all.
func (t *tuner) breach(a *aim, v *verdict, margin float64) (sum float64) {
	for w := range t.workloads {
		sum += t.breachIn(w, a, v, margin)
	}
	return sum
}

func (t *tuner) breachIn(w int, a *aim, v *verdict, margin float64) float64 {
	load := &t.workloads[w]
	return load.excess(t.worst(w, v.outlooks[w], margin), a.bounds[w]) +
		load.strayed(t.unseenAttempts(v.forecast[w])-t.unseenAttempts(v.current[w]), v.difference[w].FallbackRate.Value-diversionSlack)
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
		sum += w.progress(a.goal, v.outlooks[i].value[a.goal]) + w.waste(failedAttempts(v.forecast[i]), failedAttempts(v.current[i]))
	}
	return figure.Or(sum, math.Inf(1))
}

// pick returns the best of some verdicts: the least breach, then the best worth.
func (t *tuner) pick(a *aim, margin float64, verdicts ...*verdict) *verdict {
	return slices.MinFunc(verdicts, func(x, y *verdict) int {
		return cmp.Or(cmp.Compare(t.breach(a, x, margin), t.breach(a, y, margin)), cmp.Compare(t.worth(a, x), t.worth(a, y)))
	})
}
