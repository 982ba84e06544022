package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// sizePrior is the spread of a workload's log sizes about a line in the log of the input.
type sizePrior struct {
	intercept, slope float64
	residuals        []float64 // sorted
	// The timeouts hide the largest sizes. Past the share tailShare, they are taken to go on
	// as the log-normal law with tailSD does, up to limit.
	tailShare, tailSD, limit float64
}

// sizePool is a sample of one workload's requests, in logarithms.
type sizePool struct {
	inputs, sizes []float64
	guessed       []int // the places of the sizes that are earlier guesses
}

func (m *Model) sizePriors() []sizePrior {
	const most, fewest = 50_000, 100
	pools := make([]sizePool, len(m.workloads))
	stride := 1 + len(m.size)/most
	for i, size := range m.size {
		p := &pools[m.workloadFor(uint32(i))]
		if !known(size) || i%stride != 0 && len(p.sizes) >= fewest {
			continue
		}
		if !slices.ContainsFunc(m.trace.AttemptsOf(i), Attempt.measured) {
			p.guessed = append(p.guessed, len(p.sizes))
		}
		p.inputs, p.sizes = append(p.inputs, logInput(m.inputOf(uint32(i)))), append(p.sizes, logTokens(size))
	}
	priors := make([]sizePrior, len(m.workloads))
	for w := range priors {
		if len(pools[w].sizes) > 0 {
			priors[w] = pools[w].prior(m.workloads[w].sizes.limit)
		}
	}
	return priors
}

func logInput(tokens float64) float64 { return math.Log1p(orZero(tokens)) }

func (pool sizePool) prior(limit float64) sizePrior {
	const fewest, leastSpread, longestTail = 30, 1e-6, 0.25
	p := sizePrior{residuals: pool.sizes, limit: limit}
	if len(pool.sizes) >= fewest && stat.Variance(pool.inputs, nil) > leastSpread {
		p.intercept, p.slope = stat.LinearRegression(pool.inputs, pool.sizes, nil, false)
	}
	for i, input := range pool.inputs {
		p.residuals[i] -= p.intercept + p.slope*input
	}
	guessed := make([]float64, len(pool.guessed))
	for i, place := range pool.guessed {
		guessed[i] = p.residuals[place]
	}
	slices.Sort(guessed)
	slices.Sort(p.residuals)

	// The tail takes over where sizes grow few, or are mostly guesses.
	n := float64(len(p.residuals))
	for p.tailShare = fewest / n; p.tailShare < longestTail; p.tailShare *= 1.25 {
		below, _ := slices.BinarySearch(guessed, p.residual(p.tailShare))
		if float64(len(guessed)-below) < p.tailShare*n/3 {
			break
		}
	}
	p.tailShare = min(p.tailShare, longestTail)
	top := distuv.UnitNormal.Quantile(1 - p.tailShare)
	p.tailSD = (p.residual(p.tailShare) - p.residual(0.5)) / top
	return p
}

func (p *sizePrior) residual(larger float64) float64 {
	return p.residuals[len(p.residuals)-1-min(int(larger*float64(len(p.residuals))), len(p.residuals)-1)]
}

// given returns, for requests with this input, the size that a share of them exceed.
func (p *sizePrior) given(input float64) func(larger float64) float64 {
	centre := p.intercept + p.slope*logInput(input)
	return func(larger float64) float64 {
		x := centre + p.residual(max(larger, p.tailShare))
		if larger < p.tailShare {
			x += p.tailSD * (distuv.UnitNormal.Quantile(p.tailShare) - distuv.UnitNormal.Quantile(larger))
		}
		return min(math.Exp(x), p.limit)
	}
}
