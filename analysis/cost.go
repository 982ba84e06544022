package analysis

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// price fills in the cost of the answers that the log gives only tokens for.
func (r *reader) price(c *call, input float64) {
	if !c.class.Answered() || known(c.costUSD) && !r.repriced[c.route] {
		return
	}
	usage := c.usage()
	usage.Input = figure.Or(usage.Input, input)
	if c.class == routing.Refusal {
		usage.Output = figure.Or(usage.Output, 0) // a blocked prompt has no answer to count
	}
	c.costUSD = figure.Or(r.rates[c.route].Cost(usage), c.costUSD)
}

// answerCosts adds up one route's answers, with and without a cost, and counts the abandoned attempts whose cost must be estimated.
type answerCosts struct{ usd, costed, missing, abandoned float64 }

func (a *answerCosts) count(c *call) {
	switch {
	case (c.cut || c.class == routing.Ambiguous) && !(c.costUSD > 0):
		a.abandoned++
	case !c.class.Answered():
	case known(c.costUSD):
		a.usd, a.costed = a.usd+c.costUSD, a.costed+1
	default:
		a.missing++
	}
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

// Abandoned reports whether the provider may have run, and billed, an attempt whose answer nobody read.
func Abandoned(a *model.Attempt) bool { return a.Flags&model.Cut != 0 || a.Class == routing.Ambiguous }

// loggedUSD returns what the log says, or implies, that an attempt cost. It is NaN
// for an answer without a price, and 0 where an abandoned attempt needs an estimate.
func loggedUSD(a *model.Attempt) float64 {
	if a.Class.Answered() {
		return decimal(a.CostUSD)
	}
	return figure.Or(decimal(a.CostUSD), 0)
}

// decimal undoes the rounding of an amount to 32 bits, so that $0.10 does not print as 0.1000000015.
func decimal(usd float32) float64 {
	if !(usd > 0) {
		return float64(usd)
	}
	const digits = 7
	scale := math.Pow10(digits - 1 - int(math.Floor(math.Log10(float64(usd)))))
	return math.Round(float64(usd)*scale) / scale
}

// estimateUSD returns the estimated bill of an abandoned attempt of the trace, and 0 for any other.
func (in *Inputs) estimateUSD(request, attempt int) float64 {
	switch a := &in.Trace.Attempts[attempt]; {
	case !Abandoned(a):
		return 0
	case in.Model != nil:
		return in.Model.AbandonedUSD(request, attempt)
	default:
		rates := in.Routes[a.Route].Price.Rates()
		return rates.AbandonedCost(routing.Usage{Input: float64(in.Trace.Requests[request].InputTokens), Output: math.NaN()})
	}
}

// CostUSD returns what an attempt of the trace cost: as logged, or estimated if it was abandoned. It is NaN when unknown.
func (in *Inputs) CostUSD(request, attempt int) float64 {
	a := &in.Trace.Attempts[attempt]
	switch usd := loggedUSD(a); {
	case !known(usd):
		return in.usualUSD[a.Route]
	case usd != 0:
		return usd
	}
	return in.estimateUSD(request, attempt)
}

// estimateMissing bills the answers that have no cost. It bills the abandoned attempts outside the trace as
// those inside it of the same workload and route. Failing that, it takes the route's mean answer, or what the price says without tokens.
func (in *Inputs) estimateMissing(all []tally) {
	type key struct {
		workload string
		route    uint16
	}
	peers := map[key]*routeTally{}
	for g := range all {
		for i, r := range all[g].routes {
			k := key{in.Trace.Groups[g].Workload, i}
			if r.sums[sumUncosted] > 0 {
				r.sums[sumUsualUSD] = in.usualUSD[i] * r.sums[sumUncosted]
				r.sums[sumLoggedUSD] += r.sums[sumUsualUSD]
			}
			if r.sums[sumLaterUncosted] > 0 {
				r.sums[sumLaterLoggedUSD] += in.usualUSD[i] * r.sums[sumLaterUncosted]
			}
			if peers[k] == nil {
				peers[k] = &routeTally{}
			}
			floats.Add(peers[k].sums[:], r.sums[:])
			floats.Add(peers[k].classes[:], r.classes[:])
		}
	}
	for g := range all {
		for i, r := range all[g].routes {
			if r.sums[sumUntraced] == 0 {
				continue
			}
			p, rates := peers[key{in.Trace.Groups[g].Workload, i}], in.Routes[i].Price.Rates()
			each := rates.AbandonedCost(routing.Usage{Input: math.NaN(), Output: math.NaN()})
			if rates.Abandoned == routing.BillFull {
				each = p.sums[sumLoggedUSD] / p.answered()
			}
			each = figure.Or(p.sums[sumEstimatedUSD]/p.sums[sumEstimated], each)
			r.sums[sumEstimatedUSD] += each * r.sums[sumUntraced]
			r.sums[sumLaterEstimatedUSD] += each * r.sums[sumLaterUntraced]
			r.sums[sumEstimated] += r.sums[sumUntraced]
		}
	}
}

// answered returns how many attempts the provider answered, well or not.
func (r *routeTally) answered() float64 {
	return r.classes[routing.Accepted] + r.classes[routing.Validation] + r.classes[routing.Refusal]
}
