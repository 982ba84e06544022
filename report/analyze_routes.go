package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	pricing "github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/routing"
)

func routesSection(s *Section, a *analysis.Analysis) {
	routes := a.Total.Routes
	names := firstOf(largestFirst(routes, func(r *analysis.RouteMeasures) figure.Number { return r.Attempts }), mostListed)
	t := s.Table("", "route", "attempts", "accepted", "answer p50", "answer p99", "cost")
	classes := largestFirst(a.Total.Classes, func(n figure.Number) figure.Number { return n })
	classes = slices.DeleteFunc(classes, func(c routing.Class) bool { return c == routing.Accepted })
	mix, bars := List{}, &Bars{Title: "How attempts failed", Caption: "Each bar is the share of a route's attempts that were not accepted, by the reason.", Unit: figure.Share}
	for _, class := range classes {
		bars.Parts = append(bars.Parts, class.String())
	}
	for _, name := range names {
		r, bar := routes[name], Bar{Name: name}
		t.Row(Text(name), Count(r.Attempts), Share(r.AcceptedRate.Value), Ms(r.Answer.P50.Value), Ms(r.Answer.P99.Value), USD(r.TotalCost.Value))
		var parts []string
		for _, class := range classes {
			if bar.Values = append(bar.Values, float64(r.Classes[class]/r.Attempts)); r.Classes[class] > 0 {
				parts = append(parts, fmt.Sprintf("%s %s", class, Share(r.Classes[class]/r.Attempts)))
			}
		}
		if len(parts) > 0 {
			mix, bars.Bars = append(mix, name+": "+strings.Join(parts, ", ")), append(bars.Bars, bar)
		}
	}
	s.Add(leftOut(len(routes), mostListed, "routes"), mix, bars, priceNote(a.Prices), fixedNote(a.FixedCosts))
	if cost := a.Total.AbandonedCost; cost.High > cost.Low {
		s.Add(Note(fmt.Sprintf("Costs include an estimated %s for abandoned attempts: those that were cut, cancelled or lost.", USD(cost.Value))))
	}
	hiding := slices.DeleteFunc(slices.Sorted(maps.Keys(a.Workloads)), func(name string) bool { return !a.Workloads[name].HidesFallbacks() })
	s.Add(coverageNote(a.Coverage), hiddenFallbacksCaveat(hiding))
}

// priceNote says where each route's price came from, and each model's where a route has several.
func priceNote(prices []pricing.RoutePrice) Note {
	bySource := map[pricing.Source][]string{}
	add := func(name string, r pricing.Rates) {
		if r.Input.Known() {
			more := ""
			if len(r.Steps) > 0 {
				more = fmt.Sprintf(", other rates above %s", Plural(r.Steps[0], "token"))
			}
			name += fmt.Sprintf(" ($%g in, $%g out%s)", r.Input, r.Output, more)
		}
		bySource[r.Source] = append(bySource[r.Source], name)
	}
	for _, p := range prices {
		if !slices.ContainsFunc(p.Models, func(m pricing.ModelPrice) bool { return m.Source != p.Source || m.Input.Known() && m.Input != p.Input }) {
			add(p.Route, p.Rates)
			continue
		}
		for _, m := range p.Models {
			add(fmt.Sprintf("%s on %s", pricing.Name{Model: cmp.Or(m.Model, "unnamed models"), Tier: m.Tier}, p.Route), m.Rates)
		}
	}
	var parts []string
	for _, source := range []struct {
		pricing.Source
		words string
	}{
		{pricing.InPolicy, "from the policy"}, {pricing.Listed, "from the price list"}, {pricing.Inferred, "inferred from logged costs"}, {pricing.Unknown, "unknown"},
	} {
		if names := bySource[source.Source]; len(names) > 0 {
			parts = append(parts, source.words+" for "+strings.Join(firstOf(names, mostListed), ", "))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return Note("Prices per million tokens are " + strings.Join(parts, "; ") + ".")
}

func coverageNote(c trace.Coverage) Block {
	text := "Coverage: " + c.String() + "."
	if c.Rejections > 0 {
		text += fmt.Sprintf(" %s by the gateway itself are not counted as calls.", Plural(int(c.Rejections), "rejection"))
	}
	if c.Complete() {
		return Note(text)
	}
	return Caveat(text)
}
