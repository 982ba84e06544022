package cmd

import (
	"cmp"
	"errors"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/answer/explain"
	"github.com/hindcast/hindcast/report"
)

func newExplain() *cobra.Command {
	var (
		q        explain.Question
		replicas int
		inputs   inputFlags
		out      outputFlags
	)
	cmd := &cobra.Command{
		Use:   "explain POLICY [FILE...]",
		Short: "Say what a policy or gateway config does, and find its faults",
		Long: `Lists a config's faults, each with its line, its severity and the edit that
mends it. Errors make it exit 1; warnings and notes do not. It then shows what
happens after each class of failure, the worst time, attempts and cost of a
request, and where each value in force comes from.

POLICY is a hindcast policy or a LiteLLM, Portkey, Envoy or Bifrost config.
Kubernetes manifests may be several files, or a folder. No log is needed. With
log files or --db, breakers, deadlines, quotas and costs are judged against that
traffic.`,
		Example: `  hindcast explain policy.yaml
  hindcast explain litellm/config.yaml --deadline 60s --prices prices.json
  hindcast explain policy.yaml logs/ --replicas 12 --ignore dear-fallback`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch {
			case len(args) == 0:
				return errors.New("name the policy or gateway config to explain")
			case !(q.InputTokens >= 0 && q.RequestsPerHour >= 0) || math.IsInf(q.InputTokens+q.RequestsPerHour, 1):
				return errors.New("--input-tokens and --requests-per-hour take a number above zero")
			}
			if q.Config, args, err = inputs.readLeading(args); err != nil {
				return err
			}
			q.Config.Policy.Replicas = cmp.Or(replicas, q.Config.Policy.Replicas)
			omitted, err := addTraffic(cmd, &q, &inputs, args)
			if err != nil {
				return err
			}
			result, err := explain.Run(q)
			if err != nil {
				return err
			}
			d := report.Explain(result)
			d.Doubt(omitted)
			return out.write(cmd, d)
		},
	}
	flags := cmd.Flags()
	flags.Func("ignore", "`kinds` of finding to leave out: "+strings.Join(explain.KindNames(), ", "), func(names string) error {
		for name := range strings.SplitSeq(names, ",") {
			kind, err := explain.ParseKind(name)
			if err != nil {
				return err
			}
			q.Ignore = append(q.Ignore, kind)
		}
		return nil
	})
	completeWith(cmd, "ignore", explain.KindNames()...)
	flags.Func("deadline", "how long callers wait, as a `duration` (default: the contract's deadline, or 10m)", func(text string) (err error) {
		if q.Deadline, err = parseSetting(text); err == nil && q.Deadline == 0 {
			err = errors.New("give a duration above zero, such as 60s")
		}
		return err
	})
	replicasFlag(cmd, &replicas)
	flags.Float64Var(&q.InputTokens, "input-tokens", 0, "`size` of a request, for costs (default: the log's mean, or 1000)")
	flags.Float64Var(&q.RequestsPerHour, "requests-per-hour", 0, "each workload's `rate` (default: the log's, or 3600 for costs only)")
	inputs.register(cmd)
	out.register(cmd)
	return cmd
}

// addTraffic gives the question the price list and the log, where there are any. It returns what of the log could not be read.
func addTraffic(cmd *cobra.Command, q *explain.Question, inputs *inputFlags, paths []string) (omitted string, err error) {
	inputs.explainsConfig = true
	opts, err := inputs.options(cmd, inputRequest{})
	if err != nil {
		return "", err
	}
	opts.Current, q.Only = q.Config.Policy, inputs.workloads
	if err := opts.Prices.Describe(opts.Current, q.Config.Gateway != ""); err != nil {
		return "", err
	}
	if len(paths) == 0 && !cmd.Flags().Changed("db") {
		return "", inputs.files.requireUnused(cmd)
	}
	in, err := inputs.readLog(cmd, paths, opts)
	if err != nil {
		return "", err
	}
	warn(cmd, in.Warnings...)
	q.Policy, q.Trace = in.Current, in.Trace
	return in.Omitted, nil
}
