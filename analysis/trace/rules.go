package trace

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// A gateway picks a request's rule by its model, its headers or its metadata, and its log seldom has them all. So each
// shape is given to the rule that the log names, or else to the one that starts on its route. It then gets the fields
// by which that workload is selected, and so a candidate's workload of the same name or match takes the same requests.

func hasRules(p *routing.Policy) bool {
	return slices.ContainsFunc(p.Workloads, func(w routing.Workload) bool { return w.LoggedAs != nil })
}

// withRequested returns the fields, and after them the label that names rules if it is needed and the log has it.
func (o *Query) withRequested(ctx context.Context, store *ingest.Store, fields []string) ([]string, error) {
	if !slices.ContainsFunc(o.Policies(), hasRules) {
		return fields, nil
	}
	_, err := store.Column(ctx, gateway.RequestedLabel)
	if errors.Is(err, ingest.ErrNoField) {
		return fields, nil
	}
	return append(slices.Clip(fields), gateway.RequestedLabel), err
}

type ruleFinder struct {
	*Layout
	// logged holds the fields that the log has any value for.
	logged map[string]bool
	// namesWorkloads is set if the log has the name of any of the policies' workloads.
	namesWorkloads bool
	// indexOf and written give each of the policies' routes its place, and its form before the log added to it.
	indexOf map[string]int
	written []*routing.Route
}

func (l *Layout) findRules() {
	if !slices.ContainsFunc(l.query.Policies(), hasRules) {
		return
	}
	f := ruleFinder{Layout: l, logged: map[string]bool{}, indexOf: map[string]int{}}
	for i := range l.Routes[:l.stated] {
		f.indexOf[l.Routes[i].Name], f.written = i, append(f.written, l.asStated(&l.Routes[i]))
	}
	for _, s := range l.shapes {
		fields := f.fieldsOf(s)
		f.namesWorkloads = f.namesWorkloads || f.isNamed(fields)
		for name, value := range fields {
			f.logged[name] = f.logged[name] || value != "" && (name != "workload" || value != "default")
		}
	}
	for _, s := range l.shapes {
		if s.Event != eventEvidence {
			f.place(s)
		}
	}
}

func (f ruleFinder) fieldsOf(s *shape) map[string]string {
	fields := map[string]string{}
	for i, name := range append(slices.Clip(f.fields), gateway.RequestedLabel)[:len(s.Values)] {
		fields[name] = s.Values[i]
	}
	return fields
}

// isNamed reports whether the log itself names a row's workload, as a policy does.
func (f ruleFinder) isNamed(fields map[string]string) bool {
	return fields["workload"] != "default" && slices.ContainsFunc(f.query.Policies(), func(p *routing.Policy) bool {
		w := WorkloadOf(p, model.Group{Fields: fields})
		return w != nil && w.Match == nil
	})
}

// place gives a shape the fields of its rule.
func (f ruleFinder) place(s *shape) {
	fields, policies := f.fieldsOf(s), f.query.Policies()
	if f.isNamed(fields) {
		return
	}
	before := model.Group{Fields: maps.Clone(fields)}
	first := policies[slices.IndexFunc(policies, hasRules)]
	var w *routing.Workload
	if f.query.Current == nil || first == f.query.Current {
		w = f.ruleOf(s, first, fields)
		f.keepOnChain(s, w)
	}
	// A candidate may have a rule for requests that had none. A call that no rule touched has the model that was asked for.
	for _, p := range policies {
		if named := namedRules(p, cmp.Or(fields[gateway.RequestedLabel], s.Target.Model)); (w == nil || w.LoggedAs == nil) && p != f.query.Current && named != nil {
			w = named[0]
		}
	}
	if w == nil {
		return
	}
	maps.Copy(fields, w.Selector())
	if WorkloadOf(f.query.Current, before) != nil && WorkloadOf(f.query.Current, model.Group{Fields: fields}) == nil {
		return
	}
	s.Values = slices.Clone(s.Values)
	for i, name := range f.fields {
		s.Values[i] = fields[name]
	}
}

func namedRules(p *routing.Policy, name string) (rules []*routing.Workload) {
	for i := range p.Workloads {
		if slices.Contains(p.Workloads[i].LoggedAs, name) {
			rules = append(rules, &p.Workloads[i])
		}
	}
	return rules
}

// ruleOf returns the workload that a shape's requests had, or nil.
func (f ruleFinder) ruleOf(s *shape, p *routing.Policy, fields map[string]string) *routing.Workload {
	possible := namedRules(p, fields[gateway.RequestedLabel])
	var otherwise *routing.Workload
	if possible != nil {
		otherwise = possible[0]
	} else {
		otherwise = WorkloadOf(p, model.Group{Fields: fields})
		for i := range p.Workloads {
			if w := &p.Workloads[i]; w == otherwise {
				possible = append(possible, w)
				break
			} else if f.mayHold(w, fields) {
				possible = append(possible, w)
			}
		}
	}
	on := func(steps int) []*routing.Workload {
		return slices.DeleteFunc(slices.Clone(possible), func(w *routing.Workload) bool { return f.routesFor(s, w.Chain[:min(steps, len(w.Chain))]) == nil })
	}
	starting := on(1)
	found := slices.Concat(starting, on(routing.MaxSteps), []*routing.Workload{otherwise})[0]
	// A provider's own workload is only what is left when no rule fits.
	if starting = slices.DeleteFunc(starting, func(w *routing.Workload) bool { return w.LoggedAs == nil && len(w.Selector()) > 0 }); len(starting) > 1 {
		if last := starting[len(starting)-1]; len(last.Selector()) == 0 {
			found = last
		}
		f.Warnings.Add(warning.Grave.About(nameOf(s.Target)+" in "+p.File, "%s: %q and %q both start on %s, and the log does not say which took a request; all count as %q, so give them other routes, or log their workload",
			p.File, starting[0].Name, starting[1].Name, nameOf(s.Target), found.Name))
	}
	return found
}

// mayHold reports whether a rule may have taken a request, for all that the log says.
func (f ruleFinder) mayHold(w *routing.Workload, fields map[string]string) bool {
	if w.Match == nil {
		return w.LoggedAs != nil && (len(w.LoggedAs) == 0 || !f.logged[gateway.RequestedLabel] && !f.namesWorkloads)
	}
	for name, want := range w.Match {
		if f.logged[name] && fields[name] != want {
			return false
		}
	}
	return w.LoggedAs != nil
}

// routesFor returns those of the steps' routes that a shape's calls may be on.
func (f ruleFinder) routesFor(s *shape, steps []routing.Step) (routes []int) {
	for _, step := range steps {
		for _, m := range step.Members() {
			i := f.indexOf[m.Route]
			fits := s.isCall() && i == int(s.route)
			if route := f.written[i]; s.Target.Route == "" {
				fits = fits || likeness(s.Target, route) > 0
			} else { // a backend may answer under another model's name than it was asked for
				fits = fits || route.Match["route"] == s.Target.Route && (int(s.route) >= f.stated || f.logged[gateway.RequestedLabel] || route.Model == "")
			}
			if fits && !slices.Contains(routes, i) {
				routes = append(routes, i)
			}
		}
	}
	return routes
}

// keepOnChain moves calls that several routes fit to the one that their own workload has.
func (f ruleFinder) keepOnChain(s *shape, w *routing.Workload) {
	if w != nil && s.isCall() {
		if routes := f.routesFor(s, w.Chain); len(routes) == 1 {
			s.route = uint16(routes[0])
		}
	}
}
