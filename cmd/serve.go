package cmd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/internal/notation"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/routing/live"
	"github.com/hindcast/hindcast/routing/live/proxy"
)

type serveFlags struct {
	policy, listen, log, rules string
	version                    versionFlag
}

func newServe() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve --policy FILE",
		Short: "Route live traffic by a policy, as a proxy",
		Long: `Serve OpenAI-compatible chat completions with the engine that the simulator
replays. Callers name a workload as their model. Each route needs a url, and
api_key_env if it takes a key. Every attempt is logged, without its prompt or
output. A restart reads back from the log what is spent of the fallback
budgets. GET /metrics is for Prometheus.

To listen beyond loopback, set ` + proxy.TokenVariable + ` to a secret that callers give as
their API key. SIGHUP reloads the policy and reopens the log; a bad policy
leaves the old one in force. Ctrl-C or SIGTERM lets running requests finish.`,
		Example: `  hindcast serve --policy tuned/recommended.yaml
  hindcast serve --policy policy.yaml --listen 0.0.0.0:8470 --log -`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.policy, "policy", "", "policy `file` to route by")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8470", "`address` to listen on")
	flags.StringVar(&f.log, "log", "attempts.jsonl", "`file` to append the attempt log to, or - for stdout")
	flags.StringVar(&f.rules, "rules", "", "`file` of your own rules for classifying errors")
	f.version.register(cmd)
	return cmd
}

func (f *serveFlags) serve(cmd *cobra.Command) (err error) {
	token := os.Getenv(proxy.TokenVariable)
	if err := proxy.CheckAddress(f.listen, token); err != nil {
		return err
	}
	policy, err := f.readPolicy(cmd)
	if err != nil {
		return err
	}
	options, err := f.options(cmd)
	if err != nil {
		return err
	}
	if err := live.CheckPolicy(policy, options); err != nil { // before a log file is made
		return err
	}
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	reopenLog := func() error { return nil }
	if f.log != "-" {
		var log *proxy.LogFile
		if log, err = proxy.OpenLog(f.log); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, log.Close()) }()
		options.Log, reopenLog = log, log.Reopen
	}
	transport, err := live.New(policy, options)
	if err != nil {
		return err
	}

	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	f.restoreBudgets(cmd, transport)
	transport.Watch(live.Watcher{Breaker: func(c live.BreakerChange) {
		inform(cmd, "%s The breaker of route %s is %s", c.At.Format(time.RFC3339), c.Route, c.State)
	}})
	flushWarnings(cmd)
	inform(cmd, "Serving policy %s at http://%s/v1", policy.Hash(), listener.Addr())
	tasks, ctx := errgroup.WithContext(cmd.Context())
	tasks.Go(func() error { return proxy.Serve(ctx, listener, proxy.Handler(transport, token)) })
	for next(ctx, hangups) {
		if err := reopenLog(); err != nil {
			inform(cmd, "Keeping the old log file: %v", err)
		}
		if err := f.reload(cmd, transport); err != nil {
			inform(cmd, "Keeping the old policy: %v", err)
		}
	}
	return errors.Join(tasks.Wait(), transport.Close())
}

// restoreBudgets keeps a restart from refilling the fallback budgets, and says how they stand.
func (f *serveFlags) restoreBudgets(cmd *cobra.Command, transport *live.Transport) {
	if len(transport.Budgets()) == 0 {
		return
	}
	if f.log == "-" {
		warn(cmd, "the log goes to stdout and cannot be read back, so every restart refills the fallback budgets; give --log a file to keep them")
		return
	}
	found := proxy.RestoreBudgets(transport, f.log)
	warn(cmd, found.Problems...)
	if len(found.Files) > 0 {
		inform(cmd, "Today's fallback attempts in %s: %d", strings.Join(found.Files, ", "), found.Attempts)
	}
	for _, b := range transport.Budgets() {
		inform(cmd, "Fallback budget of %s for this UTC %s: %s of %s is spent", b.Workload, b.Period, report.USD(b.SpentUSD), report.USD(b.LimitUSD))
	}
}

// next waits for a signal, and reports whether one came before ctx ended.
func next(ctx context.Context, signals <-chan os.Signal) bool {
	select {
	case <-signals:
		return true
	case <-ctx.Done():
		return false
	}
}

func (f *serveFlags) readPolicy(cmd *cobra.Command) (*routing.Policy, error) {
	if f.policy == "" {
		return nil, errors.New("give the policy to route by with --policy")
	}
	config, err := readPolicy(cmd, f.policy, &f.version)
	if err != nil {
		return nil, err
	}
	if config.Gateway != "" {
		return nil, fmt.Errorf("%s: no address or key is taken from a gateway's config, so it cannot be served; %s, and add them there", f.policy, notation.Convert)
	}
	f.version.warnIfUnused(cmd, config)
	warn(cmd, proxy.Warnings(config.Policy)...)
	return config.Policy, nil
}

func (f *serveFlags) reload(cmd *cobra.Command, transport *live.Transport) error {
	policy, err := f.readPolicy(cmd)
	if flushWarnings(cmd); err != nil {
		return err
	}
	if err := transport.Reload(policy); err != nil {
		return err
	}
	inform(cmd, "Serving policy %s", policy.Hash())
	return nil
}

func (f *serveFlags) options(cmd *cobra.Command) (live.Options, error) {
	o := live.Options{Log: cmd.OutOrStdout(), OnLogError: func(err error) { inform(cmd, "Rows of the log are being lost: %v", err) }}
	o.Instance, _ = os.Hostname() // without one, the log has no instance
	if f.rules == "" {
		return o, nil
	}
	rules, err := os.ReadFile(f.rules)
	if err == nil {
		o.Classifier, err = routing.ParseRules(f.rules, rules)
	}
	return o, err
}
