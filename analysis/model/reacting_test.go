package model_test

import (
	"math"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

func fitWorld(kind string, seed uint64, requests int) (*world.World, *model.Model) {
	w := testkit.Must(world.New(kind, world.Options{Seed: seed, Requests: requests}))
	return w, testkit.Must(model.Fit(w.Trace(), model.Options{Logged: w.Logged}))
}

func firstWorkload(source model.Source, p *routing.Policy) *sim.Tally {
	return &testkit.Must(sim.NewReplayer(source).Run(p, sim.RunOptions{}))[0]
}

func TestWhatReactsIsFoundAndPredicted(t *testing.T) {
	for _, c := range []struct {
		kind      string
		seed      uint64
		found     string
		candidate string
	}{
		{"self-hosted", 2, `"main" acts like 16 places`, "short-timeout"},
		{"small-fallback", 3, `"backup" acts like 3 places`, "more-retries"},
		{"prompt-cache", 1, `"main" keeps a session's prompt cached for about 10m`, "hedge"},
		{"callers", 2, "hang up after 7s and send a failed request up to 2 times in all", "breaker"},
	} {
		t.Run(c.kind, func(t *testing.T) {
			t.Parallel()
			w, m := fitWorld(c.kind, c.seed, 12_000)
			if !strings.Contains(strings.Join(m.Found.Texts(), "\n"), c.found) {
				t.Errorf("found %q in a world where %q", m.Found, w.Notes)
			}
			for p, most := range map[*routing.Policy]float64{w.Logged: 0.01, w.Candidate(c.candidate): 0.08} {
				got, want := firstWorkload(m, p), firstWorkload(w, p)
				for _, n := range []figure.Name{figure.AcceptedP50, figure.AcceptedP99, figure.CostPerAccepted, figure.AttemptsPerRequest} {
					if off := got.Value(n)/want.Value(n) - 1; !(math.Abs(off) <= most) {
						t.Errorf("%s is off by %.3f, over %g", n, off, most)
					}
				}
			}
		})
	}
}

// A deep queue of cut calls must not pass for a server that stops them, nor a slow spell for one that does not.
func TestCutCallsAreNeverJudgedTheWrongWay(t *testing.T) {
	for _, c := range []struct {
		kind  string
		seed  uint64
		route int
		known bool
	}{{"small-fallback", 1012, 1, false}, {"retry-storm", 1013, 0, false}, {"self-hosted", 1012, 0, true}} {
		t.Run(c.kind, func(t *testing.T) {
			t.Parallel()
			w, m := fitWorld(c.kind, c.seed, 0)
			truth, found := *w.Traffic().Routes[c.route].PoolIn(0).KeepsCut, m.Traffic().Routes[c.route].PoolIn(0).KeepsCut
			if found != nil && *found != truth || found == nil && c.known {
				t.Errorf("found %q where %q", m.Found, w.Notes)
			}
			if unfit := m.Routes()[c.route].Unfit; (unfit != "") != truth {
				t.Errorf("cut calls run on: %v, and the route's flaw is %q", truth, unfit)
			}
		})
	}
}

// Incidents make a route slow and busy at once, and a fallback is busiest when both are in trouble.
func TestNothingIsFoundWhereNothingReacts(t *testing.T) {
	for _, kind := range []string{"brownouts", "hangs", "together", "two-humps", "hedged", "streaming"} {
		if _, m := fitWorld(kind, 5, 8000); len(m.Found) > 0 {
			t.Errorf("%s: %q", kind, m.Found)
		}
	}
}

func TestACandidatesPlacesAreNotTheLogs(t *testing.T) {
	w := testkit.Must(world.New("self-hosted", world.Options{Seed: 2, Requests: 12_000}))
	smaller := w.Logged.Clone()
	smaller.Routes[0].Limits.Concurrency = 12
	m := testkit.Must(model.Fit(w.Trace(), model.Options{Logged: w.Logged, Routes: smaller.Routes}))
	truth := firstWorkload(w, w.Logged).Value(figure.AcceptedP99)
	if got := firstWorkload(m, w.Logged).Value(figure.AcceptedP99); math.Abs(got/truth-1) > 0.01 {
		t.Errorf("the logged policy gets a p99 of %.0f, and the log has %.0f", got, truth)
	}
	if got := firstWorkload(m, smaller).Value(figure.AcceptedP99); got < 1.2*truth {
		t.Errorf("a quarter fewer places give a p99 of %.0f, from %.0f", got, truth)
	}
}
