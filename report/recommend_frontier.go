package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/recommend"
)

func optionName(o *recommend.Option) string {
	return cmp.Or(o.Flags, strings.ReplaceAll(string(o.Kind), "-", " "))
}

// dealOf returns the option past the limits, for the workload that it gains most for. It is nil when there is none.
func dealOf(r *recommend.Result) (workload string, deal *recommend.Option) {
	largest := 0.0
	for _, name := range slices.Sorted(maps.Keys(r.Workloads)) {
		o := r.Workloads[name]
		for i, option := range o.Frontier {
			n := o.Figure(r.Minimize)
			if share := math.Abs(option.Difference.At(n).Value / o.At(n).Value); option.Kind == recommend.PastLimit && option.Gains && share > largest {
				workload, deal, largest = name, &o.Frontier[i], share
			}
		}
	}
	return workload, deal
}

// bestDeal is a sentence on what lies just past the limits, with its flags, its file and its price.
func bestDeal(r *recommend.Result) string {
	name, deal := dealOf(r)
	if deal == nil {
		return ""
	}
	o, gaining, monthly := r.Workloads[name], 0, figure.Number(0)
	for _, other := range r.Workloads {
		for _, option := range other.Frontier {
			if option.Kind == recommend.PastLimit {
				if monthly += option.MonthlyUSD; option.Gains {
					gaining++
				}
			}
		}
	}
	n := o.Figure(r.Minimize)
	sentence := fmt.Sprintf("With %s, %s takes %s on %s to %s (%s)", deal.Flags, deal.Kind.File(), n, name,
		amount(figure.Number(deal.Figures.At(n).Value), n), Change(o.At(n).Value, *deal.Difference.At(n), n.Unit()))
	if gaining > 1 {
		sentence += " and helps " + Plural(gaining-1, "more workload")
	}
	switch {
	case !monthly.Known():
		return sentence + "."
	case monthly < 0:
		return fmt.Sprintf("%s, for %s less a month than the recommended policy.", sentence, USD(-monthly))
	}
	return fmt.Sprintf("%s, for %s more a month than the recommended policy.", sentence, USD(monthly))
}

// frontierTable sets the other policies under the recommended one, and lists how each differs from it.
func frontierTable(s *Section, r *recommend.Result, workload string) {
	o, chosen := r.Workloads[workload], chosenName(r)
	t := &Table{Title: "Other policies, beside the " + chosen + " one", Columns: []string{""}}
	for _, m := range shownMeasures(r, o) {
		t.Columns = append(t.Columns, measureTitle(o, m))
	}
	if slices.ContainsFunc(o.Frontier, func(option recommend.Option) bool { return option.MonthlyUSD.Known() }) {
		t.Columns = append(t.Columns, "more a month")
	}
	row := func(name string, figures *figure.Set, monthly Cell) {
		cells := []Cell{Text(name)}
		for _, m := range shownMeasures(r, o) {
			cells = append(cells, amount(figure.Number(figures.At(o.Figure(m)).Value), o.Figure(m)))
		}
		t.Row(append(cells, monthly)...)
	}
	row(chosen, &o.Set, Cell{})
	var settings, trades List
	for _, option := range o.Frontier {
		if option.Kind != recommend.FullEngine && !r.LimitsMet || option.Kind == recommend.PastLimit && !option.Gains {
			continue
		}
		if slices.ContainsFunc(shownMeasures(r, o), func(m recommend.Measure) bool { return option.Difference.At(o.Figure(m)).Value != 0 }) {
			row(option.Kind.File(), &option.Figures, USD(option.MonthlyUSD))
			settings = append(settings, optionSettings(&option, workload))
		}
		switch {
		case option.Kind == recommend.FullEngine:
			trades = append(trades, fullEngineGain(r, o, &option))
		case option.Loosened != nil:
			trades = append(trades, fmt.Sprintf("%s gets a further %s, and %s.", option.Kind.File(), gain(o, &option, r.Minimize), price(o, &option, *option.Loosened)))
		case option.Gains && o.NextPeriod != nil:
			trades = append(trades, fmt.Sprintf("%s gets a further %s on this log, but is not shown to keep the limits in a bad %s.",
				option.Kind.File(), gain(o, &option, r.Minimize), periodName(o.NextPeriod.Length)))
		}
	}
	if settings != nil {
		s.Add(t, Paragraph("Each differs from the "+chosen+" policy, not the current one, in these settings and by that much a month:"), settings)
	}
	s.Add(Paragraph(strings.Join(trades, " ")))
}

// optionSettings says how an option differs from the recommended policy in one workload.
func optionSettings(option *recommend.Option, workload string) string {
	name := option.Kind.File()
	if option.Flags != "" {
		name += ", which needs " + option.Flags
	}
	var edits []string
	for _, e := range option.Instead {
		edits = append(edits, fmt.Sprintf("%s %s → %s", shortSetting(e.Setting, workload), e.From, e.To))
	}
	switch {
	case edits == nil:
		return name + ": only in other workloads, whose routes this one shares."
	case len(option.Settings) == 0 && option.Kind != recommend.FullEngine:
		return name + ": keeps the current settings."
	}
	return name + ": " + strings.Join(edits, "; ") + "."
}

// size words how far an option is from the recommended policy in one measure.
func size(o *recommend.Outcome, option *recommend.Option, m recommend.Measure) string {
	by := math.Abs(option.Difference.At(o.Figure(m)).Value)
	switch {
	case o.Figure(m).Unit() == figure.Milliseconds:
		return Ms(by).String()
	case m == recommend.Failures:
		return Plural(math.Round(by*100_000), "failure") + " in 100,000 requests"
	case option.MonthlyUSD.Known():
		return USD(math.Abs(float64(option.MonthlyUSD))).String() + " a month"
	case o.Priced:
		return USD(1000*by).String() + " in 1,000 answers"
	}
	return Plural(math.Round(by*1000), "attempt") + " in 1,000 requests"
}

func gain(o *recommend.Outcome, option *recommend.Option, goal recommend.Measure) string {
	if o.Figure(goal).Unit() == figure.Milliseconds {
		return size(o, option, goal) + " off " + measureTitle(o, goal)
	}
	return "saving of " + size(o, option, goal)
}

func price(o *recommend.Outcome, option *recommend.Option, m recommend.Measure) string {
	if o.Figure(m).Unit() == figure.Milliseconds {
		if option.Difference.At(o.Figure(m)).Value < 0 {
			return "takes " + size(o, option, m) + " off " + measureTitle(o, m)
		}
		return "adds " + size(o, option, m) + " to " + measureTitle(o, m)
	}
	if m == recommend.Failures {
		// A limit on failures is often passed by the margin alone.
		return "costs up to " + Plural(math.Ceil(-option.Difference.AcceptedRate.Low*100_000), "more failure") + " in 100,000 requests"
	}
	if option.Difference.At(o.Figure(m)).Value < 0 { // it is past the limit only in its margin, or on another workload
		return "saves " + size(o, option, m)
	}
	return "costs " + size(o, option, m)
}

func fullEngineGain(r *recommend.Result, o *recommend.Outcome, option *recommend.Option) string {
	if d := option.Difference.At(o.Figure(r.Minimize)); d.Holds(0) || d.Value > 0 != (r.Minimize == recommend.Failures) {
		return "The full engine is not shown to gain anything more."
	}
	return fmt.Sprintf("%s gets a further %s, with settings that %s lacks.", option.Kind.File(), gain(o, option, r.Minimize), r.Gateway)
}
