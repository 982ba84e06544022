package sim

import (
	"math"
	"sort"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// group is one of the traffic's groups under the policy.
type group struct {
	// lane is the engine's answer for requests that are promised a quick success on promised.
	lane     routing.Lane
	promised int16
	watched  bool
	quota    *model.Quota
	// cached is the promised route, if it has a cache to follow.
	cached *route
	// What took the lane in the current span.
	taken, cloned int
	costUSD       float64

	workload   int // in the policy; -1 when none matches
	tally      *Tally
	tallyIndex int
	lastStep   int32
}

// noLane matches no Arrival.Route.
const noLane = math.MinInt16

func (s *replay) bindGroups(p *routing.Policy, tallies []int) {
	s.groups = make([]group, len(s.Groups))
	for i, logged := range s.Groups {
		g := &s.groups[i]
		g.tallyIndex = tallies[i]
		g.tally, g.workload, g.promised = &s.tallies[g.tallyIndex], p.MatchWorkload(logged.Field), noLane
		if g.workload >= 0 {
			g.lastStep = int32(len(p.Workloads[g.workload].Chain) - 1)
		}
		if g.workload < 0 || s.hooks.watchRequests() {
			continue
		}
		if lane, ok := s.engine.Lane(g.workload); ok && s.routes[lane.Route].pool == nil {
			r := &s.routes[lane.Route]
			if g.lane, g.promised, g.quota, g.watched = lane, int16(r.index), r.quota, r.watched; r.cacheTTL > 0 {
				g.cached = r
			}
		}
	}
}

// play lets a span's requests arrive. This is the hot loop: an ordinary request
// takes the engine's lane and costs no event.
func (s *replay) play(span Span) {
	if span.From >= span.To {
		return
	}
	s.skipTo(s.Arrivals[span.From].At)
	s.span++
	next, rare := s.next(), s.Session != nil || s.meters != nil || s.ended != nil || s.Stretches != nil
	for i := span.From; i < span.To; i++ {
		a := &s.Arrivals[i]
		if next <= a.At {
			next = s.advance(a.At)
		}
		g := &s.groups[a.Group]
		ordinary := a.Route == g.promised && a.Latency < g.lane.Within && float64(a.InputTokens) <= g.lane.MaxInputTokens &&
			(!a.Stream || s.streamsInTime(i, g)) &&
			(s.Deadline == nil || s.Deadline[i] == 0) &&
			(s.HangUp == nil || s.HangUp[i] == 0 || a.Latency <= s.HangUp[i]) &&
			(!g.watched || g.lane.Open(s.replicaOf(a))) &&
			(g.cached == nil || s.findsAsPromised(i, g.cached)) &&
			(g.quota == nil || g.quota.Take(a.At, float64(a.InputTokens), s.promisedOutput(i)))
		if !ordinary {
			s.arrive(i, g, span.Weight*s.StandsFor(i))
			next = s.next()
			continue
		}
		weight := span.Weight
		if rare {
			weight *= s.StandsFor(i)
			s.follow(i, g, weight)
		}
		if g.taken++; a.Cloned {
			g.cloned++
		}
		g.costUSD += float64(a.CostUSD)
		g.tally.AcceptedLatency.Add(a.Latency+s.overhead(i), weight)
		if s.TTFT != nil && s.TTFT[i] > 0 {
			g.tally.TTFT.Add(s.TTFT[i], weight)
		}
		if g.watched {
			s.unreported[i] = true
			s.pending++
		}
		if s.Stretches != nil { // the next request has another weight
			g.book(weight)
		}
	}
	for i := range s.groups {
		s.groups[i].book(span.Weight)
	}
}

// follow tells the cache, the meters and [RunOptions.Ended] of a request that took the lane.
func (s *replay) follow(i int, g *group, weight float64) {
	a := &s.Arrivals[i]
	if s.ended != nil {
		s.endInLane(i, g, weight)
	}
	if g.cached != nil && s.Session[i] != model.NoSession {
		s.caches.Store(s.Session[i], g.cached.index, a.InputTokens, a.At.Add(g.cached.cacheTTL))
	}
	if s.meters != nil {
		s.meters.countLane(a, float64(a.InputTokens)+s.promisedOutput(i))
	}
}

func (s *replay) promisedOutput(i int) float64 {
	if s.OutputTokens == nil {
		return 0
	}
	return float64(s.OutputTokens[i])
}

func (s *replay) streamsInTime(i int, g *group) bool {
	first := s.Arrivals[i].Latency
	if s.TTFT != nil && s.TTFT[i] > 0 {
		first = s.TTFT[i]
	}
	return first < g.lane.FirstTokenWithin
}

func (s *replay) overhead(i int) time.Duration {
	if s.Overhead == nil {
		return 0
	}
	return s.Overhead[i]
}

func (s *replay) replicaOf(a *model.Arrival) int {
	if s.replicas == 1 {
		return 0
	}
	return int(uint32(a.Instance) % uint32(s.replicas))
}

// book moves what took the lane into the tally.
func (g *group) book(weight float64) {
	if g.taken == 0 {
		return
	}
	n, cloned := float64(g.taken)*weight, float64(g.cloned)*weight
	g.tally.Requests += n
	g.tally.Accepted += n
	g.tally.Attempts += n
	g.tally.laneClones += cloned
	g.tally.Routes[g.promised].Attempts.Add(Graded{model.Replayed: n - cloned, model.Inferred: cloned}, 1)
	g.tally.LoggedUSD += g.costUSD * weight
	g.taken, g.cloned, g.costUSD = 0, 0, 0
}

// settle tells the breakers of the lane's requests that have ended by now.
// A success matters only to a later failure, so this waits until a result is due.
func (s *replay) settle(now routing.Time) {
	at, pending := s.reported, s.pending
	for ; pending > 0; at++ {
		i := s.byEnd[at]
		a := &s.Arrivals[i]
		end := a.At.Add(a.Latency)
		if end > now || a.At == now {
			break
		}
		if s.unreported[i] {
			s.unreported[i] = false
			pending--
			s.groups[a.Group].lane.Accepted(s.replicaOf(a), a.At, end)
		}
	}
	s.reported, s.pending = at, pending
}

// skipTo passes over the requests between two spans without reading them.
func (s *replay) skipTo(now routing.Time) {
	s.advance(now)
	if s.settle(now); s.pending == 0 {
		s.reported = sort.Search(len(s.byEnd), func(at int) bool {
			a := &s.Arrivals[s.byEnd[at]]
			return a.At.Add(a.Latency) >= now
		})
	}
}

// promisesByEnd orders the promised requests by when they end, which no policy changes.
// They are nearly in order already, so a small heap beats a sort.
func promisesByEnd(arrivals []model.Arrival) []int32 {
	order := make([]int32, 0, len(arrivals))
	var running queue
	drain := func(until routing.Time) {
		for ; running.next() < until; running.pop() {
			order = append(order, running[0].request)
		}
	}
	for i := range arrivals {
		if a := &arrivals[i]; a.Route >= 0 {
			drain(a.At)
			running.push(event{at: a.At.Add(a.Latency), request: int32(i)})
		}
	}
	drain(routing.Never)
	return order
}
