package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/recommend"
)

func optionName(o *recommend.Option) string {
	if o.Loosened == nil {
		return strings.ReplaceAll(string(o.Kind), "-", " ")
	}
	return [...]string{"--max-p99 ", "--max-cost ", "--min-accepted "}[*o.Loosened] + o.Limit
}

func frontierTable(s *Section, r *recommend.Result, o *recommend.Outcome) {
	p99, cost, accepted := o.Figure(recommend.P99), o.Figure(recommend.Cost), o.Figure(recommend.Failures)
	t := &Table{Title: "Other policies", Columns: []string{"", "p99", measureTitle(o, recommend.Cost), "accepted"}}
	if slices.ContainsFunc(o.Frontier, func(option recommend.Option) bool { return option.MonthlyUSD.Known() }) {
		t.Columns = append(t.Columns, "more a month")
	}
	var trades List
	for _, option := range o.Frontier {
		if option.Kind != recommend.FullEngine && option.Loosened == nil && !r.LimitsMet {
			continue
		}
		value := func(n figure.Name) Cell { return amount(figure.Number(option.Figures.At(n).Value), n) }
		name := optionName(&option)
		if len(option.Settings) == 0 && option.Kind != recommend.FullEngine {
			name += " (current)"
		}
		if d := &option.Difference; d.At(p99).Value != 0 || d.At(cost).Value != 0 || d.At(accepted).Value != 0 {
			t.Row(Text(name), value(p99), value(cost), value(accepted), USD(option.MonthlyUSD))
		}
		switch {
		case option.Kind == recommend.FullEngine:
			trades = append(trades, fullEngineGain(r, o, &option))
		case option.Loosened != nil:
			trades = append(trades, "A further "+gain(o, &option, r.Minimize)+" "+price(o, &option, *option.Loosened)+".")
		}
	}
	s.Add(t, trades)
}

// size words how far an option is from the recommended policy in one measure.
func size(o *recommend.Outcome, option *recommend.Option, m recommend.Measure) string {
	by := math.Abs(option.Difference.At(o.Figure(m)).Value)
	switch {
	case m == recommend.P99:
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
	if goal == recommend.P99 {
		return size(o, option, goal) + " off p99"
	}
	return "saving of " + size(o, option, goal)
}

func price(o *recommend.Outcome, option *recommend.Option, m recommend.Measure) string {
	if m == recommend.P99 {
		return "adds " + size(o, option, m) + " to p99"
	}
	if m == recommend.Failures {
		// A limit on failures is often passed by the margin alone.
		return "costs up to " + Plural(math.Ceil(-option.Difference.AcceptedRate.Low*100_000), "more failure") + " in 100,000 requests"
	}
	return "costs " + size(o, option, m)
}

func fullEngineGain(r *recommend.Result, o *recommend.Outcome, option *recommend.Option) string {
	if d := option.Difference.At(o.Figure(r.Minimize)); d.Holds(0) || d.Value > 0 != (r.Minimize == recommend.Failures) {
		return "The full engine is not shown to gain anything more."
	}
	var keys []string
	for _, e := range option.Settings {
		keys = append(keys, e.Setting[strings.LastIndex(e.Setting, ".")+1:])
	}
	return fmt.Sprintf("The full engine would get a further %s, through %s.", gain(o, option, r.Minimize),
		strings.Join(slices.Compact(slices.Sorted(slices.Values(keys))), ", "))
}
