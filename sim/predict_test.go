package sim_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/world"
)

func fit(t *testing.T, kind string, more ...routing.Route) (*world.World, *model.Model) {
	t.Helper()
	w, err := world.New(kind, world.Options{Seed: 7, Requests: 8000})
	if err != nil {
		t.Fatal(err)
	}
	m, err := model.Fit(w.Trace(), model.Options{Logged: w.Logged, Routes: more})
	if err != nil {
		t.Fatal(err)
	}
	return w, m
}

func simulate(t *testing.T, m *model.Model, baseline, candidate *routing.Policy) *sim.Simulation {
	t.Helper()
	s, err := sim.Simulate(t.Context(), sim.Question{Options: sim.Options{Replications: 8}, Model: m, Source: m, Baseline: baseline, Candidate: candidate})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestLoggedPolicyGivesBackTheLog(t *testing.T) {
	for _, kind := range []string{"outages", "hangs", "hedged", "long-breaker", "quota", "streaming"} {
		w, m := fit(t, kind)
		truth, err := w.Truth(w.Logged)
		if err != nil {
			t.Fatal(err)
		}
		got := simulate(t, m, w.Logged, w.Logged).Workloads["chat"]
		for _, n := range []figure.Name{figure.AcceptedRate, figure.AcceptedP99, figure.LoggedCost, figure.AttemptsPerRequest} {
			if !near(got.At(n).Value, truth["chat"][n], 0.005) {
				t.Errorf("%s: %s = %v, but the log has %v", kind, n, got.At(n).Value, truth["chat"][n])
			}
			if d := *got.Difference.At(n); d != figure.Exact(0) {
				t.Errorf("%s: %s differs from itself by %+v", kind, n, d)
			}
		}
	}
}

func TestSameBytesOnAnyNumberOfCores(t *testing.T) {
	on := func(cores int) string {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		w, m := fit(t, "together")
		text, err := json.Marshal(simulate(t, m, w.Logged, w.Candidate("all-round")))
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
	w, m := fit(t, "outages")
	before := w.Candidate("hedge")
	after := before.Clone()
	*after.Workloads[0].Hedge.After += *after.Workloads[0].Hedge.After / 100
	o := simulate(t, m, before, after).Workloads["chat"]
	if own, paired := o.TotalCost.High-o.TotalCost.Low, o.Difference.TotalCost.High-o.Difference.TotalCost.Low; paired > own/2 {
		t.Errorf("the cost's interval is %v wide, and that of a small change in it %v", own, paired)
	}
}

func TestUnseenRouteIsAGuessAndSaysSo(t *testing.T) {
	unseen := routing.Route{Name: "new"}
	w, m := fit(t, "calm", unseen)
	p := w.Logged.Clone()
	p.Routes, p.Workloads[0].Chain[0].Route = append(p.Routes, unseen), "new"
	s := simulate(t, m, w.Logged, p)
	o := s.Workloads["chat"]
	if !s.Unsupported || o.Evidence.Extrapolated < 0.9 || o.TotalCost.Known() {
		t.Errorf("unsupported: %v, evidence %+v, cost %+v", s.Unsupported, o.Evidence, o.TotalCost)
	}
	if o.AcceptedP50.High < 2*o.AcceptedP50.Low {
		t.Errorf("the median's interval is narrow: %+v", o.AcceptedP50)
	}
	if !strings.Contains(fmt.Sprint(o.Gaps), `2,000 ordinary requests on "new"`) {
		t.Errorf("gaps: %v", o.Gaps)
	}
}

func TestLongerTimeoutIsExtrapolation(t *testing.T) {
	w, m := fit(t, "tight-timeout")
	o := simulate(t, m, w.Logged, w.Candidate("long-timeout")).Workloads["chat"]
	if o.TailEvidence.Extrapolated < 0.2 || len(o.Gaps) == 0 || o.AcceptedP99.High < 1.1*o.AcceptedP99.Value {
		t.Errorf("tail evidence %+v, gaps %v, p99 %+v", o.TailEvidence, o.Gaps, o.AcceptedP99)
	}
}

func TestPredictStopsWhenCancelled(t *testing.T) {
	w, m := fit(t, "calm")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := sim.Predict(ctx, m, []*routing.Policy{w.Logged}, sim.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
