package cmd

import (
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/spf13/cobra"
)

// limitFlag reads one limit from the command line.
type limitFlag struct {
	*figure.Limit
	unit figure.Unit
}

func (f limitFlag) Set(text string) (err error) {
	*f.Limit, err = figure.ParseLimit(f.unit, text)
	return err
}

func (limitFlag) Type() string { return "limit" }

// addLimitFlags registers the flags that bound p99, cost and the accepted rate.
func addLimitFlags(cmd *cobra.Command, limits *figure.Limits) {
	flags := cmd.Flags()
	flags.Var(limitFlag{&limits.P99, figure.Milliseconds}, "max-p99", "highest p99 of accepted answers: 4s, or +5% on the current one")
	flags.Var(limitFlag{&limits.Cost, figure.USD}, "max-cost", "highest cost per accepted answer: 0.002 (USD), or +10%")
	flags.Var(limitFlag{&limits.Accepted, figure.Share}, "min-accepted", "lowest accepted rate: 0.995, or -0.0005 on the current one")
}
