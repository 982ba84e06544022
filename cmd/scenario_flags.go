package cmd

import (
	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/scenario"
)

// scenarioFlags is --traffic, --replicas and --scenario.
type scenarioFlags struct{ scenario.Conditions }

func (f *scenarioFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Func("traffic", "replay the log at this `multiple` of its volume, such as 2x or +50%", func(text string) (err error) {
		f.Traffic, err = scenario.ParseTraffic(text)
		return err
	})
	replicasFlag(cmd, &f.Replicas)
	flags.Func("scenario", "add a `fault`, such as main:outage:20m, or a YAML file of them; repeatable. Kinds: "+scenario.KindNames(), func(text string) error {
		faults, err := scenario.Load(text)
		f.Faults = append(f.Faults, faults...)
		return err
	})
}

// source returns what to replay: the model, with any faults laid over it.
func (f *scenarioFlags) source(cmd *cobra.Command, fitted model.Source) (model.Source, error) {
	if len(f.Faults) == 0 {
		return fitted, nil
	}
	s, err := scenario.Apply(fitted, f.Faults...)
	if err != nil {
		return nil, err
	}
	warn(cmd, s.Warnings...)
	return s, nil
}

// addStress adds to a document how the question's two policies cope, if anything was imagined.
func (f *scenarioFlags) addStress(cmd *cobra.Command, d *report.Document, q sim.Question) error {
	if !f.Changed() {
		return nil
	}
	outcome, err := f.Test(cmd.Context(), q.Source, q.Baseline, q.Candidate, q.Seed)
	if err == nil {
		d.AddScenario(outcome)
	}
	return err
}
