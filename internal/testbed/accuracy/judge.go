package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest"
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
	inconclusive bool    // the replay of the logged policy does not give back the log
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
	log         string // its path
	logged      *routing.Policy
	candidates  []world.Candidate
	truths      []map[string]world.Figures // by candidate
}

func judgeWorld(ctx context.Context, bed testBed, w *world.World, replications int) ([]outcome, error) {
	dir, err := os.MkdirTemp("", "hindcast-accuracy-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := w.Save(dir); err != nil {
		return nil, err
	}
	e := exam{world: bed.kind, name: fmt.Sprintf("%s/%d", bed.kind, bed.Seed), log: filepath.Join(dir, world.LogFile), logged: w.Logged, candidates: w.Candidates()}
	for _, c := range e.candidates {
		truth, err := w.Truth(c.Policy)
		if err != nil {
			return nil, err
		}
		e.truths = append(e.truths, truth)
	}
	return e.judge(ctx, replications)
}

// start loads a log and starts an experiment on it, as the command line does.
func start(ctx context.Context, log string, o analysis.Options, replications int) (_ *experiment.Experiment, err error) {
	store, err := ingest.OpenTemp(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	if _, err := store.Load(ctx, []string{log}, o.Filters()); err != nil {
		return nil, err
	}
	in, err := analysis.Read(ctx, store, o)
	if err != nil {
		return nil, err
	}
	if err := in.Fit(); err != nil {
		return nil, err
	}
	return experiment.New(ctx, in, experiment.Setup{Seed: 1, Replications: replications})
}

func (e exam) judge(ctx context.Context, replications int) ([]outcome, error) {
	options := analysis.Options{Current: e.logged}
	for _, c := range e.candidates {
		options.Candidates = append(options.Candidates, c.Policy)
	}
	x, err := start(ctx, e.log, options, replications)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.name, err)
	}
	var policies []*routing.Policy
	for _, p := range x.Log.Candidates {
		policies = append(policies, x.Deploy(p))
	}
	predictions, err := experiment.Predict(ctx, x.Replayer, x.Runs, policies...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.name, err)
	}
	resampler := sim.NewReplayer(resample(x.Log.Trace))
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
			o.inconclusive = len(x.Checks[workload].Inconclusive) > 0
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
