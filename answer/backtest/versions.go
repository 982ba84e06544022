package backtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// version is the requests of one policy_version.
type version struct {
	name     string
	requests []int32
	has      func(request int) bool
	policy   *routing.Policy
	inferred bool
}

// mostVersions bounds the work: each one costs a fit.
const mostVersions = 4

// findVersions returns the versions that are worth checking, largest first, each with its policy.
func findVersions(q Question, r *Result) ([]*version, error) {
	in := q.Inputs
	all := splitVersions(in.Trace)
	var names []string
	for _, v := range all {
		names = append(names, fmt.Sprintf("%q", v.name))
	}
	for _, name := range slices.Sorted(maps.Keys(q.Policies)) {
		if !slices.ContainsFunc(all, func(v *version) bool { return v.name == name }) {
			const listed = 10
			return nil, fmt.Errorf("no request has the policy_version %q; the log has %s", name, strings.Join(names[:min(len(names), listed)], ", "))
		}
	}
	var versions []*version
	for i, v := range all {
		v.policy = q.Policies[v.name]
		if v.policy != nil || i == 0 || i < mostVersions && len(v.requests) >= FewestRequests {
			versions = append(versions, v)
		}
	}
	if left := len(all) - len(versions); left > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("left out the %d smallest of the log's %d policy versions; name one with --policy VERSION=FILE to check it", left, len(all)))
	}
	if len(all) == 1 && all[0].policy == nil {
		all[0].policy, all[0].inferred = in.Current, in.Inferred
	} else if !in.Inferred {
		assignCurrent(q, versions)
	}
	for _, v := range versions {
		if v.policy == nil {
			v.policy, v.inferred = in.InferFrom(v.has), true
		} else if len(all) > 1 && in.Contradicts(v.policy, v.has) {
			r.Warnings = append(r.Warnings, fmt.Sprintf("the requests of policy_version %q contradict %s", v.name, v.policy.File))
		}
	}
	return versions, nil
}

func splitVersions(t *model.Trace) []*version {
	byName, byGroup := map[string]*version{}, make([]*version, len(t.Groups))
	for g, group := range t.Groups {
		name := group.Field(VersionField)
		if byName[name] == nil {
			v := &version{name: name}
			v.has = func(i int) bool { return byGroup[t.Requests[i].Group] == v }
			byName[name] = v
		}
		byGroup[g] = byName[name]
	}
	for i := range t.Requests {
		v := byGroup[t.Requests[i].Group]
		v.requests = append(v.requests, int32(i))
	}
	all := slices.SortedFunc(maps.Values(byName), func(a, b *version) int {
		return cmp.Or(len(b.requests)-len(a.requests), strings.Compare(a.name, b.name))
	})
	return slices.DeleteFunc(all, func(v *version) bool { return v.requests == nil })
}

// assignCurrent gives a policy that names no version to the one version that does not contradict it.
// Where several might have run it, all are inferred: a guess would hold a version to rules that it never had.
func assignCurrent(q Question, versions []*version) {
	fits := slices.DeleteFunc(slices.Clone(versions), func(v *version) bool { return q.Inputs.Contradicts(q.Inputs.Current, v.has) })
	if len(fits) == 1 && fits[0].policy == nil {
		fits[0].policy = q.Inputs.Current
	}
}

func (v *version) middle(t *model.Trace) routing.Time {
	return t.Requests[v.requests[len(v.requests)/2]].Arrival
}

// runsBeside reports whether nearly all of v's requests arrived among the other's, as a canary's do.
func (v *version) runsBeside(other *version, t *model.Trace) bool {
	const nearly, neighbours = 0.95, 1000
	// Counting in requests, not in time, suits quiet logs and busy ones alike.
	reach, near := int32(min(neighbours, max(len(t.Requests)/100, 1))), 0
	for _, i := range v.requests {
		if j, _ := slices.BinarySearch(other.requests, i-reach); j < len(other.requests) && other.requests[j] <= i+reach {
			near++
		}
	}
	return float64(near) >= nearly*float64(len(v.requests))
}
