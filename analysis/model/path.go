package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// path is one history of a route's state: states[i] holds from starts[i] to the next start.
type path struct {
	starts []routing.Time
	states []uint8
	// seen counts the logged calls of each stay.
	seen []trials
}

// enter adds a change of state. It cannot come before the last one.
func (p *path) enter(at routing.Time, state uint8) {
	if last := len(p.states) - 1; last < 0 {
		p.starts, p.states, p.seen = []routing.Time{math.MinInt64}, []uint8{state}, []trials{{}}
	} else if p.states[last] != state {
		p.starts, p.states, p.seen = append(p.starts, max(at, p.starts[last])), append(p.states, state), append(p.seen, trials{})
	}
}

// cursor reads a path. Replays ask about nearly the same time again and again, so it keeps its place.
type cursor struct {
	*path
	span
	state uint8
	stay  int // its index in the path
}

func (c *cursor) at(t routing.Time) uint8 {
	if t < c.from || t >= c.to {
		c.seek(t)
	}
	return c.state
}

func (c *cursor) seek(t routing.Time) {
	next, _ := slices.BinarySearch(c.starts, t+1)
	c.span, c.state, c.stay = span{c.starts[next-1], math.MaxInt64}, c.states[next-1], next-1
	if next < len(c.starts) {
		c.to = c.starts[next]
	}
}

// drawLabels draws each step's state, given all the calls, and whether the route stayed in it since the step before.
func (c *chain) drawLabels(rng *rand.Rand) (labels []uint8, stayed []bool) {
	n, last := len(c.states), len(c.steps)-1
	labels, stayed = make([]uint8, len(c.steps)), make([]bool, len(c.steps))
	var weights vector
	for k := range n {
		weights[k] = float64(c.forward[last*n+k])
	}
	labels[last] = choose(rng, weights[:n])
	var m move
	for i := last; i > 0; i-- {
		next := labels[i]
		if c.certain[i-1] && c.likeliest[i-1] == next && c.gapBefore(i) < shortGap {
			labels[i-1], stayed[i] = next, true
			continue
		}
		c.moveTo(i, &m)
		for k, p := range c.forward[(i-1)*n:][:n] {
			weights[k] = float64(p) * (1 - m.stay[k]) * m.land[next]
		}
		staying := float64(c.forward[(i-1)*n+int(next)]) * m.stay[next]
		weights[next] += staying
		labels[i-1] = choose(rng, weights[:n])
		stayed[i] = labels[i-1] == next && rng.Float64()*weights[next] < staying
	}
	return labels, stayed
}

// shortGap is too short to hide a change of state that would matter.
const shortGap = 2 * time.Second

func (c *chain) gapBefore(i int) time.Duration { return c.steps[i].first.Sub(c.steps[i-1].last) }

func choose(rng *rand.Rand, weights []float64) uint8 {
	total := 0.0
	for _, w := range weights {
		total += w
	}
	point := rng.Float64() * total
	for k, w := range weights {
		if point -= w; point < 0 {
			return uint8(k)
		}
	}
	return 0
}

// drawPath draws a whole history. Where no call was made, as behind an open
// breaker, the route may have recovered at any moment, or failed unseen.
func (c *chain) drawPath(rng *rand.Rand) *path {
	labels, stayed := c.drawLabels(rng)
	leaving := c.drawLeaving(rng, labels, stayed)
	// The same chain, but for the rates that were drawn.
	drawn := &chain{timeline: c.timeline, states: slices.Clone(c.states)}
	for k := range drawn.states {
		drawn.states[k].leave = leaving[k]
	}
	p := new(path)
	p.enter(0, labels[0])
	for i := 1; i < len(c.steps); i++ {
		if !stayed[i] {
			drawn.crossGap(p, rng, i, labels[i-1], labels[i])
		}
		seen := &p.seen[len(p.seen)-1]
		seen.failed, seen.all = seen.failed+c.trials[i].failed, seen.all+c.trials[i].all
	}
	// Retries of the last requests run past the log's end.
	if end := len(labels) - 1; labels[end] != 0 {
		p.enter(c.steps[end].last.Add(1+shorterThan(rng, leaving[labels[end]], routing.MaxDuration)), 0)
	}
	return p
}

// crossGap adds what happened between step i and the one before it.
func (c *chain) crossGap(p *path, rng *rand.Rand, i int, before, after uint8) {
	s := &c.steps[i]
	// A call's own moment keeps the state that it was seen in.
	calm := span{c.steps[i-1].last + 1, s.first}
	gap := calm.to.Sub(calm.from)
	if before != 0 {
		calm.from = calm.from.Add(shorterThan(rng, c.states[before].leave, gap))
	}
	if after != 0 {
		calm.to = calm.to.Add(-shorterThan(rng, c.states[after].leave, gap))
	}
	if calm.from < calm.to {
		p.enter(calm.from, 0)
		c.addUnseen(p, rng, calm, s.stressed)
	}
	p.enter(calm.to, after)
}

// addUnseen adds the spells that may have come and gone between two calls.
func (c *chain) addUnseen(p *path, rng *rand.Rand, calm span, stressed bool) {
	var rates vector
	total := 0.0
	for k := 1; k < len(c.states); k++ {
		rates[k] = c.states[k].enter[index(stressed)]
		total += rates[k]
	}
	const most = 1000 // a gap of weeks says nothing of a route that flickers by the second
	at := calm.from
	for range most {
		wait := rng.ExpFloat64() / total
		if wait >= calm.to.Sub(at).Seconds() {
			return
		}
		at = at.Add(seconds(wait))
		k := choose(rng, rates[:len(c.states)])
		// A spell that reached the next call would have been seen.
		if length := rng.ExpFloat64() / c.states[k].leave; length < calm.to.Sub(at).Seconds() {
			p.enter(at, k)
			at = at.Add(seconds(length))
			p.enter(at, 0)
		}
	}
}

// shorterThan draws a time that ends at the given rate per second, given that it ends within limit.
func shorterThan(rng *rand.Rand, rate float64, limit time.Duration) time.Duration {
	return seconds(-math.Log1p(rng.Float64()*math.Expm1(-rate*max(limit, 0).Seconds())) / rate)
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// likeliestPath changes state midway between calls.
func (c *chain) likeliestPath() *path {
	p := new(path)
	p.enter(0, c.likeliest[0])
	for i := 1; i < len(c.steps); i++ {
		p.enter(c.steps[i].first.Add(-c.gapBefore(i)/2), c.likeliest[i])
	}
	return p
}
