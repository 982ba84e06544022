package recommend

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// workload is one of the policy's workloads that has traffic.
type workload struct {
	name string
	// index is its place in the policy, and tally in a replay's result.
	index, tally int
	requests     float64
	// tuned is unset when it has too few answers to tune on. Its limits hold all the same.
	tuned bool
	// priced is unset when attempts per request stand in for cost.
	priced     bool
	mayReorder bool
	// thrift weighs its failed attempts; see thriftOf.
	thrift float64
	// forecast and now are its figures under the current policy.
	forecast *experiment.Forecast
	now      [measures]float64
}

func (w *workload) figure(m Measure) figure.Name { return m.figure(w.priced) }

// search is what all parts of one recommendation share.
type search struct {
	ctx        context.Context
	experiment *experiment.Experiment
	limits     figure.Limits
	baseline   *routing.Policy
	// unseen lists, by their index in the traffic, the routes that the log never saw answer.
	unseen    []int
	incidents []model.Incident
	// effort scales how much is tried; see [Question].
	effort float64

	// spent counts work, in ordinary requests replayed.
	spent, expected float64
	progress        func(done, total int)
}

// abort ends a search from wherever it is. Nearly every step replays, and a replay
// fails only when it is cancelled, so that error goes by panic to [Run] and no further.
type abort struct{ error }

func must(err error) {
	if err != nil {
		panic(abort{err})
	}
}

func (s *search) spend(work float64) {
	const steps = 1000
	if s.spent += work; s.progress != nil {
		s.progress(int(min(s.spent/s.expected, 0.99)*steps), steps)
	}
}

// scaled returns a count that suits the effort. It is at least 1.
func (s *search) scaled(usual int) int { return int(math.Ceil(float64(usual) * s.effort)) }

// within reports whether the work done is still short of a mark.
func (s *search) within(mark float64) bool { return s.spent < mark }

// tuner searches one part of a policy: workloads that share routes with each other and with no others.
type tuner struct {
	*search
	*space
	workloads []workload
	// free lists the knobs of this part. actsOn gives each one's workloads, and owned
	// the knobs of each workload alone, followed by those that several share.
	free   []int
	actsOn map[int][]int
	owned  [][]int

	replayer *sim.Replayer
	blocks   []block
	rng      *rand.Rand
	ordeals  []ordeal
	// idle marks the knobs that were in no plan at the last step. They get a third as many tries.
	idle map[int]bool

	// rough is for exploring, and leaves a quarter of the log out. broad is as cheap and stands
	// for all of it. fine is for fitting to the limits, on every request or a large sample.
	rough, broad, fine *trial
	// heldOut is nil when the log is too short to split.
	heldOut, assessing, confirming *panel
}

// The most requests that the search replays at a time. A larger log is sampled; intervals always come from all of it.
const (
	roughRequests = 60_000
	broadRequests = 100_000
	fineRequests  = 250_000
)

func (s *search) newTuner(source model.Source, sp *space, workloads []workload) *tuner {
	t := &tuner{
		search: s, space: sp, workloads: workloads, actsOn: map[int][]int{}, idle: map[int]bool{}, owned: make([][]int, len(workloads)+1),
		replayer: sim.NewReplayer(source), blocks: blocks(source.Traffic().Arrivals),
		rng: rand.New(rand.NewPCG(s.experiment.Runs.Seed, uint64(workloads[0].index))),
	}
	for i, k := range sp.knobs {
		for w := range workloads {
			if slices.Contains(k.workloads, workloads[w].index) {
				t.actsOn[i] = append(t.actsOn[i], w)
			}
		}
		if t.actsOn[i] != nil {
			owner := len(workloads)
			if len(t.actsOn[i]) == 1 {
				owner = t.actsOn[i][0]
			}
			t.free, t.owned[owner] = append(t.free, i), append(t.owned[owner], i)
		}
	}

	// Each stage gets about the same work for a reading, whatever the log. A light one is replayed
	// in more histories, since luck weighs more in it, and a heavy one is sampled.
	var work float64
	for _, w := range workloads {
		work += t.workOf(&s.baseline.Workloads[w.index], w.requests, func(n figure.Name) float64 { return w.forecast.At(n).Value })
	}
	requests := len(source.Traffic().Arrivals)
	historiesFor := func(allowed float64, fewest, most int) int {
		return experiment.Effort{Requests: allowed, Fewest: fewest, Most: most}.Histories(int(work))
	}
	sizeFor := func(allowed float64, fewest, most int) int {
		return min(max(int(allowed/work*float64(requests)), fewest), most)
	}
	choosing, heldOut := holdOut(t.blocks)
	t.rough = t.sampled(choosing, sizeFor(2.5e5, 25_000, roughRequests), roughRound, historiesFor(1.5e5, 1, 6))
	t.broad = t.sampled(t.blocks, sizeFor(4e5, 40_000, broadRequests), broadRound, historiesFor(2.5e5, 1, 8))
	t.fine = t.sampled(t.blocks, fineRequests, fineRound, historiesFor(1e6*s.effort, 1, 12))
	t.fine.scout = t.broad
	fewest := 8
	if requests > fineRequests {
		fewest = 6 // luck weighs little in so many requests
	}
	t.assessing = t.newPanel(s.runs(assessingRound, historiesFor(8e6*s.effort, fewest, 32), nil))
	t.confirming = t.newPanel(s.runs(confirmingRound, s.experiment.Runs.Histories, nil))
	for _, w := range workloads {
		t.confirming.current = append(t.confirming.current, w.forecast)
	}
	if heldOut != nil {
		spans, _ := sample(heldOut, fineRequests)
		t.heldOut = t.newPanel(s.runs(heldOutRound, t.assessing.runs.Histories, spans))
	}
	t.ordeals = t.newOrdeals(source)
	return t
}

// deployed returns the policy at a point, as it is replayed.
func (t *tuner) deployed(at point) (*routing.Policy, error) {
	p, err := t.build(at)
	if err != nil {
		return nil, err
	}
	return t.experiment.Deploy(p), nil
}

// win returns the best point for an aim, confirmed.
func (t *tuner) win(a *aim, budget float64) *verdict {
	const exploring = 0.5
	finalists := t.rough.explore(a, exploring*budget)
	t.assess(finalists[0])
	t.broad.learn()
	finalists = t.broad.refine(a, append(finalists, t.origin()), (1-exploring)*budget, func(p point) (kept bool) {
		v := t.assess(p)
		t.broad.learn()
		return t.breach(a, v, a.margin) == 0
	})
	return t.fine.confirm(a, finalists[0], t.scaled(2))
}
