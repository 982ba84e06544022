package analysis

import (
	"math"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/routing"
)

// fixedPart is one group's share of its workload's fixed cost during a period.
type fixedPart struct {
	model.Stretch
	share float64
	// requests counts the group's in the trace.
	requests float64
}

// fixedParts divides a workload's cost among periods by their length, and within a period by requests.
// A period lasts until the workload's next one begins, so no time is left unpaid.
func (in *Inputs) fixedParts(covered model.Covered) []fixedPart {
	type period struct {
		model.Stretch
		requests float64
	}
	t := in.Trace
	first, last := covered.Ends()
	parts, periodOf := make([]fixedPart, len(t.Groups)), make([]*period, len(t.Groups))
	named, latest := map[string]*period{}, map[string]*period{}
	for i := range t.Requests {
		q := &t.Requests[i]
		if g := t.Groups[q.Group]; periodOf[q.Group] == nil {
			values := []string{g.Workload}
			for _, field := range ingest.TimeFields {
				values = append(values, g.Field(field))
			}
			key := strings.Join(values, "\x00")
			if named[key] == nil {
				named[key] = &period{Stretch: model.Stretch{From: first, To: last}}
				if before := latest[g.Workload]; before != nil {
					before.To = min(max(q.Arrival, first), last)
					named[key].From = before.To
				}
				latest[g.Workload] = named[key]
			}
			periodOf[q.Group] = named[key]
		}
		periodOf[q.Group].requests += t.WeightOf(i)
		parts[q.Group].requests += t.WeightOf(i)
	}
	for g, p := range periodOf {
		if p != nil {
			parts[g].Stretch, parts[g].share = p.Stretch, parts[g].requests/p.requests
		}
	}
	return parts
}

// FixedCost is a monthly price that the logged policy pays.
type FixedCost struct {
	Route      string        `json:"route"`
	MonthlyUSD figure.Number `json:"monthly_usd"`
	// Share is the part of it that falls on the requests that were read, and USD what that comes to in the time that the log covers.
	Share figure.Number `json:"share"`
	USD   figure.Number `json:"usd"`

	index int // in the routes
}

// FixedCosts lists the monthly prices of the current policy's routes, and of any others that the log called.
func (in *Inputs) FixedCosts() (costs []FixedCost) {
	for i := 0; in.fixed != nil && i < len(in.Routes); i++ {
		name := in.Routes[i].Name
		monthly := monthlyIn(in.Current, name)
		if monthly == nil && in.Spend[i].Costed > 0 {
			monthly = in.Routes[i].Price.Monthly
		}
		if routing.Or(monthly, 0) == 0 {
			continue
		}
		var share, months float64
		for g, part := range in.fixed.parts {
			of := part.share * in.fixed.shares[in.workloadOf(g)][name]
			months += of * in.fixed.covered.Within(part.From, part.To).Seconds() / price.Month.Seconds()
		}
		if share = figure.Ratio(months*price.Month.Seconds(), in.fixed.covered.Duration().Seconds()); math.IsNaN(share) {
			months = share
		}
		if share != 0 {
			costs = append(costs, FixedCost{name, figure.Number(*monthly), figure.Number(share), figure.Number(months * *monthly), i})
		}
	}
	return costs
}

// FixedUSD returns what a group pays of a fixed cost from one time up to another. It is NaN when the log covers no time.
func (in *Inputs) FixedUSD(c FixedCost, group int, from, to routing.Time) float64 {
	if !c.USD.Known() {
		return math.NaN()
	}
	part := in.fixed.parts[group]
	if from, to = max(from, part.From), min(to, part.To); from >= to {
		return 0
	}
	share := part.share * in.fixed.shares[in.workloadOf(group)][c.Route]
	return float64(c.MonthlyUSD) * share * in.fixed.covered.Within(from, to).Seconds() / price.Month.Seconds()
}

// FixedPeriod returns the start and end of the time for which fixed costs are charged.
func (in *Inputs) FixedPeriod() (from, to routing.Time) { return in.fixed.covered.Ends() }

// chargeFixed adds the fixed costs to the groups' tallies. traced, by group, counts the trace's requests that they hold.
func (in *Inputs) chargeFixed(all []tally, traced []float64) {
	for _, c := range in.FixedCosts() {
		for g := range all {
			usd := in.FixedUSD(c, g, math.MinInt64, routing.Never) * figure.Or(figure.Ratio(traced[g], in.fixed.parts[g].requests), 0)
			if usd != 0 && all[g].sums[sumRequests] > 0 {
				r := all[g].route(uint16(c.index))
				r.sums[sumFixedUSD] += usd
				r.sums[sumKnownUSD] += figure.Or(usd, 0)
			}
		}
	}
}
