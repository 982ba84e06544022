package analysis

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/routing"
)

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
		usage := price.Usage{Input: float64(in.Trace.Requests[request].InputTokens), Output: math.NaN()}
		prompt, whole := in.Trace.Prices[a.Route].Models[a.Model].Tariff.Costs(&usage)
		return price.Abandoned(in.Routes[a.Route].Price.Abandoned, prompt, whole)
	}
}

// CostUSD returns what an attempt of the trace cost: as logged, or estimated if it was abandoned. It is NaN when unknown.
func (in *Inputs) CostUSD(request, attempt int) float64 {
	return in.costOr(&in.Trace.Attempts[attempt], func() float64 { return in.estimateUSD(request, attempt) })
}

func (in *Inputs) costOr(a *model.Attempt, estimate func() float64) float64 {
	switch usd := loggedUSD(a); {
	case !trace.Known(usd):
		return in.usualUSD[a.Route]
	case usd != 0 || !Abandoned(a):
		return usd
	}
	return estimate()
}

type workloadRoute struct {
	workload string
	route    uint16
}

// estimateMissing bills the answers that have no cost. It bills the abandoned attempts outside the trace as
// those inside it of the same workload and route. Failing that, it takes the route's mean answer, or what the price says without tokens.
// It returns those estimates.
func (in *Inputs) estimateMissing(all []tally) (abandonedUSD map[workloadRoute]float64) {
	peers := map[workloadRoute]*routeTally{}
	abandonedUSD = map[workloadRoute]float64{}
	for g := range all {
		for i, r := range all[g].routes {
			k := workloadRoute{in.Trace.Groups[g].Workload, i}
			if r.sums[sumUncosted] > 0 {
				r.sums[sumUsualUSD] = in.usualUSD[i] * r.sums[sumUncosted]
				r.sums[sumLoggedUSD] += r.sums[sumUsualUSD]
				r.addCost(in.usualUSD[i], r.sums[sumUncosted])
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
			k := workloadRoute{in.Trace.Groups[g].Workload, i}
			p := peers[k]
			each := price.Abandoned(in.Routes[i].Price.Abandoned, math.NaN(), p.sums[sumLoggedUSD]/p.answered())
			each = figure.Or(p.sums[sumEstimatedUSD]/p.sums[sumEstimated], each)
			abandonedUSD[k] = each
			r.addCost(each, r.sums[sumUntraced])
			r.sums[sumEstimatedUSD] += each * r.sums[sumUntraced]
			r.sums[sumLaterEstimatedUSD] += each * r.sums[sumLaterUntraced]
			r.sums[sumEstimated] += r.sums[sumUntraced]
		}
	}
	return abandonedUSD
}

// answered returns how many attempts the provider answered, well or not.
func (r *routeTally) answered() float64 {
	return r.classes[routing.Accepted] + r.classes[routing.Validation] + r.classes[routing.Refusal]
}
