package experiment

import (
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
)

func TestMonthlyAddsUpWhatIsKnownAndNothingElse(t *testing.T) {
	daily := func(bill float64, change figure.Figure, attempts float64) Spending {
		w := Spending{Baseline: &figure.Set{TotalCost: figure.Exact(bill)}, Difference: &figure.Set{TotalCost: change}, Hours: 24}
		w.Difference.AttemptsPerRequest = figure.Exact(attempts)
		return w
	}
	unknown := figure.Unknown()
	workloads := map[string]Spending{"a": daily(10, figure.Around(2, 1), 0.1), "b": daily(5, figure.Around(-1, 0.5), -0.1)}
	want := figure.Around(30, 45)
	if m := Monthly(workloads, 24); m.Difference != want || m.Baseline != 450 {
		t.Errorf("got %+v", m)
	}
	if m := Monthly(workloads, 0.5); m.Difference.Known() {
		t.Errorf("half an hour gives %+v", m)
	}
	tiny := map[string]Spending{"a": workloads["a"], "tiny": daily(0.5, figure.Figure{Value: 0, Low: unknown.Low, High: unknown.High}, 0.1)}
	if m := Monthly(tiny, 24); m.Difference != figure.Around(60, 45) {
		t.Errorf("with a workload that has no interval: %+v", m)
	}
	workloads["free"] = daily(unknown.Value, unknown, 0)
	if m := Monthly(workloads, 24); m.Difference != want || m.Baseline.Known() {
		t.Errorf("with an unpriced workload that is left alone: %+v", m)
	}
	workloads["free"] = daily(unknown.Value, unknown, 0.1)
	if m := Monthly(workloads, 24); m.Difference.Known() || !strings.Contains(m.Unknown, `"free" has no price`) {
		t.Errorf("with one that changes: %+v", m)
	}
	doubted := daily(1, figure.Exact(0), 0)
	doubted.Doubted = true
	if m := Monthly(map[string]Spending{"a": doubted}, 24); m.Difference.Known() {
		t.Errorf("with one that is inconclusive: %+v", m)
	}
}
