package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/compare"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/sim/experiment"
)

type compareFlags struct {
	baseline, candidate side
	armField            string
	limitFlags          limitFlags
	limits              compare.Limits
	shares              []float64
	setup               experiment.Setup
	inputs              inputFlags
	out                 outputFlags
}

func newCompare() *cobra.Command {
	var (
		f                   compareFlags
		baseline, candidate string
	)
	cmd := &cobra.Command{
		Use:   "compare [FILE...] --baseline CURRENT --candidate NEW",
		Short: "Say whether to widen a rollout, by replay or as a canary",
		Long: `Gates a rollout on p99, cost per accepted answer and the accepted rate, and on
first-token time if that is given a limit.

Given two policy files, it replays both on the same traffic and the same luck.
Given the two arms of a canary, it compares them as measured, over the same
period and traffic mix, with quality_score and validation rates. An arm is a
name in the log (see --arm), or a folder, file or URL of logs of its own. Write
it as ARM=FILE to see the measurements beside what a replay predicts.

A limit that is not given means no real regression. It exits 0 for pass, 1 for
fail, and 3 for inconclusive, with the traffic that is still needed.`,
		Example: `  hindcast compare logs/ --baseline policy.yaml --candidate new.yaml
  hindcast compare --baseline policy.yaml --candidate new.yaml \
    --max-cost +10% --rollout 5,25,100 --format markdown
  hindcast compare logs/ --baseline v7 --candidate v8
  hindcast compare logs/ --arm config --baseline v7 --candidate v8
  hindcast compare --baseline stable-logs/ --candidate canary-logs/
  hindcast compare logs/ --baseline v7=policy.yaml --candidate v8=new.yaml`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			var err error
			mayBeLogs := len(paths) == 0 && !cmd.Flags().Changed("db")
			f.baseline, f.candidate = parseSide(baseline, mayBeLogs), parseSide(candidate, mayBeLogs)
			f.limits.SLO, err = f.limitFlags.read(cmd)
			if err = cmp.Or(f.check(cmd), err); err != nil {
				return err
			}
			run := f.byReplay
			if f.candidate.arm != "" {
				run = f.byCanary
			}
			d, err := run(cmd, paths)
			if err != nil {
				return err
			}
			return f.out.write(cmd, d)
		},
	}
	flags := cmd.Flags()
	flags.Func("baseline", "the current `policy`: a file, a canary's arm or ARM=FILE (default: the log as measured)", sideFlag(&baseline))
	flags.Func("candidate", "the new `policy`, given in the same way", sideFlag(&candidate))
	flags.StringVar(&f.armField, "arm", ingest.VersionField, "`field`, metadata key or tag that names a canary's arm; \"tag\" for whole tags")
	f.limitFlags.register(cmd)
	flags.Var(limitFlag{&f.limits.Quality, figure.Count}, "min-quality", "lowest mean quality_score of a canary: 0.8, or -2% on the baseline's")
	flags.Func("rollout", "`percentages` of the traffic, such as 5,25,100: shows where a quota or budget binds", func(text string) (err error) {
		f.shares, err = compare.ParseShares(text)
		return err
	})
	scenarioFlags(cmd, &f.setup.Conditions)
	f.inputs.register(cmd)
	seedFlag(cmd, &f.setup.Seed)
	f.out.register(cmd)
	return cmd
}

func (f *compareFlags) check(cmd *cobra.Command) error {
	b, c := f.baseline, f.candidate
	switch canary := c.arm != ""; {
	case c == side{}:
		return errors.New("name the new policy with --candidate: a file, or a canary's arm")
	case canary && b == side{}:
		return fmt.Errorf("--candidate %s is no policy file, so it is taken as a canary's arm; name the other arm in --baseline", c.arm)
	case canary != (b.arm != ""):
		return fmt.Errorf("%q is no file of a policy, and the other is one; give two policy files to replay, or two arms of a canary", b.arm+c.arm)
	case !canary && f.limits.Quality.Given():
		return errors.New("--min-quality needs a canary, since a replay cannot see quality; give two arms")
	case cmd.Flags().Changed("arm") && (!canary || c.logs+b.logs != ""):
		return errors.New("--arm says where one log names a canary's arms; give their two names as --baseline and --candidate, or leave it out")
	case !canary:
		return nil
	case strings.TrimSpace(f.armField) == "":
		return errors.New("--arm needs the name of a field, tag or metadata key")
	case (b.logs == "") != (c.logs == ""):
		return fmt.Errorf("of %q and %q, one is a log and the other is not; give the logs of both arms, or one log and their names in it", b.arm, c.arm)
	case b.arm == c.arm:
		return fmt.Errorf("--baseline and --candidate are both %q; a canary needs two arms", c.arm)
	case f.setup.Conditions.Changed():
		return errors.New("a canary is measured, so --traffic, --replicas and --scenario cannot apply; give two policy files to replay")
	case f.shares != nil && c.path == "":
		return fmt.Errorf("--rollout replays the candidate, and needs its file: --candidate %s=FILE", c.arm)
	}
	return nil
}

