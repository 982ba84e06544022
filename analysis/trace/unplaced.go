package trace

import (
	"slices"

	"github.com/hindcast/hindcast/routing"
)

// A row that covers a whole request names only the route that came last. Unless it
// also has a kind, or the given policy has the route on a step, nothing says whether that was a fallback.

// findMisfiled returns the workloads that the log mixes up. Older SpendLogs file a request under the
// group that answered it, so one that fell back leaves its own workload and looks like a first call of another.
func (l *Layout) findMisfiled(p *routing.Policy) map[*routing.Workload]bool {
	misfiled := map[*routing.Workload]bool{}
	if l.query.Current == nil {
		return misfiled
	}
	for _, s := range l.shapes {
		if s.Event != eventAttempt || s.Covers != coversRequest {
			continue
		}
		g := l.groupOf(s)
		if g.Field("workload") != s.Target.Route {
			continue
		}
		own := WorkloadOf(p, g)
		for i := range p.Workloads {
			if w := &p.Workloads[i]; w != own && StepOf(w, l.Routes[s.route].Name, 1) > 0 {
				misfiled[w], misfiled[own] = true, true
			}
		}
	}
	return misfiled
}

// placeWholeRows corrects the roles of a request whose last row covers all of it.
func (r *reader) placeWholeRows(q *request) {
	if len(q.attempts) == 0 {
		return
	}
	switch row, w := &q.attempts[len(q.attempts)-1], r.owners[q.group]; {
	case row.Covers != coversRequest || row.role.Later:
	case row.saysLater():
		// Nothing shows an earlier step, so the calls that it hides were put on that route too.
		for i := range q.attempts {
			q.attempts[i].role.Later = q.attempts[i].route == row.route
		}
	case !row.HasKind:
		row.role.Unplaced = r.query.Current == nil || r.misfiled[w] || StepOf(w, r.Routes[row.route].Name, 0) < 0
	}
}

// saysLater reports whether the row's own kind puts it after the first step.
func (c *call) saysLater() bool { return c.HasKind && c.Kind >= routing.Fallback }

// findFirstSteps returns, by workload, the routes that its rows say are on its first step, weighted by those rows.
func (l *Layout) findFirstSteps() map[string][]routing.Member {
	steps := map[string][]routing.Member{}
	for _, s := range l.shapes {
		if s.Event != eventAttempt || s.group == filteredOut || s.OnFirstStep == 0 {
			continue
		}
		workload, route := l.Groups[s.group].Workload, l.Routes[s.route].Name
		i := slices.IndexFunc(steps[workload], func(m routing.Member) bool { return m.Route == route })
		if i < 0 {
			i, steps[workload] = len(steps[workload]), append(steps[workload], routing.Member{Route: route})
		}
		steps[workload][i].Weight += float64(s.OnFirstStep)
	}
	return steps
}

// leftRoute returns the route that a request left for its first row's, where no chain says so. If the row covers
// all of it and says that it fell back, that is one on which the workload's other requests begin. Else it is the row's own.
func (r *reader) leftRoute(q *request) uint16 {
	row := &q.attempts[0]
	if row.Covers != coversRequest || !row.saysLater() {
		return row.route
	}
	others := slices.DeleteFunc(slices.Clone(r.firstSteps[r.Groups[q.group].Workload]), func(m routing.Member) bool {
		return m.Route == r.Routes[row.route].Name
	})
	if len(others) == 0 {
		return row.route
	}
	return r.drawRoute(q, others)
}
