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
		q       spend.Question
	)
	cmd := &cobra.Command{
		Use:   "spend [FILE...]",
		Short: "Show where the money went, and forecast the months to come",
		Long: `Says what was spent, how much of it went on fallbacks, and what that cost over
the primary route. It splits spend by day, route and team, and forecasts an
expected and a bad case for each calendar month or quarter. It also prices an
hour's outage of each route, and says when fallback budgets run out.

The split is the log's own. With --traffic, --replicas, --scenario or other
--prices it is a what-if, shown beside the real spend. Routes without a price
are named and left out of the totals. The exit code is 3 when no cost is known
at all, when a forecast that was asked for is unknown, or when a replay of the
policy does not give back the log.`,
		Example: `  hindcast spend attempts.csv.gz --policy policy.yaml
  hindcast spend logs/ --forecast 4q --growth 10% --format xlsx > spend.xlsx
  hindcast spend logs/ --policy policy.yaml --prices prices.csv`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			request.replayOptional, setup.Effort = !setup.Conditions.Changed(), experiment.Quick
			request.wholePeriod, inputs.realSpend = true, &q.RealUSD
			in, err := inputs.load(cmd, paths, request)
			if err != nil {
				return err
			}
			q.Inputs, q.By, q.Seed = in, request.by, setup.Seed
			if in.NoModel == nil || setup.Conditions.Changed() {
				if q.Experiment, err = inputs.experimentOn(cmd, in, setup); err != nil {
					return err
				}
			}
			result, err := spend.Run(cmd.Context(), q)
			if err != nil {
				return err
			}
			forecastAsked := cmd.Flags().Changed("forecast") || cmd.Flags().Changed("growth")
			return out.write(cmd, report.Spend(result, forecastAsked, report.Window(in.Window), in.Current.Hash(), inputs.again(cmd, paths)...))
		},
	}
	owners := []string{"organization", "workspace", "environment", "application"}
	cmd.Flags().StringVar(&request.current, "policy", "", "the policy `file` or gateway config that wrote the log")
	namesFlag(cmd, &request.by, "by", "split by these `fields` of the log, or labels, besides day, workload, route and trigger (default: "+strings.Join(owners, ", ")+")")
	request.by = owners // set after the flag, whose help could not wrap them
	completeWith(cmd, "by", owners...)
	cmd.Flags().Func("forecast", "calendar `periods` to forecast: months, as in 6m, or quarters, as in 4q (default 3m)", func(text string) (err error) {
		q.Horizon, err = spend.ParseHorizon(text)
		return err
	})
	cmd.Flags().Func("growth", "`change` in traffic each month of the forecast, such as 10% (default 0%)", func(text string) (err error) {
		q.Growth, err = spend.ParseGrowth(text)
		return err
	})
	inputs.register(cmd)
	scenarioFlags(cmd, &setup.Conditions)
	seedFlag(cmd, &setup.Seed)
	out.register(cmd)
	return cmd
}
