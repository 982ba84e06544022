package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// A prompt's length says much of its answer's, but not along any line: real traffic
// is a mix of templates. So requests are compared with those in the same band of input.

// bands splits a workload's requests by their input tokens.
type bands struct {
	edges []float32
	// offsets is, by band, how far its mean log-length is from the workload's.
	offsets []float64
}

func (b *bands) of(input float32) int {
	if !known(input) {
		return len(b.edges) / 2
	}
	band, _ := slices.BinarySearch(b.edges, input)
	return band
}

// sampleSized visits some of the requests whose size is known, and at least the first few of each workload.
func (m *Model) sampleSized(visit func(request, workload int)) {
	const most, fewest = 60_000, 100
	seen := make([]int, len(m.workloads))
	stride := 1 + len(m.size)/most
	for i, size := range m.size {
		if w := m.workloadFor(uint32(i)); known(size) && (i%stride == 0 || seen[w] < fewest) {
			seen[w]++
			visit(i, w)
		}
	}
}

// fitBands draws each workload's bands.
func (m *Model) fitBands() {
	const perBand, mostBands = 600, 16
	inputs := make([][]float32, len(m.workloads))
	m.sampleSized(func(i, w int) {
		if input := m.trace.Requests[i].InputTokens; known(input) {
			inputs[w] = append(inputs[w], input)
		}
	})
	lengths := make([][]moments, len(m.workloads))
	for w, sorted := range inputs {
		slices.Sort(sorted)
		b := &m.workloads[w].sizes.bands
		n := min(len(sorted)/perBand, mostBands)
		for i := 1; i < n; i++ {
			if edge := sorted[i*len(sorted)/n]; edge < sorted[len(sorted)-perBand/2] {
				b.edges = append(b.edges, edge)
			}
		}
		b.edges = slices.Compact(b.edges)
		lengths[w] = make([]moments, len(b.edges)+1)
	}
	all := make([]moments, len(m.workloads))
	m.sampleSized(func(i, w int) {
		length := logTokens(m.size[i])
		all[w].add(length)
		lengths[w][m.workloads[w].sizes.bands.of(m.trace.Requests[i].InputTokens)].add(length)
	})
	for w := range lengths {
		b := &m.workloads[w].sizes.bands
		for _, band := range lengths[w] {
			b.offsets = append(b.offsets, orZero(band.mean()-all[w].mean()))
		}
	}
}

// sizePrior is the spread of the sizes in one band.
type sizePrior struct {
	// sizes is sorted, and guessed holds those of them that are earlier guesses.
	sizes, guessed []float32
	// Timeouts hide the largest sizes. Past the share tailShare, they are taken to go on
	// as a log-normal law with tailSD does, up to limit.
	tailShare, tailSD, limit float64
}

// sizePriors returns the priors by workload and band.
func (m *Model) sizePriors() [][]sizePrior {
	priors := make([][]sizePrior, len(m.workloads))
	for w := range priors {
		priors[w] = make([]sizePrior, len(m.workloads[w].sizes.bands.offsets))
	}
	m.sampleSized(func(i, w int) {
		p := &priors[w][m.workloads[w].sizes.bands.of(m.trace.Requests[i].InputTokens)]
		if p.sizes = append(p.sizes, m.size[i]); !slices.ContainsFunc(m.trace.AttemptsOf(i), Attempt.measured) {
			p.guessed = append(p.guessed, m.size[i])
		}
	})
	for w := range priors {
		for band := range priors[w] {
			if p := &priors[w][band]; len(p.sizes) > 0 {
				p.limit = m.workloads[w].sizes.limit
				p.fitTail()
			}
		}
	}
	return priors
}

// fitTail lets the tail take over where sizes grow few, or many of them are guesses.
func (p *sizePrior) fitTail() {
	// The tail starts at the fewest largest sizes, and grows while over one in mostGuessed of it is a guess.
	// Its spread is read from the sizes that lie within reach below it, in standard deviations.
	const fewest, longest, growth, mostGuessed, reach = 8, 0.25, 1.25, 3, 1.5
	slices.Sort(p.sizes)
	slices.Sort(p.guessed)
	n := float64(len(p.sizes))
	for p.tailShare = fewest / n; p.tailShare < longest; p.tailShare *= growth {
		below, _ := slices.BinarySearch(p.guessed, float32(p.logged(p.tailShare)))
		if float64(len(p.guessed)-below) < p.tailShare*n/mostGuessed {
			break
		}
	}
	p.tailShare = min(p.tailShare, longest)
	top := distuv.UnitNormal.Quantile(1 - p.tailShare)
	from := max(top-reach, 0)
	p.tailSD = math.Log(p.logged(p.tailShare)/p.logged(distuv.UnitNormal.Survival(from))) / (top - from)
}

func (p *sizePrior) logged(larger float64) float64 {
	return float64(p.sizes[len(p.sizes)-1-min(int(larger*float64(len(p.sizes))), len(p.sizes)-1)])
}

// exceededBy returns the size that a share of the requests exceed.
func (p *sizePrior) exceededBy(larger float64) float64 {
	if larger >= p.tailShare {
		return p.logged(larger)
	}
	return min(p.logged(p.tailShare)*math.Exp(p.tailSD*(distuv.UnitNormal.Quantile(p.tailShare)-distuv.UnitNormal.Quantile(larger))), p.limit)
}
