package model

import (
	"math"

	"github.com/hindcast/hindcast/routing"
)

// maxStates bounds how many states a route is given. The data decides how many it needs.
const maxStates = 12

// chain is a hidden Markov model of a route in continuous time. State 0 is the
// usual one; each other state starts from it and returns to it at its own rates.
type chain struct {
	*timeline
	states []chainState
	// echo is, by class, the chance that a retry fails as the call before it did, whatever the state.
	echo [routing.NumClasses]float64
	// echoed and unechoed are the retries that the estimate rests on.
	echoed, unechoed [routing.NumClasses]float64

	chances, logChances []vector  // by symbol
	forward             []float32 // by step and state: the state given the calls so far
	likeliest           []uint8   // by step: the state given all calls
	certain             []bool    // by step
	trials              []trials  // by step
}

type vector = [maxStates]float64

type chainState struct {
	law    *law
	counts counts
	// enter is how often it starts, per second, while the busier routes are well and while they are not.
	enter [2]float64
	// leave is how often it ends, per second.
	leave   float64
	seconds float64
}

func index(b bool) int {
	if b {
		return 1
	}
	return 0
}

// move is the transition into a step: each state stays with its own chance, and
// otherwise the route is found in a state drawn from land.
type move struct {
	stay, land vector
	seconds    float64
}

// moveTo fills in the transition into step i. The first step has no past, so it gets the long-run shares.
func (c *chain) moveTo(i int, m *move) {
	const longAgo = 1e9
	s := &c.steps[i]
	if m.seconds = longAgo; i > 0 {
		m.seconds = float64(s.seconds)
	}
	total := 1.0
	for k := 1; k < len(c.states); k++ {
		x := c.states[k].leave * m.seconds
		m.stay[k] = 1 / (1 + x*(1+x/2)) // close to exp(-x), and much cheaper
		m.land[k] = c.states[k].enter[index(s.stressed)] * m.seconds * (1 + x/2) * m.stay[k]
		total += m.land[k]
	}
	m.land[0] = 1 / total
	for k := 1; k < len(c.states); k++ {
		m.land[k] *= m.land[0]
	}
}

// tabulate works out each symbol's chance in each state.
func (c *chain) tabulate() {
	c.chances, c.logChances = make([]vector, len(c.symbols)), make([]vector, len(c.symbols))
	for id, s := range c.symbols {
		for k := range c.states {
			p := c.states[k].law.chance(s) * (1 - c.echo[s.after])
			if s.repeats() {
				p += c.echo[s.after]
			}
			c.chances[id][k], c.logChances[id][k] = p, math.Log(p)
		}
	}
}

// likelihood returns the chance of a step's calls in each state, divided by exp(shift).
func (c *chain) likelihood(s *step, scratch *vector) (chances *vector, shift float64) {
	if s.to-s.from == 1 {
		return &c.chances[c.ids[s.from]], 0
	}
	sums := scratch[:len(c.states)]
	clear(sums)
	for _, t := range c.tallies[s.talliesFrom:s.talliesTo] {
		for k, logChance := range c.logChances[t.symbol][:len(sums)] {
			sums[k] += float64(t.n) * logChance
		}
	}
	shift = sums[0]
	for _, sum := range sums {
		shift = max(shift, sum)
	}
	const negligible = -30
	for k, sum := range sums {
		if sums[k] = math.Exp(negligible); sum-shift > negligible {
			sums[k] = math.Exp(sum - shift)
		}
	}
	return scratch, shift
}

// filter runs forwards through the steps and returns the log-likelihood of all the calls.
func (c *chain) filter() (fit float64) {
	c.tabulate()
	n := len(c.states)
	if cap(c.forward) < n*len(c.steps) {
		c.forward = make([]float32, n*len(c.steps))
	}
	c.forward = c.forward[:n*len(c.steps)]
	var m move
	var scratch vector
	belief, product := vector{1}, 1.0
	for i := range c.steps {
		c.moveTo(i, &m)
		chances, shift := c.likelihood(&c.steps[i], &scratch)
		moving, total := 0.0, 0.0
		for k := range n {
			moving += belief[k] * (1 - m.stay[k])
		}
		for k := range n {
			belief[k] = (belief[k]*m.stay[k] + moving*m.land[k]) * chances[k]
			total += belief[k]
		}
		const tiny = 1e-30 // kept clear of underflow, so that any state can come back
		scale, stored := 1/total, c.forward[i*n:][:n]
		for k := range stored {
			belief[k] = belief[k]*scale + tiny
			stored[k] = float32(belief[k])
		}
		if fit, product = fit+shift, product*total; product < 1e-200 {
			fit, product = fit+math.Log(product), 1
		}
	}
	return fit + math.Log(product)
}

