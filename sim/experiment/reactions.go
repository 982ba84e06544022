package experiment

import (
	"fmt"
	"slices"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// unknownReactions gives a reason to be inconclusive for each route whose load a forecast changes, if nothing shows how it would react.
func (e *Experiment) unknownReactions(p *routing.Policy, f *Forecast) (reasons []string) {
	const changed = 0.005 // of its calls, or of their time: half of those that decide p99
	traffic := e.Model.Traffic()
	for i, r := range e.Model.Routes() {
		use, used := f.Routes[r.Name]
		if !used {
			continue
		}
		now, was := p.RouteIndex(r.Name), e.Current.RouteIndex(r.Name)
		if r.Caches && traffic.Session == nil && now >= 0 && was >= 0 && p.Routes[now].CacheTTL > 0 && p.Routes[now].CacheTTL != e.Current.Routes[was].CacheTTL {
			reasons = append(reasons, fmt.Sprintf("The candidate gives %q another cache_ttl, and the log has no sessions that come back to show what that does. Log session_id, or state the same in both policies.", r.Name))
		}
		switch pool := traffic.Routes[i].PoolIn(0); {
		case use.Evidence.Replayed > 1-changed && f.moved <= changed:
		case r.Crowded && e.leavesOutLoadOn(r.Name):
			reasons = append(reasons, fmt.Sprintf("Route %q reacts to its load, and the traffic that was left out is a part of that. Run this without --workload.", r.Name))
		case r.Unfit != "":
			reasons = append(reasons, fmt.Sprintf("Nothing shows what another load does to %q. It %s.", r.Name, r.Unfit))
		case use.Load.Unseen && pool.Reacts():
			reasons = append(reasons, fmt.Sprintf("Route %q slows as it fills, and must carry more than it was seen to, so nothing shows where it gives out. "+
				"%s If it is several replicas, log each as a route of its own.", r.Name, stateCapacity(e.Log.Keys(), true)))
		}
	}
	return reasons
}

// leavesOutLoadOn reports whether workloads that were not read may have called a route.
func (e *Experiment) leavesOutLoadOn(route string) bool {
	if !e.Log.OnlySomeWorkloads() {
		return false
	}
	calls := func(step routing.Step) bool {
		return slices.ContainsFunc(step.Members(), func(m routing.Member) bool { return m.Route == route })
	}
	current := e.Log.Current
	for w := range current.Workloads {
		read := slices.ContainsFunc(e.Model.Traffic().Groups, func(g model.Group) bool { return current.MatchWorkload(g.Field) == w })
		if !read && slices.ContainsFunc(current.Workloads[w].Chain, calls) {
			return true
		}
	}
	return e.Log.Inferred
}
