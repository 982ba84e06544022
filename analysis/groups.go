package analysis

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// filteredOut is the group of the requests that a filter drops.
const filteredOut = -1

// maxGroups is what a trace can number.
const maxGroups = math.MaxUint16

func (r *reader) tooManyGroups() error {
	return fmt.Errorf("the log has over %d combinations of %s; group by fields with fewer values", maxGroups, strings.Join(r.fields, ", "))
}

// formGroups gives each shape its group.
func (r *reader) formGroups() error {
	index := map[string]int{}
	workloads, versions := map[string]bool{}, map[string]bool{}
	for _, s := range r.shapes {
		s.group = filteredOut
		if s.event == eventEvidence {
			continue
		}
		g := r.groupOf(s)
		workloads[g.Workload], workloads[g.Field("workload")], versions[g.Field("policy_version")] = true, true, true
		if !r.opts.selects(g) {
			continue
		}
		key := fmt.Sprintf("%q", g.Fields)
		if _, ok := index[key]; !ok {
			index[key] = len(r.groups)
			r.groups = append(r.groups, g)
		}
		s.group = index[key]
	}
	if len(r.groups) > maxGroups {
		return r.tooManyGroups()
	}
	if len(workloads) == 0 {
		return fmt.Errorf("%w: the log holds only benchmark evidence", ErrNoRequests)
	}
	for _, name := range r.opts.Workloads {
		if !workloads[name] {
			return fmt.Errorf("%w of workload %q; the log has %s", ErrNoRequests, name, listOf(workloads))
		}
	}
	if len(r.groups) == 0 {
		return fmt.Errorf("%w with policy_version %q; the log has %s", ErrNoRequests, r.opts.PolicyVersion, listOf(versions))
	}
	return nil
}

func (r *reader) groupOf(s *shape) model.Group {
	g := model.Group{Fields: map[string]string{}}
	for i, name := range r.fields {
		g.Fields[name] = s.values[i]
		if name == "route" && s.isCall() {
			g.Fields[name] = r.Routes[s.route].Name
		}
	}
	g.Workload = g.Field("workload")
	for _, p := range append(slices.Clone(r.opts.Candidates), r.opts.Current) {
		if w := workloadOf(p, g); w != nil {
			g.Workload = w.Name
			break
		}
	}
	return g
}

// workloadOf returns the policy's workload for a group, or nil. The policy may be nil.
func workloadOf(p *routing.Policy, g model.Group) *routing.Workload {
	if p != nil {
		if i := p.MatchWorkload(g.Field); i >= 0 {
			return &p.Workloads[i]
		}
	}
	return nil
}

func (o *Options) selects(g model.Group) bool {
	named := len(o.Workloads) == 0 || slices.Contains(o.Workloads, g.Workload) || slices.Contains(o.Workloads, g.Field("workload"))
	return named && (o.PolicyVersion == "" || g.Field("policy_version") == o.PolicyVersion)
}

// listOf names the first few members of a set, for a message.
func listOf(set map[string]bool) string {
	const most = 8
	var names []string
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if name != "" {
			names = append(names, fmt.Sprintf("%q", name))
		}
	}
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// checkMatches says which requests a policy has no workload for. requests is by group.
func (r *reader) checkMatches(requests []int) error {
	for _, p := range r.opts.policies() {
		missing, left, all, dropped := map[string]bool{}, 0, 0, false
		for i, g := range r.groups {
			if all += requests[i]; requests[i] > 0 && workloadOf(p, g) == nil {
				missing[g.Workload], dropped = true, dropped || r.opts.Current == nil || workloadOf(r.opts.Current, g) != nil
				left += requests[i]
			}
		}
		switch {
		case left == 0:
		case r.opts.MeasureOnly:
			r.warn("%s has no workload for %s; those requests are measured without a policy", p.File, listOf(missing))
		case left == all:
			return p.Errorf("workloads", "none matches a request of the log, which has %s; rename a workload, or give it `match`", listOf(missing))
		default:
			fate := "are replayed as the log shows them to be served"
			if dropped {
				fate = "fail under it; to leave them out, use --workload"
			}
			r.warn("%s has no workload for %s; those %d of %d requests %s", p.File, listOf(missing), left, all, fate)
		}
	}
	return nil
}
