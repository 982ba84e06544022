package model

import (
	"iter"
	"slices"
	"time"

	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// OwnWork is the most that a gateway takes by itself before a call.
const OwnWork = 50 * time.Millisecond

// Outran returns the most calls that a route had in flight, if that was often more than a cap allows so many replicas. Otherwise it is 0.
func (t *Trace) Outran(route int, c routing.Cap, replicas int) (peak int) {
	const often = 20 // calls
	// A call's end may be logged a moment after its place has gone to the next.
	allowed, over := placesOf(c, replicas)+max(placesOf(c, replicas)/4, 1), 0
	for inFlight := range t.startsUnder(route, c) {
		peak, over = max(peak, inFlight), over+index(inFlight > allowed)
	}
	return peak * index(over >= often)
}

// HandedOver counts a route's calls that took the last place under a cap just as another left it, as one that has waited does.
func (t *Trace) HandedOver(route int, c routing.Cap, replicas int) (calls int) {
	if t.Outran(route, c, replicas) > 0 {
		return 0
	}
	for inFlight, sinceEnd := range t.startsUnder(route, c) {
		calls += index(inFlight >= placesOf(c, replicas) && sinceEnd <= OwnWork)
	}
	return calls
}

func placesOf(c routing.Cap, replicas int) int {
	if c.Shared {
		return c.InFlight
	}
	return c.InFlight * max(replicas, 1)
}

// startsUnder yields, as each of a route's calls starts, how many hold a place under a cap and how long ago the last one was left.
func (t *Trace) startsUnder(route int, c routing.Cap) iter.Seq2[int, time.Duration] {
	const enough = 400_000 // calls
	var starts, ends []routing.Time
	for i := 0; c.InFlight > 0 && i < len(t.Requests) && len(starts) < enough; i++ {
		q := &t.Requests[i]
		for j, a := range t.AttemptsOf(i) {
			held := a.LatencyMS
			if c.UntilFirstToken && q.Stream {
				if held = 0; t.TTFTMS != nil {
					held = t.TTFTMS[int(q.First)+j]
				}
			}
			if int(a.Route) == route && held > 0 && known(a.StartMS) {
				start := q.Arrival.Add(Duration(a.StartMS))
				starts, ends = append(starts, start), append(ends, start.Add(Duration(held)))
			}
		}
	}
	slices.Sort(starts)
	slices.Sort(ends)
	return func(yield func(int, time.Duration) bool) {
		tick, ended := t.tick(), 0
		for i, start := range starts {
			for ended < i && ends[ended] <= start.Add(tick) {
				ended++
			}
			sinceEnd := routing.MaxDuration
			if ended > 0 {
				sinceEnd = start.Sub(ends[ended-1])
			}
			if !yield(i+1-ended, sinceEnd) {
				return
			}
		}
	}
}

// outranCaps reports whether the log disproves an unconfirmed cap that a route had when it was written.
// If the logged policy is no gateway's config, and has no caps, the candidates' stand in.
func (m *Model) outranCaps(r *route, o Options) bool {
	logged := routing.Or(o.Logged, routing.Policy{})
	for _, stated := range [][]routing.Route{logged.Routes, o.Routes} {
		for i := range stated {
			if s := &stated[i]; s.Name == r.name && (s.Address != "" || s.Caps != nil) {
				return slices.ContainsFunc(s.Caps, func(c routing.Cap) bool {
					return c.Unconfirmed && r.calls != nil && m.sayOutran(r, c, m.trace.Outran(r.index, c, logged.Replicas))
				})
			}
		}
	}
	return false
}

func (m *Model) sayOutran(r *route, c routing.Cap, peak int) bool {
	if peak > 0 {
		m.warnf(warning.Note, "route %q had up to %d calls in flight, so predictions leave out the cap of %d that its rate implies for each worker", r.name, peak, c.InFlight)
	}
	return peak > 0
}

// Caps returns those of a policy's caps on the route that a replay keeps to.
func (f *RouteFacts) Caps(stated []routing.Cap) []routing.Cap {
	if !f.Metering.outranCaps {
		return stated
	}
	return slices.DeleteFunc(slices.Clone(stated), func(c routing.Cap) bool { return c.Unconfirmed })
}
