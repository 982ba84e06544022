// Package sim replays traffic through the routing engine in simulated time.
//
// A [Replayer] runs one policy through one history; package experiment runs many, and
// gives figures with intervals. The routing rules are the engine's alone. This
// package supplies the clock, the providers' quotas, queues and caches, the callers, and the bill.
//
// Events at the same instant run in this order: pools, then attempts and timers, by request,
// then arrivals. The gateway's own time adds to a request's latency but not to
// the clock.
package sim

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// Replayer replays one source under any policy. It is safe for concurrent use.
type Replayer struct {
	source         model.Source
	traffic        *model.Traffic
	workloads      []string
	byEnd          func() []int32
	promisedAtOnce func() []int
	scratch        sync.Pool
}

// NewReplayer prepares source for replay.
func NewReplayer(source model.Source) *Replayer {
	r := &Replayer{source: source, traffic: source.Traffic()}
	for _, g := range r.traffic.Groups {
		r.workloads = append(r.workloads, g.Workload)
	}
	slices.Sort(r.workloads)
	r.workloads = slices.Compact(r.workloads)
	r.byEnd = sync.OnceValue(func() []int32 { return promisesByEnd(r.traffic.Arrivals) })
	r.promisedAtOnce = sync.OnceValue(func() []int { return promisedAtOnce(r.traffic) })
	r.scratch.New = func() any { return new(scratch) }
	return r
}

// Source returns what is replayed.
func (r *Replayer) Source() model.Source { return r.source }

// Traffic returns the requests that are replayed.
func (r *Replayer) Traffic() *model.Traffic { return r.traffic }

// Workloads returns the traffic's workload names, sorted. A replay's tallies are in this order.
func (r *Replayer) Workloads() []string { return r.workloads }

// TallyOfGroups returns, for each of the traffic's groups, its workload's place in [Replayer.Workloads].
func (r *Replayer) TallyOfGroups() (places []int) {
	for _, g := range r.traffic.Groups {
		place, _ := slices.BinarySearch(r.workloads, g.Workload)
		places = append(places, place)
	}
	return places
}

// Span is the requests from index From up to To, each counted Weight times what it stands for.
type Span struct {
	From, To int
	Weight   float64
}

// RunOptions choose one replay. The zero value replays everything in the first history.
type RunOptions struct {
	Seed        uint64
	Replication int
	// Spans limits the replay to these requests. They are in order and do not overlap.
	Spans []Span
	Hooks *Hooks
	// Ended, when set, is told of every request, in no set order. Unlike the hooks, it leaves ordinary requests their lane.
	Ended func(*Ending)
	// TailEvidence keeps what [Tally.TailEvidence] needs, which costs memory.
	TailEvidence bool
	// Loads, when set, gets the most that each of the traffic's routes was asked to carry.
	Loads *[]model.Load
	// Worst lists the traffic's routes that are taken to be as bad as they may be, in one of two ways; see [model.RouteFacts.Worst].
	Worst   []int
	Bounded bool
	// SureQuotas leaves out the quotas that are [Binding.Doubted].
	SureQuotas bool
	// Drained replays all of a longer log's stretches, each with its quotas' buckets empty at the start.
	Drained bool
}

// Run replays the traffic under a policy, and returns a tally for each of
// [Replayer.Workloads]. Requests that no workload of the policy matches fail at once.
func (r *Replayer) Run(p *routing.Policy, o RunOptions) ([]Tally, error) {
	var room []int
	if !o.Hooks.watchRequests() {
		room = r.roomOn(p)
	}
	if room != nil {
		unseen := o
		unseen.Hooks, unseen.Ended = nil, nil
		switch s, err := r.run(p, unseen, room); {
		case err != nil:
			return nil, err
		case !s.keptWithin(room):
			room = nil
		case o.Hooks == nil && o.Ended == nil:
			return s.tallies, nil
		}
	}
	s, err := r.run(p, o, room)
	if err != nil {
		return nil, err
	}
	return s.tallies, nil
}

