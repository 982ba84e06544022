package cmd

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/sim"
)

// outputFlags is --format.
type outputFlags struct{ format report.Format }

func (o *outputFlags) register(cmd *cobra.Command) {
	o.format = report.FormatTable
	cmd.Flags().Func("format", "`form` of the result: "+strings.Join(report.Formats(), ", ")+" (default table)", func(name string) (err error) {
		o.format, err = report.ParseFormat(name)
		return err
	})
	completeWith(cmd, "format", report.Formats()...)
}

// write prints a document, with the run's warnings added, and turns its verdict into the exit code.
func (o *outputFlags) write(cmd *cobra.Command, d *report.Document) error {
	if err := report.Write(cmd.OutOrStdout(), withWarnings(cmd, d), o.format); err != nil {
		return err
	}
	switch d.Verdict {
	case report.Fail:
		return exitError{code: exitLimitNotMet}
	case report.Inconclusive:
		return exitError{code: exitTooLittleEvidence}
	}
	return nil
}

// withWarnings prints a document's warnings and gives it those that the run printed before.
func withWarnings(cmd *cobra.Command, d *report.Document) *report.Document {
	warn(cmd, d.Warnings...)
	c := consoleOf(cmd)
	c.clearProgress()
	d.Warnings = c.warnings
	return d
}

// seedFlag adds --seed.
func seedFlag(cmd *cobra.Command, seed *uint64) {
	cmd.Flags().Uint64Var(seed, "seed", 1, "`number` that fixes every random draw")
}

// replicationsFlag adds --replications.
func replicationsFlag(cmd *cobra.Command, n *int) {
	cmd.Flags().Func("replications", "`number` of histories to replay (default: 8 to 64, more for a smaller log)", func(text string) (err error) {
		if *n, err = strconv.Atoi(text); err != nil || *n < 1 || *n > sim.MaxReplications {
			return fmt.Errorf("give a whole number from 1 to %d", sim.MaxReplications)
		}
		return nil
	})
}

// completeWith offers a flag's values to shell completion.
func completeWith(cmd *cobra.Command, flag string, values ...string) {
	if err := cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)); err != nil {
		panic(err) // the flag was never defined
	}
}
