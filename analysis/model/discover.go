package model

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// discoverStates fits a chain, finding out how many states the route has. It
// adds a state for each stretch of calls that the present ones explain badly,
// and drops each state that the calls can do without.
func discoverStates(t *timeline, calls []call) *chain {
	const rounds, firstEcho = 6, 0.1
	c := &chain{timeline: t, states: []chainState{{counts: t.countsOf(0, len(calls))}}}
	for class := range c.echo {
		if routing.Class(class).Failure() {
			c.echo[class] = firstEcho
		}
	}
	c.addFailingStates(calls)
	for round := range rounds {
		before := len(c.states)
		c.converge()
		c.prune()
		if round == rounds-1 || round > 0 && len(c.states) < before-2 || !c.addStates(calls) {
			break
		}
	}
	c.converge()
	c.putUsualFirst()
	return c
}

// addFailingStates starts with one state of errors and one of hangs. Outages of a
// few calls each are too short to stand out one by one, and are found this way.
func (c *chain) addFailingStates(calls []call) {
	var errors, hangs counts
	for _, id := range c.ids {
		if s := c.symbols[id]; s.cut {
			hangs.add(s, 1)
		} else if s.failed() && !requestFaultSet.Has(s.class) {
			errors.add(s, 1)
		}
	}
	const fewest, callsLong = 3, 5
	for _, seed := range []counts{errors, hangs} {
		if seed.total() >= fewest {
			meanGap := watched(c.covered, calls[0].at, calls[len(calls)-1].at).Seconds() / float64(len(calls))
			c.addState(seed, callsLong*meanGap)
		}
	}
	c.fitLaws()
}

func (c *chain) addState(seed counts, seconds float64) {
	leave := 1 / max(seconds, 1)
	const firstShare = 0.01
	c.states = append(c.states, chainState{counts: seed, leave: leave, enter: [2]float64{firstShare * leave, firstShare * leave}})
}

// converge improves the chain until it gains little.
func (c *chain) converge() {
	const most, settled = 12, 0.5 // rounds; gain in log-likelihood, and as much again for each 100,000 calls
	last := math.Inf(-1)
	for range most {
		fit := c.improve()
		if fit-last < settled*(1+float64(len(c.ids))/1e5) {
			return
		}
		last = fit
	}
}

// prune merges each state into its nearest if the likelihood falls by less than chance alone would have added.
func (c *chain) prune() {
	fit, pruned := c.filter(), false
	for k := len(c.states) - 1; k > 0; k-- {
		nearest, distance := 0, math.Inf(1)
		for j := range c.states {
			if d := contrast(&c.states[k].counts, &c.states[j].counts) - c.worthKeeping(k, j); j != k && d < distance {
				nearest, distance = j, d
			}
		}
		kept, gone, worth := slices.Clone(c.states), c.states[k], c.worthKeeping(k, nearest)
		into := &c.states[nearest]
		into.counts.merge(&gone.counts)
		if nearest > 0 {
			into.leave = (into.leave*into.seconds + gone.leave*gone.seconds + into.leave) / (into.seconds + gone.seconds + 1)
			into.enter[0], into.enter[1] = into.enter[0]+gone.enter[0], into.enter[1]+gone.enter[1]
		}
		into.seconds += gone.seconds
		c.states = slices.Delete(c.states, k, k+1)
		c.fitLaws()
		if merged := c.filter(); fit-merged < worth {
			fit, pruned = merged, true
		} else {
			c.states = kept
		}
	}
	if pruned {
		c.improve()
	}
}

// worthKeeping is the gain in log-likelihood that keeping two states apart must bring.
func (c *chain) worthKeeping(a, b int) float64 {
	const byChance = 4
	calls := min(c.states[a].counts.total(), c.states[b].counts.total())
	return byChance + perLogCalls*math.Log1p(calls) + slight*calls
}

// perLogCalls raises the bar for a state with the logarithm of a count, as the Bayesian information criterion does.
const perLogCalls = 1.5

// slight is a gain per call too small to matter, like that from a drift in speed of a fifth of its spread.
// A large log proves many such differences, and they would crowd out its incidents.
const slight = 0.02

// stretch is some consecutive calls of one state.
type stretch struct {
	counts
	from, to int
	gain     float64
}

// addStates seeds states from the stretches that differ most from their state, and reports whether there were any.
func (c *chain) addStates(calls []call) bool {
	const atOnce = 3
	var seeds []stretch
	found := c.oddStretches()
	slices.SortStableFunc(found, func(a, b stretch) int { return cmp.Compare(b.gain, a.gain) })
	for _, s := range found {
		if len(seeds) == atOnce || len(c.states) == maxStates {
			break
		}
		if !slices.ContainsFunc(seeds, func(seed stretch) bool {
			return s.from < seed.to && seed.from < s.to || contrast(&s.counts, &seed.counts) < s.gain/2
		}) {
			seeds = append(seeds, s)
			c.addState(s.counts, min(calls[s.to-1].at.Sub(calls[s.from].at), time.Hour).Seconds())
		}
	}
	c.fitLaws()
	return len(seeds) > 0
}

// oddStretches tests stretches of 16, 32, 64 … calls against the rest of their state.
func (c *chain) oddStretches() (found []stretch) {
	const shortest, byChance = 16, 12 // calls; gain in log-likelihood
	fits := make([]float64, len(c.states))
	for k := range fits {
		fits[k] = c.states[k].counts.bestFit()
	}
	test := func(k uint8, s *stretch) {
		both, n := c.states[k].counts, s.total()
		both.merge(&s.counts)
		// Among many stretches one will look odd, so the bar rises with their number.
		s.gain = s.bestFit() + fits[k] - both.bestFit() - byChance - perLogCalls*math.Log(1+both.total()/max(n, 1)) - 2*slight*n
		if s.gain > 0 {
			found = append(found, *s)
		}
	}
	// Each state's stack holds stretches of falling length, which merge like the digits of a binary counter.
	open, stacks := make([]stretch, len(c.states)), make([][]stretch, len(c.states))
	for i, step := range c.steps {
		k := c.likeliest[i]
		s := &open[k]
		if s.to == 0 {
			s.from = int(step.from)
		}
		for _, t := range c.tallies[step.talliesFrom:step.talliesTo] {
			s.add(c.symbols[t.symbol], float64(t.n))
			s.to = int(step.to)
		}
		if s.total() < shortest {
			continue
		}
		for test(k, s); len(stacks[k]) > 0 && stacks[k][len(stacks[k])-1].total() < 1.5*s.total(); test(k, s) {
			top := &stacks[k][len(stacks[k])-1]
			s.merge(&top.counts)
			s.from, stacks[k] = top.from, stacks[k][:len(stacks[k])-1]
		}
		stacks[k], *s = append(stacks[k], *s), stretch{}
	}
	return found
}

// putUsualFirst makes the state that lasts longest the one that the others return to.
func (c *chain) putUsualFirst() {
	longest := 0
	for k := range c.states {
		if c.states[k].seconds > c.states[longest].seconds {
			longest = k
		}
	}
	if longest != 0 {
		a, b := &c.states[0], &c.states[longest]
		a.counts, b.counts = b.counts, a.counts
		c.fitLaws()
		c.converge()
	}
	c.filter()
	c.smooth()
}
