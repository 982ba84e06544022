package price

import (
	"cmp"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
)

// RoutePrice is a route's price. Where its answers come from several models or tiers, that is their mean.
type RoutePrice struct {
	Route string `json:"route"`
	Rates
	// Models is given when there are several, the busiest first.
	Models []ModelPrice `json:"models,omitempty"`
}

// ModelPrice is the price of a route's calls to one model, in one tier.
type ModelPrice struct {
	Model string `json:"model"`
	Tier  Tier   `json:"service_tier,omitempty"`
	Rates
}

// Rates are in USD per million tokens, for a short prompt.
type Rates struct {
	Input  figure.Number `json:"input"`
	Output figure.Number `json:"output"`
	Source Source        `json:"source"`
	// Steps lists the sizes of prompt above which other rates apply.
	Steps []float64 `json:"other_rates_above_tokens,omitempty"`
}

func ratesOf(t Tariff, source Source) Rates {
	p, nan := t.Price(), math.NaN()
	return Rates{figure.Number(routing.Or(p.Input, nan)), figure.Number(routing.Or(p.Output, nan)), source, t.Steps()}
}

func routePrice(name string, route *Route) RoutePrice {
	p := RoutePrice{Route: name, Rates: ratesOf(route.Tariff(), route.Source)}
	models := slices.DeleteFunc(slices.Clone(route.Models), func(m Model) bool { return m.Answers == 0 })
	if len(models) < 2 {
		return p
	}
	slices.SortStableFunc(models, func(a, b Model) int { return cmp.Compare(b.Answers, a.Answers) })
	for _, m := range models {
		p.Models = append(p.Models, ModelPrice{m.Model, m.Tier, ratesOf(m.Tariff, m.Source)})
	}
	return p
}
