package cmd

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/budget"
	"github.com/hindcast/hindcast/internal/yamlfile"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

func newBudget() *cobra.Command {
	var (
		inputs inputFlags
		setup  experiment.Setup
		limits limitFlags
		out    outputFlags
		policy string
		q      budget.Question
	)
	setup.Effort = experiment.Quick
	q.MaxCost, _ = figure.ParseLimit(figure.USD, "+10%") // a valid constant
	cmd := &cobra.Command{
		Use:   "budget [FILE...]",
		Short: "Size a deadline and split it along the chain",
		Long: `Finds the smallest deadline at which a target share of requests gets an accepted
answer, and splits it between the primary, backoff, the fallback and a reserve.
It also shows how long good answers take, by route and output size, and how many
of them each timeout would cut. The settings come as a diff of your own file.

Exits 1 when the target is out of reach, and 3 when the log cannot tell.`,
		Example: `  hindcast budget logs/ --policy policy.yaml --target 99.5%
  hindcast budget logs/ --policy policy.yaml --deadline 8s --reserve 300ms
  hindcast budget logs/ --policy policy.yaml --scenario main:hang:20m`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if q.Setup, q.Limits, err = inputs.search(cmd, args, policy, setup, &limits); err != nil {
				return err
			}
			e := q.Experiment
			b, err := budget.Size(cmd.Context(), q)
			if err != nil {
				return err
			}
			if e.Log.Inferred {
				warn(cmd, "the current timeouts, retries and fallbacks were inferred from the log; give --policy to use the real ones")
			}
			return out.write(cmd, report.Budget(b, report.Window(e.Log.Window), e.Log.Current.Hash()).Under(e.Conditions))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&policy, "policy", "", "the policy `file` that wrote the log (default: inferred)")
	flags.Func("target", "`share` of requests to accept in time, such as 99.5% (default: a little under what is accepted now)", func(text string) (err error) {
		q.Target, err = budget.ParseTarget(text)
		return err
	})
	flags.Func("deadline", "split this `duration` instead of finding the smallest", func(text string) (err error) {
		if q.Deadline, err = parseSetting(text); err == nil && q.Deadline == 0 {
			err = errors.New("a deadline must be above zero")
		}
		return err
	})
	flags.Func("reserve", "`duration` to keep back for the gateway's own work (default: the contract's, or more if the log shows more)", func(text string) (err error) {
		q.Reserve = new(time.Duration)
		*q.Reserve, err = parseSetting(text)
		return err
	})
	limits.register(cmd)
	flags.Lookup("max-cost").DefValue = q.MaxCost.String()
	inputs.register(cmd)
	scenarioFlags(cmd, &setup.Conditions)
	seedFlag(cmd, &setup.Seed)
	out.register(cmd)
	return cmd
}

// parseSetting reads a duration that a policy could hold.
func parseSetting(text string) (time.Duration, error) {
	d, err := yamlfile.ParseDuration(text)
	if err == nil && (d < 0 || d > routing.MaxDuration) {
		err = errors.New("give a duration from 0s to " + yamlfile.FormatDuration(routing.MaxDuration))
	}
	return d, err
}
