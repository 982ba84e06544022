package compare

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// maxStages is the most shares that one rollout takes.
const maxStages = 20

// Ramp is what happens as the candidate takes over.
type Ramp struct {
	// Stages starts with the baseline alone.
	Stages []Stage `json:"stages"`
	// Bindings are in order of their share.
	Bindings []Binding `json:"bindings"`
	// Bounded is false when there is no quota or budget that could bind.
	Bounded bool `json:"has_quota_or_budget"`
}

// Stage is all the traffic, with a share of it on the candidate.
type Stage struct {
	Share           figure.Number `json:"share"`
	AcceptedRate    figure.Number `json:"accepted_rate"`
	AcceptedP99     figure.Number `json:"accepted_latency_p99_ms"`
	CostPerAccepted figure.Number `json:"cost_per_accepted_usd"`
	// Refused counts the calls that quotas turned away, and OverBudget the
	// steps that the candidate's fallback budgets kept from starting.
	Refused    figure.Number `json:"refused_by_quota"`
	OverBudget figure.Number `json:"stopped_by_budget"`

	hits map[Ceiling]float64
}

// Ceiling is a route's quota, or a workload's hourly or daily budget.
type Ceiling struct {
	Kind string `json:"kind"`
	Of   string `json:"of"`
}

const quotaKind = "quota"

func (c Ceiling) String() string { return fmt.Sprintf("the %s of %q", c.Kind, c.Of) }

// Binding is a ceiling that the rollout runs into.
type Binding struct {
	Ceiling
	// Share is the least whole percentage at which it binds, as a part of 1.
	Share figure.Number `json:"from_share"`
	// Before and After count the calls that it stops under the baseline alone, and at the last stage where it binds.
	Before figure.Number `json:"calls_stopped_under_baseline"`
	After  figure.Number `json:"calls_stopped"`
	// At is that last stage's share.
	At figure.Number `json:"at_share"`
}

// ParseShares reads percentages such as "5,25,100" or "5%, 25%" into rising parts of 1.
func ParseShares(text string) ([]float64, error) {
	var shares []float64
	for field := range strings.SplitSeq(text, ",") {
		percent, err := strconv.ParseFloat(strings.TrimRight(strings.TrimSpace(field), "% "), 64)
		if err != nil || !(percent > 0 && percent <= 100) {
			return nil, fmt.Errorf("%q is no percentage above 0 and up to 100; write a list such as 5,25,100", field)
		}
		shares = append(shares, percent/100)
	}
	slices.Sort(shares)
	if shares = slices.Compact(shares); len(shares) > maxStages {
		return nil, fmt.Errorf("%d shares; give at most %d", len(shares), maxStages)
	}
	return shares, nil
}

// Rollout replays the traffic with each share of it on the candidate. The two
// policies draw on the same quotas; each has its own breakers and budgets.
func Rollout(ctx context.Context, source model.Source, baseline, candidate *routing.Policy, shares []float64, seed uint64) (*Ramp, error) {
	budgeted := func(w routing.Workload) bool { return w.Fallback.Budgeted() }
	if source.Traffic().Stretches != nil && slices.ContainsFunc(slices.Concat(baseline.Workloads, candidate.Workloads), budgeted) {
		return nil, analysis.SampleCannot("stretches of a few minutes cannot show at which share a fallback budget runs out")
	}
	split := experiment.NewSplit(source, baseline, candidate)
	r := &Ramp{Bounded: split.Bounded(), Bindings: []Binding{}}
	tried := map[float64]Stage{}
	stageAt := func(share float64) (stage Stage, err error) {
		if _, ok := tried[share]; !ok {
			tried[share], err = stageOf(ctx, split, share, seed)
		}
		return tried[share], err
	}
	for _, share := range append([]float64{0}, shares...) {
		stage, err := stageAt(share)
		if err != nil {
			return nil, err
		}
		r.Stages = append(r.Stages, stage)
	}
	for _, c := range r.ceilings() {
		before := r.Stages[0].hits[c]
		first := slices.IndexFunc(r.Stages, func(s Stage) bool { return binds(s.hits[c], before) })
		if first < 0 {
			continue
		}
		b := Binding{Ceiling: c, Before: figure.Number(before), Share: r.Stages[first].Share}
		for _, s := range r.Stages[first:] {
			if binds(s.hits[c], before) {
				b.After, b.At = figure.Number(s.hits[c]), s.Share
			}
		}
		// Halve the step between the last stage that is clear and the first that is not.
		for free, bound := math.Floor(100*float64(r.Stages[first-1].Share)), math.Ceil(100*float64(b.Share)-1e-9); bound-free > 1; {
			middle := math.Floor((free + bound) / 2)
			stage, err := stageAt(middle / 100)
			switch {
			case err != nil:
				return nil, err
			case binds(stage.hits[c], before):
				bound, b.Share = middle, stage.Share
			default:
				free = middle
			}
		}
		r.Bindings = append(r.Bindings, b)
	}
	slices.SortStableFunc(r.Bindings, func(a, b Binding) int { return cmp.Compare(a.Share, b.Share) })
	return r, nil
}

