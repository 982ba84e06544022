package cmd

import (
	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/sim/scenario"
)

// scenarioFlags adds --traffic, --replicas and --scenario.
func scenarioFlags(cmd *cobra.Command, f *scenario.Conditions) {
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
