package analysis

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testkit"
)

func TestSampleQuantilesAreLinear(t *testing.T) {
	var s sample
	if got := s.Quantile(0.5); !math.IsNaN(got) {
		t.Errorf("an empty sample has a median of %v", got)
	}
	s.add(7, 1)
	testkit.Near(t, "p99 of one value", s.Quantile(0.99), 7, 0)
	for _, ms := range []float64{0, math.NaN(), 10, 30} {
		s.add(ms, 1)
	}
	// numpy.quantile([0, 7, 10, 30], [0, .5, .95, 1])
	for level, want := range map[float64]float64{0: 0, 0.5: 8.5, 0.95: 27, 1: 30} {
		testkit.Near(t, "a quantile", s.Quantile(level), want, exactly)
	}
}

func TestWeightsCountAsRepeatsAcrossRuns(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var parts [2]sample
	var repeated []float64
	for i := range 3 * runLength {
		ms, weight := float64(float32(1000*random.ExpFloat64())), 1+i%2*random.IntN(4)
		parts[i%2].add(ms, float64(weight))
		for range weight {
			repeated = append(repeated, ms)
		}
	}
	var all sample
	all.include(&parts[0])
	all.include(&parts[1])
	for _, level := range []float64{0, 0.01, 0.5, 0.99, 0.99999, 1} {
		testkit.Near(t, "a quantile", all.Quantile(level), figure.QuantileOf(repeated, level), 1e-9)
	}
}
