package experiment

import (
	"cmp"
	"context"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/scenario"
)

// Coping is how a candidate and its baseline cope with the imagined conditions.
type Coping struct {
	Description string  `json:"description"`
	Traffic     float64 `json:"traffic_multiple"`
	Replicas    int     `json:"replicas"`
	// Faults is empty when only the traffic or the replicas changed. The stress figures are then for the whole log.
	Faults    []Placed `json:"faults"`
	Candidate Stress   `json:"candidate"`
	// Baseline is nil when it is the candidate.
	Baseline *Stress `json:"baseline"`
}

// Placed is a fault as it was replayed.
type Placed struct {
	Description string        `json:"description"`
	Routes      []string      `json:"routes"`
	Kind        scenario.Kind `json:"kind"`
	From        time.Time     `json:"from"`
	To          time.Time     `json:"to"`
	Share       figure.Number `json:"share"`
	Slowdown    figure.Number `json:"slowdown"`
}

// Placed returns the faults as they are replayed.
func (e *Experiment) Placed() []Placed {
	faults := []Placed{}
	for _, s := range e.scenario.Spells {
		faults = append(faults, Placed{s.String(), s.Routes, s.Kind, s.From.UTC(), s.To.UTC(), figure.Number(s.Share), figure.Number(s.Slowdown)})
	}
	return faults
}

// Cope stresses a deployed candidate and the current policy. It returns nil when nothing is imagined.
func (e *Experiment) Cope(ctx context.Context, candidate *routing.Policy) (c *Coping, err error) {
	if !e.Conditions.Changed() {
		return nil, nil
	}
	c = &Coping{Description: e.Conditions.String(), Traffic: cmp.Or(e.Conditions.Traffic, 1), Replicas: max(candidate.Replicas, 1), Faults: e.Placed()}
	if c.Candidate, err = StressOf(ctx, e.scenario, candidate, e.Runs.Seed); err == nil && e.Current.Hash() != candidate.Hash() {
		c.Baseline = new(Stress)
		*c.Baseline, err = StressOf(ctx, e.scenario, e.Current, e.Runs.Seed)
	}
	return c, err
}
