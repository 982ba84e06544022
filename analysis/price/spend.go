package price

import (
	"math"

	"github.com/hindcast/hindcast/internal/phrase"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// Spend adds up what is known and unknown of one route's bill.
type Spend struct {
	// USD is the cost of the Costed answers. Of those that are Missing one, Unpriced are of a model without any.
	USD, Costed, Missing, Unpriced float64
	// Abandoned counts the attempts whose cost must be estimated.
	Abandoned float64
	// Logged and Repriced are the costs before and after, of the calls that a what-if bills again.
	Logged, Repriced float64
	// Writes, by model, counts the tokens written to the cache.
	Writes []CacheWrites
}

// CacheWrites counts tokens written to the cache.
type CacheWrites struct{ All, ForAnHour float64 }

// NoSpend returns an empty bill for each route.
func (s *Sheet) NoSpend() []Spend {
	spend := make([]Spend, len(s.Routes))
	for i := range spend {
		spend[i].Writes = make([]CacheWrites, len(s.ByRoute[i].Models))
	}
	return spend
}

// ForReplay returns the routes' prices for a trace. That does not say how long each write to the cache is kept, so it goes by the model's share.
func (s *Sheet) ForReplay(spend []Spend) []Route {
	routes := cloneRoutes(s.ByRoute)
	for i := range routes {
		for j, writes := range spend[i].Writes {
			m := &routes[i].Models[j]
			m.Tariff = m.Tariff.WithHourWrites(writes.ForAnHour / writes.All)
		}
	}
	return routes
}

// StandIns returns, by route, its mean answer's cost, to stand in for the few that have none. With more than a few it is NaN.
// mayCall reports whether a replay may call a route.
func (s *Sheet) StandIns(spend []Spend, mayCall func(route string) bool) (usd []float64, warnings warning.List) {
	const few = 0.1
	noPrice, noTokens, unbilled := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i, a := range spend {
		usual, route := math.NaN(), &s.Routes[i]
		switch {
		case a.Abandoned > 0 && a.Costed == 0 && !route.Price.Known() && route.Price.Abandoned != routing.BillNone:
			noPrice[route.Name] = true
		case a.Missing+a.Costed == 0 && !route.Price.Known() && !s.ByRoute[i].BilledAsTwin && mayCall(route.Name):
			unbilled[route.Name] = true
		case a.Missing == 0:
		case a.Costed > 0 && !Negligible(a.Unpriced, a.Missing+a.Costed):
			warnings.Add(warning.Caution.Each("cost is unknown on %q for %s: log cost_usd, or log tokens and list the model with --prices", route.Name, s.unpricedModels(i)))
		case a.Missing <= few*a.Costed:
			usual = a.USD / a.Costed
			warnings.Add(warning.Caution.Each("route %q: %.0f of %.0f answers have no cost and too little to compute one, and count as its mean answer", route.Name, a.Missing, a.Missing+a.Costed))
		case route.Price.Known():
			noTokens[route.Name] = true
		default:
			noPrice[route.Name] = true
		}
		usd = append(usd, usual)
	}
	if len(noPrice) > 0 {
		warnings.Add(warning.Caution.Of("cost is unknown on %s: log cost_usd, or log tokens and give a price %s", phrase.List(noPrice), s.keys.WherePrices()))
	}
	if len(noTokens) > 0 {
		warnings.Add(warning.Caution.Of("cost is unknown on %s: there is a price, but the log lacks input_tokens or output_tokens", phrase.List(noTokens)))
	}
	if len(unbilled) > 0 {
		warnings.Add(warning.Caution.Of("no price or logged answer for %s, so a replay that gets an answer there has an unknown cost; give a price %s",
			phrase.List(unbilled), s.keys.WherePrices()))
	}
	return usd, warnings
}

func (s *Sheet) unpricedModels(route int) string {
	names := map[string]bool{}
	for _, m := range s.ByRoute[route].Models {
		if m.Unpriced && m.Answers > 0 {
			names[m.String()] = true
		}
	}
	return phrase.List(names)
}
