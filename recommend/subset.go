package recommend

import (
	"runtime"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// subset is the requests and the luck on which every candidate is first tried.
type subset struct {
	runs experiment.Runs
	// partial is set when it leaves out some requests. spend is its part of the fallbacks' spend.
	partial bool
	spend   float64
	// wholeWork is what one replay of all requests takes, in ordinary ones. Effort
	// is counted and not timed, so that the answer does not depend on the machine.
	wholeWork float64
	// heavy is set when most requests go through the event loop, as those of a group or a pool do, and they are many.
	heavy bool
	// usualRequests is the median of the tuned workloads.
	usualRequests float64
}

// stageEffort is what one candidate gets: so much work in all, and at least so many requests of the
// usual workload, however many there are. A few histories of a small one hide what a change does to failures.
type stageEffort struct{ work, each experiment.Effort }

var (
	sampleEffort = stageEffort{experiment.Effort{Requests: 4e5, Fewest: 1, Most: 6}, experiment.Effort{Requests: 2500, Most: 2}}
	raceEffort   = stageEffort{experiment.Effort{Requests: 6e6, Fewest: 6, Most: 24}, experiment.Effort{Requests: 25_000, Most: 24}}
)

func (s *subset) histories(e stageEffort, share float64) int {
	return max(e.work.Histories(int(s.wholeWork/share)), e.each.Histories(int(s.usualRequests/share)))
}

func (v *evidence) newSubset() subset {
	// An ordinary request is one replayed attempt that never enters the event loop. A candidate makes a few more of the others.
	const perAttempt, added = 25, 0.05
	// A sample holds at least so many requests, and so many of each workload, as long as that is within the most.
	const fewest, fewestEach, most = 30_000, 2000, 250_000
	traffic, length := v.Replayer.Traffic(), 5*time.Minute
	pooled := slices.ContainsFunc(v.bindings, v.isPool)
	if pooled {
		length *= 4 // a queue starts empty in each block
	}
	s, requests := subset{spend: 1}, float64(len(traffic.Arrivals))
	share, sizes, inLoop := fewest/requests, []float64{}, 0.0
	for _, w := range v.workloads {
		f := w.baseline
		slow := added + max(2*(f.AttemptsPerRequest.Value-1), 0) + f.FallbackRate.Value + 1 - f.AcceptedRate.Value
		if pooled || len(v.Current.Workloads[w.index].Chain[0].Members()) > 1 || traffic.Deadline != nil {
			slow, inLoop = f.AttemptsPerRequest.Value, inLoop+f.Counted()
		}
		if s.wholeWork += f.Counted() * (1 + perAttempt*min(slow, f.AttemptsPerRequest.Value)); w.tuned {
			share, sizes = max(share, fewestEach/f.Counted()), append(sizes, f.Counted())
		}
	}
	s.heavy = inLoop > requests/2 && s.wholeWork > sampleEffort.work.Requests
	all := blocks(traffic, length)
	spans, picked := sample(all, int(min(max(share, sampleEffort.work.Requests/s.wholeWork)*requests, most)))
	if _, troubled := totals(all); troubled > 0 {
		_, kept := totals(picked)
		s.spend = kept / troubled
	}
	s.usualRequests = figure.Or(figure.QuantileOf(sizes, 0.5), requests)
	s.runs = experiment.Runs{Seed: v.seed, Round: sampleRound, Histories: s.histories(sampleEffort, min(v.effort, 1))}
	if s.partial = len(picked) < len(all); s.partial {
		s.runs.Spans = spans
	}
	return s
}

// sample replays those of the candidates that are new on the subset.
func (s *search) sample(candidates ...candidate) {
	var fresh []candidate
	for _, c := range candidates {
		if _, known := s.sampled.of[c]; !known {
			s.sampled.put(c, nil)
			fresh = append(fresh, c)
		}
	}
	// A policy of many workloads is large, so only enough are built at a time to keep the cores busy.
	for some := range slices.Chunk(fresh, 8*runtime.GOMAXPROCS(0)) {
		policies, err := experiment.Each(s.ctx, len(some), func(i int) (*routing.Policy, error) { return s.deployed(some[i]), nil })
		s.failed(err)
		for i, results := range s.replaySubset(policies) {
			s.sampled.put(some[i], results)
		}
	}
}

// replaySubset returns each policy's figures by workload.
func (s *search) replaySubset(policies []*routing.Policy) [][]figures {
	runs, means := s.subset.runs, make([][]figures, len(policies))
	replays, err := experiment.Each(s.ctx, len(policies)*runs.Histories, func(job int) (results []figures, _ error) {
		p := policies[job/runs.Histories]
		if p == nil || s.err != nil {
			return nil, nil
		}
		tallies, err := s.Replayer.Run(withBudgets(p, s.subset.spend, s.subset.spend), runs.History(job%runs.Histories))
		for i := 0; err == nil && i < len(s.workloads); i++ {
			results = append(results, s.tallied(s.workloads[i], p, &tallies[s.workloads[i].tally]))
		}
		return results, err
	})
	if s.failed(err) {
		return means
	}
	for job, results := range replays {
		mean := &means[job/runs.Histories]
		if *mean == nil && results != nil {
			*mean = make([]figures, len(results))
		}
		for w := range results {
			(*mean)[w].add(1/float64(runs.Histories), &results[w])
		}
	}
	return means
}

// withBudgets returns p with its fallback budgets scaled, for a replay of only a part of the spend.
func withBudgets(p *routing.Policy, hourly, daily float64) *routing.Policy {
	scaled := func(budget *float64, by float64) *float64 {
		if budget == nil {
			return nil
		}
		return new(*budget * by)
	}
	if !slices.ContainsFunc(p.Workloads, func(w routing.Workload) bool { return w.Fallback.Budgeted() }) {
		return p
	}
	p = p.Clone()
	for i := range p.Workloads {
		f := &p.Workloads[i].Fallback
		f.HourlyBudgetUSD, f.DailyBudgetUSD = scaled(f.HourlyBudgetUSD, hourly), scaled(f.DailyBudgetUSD, daily)
	}
	return p
}
