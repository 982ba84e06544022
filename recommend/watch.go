package recommend

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// conduct counts what a policy did in one replay, weighted to stand for the whole log.
type conduct struct {
	policy *routing.Policy
	places map[place]*counts
	routes []routeConduct // like the policy's
}

// place is a route at one step of a workload, by their indexes in the policy.
type place struct{ workload, step, route int }

// tried counts attempts, and those of them that were accepted.
type tried struct{ all, accepted float64 }

func (t *tried) add(other tried) { t.all, t.accepted = t.all+other.all, t.accepted+other.accepted }

// counts is what went on at one or more places.
type counts struct {
	attempts, retries, hedges, fallbacks tried
	// cut counts the attempts that ran into a timeout; accepted there means would have been, given time.
	cut tried
	// waited sums the waits before retries, in seconds.
	waited float64
}

type routeConduct struct {
	// trips counts the times that a breaker opened, and keptOut the attempts that it turned away.
	trips, keptOut float64
}

// observation is a conduct as far as it concerns one knob.
type observation struct {
	counts
	trips, keptOut float64
	routes         []string
}

// watch replays each candidate once on the subset, with every attempt observed.
func (s *search) watch(candidates []candidate) map[candidate]*conduct {
	groups, arrivals, spans := s.Replayer.Traffic().Groups, s.Replayer.Traffic().Arrivals, s.subset.runs.Spans
	if spans == nil {
		spans = []sim.Span{{To: len(arrivals), Weight: 1}}
	}
	seen, err := experiment.Each(s.ctx, len(candidates), func(i int) (_ *conduct, err error) {
		p := cmp.Or(s.deployed(candidates[i]), s.Current)
		w := &watcher{conduct: &conduct{policy: p, places: map[place]*counts{}, routes: make([]routeConduct, len(p.Routes))}, traffic: s.Replayer.Traffic(), spans: spans, weight: 1}
		workloads := make([]int, len(groups))
		for g := range groups {
			workloads[g] = p.MatchWorkload(groups[g].Field)
		}
		o := s.subset.runs.History(0)
		o.Hooks = &sim.Hooks{
			Attempt: func(e *sim.AttemptEvent) { w.attempt(workloads[arrivals[e.Call.Request].Group], e) },
			Trip:    func(trip *sim.Trip) { w.routes[trip.Route].trips += w.weight },
			PassedOver: func(e *sim.PassEvent) {
				if e.Why == routing.BreakerOpen {
					w.routes[e.Route].keptOut += w.weight
				}
			},
		}
		_, err = s.Replayer.Run(withBudgets(p, s.subset.spend, s.subset.spend), o)
		return w.conduct, err
	})
	s.failed(err)
	conducts := map[candidate]*conduct{}
	for i, c := range candidates {
		conducts[c] = seen[i]
	}
	return conducts
}

type watcher struct {
	*conduct
	traffic *model.Traffic
	spans   []sim.Span
	// weight is that of the latest attempt.
	weight float64
}

func (w *watcher) attempt(workload int, e *sim.AttemptEvent) {
	w.weight = w.spans[sort.Search(len(w.spans), func(i int) bool { return w.spans[i].To > e.Call.Request })].Weight * w.traffic.StandsFor(e.Call.Request)
	at := place{workload, int(e.Step), int(e.Route)}
	c := w.places[at]
	if c == nil {
		c = new(counts)
		w.places[at] = c
	}
	one := tried{all: w.weight}
	if e.Class == routing.Accepted {
		one.accepted = w.weight
	}
	c.attempts.add(one)
	switch e.Kind {
	case routing.Retry:
		c.retries.add(one)
		c.waited += w.weight * e.Backoff.Seconds()
	case routing.Hedge:
		c.hedges.add(one)
	case routing.Fallback:
		c.fallbacks.add(one)
	}
	if e.Cut && e.Class == routing.Timeout {
		if e.Reply.Class == routing.Accepted && e.Reply.Latency < 24*time.Hour {
			one.accepted = w.weight
		}
		c.cut.add(one)
	}
}

// of adds up the places that a knob acts on.
func (c *conduct) of(k *knob) (o observation) {
	for _, w := range k.workloads {
		for step, s := range c.policy.Workloads[w].Chain {
			for _, member := range s.Members() {
				route := c.policy.RouteIndex(member.Route)
				// A step that has moved is still known by its route.
				if k.route != "" && k.route != member.Route && !slices.Contains(k.peers, member.Route) || k.route == "" && k.step >= 0 && k.step != step {
					continue
				}
				at := c.places[place{w, step, route}]
				if at == nil {
					at = new(counts)
				}
				if !slices.Contains(o.routes, member.Route) && (at.attempts.all > 0 || k.route != "") {
					o.routes = append(o.routes, member.Route)
					o.trips, o.keptOut = o.trips+c.routes[route].trips, o.keptOut+c.routes[route].keptOut
				}
				o.attempts.add(at.attempts)
				o.retries.add(at.retries)
				o.hedges.add(at.hedges)
				o.fallbacks.add(at.fallbacks)
				o.cut.add(at.cut)
				o.waited += at.waited
			}
		}
	}
	return o
}
