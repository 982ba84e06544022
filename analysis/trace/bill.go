package trace

import (
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/routing"
)

func usageOf(c *ingest.Row) price.Usage {
	hour := figure.Or(c.HourWrite, 0)
	return price.Usage{Input: c.Input, Output: c.Output, Cached: figure.Or(c.Cached, 0), CacheWrite: max(figure.Or(c.CacheWrite, 0), hour), HourWrite: hour}
}

// bill settles a call's cost. input is its request's.
func (r *reader) bill(c *call, input float64) {
	m := &r.prices.ByRoute[c.route].Models[c.ownModel()]
	if !c.Class.Answered() {
		c.CostUSD = m.Scaled(c.CostUSD)
		return
	}
	usage := usageOf(&c.Row)
	usage.Input = figure.Or(usage.Input, input)
	if c.Class == routing.Refusal {
		usage.Output = figure.Or(usage.Output, 0) // a blocked prompt has no answer to count
	}
	c.CostUSD = m.Cost(usage, c.CostUSD)
}

func (r *reader) billRequest(q *request) {
	for i := range q.attempts {
		c := &q.attempts[i]
		sums, m, logged := &r.log.Spend[c.route], &r.prices.ByRoute[c.route].Models[c.ownModel()], c.CostUSD
		if r.bill(c, q.input); m.Repriced && Known(logged) && Known(c.CostUSD) {
			sums.Logged, sums.Repriced = sums.Logged+q.lead.Weight*logged, sums.Repriced+q.lead.Weight*c.CostUSD
		}
		if c.CacheWrite > 0 || c.HourWrite > 0 {
			writes, u := &sums.Writes[c.ownModel()], usageOf(&c.Row)
			writes.All, writes.ForAnHour = writes.All+u.CacheWrite, writes.ForAnHour+u.HourWrite
		}
		switch {
		case (c.Cut || c.Class == routing.Ambiguous) && !(c.CostUSD > 0):
			sums.Abandoned++
		case !c.Class.Answered():
		case Known(c.CostUSD):
			sums.USD, sums.Costed = sums.USD+c.CostUSD, sums.Costed+1
		default:
			if sums.Missing++; m.Unpriced {
				sums.Unpriced++
			}
		}
	}
}
