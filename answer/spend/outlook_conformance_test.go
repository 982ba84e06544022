//go:build conformance

package spend

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

// score holds forecasts against what came.
type score struct {
	// errors has each expected spend as a share of the true one, less 1.
	errors []float64
	over   float64
}

func (s *score) add(c Case, usd float64) {
	if s.errors = append(s.errors, float64(c.Expected)/usd-1); usd > float64(c.Bad) {
		s.over++
	}
}

func (s *score) exceeded() float64 { return s.over / float64(len(s.errors)) }

func (s *score) median() float64 { return figure.QuantileOf(s.errors, 0.5) }

func (s *score) String() string {
	return fmt.Sprintf("%.1f%% of %d exceed the bad case; expected is off by %+.1f%% in the median, and by %+.1f%% to %+.1f%% nine times in ten",
		100*s.exceeded(), len(s.errors), 100*s.median(), 100*figure.QuantileOf(s.errors, 0.05), 100*figure.QuantileOf(s.errors, 0.95))
}

// scoreOutlooks forecasts six months and two quarters from the first weeks of synthetic services, which are told their true growth.
// wander is how far the level of their traffic moves for good each day.
func scoreOutlooks(t *testing.T, services int, wander float64) map[string]*score {
	kinds := []string{"outages", "hangs", "brownouts", "shared-route", "calm"}
	scores := map[string]*score{"months": {}, "quarters": {}, "half years": {}, "teams' months": {}}
	for i := range services {
		weeks, perMonth := 1<<(i%4), []float64{0, 0.05, 0.1}[i%3]
		random, level := rand.New(rand.NewPCG(uint64(i), 3)), 0.5
		// The world starts on 2 March, so both forecasts end by 1 January.
		arrivals := unevenDays(random, 305, func() float64 {
			level *= math.Pow(1+perMonth, 12/365.25) * math.Exp(wander*random.NormFloat64())
			return level
		})
		w := testkit.Must(world.New(kinds[i%len(kinds)], world.Options{Seed: uint64(700 + i), Arrivals: arrivals}))
		end := slices.IndexFunc(arrivals, func(a world.Arrival) bool { return a.After >= time.Duration(7*weeks)*day })
		in := logged.World(t, w, analysis.Options{Current: w.Logged}, world.Arm{Policy: w.Logged, Serves: func(i int) bool { return i < end }})
		e := logged.Start(t, in, experiment.Setup{Effort: experiment.Rough})
		truth := func(p Period) map[string]float64 {
			usd, first := map[string]float64{}, func(at time.Time) int {
				i, _ := slices.BinarySearchFunc(arrivals, at.Sub(monday), func(a world.Arrival, d time.Duration) int { return int(a.After - d) })
				return i
			}
			for _, tally := range testkit.Must(sim.NewReplayer(w).Run(w.Logged, sim.RunOptions{Spans: []sim.Span{{From: first(p.From), To: first(p.To), Weight: 1}}})) {
				usd[tally.Workload] = tally.Value(figure.TotalCost)
				usd[""] += usd[tally.Workload]
			}
			return usd
		}
		outlook := func(h Horizon) *Outlook {
			return testkit.Must(Run(t.Context(), Question{Inputs: in, Experiment: e, Seed: 1, Horizon: h, Growth: perMonth})).Outlook
		}
		o := outlook(Horizon{Periods: 6})
		scores["half years"].add(o.Total.Case, truth(o.Total.Period)[""])
		for j, p := range o.Periods {
			usd := truth(p.Period)
			scores["months"].add(p.Case, usd[""])
			for _, team := range o.By[byWorkload] {
				scores["teams' months"].add(team.Periods[j], usd[team.Name])
			}
		}
		for _, p := range outlook(Horizon{Periods: 2, Quarters: true}).Periods {
			scores["quarters"].add(p.Case, truth(p.Period)[""])
		}
	}
	for _, name := range sortedKeys(scores) {
		t.Logf("%s: %v", name, scores[name])
	}
	return scores
}

func TestConformanceBadCasesAreExceededOneTimeInTen(t *testing.T) {
	for name, s := range scoreOutlooks(t, 120, 0) {
		if s.exceeded() < 0.05 || s.exceeded() > 0.15 || math.Abs(s.median()) > 0.03 {
			t.Errorf("the forecast of %s is not calibrated", name)
		}
	}
}

// The bad case does not claim to cover a level that wanders. This measures by how much it then falls short.
func TestConformanceAWanderingLevelLeavesExpectedUnbiased(t *testing.T) {
	if s := scoreOutlooks(t, 60, 0.01)["months"]; math.Abs(s.median()) > 0.05 {
		t.Error("expected spend is biased")
	}
}

// TestConformanceSpendUnderLimits holds the cost of a request at 1.5 and 3 times the traffic against the truth.
func TestConformanceSpendUnderLimits(t *testing.T) {
	var errors, naive []float64
	withheld := 0
	for i := range 18 {
		kind := []string{"quota", "unstated-quota", "self-hosted"}[i%3]
		w := testkit.Must(world.New(kind, world.Options{Seed: uint64(900 + i), Requests: 20_000}))
		e := logged.Experiment(t, w, experiment.Setup{Effort: experiment.Quick})
		r := testkit.Must(responseOf(t.Context(), e, 3.3))
		for _, multiple := range []float64{1.5, 3} {
			if !r.reaches(multiple) {
				withheld++
				continue
			}
			today := testkit.Must(w.Truth(w.Logged))
			for name, then := range testkit.Must(w.TruthWithTraffic(w.Logged, multiple)) {
				dearer := then[figure.TotalCost] / today[name][figure.TotalCost] / multiple
				errors, naive = append(errors, math.Abs(r.dearer(name, multiple)/dearer-1)), append(naive, math.Abs(1/dearer-1))
				t.Logf("%s %d at %vx: a request costs %.3f times as much, and is said to cost %.3f", kind, i, multiple, dearer, r.dearer(name, multiple))
			}
		}
	}
	t.Logf("%d are withheld. Nine in ten of the other %d are within %.1f%%, and all within %.1f%%; in proportion to traffic, %.1f%% and %.1f%%", withheld, len(errors),
		100*figure.QuantileOf(errors, 0.9), 100*slices.Max(errors), 100*figure.QuantileOf(naive, 0.9), 100*slices.Max(naive))
	if figure.QuantileOf(errors, 0.9) > 0.05 {
		t.Error("spend under limits is off by over 5%")
	}
}
