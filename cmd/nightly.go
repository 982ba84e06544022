package cmd

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
)

// unjudged returns why a window cannot be said to keep its limits, whatever its figures. Within a window a workload
// may simply be idle, so there that is no error: it must not hide another workload's breach.
func (f *inputFlags) unjudged(cmd *cobra.Command, slo figure.SLO, in *analysis.Inputs) (reasons []string, err error) {
	if !slo.Given() || f.since.IsZero() && f.until.IsZero() || len(f.workloads) > 0 {
		err = matchSLO(cmd, slo, in)
	} else {
		for _, unmatched := range slo.Unmatched(in.WorkloadNames()) {
			reasons = append(reasons, unmatched.Error()+". It may be idle in this window, or misspelt; its limits are not checked.")
		}
	}
	if slo.Given() && !f.now.IsZero() {
		reasons = append(reasons, in.Silence(cmp.Or(f.until, f.now)))
	}
	return reasons, err
}