// run replays once, without the caps of the routes that have room; see [Replayer.roomOn].
func (r *Replayer) run(p *routing.Policy, o RunOptions, room []int) (*replay, error) {
	s := &replay{
		Traffic: r.traffic, providers: r.source.Providers(o.Seed, o.Replication), hooks: o.Hooks, ended: o.Ended,
		replicas: max(p.Replicas, 1), tailEvidence: o.TailEvidence, inAnyOrder: !o.Hooks.watchRequests() && o.Loads == nil && room == nil,
		tallies: make([]Tally, len(r.workloads)), inLine: map[*routing.Request]*flight{},
	}
	err := s.bindRoutes(p, o)
	if err != nil {
		return nil, err
	}
	applied := blurred(p, r.traffic.Tick, o.Replication)
	for i := range applied.Routes {
		if applied.Routes[i].Caps = s.Routes[s.routes[i].index].Caps(p.Routes[i].Caps); room != nil && room[i] > 0 {
			applied.Routes[i].Caps = nil
		}
	}
	if s.engine, err = routing.NewEngine(applied, (*luck)(s)); err != nil {
		return nil, err
	}
	if h := o.Hooks; h != nil && (h.Trip != nil || h.PassedOver != nil || h.NoRetry != nil) {
		s.engine.Observer = &observer{hooks: h, open: map[[2]int]*Trip{}}
	}
	for i, name := range r.workloads {
		s.tallies[i] = Tally{Workload: name, Routes: make([]RouteTally, len(r.traffic.Routes))}
	}
	s.bindGroups(p, r.TallyOfGroups())

	s.scratch = r.scratch.Get().(*scratch)
	defer r.scratch.Put(s.scratch)
	if slices.ContainsFunc(s.groups, func(g group) bool { return g.watched }) {
		s.byEnd = r.byEnd()
		s.unreported = slices.Grow(s.unreported[:0], len(s.Arrivals))[:len(s.Arrivals)]
	}
	if s.clearCaches(); o.Loads != nil {
		s.meters = &meters{byRoute: make([]model.Meter, len(s.Routes))}
	}
	spans := o.Spans
	if spans == nil {
		spans = []Span{{To: len(s.Arrivals), Weight: 1}}
	}
	if o.Drained {
		s.playDrained()
	} else {
		for _, span := range spans {
			s.play(span)
		}
	}
	s.advance(routing.Never - 1)
	s.settle(routing.Never)
	s.chargeFixed(p, spans)
	if s.meters != nil {
		*o.Loads = s.loads()
	}
	return s, nil
}

// blurred moves the end of each breaker's open time by up to a tick of the log's clock, differently in each history.
// Which request becomes the probe can hang on less than that, and the rest of an incident hangs on the probe.
func blurred(p *routing.Policy, tick time.Duration, replication int) *routing.Policy {
	_, place := math.Modf(0.5 + float64(replication)*math.Phi) // evenly spread, and 0.5 in the first history
	q := *p
	q.Routes = slices.Clone(p.Routes)
	for i := range q.Routes {
		breakers := slices.Clone(q.Routes[i].Breakers)
		for j, b := range breakers {
			openFor := b.WithDefaults().OpenFor
			breakers[j].OpenFor = openFor + time.Duration((2*place-1)*float64(min(tick, openFor/10)))
		}
		q.Routes[i].Breakers = breakers
	}
	return &q
}

// replay is the state of one Run.
type replay struct {
	*model.Traffic
	*scratch
	providers    model.Providers
	engine       *routing.Engine
	hooks        *Hooks
	ended        func(*Ending)
	ending       Ending
	replicas     int
	tailEvidence bool
	// inAnyOrder: no hook needs to see events in order of time.
	inAnyOrder bool

	routes  []route // by the policy's index
	pools   []*pool
	groups  []group
	tallies []Tally
	meters  *meters // nil unless loads are wanted
	span    int32   // counts the spans, from 1

	byEnd    []int32 // the promised requests, in the order that they end
	reported int     // how far byEnd has been dealt with
	pending  int     // how many of unreported are set

	current *flight // the request that the engine is deciding on
	// inLine holds the flights that wait at a cap, until they are woken.
	inLine map[*routing.Request]*flight
}

// scratch is the memory that one replay hands on to the next. A replay leaves it empty.
type scratch struct {
	queue queue
	// milestones holds when each pool is due, by its index.
	milestones queue
	flights    []*flight
	free       []int32
	// unreported marks the lane's requests whose success the breakers have not heard of.
	unreported []bool
	caches     model.Caches
	// metIn, by session, is the last span in which it had a request.
	metIn []int32
}
