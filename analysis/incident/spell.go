package incident

import (
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// spell is a period in which a route was worse than usual. It runs from the start of its first bad call to that of its last.
type spell struct {
	route    *route
	from, to routing.Time
	// evidence is the logarithm of how much likelier its calls are as a spell than as luck.
	evidence float64

	kind     string
	class    routing.Class
	slowdown float64

	// A spell has a cause, or may have effects.
	cause   *spell
	effects []*spell
	// requests are those that are charged to it, in order.
	requests []uint32
	harm     Harm
}

func (p *spell) length() time.Duration { return p.to.Sub(p.from) }

// findSpells grows each route's seeds into spells, the largest first, so that it takes in the pieces around it.
func (s *search) findSpells(marked []model.Incident) (spells []*spell) {
	byRoute := map[string][]model.Incident{}
	for _, in := range marked {
		byRoute[in.Route] = append(byRoute[in.Route], in)
	}
	for i := range s.routes {
		r := &s.routes[i]
		for _, seed := range r.seeds(byRoute[s.Trace.Routes[i]], s.daily) {
			r.addSpell(seed)
		}
		for _, p := range r.spells {
			p.name(1)
		}
		spells = append(spells, r.spells...)
	}
	return spells
}

// run is some calls in a row, as places in a list, with their evidence.
type run struct {
	first, end int
	evidence   float64
}

// addSpell grows a seed in the room between the route's other spells, unless one of them holds it.
func (r *route) addSpell(seed run) {
	if seed.first == seed.end {
		return
	}
	from, middle, to := r.calls[seed.first].at, r.calls[(seed.first+seed.end)/2].at, r.calls[seed.end-1].at
	if r.spellAt(middle) != nil {
		return
	}
	place, room := r.spellAfter(middle), *r
	if place < len(r.spells) {
		room.calls = room.calls[:room.indexAt(r.spells[place].from)]
	}
	if place > 0 {
		room.calls = room.calls[room.indexAt(r.spells[place-1].to+1):]
	}
	found := room.grow(run{first: room.indexAt(from), end: room.indexAt(to + 1)})
	if found.end-found.first < FewestCallers {
		return
	}
	// Seeds come largest first, and only a large spell repays the search for a ramp.
	const mostRamps = 20
	if len(r.spells) < mostRamps {
		found = room.withRamps(found)
	}
	p := &spell{route: r, from: room.calls[found.first].at, to: room.calls[found.end-1].at, evidence: found.evidence}
	r.spells = slices.Insert(r.spells, place, p)
}

// grow fits a signature to a run and the run to the signature, in turn. A seed
// may be just the worst moment of a spell, so shallower depths are tried too.
func (r *route) grow(seed run) run {
	const rounds = 5
	for round := 0; round < rounds && seed.first < seed.end; round++ {
		s, best := r.signatureOf(r.calls[seed.first:seed.end], r.centre), run{}
		for _, depth := range []float64{1, 0.5, 0.25} {
			w := r.strictWitness(s, depth, hourOf(r.calls[seed.first].at))
			if found := w.widen(w.likeliestIn(seed)); found.evidence > best.evidence {
				best = found
			}
		}
		if best.evidence == 0 || best.first == seed.first && best.end == seed.end {
			return best
		}
		seed = best
	}
	return seed
}

// likeliestIn returns the part of a run with the most evidence.
func (w *witness) likeliestIn(whole run) (best run) {
	part := run{first: whole.first}
	for i := whole.first; i < whole.end; i++ {
		if part.evidence <= 0 {
			part = run{first: i}
		}
		if part.end, part.evidence = i+1, part.evidence+w.weigh(&w.calls[i]); part.evidence > best.evidence {
			best = part
		}
	}
	return best
}

// widen moves both ends of a run out as far as that adds evidence.
func (w *witness) widen(core run) run {
	if core.evidence == 0 {
		return core
	}
	first, before := w.reach(core.first, -1)
	last, after := w.reach(core.end-1, +1)
	return run{first, last + 1, core.evidence + before + after}
}

// A spell is over once the route's calls have spoken against it with this much evidence and for a lull, or at a long silence.
const clearlyWell, lull, silence = 10, 2 * time.Minute, 30 * time.Minute

// reach walks from a call in one direction, and returns where the evidence peaked.
func (w *witness) reach(from, step int) (edge int, gain float64) {
	edge = from
	apart := func(i, j int) time.Duration { return w.calls[i].at.Sub(w.calls[j].at).Abs() }
	for i, sum := from+step, 0.0; i >= 0 && i < len(w.calls) && apart(i, i-step) < silence; i += step {
		if sum += w.weigh(&w.calls[i]); sum > gain {
			edge, gain = i, sum
		} else if gain-sum > clearlyWell && apart(i, edge) > lull {
			break
		}
	}
	return edge, gain
}

// name gives a spell its kind, by the failures that it had above the usual. own is the share of its calls that no other route spilled.
func (p *spell) name(own float64) {
	calls, usual := p.route.between(p.from, p.to), &p.route.usual[hourOf(p.from)]
	var excess shares
	for _, c := range calls {
		excess[c.class] += 1 / float64(len(calls))
	}
	failed := 0.0
	for class := 1; class < len(excess); class++ {
		excess[class] = (excess[class] - own*usual[class]) / max(1-own*usual[class], usual[routing.Accepted])
		failed += max(excess[class], 0)
	}
	median, _ := medianSlow(calls)
	p.class, p.slowdown = routing.Class(1+slices.Index(excess[1:], slices.Max(excess[1:]))), math.Exp(median-p.route.centre)
	p.kind = model.IncidentKind(p.class, failed, p.slowdown)
}

// failedShare returns the share of the route's attempts in a spell that failed, retries included.
func (s *search) failedShare(p *spell) float64 {
	var failed, all float64
	for i, a := range s.attempts(p.from, p.to) {
		if a.Route == p.route.index {
			if all += s.weight(i); a.Class != routing.Accepted {
				failed += s.weight(i)
			}
		}
	}
	return failed / all
}

// calledIn reports whether a request called a spell's route during it.
func (s *search) calledIn(request int, p *spell) bool {
	return slices.ContainsFunc(s.Trace.AttemptsOf(request), func(a model.Attempt) bool {
		at := s.startOf(request, &a)
		return a.Route == p.route.index && p.from <= at && at <= p.to
	})
}
