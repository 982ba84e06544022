package incident

import (
	"math"

	"github.com/hindcast/hindcast/routing"
)

// signature is how a route's calls went during a spell.
type signature struct {
	shares
	// slowdown multiplies the latency of an answer. It is 1 unless they were clearly slower.
	slowdown float64
	// centre is the slowness of an answer outside the spell.
	centre float64
}

func (r *route) signatureOf(calls []call, centre float64) signature {
	const priorCalls, noticeable, sure = 1, 1.25, 3
	s := signature{slowdown: 1, centre: centre}
	for _, c := range calls {
		s.shares[c.class] += 1 / float64(len(calls)+priorCalls)
	}
	median, answers := medianSlow(calls)
	if shift := median - centre; shift > max(math.Log(noticeable), sure*r.spread/math.Sqrt(float64(answers))) {
		s.slowdown = math.Exp(shift)
	}
	return s
}

// witness weighs calls as evidence of a spell, at a depth from 0 (as usual) to 1 (as its signature) and beyond.
type witness struct {
	*route
	signature
	depth, shift float64
	// ofClass is the evidence of each class at one hour of the day.
	ofClass shares
	hour    int
}

func (r *route) witness(s signature, depth float64) *witness {
	return &witness{route: r, signature: s, depth: depth, shift: math.Log(1 + depth*(s.slowdown-1)), hour: -1}
}

// strictWitness is one that asks for an incident's worth of trouble. A route's failures and
// its pace wander by a little for hours, which must not join a spell or pass for one.
func (r *route) strictWitness(s signature, depth float64, hour int) *witness {
	const leastFailed, leastSlowdown = 0.15, 1.5
	w := r.witness(s, depth)
	if w.shift > 0 {
		w.shift = max(w.shift, math.Log(leastSlowdown))
		return w
	}
	failed := 0.0
	for class := 1; class < len(s.shares); class++ {
		failed += max(s.shares[class]-r.usual[hour][class], 0)
	}
	if failed > 0 {
		w.depth = max(depth, leastFailed/failed)
	}
	return w
}

// weigh returns the logarithm of how much likelier a call is in the spell than outside it.
func (w *witness) weigh(c *call) float64 {
	if hour := hourOf(c.at); hour != w.hour {
		w.turnTo(hour)
	}
	evidence := w.ofClass[c.class]
	if w.shift > 0 && c.answered() {
		slow := float64(c.slow) - w.signature.centre
		evidence += huber(slow/w.spread) - huber((slow-w.shift)/w.spread)
	}
	return evidence
}

func (w *witness) turnTo(hour int) {
	usual := &w.usual[hour]
	var during shares
	for class := routing.Accepted + 1; int(class) < len(during); class++ {
		during[class] = min(usual[class]+w.depth*max(w.shares[class]-usual[class], 0), 1)
	}
	during.acceptRest()
	for class := range during {
		w.ofClass[class] = math.Log(during[class] / usual[class])
	}
	w.hour = hour
}

// huber is half a square that goes on as a line, so that one stalled answer weighs little.
func huber(x float64) float64 {
	const bend = 1.5
	if x = math.Abs(x); x > bend {
		return bend * (x - bend/2)
	}
	return x * x / 2
}
