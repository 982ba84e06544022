package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hindcast/hindcast/routing"
)

// The log gives no answer's length for an attempt that was cut or lost, and no size
// for a request that was never answered. Each gets one guess, drawn as often as it
// would have led to the cuts that were logged: long answers are cut more.

// incomplete lists the requests that need a guess.
func (m *Model) incomplete() (requests []uint32) {
	for i := range m.trace.Requests {
		attempts := m.trace.AttemptsOf(i)
		if !slices.ContainsFunc(attempts, Attempt.measured) || slices.ContainsFunc(attempts, Attempt.unmeasured) {
			requests = append(requests, uint32(i))
		}
	}
	return requests
}

// unmeasured reports whether the provider wrote an answer of unknown length.
func (a Attempt) unmeasured() bool {
	return !a.measured() && (a.ran() || a.Class == routing.Ambiguous)
}

// Guesses are proposed once in each slice of the sizes, between these shares of larger ones.
// A request that was cut on every route may be one in 100,000, so the slices thin out towards the top.
var (
	sizeSlices  = []float64{1, .8, .6, .4, .25, .15, .08, .04, .02, .01, 4e-3, 1.5e-3, 5e-4, 1.5e-4, 4e-5, 1e-5, 1e-6}
	noiseSlices = []float64{1, .8, .6, .4, .25, .12, .05, 0}
)

// impute guesses afresh for the requests. A route whose timing is not fitted yet has no say.
func (m *Model) impute(requests []uint32) {
	priors := m.sizePriors()
	var cuts []cutOdds
	for _, request := range requests {
		w, first, attempts := m.workloadFor(request), m.trace.Requests[request].First, m.trace.AttemptsOf(int(request))
		prior, noise := &priors[w], &m.workloads[w].sizes.noise
		if len(prior.residuals) == 0 {
			continue
		}
		sized := slices.ContainsFunc(attempts, Attempt.measured)
		if !sized {
			cuts = cuts[:0]
			for j := range attempts {
				cuts = m.appendCut(cuts, request, first+uint32(j))
			}
			centre := prior.centre(m.inputOf(request))
			m.size[request] = float32(guess(forSizes+mix(uint64(request)), sizeSlices, cuts, func(larger float64) float64 { return prior.size(centre, larger) }))
		}
		for j, a := range attempts {
			if !a.unmeasured() {
				continue
			}
			attempt, size := first+uint32(j), float64(m.size[request])
			if sized {
				cuts = m.appendCut(cuts[:0], request, attempt)
				size *= guess(forNoise+mix(uint64(attempt)), noiseSlices, scaled(cuts, size), func(larger float64) float64 {
					return noise[len(noise)-1-min(int(larger*float64(len(noise))), len(noise)-1)]
				})
			}
			m.notes[attempt].output = float32(size * math.Exp(m.routes[a.Route].verbosity.mean))
		}
	}
}

// cutOdds tells how likely a logged attempt was to outlast its cut, by the request's size.
type cutOdds struct {
	sample
	route *route
	curve *curve
	// tokens is the answer's length for each unit of size.
	tokens float64
}

func (m *Model) appendCut(cuts []cutOdds, request, attempt uint32) []cutOdds {
	a := &m.trace.Attempts[attempt]
	r := m.routes[a.Route]
	if !a.cut() || r.states == nil {
		return cuts
	}
	return append(cuts, cutOdds{m.sampleOf(call{request: request, attempt: attempt}), r, &r.states[m.notes[attempt].state].curve, math.Exp(r.verbosity.mean)})
}

func scaled(cuts []cutOdds, size float64) []cutOdds {
	for i := range cuts {
		cuts[i].tokens *= size
	}
	return cuts
}

func (c *cutOdds) chance(size float64) float64 {
	c.output = size * c.tokens
	return c.curve.mean.survival(c.curve, c.curve.ratio(c.least(c.route), c.route.expected(c.sample)))
}

// guess draws a size given the cuts. sizeAt returns the size that a share of all sizes exceeds.
func guess(key uint64, bounds []float64, cuts []cutOdds, sizeAt func(larger float64) float64) (kept float64) {
	if len(cuts) == 0 {
		return sizeAt(inside(unit(mix(key))))
	}
	total := 0.0
	for i := range len(bounds) - 1 {
		key = mix(key)
		weight := bounds[i] - bounds[i+1]
		size := sizeAt(bounds[i] - weight*unit(key))
		for j := range cuts {
			const unexplained = 1e-9
			weight *= cuts[j].chance(size) + unexplained
		}
		if total += weight; unit(mix(key+1))*total <= weight {
			kept = size
		}
	}
	return kept
}

// sizePrior is the spread of a workload's log sizes about a line in the log of the input.
type sizePrior struct {
	intercept, slope float64
	residuals        []float64 // sorted
	// The timeouts hide the largest sizes. Past the share tailShare, they are taken to go on
	// as the log-normal law with tailSD does, up to limit.
	tailShare, tailSD, limit float64
}

// sizePriors samples each workload's sizes, earlier guesses included.
func (m *Model) sizePriors() []sizePrior {
	const most, fewest = 100_000, 100
	inputs, sizes := make([][]float64, len(m.workloads)), make([][]float64, len(m.workloads))
	stride := 1 + len(m.size)/most
	for i, size := range m.size {
		if !known(size) {
			continue
		}
		if w := m.workloadFor(uint32(i)); i%stride == 0 || len(sizes[w]) < fewest {
			inputs[w], sizes[w] = append(inputs[w], logInput(m.inputOf(uint32(i)))), append(sizes[w], logTokens(size))
		}
	}
	priors := make([]sizePrior, len(m.workloads))
	for w := range priors {
		if len(sizes[w]) > 0 {
			priors[w] = newSizePrior(inputs[w], sizes[w], m.workloads[w].sizes.limit)
		}
	}
	return priors
}

func logInput(tokens float64) float64 { return math.Log1p(orZero(tokens)) }

func newSizePrior(inputs, sizes []float64, limit float64) sizePrior {
	const fewest, leastSpread, beyond = 30, 1e-6, 30
	p := sizePrior{residuals: sizes, limit: limit}
	if len(sizes) >= fewest && stat.Variance(inputs, nil) > leastSpread {
		p.intercept, p.slope = stat.LinearRegression(inputs, sizes, nil, false)
	}
	for i := range sizes {
		p.residuals[i] -= p.intercept + p.slope*inputs[i]
	}
	slices.Sort(p.residuals)
	p.tailShare = min(beyond/float64(len(sizes)), 0.1)
	top := distuv.UnitNormal.Quantile(1 - p.tailShare)
	p.tailSD = (p.residual(p.tailShare) - p.residual(distuv.UnitNormal.Survival(top/2))) / (top / 2)
	return p
}

func (p *sizePrior) centre(input float64) float64 { return p.intercept + p.slope*logInput(input) }

func (p *sizePrior) residual(larger float64) float64 {
	return p.residuals[len(p.residuals)-1-min(int(larger*float64(len(p.residuals))), len(p.residuals)-1)]
}

// size returns the size that a share of the requests with this centre exceed.
func (p *sizePrior) size(centre, larger float64) float64 {
	x := centre + p.residual(max(larger, p.tailShare))
	if larger < p.tailShare {
		x += p.tailSD * (distuv.UnitNormal.Quantile(p.tailShare) - distuv.UnitNormal.Quantile(larger))
	}
	return min(math.Exp(x), p.limit)
}