func (f *compareFlags) byReplay(cmd *cobra.Command, paths []string) (*report.Document, error) {
	e, err := f.inputs.experiment(cmd, paths, inputRequest{current: f.baseline.path, candidates: f.candidate.files()}, f.setup)
	if err != nil {
		return nil, err
	}
	if err := matchSLO(cmd, f.limits.SLO, e.Log); err != nil {
		return nil, err
	}
	candidate := f.inputs.candidate(e.Log)
	result, err := compare.Replay(cmd.Context(), e, candidate, f.limits)
	if err == nil && f.shares != nil {
		result.Rollout, err = compare.Rollout(cmd.Context(), e.Replayer.Source(), e.Current, e.Deploy(candidate.Policy), f.shares, e.Runs.Seed)
	}
	if err != nil {
		return nil, err
	}
	return report.Compare(result, report.Window(e.Log.Window), candidate.Policy.Hash(), e.Conditions.String()), nil
}

func (f *compareFlags) byCanary(cmd *cobra.Command, paths []string) (*report.Document, error) {
	ctx := cmd.Context()
	opts, err := f.inputs.options(cmd, inputRequest{current: f.baseline.path, candidates: f.candidate.files(), wholePeriod: true})
	if err != nil {
		return nil, err
	}
	arms := ingest.Arms{Names: [2]string{f.baseline.arm, f.candidate.arm}, Field: f.armField, Paths: [2]string{f.baseline.logs, f.candidate.logs}}
	f.inputs.files.given.Arms = &arms
	store, err := f.inputs.open(cmd, paths, &opts)
	if err != nil {
		return nil, err
	}
	baseline, candidate, err := compare.ReadArms(ctx, store, opts, arms)
	if err = errors.Join(err, store.Close()); err != nil {
		return nil, err
	}
	warn(cmd, compare.Warnings(baseline, candidate)...)
	if err := matchSLO(cmd, f.limits.SLO, baseline.Inputs, candidate.Inputs); err != nil {
		return nil, err
	}
	result, err := compare.Canary(ctx, baseline, candidate, f.limits)
	if err != nil {
		return nil, err
	}
	hash := ""
	if f.candidate.path != "" {
		if err := f.predict(cmd, result, baseline, candidate); err != nil {
			return nil, err
		}
		hash = candidate.Current.Hash()
	}
	return report.Compare(result, report.Window(result.Period()), hash, ""), nil
}

// predict adds to a canary what takes a replay of the candidate's file.
func (f *compareFlags) predict(cmd *cobra.Command, result *compare.Result, baseline, candidate compare.Arm) error {
	switch {
	case baseline.Model == nil:
		return nil
	case baseline.NoModel != nil && f.shares == nil:
		warn(cmd, "no prediction is set beside the canary: "+baseline.NoModel.Error())
		return nil
	}
	e, err := f.inputs.experimentOn(cmd, baseline.Inputs, f.setup)
	if err != nil {
		return err
	}
	policy := f.inputs.candidate(baseline.Inputs)
	if err := result.Predict(cmd.Context(), e, policy); err != nil || f.shares == nil {
		return err
	}
	full, err := compare.FullTraffic(baseline, candidate)
	if err == nil {
		result.Rollout, err = compare.Rollout(cmd.Context(), full, e.Current, e.Deploy(policy.Policy), f.shares, e.Runs.Seed)
	}
	return err
}
