package model

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/routing"
)

// Incident is a period in which a route was clearly worse than usual.
type Incident struct {
	Route    string
	From, To routing.Time
	// Kind is outage, hang, rate_limit, validation, brownout or slow.
	Kind     string
	Attempts int
	// Failed is the share of them that were not accepted, and Class the commonest way.
	Failed float64
	Class  routing.Class
	// Slowdown is the median latency of its answers as a multiple of the usual; NaN without any.
	Slowdown float64
}

// Incidents returns the incidents of all routes, in order of time. 429s that a quota explains are none.
func (m *Model) Incidents() (all []Incident) {
	for _, r := range m.routes {
		all = append(all, r.incidents...)
	}
	slices.SortStableFunc(all, func(a, b Incident) int { return cmp.Compare(a.From, b.From) })
	return all
}

// troubled returns when the route had incidents, with some slack, since a peer's first calls come a timeout late.
func (r *route) troubled() (spans []span) {
	for _, incident := range r.incidents {
		spans = append(spans, span{incident.From, incident.To.Add(r.usualCut + time.Second)})
	}
	return spans
}

// worse reports whether state k fails or slows calls enough for someone to notice.
func (r *route) worse(k uint8) bool {
	const moreFailures, slower = 0.05, 1.5
	failing := func(s *state) float64 {
		// An answer that takes many times the usual is as good as a failure.
		const tooSlow = 5
		return 1 - s.runs/(s.runs+s.failing())*(1-s.curve.mean.survival(&s.curve, tooSlow*r.states[0].curve.centre))
	}
	s, usual := &r.states[k], &r.states[0]
	return failing(s) > max(failing(usual)+moreFailures, 2*failing(usual)) || s.curve.centre > slower*usual.curve.centre
}

func (m *Model) findIncidents(r *route) {
	const fewest = 4
	bad := make([]bool, len(r.states))
	for k := range bad {
		bad[k] = r.worse(uint8(k))
	}
	states, from := cursor{path: r.likeliest}, 0
	for i := 0; i <= len(r.calls); i++ {
		if i < len(r.calls) && bad[states.at(r.calls[i].at)] {
			continue
		}
		if i-from >= fewest {
			r.incidents = append(r.incidents, m.incidentOf(r, r.calls[from:i]))
		}
		from = i + 1
	}
}

func (m *Model) incidentOf(r *route, calls []call) Incident {
	var classes [routing.NumClasses]float64
	var ratios []float64
	var total, accepted float64
	for _, c := range calls {
		a, weight := &m.trace.Attempts[c.attempt], m.trace.WeightOf(int(c.request))
		total, accepted = total+weight, accepted+weight*float64(index(a.Class == routing.Accepted))
		// A fault that the request brought with it does not name the incident.
		if !requestFaultSet.Has(a.Class) || r.states[m.notes[c.attempt].state].spells.Has(a.Class) {
			classes[a.Class] += weight
		}
		if a.Class.Answered() {
			s := m.sampleOf(c)
			ratios = append(ratios, s.latency/r.expected(s)/r.states[0].curve.centre)
		}
	}
	in := Incident{
		Route: r.name, From: calls[0].at, To: calls[len(calls)-1].at, Attempts: len(calls),
		Failed: 1 - accepted/total, Slowdown: median(ratios, math.NaN()),
		Class: routing.Class(1 + slices.Index(classes[1:], slices.Max(classes[1:]))),
	}
	in.Kind = IncidentKind(in.Class, floats.Sum(classes[1:])/total, in.Slowdown)
	return in
}

// IncidentKind names an incident in which a share of the calls failed, most of them as class.
func IncidentKind(class routing.Class, failed, slowdown float64) string {
	const most, some, twice = 0.75, 0.05, 2
	switch {
	case failed < some:
		return "slow"
	case class == routing.RateLimit, class == routing.Validation:
		return class.String()
	// Calls that time out while the others are hardly slower have hung.
	case (class == routing.Timeout || class == routing.Cancelled) && (failed >= most || slowdown < twice):
		return "hang"
	case failed < most:
		return "brownout"
	}
	return "outage"
}

// UsualMS returns how long the route of an answered attempt takes for a call of its size, outside incidents.
func (m *Model) UsualMS(request, attempt int) float64 {
	r := m.routes[m.trace.Attempts[attempt].Route]
	return r.expected(m.sampleOf(call{request: uint32(request), attempt: uint32(attempt)})) * r.states[0].curve.centre
}