// binds reports whether a ceiling stops clearly more calls than under the baseline alone:
// one where there was none, 13 for 10, or 1,200 for 1,000.
func binds(calls, before float64) bool { return calls >= 1.2*before+1 }

// ceilings lists those that stop a call at some stage.
func (r *Ramp) ceilings() (all []Ceiling) {
	for _, s := range r.Stages {
		for c := range s.hits {
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b Ceiling) int { return cmp.Or(cmp.Compare(a.Of, b.Of), cmp.Compare(a.Kind, b.Kind)) })
	return slices.Compact(all)
}

var budgetKinds = [routing.NumReasons]string{routing.OverHourlyBudget: "hourly budget", routing.OverDailyBudget: "daily budget"}

// stageOf averages a few histories at one share.
func stageOf(ctx context.Context, split *experiment.Split, share float64, seed uint64) (Stage, error) {
	source, err := split.At(share)
	if err != nil {
		return Stage{}, err
	}
	replayer, arrivals := sim.NewReplayer(source), source.Traffic().Arrivals
	runs := experiment.Runs{Seed: seed, Histories: experiment.Rough.Histories(len(arrivals)) + 1}
	fixedUSD := split.FixedUSD(share)
	type history struct {
		tally *sim.Tally
		hits  map[Ceiling]float64
	}
	histories, err := experiment.Each(ctx, runs.Histories, func(h int) (history, error) {
		hits, o := map[Ceiling]float64{}, runs.History(h)
		o.Hooks = &sim.Hooks{PassedOver: func(e *sim.PassEvent) {
			if workload, ok := split.CandidateWorkload(&arrivals[e.Request.ID]); ok && budgetKinds[e.Why] != "" {
				hits[Ceiling{budgetKinds[e.Why], workload}]++
			}
		}}
		tallies, err := replayer.Run(split.Policy, o)
		if err != nil {
			return history{}, err
		}
		for i, r := range tallies[0].Routes {
			if r.Refused > 0 {
				hits[Ceiling{quotaKind, split.Route(i)}] += r.Refused
			}
		}
		tallies[0].FixedUSD = fixedUSD
		return history{&tallies[0], hits}, nil
	})
	if err != nil {
		return Stage{}, err
	}
	mean, n := Stage{Share: figure.Number(share), hits: map[Ceiling]float64{}}, float64(len(histories))
	for _, h := range histories {
		mean.AcceptedRate += figure.Number(h.tally.Value(figure.AcceptedRate) / n)
		mean.AcceptedP99 += figure.Number(h.tally.Value(figure.AcceptedP99) / n)
		mean.CostPerAccepted += figure.Number(h.tally.Value(figure.CostPerAccepted) / n)
		for c, calls := range h.hits {
			if mean.hits[c] += calls; c.Kind == quotaKind {
				mean.Refused += figure.Number(calls)
			} else {
				mean.OverBudget += figure.Number(calls)
			}
		}
	}
	for c := range mean.hits {
		mean.hits[c] /= n
	}
	mean.Refused, mean.OverBudget = mean.Refused/figure.Number(n), mean.OverBudget/figure.Number(n)
	return mean, nil
}
