package experiment_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/sim/experiment"
)

func TestRequestsThatCannotBeReplayedLeaveTheirWorkloadInDoubt(t *testing.T) {
	log := []byte("started_at,workload,latency_ms,route,outcome,cost_usd\n")
	for i := range 2400 {
		workload := map[bool]string{true: "search", false: "chat"}[i%6 == 0]
		log = fmt.Appendf(log, "%d,%s,%d,main,accepted,0.01\n", 1772323200+i, workload, 900+i%50)
	}
	// Loading places only the first few of the rows that follow the last start time.
	for i := range 60 {
		log = fmt.Appendf(log, ",search,%d,main,accepted,0.01\n", 900+i%50)
	}
	log = append(log, ",chat,900,main,accepted,0.01\n"...)
	in := logged.File(t, testkit.Save(t, t.TempDir(), "log.csv", string(log)), analysis.Options{})
	checks := logged.Start(t, in, experiment.Setup{Replications: 2}).Checks
	if reasons := checks["search"].Inconclusive; len(reasons) != 1 || !strings.Contains(reasons[0], `of the 460 requests of "search" have no start time`) {
		t.Errorf("search is in doubt for %q", reasons)
	}
	if reasons := checks["chat"].Inconclusive; len(reasons) > 0 || in.Analyze().Omitted != "" {
		t.Errorf("one stray request, or what was measured, is in doubt: %q", reasons)
	}
}
