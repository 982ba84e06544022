package infer

import (
	"cmp"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/routing"
)

// gateLog is what a route's breakers saw, and what they did, in order of time.
type gateLog struct {
	events   []gateEvent
	results  []routing.Result // by call
	replicas int
	// asked counts the requests whose first choice the route was, skipped those that went past it.
	asked, skipped int
}

type gateEvent struct {
	at      routing.Time
	call    int32 // or -1 for a request that skipped the route
	replica uint16
	end     bool
	first   bool // the request's first choice
}

// maxGateEvents bounds the work of trying breakers on a log.
const maxGateEvents = 400_000

// gateLogOf collects the calls to one of the policy's routes, and the requests that
// skipped it. Only a route that is alone on a first step shows when it is skipped.
func gateLogOf(log *trace.Log, p *routing.Policy, route int) *gateLog {
	t, name := log.Trace, p.Routes[route].Name
	index := uint16(log.RouteIndex(name))
	leads := make([]bool, len(t.Groups))
	for i, g := range t.Groups {
		w := trace.WorkloadOf(p, g)
		leads[i] = w != nil && w.Chain[0].Route == name
	}
	skips := func(i int) bool {
		q := &t.Requests[i]
		if q.Count == 0 {
			return leads[q.Group] && q.Outcome == routing.Skipped
		}
		return leads[q.Group] && t.Attempts[q.First].Route != index
	}
	from := 0
	for from < len(t.Requests) && !skips(from) {
		from++
	}
	if from == len(t.Requests) && len(p.Routes[route].Breakers) == 0 {
		return &gateLog{}
	}
	g := &gateLog{replicas: max(p.Replicas, 1)}
	for i := max(from%len(t.Requests)-maxGateEvents/8, 0); i < len(t.Requests) && len(g.events) < maxGateEvents; i++ {
		q, replica := &t.Requests[i], uint16(i%g.replicas)
		if t.Instance != nil {
			replica = t.Instance[i] % uint16(g.replicas)
		}
		if leads[q.Group] && !q.CacheHit {
			g.asked++
		}
		if skips(i) {
			g.skipped++
			g.events = append(g.events, gateEvent{at: q.Arrival, call: -1, replica: replica, first: true})
		}
		for j, a := range t.AttemptsOf(i) {
			if a.Route == index && trace.Known(float64(a.StartMS+a.LatencyMS)) {
				start, call := q.Arrival.Add(model.Duration(a.StartMS)), int32(len(g.results))
				g.results = append(g.results, result(&a))
				g.events = append(g.events, gateEvent{at: start, call: call, replica: replica, first: j == 0 && leads[q.Group]},
					gateEvent{at: start.Add(model.Duration(a.LatencyMS)), call: call, replica: replica, end: true})
			}
		}
	}
	slices.SortStableFunc(g.events, func(a, b gateEvent) int { return cmp.Compare(a.at, b.at) })
	return g
}

// try runs the logged calls past the engine's breakers. It counts the skips that
// they explain, and the logged first calls that they would have barred.
func (g *gateLog) try(breakers []routing.Breaker) (explained, barred int) {
	engine, _ := routing.NewEngine(&routing.Policy{ // fails only over money limits
		Replicas:  g.replicas,
		Routes:    []routing.Route{{Name: "only", Breakers: breakers}},
		Workloads: []routing.Workload{{Chain: []routing.Step{{Route: "only"}}}},
	}, trace.FixedLuck(0))
	running := make([]*routing.Request, len(g.results))
	var free []*routing.Request
	for _, e := range g.events {
		if e.end {
			if q := running[e.call]; q != nil {
				engine.Finish(q, 0, e.at, g.results[e.call])
				free = append(free, q)
			}
			continue
		}
		if len(free) == 0 {
			free = append(free, new(routing.Request))
		}
		q := free[len(free)-1]
		q.Replica = int(e.replica)
		switch admitted := engine.Start(q, e.at).Action == routing.Call; {
		case admitted && e.call >= 0:
			running[e.call], free = q, free[:len(free)-1]
		case admitted:
			engine.Finish(q, 0, e.at, routing.Result{Class: routing.Cancelled})
		case e.call < 0:
			explained++
		case e.first:
			barred++
		}
	}
	return explained, barred
}

// pauses returns, in milliseconds, each time that a replica sent the route nothing while requests skipped it.
// A pause is the time that the breaker stayed open, give or take the gap between two requests.
func (g *gateLog) pauses() []float64 {
	var pauses []float64
	firstSkip := make([]routing.Time, g.replicas)
	for _, e := range g.events {
		switch since := &firstSkip[e.replica]; {
		case e.call < 0:
			*since = cmp.Or(*since, e.at)
		case !e.end && *since != 0:
			pauses, *since = append(pauses, model.Milliseconds(e.at.Sub(*since))), 0
		}
	}
	return pauses
}

// inferBreakers returns the breaker, among those that people commonly set, that
// best explains when requests skipped the route. It returns none unless one explains most of them.
func inferBreakers(log *trace.Log, p *routing.Policy, route int) []routing.Breaker {
	const enough = 10
	g := gateLogOf(log, p, route)
	pauses := g.pauses()
	if g.skipped < enough || len(pauses) == 0 {
		return nil
	}
	// Short pauses are waits for a probe's answer, so the open time is among the long ones.
	openFor := max(rounded(figure.QuantileOf(pauses, 0.8), 0.1), time.Millisecond)
	best, bestScore := routing.Breaker{}, 0
	consider := func(b routing.Breaker) {
		if explained, barred := g.try([]routing.Breaker{b}); explained-barred > bestScore {
			best, bestScore = b, explained-barred
		}
	}
	for _, n := range []int{2, 3, 5, 10} {
		consider(routing.Breaker{ConsecutiveFailures: n, OpenFor: openFor})
	}
	for _, rate := range []float64{0.5, 0.25} {
		for _, window := range []time.Duration{time.Minute, 30 * time.Second, 10 * time.Second} {
			for _, samples := range []int{20, 10} {
				consider(routing.Breaker{FailureRate: rate, MinSamples: new(samples), Window: window, OpenFor: openFor})
			}
		}
	}
	for _, n := range []int{3, 5} {
		consider(routing.Breaker{FailureCount: n, Window: openFor, OpenFor: openFor, Probes: new(0)})
	}
	if bestScore > 0 {
		plain := best
		for _, probes := range []int{0, 3} {
			plain.Probes = new(probes)
			consider(plain)
		}
		plain = best
		plain.Classes = (routing.DefaultBreakerClasses | routing.SetOf(routing.RateLimit)).List()
		consider(plain)
	}
	if 2*bestScore < g.skipped {
		return nil
	}
	return []routing.Breaker{best}
}
