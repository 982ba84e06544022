//go:build conformance

package main

import (
	"encoding/csv"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/target"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/experiment"
)

func policyAt(t *testing.T, path string) *routing.Policy {
	t.Helper()
	p, err := routing.LoadPolicy(path)
	testkit.Check(t, err)
	return p
}

func holdToTargets(t *testing.T, check string, cases []outcome) {
	t.Helper()
	report, err := target.Judge(check, target.AllowKnown, targets(cases))
	t.Log("\n" + tables(cases, true) + report)
	testkit.Check(t, err)
}

// The truth of these logs comes from a separate implementation of the engine's rules.
func TestConformancePracticeLogs(t *testing.T) {
	var cases []outcome
	for _, name := range []string{"extraction", "outages", "quota"} {
		policy := func(file string) *routing.Policy {
			return policyAt(t, testkit.Corpus(t, "practice", name, "policies", file+".yaml"))
		}
		var truths map[string]map[string]float64
		testkit.ReadJSON(t, testkit.Corpus(t, "practice", name, "truth.json"), &truths)
		delete(truths, "logged")
		e := exam{world: name, name: name, log: testkit.Corpus(t, "practice", name, "attempts.csv.gz"), logged: policy("logged")}
		for _, candidate := range slices.Sorted(maps.Keys(truths)) {
			var figures world.Figures
			for n := range figure.Names {
				figures[n] = truths[candidate][n.Key()]
			}
			e.candidates = append(e.candidates, world.Candidate{Name: candidate, Policy: policy(candidate)})
			e.truths = append(e.truths, map[string]world.Figures{e.logged.Workloads[0].Name: figures})
		}
		outcomes, err := e.judge(t.Context(), 0)
		testkit.Check(t, err)
		cases = append(cases, outcomes...)
	}
	if len(cases) != 24 {
		t.Errorf("%d cases, want 24", len(cases))
	}
	holdToTargets(t, "practice-logs", cases)
}

// The log hides the retries of every other round of real probes. The truth counts the real failures with all of them.
func TestConformanceRealProbes(t *testing.T) {
	oneRetry := policyAt(t, testkit.Corpus(t, "real", "ais3", "one-retry.yaml"))
	x, err := start(t.Context(), testkit.Corpus(t, "real", "ais3", "attempts.csv.gz"), analysis.Options{Candidates: []*routing.Policy{oneRetry}}, experiment.Full.Most)
	testkit.Check(t, err)
	prediction, err := x.Predict(t.Context(), x.Deploy(x.Log.Candidates[0]))
	testkit.Check(t, err)
	resampled, err := sim.NewReplayer(resample(x.Log.Trace)).Run(x.Log.Candidates[0], sim.RunOptions{})
	testkit.Check(t, err)
	var truths map[string]struct{ Failed float64 }
	testkit.ReadJSON(t, testkit.Corpus(t, "real", "ais3", "truth.json"), &truths)
	var truth, predicted, independent float64
	for i := range resampled {
		name := resampled[i].Workload
		f := prediction[name]
		failed := f.Requests * (1 - f.AcceptedRate.Value)
		truth, predicted, independent = truth+truths[name].Failed, predicted+failed, independent+resampled[i].Requests-resampled[i].Accepted
		t.Logf("%-24s %4.0f failed, %4.0f predicted (%+.1f%%)", name, truths[name].Failed, failed, 100*(failed/truths[name].Failed-1))
	}
	t.Logf("all: %.0f failed, %.0f predicted (%+.1f%%), %.0f by independent resampling", truth, predicted, 100*(predicted/truth-1), independent)
	if len(prediction) != len(truths) || math.Abs(predicted/truth-1) > 0.05 {
		t.Error("the prediction is not within 5% of the real count")
	}
}

// Synthetic providers answer an hour of real arrivals and token counts.
func TestConformanceRealArrivals(t *testing.T) {
	file, err := os.Open(testkit.Corpus(t, "real", "azure-2023", "AzureLLMInferenceTrace_conv.csv"))
	testkit.Check(t, err)
	defer func() { testkit.Check(t, file.Close()) }()
	rows, err := csv.NewReader(file).ReadAll()
	testkit.Check(t, err)
	var arrivals []world.Arrival
	var first time.Time
	for i, row := range rows[1:] {
		at, err := time.Parse(time.DateTime, row[0])
		testkit.Check(t, err)
		input, err := strconv.ParseFloat(row[1], 64)
		testkit.Check(t, err)
		output, err := strconv.ParseFloat(row[2], 64)
		testkit.Check(t, err)
		if i == 0 {
			first = at
		}
		arrivals = append(arrivals, world.Arrival{After: at.Sub(first), InputTokens: input, OutputTokens: output})
	}
	var cases []outcome
	for _, kind := range []string{"outages", "brownouts", "hangs", "blips", "quota"} {
		bed := testBed{kind, world.Options{Seed: 3, Arrivals: arrivals}}
		w, err := world.New(kind, bed.Options)
		testkit.Check(t, err)
		outcomes, err := judgeWorld(t.Context(), bed, w, 0)
		testkit.Check(t, err)
		cases = append(cases, outcomes...)
	}
	holdToTargets(t, "real-arrivals", cases)
}
