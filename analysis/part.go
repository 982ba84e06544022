package analysis

import (
	"slices"

	"github.com/hindcast/hindcast/analysis/infer"
	"github.com/hindcast/hindcast/routing"
)

// MeasureRequests measures some of the trace's requests, by workload.
func (in *Inputs) MeasureRequests(keep func(request int) bool) map[string]*Measures {
	return in.tallyRequests(keep, nil).measures(in.Routes, in.workloadOf)
}

// InferFrom returns the policy that best explains some of the requests, such as those of one policy_version.
func (in *Inputs) InferFrom(keep func(request int) bool) *routing.Policy {
	return infer.Policy(in.Only(keep), in.opts.query().Policies())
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
	found, _ := infer.Contradictions(in.Only(keep), p)
	return len(found) > 0
}
