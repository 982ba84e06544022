package cmd

import (
	"bytes"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/safefile"
	"github.com/hindcast/hindcast/recommend"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/sim/experiment"
)

const reportFile = "report.html"

func newRecommend() *cobra.Command {
	var (
		question    recommend.Question
		setup       experiment.Setup
		policy, dir string
		limits      limitFlags
		inputs      inputFlags
		out         outputFlags
	)
	cmd := &cobra.Command{
		Use:   "recommend [FILE...] --out DIR",
		Short: "Search for a better policy and write it out",
		Long: `Searches timeouts, retries, backoff, breakers, budgets and hedging for the
policy with the least p99, first-token time, cost or failures. A limit that is
not given means no real regression, as in compare.

Prints the diff of your own file and its price a month. Writes that diff;
recommended.yaml, which is the cheapest and shortest change near the best and
keeps its limits in other periods too; the fastest, cheapest and most reliable
policies within the limits; and report.html. Given a gateway's config, it tunes
only what that gateway can do and writes the edited config too. Exits 1 if the
limits cannot be met, and 3 if the log is too small or a replay does not give it
back.`,
		Example: `  hindcast recommend attempts.csv --policy policy.yaml --max-cost +10% --out new
  hindcast recommend --policy config.yaml --minimize cost --max-p99 4s --out new`,
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if dir == "" {
				return errors.New("name a folder for the policies and the report with --out DIR")
			}
			read := append([]string{policy, inputs.prices, limits.path}, paths...)
			for _, name := range append(recommend.PolicyFiles(), recommend.DiffFile, reportFile) {
				if err := safefile.Check(filepath.Join(dir, name), read...); err != nil {
					return err
				}
			}
			if question.Setup, question.Limits, err = inputs.search(cmd, paths, policy, setup, &limits); err != nil {
				return err
			}
			read = append(read, inputs.current.Files()...)
			r, err := recommend.Run(cmd.Context(), question)
			if err != nil {
				return err
			}
			d := report.Recommend(r, report.Window(question.Experiment.Log.Window), dir)
			if err := saveRecommendation(cmd, dir, r, d, read...); err != nil {
				return err
			}
			return out.write(cmd, d)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&policy, "policy", "", "`file` of the current policy or gateway config (default: inferred from the log)")
	flags.Var(&question.Minimize, "minimize", "what to make least")
	flags.StringVar(&dir, "out", "", "`folder` to write the policies and the report to")
	completeWith(cmd, "minimize", "p99", "ttft", "cost", "failures")
	limits.register(cmd)
	seedFlag(cmd, &setup.Seed)
	inputs.register(cmd)
	out.register(cmd)
	return cmd
}

// search reads what a search starts from, and the limits that it must keep.
func (f *inputFlags) search(cmd *cobra.Command, paths []string, policy string, setup experiment.Setup, limits *limitFlags) (s recommend.Setup, slo figure.SLO, err error) {
	if slo, err = limits.read(cmd); err != nil {
		return s, slo, err
	}
	if s.Experiment, err = f.experiment(cmd, paths, inputRequest{current: policy}, setup); err != nil {
		return s, slo, err
	}
	s.Config, s.Narrowed, s.Progress = f.current, len(f.workloads) > 0, progress[int](cmd, "searching")
	return s, slo, matchSLO(cmd, slo, s.Experiment.Log)
}

// saveRecommendation writes a result's policies and its report into a folder, and never over an input.
func saveRecommendation(cmd *cobra.Command, dir string, r *recommend.Result, d *report.Document, inputs ...string) error {
	var names []string
	for i := range r.Files {
		f, write := &r.Files[i], safefile.Write
		if f.Gateway {
			if write = safefile.WritePrivate; safefile.Check(filepath.Join(dir, f.Name), inputs...) != nil {
				f.Name = "recommended-" + f.Name // the folder is the config's own
			}
		}
		if err := write(filepath.Join(dir, f.Name), report.PolicyFile(r, *f, d.Window), inputs...); err != nil {
			return err
		}
		names = append(names, f.Name)
	}
	// It is written even when empty, so that an earlier run's is not taken for this one's.
	if err := safefile.Write(filepath.Join(dir, recommend.DiffFile), []byte(r.Diff.Text), inputs...); err != nil {
		return err
	}
	var page bytes.Buffer
	if err := report.Write(&page, withWarnings(cmd, d), report.FormatHTML); err != nil {
		return err
	}
	if err := safefile.Write(filepath.Join(dir, reportFile), page.Bytes(), inputs...); err != nil {
		return err
	}
	inform(cmd, "Wrote to %s: %s", dir, strings.Join(append(names, recommend.DiffFile, reportFile), ", "))
	return nil
}
