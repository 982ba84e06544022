//go:build conformance

package experiment_test

import (
	"math"
	"path/filepath"
	"testing"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest/ingesttest"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// checksUnder loads a log once, and returns how it is checked under any policy. Nil is the inferred one.
func checksUnder(t *testing.T, path string) func(*routing.Policy) *experiment.Experiment {
	store := ingesttest.Store(t, path)
	t.Cleanup(func() { testkit.Check(t, store.Close()) })
	return func(p *routing.Policy) *experiment.Experiment {
		in := testkit.Must(analysis.Read(t.Context(), store, analysis.Options{Current: p}))
		testkit.Check(t, in.Fit())
		return logged.Start(t, in, experiment.Setup{Replications: experiment.Quick.Fewest})
	}
}

func saved(t *testing.T, w *world.World) string {
	dir := t.TempDir()
	testkit.Check(t, w.Save(dir))
	return filepath.Join(dir, world.LogFile)
}

func TestConformanceHonestLogsStand(t *testing.T) {
	var workloads, doubted [2]int // with the policy given, and inferred
	check := func(name, path string, p *routing.Policy) {
		t.Run(name, func(t *testing.T) {
			under := checksUnder(t, path)
			for i, current := range []*routing.Policy{p, nil} {
				for _, c := range under(current).Checks {
					if workloads[i]++; len(c.Inconclusive) > 0 {
						doubted[i]++
						t.Log(c.Inconclusive)
					}
				}
			}
		})
	}
	for _, kind := range world.Kinds() {
		for _, requests := range []int{500, 3000, 20_000} {
			w := newWorld(t, kind, requests)
			check(kind, saved(t, w), w.Logged)
		}
	}
	for _, name := range []string{"outages", "quota", "extraction"} {
		before := doubted[0]
		check(name, testkit.Corpus(t, "practice", name, "attempts.csv.gz"), testkit.Must(routing.LoadPolicy(testkit.Corpus(t, "practice", name, "policies", "logged.yaml"))))
		if doubted[0] > before {
			t.Errorf("the practice log %q is inconclusive", name)
		}
	}
	t.Logf("inconclusive: %d of %d workloads under their own policy, %d of %d under the inferred one", doubted[0], workloads[0], doubted[1], workloads[1])
	if 50*doubted[0] > workloads[0] {
		t.Error("over 2% are inconclusive under their own policy")
	}
}

// Each of a world's candidates is named as the policy that wrote its log.
func TestConformanceWrongBaselinesAreCaught(t *testing.T) {
	wrong, caught := 0, 0
	for _, kind := range world.Kinds() {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t, kind, 10_000)
			under, was := checksUnder(t, saved(t, w)), testkit.Must(w.Truth(w.Logged))
			for _, c := range w.Candidates() {
				truth, e := testkit.Must(w.Truth(c.Policy)), under(c.Policy)
				for name := range was {
					moved := 0.0
					for _, n := range []figure.Name{figure.AcceptedP99, figure.CostPerAccepted} {
						moved = max(moved, math.Abs(truth[name][n]/was[name][n]-1))
					}
					if moved < 0.1 {
						continue
					}
					if wrong++; len(e.Checks[name].Inconclusive) > 0 {
						caught++
					} else {
						t.Errorf("%s moves %s by %.0f%%, yet stands: %+v", c.Name, name, 100*moved, e.Checks[name].Replayed.AcceptedP99)
					}
				}
			}
		})
	}
	t.Logf("%d of %d wrong baselines are caught", caught, wrong)
}
