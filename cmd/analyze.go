package cmd

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/report"
)

func newAnalyze() *cobra.Command {
	var (
		inputs inputFlags
		limits limitFlags
		out    outputFlags
	)
	request := inputRequest{measureOnly: true}
	cmd := &cobra.Command{
		Use:   "analyze [FILE...]",
		Short: "Show what a log measured: latency, failures, cost and incidents",
		Long: `Measures each workload and route in a log: how many requests got an accepted
answer and from which attempt, how long that took, what it cost, how attempts
failed, and what went wrong. It lists incidents worst first, each with what it
did to callers and to other routes, and follows the worst minute by minute.
Given a few days of log, it names a drift: a route whose latency, first-token
time or failures rose and stayed up.

With --policy, it also checks the log against the policy, prices calls that have
no logged cost, and recovers attempts that the gateway did not log.

With --slo or a limit's flag, it exits 1 when the log breaks a limit, and 3 when
it cannot tell. A limit on a change, such as +5%, needs a baseline: use compare.
With --since too, it reads the week before for each route's usual range.`,
		Example: `  hindcast analyze attempts.csv.gz --policy policy.yaml
  hindcast analyze litellm-logs/ --policy config.yaml --by day,organization
  hindcast analyze --db prod.duckdb --since 2026-03-01 --format html > log.html
  hindcast analyze logs/ --since 24h --slo slo.yaml --format prometheus`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			slo, err := limits.read(cmd)
			if err = cmp.Or(err, limits.requireAbsolute()); err != nil {
				return err
			}
			if inputs.history = historyAtHand; slo.Given() {
				inputs.history = historyFetched
			}
			in, err := inputs.load(cmd, paths, request)
			if err != nil {
				return err
			}
			doubts, err := inputs.unjudged(cmd, slo, in)
			if err != nil {
				return err
			}
			a := in.Analyze()
			a.Hold(slo)
			d := report.Analyze(a, inputs.again(cmd, paths), inputs.atAnyTime(cmd, paths))
			if d.Doubt(doubts...); out.format.OnlyFigures() { // so a breach and a drift are said on stderr
				if d.Verdict == figure.Fail {
					warn(cmd, append([]string{d.Headline}, d.Details...)...)
				} else {
					warn(cmd, report.Drifts(a)...)
				}
			}
			return out.write(cmd, d)
		},
	}
	cmd.Flags().StringVar(&request.current, "policy", "", "the policy `file` or gateway config that wrote the log")
	namesFlag(cmd, &request.by, "by", "also split each workload by these `fields`: any of the log's, a label, minute, hour, day or month")
	completeWith(cmd, "by", "minute", "hour", "day", "month", "organization", "workspace", "environment", "application", "policy_version", "instance")
	limits.register(cmd)
	inputs.register(cmd)
	out.register(cmd)
	return cmd
}

// atAnyTime is [inputFlags.again] without the window. It names every file of a month of daily logs, so that the command runs as it is.
func (f inputFlags) atAnyTime(cmd *cobra.Command, paths []string) (args []string) {
	const most = 31
	if f.windowFlags = (windowFlags{}); len(paths) > most {
		return f.again(cmd, paths)
	}
	for _, path := range paths {
		args = append(args, remote.Redact(path))
	}
	return append(args, f.again(cmd, nil)...)
}
