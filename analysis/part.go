package analysis

import (
	"slices"

	"github.com/hindcast/hindcast/routing"
)

// MeasureRequests measures some of the trace's requests, by workload.
func (in *Inputs) MeasureRequests(keep func(request int) bool) map[string]*Measures {
	part := *in
	part.tallied = in.tallyRequests(keep)
	part.estimateMissing(part.tallied)
	return part.MeasureWorkloads()
}

// InferFrom returns the policy that best explains some of the requests, such as those of one policy_version.
func (in *Inputs) InferFrom(keep func(request int) bool) *routing.Policy {
	return in.only(keep).inferPolicy()
}

// InferRest returns the policy that best explains the requests that the current one has no workload for. It is nil when there are none.
func (in *Inputs) InferRest() *routing.Policy {
	undescribed := func(i int) bool { return in.owners[in.Trace.Requests[i].Group] == nil }
	if !slices.Contains(in.owners, nil) {
		return nil
	}
	if rest := in.InferFrom(undescribed); len(rest.Workloads) > 0 {
		return rest
	}
	return nil
}

// Contradicts reports whether some of the requests are not what a policy would have made of them.
func (in *Inputs) Contradicts(p *routing.Policy, keep func(request int) bool) bool {
	found, _ := in.only(keep).contradictions(p)
	return len(found) > 0
}

// only returns a view of some requests' conduct. It has no model, and cannot be measured.
func (in *Inputs) only(keep func(request int) bool) *Inputs {
	t := *in.Trace
	t.Requests, t.Weight, t.DeadlineMS, t.Instance = kept(t.Requests, keep), kept(t.Weight, keep), kept(t.DeadlineMS, keep), kept(t.Instance, keep)
	return &Inputs{Trace: &t, Roles: in.Roles, Routes: in.Routes, Candidates: in.opts.policies(), opts: in.opts, owners: in.owners, tick: in.tick}
}

func kept[T any](column []T, keep func(int) bool) (part []T) {
	for i, x := range column {
		if keep(i) {
			part = append(part, x)
		}
	}
	return part
}
