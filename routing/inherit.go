package routing

import (
	"slices"
)

// Inherit carries what an engine has learned over a change of policy, so that a
// reload neither refills a fallback budget nor sends traffic to a route that is down.
// Budgets go by workload name; a breaker keeps its state if its route's name, URL
// and model and its own settings are unchanged. Call it before e's first request.
// The policies are the ones that the two engines were built from.
func (e *Engine) Inherit(policy *Policy, old *Engine, oldPolicy *Policy) {
	for i, w := range policy.Workloads {
		if j := oldPolicy.WorkloadIndex(w.Name); j >= 0 {
			for k, spent := range old.workloads[j].budgets {
				b := &e.workloads[i].budgets[k]
				b.from, b.till, b.used = spent.from, spent.till, spent.used
			}
		}
	}
	for i, r := range policy.Routes {
		j := oldPolicy.RouteIndex(r.Name)
		if j < 0 || oldPolicy.Routes[j].URL != r.URL || oldPolicy.Routes[j].Model != r.Model {
			continue
		}
		for replica := range min(e.replicas, old.replicas) {
			e.gate(int32(i), replica).inherit(old.gate(int32(j), replica))
		}
	}
}

func (g *gate) inherit(old *gate) {
	for i := range g.breakers {
		b := &g.breakers[i]
		if j := slices.IndexFunc(old.breakers, func(o breaker) bool { return *o.rule == *b.rule }); j >= 0 {
			*b = old.breakers[j]
			b.probing = b.proved // probes that still run report to the old engine, so their places are free here
			g.state = max(g.state, b.state)
		}
	}
}
