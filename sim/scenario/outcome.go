package scenario

import (
	"context"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// Outcome is how a candidate and its baseline cope with some conditions.
type Outcome struct {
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
	Kind        Kind          `json:"kind"`
	From        time.Time     `json:"from"`
	To          time.Time     `json:"to"`
	Share       figure.Number `json:"share"`
	Slowdown    figure.Number `json:"slowdown"`
}

// Test stresses two policies, already deployed, on a source that is under these conditions.
func (c Conditions) Test(ctx context.Context, source model.Source, baseline, candidate *routing.Policy, seed uint64) (*Outcome, error) {
	s, ok := source.(*Scenario)
	if !ok {
		s = &Scenario{source: source, traffic: *source.Traffic(), byRoute: make([][]int, len(source.Traffic().Routes))}
	}
	o := &Outcome{Description: c.String(), Traffic: c.Traffic, Replicas: max(candidate.Replicas, 1), Faults: []Placed{}}
	if c.Traffic == 0 {
		o.Traffic = 1
	}
	for _, spell := range s.Spells {
		o.Faults = append(o.Faults, Placed{spell.String(), spell.Routes, spell.Kind, spell.From.UTC(), spell.To.UTC(), figure.Number(spell.Share), figure.Number(spell.Slowdown)})
	}
	var err error
	if o.Candidate, err = s.Stress(ctx, candidate, seed); err == nil && baseline != nil && baseline.Hash() != candidate.Hash() {
		o.Baseline = new(Stress)
		*o.Baseline, err = s.Stress(ctx, baseline, seed)
	}
	return o, err
}
