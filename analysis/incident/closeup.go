package incident

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
)

// Closeup is one incident over time, and what to replay to learn from it.
type Closeup struct {
	// Workloads are those that it struck, the one with most requests in it first.
	Workloads []string `json:"workloads"`
	// Timeline goes minute by minute, unless that takes over half a day. Brief is the same in a dozen steps.
	Timeline Timeline `json:"timeline"`
	Brief    Timeline `json:"-"`
	// Since and Until hold the incident and enough ordinary traffic to tune a policy on.
	Since time.Time `json:"replay_since"`
	Until time.Time `json:"replay_until"`
	// MostlyFailed is set when failed requests were most of the harm, and not slow ones.
	MostlyFailed bool `json:"-"`
}

// Timeline is the time around an incident, in equal steps.
type Timeline struct {
	StepMinutes int `json:"step_minutes"`
	// Routes has the incident's own, then its effects', then the others that its workloads called, the busiest first.
	Routes []string `json:"routes"`
	Steps  []Step   `json:"steps"`
}

// Step counts the requests of the incident's workloads that arrived in a period, and the attempts of any workload that started in it.
type Step struct {
	From     time.Time     `json:"from"`
	Requests figure.Number `json:"requests"`
	Failed   figure.Number `json:"failed_requests"`
	Slow     figure.Number `json:"slow_requests"`
	// Routes is like [Timeline.Routes].
	Routes []Calls `json:"routes"`
}

// Calls is one route's attempts in one step. P50 is the median latency of the accepted ones.
type Calls struct {
	Attempts figure.Number `json:"attempts"`
	Accepted figure.Number `json:"accepted_attempts"`
	Failed   figure.Number `json:"failed_attempts"`
	P50      figure.Number `json:"latency_p50_ms"`
}

func (s *search) closeup(p *spell) *Closeup {
	struck := map[int]float64{}
	for _, i := range p.requests {
		struck[s.workload(int(i))] += s.weight(int(i))
	}
	c := &Closeup{Workloads: []string{}, MostlyFailed: failedWeight*p.harm.ExcessFailed > p.harm.ExcessSlow}
	for _, w := range mostFirst(struck) {
		c.Workloads = append(c.Workloads, s.workloads[w])
	}
	end := p.to
	for _, e := range p.effects {
		end = max(end, e.to)
	}
	const leastMargin, mostSteps, briefSteps = 5 * time.Minute, 720, 12
	margin := max(leastMargin, end.Sub(p.from)/5)
	from, to := max(p.from.Add(-margin), routing.At(s.Window.From)), min(end.Add(margin), max(routing.At(s.Window.To), end))
	routes := s.routesAround(p, struck, from, to)
	c.Timeline, c.Brief = s.timeline(routes, struck, from, to, mostSteps), s.timeline(routes, struck, from, to, briefSteps)
	c.Since, c.Until = s.replayWindow(p.from, end, struck)
	return c
}

func mostFirst[K cmp.Ordered](counts map[K]float64) []K {
	return slices.SortedFunc(maps.Keys(counts), func(a, b K) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

// routesAround returns the routes of a [Timeline].
func (s *search) routesAround(p *spell, struck map[int]float64, from, to routing.Time) []uint16 {
	const most = 12
	routes, calls := []uint16{p.route.index}, map[uint16]float64{}
	for _, e := range p.effects {
		routes = append(routes, e.route.index)
	}
	for i, a := range s.attempts(from, to) {
		if struck[s.workload(i)] > 0 && !slices.Contains(routes, a.Route) {
			calls[a.Route] += s.weight(i)
		}
	}
	routes = append(routes, mostFirst(calls)...)
	return routes[:min(len(routes), most)]
}

// roundStep returns the shortest round length of which so many cover a period.
func roundStep(period time.Duration, steps int) time.Duration {
	for _, minutes := range []time.Duration{1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720} {
		if step := minutes * time.Minute; period < step*time.Duration(steps) {
			return step
		}
	}
	return (period/time.Duration(steps)/day + 1) * day
}

func (s *search) timeline(routes []uint16, struck map[int]float64, from, to routing.Time, mostSteps int) Timeline {
	step := roundStep(to.Sub(from), mostSteps)
	from = routing.At(from.UTC().Truncate(step))
	t := Timeline{StepMinutes: int(step / time.Minute)}
	for _, route := range routes {
		t.Routes = append(t.Routes, s.Trace.Routes[route])
	}
	for at := from; at <= to; at = at.Add(step) {
		t.Steps = append(t.Steps, Step{From: at.UTC(), Routes: make([]Calls, len(routes))})
	}
	to = from.Add(step*time.Duration(len(t.Steps)) - 1)
	tallies := make([]tally, len(t.Steps))
	for i := range s.arrivals(from, to) {
		if struck[s.workload(i)] > 0 {
			tallies[s.Trace.Requests[i].Arrival.Sub(from)/step].add(&s.requests[i], s.weight(i))
		}
	}
	latencies := make([][]float32, len(t.Steps)*len(routes))
	for i, a := range s.attempts(from, to) {
		k, r := int(s.startOf(i, a).Sub(from)/step), slices.Index(routes, a.Route)
		if r < 0 {
			continue
		}
		calls := &t.Steps[k].Routes[r]
		if calls.Attempts += figure.Number(s.weight(i)); a.Class.Failure() {
			calls.Failed += figure.Number(s.weight(i))
		} else if a.Class == routing.Accepted {
			if calls.Accepted += figure.Number(s.weight(i)); a.LatencyMS >= 0 {
				latencies[k*len(routes)+r] = append(latencies[k*len(routes)+r], a.LatencyMS)
			}
		}
	}
	for k, n := range tallies {
		at := &t.Steps[k]
		at.Requests, at.Failed, at.Slow = figure.Number(n.requests), figure.Number(n.failed), figure.Number(n.slow)
		for r := range routes {
			at.Routes[r].P50 = figure.Number(figure.QuantileOf(latencies[k*len(routes)+r], 0.5))
		}
	}
	return t
}

// replayWindow returns a period around an incident. It is short, so that the incident decides the p99, but it
// holds enough answers to bound one, and enough calm for the model to learn how the routes usually behave.
func (s *search) replayWindow(from, to routing.Time, struck map[int]float64) (since, until time.Time) {
	const leastMargin, enough, round = 30 * time.Minute, 1000, 5 * time.Minute
	first, last := routing.At(s.Window.From), routing.At(s.Window.To)
	main := mostFirst(struck)
	for margin := max(leastMargin, to.Sub(from)); ; margin += margin / 2 {
		start, end, answers := max(from.Add(-margin), first), min(to.Add(margin), last), 0
		for i := range s.arrivals(start, end) {
			if len(main) > 0 && s.workload(i) == main[0] && !s.requests[i].failed {
				answers++
			}
		}
		if answers >= enough || start == first && end == last {
			return start.UTC().Truncate(round), end.UTC().Truncate(round).Add(round)
		}
	}
}
