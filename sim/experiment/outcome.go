package experiment

import (
	"context"
	"fmt"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
)

// Candidate is a policy to try.
type Candidate struct {
	Policy *routing.Policy
	// Unmodelled names the settings in which its file differs from the current one, and which the two policies leave out.
	Unmodelled []string
	// OtherNotation is set when one of the two files is for another gateway, which has its own names for providers and regions.
	OtherNotation bool
}

// Result is a candidate beside the baseline.
type Result struct {
	Workloads    map[string]*Outcome `json:"workloads"`
	Seed         uint64              `json:"seed"`
	Replications int                 `json:"replications"`
	// BaselineHash identifies the baseline policy. It is empty when the baseline is the log as measured.
	BaselineHash string `json:"baseline_policy_hash,omitempty"`

	// Policy is the candidate as it was deployed.
	Policy   *routing.Policy `json:"-"`
	Timeline Timeline        `json:"-"`
}

// Outcome is one workload under a candidate, beside the baseline.
type Outcome struct {
	Forecast
	Baseline figure.Set `json:"baseline"`
	// Difference is the candidate less the baseline.
	Difference figure.Set `json:"difference"`
	LogCheck
	Gaps []Gap `json:"gaps"`

	// Unsupported is set when too much rests on a route that the log never saw answer. That is among the reasons to be inconclusive.
	Unsupported bool `json:"-"`
	// BaselineLatency is nil when the baseline is the log as measured.
	BaselineLatency figure.Ranking `json:"-"`
	// Rules is the candidate's workload for these requests, or nil.
	Rules *routing.Workload `json:"-"`
}

// Contrast returns one figure under both policies.
func (o *Outcome) Contrast(n figure.Name) figure.Contrast {
	return figure.Paired(n, &o.Baseline, &o.Set, &o.Difference)
}

// AgainstLog returns the candidate less the log as measured. Measured figures are facts, so all the doubt is the candidate's.
func (o *Outcome) AgainstLog() figure.Set {
	return figure.NewSet(func(n figure.Name) figure.Figure {
		// A replay of the logged policy gives back the log only to the histogram's resolution.
		before, after := o.Measured.At(n), o.At(n)
		slack := figure.Resolution * before.Value
		if n == figure.AcceptedRate {
			slack = figure.Resolution * (1 - before.Value)
		}
		return figure.Figure{Value: after.Value - before.Value, Low: after.Low - before.High - slack, High: after.High - before.Low + slack}
	})
}

// ByLog reports whether a candidate's baseline is the log as measured. It is where the current policy had to
// be inferred, unless something is imagined: what was measured is no baseline for traffic that never came.
func (e *Experiment) ByLog() bool {
	return e.Log.Inferred && len(e.Log.Candidates) > 0 && !e.Conditions.Changed()
}

// Try replays a candidate, and sets it beside the baseline.
func (e *Experiment) Try(ctx context.Context, c Candidate) (r *Result, err error) {
	r = &Result{Workloads: map[string]*Outcome{}, Seed: e.Runs.Seed, Replications: e.Runs.Histories, Policy: e.Deploy(c.Policy)}
	prediction := e.Baseline
	if prediction == nil || r.Policy.Hash() != e.Current.Hash() {
		if prediction, err = e.Predict(ctx, r.Policy); err != nil {
			return nil, err
		}
	}
	if !e.ByLog() {
		r.BaselineHash = e.Log.Current.Hash()
	}
	doubts, err := e.Doubts(r.Policy)
	if err != nil {
		return nil, err
	}
	if len(c.Unmodelled) > 0 {
		doubts = append(doubts, e.unmodelledChange(c))
	}
	for name, f := range prediction {
		o := e.Outcome(name, r.Policy, f)
		if e.rest != nil && e.Rules(c.Policy, name) == nil && e.Rules(e.Log.Current, name) == nil {
			o.Doubt(fmt.Sprintf("Neither policy has a workload for %q, so nothing shows what the change does to it. Add one, or leave it out with --workload.", name))
		}
		if o.Rules != nil {
			o.Doubt(e.repointed(r.Policy, o.Rules, c.OtherNotation)...)
		}
		o.Doubt(doubts...)
		r.Workloads[name] = o
	}
	r.Timeline, err = e.Timeline(r.Policy)
	return r, err
}

// Outcome sets a workload's forecast beside the baseline. It must come from the experiment's own runs.
func (e *Experiment) Outcome(workload string, p *routing.Policy, f *Forecast) *Outcome {
	o := &Outcome{Forecast: *f, LogCheck: e.Checks[workload], Gaps: gapsIn(e.Model, f, e.Log.Keys()), Unsupported: Unsupported(e.Model, f), Rules: e.Rules(p, workload)}
	if base := e.Baseline[workload]; base != nil {
		o.Baseline, o.Difference, o.BaselineLatency = base.Set, Difference(base, f), base.AcceptedLatency
	} else {
		o.Baseline, o.Difference = o.Measured, o.AgainstLog()
		// Several policies wrote this log, so no one can give it back. None is needed: every call is in it, and it is its own baseline.
		if len(o.Mismatches) > 0 && len(e.Log.Contradictions[workload]) > 0 && e.Log.Coverage.Complete() {
			o.Mismatches, o.Inconclusive, o.Replayed = nil, o.Inconclusive[1:], figure.UnknownSet()
		}
	}
	if f.stretched != nil {
		o.allowForStretches()
	}
	if o.Doubt(e.stretchDoubts(workload, p, f)...); e.thinned() && f.Counted() < FewestForP99 {
		o.Doubt(fmt.Sprintf("So little traffic leaves %.0f requests of %q, too few to show its tail or its failures. Give a larger --traffic, or a longer log.", f.Counted(), workload))
	}
	if o.Doubt(e.unknownReactions(p, f)...); o.Unsupported {
		o.Doubt(fmt.Sprintf("Over a tenth of the attempts of %q go to a route that the log never saw answer, so its figures are a guess.", workload))
	}
	return o
}

// Doubt adds reasons to be inconclusive.
func (c *LogCheck) Doubt(reasons ...string) {
	c.Inconclusive = append(slices.Clip(c.Inconclusive), reasons...)
}
