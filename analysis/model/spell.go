package model

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// A spell is one stay in a state other than the usual one. Spells of one state are alike, but not the same.

// drawLeaving draws the rate at which each state ends, given the steps' labels. Behind a breaker
// the log shows only that an outage ended somewhere in a long gap, and many rates fit that equally.
func (c *chain) drawLeaving(rng *rand.Rand, labels []uint8, stayed []bool) (rates vector) {
	var lasted vector
	var gaps [maxStates][]float64
	for i := 1; i < len(c.steps); i++ {
		k, s, before := labels[i-1], &c.steps[i], &c.steps[i-1]
		if k == 0 {
			continue
		}
		if stayed[i] {
			lasted[k] += s.last.Sub(before.last).Seconds()
		} else {
			gaps[k] = append(gaps[k], max(c.gapBefore(i).Seconds(), instant.Seconds()))
		}
	}
	// Before the log has its say, a spell lasts about a minute, give or take a factor of ten or twenty.
	const usualSeconds, spread, grid, reach, some = 60, 2.5, 41, 4.0, 100
	for k := 1; k < len(c.states); k++ {
		exits, sample := float64(len(gaps[k])), thin(gaps[k], some)
		step := 2 * reach / math.Sqrt(1+exits/10) / (grid - 1)
		rateAt := func(place float64) float64 { return c.states[k].leave * math.Exp((place-(grid-1)/2)*step) }
		var fits [grid]float64
		for i := range fits {
			rate := rateAt(float64(i))
			z := math.Log(rate*usualSeconds) / spread
			fits[i] = -z*z/2 - rate*lasted[k]
			for _, gap := range sample {
				fits[i] += math.Log(-math.Expm1(-rate*gap)) * exits / float64(len(sample))
			}
		}
		best := floats.Max(fits[:])
		for i := range fits {
			fits[i] = math.Exp(fits[i] - best)
		}
		rates[k] = rateAt(float64(choose(rng, fits[:])) + rng.Float64() - 0.5)
	}
	return rates
}

// trials counts the calls of a step or a spell that tell how often the route was failing.
type trials struct{ failed, all float32 }

// countTrials keeps each step's trials. Retries are left out, since they may be echoes.
// Calls are weighted, because a sampled log may keep every failure and few successes.
func (c *chain) countTrials(weightOf func(call int) float64) {
	c.trials = make([]trials, len(c.steps))
	for i, s := range c.steps {
		for j := int(s.from); j < int(s.to); j++ {
			if x := &c.symbols[c.ids[j]]; x.first() && x.class != saysNothing {
				n := float32(weightOf(j))
				c.trials[i].all += n
				c.trials[i].failed += n * float32(index(x.speed < 0 && !requestFaultSet.Has(x.class)))
			}
		}
	}
}

// drawFailing draws how often one spell fails calls, where its state does so at a given rate.
func (t trials) drawFailing(rng *rand.Rand, state float64) float64 {
	const stateWeight = 25 // calls
	return beta(rng, float64(t.failed)+stateWeight*state, float64(t.all-t.failed)+stateWeight*(1-state))
}
