package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/sim"
)

type simulateFlags struct {
	input               inputFlags
	what                scenarioFlags
	output              outputFlags
	options             sim.Options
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

Exits 3 when over a tenth of the attempts go to a route that the log never saw
answer.`,
		Example: `  hindcast simulate logs/ --policy new.yaml --baseline policy.yaml
  hindcast simulate logs/ --policy policy.yaml --scenario main:outage:20m
  hindcast simulate logs/ --policy new.yaml --explain req-1042`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.candidate, "policy", "", "the candidate: a policy `file`, or a gateway's own config")
	flags.StringVar(&f.baseline, "baseline", "", "the policy `file` that wrote the log (default: the log as measured)")
	flags.StringVar(&f.operation, "explain", "", "print the decisions for the request with this operation `id`")
	replicationsFlag(cmd, &f.options.Replications)
	seedFlag(cmd, &f.options.Seed)
	f.what.register(cmd)
	f.input.register(cmd)
	f.output.register(cmd)
	return cmd
}

func (f *simulateFlags) run(cmd *cobra.Command, paths []string) error {
	if f.candidate == "" {
		return errors.New("name the policy to try with --policy FILE")
	}
	in, err := f.input.load(cmd, paths, inputRequest{current: f.baseline, candidates: []string{f.candidate}, operation: f.operation, traffic: f.what.Traffic})
	if err != nil {
		return err
	}
	q := sim.Question{Options: f.options, Model: in.Model, Candidate: f.what.Deploy(in.Candidates[0])}
	if q.Source, err = f.what.source(cmd, in.Model); err != nil {
		return err
	}
	window := report.Window(in.Window)
	if f.operation != "" {
		story, err := sim.Explain(q, in.Trace, in.Operation)
		if err != nil {
			return err
		}
		return f.output.write(cmd, report.Story(story, f.operation, window, q.Candidate.Hash()))
	}
	// What was measured is no baseline for traffic that never came.
	if in.Inferred && !f.what.Changed() {
		q.Measured = in.Measured()
	} else {
		q.Baseline = f.what.Deploy(in.Current)
	}
	q.Progress = progress[int](cmd, "replaying")
	s, err := sim.Simulate(cmd.Context(), q)
	if err != nil {
		return err
	}
	d := report.Simulate(s, window, q.Candidate.Hash()).Under(f.what.Conditions)
	if err := f.what.addStress(cmd, d, q); err != nil {
		return err
	}
	return f.output.write(cmd, d)
}
