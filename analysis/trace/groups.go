package trace

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/internal/phrase"
)

// filteredOut is the group of the requests that a filter drops.
const filteredOut = -1

// maxGroups is what a trace can number.
const maxGroups = math.MaxUint16

func (l *Layout) tooManyGroups() error {
	return fmt.Errorf("the log has over %d combinations of %s; group by fields with fewer values, or narrow the log with --since and --until", maxGroups, strings.Join(l.fields, ", "))
}

// formGroups gives each shape its group.
func (l *Layout) formGroups() error {
	index := map[string]int{}
	workloads, versions := map[string]bool{}, map[string]bool{}
	for _, s := range l.shapes {
		s.group = filteredOut
		if s.Event == eventEvidence {
			continue
		}
		g := l.groupOf(s)
		workloads[g.Workload], workloads[g.Field("workload")], versions[g.Field("policy_version")] = true, true, true
		if !l.query.selects(g) {
			continue
		}
		key := fmt.Sprintf("%q", g.Fields)
		if _, ok := index[key]; !ok {
			index[key] = len(l.Groups)
			l.Groups = append(l.Groups, g)
		}
		s.group = index[key]
	}
	if len(l.Groups) > maxGroups {
		return l.tooManyGroups()
	}
	if len(workloads) == 0 {
		return fmt.Errorf("%w: the log holds only benchmark evidence", ErrNoRequests)
	}
	for _, name := range l.query.Workloads {
		if !workloads[name] {
			return fmt.Errorf("%w of workload %q; the log has %s", ErrNoRequests, name, phrase.List(workloads))
		}
	}
	if len(l.Groups) == 0 {
		return fmt.Errorf("%w with policy_version %q; the log has %s", ErrNoRequests, l.query.PolicyVersion, phrase.List(versions))
	}
	return nil
}

func (l *Layout) groupOf(s *shape) model.Group {
	g := model.Group{Fields: map[string]string{}}
	for i, name := range l.fields {
		g.Fields[name] = s.Values[i]
		if name == "route" && s.isCall() {
			g.Fields[name] = l.Routes[s.route].Name
		}
	}
	g.Workload = g.Field("workload")
	for _, p := range append(slices.Clone(l.query.Candidates), l.query.Current) {
		if w := WorkloadOf(p, g); w != nil {
			g.Workload = w.Name
			break
		}
	}
	return g
}

func (o *Query) selects(g model.Group) bool {
	named := len(o.Workloads) == 0 || slices.Contains(o.Workloads, g.Workload) || slices.Contains(o.Workloads, g.Field("workload"))
	return named && (o.PolicyVersion == "" || g.Field("policy_version") == o.PolicyVersion)
}
