package sim

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestQuantilesInterpolateLinearly(t *testing.T) {
	var h Histogram
	if !math.IsNaN(h.Quantile(0.5)) {
		t.Errorf("the median of nothing is %v", h.Quantile(0.5))
	}
	for _, ms := range []time.Duration{400, 100, 200, 200, 1000} {
		h.add(ms*time.Millisecond, 1)
	}
	for level, want := range map[float64]float64{0: 100, 0.125: 150, 0.5: 200, 0.625: 300, 0.99: 976, 1: 1000} {
		if got := h.Quantile(level); math.Abs(got-want) > 1e-9 {
			t.Errorf("quantile %v = %v, want %v", level, got, want)
		}
	}
}

func TestQuantilesOfManyAreWithinABucket(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var halves [2]Histogram
	all := make([]float64, 100_001)
	for i := range all {
		all[i] = 800 * math.Exp(rng.NormFloat64())
		halves[i%2].add(time.Duration(all[i]*float64(time.Millisecond)), 1)
	}
	halves[0].Merge(&halves[1])
	slices.Sort(all)
	for _, level := range []float64{0.01, 0.5, 0.95, 0.99, 0.9999} {
		want := all[int(math.Round(level*100_000))]
		if got := halves[0].Quantile(level); math.Abs(got/want-1) > 1.0/(1<<pageBits) {
			t.Errorf("quantile %v = %v, want %v", level, got, want)
		}
	}
}
