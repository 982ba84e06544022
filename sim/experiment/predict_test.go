package experiment_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

func newWorld(t *testing.T, kind string, requests int) *world.World {
	t.Helper()
	return testkit.Must(world.New(kind, world.Options{Seed: 7, Requests: requests}))
}

// try replays a candidate on a world's log.
func try(t *testing.T, w *world.World, candidate *routing.Policy) *experiment.Result {
	t.Helper()
	e := logged.Experiment(t, w, experiment.Setup{Replications: 8}, candidate)
	return testkit.Must(e.Try(t.Context(), experiment.Candidate{Policy: e.Log.Candidates[0]}))
}

func TestLoggedPolicyGivesBackTheLog(t *testing.T) {
	for _, kind := range []string{"outages", "hangs", "hedged", "long-breaker", "quota", "streaming"} {
		w := newWorld(t, kind, 8000)
		truth, err := w.Truth(w.Logged)
		if err != nil {
			t.Fatal(err)
		}
		got := try(t, w, w.Logged).Workloads["chat"]
		for _, n := range []figure.Name{figure.AcceptedRate, figure.AcceptedP99, figure.LoggedCost, figure.AttemptsPerRequest} {
			testkit.Near(t, kind+" "+n.String(), got.At(n).Value, truth["chat"][n], 0.005)
			if d := *got.Difference.At(n); d != figure.Exact(0) {
				t.Errorf("%s: %s differs from itself by %+v", kind, n, d)
			}
		}
	}
}

func TestSameBytesOnAnyNumberOfCores(t *testing.T) {
	on := func(cores int) string {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		w := newWorld(t, "together", 8000)
		text, err := json.Marshal(try(t, w, w.Candidate("all-round")))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	if one, four := on(1), on(4); one != four {
		t.Errorf("one core gave\n%s\nand four gave\n%s", one, four)
	}
}

func TestPairingCancelsSharedLuck(t *testing.T) {
	w := newWorld(t, "outages", 8000)
	before := w.Candidate("hedge")
	after := before.Clone()
	*after.Workloads[0].Hedge.After += *after.Workloads[0].Hedge.After / 100
	e := logged.Experiment(t, w, experiment.Setup{Replications: 8})
	a, b := testkit.Must(e.Predict(t.Context(), before))["chat"], testkit.Must(e.Predict(t.Context(), after))["chat"]
	change := experiment.Difference(a, b).TotalCost
	if own, paired := b.TotalCost.High-b.TotalCost.Low, change.High-change.Low; paired > own/2 {
		t.Errorf("the cost's interval is %v wide, and that of a small change in it %v", own, paired)
	}
}

func TestUnseenRouteIsAGuessAndSaysSo(t *testing.T) {
	unseen := routing.Route{Name: "new"}
	w := newWorld(t, "calm", 8000)
	p := w.Logged.Clone()
	p.Routes, p.Workloads[0].Chain[0].Route = append(p.Routes, unseen), "new"
	o := try(t, w, p).Workloads["chat"]
	if !o.Unsupported || len(o.Inconclusive) != 1 || o.Evidence.Extrapolated < 0.9 || o.TotalCost.Known() {
		t.Errorf("unsupported: %v, evidence %+v, cost %+v", o.Unsupported, o.Evidence, o.TotalCost)
	}
	if o.AcceptedP50.High < 2*o.AcceptedP50.Low {
		t.Errorf("the median's interval is narrow: %+v", o.AcceptedP50)
	}
	if !strings.Contains(fmt.Sprint(o.Gaps), `2,000 ordinary requests on "new"`) {
		t.Errorf("gaps: %v", o.Gaps)
	}
}

func TestLongerTimeoutIsExtrapolation(t *testing.T) {
	w := newWorld(t, "tight-timeout", 8000)
	o := try(t, w, w.Candidate("long-timeout")).Workloads["chat"]
	if o.TailEvidence.Extrapolated < 0.2 || len(o.Gaps) == 0 || o.AcceptedP99.High < 1.1*o.AcceptedP99.Value {
		t.Errorf("tail evidence %+v, gaps %v, p99 %+v", o.TailEvidence, o.Gaps, o.AcceptedP99)
	}
}

func TestPredictStopsWhenCancelled(t *testing.T) {
	w := newWorld(t, "calm", 8000)
	e := logged.Experiment(t, w, experiment.Setup{Replications: 8})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := e.Predict(ctx, w.Logged); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
