package scenario

import (
	"cmp"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// breakerWatch is the engine's observer: it keeps every time that a breaker opened.
type breakerWatch struct {
	*Scenario
	policy    *routing.Policy
	providers model.Providers
	routes    []int // the traffic's index of each of the policy's routes
	trips     []*trip
	current   map[gate]*trip
}

// gate is one route, by the policy's index, on one replica.
type gate struct{ route, replica int }

// trip lasts from a closed breaker's opening until it is closed again.
type trip struct {
	gate
	from, to routing.Time
	// Of the calls that it kept out, healthy would have been accepted in time.
	keptOut, healthy float64
}

func (s *Scenario) watchBreakers(p *routing.Policy, providers model.Providers) *breakerWatch {
	w := &breakerWatch{Scenario: s, policy: p, providers: providers, current: map[gate]*trip{}}
	for _, r := range p.Routes {
		index, _ := s.routeIndex(r.Name) // the replay refuses a route that the source lacks
		w.routes = append(w.routes, index)
	}
	return w
}

func (w *breakerWatch) BreakerChanged(now routing.Time, route, replica int, state routing.BreakerState) {
	g := gate{route, replica}
	switch t := w.current[g]; {
	case t == nil && state != routing.Closed:
		w.current[g] = &trip{gate: g, from: now, to: routing.Never}
		w.trips = append(w.trips, w.current[g])
	case t != nil && state == routing.Closed:
		t.to = now
		delete(w.current, g)
	}
}

// PassedOver asks the providers how a call that a breaker kept out would have gone.
func (w *breakerWatch) PassedOver(r *routing.Request, now routing.Time, step, route int, why routing.Reason) {
	t := w.current[gate{route, r.Replica}]
	if t == nil || why != routing.BreakerOpen && why != routing.ProbesTaken {
		return
	}
	patience := min(cmp.Or(w.policy.Workloads[r.Workload].Chain[step].Timeout, model.Hang), r.Ends().Sub(now))
	var reply model.Reply
	w.providers.Answer(&model.Call{Request: r.ID, Route: w.routes[route], At: now, Patience: patience, Previous: routing.Skipped}, &reply)
	t.keptOut++
	if reply.Class.Answered() && reply.Latency < patience {
		t.healthy++
	}
}

func (w *breakerWatch) NoRetry(*routing.Request, routing.Time, routing.Reason) {}

func (w *breakerWatch) falseTrips() (n int) {
	const healthyShare = 0.9
	for _, t := range w.trips {
		struck := slices.ContainsFunc(w.byRoute[w.routes[t.route]], func(i int) bool { return w.Spells[i].covers(t.from) })
		if !struck && t.keptOut > 0 && t.healthy >= healthyShare*t.keptOut {
			n++
		}
	}
	return n
}

// times returns the timings of the struck routes that have breakers, and when the last of them closed.
func (w *breakerWatch) times() (all []BreakerTimes, settled routing.Time) {
	all = []BreakerTimes{}
	for route, r := range w.policy.Routes {
		spells := w.spellsOn(r.Name)
		if spells == nil || len(r.Breakers) == 0 {
			continue
		}
		first := &w.Spells[slices.MinFunc(spells, func(a, b int) int { return cmp.Compare(w.Spells[a].From, w.Spells[b].From) })]
		opened := slices.Repeat([]float64{math.NaN()}, max(w.policy.Replicas, 1))
		closed := slices.Clone(opened)
		for _, t := range w.trips {
			if t.route != route || t.to <= first.From || t.from >= first.To {
				continue
			}
			if math.IsNaN(opened[t.replica]) {
				opened[t.replica] = model.Milliseconds(max(t.from.Sub(first.From), 0))
			}
			if closed[t.replica], settled = math.NaN(), max(settled, t.to); t.to != routing.Never {
				closed[t.replica] = model.Milliseconds(max(t.to.Sub(first.To), 0))
			}
		}
		all = append(all, BreakerTimes{r.Name, quantile(opened, 0.5), quantile(closed, 0.5)})
	}
	return all, settled
}
