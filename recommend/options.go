package recommend

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/experiment"
)

// offer adds an option to each workload's frontier, and reports whether it gets a file. One past the limits does only if it is shown to gain.
func (a *advice) offer(o option) (offered bool) {
	template := Option{Kind: o.kind}
	if o.kind == PastLimit && !a.loosen(o.candidate, &template) {
		return false
	}
	for w, outcome := range o.outcomes(o.candidate) {
		load, recommended, option := a.workloads[w], a.result.Workloads[a.workloads[w].name], template
		option.Figures, option.Difference = outcome.Set, experiment.Difference(&recommended.Forecast, &outcome.Forecast)
		option.MonthlyUSD, option.Settings = a.monthly(option.Difference.TotalCost.Value), o.editsFor(load, o.candidate)
		if option.Instead = option.Settings; o.kind != FullEngine { // that search starts from the recommended policy
			option.Instead = editsBetween(a.editsFor(load, a.recommended), option.Settings)
		}
		name := load.figure(a.goal)
		change := a.goal.worsening(*option.Difference.At(name))
		option.Gains = change.High < 0 && -change.Value > nearBest*a.goal.shown(recommended.At(name).Value)
		recommended.Frontier, offered = append(recommended.Frontier, option), offered || option.Gains
		for m := range recommended.Limits {
			if o.kind == PastLimit && option.Gains && a.past(w, Measure(m), &a.estimates(o.candidate)[w], true) > 0 {
				recommended.Limits[m].Binds = true
			}
		}
	}
	if o.kind == PastLimit && !offered {
		for _, outcome := range a.result.Workloads {
			outcome.Frontier = slices.DeleteFunc(outcome.Frontier, func(option Option) bool { return option.Kind == PastLimit })
		}
		return false
	}
	return true
}

// editsBetween returns the edits that lead from one policy to another, given those that lead to each from a third.
func editsBetween(from, to []Edit) []Edit {
	edits := slices.Clone(to)
	for _, e := range from {
		if i := slices.IndexFunc(edits, func(other Edit) bool { return other.Setting == e.Setting }); i >= 0 {
			edits[i].From = e.To
		} else {
			edits = append(edits, Edit{e.Setting, e.To, e.From})
		}
	}
	return slices.DeleteFunc(edits, func(e Edit) bool { return e.From == e.To })
}

// loosen gives an option the flags under which a candidate keeps every workload's limits, on this log and in a bad period.
// It reports whether that takes any, and the recommended policy keeps its own.
func (a *advice) loosen(c candidate, o *Option) bool {
	estimates, most := a.estimates(c), 0.0
	var flags []string
	for m := range measures {
		var past, needed float64
		for w := 0; w < len(estimates) && m != a.goal && a.result.LimitsMet; w++ {
			if load, e := a.workloads[w], &estimates[w]; load.limited[m] {
				check := load.check(a.outcomes(c)[w], m)
				now := m.shown(check.Baseline.Value)
				allowed := m.shown(float64(check.Bound)) - now
				worst := max(m.worsening(check.Difference).High, allowed+a.past(w, m, e, true)*a.unit(w, m))
				if !load.limit(m).Given() { // the estimate itself may be what passes it
					worst = max(m.worsening(check.Difference).High, allowed+e.later[m])
				}
				if m != Failures {
					worst /= now
				}
				past, needed = max(past, a.past(w, m, e, true)), max(needed, figure.Or(worst, 0))
			}
		}
		if past > 0 {
			limit := relativeLimit(m, needed)
			if flags = append(flags, "--"+figure.Kinds[m].Flag+" "+limit); past > most {
				most, o.Loosened, o.Limit = past, &m, limit
			}
		}
	}
	o.Flags = strings.Join(flags, " ")
	return flags != nil
}

// relativeLimit writes the next round limit above a change, the way [figure.ParseLimit] reads it.
func relativeLimit(m Measure, change float64) string {
	if m == Failures {
		return fmt.Sprintf("-%.4f", (math.Floor(change*1e4)+1)/1e4)
	}
	return fmt.Sprintf("+%.0f%%", math.Floor(100*change)+1)
}
