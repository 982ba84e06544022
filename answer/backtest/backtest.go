// Package backtest checks predictions on a user's own log. It hides how some
// requests went, predicts them from the rest, and sets that beside what happened.
package backtest

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// VersionField is the field that [Question.Inputs] must be grouped by.
const VersionField = "policy_version"

// Question asks how well a log predicts itself.
type Question struct {
	Inputs *analysis.Inputs
	// Policies gives the policy of a policy_version. The others are inferred from their own requests.
	Policies map[string]*routing.Policy
	// Unmodelled names the settings of the current policy's file that the policy leaves out.
	Unmodelled []string
	Seed       uint64
	// Progress, when set, is told how many checks are done.
	Progress func(done, total int)
}

// Result is the answer to a Question.
type Result struct {
	Checks []*Check `json:"checks"`
	// Compared counts the held-out figures of the checks that count, and Held those inside their interval.
	Compared int `json:"figures_compared"`
	Held     int `json:"figures_within_interval"`
	// Off counts the figures, in the checks that count, that are clearly wrong.
	Off      int      `json:"figures_off"`
	Seed     uint64   `json:"seed"`
	Warnings []string `json:"-"`
	// Omitted says what of the log could not be read or replayed, if that could move a figure.
	Omitted []string `json:"-"`
}

// Kind names a way of checking.
type Kind string

// The kinds of check.
const (
	// Replay hides nothing: the policy that wrote the log should give back the log.
	Replay Kind = "replay"
	// Slices hides short slices of time throughout the log.
	Slices Kind = "slices"
	// Version hides all but one policy_version and predicts another.
	Version Kind = "version"
)

// Check is one prediction beside what was observed.
type Check struct {
	Kind Kind `json:"kind"`
	// From and To are the policy_version that was fitted and the one that was predicted. Both are empty in a log with one.
	From string `json:"from_version,omitempty"`
	To   string `json:"to_version,omitempty"`
	// Inferred is set when the predicted requests' policy was inferred from the log.
	Inferred bool `json:"policy_inferred"`
	// Counts is unset when the two versions ran in different periods. The prediction is then for the
	// fitted version's traffic and incidents, so a miss may only say that the next period was different.
	Counts bool `json:"counts_toward_verdict"`
	// SliceMS is the median length of a hidden slice.
	SliceMS   figure.Number          `json:"slice_ms,omitempty"`
	Workloads map[string]*Comparison `json:"workloads"`

	fitted, predicted *version
	// hidden and tested pick requests of the trace.
	hidden, tested func(request int) bool
}

// FewestRequests is how many held-out requests a workload needs for its figures to be compared.
const FewestRequests = 50

// Run answers a question.
func Run(ctx context.Context, q Question) (*Result, error) {
	r := &Result{Seed: q.Seed, Checks: []*Check{}, Omitted: slices.Sorted(maps.Values(q.Inputs.Unreplayed))}
	if q.Inputs.Omitted != "" {
		r.Omitted = append(r.Omitted, q.Inputs.Omitted)
	}
	versions, err := findVersions(q, r)
	if err != nil {
		return nil, err
	}
	checks := plan(q.Inputs.Trace, versions)
	for i, c := range checks {
		if !c.Counts && q.Inputs.Sampled() {
			r.Warnings = append(r.Warnings, "the table was sampled, so versions that ran in different periods were not checked against each other")
			continue
		}
		switch err := c.run(ctx, q); {
		case errors.Is(err, model.ErrNoAnswers):
			r.Warnings = append(r.Warnings, "the "+string(c.Kind)+" check was left out: no attempt that it may learn from was answered")
		case err != nil:
			return nil, err
		case len(c.Workloads) > 0:
			r.Checks = append(r.Checks, c)
		}
		if q.Progress != nil {
			q.Progress(i+1, len(checks))
		}
	}
	r.grade()
	return r, nil
}

// grade marks the figures that are off, once their number is known, and counts those of the checks that count.
func (r *Result) grade() {
	figures := 0
	for _, c := range r.Checks {
		for _, w := range c.Workloads {
			if c.Counts && c.Kind != Replay {
				figures += len(w.Figures)
			}
		}
	}
	r.Compared = figures
	for _, c := range r.Checks {
		for _, w := range c.Workloads {
			w.markOff(figures)
			for _, f := range w.Figures {
				if c.Counts && f.Agreement == Off {
					r.Off++
				}
				if c.Counts && c.Kind != Replay && f.Agreement == Within {
					r.Held++
				}
			}
		}
	}
}

// plan lists the checks that a log allows. The versions come largest first.
func plan(t *model.Trace, versions []*version) (checks []*Check) {
	main := versions[0]
	within := func(kind Kind, tested func(int) bool) *Check {
		return &Check{
			Kind: kind, Counts: true, fitted: main, predicted: main,
			tested: tested, hidden: func(i int) bool { return !main.has(i) || tested(i) },
		}
	}
	if len(versions) == 1 && len(main.requests) == len(t.Requests) {
		checks = append(checks, within(Replay, main.has))
	}
	for _, other := range versions[1:] {
		// The earlier version predicts the later, as it would have before the rollout.
		from, to := main, other
		if other.middle(t) < main.middle(t) && !other.runsBeside(main, t) {
			from, to = other, main
		}
		checks = append(checks, &Check{
			Kind: Version, Counts: to.runsBeside(from, t), fitted: from, predicted: to,
			tested: func(i int) bool { return to.has(i) && !t.WarmsUp(i) }, hidden: func(i int) bool { return !from.has(i) },
		})
	}
	inSlice, length := slicesOf(t, main.requests)
	sliced := within(Slices, func(i int) bool { return inSlice[i] && !t.WarmsUp(i) })
	sliced.SliceMS = length
	return append(checks, sliced)
}

// slicesOf marks every fourth slice of some requests. Slices are short, because
// a what-if also asks about calls that lie close in time to logged ones.
func slicesOf(t *model.Trace, requests []int32) (marked []bool, medianMS figure.Number) {
	const count, shortest, every = 4000, 8, 4
	size := max(len(requests)/count, shortest)
	marked = make([]bool, len(t.Requests))
	var lengths []float64
	for from := (every / 2) * size; from+size < len(requests); from += every * size {
		for _, i := range requests[from : from+size] {
			marked[i] = true
		}
		lengths = append(lengths, model.Milliseconds(t.Requests[requests[from+size]].Arrival.Sub(t.Requests[requests[from]].Arrival)))
	}
	return marked, figure.Number(figure.Or(figure.QuantileOf(lengths, 0.5), 0))
}
