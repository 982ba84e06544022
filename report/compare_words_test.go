package report

import (
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/compare"
)

func TestAPassOwnsUpToASlowerFirstToken(t *testing.T) {
	w := &compare.Workload{Verdict: figure.Pass}
	w.Baseline.TTFTP95, w.TTFTP95, w.Difference.TTFTP95 = figure.Exact(500), figure.Exact(900), figure.Exact(400)
	w.SlowerStart = new(figure.Paired(figure.TTFTP95, &w.Baseline, &w.Set, &w.Difference))
	d := &Document{}
	compareHeadline(d, &compare.Result{Decision: compare.Widen, Candidate: "new.yaml", Workloads: map[string]*compare.Workload{"chat": w}})
	for _, want := range []string{"no real regression in p99, cost or the accepted rate", "First token p95 is worse on chat (+80.0%, to 900 ms), which only --max-ttft would fail."} {
		if !strings.Contains(d.Headline, want) {
			t.Errorf("want %q in %q", want, d.Headline)
		}
	}
}
