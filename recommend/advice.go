package recommend

import (
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/sim/experiment"
)

// advice is the policies that one search found, on their way into a result.
type advice struct {
	*search
	config *gateway.Config
	result *Result

	recommended candidate
	// options holds the other policies that get a file.
	options []option
}

// option is a confirmed candidate. Its search is the advice's own, unless it has settings that a gateway lacks.
type option struct {
	kind OptionKind
	*search
	candidate
}

// find searches for every objective, and only then confirms, so that each winner gains from all the searches.
func (a *advice) find() {
	speed := P99
	if a.goal == TTFT {
		speed = TTFT
	}
	kinds := []OptionKind{Fastest, Cheapest, MostReliable}
	goals, objectives := []Measure{speed, Cost, Failures}, map[Measure]*objective{}
	for _, m := range goals {
		objectives[m] = a.least(m)
	}
	best, deal := objectives[a.goal], (*objective)(nil)
	thrifty := best
	if len(a.knobs) > 0 {
		starts, lesser := guessedStarts, lesserSteps
		if a.crowded() || a.subset.heavy {
			starts, lesser = 1, 1
		}
		best.explore(starts)
		best.improve(goalSteps)
		lasting := a.lastingBest()
		if a.periods != nil {
			lasting.retreat(best.winnerSoFar(), lesser)
			lasting.improve(lastingSteps)
		}
		thrifty = a.thriftiest(best.winnerSoFar(), lasting.winnerSoFar())
		thrifty.improve(thriftSteps)
		for _, m := range goals {
			if m != a.goal {
				objectives[m].improve(lesser)
			}
		}
		deal = a.bestDeal(thrifty.winnerSoFar())
		deal.improve(lesser)
		thrifty = a.thriftiest(best.winner(), lasting.winner()) // the later searches may have found better
	}
	a.recommended = thrifty.prune(thrifty.confirm())
	for i, m := range goals {
		c := objectives[m].confirm()
		if m == a.goal {
			c = best.noWorseThan(a.recommended, c)
		}
		a.options = append(a.options, option{kinds[i], a.search, c})
	}
	if deal != nil {
		a.options = append(a.options, option{PastLimit, a.search, deal.winner()})
	}
	if a.result.Gateway != "" {
		a.options = append(a.options, a.fullEngine())
	}
}

// fullEngine goes on from a gateway's best with every knob of a hindcast policy, within the same limits.
func (a *advice) fullEngine() option {
	start, err := a.build(a.recommended)
	if a.failed(err) {
		start = a.policy
	}
	s := a.newSearch(newPolicySpace(newSpace(start, a.workloads, a.config.Inner)))
	s.guard(nil)
	best := s.least(a.goal)
	best.improve(goalSteps)
	return option{FullEngine, s, best.confirm()}
}

// describe fills in the result.
func (a *advice) describe() {
	r, stress, clouds := a.result, a.stressChecks(a.recommended), a.clouds()
	for i, confirmed := range a.outcomes(a.recommended) {
		w := a.workloads[i]
		o := &Outcome{Outcome: *confirmed, Tuned: w.tuned, Priced: w.priced(), LacksPrice: w.metUnpriced.Load(), Stress: stress[i], Cloud: clouds[i]}
		if len(a.editsFor(w, a.recommended)) > 0 {
			o.DoubtStandIn(w.name)
		}
		o.Limits = w.limitChecks(&o.Outcome)
		for m := range o.Limits {
			l := &o.Limits[m]
			if raced := a.estimates(a.recommended); raced != nil && a.before[w.name] != nil && w.limited[m] {
				l.Lasts = new(raced[i].later[m] <= 0)
			}
			r.LimitsMet = r.LimitsMet && l.Kept
		}
		r.Workloads[w.name] = o
	}
	a.options = slices.DeleteFunc(a.options, func(o option) bool { return !a.offer(o) })
	r.Changes = append(r.Changes, a.changes(a.recommended)...)
	r.MonthlyCost = a.monthlyCost()
	r.Tried, r.Sampled = len(a.sampled.order), a.subset.partial

	var strays []string
	for i, k := range a.knobs {
		if k.outOfBounds && int(a.recommended[i]) == k.current && a.matters(a.recommended, i) {
			strays = append(strays, k.name)
		}
	}
	r.warn("left outside the bounds under tune, since no value within them is shown to do as well", strays)
	r.warn("left alone, since they also act on workloads that could not be checked on this log", slices.Compact(a.withheld))
}

