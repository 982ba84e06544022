package analysis

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// fixedCosts says who pays the routes' monthly prices. The shares come from the whole log and hold under every policy,
// so moving traffic moves no fixed cost, and a change in a workload's cost is a change in the bill.
type fixedCosts struct {
	covered model.Covered
	// shares is by workload and then route. Each route's add up to 1.
	shares map[string]map[string]float64
	// requests counts each workload's.
	requests map[string]float64
	// parts, by group, divides a workload's cost further.
	parts []fixedPart
}

// hasMonthlyPrice reports whether any policy gives one.
func (o *Options) hasMonthlyPrice() bool {
	return slices.ContainsFunc(o.query().Policies(), func(p *routing.Policy) bool {
		return slices.ContainsFunc(p.Routes, func(r routing.Route) bool { return r.Price.Monthly != nil })
	})
}

// shareFixedCosts settles the shares, and tells the trace of them.
func (in *Inputs) shareFixedCosts(ctx context.Context, store *ingest.Store) error {
	o := in.opts
	if !o.hasMonthlyPrice() {
		return nil
	}
	f := &fixedCosts{covered: in.Trace.Covered(), requests: in.requestsByWorkload()}
	if len(o.Workloads) == 0 && o.PolicyVersion == "" && !o.inStretches() {
		f.shares = in.fixedShares(f.requests)
	} else {
		// The requests that are left out pay their part too.
		whole, err := Read(ctx, store, Options{Current: o.Current, Candidates: o.Candidates, Since: o.Since, Until: o.Until, Prices: o.Prices, MeasureOnly: true})
		if err != nil {
			return err
		}
		f.covered, f.shares = whole.fixed.covered, whole.fixed.shares
		for workload, all := range whole.fixed.requests {
			for route := range f.shares[workload] {
				if o.PolicyVersion != "" {
					f.shares[workload][route] *= f.requests[workload] / all
				}
			}
		}
	}
	months := f.covered.Duration().Seconds() / price.Month.Seconds()
	if months == 0 {
		months = math.NaN()
		in.Warnings.Add(warning.Caution.Of("the log covers no span of time, so its part of a monthly price is unknown; log started_at"))
	}
	t := *in.Trace
	t.Months = map[string]model.Months{}
	for workload, shares := range f.shares {
		t.Months[workload] = model.Months{}
		for route, share := range shares {
			t.Months[workload][route] = share * months
		}
	}
	in.Trace, in.fixed, f.parts = &t, f, in.fixedParts(f.covered)
	return nil
}

func (in *Inputs) requestsByWorkload() map[string]float64 {
	requests := map[string]float64{}
	for i := range in.Trace.Requests {
		requests[in.workloadOf(int(in.Trace.Requests[i].Group))] += in.Trace.StandsFor(i) / in.TracedShare
	}
	return requests
}

// fixedShares divides each route that some policy pays for by the month among the workloads: by their logged calls to it,
// or else by the requests of those that the first policy to list it sends there, or else by the requests of all.
func (in *Inputs) fixedShares(requests map[string]float64) map[string]map[string]float64 {
	t, policies := in.Trace, append([]*routing.Policy{in.Current}, in.Candidates...)
	calls := make([]map[string]float64, len(in.Routes))
	for i, route := range in.Routes {
		if route.Price.Monthly != nil || slices.ContainsFunc(policies, func(p *routing.Policy) bool { return monthlyIn(p, route.Name) != nil }) {
			calls[i] = map[string]float64{}
		}
	}
	for i := range t.Requests {
		for _, a := range t.AttemptsOf(i) {
			if calls[a.Route] != nil {
				calls[a.Route][in.workloadOf(int(t.Requests[i].Group))] += t.WeightOf(i)
			}
		}
	}
	shares := map[string]map[string]float64{}
	for workload := range requests {
		shares[workload] = map[string]float64{}
	}
	for i, use := range calls {
		if use == nil {
			continue
		}
		route, total := in.Routes[i].Name, 0.0
		if first := slices.IndexFunc(policies, func(p *routing.Policy) bool { return p.RouteIndex(route) >= 0 }); len(use) == 0 && first >= 0 {
			for _, g := range t.Groups {
				if requests[g.Workload] > 0 && trace.StepOf(trace.WorkloadOf(policies[first], g), route, 0) >= 0 {
					use[g.Workload] = requests[g.Workload]
				}
			}
		}
		if len(use) == 0 {
			use = requests
		}
		for _, workload := range slices.Sorted(maps.Keys(use)) {
			total += use[workload]
		}
		for workload, n := range use {
			shares[workload][route] = n / total
		}
	}
	return shares
}

func monthlyIn(p *routing.Policy, route string) *float64 {
	if i := p.RouteIndex(route); i >= 0 {
		return p.Routes[i].Price.Monthly
	}
	return nil
}

// FixedUSDEach returns what each request of a workload carries of a policy's monthly prices.
func (in *Inputs) FixedUSDEach(p *routing.Policy, workload string) float64 {
	if in.fixed == nil || in.fixed.requests[workload] == 0 {
		return 0
	}
	return in.Trace.Months[workload].USD(p) / in.fixed.requests[workload]
}
