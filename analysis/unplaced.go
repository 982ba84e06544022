package analysis

import "github.com/hindcast/hindcast/routing"

// A row that covers a whole request names only the route that came last. Unless it
// also has a kind, or the given policy has the route on a step, nothing says whether that was a fallback.

// findMisfiled returns the workloads that the log mixes up. Older SpendLogs file a request under the
// group that answered it, so one that fell back leaves its own workload and looks like a first call of another.
func (r *reader) findMisfiled() map[*routing.Workload]bool {
	misfiled := map[*routing.Workload]bool{}
	if r.opts.Current == nil {
		return misfiled
	}
	for _, s := range r.shapes {
		if s.event != eventAttempt || s.covers != coversRequest {
			continue
		}
		g := r.groupOf(s)
		if g.Field("workload") != s.target.route {
			continue
		}
		own := workloadOf(r.Current, g)
		for i := range r.Current.Workloads {
			if w := &r.Current.Workloads[i]; w != own && stepOf(w, r.Routes[s.route].Name, 1) > 0 {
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
	case row.covers != coversRequest || row.role.Later:
	case row.saysLater:
		// No chain has its route on a later step, so the calls that it hides were put on that route too.
		for i := range q.attempts {
			q.attempts[i].role.Later = q.attempts[i].route == row.route
		}
	case !row.hasKind:
		row.role.Unplaced = r.opts.Current == nil || r.misfiled[w] || stepOf(w, r.Routes[row.route].Name, 0) < 0
	}
}
