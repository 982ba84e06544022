package main

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/world"
)

func TestTheModelBeatsResamplingOnOutages(t *testing.T) {
	bed := testBed{"outages", world.Options{Seed: 1, Requests: 15_000}}
	w, err := world.New(bed.kind, bed.Options)
	if err != nil {
		t.Fatal(err)
	}
	cases, err := judgeWorld(t.Context(), bed, w, 8)
	if err != nil {
		t.Fatal(err)
	}
	for i, m := range measures {
		if ours, theirs := spreadOf(cases, i, score.modelError), spreadOf(cases, i, score.resampledError); 2*ours.p90 > theirs.p90 {
			t.Errorf("%s: %v, against %v by resampling", m.label, ours, theirs)
		}
	}
}

func TestEachTargetThatIsMissedIsNamed(t *testing.T) {
	exact := score{truth: 100, resampled: 150, predicted: figure.Figure{Value: 100, Low: 99, High: 101}}
	cases := make([]outcome, 20)
	for i := range cases {
		cases[i].scores = [...]score{exact, exact, exact}
	}
	missed := func() (names []string) {
		for _, f := range targets(cases) {
			if f.Missed() {
				names = append(names, f.Name)
			}
		}
		return names
	}
	if text := tables(cases, true); missed() != nil || !strings.Contains(text, "50.0 / 50.0 / 50.0") {
		t.Error(missed(), text)
	}
	cases[0].scores[1].truth = 95
	cases[1].scores[2].predicted.Value = math.NaN()
	cases[2].inconclusive = true
	if want := []string{"inconclusive cases", "worst error on cost per accepted", "worst error on failure rate"}; !slices.Equal(missed(), want) {
		t.Errorf("%q", missed())
	}
}

// A few hundred logged requests are too few for the targets.
func TestAMissedTargetFailsTheCommand(t *testing.T) {
	var out strings.Builder
	if err := run(strings.Fields("-worlds sampled -seeds 1 -requests 1000"), &out); err == nil || !strings.Contains(out.String(), "MISSED") {
		t.Errorf("error %v, output:\n%s", err, &out)
	}
}

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{"-seeds one": "whole number", "-worlds calmm": "unknown world", "-quick -held-out": "leave out"} {
		if err := run(strings.Fields(args), new(strings.Builder)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", args, err)
		}
	}
}
