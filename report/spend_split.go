package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/spend"
)

// fallbackSection states the fallback share and the premium, and what each of them means.
func fallbackSection(s *Section, r *spend.Result) {
	total, verb := &r.Total, "cost"
	if r.RealUSD != nil {
		verb = "would have cost"
	}
	switch {
	case len(r.HiddenFallbacks) > 0:
		s.Add(hiddenFallbacksCaveat(r.HiddenFallbacks))
	case total.FallbackCost == 0 && total.Premium == 0:
		s.Say("Nothing was spent on fallbacks.")
	case !r.FallbackShare.Known() && !total.Premium.Known():
		s.Say("The fallback share and the premium are unknown, because some fallbacks have no known cost. Give their routes a price with --prices.")
	default:
		s.Say("Fallbacks %s %s, which is %s of the total, %s. %s", verb, USD(total.FallbackCost), Share(r.FallbackShare), USD(total.Total), premiumSentence(total.Premium))
	}
	s.Add(Note("A fallback is a call to another route than a workload's first choice, its primary, because that failed, was slow or was barred. " +
		"The fallback share counts all such calls, whether or not their answer was used. The premium is their cost, less what the answers that they gave would have cost at the primary's price."))
	if !(total.FallbackCost > 0) {
		return
	}
	for _, field := range r.Owners() {
		t := s.Table("Fallbacks by "+field, field, "spend", "on fallbacks", "fallback share", "premium")
		for _, line := range firstOf(r.By[field], mostSpendLines) {
			t.Row(ownerCell(line.Name), USD(line.Total), USD(line.FallbackCost), Share(line.FallbackShare()), USD(line.Premium))
		}
		t.Row(Text("all"), USD(total.Total), USD(total.FallbackCost), Share(r.FallbackShare), USD(total.Premium))
		s.Add(leftOut(len(r.By[field]), mostSpendLines, "values of "+field))
	}
}

func premiumSentence(premium figure.Number) string {
	switch {
	case !premium.Known():
		return "The premium over the primary is unknown, because a primary route has no price; give it one with --prices."
	case premium < 0:
		return fmt.Sprintf("That is %s less than the primary would have charged for the same answers, so the premium is negative.", USD(-premium))
	}
	return fmt.Sprintf("That is a premium of %s over what the primary would have charged for the same answers.", USD(premium))
}

// overviewColumns names the parts that something is known to be spent on, and returns a function for their cells.
func overviewColumns(r *spend.Result) (names []string, amounts func(*spend.Split) []Cell) {
	var shown []int
	for i, usd := range r.Total.Overview() {
		if name := spend.OverviewNames[i]; usd > 0 || name == "fallback" && len(r.HiddenFallbacks) > 0 {
			shown, names = append(shown, i), append(names, name)
		}
	}
	return names, func(s *spend.Split) (cells []Cell) {
		for _, i := range shown {
			cells = append(cells, USD(s.Overview()[i]))
		}
		return cells
	}
}

func totalColumns(r *spend.Result) []string {
	if len(r.UnpricedRoutes) > 0 {
		return []string{"known total", "unpriced calls"}
	}
	return []string{"total"}
}

func totalCells(r *spend.Result, s *spend.Split) []Cell {
	return []Cell{USD(s.Total), Count(s.Unpriced)}[:len(totalColumns(r))]
}

func splitSection(s *Section, r *spend.Result) {
	names, amounts := overviewColumns(r)
	for _, dimension := range slices.Concat([]string{"route"}, slices.DeleteFunc(slices.Clone(r.Dimensions), func(d string) bool { return d == "route" })) {
		lines, most := r.By[dimension], mostSpendLines
		if dimension != "route" && (len(lines) < 2 || !r.Total.Total.Known()) {
			continue
		}
		if spend.IsTime(dimension) {
			most = spend.MonthDays + 1
			lines = lines[max(len(lines)-most, 0):]
		}
		t := s.Table("", slices.Concat([]string{dimension}, names, totalColumns(r))...)
		row := func(name Cell, line *spend.Split) {
			t.Row(slices.Concat([]Cell{name}, amounts(line), totalCells(r, line))...)
		}
		chart := &Bars{Title: "Spend by " + dimension, Unit: figure.USD, Parts: names, Caption: splitCaption(dimension)}
		for _, line := range firstOf(lines, most) {
			row(ownerCell(line.Name), &line.Split)
			bar := Bar{Name: ownerCell(line.Name).text}
			for _, c := range amounts(&line.Split) {
				bar.Values = append(bar.Values, figure.Or(c.value.Value, 0))
			}
			chart.Bars = append(chart.Bars, bar)
		}
		if dimension == "route" {
			row(Text("all"), &r.Total.Split)
			s.Add(partsNote(names), priceNote(r.Prices), fixedNote(r.FixedCosts))
		}
		s.Add(leftOut(len(r.By[dimension]), most, "values of "+dimension), chart)
	}
}

func splitCaption(dimension string) string {
	switch {
	case dimension == "trigger":
		return "US dollars over the whole log, by what led to each call: none for a first try, slow for a hedge, skipped where the primary was barred, or else the failure before it."
	case spend.IsTime(dimension):
		return fmt.Sprintf("US dollars in each %s (UTC). The log may cover only a part of the first and the last.", dimension)
	}
	return fmt.Sprintf("US dollars over the whole log, for each %s, dearest first.", dimension)
}

// partsNote explains the parts that a table has.
func partsNote(names []string) Note {
	meanings := map[string]string{
		"primary":   "Primary is first tries on the first choice.",
		"retry":     "Retry is further tries there.",
		"rejected":  "Rejected is the primary's answers that failed validation or were refusals.",
		"abandoned": "Abandoned is the primary's calls that were cut, cancelled or lost, whose cost is an estimate.",
		"unsplit":   "Unsplit is first tries, retries and fallbacks together.",
	}
	var sentences []string
	for _, name := range names {
		if meanings[name] != "" {
			sentences = append(sentences, meanings[name])
		}
	}
	return Note(strings.Join(sentences, " "))
}