// limitChecks holds an outcome against the workload's limits. A limit on first-token time without any such times makes it inconclusive.
func (w *workload) limitChecks(o *experiment.Outcome) (checks []LimitCheck) {
	for m := range measures {
		if m == TTFT && !w.limit(m).Given() {
			continue
		}
		check := w.check(o, m)
		if m == TTFT && !w.has(m) {
			o.Doubt("The log has no first-token times for " + w.name + ", so its limit on them cannot be checked. Give that limit only to streamed workloads, with --slo.")
		}
		worst := m.shown(check.Baseline.Value) + m.worsening(check.Difference).High
		if w.limit(m).Absolute() {
			worst = max(m.shown(check.Candidate.Low), m.shown(check.Candidate.High))
		}
		missed := w.misses(o, m)
		if !w.limit(m).Given() {
			// No real regression bounds the estimate as well as its interval. The bound with less room is the one that binds.
			tolerated, estimate := check.Tolerated(), m.shown(check.Candidate.Value)
			if room := m.shown(tolerated) - estimate; room < m.shown(float64(check.Bound))-worst && (room >= 0 || missed) {
				check.Bound, worst = figure.Number(tolerated), estimate
			}
		}
		checks = append(checks, LimitCheck{Measure: m, Given: check.Limit, Bound: check.Bound, Worst: figure.Number(m.shown(worst)), Kept: !missed, Binds: missed})
	}
	return checks
}

// clouds returns each workload's cost and p99 under the policies tried that could have been recommended had those two been free.
func (a *advice) clouds() [][][2]float64 {
	points := make([][][2]float64, len(a.workloads))
	for _, c := range a.sampled.order {
		for w, e := range a.estimates(c) {
			if e.unvouched == 0 && a.past(w, Failures, &e, false) == 0 && a.strayed(w, &e.figures) == 0 {
				points[w] = append(points[w], [2]float64{e.value[Cost], e.value[P99]})
			}
		}
	}
	for w := range points {
		slices.SortFunc(points[w], func(x, y [2]float64) int { return slices.Compare(x[:], y[:]) })
		points[w] = slices.Compact(points[w])
	}
	return points
}

// addContext adds what the recommended policy gets in another period, what its breakers did, and the quotas that it needs.
func (a *advice) addContext() (err error) {
	r := a.result
	p, outcomes := a.Deploy(r.Policy), map[string]*experiment.Outcome{}
	for name, o := range r.Workloads {
		outcomes[name] = &o.Outcome
	}
	next, err := a.NextPeriods(a.ctx, p, outcomes)
	if err != nil {
		return err
	}
	for name, o := range r.Workloads {
		o.NextPeriod = next[name]
	}
	if r.FallbackNeeds, err = a.FallbackNeeds(a.ctx, p); err == nil {
		r.Timeline, err = a.Timeline(p)
	}
	return err
}

// monthlyCost prices the recommended policy. A workload whose log a replay does not give back is left as it is, and adds nothing.
func (a *advice) monthlyCost() experiment.MonthlyCost {
	outcomes := map[string]*experiment.Outcome{}
	for _, w := range a.workloads {
		outcomes[w.name] = &a.result.Workloads[w.name].Outcome
	}
	cost := a.Monthly(outcomes)
	if len(outcomes) < len(a.result.Workloads) {
		cost.Baseline = figure.Number(math.NaN())
	}
	return cost
}

// monthly turns an amount on the log into one for 30 days. A log of under an hour gives none.
func (a *advice) monthly(usd float64) figure.Number {
	hours := a.Model.Traffic().Hours()
	if hours < experiment.ShortestForMonth {
		return figure.Number(math.NaN())
	}
	return figure.Number(math.Round(100*usd*price.Month.Hours()/hours) / 100)
}
