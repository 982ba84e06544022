package recommend

import (
	"cmp"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// The round of each stage's runs. No two share a history, and the confirmation takes those that a
// simulation with the same seed would, so the two agree.
const (
	confirmingRound = iota
	roughRound
	fineRound
	assessingRound
	heldOutRound
	stressRound
	broadRound
)

func (s *search) runs(round, histories int, spans []sim.Span) experiment.Runs {
	return experiment.Runs{Seed: s.experiment.Runs.Seed, Round: round, Histories: histories, Spans: spans}
}

// verdict is a point's forecast for each of a tuner's workloads, beside the current policy's in the same histories.
type verdict struct {
	point             point
	forecast, current []*experiment.Forecast
	difference        []figure.Set
	outlooks          []outlook
}

// panel predicts with intervals, and remembers what it has predicted.
type panel struct {
	*tuner
	runs     experiment.Runs
	current  []*experiment.Forecast
	verdicts map[point]*verdict
	order    []*verdict
}

func (t *tuner) newPanel(runs experiment.Runs) *panel {
	return &panel{tuner: t, runs: runs, verdicts: map[point]*verdict{}}
}

func (p *panel) judge(at point) *verdict {
	if v := p.verdicts[at]; v != nil {
		return v
	}
	if p.current == nil {
		p.current = p.predict(p.baseline)
	}
	v := &verdict{point: at, forecast: p.current, current: p.current}
	if policy, err := p.deployed(at); err == nil && policy.Hash() != p.baseline.Hash() {
		v.forecast = p.predict(policy)
	}
	for w := range v.forecast {
		v.difference = append(v.difference, experiment.Difference(v.current[w], v.forecast[w]))
		v.outlooks = append(v.outlooks, p.outlookOf(v, w))
	}
	p.verdicts[at], p.order = v, append(p.order, v)
	return v
}

// predict returns a forecast for each workload. For one that the spans miss, it gives the current one of the whole log.
func (p *panel) predict(policy *routing.Policy) (forecasts []*experiment.Forecast) {
	predictions, err := experiment.Predict(p.ctx, p.replayer, p.runs, policy)
	must(err)
	for _, w := range p.workloads {
		forecasts = append(forecasts, cmp.Or(predictions[0][w.name], w.forecast))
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
		if own := v.forecast[w].At(t.workloads[w].figure(m)); m.limit(t.limits).Absolute() {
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

func (t *tuner) unseenAttempts(f *experiment.Forecast) (perRequest float64) {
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
