package experiment

import (
	"maps"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/internal/phrase"
)

// MonthlyCost is what a change of policy adds to the bill in 30 days that are like the log.
type MonthlyCost struct {
	// Difference adds up the workloads' intervals, since their errors may all lean one way.
	Difference figure.Figure `json:"difference_usd"`
	// Baseline is the bill without the change.
	Baseline figure.Number `json:"baseline_usd"`
	// Unknown says why Difference is, if it is.
	Unknown string `json:"unknown_because,omitempty"`
}

// Spending is one workload's part in a [MonthlyCost].
type Spending struct {
	Baseline, Difference *figure.Set
	// Hours is how long the workload takes to get the requests that the totals are for.
	Hours float64
	// Doubted is set when its figures do not stand.
	Doubted bool
}

// ShortestForMonth is the hours of log that it takes to speak of a month.
const ShortestForMonth = 1

// UnknownMonthly returns a cost that is unknown for a reason.
func UnknownMonthly(because string) MonthlyCost {
	return MonthlyCost{Difference: figure.Unknown(), Baseline: figure.Number(math.NaN()), Unknown: because}
}

// Monthly adds up the workloads' spending, in a log that covers so many hours.
func Monthly(workloads map[string]Spending, hours float64) MonthlyCost {
	var m MonthlyCost
	doubted, unpriced := map[string]bool{}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(workloads)) {
		w := workloads[name]
		times := price.Month.Hours() / w.Hours
		m.Baseline += figure.Number(times * w.Baseline.TotalCost.Value)
		switch d := w.Difference.TotalCost.Times(times); {
		case w.Doubted:
			doubted[name] = true
		case d.Known():
			// A workload too small for an interval may be off by its whole bill. It must not take the others' range away.
			whole := times * w.Baseline.TotalCost.Value
			d.Low, d.High = figure.Or(d.Low, d.Value-whole), figure.Or(d.High, d.Value+whole)
			m.Difference = figure.Figure{Value: m.Difference.Value + d.Value, Low: m.Difference.Low + d.Low, High: m.Difference.High + d.High}
		case !untouched(w.Difference):
			unpriced[name] = true
		}
	}
	switch {
	case !(hours >= ShortestForMonth):
		return UnknownMonthly("the log covers less than an hour")
	case len(doubted) > 0:
		return UnknownMonthly("the figures for " + phrase.List(doubted) + " are inconclusive")
	case len(unpriced) > 0:
		return UnknownMonthly("a route of " + phrase.List(unpriced) + " has no price; give it one with --prices")
	}
	return m
}

// untouched reports whether a workload makes the same calls in every replay, and so costs the same whatever their price.
func untouched(difference *figure.Set) bool {
	none := figure.Exact(0)
	return difference.AttemptsPerRequest == none && difference.FallbackRate == none && difference.AcceptedRate == none &&
		difference.LatencyP99 == none && figure.Or(difference.FixedCost.Value, 0) == 0
}

// Monthly returns what the outcomes' change of policy costs a month.
func (e *Experiment) Monthly(outcomes map[string]*Outcome) MonthlyCost {
	if len(e.Conditions.Faults) > 0 {
		return UnknownMonthly("nothing says how often the scenario would happen")
	}
	hours, workloads := e.Model.Traffic().Hours(), map[string]Spending{}
	for name, o := range outcomes {
		workloads[name] = Spending{Baseline: &o.Baseline, Difference: &o.Difference, Hours: hours, Doubted: len(o.Inconclusive) > 0}
	}
	return Monthly(workloads, hours)
}
