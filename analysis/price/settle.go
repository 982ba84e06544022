package price

import (
	"cmp"
	"slices"
	"sync"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
)

// Source says where a price came from.
type Source string

// The sources, in order of precedence.
const (
	Listed   Source = "price list"
	InPolicy Source = "policy"
	Inferred Source = "inferred"
	Unknown  Source = "unknown"
)

// Model is the calls of a route that agree in their [Name], and what they cost.
type Model struct {
	Name
	// Answers counts the log's answers, and Costed those with a cost. Bills is a sample of those that also have tokens.
	Answers, Costed float64
	Bills           []Bill

	// The rest is set by [Route.Settle].

	Tariff Tariff
	Source Source
	Check  Check
	// Repriced is set when logged costs give way to the tariff.
	Repriced bool
	// Unpriced is set when neither a price nor a logged cost says what the model charges.
	Unpriced bool
	prepaid  bool
	// key is its entry in the list, if it takes one. whatIf is set when that replaces a price that was known.
	key    string
	whatIf bool
}

// Route is what one route's calls cost.
type Route struct {
	// Models starts with the calls that name no model and no tier, whether or not there are any.
	Models []Model
	// Price is the route's as a whole, for the engine's estimates. It is set by [Route.Settle], with its Source.
	Price  routing.Price
	Source Source
	// Twin is, for a route that never answered, the index of one that did and is the same model at the same endpoint.
	// BilledAsTwin is set by [Settle] unless it has another price.
	Twin         *int
	BilledAsTwin bool
	// Prepaid is set when a monthly price pays for all its calls.
	Prepaid bool
	mean    Tariff
	// key is the list's entry for the route itself, if it takes one.
	key string
}

// FlatRoute returns a route that has these rates for every call.
func FlatRoute(r routing.Rates) Route {
	return Route{Models: []Model{{Tariff: Flat(r)}}, mean: Flat(r)}
}

// Tariff returns the mean of the tariffs of the route's models.
func (r *Route) Tariff() Tariff { return r.mean }

// Negligible reports whether so few of some answers may lack a price without making the cost of all unknown.
func Negligible(part, whole float64) bool { return part <= 0.01*whole }

// Settle gives each model its price: from the list, which may be nil, else from the route, else from its bills.
// Logged costs stand, unless whatIf is set and the list has other rates than they were billed at.
func (r *Route) Settle(route *routing.Route, list *Catalogue, whatIf bool) error {
	if route.Price.Prepaid() {
		r.prepay(route.Price)
		return nil
	}
	if list != nil && list.fillsIn && route.Price.Known() {
		list = nil
	}
	if err := r.lookUp(route, list); err != nil {
		return err
	}
	r.inferRest()
	r.shareWithinFamilies()
	if err := r.settleMean(route, list); err != nil {
		return err
	}
	for i := range r.Models {
		m := &r.Models[i]
		if m.Model == "" && !m.Tariff.Known() {
			m.Tariff, m.Source = r.mean, r.Source
		}
		m.Check = m.Tariff.Check(m.Bills)
		m.whatIf, m.Bills = whatIf && m.Source == Listed && m.replacesKnown(route.Price), nil
		// Gateways log 0 for a model that they have no price for, so any price is better than that.
		m.Repriced = whatIf && m.Check.otherRates() && (m.Source == Listed || m.Check.Logged == 0)
		m.Unpriced = m.Unpriced && !m.Tariff.Known()
	}
	return nil
}

// lookUp gives the models the prices that the list or the route states.
func (r *Route) lookUp(route *routing.Route, list *Catalogue) (err error) {
	keys, anyListed := make([]string, len(r.Models)), false
	for i, m := range r.Models {
		m.Provider, m.Region = cmp.Or(m.Provider, route.Provider), cmp.Or(m.Region, route.Region)
		keys[i] = list.find(m.Name)
		anyListed = anyListed || keys[i] != "" && m.Answers > 0
	}
	// The route's own entry is for a log that calls its model something else. Beside a listed model, an unlisted one is another.
	routeKey := ""
	if !anyListed {
		routeKey = list.findRoute(route)
	}
	stated := Flat(route.Price.Rates())
	for i := range r.Models {
		m := &r.Models[i]
		switch key := cmp.Or(keys[i], routeKey); {
		case key != "" && (!list.fillsIn || !m.logsCosts()):
			if m.Tariff, err = list.tariff(key, m.Tier); err != nil {
				return err
			}
			m.Source, m.key = Listed, key
		case stated.Known() && (m.Model != "" || !anyListed):
			m.Tariff, m.Source = stated, InPolicy
		default:
			m.Source = Unknown
		}
	}
	return nil
}

