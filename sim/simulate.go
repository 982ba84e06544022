package sim

import (
	"context"
	"fmt"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// Question asks what a candidate policy would have got, beside a baseline.
type Question struct {
	Options
	Model *model.Model
	// Source is what is replayed: the model, or a scenario over it.
	Source    model.Source
	Candidate *routing.Policy
	// Baseline is replayed too. When it is nil, Measured gives the baseline's figures by workload.
	Baseline *routing.Policy
	Measured map[string]figure.Set
}

// Simulation is the answer to a Question.
type Simulation struct {
	Workloads    map[string]*Outcome `json:"workloads"`
	Seed         uint64              `json:"seed"`
	Replications int                 `json:"replications"`
	// BaselineHash identifies the baseline policy. It is empty when the baseline is the log as measured.
	BaselineHash string `json:"baseline_policy_hash,omitempty"`
	// Unsupported is set when too much rests on a route that the log never saw answer.
	Unsupported bool `json:"too_little_evidence"`

	Timeline Timeline `json:"-"`
}

// Outcome is one workload under the candidate.
type Outcome struct {
	Forecast
	Baseline figure.Set `json:"baseline"`
	// Difference is the candidate less the baseline.
	Difference figure.Set `json:"difference"`
	Gaps       []Gap      `json:"gaps"`
	// BaselineLatency is nil when the baseline was not replayed.
	BaselineLatency *Histogram `json:"-"`
	// Rules is the candidate's workload of this name, if it has one.
	Rules *routing.Workload `json:"-"`
}

// Simulate answers a question.
func Simulate(ctx context.Context, q Question) (*Simulation, error) {
	replayer, policies := NewReplayer(q.Source), []*routing.Policy{q.Candidate}
	s := &Simulation{Workloads: map[string]*Outcome{}, Seed: q.Seed}
	if q.Baseline != nil {
		if s.BaselineHash = q.Baseline.Hash(); s.BaselineHash != q.Candidate.Hash() {
			policies = append(policies, q.Baseline)
		}
	}
	predictions, err := replayer.Predict(ctx, policies, q.Options)
	if err != nil {
		return nil, err
	}
	if len(predictions[0].Workloads) == 0 {
		return nil, fmt.Errorf("%s: none of its workloads matches a request in the log", q.Candidate.File)
	}
	for _, f := range predictions[0].Workloads {
		o := &Outcome{Forecast: f, Gaps: Gaps(q.Model, &f)}
		if i := q.Candidate.WorkloadIndex(f.Workload); i >= 0 {
			o.Rules = &q.Candidate.Workloads[i]
		}
		if base := predictions[len(policies)-1].Workload(f.Workload); q.Baseline != nil && base != nil {
			o.Baseline, o.Difference, o.BaselineLatency = base.Set, Difference(base, &f), base.AcceptedLatency
		} else {
			o.against(q.Measured)
		}
		s.Workloads[f.Workload], s.Replications = o, len(f.draws[0])
		s.Unsupported = s.Unsupported || Unsupported(q.Model, &f)
	}
	s.Timeline, err = replayer.Timeline(q.Model, q.Candidate, q.Seed)
	return s, err
}

// against takes the log as measured for the baseline. Measured figures are facts, so all the doubt is the candidate's.
func (o *Outcome) against(measured map[string]figure.Set) {
	var ok bool
	if o.Baseline, ok = measured[o.Workload]; !ok {
		o.Baseline = figure.NewSet(func(figure.Name) figure.Figure { return figure.Unknown() })
	}
	o.Difference = figure.NewSet(func(n figure.Name) figure.Figure {
		// A replay of the logged policy gives back the log only to the histogram's resolution.
		const resolution = 1.0 / (1 << pageBits)
		before, after := o.Baseline.At(n), o.At(n)
		slack := resolution * before.Value
		if n == figure.AcceptedRate {
			slack = resolution * (1 - before.Value)
		}
		return figure.Figure{Value: after.Value - before.Value, Low: after.Low - before.High - slack, High: after.High - before.Low + slack}
	})
}
