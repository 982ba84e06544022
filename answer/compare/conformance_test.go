//go:build conformance

package compare

import (
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
)

// These need no corpus, only more time than a unit test may take.

func TestConformanceTwinArmsSeldomFail(t *testing.T) {
	for _, c := range []struct{ runs, requests int }{{360, 2000}, {180, 20_000}, {36, 100_000}} {
		v := twinVerdicts(t, c.runs, c.requests)
		t.Logf("%d canaries of %d requests under one policy: %d pass, %d inconclusive, %d fail", c.runs, c.requests, v[figure.Pass], v[figure.Inconclusive], v[figure.Fail])
		if v[figure.Fail] > c.runs/20 {
			t.Error("over 5% fail")
		}
	}
}

// A real canary runs on replicas of its own, whose breakers open and close at other moments than the baseline's.
func TestConformanceArmsOnTheirOwnReplicasSeldomFail(t *testing.T) {
	const runs = 120
	var v [figure.Fail + 1]int
	for run := range runs {
		kind := []string{"outages", "brownouts", "hangs", "together", "blips", "long-breaker"}[run%6]
		w := testkit.Must(world.New(kind, world.Options{Seed: uint64(run), Requests: 20_000}))
		p := w.Logged.Clone()
		if kind != "long-breaker" {
			p = w.Candidate("breaker")
		}
		p.Replicas = 2
		on := func(replica uint16) func(int) bool {
			return func(i int) bool { return w.Traffic().Arrivals[i].Instance%2 == replica }
		}
		arms := armsOf(w, []world.Arm{{Version: "v1", Policy: p, Serves: on(0)}, {Version: "v2", Policy: p, Serves: on(1)}})
		verdict := testkit.Must(Canary(t.Context(), arms[0], arms[1], Limits{})).Verdict()
		if v[verdict]++; verdict == figure.Fail {
			t.Logf("%s, seed %d fails", kind, run)
		}
	}
	t.Logf("%d canaries under one policy: %d pass, %d inconclusive, %d fail", runs, v[figure.Pass], v[figure.Inconclusive], v[figure.Fail])
	if v[figure.Fail] > runs/20 {
		t.Error("over 5% fail")
	}
}

func TestConformanceATenthOnP99IsCaught(t *testing.T) {
	for _, share := range []float64{0.5, 0.1} {
		var v [figure.Fail + 1]int
		runs := 0
		for _, kind := range world.Kinds() {
			for seed := range uint64(2) {
				arms := twinArms(kind, seed, 100_000, share)
				slowDown(arms[1], 1.1)
				verdict := testkit.Must(Canary(t.Context(), arms[0], arms[1], Limits{})).Verdict()
				if v[verdict], runs = v[verdict]+1, runs+1; verdict != figure.Fail {
					t.Logf("%s, seed %d, share %v: %v", kind, seed, share, verdict)
				}
			}
		}
		t.Logf("%d canaries of 100,000 requests, %v of them 10%% slower: %d pass, %d inconclusive, %d fail", runs, share, v[figure.Pass], v[figure.Inconclusive], v[figure.Fail])
		if v[figure.Pass] > runs/20 || share == 0.5 && v[figure.Fail] < runs*2/3 {
			t.Error("too many get through")
		}
	}
}
