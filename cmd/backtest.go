package cmd

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/answer/backtest"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/routing"
)

func newBacktest() *cobra.Command {
	var (
		inputs   inputFlags
		out      outputFlags
		policies []string
		seed     uint64
	)
	cmd := &cobra.Command{
		Use:   "backtest [FILE...]",
		Short: "Check hindcast's predictions on your own log",
		Long: `Hides how some requests went, predicts them from the rest of the log, and prints
predicted beside observed. It hides short slices of time. Where the log has
several values of policy_version, it also predicts one from another, which is
the check closest to a real change of policy.

Exits 1 when a prediction is clearly off, and 3 when the log is too short.`,
		Example: `  hindcast backtest logs/ --policy policy.yaml
  hindcast backtest logs/ --policy v1=old.yaml --policy v2=new.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, versions, err := versionedPolicies(policies)
			if err != nil {
				return err
			}
			in, err := inputs.load(cmd, args, request)
			if err != nil {
				return err
			}
			q := backtest.Question{Inputs: in, Policies: map[string]*routing.Policy{}, Unmodelled: inputs.current.Unmodelled(), Seed: seed, Progress: progress[int](cmd, "predicting")}
			for i, version := range versions {
				q.Policies[version] = in.Candidates[i]
			}
			result, err := backtest.Run(cmd.Context(), q)
			if err != nil {
				return err
			}
			return out.write(cmd, report.Backtest(result, report.Window(in.Window), in.Current.Hash()))
		},
	}
	cmd.Flags().StringArrayVar(&policies, "policy", nil, "the policy `file` that wrote the log, or VERSION=FILE for each policy_version (default: inferred)")
	inputs.register(cmd)
	seedFlag(cmd, &seed)
	out.register(cmd)
	return cmd
}

// versionedPolicies sorts out the values of --policy. The versions go with the request's candidates.
func versionedPolicies(values []string) (r inputRequest, versions []string, err error) {
	r.by = []string{backtest.VersionField}
	for _, value := range values {
		version, path, named := strings.Cut(value, "=")
		if _, err := os.Stat(value); err == nil || !named {
			if len(values) > 1 {
				return r, nil, fmt.Errorf("--policy %s: with several policies, name each one's policy_version, as in --policy v1=%s", value, value)
			}
			r.current = value
		} else if slices.Contains(versions, version) {
			return r, nil, fmt.Errorf("--policy names the version %q twice", version)
		} else {
			versions, r.candidates = append(versions, version), append(r.candidates, path)
		}
	}
	return r, versions, nil
}
