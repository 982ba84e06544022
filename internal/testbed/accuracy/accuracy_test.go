package main

import (
	"math"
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

func TestMissesNamesEachTargetThatIsMissed(t *testing.T) {
	exact := score{truth: 100, resampled: 150, predicted: figure.Figure{Value: 100, Low: 99, High: 101}}
	cases := make([]outcome, 20)
	for i := range cases {
		cases[i].scores = [...]score{exact, exact, exact}
	}
	if text := tables(cases, true); !strings.Contains(text, "Every target is met") || !strings.Contains(text, "50.0 / 50.0 / 50.0") {
		t.Error(text)
	}
	cases[0].scores[1].truth = 95
	cases[1].scores[2].predicted.Value = math.NaN()
	got := misses(cases)
	if len(got) != 2 || !strings.Contains(got[0], "cost per accepted is off by 0.0% / 5.3%") || !strings.Contains(got[1], "failure rate") {
		t.Errorf("%q", got)
	}
}

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{"-seeds one": "whole number", "-worlds calmm": "unknown world"} {
		if err := run(strings.Fields(args), new(strings.Builder)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", args, err)
		}
	}
}
