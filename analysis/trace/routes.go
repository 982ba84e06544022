package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// matchRoutes lists the policies' routes, then those that only the log has, and gives each shape its own.
func (l *Layout) matchRoutes() error {
	for _, p := range l.query.Policies() {
		for _, route := range p.Routes {
			if routeIndex(l.Routes, route.Name) < 0 {
				route.Limits = p.Quota(&route)
				l.Routes = append(l.Routes, route)
			}
		}
	}
	stated := len(l.Routes)
	l.stated = stated
	named := map[string]bool{}
	for _, s := range l.shapes {
		if s.isCall() {
			named[s.Target.Route] = true
		}
	}
	aliases := l.aliases(l.Routes[:stated])
	matched := map[ingest.Target]uint16{}
	for _, s := range l.shapes {
		if !s.isCall() {
			continue
		}
		if _, ok := matched[s.Target]; !ok {
			matched[s.Target] = uint16(l.matchRoute(cmp.Or(aliases[s.Target], s.Target), stated, named))
		}
		if s.route = matched[s.Target]; len(l.Routes) > stated+routing.MaxRoutes {
			return fmt.Errorf("the log has over %d routes; its route column must name a model at a provider, not a call", routing.MaxRoutes)
		}
	}
	l.warnOfRenames(slices.Collect(maps.Values(matched)))
	return nil
}

// aliases says what to match in place of the targets of a deployment that answers under another name, as Azure's do.
// Its failed calls have only the deployment's name for a model, and must not be parted from its answers.
func (l *Layout) aliases(stated []routing.Route) map[ingest.Target]ingest.Target {
	answered := map[ingest.Target][]ingest.Target{}
	for _, s := range l.shapes {
		t := s.Target
		asked := ingest.Target{Provider: t.Provider, Model: t.Deployment, Region: t.Region}
		if t.Route == "" && t.Deployment != "" && !slices.Contains(answered[asked], t) {
			answered[asked] = append(answered[asked], t)
		}
	}
	aliases := map[ingest.Target]ingest.Target{}
	for asked, targets := range answered {
		inPolicy := slices.ContainsFunc(stated, func(route routing.Route) bool {
			return route.Match["model"] == asked.Model || route.Model != "" && likeness(asked, &route) > 0
		})
		if inPolicy {
			for _, t := range targets {
				aliases[t] = ingest.Target{Provider: t.Provider, Model: t.Deployment, Region: t.Region, Deployment: t.Deployment}
			}
		} else if len(targets) == 1 {
			aliases[asked] = targets[0]
		}
	}
	return aliases
}

// warnOfRenames points out a candidate's new route that may be one of the called routes, which it drops, under another name.
func (l *Layout) warnOfRenames(called []uint16) {
	for _, p := range l.query.Candidates {
		for _, route := range p.Routes {
			if route.Model == "" || slices.Contains(called, uint16(routeIndex(l.Routes, route.Name))) {
				continue
			}
			for i, old := range l.Routes {
				if old.Provider == route.Provider && old.Model == route.Model && p.RouteIndex(old.Name) < 0 && slices.Contains(called, uint16(i)) &&
					!l.areTwins(routeIndex(l.Routes, route.Name), i) {
					l.Warnings.Add(warning.Serious.Each("route %q of %s counts as new, though the log's %q has the same model; if they are one route, keep its name", route.Name, p.File, old.Name))
				}
			}
		}
	}
}

// matchRoute returns the index of the target's route, adding one if no policy has it.
// The first stated routes are the policies'; named holds the route names that the log uses.
func (l *Layout) matchRoute(t ingest.Target, stated int, named map[string]bool) int {
	for _, p := range l.query.Policies() {
		if i := p.MatchRoute(fieldsOf(t)); i >= 0 && (t.Route != "" || p.Routes[i].Match != nil) {
			return l.describe(routeIndex(l.Routes, p.Routes[i].Name), t)
		}
	}
	if i := routeIndex(l.Routes, t.Deployment); i >= 0 && i < stated {
		return l.describe(i, t)
	}
	// What is left is matched loosely, since logs add prefixes and dates to a model's name.
	var best []int
	bestScore := 0
	for i, route := range l.Routes[:stated] {
		// A route that the log calls by name is not also the one that it calls something else.
		if t.Route != "" && named[route.Name] {
			continue
		}
		score := likeness(t, &route)
		if backend := route.Match["route"]; backend != "" && t.Route != "" && backend != t.Route {
			continue
		} else if backend != "" && backend == t.Route && score > 0 {
			score++ // of two routes to a model, the one at the logged backend
		}
		switch {
		case score > bestScore:
			best, bestScore = []int{i}, score
		case score > 0 && score == bestScore:
			best = append(best, i)
		}
	}
	if t == (ingest.Target{}) && l.query.Current != nil && len(l.query.Current.Routes) == 1 {
		return 0
	}
	if len(best) > 0 && !l.onlyProposed(best[0], t) {
		if len(best) > 1 {
			l.Warnings.Add(warning.Serious.Each("calls to %q fit both route %q and route %q, and count as the first; log a route column to tell them apart",
				nameOf(t), l.Routes[best[0]].Name, l.Routes[best[1]].Name))
		}
		return best[0]
	}
	i := routeIndex(l.Routes, nameOf(t))
	if i < 0 {
		i, l.Routes = len(l.Routes), append(l.Routes, routing.Route{Name: nameOf(t)})
	}
	return l.describe(i, t)
}

// onlyProposed reports whether the route is new in a candidate, so that calls logged under another name cannot be its own.
func (l *Layout) onlyProposed(route int, t ingest.Target) bool {
	return t.Route != "" && l.query.Current != nil && route >= len(l.query.Current.Routes)
}

// describe fills in what the log knows of a route and the policy does not.
func (l *Layout) describe(i int, t ingest.Target) int {
	route := &l.Routes[i]
	route.Provider, route.Model = cmp.Or(route.Provider, t.Provider), cmp.Or(route.Model, t.Model)
	route.Region = cmp.Or(route.Region, t.Region)
	return i
}

func fieldsOf(t ingest.Target) func(name string) string {
	fields := map[string]string{"route": t.Route, "provider": t.Provider, "model": t.Model, "region": t.Region, "deployment": t.Deployment}
	return func(name string) string { return fields[name] }
}

// nameOf is what to call a target that no policy has.
func nameOf(t ingest.Target) string {
	parts := slices.DeleteFunc([]string{t.Provider, t.Model, t.Region}, func(s string) bool { return s == "" })
	return cmp.Or(t.Route, strings.Join(parts, "/"), t.Deployment, "unnamed")
}

// likeness is 0 when the target is not the route, and grows with the fields that agree.
// A field that either side leaves out does not count against it.
func likeness(t ingest.Target, route *routing.Route) int {
	score := 0
	if t.Model != "" && route.Model != "" {
		logged, stated := price.BareModel(t.Model, t.Provider, route.Provider), price.BareModel(route.Model, t.Provider, route.Provider)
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
	case t.Provider == "" || route.Provider == "":
	case strings.EqualFold(t.Provider, route.Provider):
		score += 2
	case price.SameProvider(t.Provider, route.Provider):
		score++
	default:
		return 0
	}
	if t.Region != "" && route.Region != "" {
		if !strings.EqualFold(t.Region, route.Region) {
			return 0
		}
		score++
	}
	return score
}
