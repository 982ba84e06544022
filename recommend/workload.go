package recommend

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// workload is one of the policy's workloads whose limits a replay can check.
type workload struct {
	name string
	// index is its place in the policy, and tally in a replay's result.
	index, tally int
	// routes are those of its chain, by their index in the traffic. No knob adds one.
	routes []int
	// baseline is its forecast under the current policy.
	baseline *experiment.Forecast
	tune     routing.Tune
	scale    scale
	// tuned is unset when the log shows too little to tune it on. Its limits hold all the same.
	tuned bool

	limits figure.Limits
	// limited marks the measures that have a constraint.
	limited [measures]bool
	// mustGain is set when the goal has no limit of the user's, and so may not get worse at all.
	mustGain bool
	// luck widens the interval of its accepted rate on each side.
	luck float64
	// metUnpriced is set once a candidate is ruled out for calling a route that has no price.
	metUnpriced atomic.Bool
}

// workloadsOf lists the current policy's workloads that have requests, and whose log a replay gives back.
func workloadsOf(e *experiment.Experiment, limitsOf func(workload string) figure.Limits) (workloads []*workload, err error) {
	hours := e.Model.Traffic().Hours()
	for tally, name := range e.Replayer.Workloads() {
		f, index := e.Baseline[name], e.Log.Current.WorkloadIndex(name)
		if f == nil || index < 0 || len(e.Checks[name].Mismatches) > 0 {
			continue
		}
		rules := &e.Log.Current.Workloads[index]
		w := &workload{name: name, index: index, tally: tally, baseline: f, tune: rules.Tune, scale: scaleOf(f, rules.Contract, hours), limits: limitsOf(name)}
		if w.limits.Cost.Absolute() && !w.priced() && w.answers() > 0 {
			return nil, fmt.Errorf("--max-cost %s: workload %q has no known cost; give its routes prices, or use a change such as +10%%, which then bounds attempts per request", w.limits.Cost, name)
		}
		for m := range measures {
			w.limited[m] = w.has(m) && w.limit(m).Given()
		}
		workloads = append(workloads, w)
	}
	return workloads, nil
}

func (w *workload) answers() float64 { return w.baseline.Counted() * w.baseline.AcceptedRate.Value }

// priced is false when attempts per request stand in for cost.
func (w *workload) priced() bool { return w.baseline.CostPerAccepted.Known() }

func (w *workload) figure(m Measure) figure.Name { return m.figure(w.priced()) }

// has reports whether a measure is known under the current policy.
func (w *workload) has(m Measure) bool { return w.baseline.At(w.figure(m)).Known() }

func (w *workload) limit(m Measure) figure.Limit { return *w.limits.On(m.figure(true)) }

// check holds a measure against its limit, as compare does.
func (w *workload) check(o *experiment.Outcome, m Measure) figure.Check {
	return w.limits.Check(func(n figure.Name) figure.Contrast {
		c := o.Contrast(n)
		if n == figure.AcceptedRate {
			c.Widen(w.luck)
		}
		return c
	}, w.figure(Cost), figure.Tail)[m]
}

// misses reports whether a measure has a limit that it is not shown to keep.
func (w *workload) misses(o *experiment.Outcome, m Measure) bool {
	return w.limited[m] && w.check(o, m).Verdict != figure.Pass
}

func (w *workload) missesAny(o *experiment.Outcome) bool {
	return slices.ContainsFunc([]Measure{P99, Cost, Failures, TTFT}, func(m Measure) bool { return w.misses(o, m) })
}

// mayReweigh reports whether the user has agreed to other weights within a group.
func mayReweigh(t routing.Tune) bool {
	return t.Allows(routing.AllowWeights) || t.Allows(routing.AllowReorder)
}

// scale is what a ladder needs to know of a workload. Times are quantiles of its accepted latency, in seconds.
type scale struct {
	p50, p90, p99, p999 float64
	// firstP50 and firstP99 are times to the first token; NaN when nothing streams.
	firstP50, firstP99 float64
	// deadline is the time that a request has, or off.
	deadline float64
	// hourlyUSD is the mean spend of an hour; NaN when unknown.
	hourlyUSD float64
}

func scaleOf(f *experiment.Forecast, contract routing.Contract, hours float64) scale {
	at := func(q float64) float64 { return math.Max(f.AcceptedLatency.Quantile(q), 1) / 1000 }
	s := scale{
		p50: at(0.5), p90: at(0.9), p99: at(0.99), p999: at(0.999), firstP50: f.TTFTP50.Value / 1000, firstP99: f.TTFTP99.Value / 1000,
		deadline: off, hourlyUSD: figure.Ratio(f.TotalCost.Value, hours),
	}
	if contract.Deadline > 0 {
		s.deadline = (contract.Deadline - contract.Reserve).Seconds()
	}
	return s
}
