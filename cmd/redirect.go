package cmd

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hindcast/hindcast/internal/safefile"
)

// inputKinds are what the help calls the values of flags that may name a file, which is an input unless the flag is one of outputFlagNames.
var (
	inputKinds      = []string{"file", "path", "policy", "fault", "route=file"}
	outputFlagNames = []string{"out", "log"}
)

// refuseRedirect stops a command whose standard output is a file that its arguments or flags name as an input.
func refuseRedirect(cmd *cobra.Command, args []string) error {
	inputs := slices.Clone(args)
	if db := cmd.Flags().Lookup("db"); db != nil {
		inputs = append(inputs, db.Value.String())
	}
	// Not every flag keeps the text that it was given, so the process's command line is read again, setting nothing.
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	flags.AddFlagSet(cmd.Flags())
	flags.SetOutput(io.Discard)
	_ = flags.ParseAll(os.Args[1:], func(flag *pflag.Flag, value string) error { // it fails only where Run was given other arguments
		if kind, _ := pflag.UnquoteUsage(flag); slices.Contains(inputKinds, kind) && !slices.Contains(outputFlagNames, flag.Name) {
			_, file, _ := strings.Cut(value, "=") // as in VERSION=FILE
			inputs = append(inputs, value, file)
		}
		return nil
	})
	if stdout, ok := cmd.OutOrStdout().(*os.File); ok {
		return safefile.CheckRedirect(stdout, inputs...)
	}
	return nil
}

// refuseAppend stops a command whose standard output is one of the files that it found in a folder or by a glob.
// An empty one is taken for a new report beside the logs.
func refuseAppend(cmd *cobra.Command, found []string) error {
	if stdout, ok := cmd.OutOrStdout().(*os.File); ok {
		if info, err := stdout.Stat(); err == nil && info.Size() > 0 {
			return safefile.CheckRedirect(stdout, found...)
		}
	}
	return nil
}
