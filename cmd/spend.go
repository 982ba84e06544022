package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/answer/spend"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/sim/experiment"
)

func newSpend() *cobra.Command {
	var (
		inputs  inputFlags
		setup   experiment.Setup
		out     outputFlags
		request inputRequest
	)
	cmd := &cobra.Command{
		Use:   "spend [FILE...]",
		Short: "Show where the money goes, and forecast a month",
		Long: `Splits spend by day, route, trigger and owner into primary, retry, fallback,
hedge, rejected and abandoned. It forecasts a month, prices an hour's outage of
each route and each rescued answer, and says when fallback budgets run out.

The split is the log's own. With --traffic, --replicas or --scenario it comes
from replays of the policy. Routes without a price are named and left out of
the totals. The exit code is 3 when no cost is known at all, or when a replay
of the policy does not give back the log.`,
		Example: `  hindcast spend attempts.csv.gz --policy policy.yaml
  hindcast spend --db prod.duckdb --policy policy.yaml --format csv > spend.csv
  hindcast spend logs/ --policy policy.yaml --traffic 2x --prices prices.json`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			request.replayOptional, setup.Effort = !setup.Conditions.Changed(), experiment.Quick
			request.wholePeriod = true
			in, err := inputs.load(cmd, paths, request)
			if err != nil {
				return err
			}
			q := spend.Question{Inputs: in, By: request.by, Seed: setup.Seed}
			if in.NoModel == nil || setup.Conditions.Changed() {
				if q.Experiment, err = inputs.experimentOn(cmd, in, setup); err != nil {
					return err
				}
			}
			result, err := spend.Run(cmd.Context(), q)
			if err != nil {
				return err
			}
			return out.write(cmd, report.Spend(result, report.Window(in.Window), in.Current.Hash(), inputs.again(cmd, paths)...))
		},
	}
	owners := []string{"organization", "workspace", "environment", "application"}
	cmd.Flags().StringVar(&request.current, "policy", "", "the policy `file` or gateway config that wrote the log")
	namesFlag(cmd, &request.by, "by", "split by these `fields` of the log, or labels, besides day, workload, route and trigger (default: "+strings.Join(owners, ", ")+")")
	request.by = owners // set after the flag, whose help could not wrap them
	completeWith(cmd, "by", owners...)
	inputs.register(cmd)
	scenarioFlags(cmd, &setup.Conditions)
	seedFlag(cmd, &setup.Seed)
	out.register(cmd)
	return cmd
}
