package experiment_test

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest/ingesttest"
	"github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
	"github.com/hindcast/hindcast/sim/scenario"
)

// savedLog writes a world's log, and returns its path.
func savedLog(t *testing.T, w *world.World) string {
	dir := t.TempDir()
	testkit.Check(t, w.Save(dir))
	return filepath.Join(dir, world.LogFile)
}

// outcomesOf sets a candidate beside the baseline, by workload.
func outcomesOf(t *testing.T, e *experiment.Experiment, p *routing.Policy) map[string]*experiment.Outcome {
	outcomes, p := map[string]*experiment.Outcome{}, e.Deploy(p)
	for name, f := range testkit.Must(e.Predict(t.Context(), p)) {
		outcomes[name] = e.Outcome(name, p, f)
	}
	return outcomes
}

var sampledFigures = []figure.Name{figure.AcceptedP99, figure.CostPerAccepted, figure.AcceptedRate}

func TestStretchesStandForTheWholeLog(t *testing.T) {
	t.Parallel()
	// Its brownouts fail nearly enough calls to trip the breaker, so a stretch's cold start would.
	w := testkit.Must(world.New("brownouts", world.Options{Seed: 2, Requests: 300_000, Span: 16 * time.Hour}))
	path, o, setup := savedLog(t, w), analysis.Options{Current: w.Logged}, experiment.Setup{Replications: 8}
	whole, part := logged.Start(t, logged.File(t, path, o), setup), logged.Start(t, logged.Sampled(t, path, 80_000, o), setup)

	t.Run("figures", func(t *testing.T) {
		for _, name := range []string{"breaker", "hedge"} {
			want, got := outcomesOf(t, whole, w.Candidate(name))["chat"], outcomesOf(t, part, w.Candidate(name))["chat"]
			if len(got.Inconclusive) > 0 || math.Abs(got.Requests/want.Requests-1) > 0.01 || got.Counted() > got.Requests/10 {
				t.Errorf("%s: %.0f requests stand for %.0f of %.0f; %q", name, got.Counted(), got.Requests, want.Requests, got.Inconclusive)
			}
			for _, n := range append(sampledFigures, figure.TotalCost) {
				x, y := got.At(n), want.At(n)
				// The accepted rate's interval is set by the fallback's worst case, and not by sampling.
				wider := x.High-x.Low > y.High-y.Low || n == figure.AcceptedRate
				if y.Value < x.Low || y.Value > x.High || !wider || math.Abs(x.Value/y.Value-1) > 0.05 {
					t.Errorf("%s: %s is %v from the sample, and %v from the whole log", name, n, *x, *y)
				}
			}
		}
	})

	t.Run("the baseline's intervals hold the table's retries and fallbacks", func(t *testing.T) {
		for name, o := range outcomesOf(t, part, w.Candidate("breaker")) {
			for _, n := range []figure.Name{figure.AttemptsPerRequest, figure.FallbackRate} {
				if !o.Baseline.At(n).Holds(o.Measured.At(n).Value) {
					t.Errorf("%s: %s is %v, and was measured at %v", name, n, *o.Baseline.At(n), o.Measured.At(n).Value)
				}
			}
		}
	})

	t.Run("what they cannot show", func(t *testing.T) {
		long, roomy := w.Candidate("breaker"), w.Logged.Clone()
		long.Routes[0].Breakers[0].OpenFor, roomy.Workloads[0].Fallback.HourlyBudgetUSD = 10*time.Minute, new(1e6)
		for reason, p := range map[string]*routing.Policy{"stays open": long, "fallback budget": w.Candidate("spend-cap")} {
			got := outcomesOf(t, part, p)["chat"].Inconclusive
			if !slices.ContainsFunc(got, func(s string) bool { return strings.Contains(s, reason) && strings.Contains(s, "max_rows") }) {
				t.Errorf("no doubt of the %s: %q", reason, got)
			}
		}
		if got := outcomesOf(t, part, roomy)["chat"].Inconclusive; len(got) > 0 {
			t.Errorf("a budget that cannot run out: %q", got)
		}
		outage := scenario.Conditions{Faults: []scenario.Fault{{Routes: []string{"main"}, Kind: scenario.Outage, For: time.Hour}}}
		if _, err := experiment.New(t.Context(), part.Log, experiment.Setup{Conditions: outage}); !errors.Is(err, analysis.ErrSampled) {
			t.Errorf("a scenario gave %v", err)
		}
		if part.Periods(part.Replayer) != nil {
			t.Error("other periods were drawn from the stretches")
		}
	})

	t.Run("a wrong policy", func(t *testing.T) {
		e := logged.Start(t, logged.Sampled(t, path, 80_000, analysis.Options{Current: w.Candidate("retry-only")}), setup)
		if len(e.Checks["chat"].Mismatches) == 0 {
			t.Error("the weights hid it")
		}
	})

	t.Run("too few rows", func(t *testing.T) {
		path, o.Sample = logged.Sample(t, path, 5000, sample.Replay)
		store := ingesttest.Store(t, path)
		_, err := analysis.Read(t.Context(), store, o)
		if testkit.Check(t, store.Close()); !errors.Is(err, analysis.ErrSampled) {
			t.Errorf("got %v", err)
		}
	})
}
