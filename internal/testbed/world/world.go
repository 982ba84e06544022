// Package world makes synthetic traffic and providers whose truth is known.
//
// A [World] writes a log under one policy ([World.Trace], [World.WriteLog]) and
// says what any other policy would really have got ([World.Truth]). It shares no
// code with the fitted model, not even its random numbers, so it can judge it.
//
// The truth keeps the traffic, the incidents and each request's traits. A call
// that the logged policy made keeps its luck too. Every other call is drawn
// afresh in each history.
package world

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// Options choose one world of a kind. The zero value is a usable world.
type Options struct {
	// Seed sets the volume, latency shapes, prices, incidents and logged policy.
	Seed uint64
	// Period draws other traffic and incidents under the same settings: another month of the same service.
	Period uint64
	// Requests is the number of requests. 0 takes the kind's own, 30,000 to 100,000 in the log.
	Requests int
	// Span is the time over which they arrive. 0 suits it to Requests.
	Span time.Duration
	// Arrivals, in order of time, replaces the generated traffic.
	Arrivals []Arrival
}

// Arrival is a request from a recorded trace.
type Arrival struct {
	// After counts from the start of the world.
	After                     time.Duration
	InputTokens, OutputTokens float64
}

// start is when every world begins: a Monday at midnight.
var start = routing.At(time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC))

// World is one service over one period. As a [model.Source] it gives the truth.
// It is safe for concurrent use.
type World struct {
	// Logged is the policy that writes the log. Clone it before editing.
	Logged *routing.Policy
	// Notes says in words what the seed chose for one of the [ReactingKinds].
	Notes []string

	key       dice // of the period
	span      time.Duration
	routes    []route
	workloads []workload
	sampling  sampling
	rhythm    rhythm
	callers   callers
	// reacts marks one of the ReactingKinds.
	reacts         bool
	sessionsLogged bool

	traffic model.Traffic // without promises
	length  []float32     // by request, the tokens that its answer needs
	past    func() *past
	// ids, by request, keys its luck. It is nil unless requests were added to the logged ones.
	ids []int
}

// New builds a world of one of the [Kinds], [ReactingKinds] or [PlantedKinds], or the [Demo].
func New(kind string, o Options) (*World, error) {
	all := slices.Concat(recipes, plantedRecipes, reactingRecipes)
	i := slices.IndexFunc(all, func(r recipe) bool { return r.name == kind })
	if i < 0 {
		return nil, fmt.Errorf("unknown world %q; use one of %s", kind, strings.Join(namesOf(all), ", "))
	}
	if o.Requests < 0 || o.Requests > model.MaxRequests {
		return nil, fmt.Errorf("a world has up to %d requests, not %d", model.MaxRequests, o.Requests)
	}
	settings := diceOf(kind).with(o.Seed)
	w := &World{key: settings.with(o.Period)}
	w.past = sync.OnceValue(w.remember)
	p := newPlan(w, settings)
	if p.seed = o.Seed; i >= len(all)-len(reactingRecipes) {
		p.react(kind, o.Seed)
	}
	all[i].fill(p)
	p.build(o)
	return w, w.Logged.Check()
}

// Kinds lists the worlds whose providers no policy changes, beyond a quota of requests.
func Kinds() []string { return namesOf(recipes) }

// ReactingKinds lists the worlds with queues, shared quotas, prompt caches, lengths that are luck, or callers who give up and send again.
func ReactingKinds() []string { return namesOf(reactingRecipes) }

func namesOf(recipes []recipe) (names []string) {
	for _, r := range recipes {
		if r.name != Demo {
			names = append(names, r.name)
		}
	}
	return names
}

// Incident is a spell of trouble on one route.
type Incident struct {
	Route    string
	Kind     Trouble
	From, To routing.Time
	// Share is the part of the calls that fail or hang at its worst.
	Share float64
	// Slowdown multiplies latency at its worst.
	Slowdown float64
}

// Incidents returns what really went wrong, in order of time.
func (w *World) Incidents() []Incident {
	var all []Incident
	for i := range w.routes {
		for _, s := range w.routes[i].spells {
			all = append(all, s.Incident)
		}
	}
	slices.SortStableFunc(all, func(a, b Incident) int { return cmp.Compare(a.From, b.From) })
	return all
}
