package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/answer/drill"
	"github.com/hindcast/hindcast/internal/access"
	"github.com/hindcast/hindcast/report"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
	"github.com/hindcast/hindcast/sim/scenario"
)

type drillFlags struct {
	inputs     inputFlags
	conditions scenario.Conditions
	out        outputFlags
	options    drill.Options
	at         time.Time

	policy, baseline, gateway, listen string
	headers                           []string
}

func newDrill() *cobra.Command {
	var f drillFlags
	cmd := &cobra.Command{
		Use:   "drill [FILE...] --policy FILE --gateway URL",
		Short: "Check that a real gateway does what its policy predicts",
		Long: `Play the log's providers on loopback, send a stretch of the log's requests to a
gateway in real time, and print what it did beside the prediction. By default
the stretch holds the start of the scenario, or of the log's worst incident.

Start a spare copy of the gateway first, with each route's base URL set to
http://127.0.0.1:8471/ROUTE/v1. If it needs a key, set ` + drill.KeyVariable + `.
Prompts are made up. The drill stops at the first answer that is not its own.

Exits 1 if the gateway differs, and 3 if the drill was too small to say.`,
		Example: `  hindcast drill logs/ --policy litellm.yaml --gateway http://127.0.0.1:4000/v1
  hindcast drill --policy new.yaml --gateway http://127.0.0.1:8470/v1 \
    --scenario main:outage:1m --for 3m`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.policy, "policy", "", "policy `file` that the gateway runs, or its own config")
	flags.StringVar(&f.baseline, "baseline", "", "policy `file` that wrote the log (default: inferred)")
	flags.StringVar(&f.gateway, "gateway", "", "base `URL` of the gateway's OpenAI-compatible API")
	flags.StringArrayVar(&f.headers, "header", nil, "`header` that the gateway needs, as 'Name: value'; repeatable")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8471", "loopback `address` of the fake providers")
	flags.Func("at", "`time` in the log at which the stretch starts, as in 2026-03-01T09:30 (UTC)", timeInto(&f.at))
	flags.DurationVar(&f.options.Length, "for", 5*time.Minute, "`length` of the stretch")
	scenarioFlags(cmd, &f.conditions)
	f.inputs.register(cmd)
	f.out.register(cmd)
	seedFlag(cmd, &f.options.Seed)
	return cmd
}

func (f *drillFlags) run(cmd *cobra.Command, paths []string) error {
	if f.policy == "" {
		return errors.New("give the gateway's policy or config with --policy")
	}
	gateway, err := drill.NewGateway(f.gateway, os.Getenv(drill.KeyVariable), f.headers, nil)
	if err != nil {
		return err
	}
	if host, _, err := net.SplitHostPort(f.listen); err != nil || !access.IsLoopback(host) {
		return fmt.Errorf("--listen %s: give a loopback address, such as 127.0.0.1:8471; forward that port to a gateway elsewhere", f.listen)
	}
	d, policy, err := f.prepare(cmd, paths)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return err
	}
	providers := &http.Server{Handler: d, ReadHeaderTimeout: time.Minute}
	go func() { _ = providers.Serve(listener) }() // it retries passing errors, and so ends only when closed
	defer providers.Close()

	from, to := d.Window()
	flushWarnings(cmd)
	inform(cmd, "Providers are at http://%s/ROUTE/v1", listener.Addr())
	inform(cmd, "Sending %s over %s", report.Plural(d.Requests(), "request"), report.Duration(to.Sub(from)))
	result, err := d.Run(cmd.Context(), gateway, progress[int](cmd, "sending"))
	if err != nil {
		return err
	}
	return f.out.write(cmd, report.Drill(result, report.Window{From: from, To: to}, policy.Hash(), f.conditions.String()))
}

func (f *drillFlags) prepare(cmd *cobra.Command, paths []string) (*drill.Drill, *routing.Policy, error) {
	setup := experiment.Setup{Conditions: f.conditions, Seed: f.options.Seed, Effort: experiment.Quick}
	e, err := f.inputs.experiment(cmd, paths, inputRequest{current: f.baseline, candidates: []string{f.policy}}, setup)
	if err != nil {
		return nil, nil, err
	}
	// The gateway and the prediction meet the same fake providers, so the verdict stands even where those are unlike the log's.
	for _, name := range slices.Sorted(maps.Keys(e.Checks)) {
		warn(cmd, e.Checks[name].Inconclusive...)
	}
	if len(f.conditions.Faults) > 0 {
		f.options.Trouble, _ = e.Scenario().Window()
	}
	if !f.at.IsZero() {
		f.options.From = routing.At(f.at)
	}
	policy := e.Log.Candidates[0].Clone() // not deployed: the gateway serves only what its policy describes
	policy.Replicas = cmp.Or(f.conditions.Replicas, policy.Replicas)
	d, err := drill.New(e.Replayer.Source(), policy, f.options)
	if err == nil {
		warn(cmd, d.Missed(e.Scenario())...)
	}
	return d, policy, err
}
