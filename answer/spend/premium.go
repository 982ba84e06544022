package spend

import (
	"math"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/routing"
)

// primaries holds, by group, what its workload's first step charges: a route, or several that share the traffic.
type primaries []*[]primary

// primary is one route of a workload's first step, with the answers that it gave there.
type primary struct {
	route   int
	tariff  price.Tariff
	answers float64
	// usd is the cost of the costed answers. paid and listed are the cost and the price of those that have tokens too.
	costed, usd, paid, listed float64
}

func primariesOf(in *analysis.Inputs) primaries {
	byGroup, byWorkload := make(primaries, len(in.Trace.Groups)), map[string]*[]primary{}
	for g, group := range in.Trace.Groups {
		if byWorkload[group.Workload] == nil {
			byWorkload[group.Workload] = new([]primary)
		}
		byGroup[g] = byWorkload[group.Workload]
	}
	at := func(step *[]primary, route int) *primary {
		for i := range *step {
			if (*step)[i].route == route {
				return &(*step)[i]
			}
		}
		*step = append(*step, primary{route: route, tariff: in.Trace.Prices[route].Tariff()})
		return &(*step)[len(*step)-1]
	}
	for q := range in.Bills() {
		for j, role := range q.Roles {
			if a := &q.Attempts[j]; !role.Later && a.Class == routing.Accepted {
				at(byGroup[q.Group], int(a.Route)).add(q.Weight, q.USD[j], q.InputTokens, a.OutputTokens)
			}
		}
	}
	// A first step that never answered still has its price.
	for g, step := range byGroup {
		if w := trace.WorkloadOf(in.Current, in.Trace.Groups[g]); len(*step) == 0 && w != nil {
			for _, m := range w.Chain[0].Members() {
				if route := in.RouteIndex(m.Route); route >= 0 {
					at(step, route).answers = 1
				}
			}
		}
	}
	return byGroup
}

func (p *primary) add(weight, usd float64, input, output float32) {
	if p.answers += weight; math.IsNaN(usd) {
		return
	}
	p.costed, p.usd = p.costed+weight, p.usd+weight*usd
	if listed := p.listPrice(input, output); !math.IsNaN(listed) {
		p.paid, p.listed = p.paid+weight*usd, p.listed+weight*listed
	}
}

// listPrice is NaN without a price or without tokens. A replay gives an unknown prompt as 0.
func (p *primary) listPrice(input, output float32) float64 {
	if !(input > 0) {
		return math.NaN()
	}
	return p.tariff.Cost(price.Usage{Input: float64(input), Output: float64(output)})
}

// usd returns what the group's first step would have charged for an answer of so many tokens. It is NaN if that has no price.
// The price is scaled to what the workload's answers there cost, which carries over a discount and a warm prompt cache.
func (all primaries) usd(group uint16, input, output float32) float64 {
	var usd, priced, answers float64
	for i := range *all[group] {
		p := &(*all[group])[i]
		if answers += p.answers; p.tariff.Known() {
			level := figure.Or(figure.Ratio(p.paid, p.listed), 1)
			usd, priced = usd+p.answers*figure.Or(level*p.listPrice(input, output), p.usd/p.costed), priced+p.answers
		}
	}
	if !price.Negligible(answers-priced, answers) {
		return math.NaN()
	}
	return usd / priced
}
