package cmd

import (
	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/report"
)

func newAnalyze() *cobra.Command {
	var (
		inputs inputFlags
		out    outputFlags
	)
	request := inputRequest{measureOnly: true}
	cmd := &cobra.Command{
		Use:   "analyze [FILE...]",
		Short: "Show what a log measured: latency, failures, cost and incidents",
		Long: `Measures each workload and route in a log: how many requests got an accepted
answer and from which attempt, how long that took, what it cost, how attempts
failed, and when each route had an incident.

With --policy, it also checks the log against the policy, prices calls that have
no logged cost, and recovers attempts that the gateway did not log.`,
		Example: `  hindcast analyze attempts.csv.gz --policy policy.yaml
  hindcast analyze litellm-logs/ --policy config.yaml --by day,organization
  hindcast analyze --db prod.duckdb --since 2026-03-01 --format html > log.html`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			in, err := inputs.load(cmd, paths, request)
			if err != nil {
				return err
			}
			return out.write(cmd, report.Analyze(in.Analyze(), inputs.again(cmd, paths)...))
		},
	}
	cmd.Flags().StringVar(&request.current, "policy", "", "the policy `file` or gateway config that wrote the log")
	namesFlag(cmd, &request.by, "by", "also split each workload by these `fields`: any of the log's, a label, day or hour")
	completeWith(cmd, "by", "day", "hour", "organization", "workspace", "environment", "application", "policy_version", "instance")
	inputs.register(cmd)
	out.register(cmd)
	return cmd
}
