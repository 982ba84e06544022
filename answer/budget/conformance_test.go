//go:build conformance

package budget_test

import (
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/budget"
	"github.com/hindcast/hindcast/internal/testbed/world"
)

// Every kind of world at full size, at its default target and at 99%.
func TestConformanceDeadlinesReachTheirTargets(t *testing.T) {
	promised, kept, tight := 0, 0, 0
	for _, kind := range world.Kinds() {
		w, q := askOf(t, kind, world.Options{Seed: 7})
		q.MaxCost = costLimit("+10%")
		for _, q.Target = range []float64{0, 0.99} {
			b := size(t, q)
			figures, hurried := truth(t, w, b.Policy), truth(t, w, shortened(b.Policy, 0.8))
			for name, p := range b.Workloads {
				got := figures[name][figure.AcceptedRate]
				t.Logf("%-15s %-10s %.3f: %-8s at %6.0f ms, truly %.4f; %.4f with a fifth less", kind, name, p.Target, p.Status, p.DeadlineMS, got, hurried[name][figure.AcceptedRate])
				if p.Status == budget.Missed && got >= float64(p.Target) {
					t.Errorf("%s %s: called out of reach, but reached", kind, name)
				}
				if p.Status != budget.Reached {
					continue
				}
				if promised++; got >= float64(p.Target) {
					kept++
				}
				if hurried[name][figure.AcceptedRate] < float64(p.Target) {
					tight++
				}
			}
		}
	}
	t.Logf("%d of %d deadlines reach their target; %d would not if a fifth shorter", kept, promised, tight)
	if promised < len(world.Kinds()) || float64(kept) < 0.95*float64(promised) {
		t.Error("too few deadlines reach their target")
	}
}
