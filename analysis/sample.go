package analysis

import (
	"math"
	"slices"
	"sort"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/trace"
)

// sample keeps latencies for exact quantiles, in 4 bytes each. They lie in sorted runs,
// so that any union of samples can be asked for a quantile without being copied or sorted again.
type sample struct {
	runs []run
	// open holds what is not yet in a run: a value's bits, which sort as the value does, then its weight's.
	open []uint64
}

type run struct {
	bits []uint32
	// upTo[i] is the weight of the first i+1 values. It is nil when all weigh 1.
	upTo []float64
}

// runLength is short enough to be sorted in the processor's cache.
const runLength = 1 << 15

// add takes a value, unless it is unknown.
func (s *sample) add(ms, weight float64) {
	if !trace.Known(ms) {
		return
	}
	s.open = append(s.open, uint64(math.Float32bits(float32(max(ms, 0))))<<32|uint64(math.Float32bits(float32(weight))))
	if len(s.open) == runLength {
		s.seal()
	}
}

func (s *sample) seal() {
	if len(s.open) == 0 {
		return
	}
	slices.Sort(s.open)
	weight := func(x uint64) float64 { return float64(math.Float32frombits(uint32(x))) }
	r := run{bits: make([]uint32, len(s.open))}
	weighted, sum := slices.ContainsFunc(s.open, func(x uint64) bool { return weight(x) != 1 }), 0.0
	for i, x := range s.open {
		if r.bits[i] = uint32(x >> 32); weighted {
			sum += weight(x)
			r.upTo = append(r.upTo, sum)
		}
	}
	s.runs, s.open = append(s.runs, r), s.open[:0]
}

// include adds all of other's values, which the two then share.
func (s *sample) include(other *sample) {
	other.seal()
	s.runs = append(s.runs, other.runs...)
}

// weightUpTo returns the weight of the values that are at most the one with these bits.
func (s *sample) weightUpTo(bits uint32) (weight float64) {
	s.seal()
	for _, r := range s.runs {
		switch n := sort.Search(len(r.bits), func(i int) bool { return r.bits[i] > bits }); {
		case r.upTo == nil:
			weight += float64(n)
		case n > 0:
			weight += r.upTo[n-1]
		}
	}
	return weight
}

// Weight returns the weight of all the values.
func (s *sample) Weight() float64 { return s.weightUpTo(math.MaxUint32) }

// Quantile returns the value at a level, or NaN without any.
func (s *sample) Quantile(level float64) float64 {
	return figure.Quantile(level, s.Weight(), func(rank float64) float64 {
		bits := sort.Search(int(math.Float32bits(math.MaxFloat32)), func(bits int) bool { return s.weightUpTo(uint32(bits)) > rank })
		return float64(math.Float32frombits(uint32(bits)))
	})
}
