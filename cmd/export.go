package cmd

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/gateway/known"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/internal/safefile"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/routing"
)

type exportFlags struct {
	to, policy, file, log string
	schema                bool
	inputs                inputFlags
	out                   outputFlags
}

func newExport() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export {POLICY --to NAME | [FILE...] --log PATH | --schema}",
		Short: "Write a policy for a gateway, or logs in the native format",
		Long: `--to converts a policy or gateway config, and lists what the gateway cannot do
as the policy asks. Keys are never copied. The config goes to stdout and the
list to stderr, unless --out names a file.

--log writes log files, or the store, as one native log.

--schema prints the JSON Schema of a policy, for editors.`,
		Example: `  hindcast export tuned/recommended.yaml --to litellm --out config.yaml
  hindcast export portkey.json --to hindcast > policy.yaml
  hindcast export litellm-logs/ --log attempts.parquet`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.out.refuseMetrics("export"); err != nil {
				return err
			}
			switch {
			case f.schema:
				_, err := cmd.OutOrStdout().Write(routing.PolicySchema())
				return err
			case cmd.Flags().Changed("log"):
				return f.exportLog(cmd, args)
			case f.to == "":
				return errors.New("say what to write: --to GATEWAY for a policy, --log PATH for logs, or --schema")
			}
			return f.exportPolicy(cmd, args)
		},
	}
	flags, targets := cmd.Flags(), append(known.Gateways.Names(), gateway.Native)
	flags.StringVar(&f.to, "to", "", "`gateway` to write the policy for: "+strings.Join(targets, ", "))
	flags.StringVar(&f.policy, "policy", "", "the policy `file`, in place of the argument")
	flags.StringVar(&f.file, "out", "", "`file` for the converted policy")
	flags.StringVar(&f.log, "log", "", "`path` to write the log to, ending in .parquet, .arrow, .csv or .jsonl")
	flags.BoolVar(&f.schema, "schema", false, "print the policy's JSON Schema")
	flags.StringVar(&f.inputs.db, "db", ingest.DefaultPath, "`path` of the store that --log reads when no file is named")
	f.inputs.version.register(cmd)
	f.inputs.files.register(cmd)
	f.out.register(cmd)
	completeWith(cmd, "to", targets...)
	for _, flag := range []string{"to", "policy", "out", "gateway-version"} {
		cmd.MarkFlagsMutuallyExclusive(flag, "log", "schema")
	}
	return cmd
}

func (f *exportFlags) exportPolicy(cmd *cobra.Command, args []string) error {
	if f.policy != "" {
		args = append(args, f.policy)
	}
	switch {
	case len(args) != 1:
		return errors.New("name one policy to convert, as in: hindcast export policy.yaml --to litellm")
	case f.file == "" && cmd.Flags().Changed("format"):
		return errors.New("--format is for the list of losses, and stdout holds the config; give --out too")
	}
	config, err := readPolicy(cmd, args[0], &f.inputs.version)
	if err != nil {
		return err
	}
	exported, err := known.Gateways.Export(config, f.to)
	if err != nil {
		return err
	}
	f.inputs.version.warnIfUnused(cmd, config, exported.Config)
	d := report.Export(exported, args[0], f.file)
	if f.file != "" {
		if err := safefile.Write(f.file, exported.Text, config.Files()...); err != nil {
			return err
		}
		return f.out.write(cmd, d)
	}
	if _, err := cmd.OutOrStdout().Write(exported.Text); err != nil {
		return err
	}
	flushWarnings(cmd)
	return report.Write(cmd.ErrOrStderr(), d, report.FormatTable)
}

func (f *exportFlags) exportLog(cmd *cobra.Command, paths []string) error {
	store, err := f.inputs.openStore(cmd, paths, ingest.Options{})
	if err != nil {
		return err
	}
	rows, err := store.Export(cmd.Context(), f.log)
	if err = errors.Join(err, store.Close()); err != nil {
		return err
	}
	return f.out.write(cmd, report.ExportLog(rows, f.log))
}
