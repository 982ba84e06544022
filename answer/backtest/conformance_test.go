//go:build conformance

package backtest_test

import (
	"testing"

	"github.com/hindcast/hindcast/answer/backtest"
	"github.com/hindcast/hindcast/internal/testbed/world"
)

// A backtest that cries wolf on an honest log is no use.
func TestConformanceHonestLogsPass(t *testing.T) {
	runs, failed, compared, held := 0, 0, 0, 0
	for _, kind := range world.Kinds() {
		w := newWorld(t, kind, 7, 40_000)
		for _, q := range []backtest.Question{read(t, w, w.Logged), read(t, w, nil, w.Canary(w.Candidate("short-timeout"), 0.25)...)} {
			r := run(t, q)
			if runs, compared, held = runs+1, compared+r.Compared, held+r.Held; r.Off > 0 {
				failed++
			}
			for _, c := range r.Checks {
				for name, workload := range c.Workloads {
					for key, p := range workload.Figures {
						if p.Agreement == backtest.Off {
							t.Logf("%s, %s check, %s %s: predicted %.4g, observed %.4g", kind, c.Kind, name, key, p.Predicted, p.Observed.Value)
						}
					}
				}
			}
		}
	}
	t.Logf("%d of %d backtests fail; %d of %d held-out figures lie within their interval", failed, runs, held, compared)
	if 10*failed > runs || float64(held) < 0.8*float64(compared) {
		t.Error("honest logs fail too often")
	}
}
