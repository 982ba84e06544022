package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/sim/spend"
)

func newSpend() *cobra.Command {
	var (
		inputs  inputFlags
		what    scenarioFlags
		out     outputFlags
		request inputRequest
		seed    uint64
	)
	cmd := &cobra.Command{
		Use:   "spend [FILE...]",
		Short: "Show where the money goes, and forecast a month",
		Long: `Splits spend by day, route, trigger and owner into primary, retry, fallback,
hedge, rejected and abandoned. It forecasts a month, prices an hour's outage of
each route and each rescued answer, and says when fallback budgets run out.

The split is the log's own. With --traffic, --replicas or --scenario it comes
from replays of the policy. Routes without a price are named and left out of
the totals. The exit code is 3 when no cost is known at all.`,
		Example: `  hindcast spend attempts.csv.gz --policy policy.yaml
  hindcast spend --db prod.duckdb --policy policy.yaml --format csv > spend.csv
  hindcast spend logs/ --policy policy.yaml --traffic 2x --prices prices.json`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			request.traffic = what.Traffic
			load := inputs.loadToBill
			if what.Changed() {
				load = inputs.load
			}
			in, err := load(cmd, paths, request)
			if err != nil {
				return err
			}
			source, err := what.source(cmd, in.Model)
			if err != nil {
				return err
			}
			result, err := spend.Run(cmd.Context(), spend.Question{Inputs: in, By: request.by, Conditions: what.Conditions, Source: source, Seed: seed})
			if err != nil {
				return err
			}
			return out.write(cmd, report.Spend(result, report.Window(in.Window), in.Current.Hash(), inputs.again(cmd, paths)...))
		},
	}
	owners := []string{"organization", "workspace", "environment", "application"}
	cmd.Flags().StringVar(&request.current, "policy", "", "the policy `file` or gateway config that wrote the log")
	cmd.Flags().StringSliceVar(&request.by, "by", owners, "split by these `fields` of the log, or labels, besides day, workload, route and trigger")
	completeWith(cmd, "by", owners...)
	inputs.register(cmd)
	what.register(cmd)
	seedFlag(cmd, &seed)
	out.register(cmd)
	return cmd
}

// loadToBill is load for a log whose bill is wanted even if it cannot be replayed.
func (f *inputFlags) loadToBill(cmd *cobra.Command, paths []string, r inputRequest) (*analysis.Inputs, error) {
	opts, err := f.options(cmd, r)
	if err != nil {
		return nil, err
	}
	opts.ReplayOptional = true
	store, err := f.open(cmd, paths, opts)
	if err != nil {
		return nil, err
	}
	in, err := analysis.Read(cmd.Context(), store, opts)
	if err = errors.Join(err, store.Close()); err == nil {
		err = in.Fit()
		warn(cmd, in.Warnings...)
	}
	return in, err
}
