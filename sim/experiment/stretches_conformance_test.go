//go:build conformance

package experiment_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/sim/experiment"
)

// sampleScore collects how one figure from samples compares with that from whole logs.
type sampleScore struct{ errors, held, changeHeld []float64 }

func (s *sampleScore) add(n figure.Name, got, want *experiment.Outcome) {
	holds := func(x, y *figure.Figure) float64 {
		if x.Low <= y.Value && y.Value <= x.High {
			return 1
		}
		return 0
	}
	x, y := *got.At(n), *want.At(n)
	if n == figure.AcceptedRate {
		x, y = x.Complement(), y.Complement()
	}
	s.errors, s.held = append(s.errors, math.Abs(x.Value/y.Value-1)), append(s.held, holds(&x, &y))
	s.changeHeld = append(s.changeHeld, holds(got.Difference.At(n), want.Difference.At(n)))
}

// Nothing was tuned on these seeds.
func TestConformanceOfSampledTables(t *testing.T) {
	candidates := []string{"all-round", "breaker", "hedge", "short-timeout", "retry-only"}
	scores, inconclusive := make([]sampleScore, len(sampledFigures)), 0
	const day = 16 * time.Hour
	for kind, span := range map[string]time.Duration{"outages": day, "hangs": day, "brownouts": day, "together": day, "quota": day, "token-quota": 0, "small-fallback": 0} {
		for _, seed := range []uint64{101, 102} {
			t.Run(fmt.Sprint(kind, seed), func(t *testing.T) {
				w := testkit.Must(world.New(kind, world.Options{Seed: seed, Requests: 300_000, Span: span}))
				path, o := savedLog(t, w), analysis.Options{Current: w.Logged}
				whole := logged.Start(t, logged.File(t, path, o), experiment.Setup{Replications: 4})
				part := logged.Start(t, logged.Sampled(t, path, 100_000, o), experiment.Setup{Replications: 8})
				t.Logf("%d stretches", len(part.Log.Trace.Stretches.Counted))
				for _, c := range w.Candidates() {
					if !slices.Contains(candidates, c.Name) {
						continue
					}
					got := outcomesOf(t, part, c.Policy)
					for name, want := range outcomesOf(t, whole, c.Policy) {
						if len(want.Inconclusive) > 0 {
							continue
						}
						if len(got[name].Inconclusive) > 0 {
							inconclusive++
							t.Log(c.Name, got[name].Inconclusive[0])
							continue
						}
						for i, n := range sampledFigures {
							scores[i].add(n, got[name], want)
						}
					}
				}
			})
		}
	}
	for i, s := range scores {
		held, changeHeld := stat.Mean(s.held, nil), stat.Mean(s.changeHeld, nil)
		t.Logf("%s: %d predictions, %d more inconclusive; error %.1f%% at the median, %.1f%% at p90, %.1f%% at worst; held %.0f%%, of changes %.0f%%", sampledFigures[i], len(s.errors), inconclusive,
			100*figure.QuantileOf(s.errors, 0.5), 100*figure.QuantileOf(s.errors, 0.9), 100*slices.Max(s.errors), 100*held, 100*changeHeld)
		if min(held, changeHeld) < 0.85 {
			t.Errorf("the intervals of %s hold too seldom", sampledFigures[i])
		}
	}
}
