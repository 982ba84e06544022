//go:build conformance

package model_test

import (
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testbed/target"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
)

// Short logs have the shortest incidents, which look most like a queue.
func TestConformanceNothingFalseIsFound(t *testing.T) {
	var fits, wrong float64
	for _, kind := range world.Kinds() {
		for i, requests := range []int{1000, 3000, 8000, 8000, 20_000} {
			w, m := fitWorld(kind, uint64(2001+i), requests)
			for r, route := range m.Traffic().Routes {
				truth := w.Traffic().Routes[r]
				if fits++; route.Pools != nil || route.CacheTTL > 0 || route.Limits.Stated() && !truth.Limits.Stated() {
					wrong++
					t.Logf("%s, %d requests: %s", kind, requests, strings.Join(m.Found.Texts(), "; "))
				}
			}
		}
	}
	report, err := target.Judge("false-finds", target.AllowKnown, []target.Figure{target.AtMost("routes given a pool, quota or cache that they lack", wrong/fits, 0.02)})
	t.Logf("%.0f of %.0f routes\n%s", wrong, fits, report)
	testkit.Check(t, err)
}
