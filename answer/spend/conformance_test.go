//go:build conformance

package spend

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/scenario"
)

// unevenDays returns arrivals whose daily volume has quiet weekends and drifts from day to day. level gives each day's in turn.
func unevenDays(random *rand.Rand, days int, level func() float64) (arrivals []world.Arrival) {
	spread, memory, weekend := 0.03+0.2*random.Float64(), 0.5*random.Float64(), 0.4+0.6*random.Float64()
	drift := random.NormFloat64()
	for d := range days {
		drift = memory*drift + math.Sqrt(1-memory*memory)*random.NormFloat64()
		perDay := 700 * level() * math.Exp(spread*drift)
		if d%7 >= 5 {
			perDay *= weekend
		}
		for at := random.ExpFloat64() / perDay; at < 1; at += random.ExpFloat64() / perDay {
			arrivals = append(arrivals, world.Arrival{
				After:       time.Duration((float64(d) + at) * float64(day)),
				InputTokens: math.Ceil(800 * math.Exp(0.6*random.NormFloat64())), OutputTokens: math.Ceil(200 * math.Exp(0.6*random.NormFloat64())),
			})
		}
	}
	return arrivals
}

// TestConformanceMonthlyP90 forecasts from the first one, two or four weeks of a synthetic service, and compares with its next eight months.
func TestConformanceMonthlyP90(t *testing.T) {
	const services, later = 120, 8
	kinds := []string{"outages", "hangs", "brownouts", "together", "calm"}
	var over [3]float64
	for i := range services {
		logged := 7 << (i % 3)
		arrivals := unevenDays(rand.New(rand.NewPCG(uint64(i), 2)), logged+later*MonthDays, func() float64 { return 1 })
		w := testkit.Must(world.New(kinds[i%len(kinds)], world.Options{Seed: uint64(500 + i), Arrivals: arrivals}))
		firstOn := func(d int) int {
			if i := slices.IndexFunc(arrivals, func(a world.Arrival) bool { return a.After >= time.Duration(d)*day }); i >= 0 {
				return i
			}
			return len(arrivals)
		}
		end := firstOn(logged)
		f := answer(t, saved(t, w, world.Arm{Policy: w.Logged, Serves: func(i int) bool { return i < end }}), w.Logged, scenario.Conditions{}).Month
		for m := range later {
			month := sim.Span{From: firstOn(logged + m*MonthDays), To: firstOn(logged + (m+1)*MonthDays), Weight: 1}
			usd := testkit.Must(total(sim.NewReplayer(w).Run(w.Logged, sim.RunOptions{Spans: []sim.Span{month}}))).usd
			for q, level := range []float64{float64(f.P50), float64(f.P90), float64(f.P99)} {
				if usd > level {
					over[q] += 1.0 / services / later
				}
			}
		}
	}
	t.Logf("of %d months, %.1f%% exceed p50, %.1f%% p90 and %.1f%% p99", services*later, 100*over[0], 100*over[1], 100*over[2])
	if over[0] < 0.4 || over[0] > 0.6 || over[1] < 0.06 || over[1] > 0.14 || over[2] > 0.03 {
		t.Error("the forecast is not calibrated")
	}
}