// inferRest prices the other models by their own bills or, where those are too few, by all of the route's.
func (r *Route) inferRest() {
	pooled := sync.OnceValue(func() Tariff {
		var all []Bill
		for _, m := range r.Models {
			all = append(all, m.Bills...)
		}
		return infer(all)
	})
	for i := range r.Models {
		m := &r.Models[i]
		if m.Tariff.Known() || len(m.Bills) == 0 {
			continue
		}
		if m.Tariff = infer(m.Bills); !m.Tariff.Known() && pooled().Check(m.Bills).Agrees() {
			m.Tariff = pooled()
		}
		if m.Tariff.Known() {
			m.Source = Inferred
		}
	}
}

// shareWithinFamilies gives a model without logged costs the price of its snapshot, or of itself in another place.
func (r *Route) shareWithinFamilies() {
	lenders := map[Name]*Model{}
	for i := range r.Models {
		m := &r.Models[i]
		if lender := lenders[m.family()]; (m.Tariff.Known() || m.Costed > 0) && (lender == nil || m.Answers > lender.Answers) {
			lenders[m.family()] = m
		}
	}
	for i := range r.Models {
		switch m := &r.Models[i]; {
		case m.Tariff.Known() || m.Costed > 0:
		case lenders[m.family()] != nil:
			m.Tariff, m.Source = lenders[m.family()].Tariff, lenders[m.family()].Source
		default:
			m.Unpriced = m.Model != "" || len(lenders) == 0
		}
	}
}

// settleMean prices the route as a whole: by its models' answers, or where there are none, as it is listed or stated.
func (r *Route) settleMean(route *routing.Route, list *Catalogue) (err error) {
	var shares []share
	var answers, unknown, most float64
	for _, m := range r.Models {
		switch answers += m.Answers; {
		case m.Tariff.Known():
			shares = append(shares, share{m.Tariff, byKind{fresh: m.Answers}})
			if m.Answers > most {
				most, r.Source = m.Answers, m.Source
			}
		case m.Model != "" || m.Costed > 0:
			unknown += m.Answers
		}
	}
	switch key := list.findRoute(route); {
	case !Negligible(unknown, answers):
		r.Source = Unknown
	case most > 0:
		r.mean = blend(shares)
	case key != "":
		r.Source, r.key = Listed, key
		r.mean, err = list.tariff(key, Standard)
	case route.Price.Known():
		r.mean, r.Source = Flat(route.Price.Rates()), InPolicy
	default:
		r.Source = Unknown
	}
	if r.Price = r.mean.Price(); r.Source == InPolicy {
		r.Price = route.Price
	}
	r.Price.Abandoned, r.Price.Monthly = route.Price.Abandoned, route.Price.Monthly
	return err
}

// Cost returns what an answered call cost, given what the log says of that or NaN.
func (m *Model) Cost(u Usage, logged float64) float64 {
	switch {
	case m.prepaid:
		return 0
	case m.Repriced:
		return figure.Or(m.Tariff.Cost(u), m.Scaled(logged))
	}
	return figure.Or(logged, m.Tariff.Cost(u))
}

// Scaled returns a logged cost that cannot be worked out from tokens. In a what-if it changes as the model's other costs do.
func (m *Model) Scaled(logged float64) float64 {
	switch {
	case m.prepaid:
		return 0
	case m.Repriced:
		return logged * figure.Ratio(m.Check.Priced, m.Check.Logged)
	}
	return logged
}

// Overrides reports whether the list gives any of the route's answers other rates than a price does.
func (r *Route) Overrides(stated routing.Price) bool {
	differs := func(p routing.Price) bool {
		return stated.Known() && !sameRates(p, stated)
	}
	return r.Source == Listed && differs(r.Price) ||
		slices.ContainsFunc(r.Models, func(m Model) bool { return m.Source == Listed && m.Answers > 0 && differs(m.Tariff.Price()) })
}

// sameRates reports whether two known prices agree on fresh input and on output.
func sameRates(a, b routing.Price) bool {
	x, y := a.Rates(), b.Rates()
	return x.Input == y.Input && x.Output == y.Output
}
