package cmd

import (
	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/recommend"
)

// limitFlag reads one limit from the command line.
type limitFlag struct {
	*recommend.Limit
	measure recommend.Measure
}

func (f limitFlag) Set(text string) (err error) {
	*f.Limit, err = recommend.ParseLimit(f.measure, text)
	return err
}

func (limitFlag) Type() string { return "limit" }

// addLimitFlags registers the flags that bound p99, cost and the accepted rate.
func addLimitFlags(cmd *cobra.Command, limits *recommend.Limits) {
	flags := cmd.Flags()
	flags.Var(limitFlag{&limits.P99, recommend.P99}, "max-p99", "highest p99 of accepted answers: 4s, or +5% on the current one")
	flags.Var(limitFlag{&limits.Cost, recommend.Cost}, "max-cost", "highest cost per accepted answer: 0.002 (USD), or +10%")
	flags.Var(limitFlag{&limits.Accepted, recommend.Failures}, "min-accepted", "lowest accepted rate: 0.995, or -0.0005 on the current one")
}
