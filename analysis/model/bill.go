package model

import (
	"math"

	"github.com/hindcast/hindcast/routing"
)

// billing is what a route's logged answers say of the bill for others.
type billing struct {
	// cached and written are the mean shares of the input that were read from and written to the cache.
	cached, written float64
	// perAnswer and tokens are the means over the answers with a logged cost.
	// They stand in where a price or a token count is missing.
	perAnswer, tokens float64
	// byCost: an answer's length is its cost, in other units.
	byCost bool
}

// units returns what a cost is taken to grow with where no price applies.
func (b *billing) units(u routing.Usage) float64 {
	if b.byCost {
		return u.Output
	}
	return u.Input + u.Output
}

// checkPrices learns each route's billing, and warns where its price is at odds with the logged costs.
func (m *Model) checkPrices() {
	const most, tolerance = 100_000, 0.02
	for _, r := range m.routes {
		var all routing.Usage
		var costs, tokens moments
		var logged, priced float64
		for _, c := range thin(r.calls, most) {
			a := &m.trace.Attempts[c.attempt]
			if !a.Class.Answered() {
				continue
			}
			u := m.usageOf(c.request, c.attempt)
			all.Input, all.Cached, all.CacheWrite = all.Input+orZero(u.Input), all.Cached+u.Cached, all.CacheWrite+u.CacheWrite
			if !known(a.CostUSD) {
				continue
			}
			costs.add(float64(a.CostUSD))
			tokens.add(r.bill.units(u))
			if cost := r.rates.Cost(u); known(cost) && a.measured() {
				logged, priced = logged+float64(a.CostUSD), priced+cost
			}
		}
		r.bill = billing{all.Cached / max(all.Input, 1), all.CacheWrite / max(all.Input, 1), costs.mean(), tokens.mean(), r.bill.byCost}
		if math.Abs(priced-logged) > tolerance*max(logged, priced) {
			m.warnf("route %q: answers that the log bills at $%.4g cost $%.4g at the price in use; predictions use that price, for every policy alike", r.name, logged, priced)
		}
	}
}

func (m *Model) usageOf(request, attempt uint32) routing.Usage {
	u := routing.Usage{Input: m.inputOf(request), Output: float64(m.notes[attempt].output)}
	if t := m.trace; t.CachedTokens != nil {
		u.Cached = orZero(float64(t.CachedTokens[attempt]))
	}
	if t := m.trace; t.CacheWriteTokens != nil {
		u.CacheWrite = orZero(float64(t.CacheWriteTokens[attempt]))
	}
	return u
}

// billLogged bills a logged attempt at the route's price, or where that cannot be done, as the log did.
func (m *Model) billLogged(request, attempt uint32, reply *Reply) {
	a := &m.trace.Attempts[attempt]
	r, u := m.routes[a.Route], m.usageOf(request, attempt)
	if !a.Class.Answered() {
		if u.Output = float64(m.size[request]); a.cut() || a.Class == routing.Ambiguous {
			u.Output = float64(m.notes[attempt].output)
		}
		r.billDrawn(u.Input, u.Output, attempt != m.trace.Requests[request].First && a.Route != m.trace.Attempts[m.trace.Requests[request].First].Route, reply)
		return
	}
	r.billUsage(u, reply)
	if known(a.CostUSD) && !(known(r.rates.Cost(u)) && a.measured()) {
		if reply.CostUSD = float64(a.CostUSD); r.rates.Abandoned == routing.BillFull {
			reply.AbandonedUSD = reply.CostUSD
		}
	}
}

// billDrawn bills an attempt whose use of the cache is not logged.
func (r *route) billDrawn(input, output float64, cold bool, reply *Reply) {
	u := routing.Usage{Input: input, Output: output}
	if !cold {
		u.Cached, u.CacheWrite = input*r.bill.cached, input*r.bill.written
	}
	r.billUsage(u, reply)
	reply.Guessed = true
}

func (r *route) billUsage(u routing.Usage, reply *Reply) {
	cost, abandoned := r.rates.Cost(u), r.rates.AbandonedCost(u)
	if !known(cost) {
		if cost = r.bill.perAnswer; known(r.bill.units(u)) && r.bill.tokens > 0 {
			cost *= r.bill.units(u) / r.bill.tokens
		}
		if r.rates.Abandoned == routing.BillFull {
			abandoned = cost
		}
	}
	if !reply.Class.Answered() {
		cost = 0
	}
	if r.bill.byCost {
		u.Output = math.NaN()
	}
	reply.OutputTokens, reply.CostUSD, reply.AbandonedUSD = u.Output, cost, abandoned
}

// AbandonedUSD estimates what the provider billed for a logged attempt that was cut,
// cancelled or ambiguous. attempt is an index in the trace. The result is NaN when unknown.
func (m *Model) AbandonedUSD(request, attempt int) float64 {
	var reply Reply
	m.billLogged(uint32(request), uint32(attempt), &reply)
	return reply.AbandonedUSD
}
