// Package simulate says what a candidate policy would have got: on all the traffic ([Run]), or for one request ([Explain]).
package simulate

import (
	"context"

	"github.com/hindcast/hindcast/sim/experiment"
)

// Result is a candidate beside the baseline.
type Result struct {
	*experiment.Result
	// Unsupported is set when too much rests on a route that the log never saw answer.
	Unsupported bool `json:"too_little_evidence"`
	// Coping is nil when nothing was imagined.
	Coping *experiment.Coping `json:"-"`
}

// Run replays a candidate.
func Run(ctx context.Context, e *experiment.Experiment, c experiment.Candidate) (r *Result, err error) {
	r = new(Result)
	if r.Result, err = e.Try(ctx, c); err != nil {
		return nil, err
	}
	for _, o := range r.Workloads {
		r.Unsupported = r.Unsupported || o.Unsupported
	}
	r.Coping, err = e.Cope(ctx, r.Policy)
	return r, err
}
