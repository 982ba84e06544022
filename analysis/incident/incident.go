// Package incident tells what went wrong in a log: the causes, worst first, each with the trouble that it brought about on other routes.
//
// The model and a scan of its own mark the calls that a route handled badly, often in many pieces. [Explain] grows those into whole spells,
// finds which spilled from another, charges each request to at most one cause, and sets the blips apart. No replay reads the result.
package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/routing"
)

// Account is all the trouble in a log.
type Account struct {
	// Incidents holds the causes, worst first.
	Incidents []Incident `json:"incidents"`
	Blips     []Blips    `json:"blips"`
	// Worst is more about the first of the Incidents, or nil.
	Worst *Closeup `json:"worst_incident"`
}

// Incident is a cause. Its harm includes that of its effects.
type Incident struct {
	Trouble
	// Recovered is when the route next accepted a call. It is nil if it never did, so that the incident may not have ended.
	Recovered *time.Time `json:"recovered_at"`
	Effects   []Trouble  `json:"effects"`
}

// Trouble is a period in which a route was clearly worse than usual.
type Trouble struct {
	Route string    `json:"route"`
	Kind  string    `json:"kind"`
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
	// Failed is the share of the route's attempts that failed, most of them as Class.
	Failed figure.Number `json:"failed_attempt_rate"`
	Class  routing.Class `json:"class"`
	// Slowdown is the median latency of its answers, as a multiple of the usual for their size.
	Slowdown figure.Number `json:"slowdown"`
	Harm
}

// Blips sums up one route's short or routine spells of one kind.
type Blips struct {
	Route        string        `json:"route"`
	Kind         string        `json:"kind"`
	Count        int           `json:"count"`
	Seconds      figure.Number `json:"seconds"`
	ExcessFailed figure.Number `json:"excess_failed_requests"`
}

// FewestCallers keeps the retries of an unlucky request or two from passing for an incident.
const FewestCallers = 3

// search holds what the steps of [Explain] share.
type search struct {
	*trace.Log
	routes []route
	// requests is like Trace.Requests.
	requests []request
	// workloads names them, and workloadOf gives each group's place there.
	workloads  []string
	workloadOf []int
	// mix, by workload, is where its requests go over the whole log.
	mix []mix
	// daily is set when the log is long enough to show what is usual at each hour of the day.
	daily bool
}

// Explain gives the account of a log. m is the log's model, or nil. costUSD prices one of the trace's attempts.
func Explain(log *trace.Log, m *model.Model, costUSD func(request, attempt int) float64) Account {
	a := Account{Incidents: []Incident{}, Blips: []Blips{}}
	if m == nil || len(log.Trace.Requests) == 0 {
		return a
	}
	s := newSearch(log, m, costUSD)
	causes := s.findEffects(s.findSpells(m.Incidents()))
	s.charge(causes)
	causes, a.Blips = s.setBlipsApart(causes)

	usual := s.usualOutside(causes)
	for _, c := range causes {
		c.harm = s.harmTo(c.requests, usual)
	}
	slices.SortStableFunc(causes, func(x, y *spell) int { return cmp.Compare(y.harm.score, x.harm.score) })
	for _, c := range causes {
		a.Incidents = append(a.Incidents, s.incidentOf(c, usual))
	}
	if len(causes) > 0 {
		a.Worst = s.closeup(causes[0])
	}
	return a
}

func (s *search) incidentOf(cause *spell, usual *usual) Incident {
	in := Incident{Trouble: s.troubleOf(cause, usual), Effects: []Trouble{}}
	if at := cause.route.nextAccepted(cause.to); at != routing.Never {
		in.Recovered = new(at.UTC())
	}
	for _, e := range cause.effects {
		e.requests = slices.DeleteFunc(slices.Clone(cause.requests), func(i uint32) bool { return !s.calledIn(int(i), e) })
		e.harm = s.harmTo(e.requests, usual).partOf(&cause.harm)
	}
	slices.SortStableFunc(cause.effects, func(x, y *spell) int { return cmp.Compare(y.harm.score, x.harm.score) })
	for _, e := range cause.effects {
		in.Effects = append(in.Effects, s.troubleOf(e, usual))
	}
	return in
}

func (s *search) troubleOf(p *spell, usual *usual) Trouble {
	t := Trouble{
		Route: s.Trace.Routes[p.route.index], Kind: p.kind, From: p.from.UTC(), To: p.to.UTC(),
		Failed: figure.Number(s.failedShare(p)), Class: p.class, Slowdown: figure.Number(p.slowdown), Harm: p.harm,
	}
	t.Waits, t.Users = s.waitsOf(p.requests, usual), s.usersHurt(p.requests)
	return t
}