// flows is what the route is expected to have done, given all the calls.
type flows struct {
	bySymbol              []vector
	entries, chancesToGo  [2]vector // by context
	exits, atRisk, stayed vector
}

// smooth runs backwards through the steps. filter must have run.
func (c *chain) smooth() *flows {
	n := len(c.states)
	f := &flows{bySymbol: make([]vector, len(c.symbols))}
	c.likeliest, c.certain = make([]uint8, len(c.steps)), make([]bool, len(c.steps))
	var m move
	var scratch, ahead, future vector
	for k := range n {
		future[k] = 1
	}
	for i := len(c.steps) - 1; i > 0; i-- {
		s := &c.steps[i]
		c.moveTo(i, &m)
		chances, _ := c.likelihood(s, &scratch)
		before := c.forward[(i-1)*n:][:n]
		var moving, landing, total float64
		for k, p := range before {
			ahead[k] = chances[k] * future[k]
			moving += float64(p) * (1 - m.stay[k])
			landing += m.land[k] * ahead[k]
			total += float64(p) * m.stay[k] * ahead[k]
		}
		scale := 1 / (total + moving*landing)
		context, best := index(s.stressed), 0.0
		calm := moving * m.land[0] * ahead[0] * scale
		for k, p := range before {
			stayed, left := float64(p)*m.stay[k]*ahead[k]*scale, float64(p)*(1-m.stay[k])*landing*scale
			landed := moving * m.land[k] * ahead[k] * scale
			if k > 0 {
				leave := c.states[k].leave
				f.entries[context][k] += landed
				f.chancesToGo[context][k] += calm * (1 - m.stay[k]) / leave
				f.exits[k] += left
				f.atRisk[k] += (stayed + left/(2+leave*m.seconds)) * m.seconds
			}
			here := stayed + landed
			f.stayed[k] += here * m.seconds
			if here > 1e-6 {
				for _, t := range c.tallies[s.talliesFrom:s.talliesTo] {
					f.bySymbol[t.symbol][k] += here * float64(t.n)
				}
			}
			if here > best {
				best, c.likeliest[i] = here, uint8(k)
			}
			future[k] = (m.stay[k]*ahead[k] + (1-m.stay[k])*landing) * scale
		}
		const certainty = 0.9995 // a step as sure as this need not be drawn
		c.certain[i] = best > certainty
	}
	c.likeliest[0] = c.likeliest[1]
	return f
}

// improve is one round of expectation-maximisation.
func (c *chain) improve() (fit float64) {
	fit = c.filter()
	f := c.smooth()
	for k, counts := range c.countsBy(f.bySymbol) {
		c.states[k].counts, c.states[k].seconds = counts, f.stayed[k]
	}
	for class := range c.echo {
		c.echo[class] = c.echoed[class] / (c.echoed[class] + c.unechoed[class] + 1)
	}
	c.fitLaws()
	for k := 1; k < len(c.states); k++ {
		// Priors: one short stay as long as now thought, and a share of the time of about 1%.
		const priorExits, fastest, priorEntries, priorStays = 0.3, 2, 0.05, 5
		s := &c.states[k]
		s.leave = min((f.exits[k]+priorExits)/(f.atRisk[k]+priorExits/s.leave), fastest)
		for context := range s.enter {
			s.enter[context] = (f.entries[context][k] + priorEntries) / (f.chancesToGo[context][k] + priorStays/s.leave)
		}
	}
	return fit
}

// countsBy sums up each state's calls, setting aside the failures that were only echoes.
func (c *chain) countsBy(bySymbol []vector) []counts {
	all := make([]counts, len(c.states))
	c.echoed, c.unechoed = [routing.NumClasses]float64{}, [routing.NumClasses]float64{}
	for id, s := range c.symbols {
		for k := range all {
			n := bySymbol[id][k]
			if s.repeats() {
				echoes := n * c.echo[s.after] / c.chances[id][k]
				c.echoed[s.after] += echoes
				n -= echoes
			}
			if !s.first() {
				c.unechoed[s.after] += n
			}
			all[k].add(s, n)
		}
	}
	return all
}

func (c *chain) fitLaws() {
	// The priors weigh less than one call: enough that nothing is impossible in any state.
	const ofNothing, ofUsual = 0.2, 0.5
	usual := lawOf(&c.states[0].counts, evenLaw(), ofNothing)
	c.states[0].law = usual
	for k := 1; k < len(c.states); k++ {
		c.states[k].law = lawOf(&c.states[k].counts, usual, ofUsual)
	}
}
