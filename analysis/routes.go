package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/routing"
)

// matchRoutes lists the policies' routes, then those that only the log has, and gives each shape its own.
func (r *reader) matchRoutes() error {
	for _, p := range r.opts.policies() {
		for _, route := range p.Routes {
			if r.routeIndex(route.Name) < 0 {
				route.Limits = p.Quota(&route)
				r.Routes = append(r.Routes, route)
			}
		}
	}
	stated := len(r.Routes)
	named := map[string]bool{}
	for _, s := range r.shapes {
		if s.isCall() {
			named[s.target.route] = true
		}
	}
	aliases := r.aliases(r.Routes[:stated])
	matched := map[target]uint16{}
	for _, s := range r.shapes {
		if !s.isCall() {
			continue
		}
		if _, ok := matched[s.target]; !ok {
			matched[s.target] = uint16(r.matchRoute(cmp.Or(aliases[s.target], s.target), stated, named))
		}
		if s.route = matched[s.target]; len(r.Routes) > stated+routing.MaxRoutes {
			return fmt.Errorf("the log has over %d routes; its route column must name a model at a provider, not a call", routing.MaxRoutes)
		}
	}
	r.warnOfRenames(slices.Collect(maps.Values(matched)))
	return nil
}

// aliases says what to match in place of the targets of a deployment that answers under another name, as Azure's do.
// Its failed calls have only the deployment's name for a model, and must not be parted from its answers.
func (r *reader) aliases(stated []routing.Route) map[target]target {
	answered := map[target][]target{}
	for _, s := range r.shapes {
		t := s.target
		asked := target{provider: t.provider, model: t.deployment, region: t.region}
		if t.route == "" && t.deployment != "" && !slices.Contains(answered[asked], t) {
			answered[asked] = append(answered[asked], t)
		}
	}
	aliases := map[target]target{}
	for asked, targets := range answered {
		inPolicy := slices.ContainsFunc(stated, func(route routing.Route) bool {
			return route.Match["model"] == asked.model || route.Model != "" && asked.likeness(&route) > 0
		})
		if inPolicy {
			for _, t := range targets {
				aliases[t] = target{provider: t.provider, model: t.deployment, region: t.region, deployment: t.deployment}
			}
		} else if len(targets) == 1 {
			aliases[asked] = targets[0]
		}
	}
	return aliases
}

// warnOfRenames points out a candidate's new route that may be one of the called routes, which it drops, under another name.
func (r *reader) warnOfRenames(called []uint16) {
	for _, p := range r.opts.Candidates {
		for _, route := range p.Routes {
			if route.Model == "" || slices.Contains(called, uint16(r.routeIndex(route.Name))) {
				continue
			}
			for i, old := range r.Routes {
				if old.Provider == route.Provider && old.Model == route.Model && p.RouteIndex(old.Name) < 0 && slices.Contains(called, uint16(i)) {
					r.warn("route %q of %s counts as new, though the log's %q has the same model; if they are one route, keep its name", route.Name, p.File, old.Name)
				}
			}
		}
	}
}

func (in *Inputs) routeIndex(name string) int {
	return slices.IndexFunc(in.Routes, func(r routing.Route) bool { return r.Name == name })
}

// matchRoute returns the index of the target's route, adding one if no policy has it.
// The first stated routes are the policies'; named holds the route names that the log uses.
func (r *reader) matchRoute(t target, stated int, named map[string]bool) int {
	for _, p := range r.opts.policies() {
		if i := p.MatchRoute(t.field); i >= 0 && (t.route != "" || p.Routes[i].Match != nil) {
			return r.describe(r.routeIndex(p.Routes[i].Name), t)
		}
	}
	if i := r.routeIndex(t.deployment); i >= 0 && i < stated {
		return r.describe(i, t)
	}
	// What is left is matched loosely, since logs add prefixes and dates to a model's name.
	var best []int
	bestScore := 0
	for i, route := range r.Routes[:stated] {
		// A route that the log calls by name is not also the one that it calls something else.
		if t.route != "" && named[route.Name] {
			continue
		}
		switch score := t.likeness(&route); {
		case score > bestScore:
			best, bestScore = []int{i}, score
		case score > 0 && score == bestScore:
			best = append(best, i)
		}
	}
	if t == (target{}) && r.opts.Current != nil && len(r.opts.Current.Routes) == 1 {
		return 0
	}
	if len(best) > 0 && !r.onlyProposed(best[0], t) {
		if len(best) > 1 {
			r.warn("calls to %q fit both route %q and route %q, and count as the first; log a route column to tell them apart",
				t.name(), r.Routes[best[0]].Name, r.Routes[best[1]].Name)
		}
		return best[0]
	}
	i := r.routeIndex(t.name())
	if i < 0 {
		i, r.Routes = len(r.Routes), append(r.Routes, routing.Route{Name: t.name()})
	}
	return r.describe(i, t)
}

// onlyProposed reports whether the route is new in a candidate, so that calls logged under another name cannot be its own.
func (r *reader) onlyProposed(route int, t target) bool {
	return t.route != "" && r.opts.Current != nil && route >= len(r.opts.Current.Routes)
}

// describe fills in what the log knows of a route and the policy does not.
func (r *reader) describe(i int, t target) int {
	route := &r.Routes[i]
	route.Provider, route.Model = cmp.Or(route.Provider, t.provider), cmp.Or(route.Model, t.model)
	route.Region = cmp.Or(route.Region, t.region)
	return i
}

func (t target) field(name string) string {
	return map[string]string{"route": t.route, "provider": t.provider, "model": t.model, "region": t.region, "deployment": t.deployment}[name]
}

// name is what to call a target that no policy has.
func (t target) name() string {
	parts := slices.DeleteFunc([]string{t.provider, t.model, t.region}, func(s string) bool { return s == "" })
	return cmp.Or(t.route, strings.Join(parts, "/"), t.deployment, "unnamed")
}

// likeness is 0 when the target is not the route, and grows with the fields that agree.
// A field that either side leaves out does not count against it.
func (t target) likeness(route *routing.Route) int {
	score := 0
	if t.model != "" && route.Model != "" {
		logged, stated := price.BareModel(t.model, t.provider, route.Provider), price.BareModel(route.Model, t.provider, route.Provider)
		switch {
		case logged == stated:
			score = 8
		case price.Undated(logged) == stated:
			score = 4
		default:
			return 0
		}
	}
	switch {
	case t.provider == "" || route.Provider == "":
	case strings.EqualFold(t.provider, route.Provider):
		score += 2
	case sameProvider(t.provider, route.Provider):
		score++
	default:
		return 0
	}
	if t.region != "" && route.Region != "" {
		if !strings.EqualFold(t.region, route.Region) {
			return 0
		}
		score++
	}
	return score
}
