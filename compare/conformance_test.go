//go:build conformance

package compare

import (
	"testing"

	"github.com/hindcast/hindcast/sim/world"
)

// These need no corpus, only more time than a unit test may take.

func TestConformanceTwinArmsSeldomFail(t *testing.T) {
	for _, c := range []struct{ runs, requests int }{{360, 2000}, {360, 20_000}, {90, 100_000}} {
		v := twinVerdicts(t, c.runs, c.requests)
		t.Logf("%d canaries of %d requests under one policy: %d pass, %d inconclusive, %d fail", c.runs, c.requests, v[Pass], v[Inconclusive], v[Fail])
		if v[Fail] > c.runs/20 {
			t.Error("over 5% fail")
		}
	}
}

func TestConformanceATenthOnP99IsCaught(t *testing.T) {
	for _, share := range []float64{0.5, 0.1} {
		var v [Fail + 1]int
		runs := 0
		for _, kind := range world.Kinds() {
			for seed := range uint64(2) {
				arms := twinArms(kind, seed, 100_000, share)
				slowDown(arms[1], 1.1)
				verdict := must(Canary(t.Context(), arms[0], arms[1], Limits{})).Verdict()
				if v[verdict], runs = v[verdict]+1, runs+1; verdict != Fail {
					t.Logf("%s, seed %d, share %v: %v", kind, seed, share, verdict)
				}
			}
		}
		t.Logf("%d canaries of 100,000 requests, %v of them 10%% slower: %d pass, %d inconclusive, %d fail", runs, share, v[Pass], v[Inconclusive], v[Fail])
		if v[Pass] > runs/20 || share == 0.5 && v[Fail] < runs*2/3 {
			t.Error("too many get through")
		}
	}
}
