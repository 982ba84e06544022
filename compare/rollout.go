package compare

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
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
	split, err := newSplit(source, baseline, candidate)
	if err != nil {
		return nil, err
	}
	r := &Ramp{Bounded: split.bounded(), Bindings: []Binding{}}
	tried := map[float64]Stage{}
	stageAt := func(share float64) (stage Stage, err error) {
		if _, ok := tried[share]; !ok {
			tried[share], err = split.stage(ctx, share, seed)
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

// stage averages a few histories at one share.
func (s *split) stage(ctx context.Context, share float64, seed uint64) (Stage, error) {
	const work, least, most = 800_000, 2, 8
	replayer := sim.NewReplayer(s.at(share))
	histories := make([]Stage, min(max(work/max(len(replayer.Traffic().Arrivals), 1), least), most))
	tasks, running := errgroup.WithContext(ctx)
	tasks.SetLimit(runtime.GOMAXPROCS(0))
	for h := range histories {
		tasks.Go(func() error {
			if err := running.Err(); err != nil {
				return err
			}
			watch := &budgetWatch{split: s, traffic: replayer.Traffic(), hits: map[Ceiling]float64{}}
			tallies, err := replayer.Run(s.policy, sim.RunOptions{Seed: seed, Replication: h, Hooks: &sim.Hooks{Engine: watch}})
			if err == nil {
				histories[h] = s.stageOf(&tallies[0], watch.hits)
			}
			return err
		})
	}
	if err := tasks.Wait(); err != nil {
		return Stage{}, err
	}
	mean, n := Stage{Share: figure.Number(share), hits: map[Ceiling]float64{}}, figure.Number(len(histories))
	for _, h := range histories {
		mean.AcceptedRate += h.AcceptedRate / n
		mean.AcceptedP99 += h.AcceptedP99 / n
		mean.CostPerAccepted += h.CostPerAccepted / n
		mean.Refused += h.Refused / n
		mean.OverBudget += h.OverBudget / n
		for c, calls := range h.hits {
			mean.hits[c] += calls / float64(n)
		}
	}
	return mean, nil
}

// stageOf adds the quotas' refusals to the budgets' hits.
func (s *split) stageOf(t *sim.Tally, hits map[Ceiling]float64) Stage {
	value := func(n figure.Name) figure.Number { return figure.Number(t.Value(n)) }
	stage := Stage{AcceptedRate: value(figure.AcceptedRate), AcceptedP99: value(figure.AcceptedP99), CostPerAccepted: value(figure.CostPerAccepted), hits: hits}
	for _, calls := range hits {
		stage.OverBudget += figure.Number(calls)
	}
	routes := s.source.Traffic().Routes
	for i, r := range t.Routes {
		if r.Refused > 0 {
			stage.Refused += figure.Number(r.Refused)
			hits[Ceiling{quotaKind, routes[i%len(routes)].Name}] += r.Refused
		}
	}
	return stage
}

// budgetWatch counts the steps that the candidate's budgets keep from starting.
type budgetWatch struct {
	*split
	traffic *model.Traffic
	hits    map[Ceiling]float64
}

var budgetKinds = [routing.NumReasons]string{routing.OverHourlyBudget: "hourly budget", routing.OverDailyBudget: "daily budget"}

func (w *budgetWatch) PassedOver(r *routing.Request, _ routing.Time, _, _ int, why routing.Reason) {
	if kind := budgetKinds[why]; kind != "" {
		groups := w.source.Traffic().Groups
		if g := int(w.traffic.Arrivals[r.ID].Group) - len(groups); g >= 0 {
			w.hits[Ceiling{kind, groups[g].Workload}]++
		}
	}
}

func (*budgetWatch) NoRetry(*routing.Request, routing.Time, routing.Reason) {}

func (*budgetWatch) BreakerChanged(routing.Time, int, int, routing.BreakerState) {}
