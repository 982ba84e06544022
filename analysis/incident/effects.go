package incident

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// slack is how far apart two moments may be and still count as one.
const slack = 2 * time.Minute

// findEffects gives each spell the trouble that it brought about on other routes, and returns those that nothing brought about.
func (s *search) findEffects(spells []*spell) (causes []*spell) {
	// 429s are what a route answers to too much traffic, so other spells get the first claim.
	limited := func(p *spell) int {
		if p.class == routing.RateLimit {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(spells, func(a, b *spell) int { return cmp.Or(limited(a)-limited(b), cmp.Compare(b.evidence, a.evidence)) })
	for _, p := range spells {
		if p.cause != nil || p.length() < slack {
			continue
		}
		until := p.avoidedUntil()
		for _, onto := range s.spills(p, until) {
			p.addEffect(onto, until)
		}
	}
	return slices.DeleteFunc(spells, func(p *spell) bool { return p.cause != nil })
}

// avoidedUntil returns when the route again got half the calls that it had before a spell. A gateway
// may shun it long after its last failure, but trouble later than as long again is not put down to the spell.
func (p *spell) avoidedUntil() routing.Time {
	const inARow = 10
	latest := p.to.Add(p.length())
	before, after := p.route.between(p.from.Add(-p.length()), p.from-1), p.route.calls[p.route.indexAt(p.to+1):]
	if len(before) < inARow {
		return min(p.route.nextAccepted(p.to), latest)
	}
	usual := p.from.Sub(before[0].at) / time.Duration(len(before)) * inARow
	for i := 0; i+inARow < len(after) && after[i].at < latest; i++ {
		if after[i+inARow].at.Sub(after[i].at) <= 2*usual {
			return after[i].at
		}
	}
	return latest
}

// spill is a route that took another's traffic. That made up a share of its calls.
type spill struct {
	*route
	share float64
}

// spills returns the routes that got clearly more of the traffic of a spell's workloads, from its start until a time.
func (s *search) spills(p *spell, until routing.Time) (spills []spill) {
	during := map[int]*mix{}
	for i := range s.arrivals(p.from, until) {
		w := s.workload(i)
		if during[w] == nil {
			during[w] = new(newMix())
		}
		during[w].add(s.Trace.AttemptsOf(i), s.Trace.WeightOf(i))
	}
	all, got, expected := map[uint16]float64{}, map[uint16]float64{}, map[uint16]float64{}
	for _, w := range slices.Sorted(maps.Keys(during)) {
		in, whole := during[w], &s.mix[w]
		for route, ever := range whole.called {
			if all[route] += in.called[route]; whole.called[p.route.index] > 0 {
				got[route] += in.called[route]
				expected[route] += in.requests * (ever - in.called[route]) / max(whole.requests-in.requests, 1)
			}
		}
	}
	rise := func(route uint16) float64 { return (got[route] + 1) / (expected[route] + 1) }
	const leastShare, sure = 0.1, 3
	for _, route := range slices.Sorted(maps.Keys(got)) {
		// Of two routes in trouble, the traffic moved to the one whose calls rose more.
		if more := got[route] - expected[route]; more > max(leastShare*all[route], sure*math.Sqrt(expected[route]+1)) && rise(route) > rise(p.route.index) {
			spills = append(spills, spill{&s.routes[route], more / all[route]})
		}
	}
	return spills
}

// addEffect finds what the traffic that a cause spilled did to a route. The effect takes the place of the route's spells in that time.
func (p *spell) addEffect(onto spill, until routing.Time) {
	r := onto.route
	first := r.spellAfter(p.from)
	end := first
	for ; end < len(r.spells) && r.spells[end].from <= until; end++ {
		if !r.spells[end].follows(p, until) {
			return // the route had trouble of its own
		}
	}
	effect := onto.excess429s(p.from, until)
	if effect.from > effect.to && first == end {
		effect = onto.onlyTrial(p.from, until)
	}
	for _, piece := range r.spells[first:end] {
		effect.from, effect.to, piece.cause = min(effect.from, piece.from), max(effect.to, piece.to), p
	}
	if effect.from > effect.to {
		return
	}
	effect.from, effect.cause = max(effect.from, p.from), p
	effect.name(1 - onto.share)
	p.effects, r.spells = append(p.effects, effect), slices.Replace(r.spells, first, end, effect)
}

// follows reports whether a spell can be put down to the traffic that another one spilled until a time.
func (p *spell) follows(cause *spell, until routing.Time) bool {
	switch within := min(p.to, until).Sub(max(p.from, cause.from)); {
	case p.cause != nil || len(p.effects) > 0:
		return false
	case p.length() < slack:
		return true
	case p.class == routing.RateLimit:
		return 2*within >= p.length()
	case p.kind == "outage" || p.kind == "validation": // a route that is only too busy still answers some, and answers them well
		return false
	}
	return p.from >= cause.from && max(cause.to.Sub(p.to), p.to.Sub(until)) <= max(slack, cause.length()/5)
}

// excess429s returns the time from a route's first 429 in a period to its last, if they were clearly more than
// its own traffic usually gets, and else an empty spell. The model marks none that a quota explains.
func (r spill) excess429s(from, to routing.Time) *spell {
	const leastShare, more, sure = 0.05, 1.5, 3
	var limited, expected float64
	calls, p := r.between(from, to), &spell{route: r.route, from: routing.Never}
	for _, c := range calls {
		if expected += (1 - r.share) * r.usual[hourOf(c.at)][routing.RateLimit]; c.class == routing.RateLimit {
			limited, p.from, p.to = limited+1, min(p.from, c.at), c.at
		}
	}
	if limited < max(leastShare*float64(len(calls)), more*expected, expected+sure*math.Sqrt(expected+1)) {
		p.from, p.to = routing.Never, 0
	}
	return p
}

// onlyTrial returns the time from a route's first failure in a period to its last, if it failed often and got most
// of its calls then, and else an empty spell. Such a fallback has no usual to be worse than, so no search finds it.
func (r spill) onlyTrial(from, to routing.Time) *spell {
	const leastShare, fewest = 0.2, 10
	calls, p, failed := r.between(from, to), &spell{route: r.route, from: routing.Never}, 0
	for _, c := range calls {
		if c.class != routing.Accepted {
			failed, p.from, p.to = failed+1, min(p.from, c.at), c.at
		}
	}
	if 2*len(calls) < len(r.calls) || failed < fewest || float64(failed) < leastShare*float64(len(calls)) {
		p.from, p.to = routing.Never, 0
	}
	return p
}
