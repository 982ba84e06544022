package price

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/notation"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// Sheet is the settled price of every route, which all policies must meet.
type Sheet struct {
	// Routes are those that were given, each with its price. ByRoute and Table are like them.
	Routes  []routing.Route
	ByRoute []Route
	Table   []RoutePrice
	// Warnings say where the sources of a price disagree.
	Warnings warning.List

	keys notation.Keys
}

// Settle gives each model of each route one price. called, like routes, holds the models that the log names, with their bills.
// current wrote the log, and may be nil. For list and whatIf, see [Route.Settle].
func Settle(routes []routing.Route, called []Route, current *routing.Policy, candidates []*routing.Policy, list *Catalogue, whatIf bool, keys notation.Keys) (*Sheet, error) {
	s := &Sheet{Routes: slices.Clone(routes), ByRoute: cloneRoutes(called), keys: keys}
	listed := false
	for i := range s.Routes {
		prices, stated := &s.ByRoute[i], s.statedRoute(i, current, candidates, list)
		if stated.Price.Prepaid() && prices.logsCosts() {
			s.Warnings.Add(warning.Caution.Each("route %q: its monthly price pays for its calls, so the costs that the log gives them are left out; if tokens are billed too, add input and output", stated.Name))
		}
		if err := prices.Settle(&stated, list, whatIf); err != nil {
			return nil, err
		}
		if prices.Overrides(stated.Price) {
			s.Warnings.Add(warning.Note.Each("route %q: %s overrides the policy's price", stated.Name, list.File))
		}
		s.warnOfPrices(stated.Name, prices.Models)
		s.warnOfFree(stated.Name, called[i].Models, prices.Models)
		s.Routes[i].Price, s.Table = prices.Price, append(s.Table, routePrice(stated.Name, prices))
		listed = listed || slices.ContainsFunc(prices.Models, func(m Model) bool { return m.Source == Listed })
	}
	s.lendToTwins()
	switch {
	case list == nil:
	case list.typed != nil:
		s.warnOfTable(list, called)
	case !listed:
		s.Warnings.Add(warning.Grave.Of("%s lists none of the routes' models, so it changes nothing", list.File))
	}
	return s, nil
}

func cloneRoutes(routes []Route) []Route {
	routes = slices.Clone(routes)
	for i := range routes {
		routes[i].Models = slices.Clone(routes[i].Models)
	}
	return routes
}

// statedRoute returns a route with the first price that a policy gives it. A model that only the log
// gave it is left out where answers name their own, since it is just the first of those that were called.
func (s *Sheet) statedRoute(index int, current *routing.Policy, candidates []*routing.Policy, list *Catalogue) routing.Route {
	route, statedModel := s.Routes[index], ""
	route.Price = routing.Price{Abandoned: route.Price.Abandoned}
	for _, p := range append([]*routing.Policy{current}, candidates...) {
		if p == nil || p.RouteIndex(route.Name) < 0 {
			continue
		}
		given := p.Routes[p.RouteIndex(route.Name)].Price
		statedModel = cmp.Or(statedModel, p.Routes[p.RouteIndex(route.Name)].Model)
		// Where the log was billed by the token, a candidate's monthly price is a new one, and says nothing of the past.
		if p != current && given.Monthly != nil && route.Price.Monthly == nil && (route.Price.Known() || s.ByRoute[index].logsCosts()) {
			if given.Prepaid() {
				s.Warnings.Add(warning.Serious.Each("route %q: %s pays its monthly price on top of the tokens, since the log was billed for those. "+
					"If it replaces them, give the route a new name; if it always did, state it in the current policy too", route.Name, p.File))
			}
			given.Monthly = nil
		}
		switch {
		case !given.Known():
		case !route.Price.Known():
			route.Price = given
		case !sameRates(given, route.Price):
			s.Warnings.Add(warning.Grave.Each("route %q: the price in %s is ignored, since all policies must meet the same prices; use --prices to change it", route.Name, p.File))
		}
	}
	if slices.ContainsFunc(s.ByRoute[index].Models, func(m Model) bool { return m.Model != "" && m.Answers > 0 }) {
		route.Model = statedModel
	}
	route.Provider, route.Model = list.Spelling(route.Provider), strings.TrimPrefix(route.Model, route.Provider+"/")
	return route
}

// warnOfPrices says where the log's own costs are at odds with a price, and which of the two holds.
func (s *Sheet) warnOfPrices(route string, models []Model) {
	const most = 3
	warned := 0
	for _, m := range models {
		if m.Check.Agrees() || warned == most {
			continue
		}
		weight, holds := warning.Caution, "logged costs are used where the log has them"
		switch {
		case m.Repriced && m.whatIf:
			weight, holds = warning.Serious, "costs are a what-if at that price, and not as logged"
		case m.Repriced:
			holds = "that price is used, since a gateway logs 0 for a model that it has no price for"
		case m.Source == Inferred:
			continue
		}
		of := ""
		if name := m.String(); name != "" {
			of = fmt.Sprintf(" of %q", name)
		}
		change := fmt.Sprintf("that logged $%.4g come to $%.4g", m.Check.Logged, m.Check.Priced)
		if m.Repriced && m.Check.Logged > 0 { // beside a what-if's bill, the amounts of this sample would be taken for the whole
			change = fmt.Sprintf("cost about %.3g times as much", m.Check.Priced/m.Check.Logged)
		}
		s.Warnings.Add(weight.Each("route %q: answers%s %s at the %s's price; %s", route, of, change, m.Source, holds))
		warned++
	}
}

// warnOfFree names the models that count as free only because the log says 0, which a gateway also logs when it lacks a price.
func (s *Sheet) warnOfFree(route string, called, settled []Model) {
	for i, m := range called {
		stated := settled[i].Source == Listed || settled[i].Source == InPolicy
		if !stated && len(m.Bills) > 0 && !slices.ContainsFunc(m.Bills, func(b Bill) bool { return b.USD != 0 }) {
			s.Warnings.Add(warning.Grave.Each("%q logs a cost of 0 for its answers, and counts as free; if the gateway only lacks its price, give one %s",
				cmp.Or(m.String(), route), s.keys.WherePrices()))
		}
	}
}

// Priced returns a copy of the policy with the sheet's prices. A monthly price is the policy's own choice, so one that it gives stands.
func (s *Sheet) Priced(given *routing.Policy) (*routing.Policy, error) {
	p := given.Clone()
	for _, route := range s.Routes {
		if i := p.RouteIndex(route.Name); i >= 0 {
			route.Price.Monthly = cmp.Or(p.Routes[i].Price.Monthly, route.Price.Monthly)
			p.Routes[i].Price = route.Price
		}
	}
	s.keepPaying(p)
	return p, p.CheckPrices()
}
