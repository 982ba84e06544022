package recommend

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// longLog has ten requests a second, and an incident of 3,000 requests in every 100,000.
func longLog() []model.Arrival {
	arrivals := make([]model.Arrival, 500_000)
	for i := range arrivals {
		arrivals[i].At = routing.Time(i) * routing.Time(100*time.Millisecond)
		if i%100_000 >= 50_000 && i%100_000 < 53_000 || i%500 == 0 {
			arrivals[i].Route = model.NoPromise
		}
	}
	return arrivals
}

func TestSampleKeepsTheIncidentsAndStandsForTheRest(t *testing.T) {
	arrivals := longLog()
	spans, _ := sample(blocks(&model.Traffic{Arrivals: arrivals}, 5*time.Minute), 75_000)
	var held, stoodFor float64
	for _, s := range spans {
		held, stoodFor = held+float64(s.To-s.From), stoodFor+float64(s.To-s.From)*s.Weight
	}
	if math.Abs(held/75_000-1) > 0.1 || math.Abs(stoodFor/float64(len(arrivals))-1) > 0.03 {
		t.Errorf("%.0f requests stand for %.0f", held, stoodFor)
	}
	for i := 50_000; i < len(arrivals); i += 100_000 {
		for _, at := range []int{i, i + 2999} {
			if !slices.ContainsFunc(spans, func(s sim.Span) bool { return s.From <= at && at < s.To && s.Weight == 1 }) {
				t.Errorf("request %d, in an incident, is not in the sample at its own weight", at)
			}
		}
	}
}
