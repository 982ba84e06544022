package cmd

import (
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/answer/explore"
	"github.com/hindcast/hindcast/cmd/web"
	"github.com/hindcast/hindcast/internal/access"
	"github.com/hindcast/hindcast/recommend"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/routing/live/proxy"
	"github.com/hindcast/hindcast/sim/experiment"
)

type exploreFlags struct {
	input          inputFlags
	setup          experiment.Setup
	policy, listen string
}

func newExplore() *cobra.Command {
	var f exploreFlags
	cmd := &cobra.Command{
		Use:   "explore [FILE...] --policy FILE",
		Short: "Try what-ifs on a local page",
		Long: `Serves a page with a control for each setting that recommend tunes, for the
traffic and for an outage. Each move replays the log as simulate does. The page
gives the change as a diff of your own file; the command writes no file.

To listen beyond loopback, set ` + access.TokenVariable + ` to a secret that the browser
then asks for as a password. Ctrl-C stops it.`,
		Example: `  hindcast explore logs/ --policy config.yaml`,
		RunE:    f.run,
	}
	cmd.Flags().StringVar(&f.policy, "policy", "", "`file` of the current policy or gateway config (default: inferred from the log)")
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1:8472", "`address` to listen on")
	seedFlag(cmd, &f.setup.Seed)
	f.input.register(cmd)
	return cmd
}

func (f *exploreFlags) run(cmd *cobra.Command, paths []string) error {
	ctx, site := cmd.Context(), web.Site{Token: os.Getenv(access.TokenVariable)}
	if err := access.CheckAddress(f.listen, site.Token, "see your traffic and policy", "the browser then asks for as a password"); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", f.listen) // before the log is read, so that a port in use is told at once
	if err != nil {
		return err
	}
	defer listener.Close()
	e, err := f.input.experiment(cmd, paths, inputRequest{current: f.policy}, f.setup)
	if err != nil {
		return err
	}
	e.Runs.Progress = nil
	x, err := explore.New(recommend.Setup{Experiment: e, Config: f.input.current, Narrowed: len(f.input.workloads) > 0})
	if err != nil {
		return err
	}
	site.Explorer = report.Explorer{Explorer: x, Inputs: f.input.again(cmd, paths), Warn: func(d *report.Document) { withWarnings(cmd, d) }}
	flushWarnings(cmd)
	inform(cmd, "Open http://%s/ in a browser. Ctrl-C stops.", listener.Addr())
	return proxy.Serve(ctx, listener, site.Handler(ctx))
}
