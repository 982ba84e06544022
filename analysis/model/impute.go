package model

import (
	"slices"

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
	var cuts []cutOdds
	m.withPriors(requests, func(request uint32, sizeAt func(float64) float64) {
		first, attempts := m.trace.Requests[request].First, m.trace.AttemptsOf(int(request))
		law := &m.workloads[m.workloadFor(request)].sizes
		noise := &law.noise
		sized := slices.ContainsFunc(attempts, Attempt.measured)
		if !sized {
			cuts = cuts[:0]
			for j := range attempts {
				cuts = m.appendCut(cuts, request, first+uint32(j))
			}
			size, _ := guess(forSizes+mix(uint64(request)), sizeSlices, cuts, sizeAt)
			m.size[request] = float32(size)
		}
		for j, a := range attempts {
			if !a.unmeasured() {
				continue
			}
			attempt, size := first+uint32(j), float64(m.size[request])
			if sized {
				size = law.expected(m.size[request])
				cuts = m.appendCut(cuts[:0], request, attempt)
				factor, _ := guess(forNoise+mix(uint64(attempt)), noiseSlices, scaled(cuts, size), func(larger float64) float64 {
					return noise[len(noise)-1-min(int(larger*float64(len(noise))), len(noise)-1)]
				})
				size *= factor
			}
			m.notes[attempt].output = float32(size * m.routes[a.Route].wordy)
		}
	})
}

// imputeCuts splits the cuts of a roughly fitted route between long answers and hangs. Where no fallback
// showed the sizes, all are put down to size at first; what the other sizes' tail cannot then account for has hung.
func (m *Model) imputeCuts(r *route) {
	const rounds, rarest, some = 2, 0.002, 200
	var requests, unsized []uint32
	firsts := 0.0
	for _, c := range r.calls {
		a, first := m.trace.Attempts[c.attempt], c.attempt == m.trace.Requests[c.request].First
		firsts += float64(index(first))
		if !a.cut() {
			continue
		}
		requests = append(requests, c.request)
		if first && !slices.ContainsFunc(m.trace.AttemptsOf(int(c.request)), Attempt.measured) {
			unsized = append(unsized, c.request)
		}
	}
	if len(requests) == 0 {
		return
	}
	r.hangs = rarest
	if share := float64(len(unsized)) / firsts; share > rarest {
		m.withPriors(unsized, func(request uint32, sizeAt func(float64) float64) {
			m.size[request] = float32(sizeAt(sizeSlices[len(sizeSlices)-1]))
		})
		for range rounds {
			sample, bySize := thin(unsized, some), 0.0
			r.hangs = 0
			m.withPriors(sample, func(request uint32, sizeAt func(float64) float64) {
				_, chance := guess(uint64(request), sizeSlices, m.appendCut(nil, request, m.trace.Requests[request].First), sizeAt)
				bySize += chance / float64(len(sample))
			})
			r.hangs = max(share-bySize, rarest)
			m.impute(unsized)
		}
	}
	m.impute(requests)
	r.hangs = 0
}

// withPriors visits requests with the spread of sizes that their inputs imply. It passes over a workload without any size.
func (m *Model) withPriors(requests []uint32, visit func(request uint32, sizeAt func(larger float64) float64)) {
	priors := m.sizePriors()
	for _, request := range requests {
		w := m.workloadFor(request)
		if prior := &priors[w][m.workloads[w].sizes.bands.of(m.trace.Requests[request].InputTokens)]; len(prior.sizes) > 0 {
			visit(request, prior.exceededBy)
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
	return append(cuts, cutOdds{m.sampleOf(call{request: request, attempt: attempt}), r, &r.states[m.notes[attempt].state].curve, r.wordy})
}

func scaled(cuts []cutOdds, size float64) []cutOdds {
	for i := range cuts {
		cuts[i].tokens *= size
	}
	return cuts
}

func (c *cutOdds) chance(size float64) float64 {
	c.output = size * c.tokens
	const unexplained = 1e-9
	return unexplained + c.route.hangs + c.curve.mean.survival(c.curve, c.curve.ratio(c.least(c.route), c.route.expected(c.sample)))
}

// guess draws a size given the cuts, and returns their chance over all sizes.
// sizeAt returns the size that a share of all sizes exceeds.
func guess(key uint64, bounds []float64, cuts []cutOdds, sizeAt func(larger float64) float64) (kept, total float64) {
	if len(cuts) == 0 {
		return sizeAt(inside(unit(mix(key)))), 1
	}
	for i := range len(bounds) - 1 {
		key = mix(key)
		weight := bounds[i] - bounds[i+1]
		size := sizeAt(bounds[i] - weight*unit(key))
		for j := range cuts {
			weight *= cuts[j].chance(size)
		}
		if total += weight; unit(mix(key+1))*total <= weight {
			kept = size
		}
	}
	return kept, total
}
