package main

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// measure is a figure that predictions are judged on, with the errors that the project aims to stay under.
type measure struct {
	label      string
	name       figure.Name
	p90, worst float64
}

var measures = [...]measure{
	{"accepted p99", figure.AcceptedP99, 0.03, 0.15},
	{"cost per accepted", figure.CostPerAccepted, 0.01, 0.04},
	{"failure rate", figure.AcceptedRate, 0.045, 0.30},
}

// of turns an accepted rate into a failure rate, whose relative error is the stricter test.
func (m measure) of(f figure.Figure) figure.Figure {
	if m.name == figure.AcceptedRate {
		return figure.Figure{Value: 1 - f.Value, Low: 1 - f.High, High: 1 - f.Low}
	}
	return f
}

// outcome is one case: a workload of one log under one policy.
type outcome struct {
	world, name  string
	scores       [len(measures)]score
	extrapolated float64 // the share of the slowest 1%'s attempts
}

type score struct {
	truth, resampled float64
	predicted        figure.Figure
}

// off returns the signed relative error of x. An unknown x is infinitely wrong.
func (s score) off(x float64) float64 {
	switch {
	case x == s.truth:
		return 0
	case math.IsNaN(x):
		return math.Inf(1)
	}
	return x/s.truth - 1
}

func (s score) modelError() float64     { return math.Abs(s.off(s.predicted.Value)) }
func (s score) resampledError() float64 { return math.Abs(s.off(s.resampled)) }
func (s score) halfWidth() float64 {
	return (s.predicted.High - s.predicted.Low) / 2 / s.predicted.Value
}

// held reports whether the interval holds the truth, to within the rounding of a log.
func (s score) held() bool {
	const rounding = 1e-4
	return s.predicted.Low <= s.truth*(1+rounding) && s.truth*(1-rounding) <= s.predicted.High
}

// exam is a log, the policy that wrote it, and other policies with their true results.
type exam struct {
	world, name string
	trace       *model.Trace
	logged      *routing.Policy
	candidates  []world.Candidate
	truths      []map[string]world.Figures // by candidate
}

func judgeWorld(ctx context.Context, bed testBed, w *world.World, replications int) ([]outcome, error) {
	e := exam{world: bed.kind, name: fmt.Sprintf("%s/%d", bed.kind, bed.Seed), trace: w.Trace(), logged: w.Logged, candidates: w.Candidates()}
	for _, c := range e.candidates {
		truth, err := w.Truth(c.Policy)
		if err != nil {
			return nil, err
		}
		e.truths = append(e.truths, truth)
	}
	return e.judge(ctx, replications)
}

func (e exam) judge(ctx context.Context, replications int) ([]outcome, error) {
	fitted, err := model.Fit(e.trace, model.Options{Logged: e.logged, Routes: e.logged.Routes})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.name, err)
	}
	var policies []*routing.Policy
	for _, c := range e.candidates {
		policies = append(policies, c.Policy)
	}
	runs := experiment.Runs{Seed: 1, Histories: cmp.Or(replications, experiment.Full.Histories(len(e.trace.Requests)))}
	predictions, err := experiment.Predict(ctx, sim.NewReplayer(fitted), runs, policies...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.name, err)
	}
	resampler := sim.NewReplayer(resample(e.trace))
	var outcomes []outcome
	for i, c := range e.candidates {
		tallies, err := resampler.Run(withoutQuotas(c.Policy), sim.RunOptions{})
		if err != nil {
			return nil, err
		}
		for t := range tallies {
			workload := tallies[t].Workload
			forecast := predictions[i][workload]
			o := outcome{world: e.world, name: e.name + " " + c.Name, extrapolated: float64(forecast.TailEvidence.Extrapolated)}
			if len(tallies) > 1 {
				o.name += " " + workload
			}
			for j, m := range measures {
				o.scores[j] = score{
					truth:     m.of(figure.Exact(e.truths[i][workload][m.name])).Value,
					resampled: m.of(figure.Exact(tallies[t].Value(m.name))).Value,
					predicted: m.of(*forecast.At(m.name)),
				}
			}
			outcomes = append(outcomes, o)
		}
	}
	return outcomes, nil
}
