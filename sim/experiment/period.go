package experiment

import (
	"context"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment/resample"
)

// PeriodDraws is how many periods a search draws. The ends of an interval are then good to about 2%.
const PeriodDraws = 400

// ShortestPeriod is the least time that a log must cover to say anything of the next period.
const ShortestPeriod = time.Hour

// mostPeriodHistories bounds the replays of one policy. The periods take turns among them.
const mostPeriodHistories = 8

// Periods are other periods that the traffic of a log may have had. Each workload's requests are cut into
// blocks: its incidents, and its calm time by day. A period counts each block so many times. All policies meet
// the same periods, whatever the seed. It is safe for concurrent use.
type Periods struct {
	replayer *sim.Replayer
	// observed is the time that the log covers.
	observed time.Duration
	// block is each request's, and plans are by workload of the replayer. One without enough requests has none.
	block []uint8
	plans []*plan
	trial *trial
}

// Periods returns other periods of the log's length, for the experiment's replayer or one of a view of its model.
// It is nil when the log is too short or a sample, and under imagined faults, which come at no known rate.
func (e *Experiment) Periods(r *sim.Replayer) *Periods { return e.periods(r, PeriodDraws) }

func (e *Experiment) periods(r *sim.Replayer, draws int) *Periods {
	if len(e.Conditions.Faults) > 0 || e.Log.Sampled() || e.Model.Traffic().Covered().Duration() < ShortestPeriod {
		return nil
	}
	return newPeriods(r, e.Model.Incidents(), e.Current, drawing{length: 1, draws: draws, fewest: FewestForP99})
}

// PeriodsOfLength draws periods that are length times as long as a replayer's traffic, however short that is.
// The routes that the current policy gives a workload say which incidents are its own.
func PeriodsOfLength(r *sim.Replayer, incidents []model.Incident, current *routing.Policy, length float64) *Periods {
	return newPeriods(r, incidents, current, drawing{length: length, draws: reportedDraws(r), fewest: 1})
}

// drawing says which periods to draw.
type drawing struct {
	// length is theirs, as a multiple of the log's.
	length float64
	// fewest is how many requests a workload needs.
	draws, fewest int
}

// reportedDraws is how many periods an interval that is shown rests on. Many workloads get fewer each, which bounds memory.
func reportedDraws(r *sim.Replayer) int {
	const most, inAll = 4000, 40_000
	return min(max(inAll/max(len(r.Workloads()), 1), PeriodDraws), most)
}

// Replay returns what a policy gets in each period, by workload. It leaves out those with too few requests, and is
// empty for nil Periods. It replays the whole traffic in order, so breakers and queues carry over from block to
// block, once for each history of runs up to 8. The policy's prediction, if not nil, adds the doubt about the model.
func (p *Periods) Replay(ctx context.Context, runs Runs, policy *routing.Policy, prediction Prediction) (map[string]*Draws, error) {
	all := map[string]*Draws{}
	if p == nil || !slices.ContainsFunc(p.plans, func(pl *plan) bool { return pl != nil }) {
		return all, nil
	}
	names := p.replayer.Workloads()
	for w, plan := range p.plans {
		if plan != nil {
			all[names[w]] = newDraws(plan)
		}
	}
	troubles, err := p.trial.under(policy)
	if err != nil {
		return nil, err
	}
	histories := min(runs.Histories, mostPeriodHistories)
	_, err = Each(ctx, histories, func(h int) (done struct{}, err error) {
		tallies, err := p.tally(policy, runs.History(h), troubles)
		for w := 0; w < len(tallies) && err == nil; w++ {
			if tallies[w] != nil {
				all[names[w]].fill(tallies[w], h, histories)
			}
		}
		return done, err
	})
	for name, f := range prediction {
		if d := all[name]; d != nil {
			d.doubt(f)
		}
	}
	return all, err
}

// tally replays one history, and counts each workload's requests by block.
func (p *Periods) tally(policy *routing.Policy, o sim.RunOptions, troubles []*sim.Replayer) ([]*blockTally, error) {
	tallies := make([]*blockTally, len(p.plans))
	for w, plan := range p.plans {
		if plan != nil {
			tallies[w] = newBlockTally(plan.blocks())
		}
	}
	o.Ended = func(e *sim.Ending) {
		if t := tallies[e.Tally]; t != nil {
			t.add(int(p.block[e.Request]), e)
		}
	}
	whole, err := p.replayer.Run(policy, o)
	if err != nil {
		return nil, err
	}
	for w, t := range tallies {
		if t != nil {
			t.fixedUSD = whole[w].FixedUSD
		}
	}
	for kind, r := range troubles {
		o.Spans, o.Ended = nil, func(e *sim.Ending) {
			if t := tallies[e.Tally]; t != nil {
				t.add(p.plans[e.Tally].logged()+kind, e)
			}
		}
		if _, err := r.Run(policy, o); err != nil {
			return nil, err
		}
	}
	return tallies, nil
}

// newPeriods plans the periods of each workload that has enough requests.
func newPeriods(r *sim.Replayer, incidents []model.Incident, current *routing.Policy, d drawing) *Periods {
	traffic := r.Traffic()
	covered := traffic.Covered()
	p := &Periods{replayer: r, observed: max(covered.Duration(), time.Second), block: make([]uint8, len(traffic.Arrivals)), plans: make([]*plan, len(r.Workloads()))}
	byRoute := map[string][]model.Stretch{}
	for _, in := range incidents {
		if covered.Within(in.From, in.To+1) > 0 {
			byRoute[in.Route] = append(byRoute[in.Route], model.Stretch{From: in.From, To: in.To})
		}
	}
	workloadOf := make([]int, len(traffic.Groups))
	chains := make([][][]routing.Step, len(p.plans))
	for i, g := range traffic.Groups {
		w, _ := slices.BinarySearch(r.Workloads(), g.Workload)
		if workloadOf[i] = w; current.MatchWorkload(g.Field) >= 0 {
			chains[w] = append(chains[w], current.Workloads[current.MatchWorkload(g.Field)].Chain)
		}
	}
	requests := make([][]int32, len(p.plans))
	for i := range traffic.Arrivals {
		w := workloadOf[traffic.Arrivals[i].Group]
		requests[w] = append(requests[w], int32(i))
	}
	wholeDays := resample.WholeDays(covered)
	for w, name := range r.Workloads() {
		if len(requests[w]) >= d.fewest && name != background {
			p.plans[w] = p.plan(requests[w], troubleOf(chains[w], byRoute, p.observed), wholeDays, d)
		}
	}
	p.trial = newTrial(r.Source(), p.observed)
	return p
}
