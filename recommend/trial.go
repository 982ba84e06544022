package recommend

import (
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// standing is how one workload fares under a policy.
type standing struct {
	value    [measures]float64
	requests float64
	// Attempts per request that the log does not hold, that rest on extrapolation,
	// and that go to a route which the log never saw answer.
	novel, extrapolated, unseen float64
	// diverted is the share of the requests that go on past the first step.
	diverted float64
	// failed counts failed attempts per request.
	failed float64
}

// plus returns s + k·other.
func (s standing) plus(k float64, other standing) standing {
	for m := range measures {
		s.value[m] += k * other.value[m]
	}
	s.novel += k * other.novel
	s.extrapolated += k * other.extrapolated
	s.unseen += k * other.unseen
	s.requests += k * other.requests
	s.failed += k * other.failed
	s.diverted += k * other.diverted
	return s
}

// reading holds a standing for each of a tuner's workloads. It is nil for a point that is no valid policy.
type reading []standing

// trial replays policies on fixed requests with fixed luck, and remembers the results.
type trial struct {
	*tuner
	replayer *sim.Replayer
	runs     experiment.Runs
	// hourly and daily shrink the fallback budgets to the part of the spend that the spans hold.
	hourly, daily float64
	// scout, when set, is a cheaper trial that measures single moves, so that this one need only check plans.
	scout   *trial
	figures func(w *workload, t *sim.Tally) standing

	current  reading
	readings map[point]reading
	order    []point // as they were read
	// lessons, by workload, come from the first learnt of the assessed points.
	lessons [][]lesson
	learnt  int
}

// open reads the current policy, which every other reading is compared with.
func (t *trial) open() *trial {
	t.readings, t.lessons = map[point]reading{}, make([][]lesson, len(t.workloads))
	t.current = t.replay([]*routing.Policy{t.baseline})[0]
	return t
}

// sampled returns a trial on about size requests from some blocks.
func (t *tuner) sampled(of []block, size, round, histories int) *trial {
	spans, picked := sample(of, size)
	share := 1.0
	if _, all := totals(t.blocks); all > 0 {
		_, troubled := totals(picked)
		share = troubled / all
	}
	return (&trial{
		tuner: t, replayer: t.replayer, runs: t.runs(round, histories, spans),
		hourly: share, daily: share, figures: t.usualFigures,
	}).open()
}

// usualFigures reads the three measures. Its p99 takes in the quantiles on either side,
// so that a policy gets no credit for standing just short of a cliff.
func (t *tuner) usualFigures(w *workload, tally *sim.Tally) (s standing) {
	const nearby = 0.0007
	h := tally.AcceptedLatency.Ranking()
	s.value = [measures]float64{
		P99:      (h.Quantile(0.99-nearby) + h.Quantile(0.99) + h.Quantile(0.99+nearby)) / 3,
		Cost:     tally.Value(w.figure(Cost)),
		Failures: 1 - tally.Value(figure.AcceptedRate),
	}
	s.requests = tally.Requests
	s.failed = (tally.Attempts - tally.Accepted) / tally.Requests
	s.diverted = tally.Value(figure.FallbackRate)
	attempts := tally.Evidence()
	s.extrapolated = attempts[model.Extrapolated] / tally.Requests
	drawn := attempts[model.Inferred]
	for _, route := range tally.Routes {
		drawn -= min(route.Refused, route.Attempts[model.Inferred]) // a quota's refusals are computed, not drawn
	}
	s.novel = drawn/tally.Requests + s.extrapolated
	for _, route := range t.unseen {
		s.unseen += tally.Routes[route].Attempts.Total() / tally.Requests
	}
	return s
}

// read replays those of the points that are new to it.
func (t *trial) read(points ...point) {
	var fresh []point
	for _, p := range points {
		if _, known := t.readings[p]; !known {
			t.readings[p], fresh = nil, append(fresh, p)
		}
	}
	policies, err := experiment.Each(t.ctx, len(fresh), func(i int) (*routing.Policy, error) {
		p, _ := t.deployed(fresh[i]) // a gateway may refuse a mix of values, which is then not on offer
		return p, nil
	})
	must(err)
	for i, r := range t.replay(policies) {
		t.readings[fresh[i]] = r
	}
	t.order = append(t.order, fresh...)
}

// at returns a point's reading.
func (t *trial) at(p point) reading {
	t.read(p)
	return t.readings[p]
}

func (t *trial) replay(policies []*routing.Policy) []reading {
	histories := t.runs.Histories
	work := make([]float64, len(policies)*histories)
	runs, err := experiment.Each(t.ctx, len(work), func(job int) (run reading, _ error) {
		p := policies[job/histories]
		if p == nil {
			return nil, nil
		}
		tallies, err := t.replayer.Run(withBudgets(p, t.hourly, t.daily), t.runs.History(job%histories))
		if err != nil {
			return nil, err
		}
		for i := range t.workloads {
			w := &t.workloads[i]
			run = append(run, t.figures(w, &tallies[w.tally]))
			work[job] += t.workOf(&p.Workloads[w.index], tallies[w.tally].Requests, tallies[w.tally].Value)
		}
		return run, nil
	})
	must(err)
	readings := make([]reading, len(policies))
	share := unweighted(t.runs.Spans)
	for job, run := range runs {
		t.spend(work[job] * share)
		if mean := &readings[job/histories]; run != nil {
			*mean = slices.Grow(*mean, len(run))[:len(run)]
			for w := range run {
				(*mean)[w] = (*mean)[w].plus(1/float64(histories), run[w])
			}
		}
	}
	return readings
}

// workOf estimates what a replay cost, in ordinary requests. Effort is counted
// and not timed, so that the answer does not depend on the machine.
func (t *tuner) workOf(w *routing.Workload, requests float64, value func(figure.Name) float64) float64 {
	const perAttempt, perTally = 25, 5000
	attempts := value(figure.AttemptsPerRequest)
	// An ordinary request is one replayed attempt that never enters the event loop.
	slow := max(2*(attempts-1), 0) + value(figure.FallbackRate) + 1 - value(figure.AcceptedRate)
	if len(w.Chain[0].Members()) > 1 || t.replayer.Traffic().Deadline != nil {
		slow = attempts
	}
	return perTally + requests*(1+perAttempt*figure.Or(min(slow, attempts), 0))
}

// unweighted returns how many requests the spans hold for each one that they stand for.
func unweighted(spans []sim.Span) float64 {
	var held, stoodFor float64
	for _, s := range spans {
		held, stoodFor = held+float64(s.To-s.From), stoodFor+float64(s.To-s.From)*s.Weight
	}
	return figure.Or(held/stoodFor, 1)
}

// withBudgets returns p with its fallback budgets scaled.
func withBudgets(p *routing.Policy, hourly, daily float64) *routing.Policy {
	scaled := func(budget *float64, by float64) *float64 {
		if budget == nil {
			return nil
		}
		return new(*budget * by)
	}
	p = p.Clone()
	for i := range p.Workloads {
		f := &p.Workloads[i].Fallback
		f.HourlyBudgetUSD, f.DailyBudgetUSD = scaled(f.HourlyBudgetUSD, hourly), scaled(f.DailyBudgetUSD, daily)
	}
	return p
}
