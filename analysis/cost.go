package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/routing"
)

// bill settles a call's cost. input is its request's.
func (r *reader) bill(c *call, input float64) {
	m := &r.prices[c.route].Models[c.ownModel()]
	if !c.class.Answered() {
		c.costUSD = m.Scaled(c.costUSD)
		return
	}
	usage := c.usage()
	usage.Input = figure.Or(usage.Input, input)
	if c.class == routing.Refusal {
		usage.Output = figure.Or(usage.Output, 0) // a blocked prompt has no answer to count
	}
	c.costUSD = m.Cost(usage, c.costUSD)
}

// routeCosts adds up what is known and unknown of one route's bill.
type routeCosts struct {
	// usd is the cost of the costed answers. Of those that are missing one, unpriced are of a model without any.
	usd, costed, missing, unpriced float64
	// abandoned counts the attempts whose cost must be estimated.
	abandoned float64
	// logged and repriced are the costs before and after, of the calls that a what-if bills again.
	logged, repriced float64
	// writes, by model, counts the tokens written to the cache.
	writes []struct{ all, forAnHour float64 }
}

func (r *reader) newCosts() []routeCosts {
	costs := make([]routeCosts, len(r.Routes))
	for i := range costs {
		costs[i].writes = make([]struct{ all, forAnHour float64 }, len(r.prices[i].Models))
	}
	return costs
}

func (r *reader) billRequest(q *request) {
	for i := range q.attempts {
		c := &q.attempts[i]
		sums, m, logged := &r.answers[c.route], &r.prices[c.route].Models[c.ownModel()], c.costUSD
		if r.bill(c, q.input); m.Repriced && known(logged) && known(c.costUSD) {
			sums.logged, sums.repriced = sums.logged+q.lead.weight*logged, sums.repriced+q.lead.weight*c.costUSD
		}
		if c.cacheWrite > 0 || c.hourWrite > 0 {
			writes, u := &sums.writes[c.ownModel()], c.usage()
			writes.all, writes.forAnHour = writes.all+u.CacheWrite, writes.forAnHour+u.HourWrite
		}
		switch {
		case (c.cut || c.class == routing.Ambiguous) && !(c.costUSD > 0):
			sums.abandoned++
		case !c.class.Answered():
		case known(c.costUSD):
			sums.usd, sums.costed = sums.usd+c.costUSD, sums.costed+1
		default:
			if sums.missing++; m.Unpriced {
				sums.unpriced++
			}
		}
	}
}

// settleCosts draws what follows from the whole log's bill.
func (r *reader) settleCosts() {
	for i, sums := range r.answers {
		// The trace does not say how long each write is kept, so a replay goes by the model's share.
		for j, writes := range sums.writes {
			m := &r.prices[i].Models[j]
			m.Tariff = m.Tariff.WithHourWrites(writes.forAnHour / writes.all)
		}
		if sums.logged != sums.repriced {
			r.Repriced = cmp.Or(r.Repriced, &Repricing{})
			r.Repriced.Routes = append(r.Repriced.Routes, r.Routes[i].Name)
			r.Repriced.LoggedUSD += figure.Number(sums.logged)
			r.Repriced.PricedUSD += figure.Number(sums.repriced)
		}
	}
	r.settleMissingCosts()
}

// settleMissingCosts lets a route's mean answer stand in for the few that have no cost. With more than a few, its cost is unknown.
func (r *reader) settleMissingCosts() {
	const few = 0.1
	noPrice, noTokens, unbilled := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i, a := range r.answers {
		usual, route := math.NaN(), &r.Routes[i]
		switch {
		case a.abandoned > 0 && a.costed == 0 && !route.Price.Known() && route.Price.Abandoned != routing.BillNone:
			noPrice[route.Name] = true
		case a.missing+a.costed == 0 && !route.Price.Known() && r.mayCall(route.Name):
			unbilled[route.Name] = true
		case a.missing == 0:
		case a.costed > 0 && !price.Negligible(a.unpriced, a.missing+a.costed):
			r.warn("cost is unknown on %q for %s: log cost_usd, or log tokens and list the model with --prices", route.Name, r.unpricedModels(i))
		case a.missing <= few*a.costed:
			usual = a.usd / a.costed
			r.warn("route %q: %.0f of %.0f answers have no cost and too little to compute one, and count as its mean answer", route.Name, a.missing, a.missing+a.costed)
		case route.Price.Known():
			noTokens[route.Name] = true
		default:
			noPrice[route.Name] = true
		}
		r.usualUSD = append(r.usualUSD, usual)
	}
	if len(noPrice) > 0 {
		r.warn("cost is unknown on %s: log cost_usd, or log tokens and give a price in the policy or with --prices", listOf(noPrice))
	}
	if len(noTokens) > 0 {
		r.warn("cost is unknown on %s: there is a price, but the log lacks input_tokens or output_tokens", listOf(noTokens))
	}
	if len(unbilled) > 0 {
		r.warn("no price or logged answer for %s, so a replay that gets an answer there has an unknown cost; give a price in the policy or with --prices", listOf(unbilled))
	}
}

func (r *reader) unpricedModels(route int) string {
	names := map[string]bool{}
	for _, m := range r.prices[route].Models {
		if m.Unpriced && m.Answers > 0 {
			names[m.String()] = true
		}
	}
	return listOf(names)
}

// mayCall reports whether a replay of the log's requests, under any of the policies, may call the route.
func (r *reader) mayCall(route string) bool {
	if r.opts.MeasureOnly {
		return false
	}
	calls := func(s routing.Step) bool {
		return slices.ContainsFunc(s.Members(), func(m routing.Member) bool { return m.Route == route })
	}
	for _, p := range append(slices.Clone(r.Candidates), r.Current) {
		for _, g := range r.groups {
			if w := workloadOf(p, g); w != nil && slices.ContainsFunc(w.Chain, calls) {
				return true
			}
		}
	}
	return false
}
