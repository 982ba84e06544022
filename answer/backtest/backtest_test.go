package backtest_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/backtest"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/routing"
)

func newWorld(t *testing.T, kind string, seed uint64, requests int) *world.World {
	t.Helper()
	w, err := world.New(kind, world.Options{Seed: seed, Requests: requests})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// read writes a world's log and reads it as the command does.
func read(t *testing.T, w *world.World, current *routing.Policy, arms ...world.Arm) backtest.Question {
	t.Helper()
	q := backtest.Question{Policies: map[string]*routing.Policy{}, Seed: 1}
	o := analysis.Options{Current: current, By: []string{backtest.VersionField}}
	for _, arm := range arms {
		q.Policies[arm.Version], o.Candidates = arm.Policy, append(o.Candidates, arm.Policy)
	}
	q.Inputs = logged.World(t, w, o, arms...)
	return q
}

func run(t *testing.T, q backtest.Question) *backtest.Result {
	t.Helper()
	r, err := backtest.Run(t.Context(), q)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func checkOf(t *testing.T, r *backtest.Result, kind backtest.Kind) *backtest.Check {
	t.Helper()
	i := slices.IndexFunc(r.Checks, func(c *backtest.Check) bool { return c.Kind == kind })
	if i < 0 {
		t.Fatalf("no %s check in %+v", kind, r)
	}
	return r.Checks[i]
}

func TestAnHonestLogPredictsItself(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"outages", "unstated-quota"} {
		w := newWorld(t, kind, 1, 12_000)
		r := run(t, read(t, w, w.Logged))
		slices := checkOf(t, r, backtest.Slices).Workloads["chat"]
		if r.Off > 0 || r.Held < 4 || slices.Requests < 2900 || slices.Requests > 3100 {
			t.Errorf("%s: %d off, %d of %d held: %+v", kind, r.Off, r.Held, r.Compared, slices.Figures)
		}
	}
}

// What the hidden requests did must not reach their prediction.
func TestHiddenRequestsAreHidden(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "calm", 1, 6000)
	q := read(t, w, nil, w.Canary(w.Logged, 0.3)...)
	trace := q.Inputs.Trace
	for i := range trace.Requests {
		if r := &trace.Requests[i]; trace.Groups[r.Group].Field(backtest.VersionField) == "v2" && r.Count == 1 {
			r.LatencyMS /= 2
			trace.Attempts[r.First].LatencyMS /= 2
		}
	}
	if err := q.Inputs.Fit(); err != nil {
		t.Fatal(err)
	}
	r := run(t, q)
	if p := checkOf(t, r, backtest.Version).Workloads["chat"].Figures[figure.AcceptedP50.Key()]; p.Agreement != backtest.Off || p.Error < 0.8 || r.Off == 0 {
		t.Errorf("an arm that is twice as fast for no reason gave %+v", p)
	}
}

// This log keeps every troubled request and a fifth of the rest. Unweighted, its failures look five times as common.
func TestALogThatOversamplesFailuresPredictsItself(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "sampled", 7, 40_000)
	if r := run(t, read(t, w, w.Logged)); r.Off > 0 {
		t.Errorf("%+v", checkOf(t, r, backtest.Slices).Workloads["chat"].Figures)
	}
}

func TestAWrongPolicyIsCaught(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "outages", 1, 6000)
	wrong := w.Logged.Clone()
	wrong.Workloads[0].Chain[0].Timeout = time.Second
	if p := checkOf(t, run(t, read(t, w, wrong)), backtest.Replay).Workloads["chat"].Figures[figure.FallbackRate.Key()]; p.Agreement != backtest.Off {
		t.Errorf("fallback rate: %+v", p)
	}
}

func TestOneVersionPredictsAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "hangs", 1, 12_000)
	next := w.Candidate("short-timeout")
	canary := read(t, w, nil, w.Canary(next, 0.3)...)
	inferred := canary
	inferred.Policies = nil
	for name, c := range map[string]struct {
		backtest.Question
		counts, inferred bool
	}{
		"canary":   {canary, true, false},
		"inferred": {inferred, true, true},
		"rollout":  {read(t, w, nil, w.Rollout(next, 0.6)...), false, false},
	} {
		check := checkOf(t, run(t, c.Question), backtest.Version)
		p := check.Workloads["chat"].Figures[figure.FallbackRate.Key()]
		if check.From != "v1" || check.To != "v2" || check.Counts != c.counts || check.Inferred != c.inferred || p.Agreement == backtest.Off {
			t.Errorf("%s: %+v, fallback rate %+v", name, check, p)
		}
	}

	canary.Policies["v3"] = next
	if _, err := backtest.Run(t.Context(), canary); err == nil || !strings.Contains(err.Error(), `the log has "v1", "v2"`) {
		t.Errorf("an unknown version gave %v", err)
	}
}

func TestAShortLogComparesNothing(t *testing.T) {
	t.Parallel()
	for _, requests := range []int{1, 120} {
		w := newWorld(t, "calm", 1, requests)
		if r := run(t, read(t, w, w.Logged)); r.Compared > 0 || r.Off > 0 {
			t.Errorf("%d requests: %+v", requests, r)
		}
	}
}
