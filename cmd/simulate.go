package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/answer/simulate"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/sim/experiment"
)

type simulateFlags struct {
	input               inputFlags
	output              outputFlags
	setup               experiment.Setup
	candidate, baseline string
	operation           string
}

func newSimulate() *cobra.Command {
	var f simulateFlags
	cmd := &cobra.Command{
		Use:   "simulate [FILE...] --policy CANDIDATE",
		Short: "Predict what another policy would have got",
		Long: `Replays the log's traffic through the routing engine under a candidate policy,
and prints its figures, with 90% intervals, beside those of the baseline.

Exits 3 when a prediction does not stand, as when a replay of the baseline does
not give back the log.`,
		Example: `  hindcast simulate logs/ --policy new.yaml --baseline policy.yaml
  hindcast simulate logs/ --policy policy.yaml --scenario main:outage:20m
  hindcast simulate logs/ --policy new.yaml --explain req-1042`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.candidate, "policy", "", "the candidate: a policy `file`, or a gateway's own config")
	flags.StringVar(&f.baseline, "baseline", "", "the policy `file` that wrote the log (default: the log as measured)")
	flags.StringVar(&f.operation, "explain", "", "print the decisions for the request with this operation `id`")
	replicationsFlag(cmd, &f.setup.Replications)
	seedFlag(cmd, &f.setup.Seed)
	scenarioFlags(cmd, &f.setup.Conditions)
	f.input.register(cmd)
	f.output.register(cmd)
	return cmd
}

func (f *simulateFlags) run(cmd *cobra.Command, paths []string) error {
	if f.candidate == "" {
		return errors.New("name the policy to try with --policy FILE")
	}
	if err := f.output.refuseMetrics("--explain"); err != nil && f.operation != "" {
		return err
	}
	e, err := f.input.experiment(cmd, paths, inputRequest{current: f.baseline, candidates: []string{f.candidate}, operation: f.operation}, f.setup)
	if err != nil {
		return err
	}
	candidate, window := f.input.candidate(e.Log), report.Window(e.Log.Window)
	if f.operation != "" {
		story, err := simulate.Explain(e, candidate.Policy, e.Log.Operation)
		if err != nil {
			return err
		}
		d := report.Story(story, f.operation, window, candidate.Policy.Hash())
		d.Doubt(e.Checks[story.Workload].Inconclusive...)
		return f.output.write(cmd, d)
	}
	r, err := simulate.Run(cmd.Context(), e, candidate)
	if err != nil {
		return err
	}
	return f.output.write(cmd, report.Simulate(r, window, candidate.Policy.Hash()).Under(e.Conditions))
}
