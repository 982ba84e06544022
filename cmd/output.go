package cmd

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/report"
)

// outputFlags is --format.
type outputFlags struct{ format report.Format }

func (o *outputFlags) register(cmd *cobra.Command) {
	o.format = report.FormatTable
	cmd.Flags().Func("format", "`form` of the result: "+strings.Join(report.Formats(), ", ")+" (default table)", func(name string) (err error) {
		o.format, err = report.ParseFormat(name)
		if file, ok := cmd.OutOrStdout().(*os.File); ok && o.format == report.FormatXLSX && term.IsTerminal(int(file.Fd())) {
			return fmt.Errorf("a terminal cannot show a workbook; send it to a file by adding > %s.xlsx", cmd.Name())
		}
		return err
	})
	completeWith(cmd, "format", report.Formats()...)
}

// refuseMetrics stops a command whose result, which what names, has no figures to monitor.
func (o *outputFlags) refuseMetrics(what string) error {
	if o.format == report.FormatPrometheus {
		return fmt.Errorf("%s has no figures for --format prometheus; use json or csv", what)
	}
	return nil
}

// write prints a document, with the run's warnings added, and turns its verdict into the exit code.
func (o *outputFlags) write(cmd *cobra.Command, d *report.Document) error {
	warnBeside(cmd, withWarnings(cmd, d), o.format)
	if err := report.Write(cmd.OutOrStdout(), d, o.format); err != nil {
		return err
	}
	switch d.Verdict {
	case figure.Fail:
		return exitError{code: exitLimitNotMet}
	case figure.Inconclusive:
		return exitError{code: exitTooLittleEvidence}
	}
	return nil
}
