package cmd

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/sim/experiment"
)

// inputFlags choose the log and the part of it to use, on every command that reads one.
type inputFlags struct {
	windowFlags
	db, prices string
	workloads  []string
	files      loadFlags
	version    versionFlag
	// current is the file of the current policy, once load has read it. It is nil when the policy is inferred.
	current *gateway.Config
	// configs are all the policy files that go with the log.
	configs []*gateway.Config
	// history is set by the command that looks for drifts.
	history history
	// realSpend, when set, is given what the log really cost if --prices is a what-if.
	realSpend *float64
	// explainsConfig is set by the command whose findings say all that there is to warn of in a config's settings.
	explainsConfig bool
}

// inputRequest is what one command needs of its log.
type inputRequest struct {
	// current is the path of the policy that wrote the log. Empty: it is inferred.
	current    string
	candidates []string
	by         []string
	operation  string
	// measureOnly: nothing will be replayed; see [analysis.Options].
	measureOnly bool
	// replayOptional: the log is of use even if it cannot be replayed.
	replayOptional bool
	// wholePeriod: a few stretches of a very large table will not do.
	wholePeriod bool
}

func (f *inputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.db, "db", ingest.DefaultPath, "`path` of the store to read when no log file is named")
	f.windowFlags.register(cmd, "keep requests")
	namesFlag(cmd, &f.workloads, "workload", "keep only the workloads of these `names`")
	flags.StringVar(&f.prices, "prices", "", "price list `file`, as CSV or LiteLLM's JSON, which overrides the policy's prices")
	f.version.register(cmd)
	f.files.register(cmd)
}

// readPolicy reads the file that a policy flag names, for a command that has no log.
func readPolicy(cmd *cobra.Command, path string, version *versionFlag) (*gateway.Config, error) {
	config, err := version.load(path)
	if err == nil {
		warn(cmd, config.Assumptions()...)
		warn(cmd, config.Warnings(nil)...)
	}
	return config, err
}

// load reads the policies and the log, fits the model and keeps the warnings.
func (f *inputFlags) load(cmd *cobra.Command, paths []string, r inputRequest) (*analysis.Inputs, error) {
	opts, err := f.options(cmd, r)
	if err != nil {
		return nil, err
	}
	in, err := f.readLog(cmd, paths, opts)
	if err == nil {
		err = in.Fit()
		warn(cmd, in.Warnings...)
	}
	if errors.Is(err, model.ErrNoAnswers) {
		return nil, exitError{code: exitTooLittleEvidence, cause: err}
	}
	return in, err
}

// readLog reads the log and closes its store, which leaves its memory to the model.
func (f *inputFlags) readLog(cmd *cobra.Command, paths []string, opts analysis.Options) (*analysis.Inputs, error) {
	opts.LoadLookBack = f.history == historyFetched && readOnce(paths)
	store, err := f.open(cmd, paths, &opts)
	if err != nil {
		return nil, err
	}
	in, err := analysis.Read(cmd.Context(), store, opts)
	if err == nil {
		err = f.readHistory(cmd, paths, store, opts, in)
	}
	if err == nil && f.realSpend != nil && in.PriceWhatIf() {
		*f.realSpend, err = in.RealSpend(cmd.Context(), store)
	}
	return in, errors.Join(f.explainEmpty(cmd.Context(), err, store, len(paths) == 0), store.Close())
}

// experiment loads the log and starts an experiment on it.
func (f *inputFlags) experiment(cmd *cobra.Command, paths []string, r inputRequest, setup experiment.Setup) (*experiment.Experiment, error) {
	in, err := f.load(cmd, paths, r)
	if err != nil {
		return nil, err
	}
	return f.experimentOn(cmd, in, setup)
}

func (f *inputFlags) experimentOn(cmd *cobra.Command, in *analysis.Inputs, setup experiment.Setup) (*experiment.Experiment, error) {
	setup.Unmodelled, setup.Progress = f.current.Unmodelled(), progress[int](cmd, "replaying")
	e, err := experiment.New(cmd.Context(), in, setup)
	if err == nil {
		for _, c := range f.configs {
			e.DoubtAll(c.Doubt())
		}
		warn(cmd, e.Warnings...)
	}
	return e, err
}

