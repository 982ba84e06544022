// Package cmd is hindcast's command line: flags and wiring, and no logic.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/report"
)

// commands lists every command under its heading in the help.
func commands() []group {
	return []group{
		{"Start here:", []*cobra.Command{
			newDemo(),
		}},
		{"See what happened:", []*cobra.Command{
			newIngest(),

			newAnalyze(),

			newSpend(),
		}},
		{"Find a better policy:", []*cobra.Command{
			newSimulate(),

			newRecommend(),

			newExplore(),

			newBudget(),

			newExplain(),
		}},
		{"Roll it out:", []*cobra.Command{
			newCompare(),

			newBacktest(),

			newExport(),

			newDrill(),
			newServe(),
		}},
	}
}

type group struct {
	title    string
	commands []*cobra.Command
}

// The exit codes.
const (
	exitDone = iota
	exitLimitNotMet
	exitBadInput
	exitTooLittleEvidence
	exitInterrupted = 130 // as shells report SIGINT
)

// exitError ends a command with a code other than exitBadInput. Without a cause it prints nothing.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

// Main runs the process's command line and exits. The first Ctrl-C lets the work
// clean up; a second ends the process at once.
func Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if hangUpEnds(os.Args[1:]) {
		// A closing terminal may hang up twice, so this signal stays caught.
		ctx, _ = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	os.Exit(Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// hangUpEnds reports whether SIGHUP should stop the command: not under nohup, and not for serve, which reloads.
func hangUpEnds(args []string) bool {
	cmd, _, _ := newRoot().Find(args) // a bad command line is reported when it is run
	return !signal.Ignored(syscall.SIGHUP) && cmd.Name() != "serve"
}

// Run runs one command line, given without the program's name, and returns its exit code.
// Cancelling ctx stops the work.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	console := newConsole(stderr, args)
	root.PersistentFlags().BoolVar(&console.warnings.inFull, warning.Flag, false, "print every warning in full, not just the five weightiest")
	err := root.ExecuteContext(context.WithValue(ctx, consoleKey{}, console))
	console.clearProgress()
	console.flushWarnings()

	exit := exitError{code: exitBadInput}
	switch {
	case err == nil:
		return exitDone
	case ctx.Err() != nil:
		err, exit.code = errors.New("interrupted"), exitInterrupted
	case errors.Is(err, analysis.ErrSampled):
		exit.code = exitTooLittleEvidence
	default:
		errors.As(err, &exit)
	}
	if err.Error() != "" {
		console.print("hindcast: " + strings.Join(report.PlainLines(err.Error()), "\n"))
	}
	return exit.code
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "hindcast",
		Short: "Tune LLM routing policies on your own logs",
		Long: `hindcast replays your LLM gateway's logs under other timeouts, retries,
fallbacks and circuit breakers, and predicts p99 latency, failures and cost per
accepted answer before you touch production.

Exit codes: 0 done, 1 a limit was not met, 2 bad usage or input, 3 too little
evidence to say.`,
		Example: `  hindcast demo
  hindcast analyze logs/ --policy policy.yaml
  hindcast recommend logs/ --policy policy.yaml --max-cost +10% --out tuned
  hindcast compare logs/ --baseline policy.yaml --candidate new.yaml`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,

		PersistentPreRunE: refuseRedirect,
	}
	root.SetVersionTemplate("hindcast {{.Version}}\n")
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), "FlagUsages", "FlagUsagesWrapped 80"))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath())
	})
	for _, g := range commands() {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for _, c := range g.commands {
			c.GroupID = g.title
			root.AddCommand(c)
		}
	}
	return root
}

// Commands appear in the help in the order that one would use them.
func init() { cobra.EnableCommandSorting = false }

// buildVersion is the tag or commit that the go command stamped on the binary.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
