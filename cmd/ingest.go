package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/report"
)

func newIngest() *cobra.Command {
	var (
		db     string
		load   loadFlags
		window windowFlags
		out    outputFlags
	)
	cmd := &cobra.Command{
		Use:   "ingest FILE...",
		Short: "Load logs into a store that the other commands read",
		Long: `Loads files, folders, globs or standard input (-) into a DuckDB store. The
format is recognised by itself. A load adds everything or nothing, and rows that
the store already has are not added again.

The other commands also take log files directly; a store saves reading large
logs each time, and can be queried with SQL.`,
		Example: `  hindcast ingest attempts.csv.gz
  hindcast ingest litellm-logs/ --db prod.duckdb --label metadata.team
  hindcast ingest table.csv --map mapping.yaml
  hindcast ingest --checks evals.csv --evidence groq=llmperf.json`,
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			if len(paths) == 0 && !load.hasInputs() {
				return errors.New("name the log files to load, or - for standard input")
			}
			if err := window.check(); err != nil {
				return err
			}
			store, err := ingest.Open(cmd.Context(), db)
			if err != nil {
				return err
			}
			summary, err := load.load(cmd, store, paths, ingest.Options{Since: window.since, Until: window.until})
			if err = errors.Join(err, store.Close()); err != nil {
				return err
			}
			return out.write(cmd, report.Ingest(summary, db))
		},
	}
	cmd.Flags().StringVar(&db, "db", ingest.DefaultPath, "`path` of the store, which is made if there is none")
	window.register(cmd, "load rows")
	load.register(cmd)
	out.register(cmd)
	return cmd
}

// loadFlags say how to read logs, on every command that takes them.
type loadFlags struct{ given ingest.Options }

func (l *loadFlags) register(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &l.given
	flags.StringVar(&o.From, "from", "", "`format` of the logs, if it is not recognised: "+strings.Join(ingest.Formats(), ", "))
	flags.StringVar(&o.Map, "map", "", "mapping `file` for a table in another format")
	namesFlag(cmd, &o.Labels, "label", "further `columns` to keep, for grouping")
	flags.StringVar(&o.Rules, "rules", "", "`file` of your own rules for classifying errors")
	flags.StringArrayVar(&o.Checks, "checks", nil, "side `file` of validation results and quality scores, by request id")
	flags.Func("evidence", "a benchmark run that informs a route and is not traffic, as `route=file`", func(value string) error {
		route, path, _ := strings.Cut(value, "=")
		if route == "" || path == "" {
			return errors.New("give the policy's name for the route and the file, as in backup=run.json")
		}
		o.Evidence = append(o.Evidence, ingest.Evidence{Route: route, Path: path})
		return nil
	})
	flags.StringVar((*string)(&o.DateOrder), "date-order", "", "`order` of dates such as 03/04/2026: dmy or mdy")
	completeWith(cmd, "from", ingest.Formats()...)
	completeWith(cmd, "date-order", string(ingest.DayFirst), string(ingest.MonthFirst))
}

// hasInputs reports whether the flags name files to load besides the logs.
func (l *loadFlags) hasInputs() bool { return len(l.given.Checks)+len(l.given.Evidence) > 0 }

// requireUnused refuses the flags when no log is being read, since they would do nothing.
func (l *loadFlags) requireUnused(cmd *cobra.Command) error {
	for _, name := range []string{"from", "map", "label", "rules", "checks", "evidence", "date-order"} {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s applies while logs are read; give it with log files, or to hindcast ingest", name)
		}
	}
	return nil
}

// load reads paths into store, keeping to the window, workloads and purpose of filters, and keeps the warnings.
func (l *loadFlags) load(cmd *cobra.Command, store *ingest.Store, paths []string, filters ingest.Options) (ingest.Summary, error) {
	summary, err := store.Load(cmd.Context(), paths, l.options(cmd, filters))
	warn(cmd, summary.Warnings...)
	consoleOf(cmd).sample = summary.Sample
	return summary, errors.Join(err, refuseAppend(cmd, store.Inputs()))
}

// options returns the flags' options, with the filters'.
func (l *loadFlags) options(cmd *cobra.Command, filters ingest.Options) ingest.Options {
	opts := l.given
	opts.Since, opts.Until, opts.Workloads, opts.Purpose = filters.Since, filters.Until, filters.Workloads, filters.Purpose
	opts.Stdin, opts.Progress = cmd.InOrStdin(), progress[int64](cmd, "reading")
	return opts
}