// candidate returns the one candidate policy that was read with the log.
func (f *inputFlags) candidate(in *analysis.Inputs) experiment.Candidate {
	config := f.configs[len(f.configs)-1]
	return experiment.Candidate{
		Policy: in.Candidates[0], Unmodelled: config.UnmodelledChanges(f.current), OtherNotation: f.current != nil && f.current.Gateway != config.Gateway,
	}
}

func (f *inputFlags) options(cmd *cobra.Command, r inputRequest) (o analysis.Options, err error) {
	o = analysis.Options{
		Since: f.since, Until: f.until, Workloads: f.workloads, By: r.by, Operation: r.operation,
		MeasureOnly: r.measureOnly, ReplayOptional: r.replayOptional, WholePeriod: r.wholePeriod, Progress: progress[int64](cmd, "tracing"),
	}
	if err := f.check(); err != nil {
		return o, err
	}
	if r.current != "" {
		if f.current, err = f.read(r.current); err != nil {
			return o, err
		}
		o.Current = f.current.Policy
	}
	for _, path := range r.candidates {
		config, err := f.read(path)
		if err != nil {
			return o, err
		}
		o.Candidates = append(o.Candidates, config.Policy)
	}
	if len(f.configs) > 0 {
		o.Keys = f.configs[len(f.configs)-1].Keys() // the file that the user is working on
	}
	f.version.warnIfUnused(cmd, f.configs...)
	if f.prices != "" {
		o.Prices, err = readPrices(f.prices)
	}
	return o, err
}

func (f *inputFlags) read(path string, more ...string) (*gateway.Config, error) {
	config, err := f.version.load(path, more...)
	f.configs = append(f.configs, config)
	return config, err
}

// open opens the log, lets it settle how the configs are read, and keeps their warnings. It tells o if the log is a sample.
func (f *inputFlags) open(cmd *cobra.Command, paths []string, o *analysis.Options) (*ingest.Store, error) {
	store, err := f.openStore(cmd, paths, o.Filters())
	if err != nil {
		return nil, err
	}
	o.Sample = consoleOf(cmd).sample
	if err := analysis.SettleConfigs(cmd.Context(), store, f.configs, *o); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	for _, config := range f.configs {
		if warn(cmd, config.Assumptions()...); !f.explainsConfig {
			warn(cmd, config.Warnings(f.current)...)
		}
	}
	return store, nil
}

// openStore returns the store at --db, or a throw-away one that holds the named files.
func (f *inputFlags) openStore(cmd *cobra.Command, paths []string, filters ingest.Options) (*ingest.Store, error) {
	if len(paths) == 0 && !f.files.given.Arms.ByPath() {
		if err := f.files.requireUnused(cmd); err != nil {
			return nil, err
		}
		return ingest.OpenReadOnly(cmd.Context(), f.db)
	}
	if cmd.Flags().Changed("db") {
		return nil, errors.New("give log files or --db, not both; hindcast ingest adds files to a store")
	}
	store, err := ingest.OpenTemp(cmd.Context())
	if err != nil {
		return nil, err
	}
	if _, err := f.files.load(cmd, store, paths, filters); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

// again returns the arguments that give another command the same log and policy.
func (f *inputFlags) again(cmd *cobra.Command, paths []string) []string {
	const most = 3
	var args []string
	for _, path := range paths {
		args = append(args, remote.Redact(path))
	}
	if len(args) > most {
		args = []string{"FILE..."}
	}
	for _, name := range []string{"db", "policy", "from", "map", "rules", "date-order", "prices"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			args = append(args, "--"+name, flag.Value.String())
		}
	}
	if f.version.given {
		args = append(args, "--gateway-version", f.version.version.String())
	}
	if len(f.workloads) > 0 {
		args = append(args, "--workload", joinNames(f.workloads))
	}
	if !f.since.IsZero() {
		args = append(args, "--since", f.since.Format(time.RFC3339Nano))
	}
	if !f.until.IsZero() {
		args = append(args, "--until", f.until.Format(time.RFC3339Nano))
	}
	return args
}
