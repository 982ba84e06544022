package model

import (
	"math"

	"github.com/hindcast/hindcast/routing"
)

// speedEdges split attempts by how slow they were for their size, in standard deviations.
var speedEdges = [...]float64{-2, -1, -1.0 / 3, 1.0 / 3, 1, 2, 3, 4.5, 7, 11}

const speeds = len(speedEdges) + 1

// Two classes that no provider returns stand for partial knowledge.
const (
	// ranSomehow: the provider worked on it, and its verdict is unknown or says nothing of the route.
	ranSomehow = routing.Cancelled
	// saysNothing: it repeated a fault of the request's own.
	saysNothing = routing.Skipped
)

// requestFaults are the classes that mostly follow the request, not the route, in the order that they strike.
var requestFaults = [...]routing.Class{routing.InvalidRequest, routing.Incompatible, routing.Refusal, routing.Validation}

var requestFaultSet = routing.SetOf(requestFaults[:]...)

// symbol is what one call tells of its route's state.
type symbol struct {
	class routing.Class
	speed int8 // -1 when it did not run; for a cut call, the least that it could be
	cut   bool
	// after is how the request's previous call to the route failed, or Accepted.
	after routing.Class
}

// first reports whether the call was no retry.
func (s symbol) first() bool { return s.after == routing.Accepted }

// repeats reports whether the call failed just as the one before it did.
func (s symbol) repeats() bool {
	return !s.first() && (s.class == s.after || s.cut && s.after == routing.Timeout)
}

func (s symbol) failed() bool { return s.cut || s.speed < 0 && s.class != saysNothing }

// alphabet numbers the symbols that occur.
type alphabet struct {
	symbols []symbol
	ids     [routing.NumClasses][speeds + 1][2][routing.NumClasses]uint16 // id + 1
}

func (a *alphabet) id(s symbol) uint16 {
	id := &a.ids[s.class][s.speed+1][index(s.cut)][s.after]
	if *id == 0 {
		a.symbols = append(a.symbols, s)
		*id = uint16(len(a.symbols))
	}
	return *id - 1
}

// symbolsOf reads a route's calls against its scale.
func (m *Model) symbolsOf(r *route) ([]symbol, []uint16) {
	const leastSD = 0.1 // a steadier route's small drifts are not worth a state
	var edges [len(speedEdges)]float64
	for i, sds := range speedEdges {
		edges[i] = math.Exp(sds * max(r.scale.sd, leastSD))
	}
	names, ids := new(alphabet), make([]uint16, len(r.calls))
	for i, c := range r.calls {
		a := &m.trace.Attempts[c.attempt]
		s := symbol{class: a.Class, speed: -1, cut: a.cut()}
		if a.ran() {
			x := m.sampleOf(c)
			ratio := x.least(r) / r.expected(x)
			s.speed = 0
			for _, edge := range edges {
				if ratio > edge {
					s.speed++
				}
			}
		}
		faulty := false
		first, before := m.earlier(c)
		for j, b := range before {
			faulty = faulty || requestFaultSet.Has(b.Class)
			if b.Route == a.Route && !m.notes[first+uint32(j)].refused {
				if s.after = b.Class; !b.Class.Failure() || requestFaultSet.Has(b.Class) {
					s.after = routing.Accepted
				}
			}
		}
		switch {
		case s.cut, faulty && a.ran():
			s.class = ranSomehow
		case faulty && requestFaultSet.Has(a.Class):
			s.class = saysNothing
		}
		ids[i] = names.id(s)
	}
	return names.symbols, ids
}

// counts sums up some calls.
type counts struct {
	class      [routing.NumClasses]float64
	ended, cut [speeds]float64
}

func (c *counts) add(s symbol, n float64) {
	c.class[s.class] += n
	if s.cut {
		c.cut[s.speed] += n
	} else if s.speed >= 0 {
		c.ended[s.speed] += n
	}
}

func (c *counts) merge(other *counts) {
	for i, n := range other.class {
		c.class[i] += n
	}
	for i := range speeds {
		c.ended[i] += other.ended[i]
		c.cut[i] += other.cut[i]
	}
}

func (c *counts) total() (n float64) {
	for _, count := range c.class[:saysNothing] {
		n += count
	}
	return n
}

// verdicts counts the answers whose class is known.
func (c *counts) verdicts() float64 {
	return c.class[routing.Accepted] + c.class[routing.Validation] + c.class[routing.Refusal]
}

// bestFit returns the log-likelihood of the counts under their own shares.
func (c *counts) bestFit() (fit float64) {
	total, verdicts := c.total(), c.verdicts()
	for class, n := range c.class[:ranSomehow] {
		if routing.Class(class).Answered() {
			fit += xLogShare(n, verdicts)
		} else {
			fit += xLogShare(n, total)
		}
	}
	fit += xLogShare(verdicts+c.class[ranSomehow], total)
	beyond := c.ended[speeds-1] + c.cut[speeds-1]
	for i := speeds - 2; i >= 0; i-- {
		fit += xLogShare(c.ended[i], c.ended[i]+beyond) + xLogShare(beyond, c.ended[i]+beyond)
		beyond += c.ended[i] + c.cut[i]
	}
	return fit
}

// contrast returns how much log-likelihood is lost by treating a and b as alike.
func contrast(a, b *counts) float64 {
	both := *a
	both.merge(b)
	return a.bestFit() + b.bestFit() - both.bestFit()
}

// law is how calls go in one state.
type law struct {
	class [routing.NumClasses]float64
	// reach is the chance that a call which runs is at least so slow.
	reach [speeds + 1]float64
}

// evenLaw assumes nothing.
func evenLaw() *law {
	l := new(law)
	for class := range ranSomehow {
		l.class[class] = 1 / float64(ranSomehow)
	}
	l.class[ranSomehow], l.class[saysNothing] = 3/float64(ranSomehow), 1
	for i := range speeds {
		l.reach[i] = 1 - float64(i)/float64(speeds)
	}
	return l
}

// lawOf estimates a law, adding weight made-up calls that follow like.
func lawOf(c *counts, like *law, weight float64) *law {
	l := new(law)
	total, verdicts := c.total()+weight, c.verdicts()+weight*like.class[ranSomehow]
	l.class[ranSomehow], l.class[saysNothing] = (verdicts+c.class[ranSomehow])/total, 1
	for class, n := range c.class[:ranSomehow] {
		if n += weight * like.class[class]; routing.Class(class).Answered() {
			l.class[class] = l.class[ranSomehow] * n / verdicts
		} else {
			l.class[class] = n / total
		}
	}
	var beyond [speeds]float64
	for i := speeds - 2; i >= 0; i-- {
		beyond[i] = beyond[i+1] + c.ended[i+1] + c.cut[i+1]
	}
	l.reach[0] = 1
	for i := range speeds - 1 {
		l.reach[i+1] = l.reach[i] * (beyond[i] + weight*like.reach[i+1]) / (beyond[i] + c.ended[i] + weight*like.reach[i])
	}
	return l
}

// chance returns the probability of a symbol, leaving echoes aside.
func (l *law) chance(s symbol) float64 {
	p := l.class[s.class]
	if s.cut {
		p *= l.reach[s.speed]
	} else if s.speed >= 0 {
		p *= l.reach[s.speed] - l.reach[s.speed+1]
	}
	const floor = 1e-9 // no one call rules a state out
	return max(p, floor)
}
