// Package experiment stands between the replay and the commands that ask what if.
//
// [New] lays any imagined conditions over a log's model, replays the current policy, and checks
// that this gives back the log. [Experiment.Try] then sets a candidate beside the baseline. Below
// those are the pieces that a search needs: views of the traffic ([Subset], [Focus], [Split],
// [Periods]), paired runs with their intervals ([Predict], [Difference]) and their number ([Effort]).
package experiment

import (
	"cmp"
	"context"
	"slices"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/scenario"
)

// Setup says how a log is to be replayed. The zero value replays it as it was.
type Setup struct {
	Conditions scenario.Conditions
	Seed       uint64
	// Replications is how many histories to replay. With 0, Effort decides, which by default is [Full].
	Replications int
	Effort       Effort
	// Unmodelled names the settings of the current policy's file that the policy leaves out.
	Unmodelled []string
	// Progress, when set, is told how many replays are done.
	Progress func(done, total int)
}

// Experiment is a log that is ready for what-ifs.
type Experiment struct {
	Log        *analysis.Inputs
	Conditions scenario.Conditions
	// Model is the log's, at the imagined volume. Replayer replays it with any faults laid over it.
	Model    *model.Model
	Replayer *sim.Replayer
	// Runs are those that give the reported figures.
	Runs Runs
	// Current is the policy that wrote the log, as [Experiment.Deploy] gives it, and Baseline its prediction, unless [Experiment.ByLog].
	Current  *routing.Policy
	Baseline Prediction
	// Checks says, by workload, whether a replay can be believed.
	Checks   map[string]LogCheck
	Warnings []string

	scenario *scenario.Scenario
	// rest is inferred for the requests that the current policy does not describe. It is nil when there are none.
	rest *routing.Policy
}

// New starts an experiment on a log that has its model.
func New(ctx context.Context, log *analysis.Inputs, s Setup) (*Experiment, error) {
	if log.NoModel != nil {
		return nil, log.NoModel
	}
	e := &Experiment{Log: log, rest: log.InferRest()}
	if err := e.start(ctx, s); err != nil {
		return nil, err
	}
	asLogged := e.Baseline
	if asLogged == nil || s.Conditions.Changed() || e.Runs.Histories < Quick.Fewest {
		runs := Runs{Seed: s.Seed, Histories: Quick.Histories(len(log.Model.Traffic().Arrivals))}
		predictions, err := Predict(ctx, sim.NewReplayer(log.Model), runs, e.complete(log.Current))
		if err != nil {
			return nil, err
		}
		asLogged = predictions[0]
	}
	e.Checks = checkAgainstLog(log, asLogged, s.Unmodelled)
	return e, nil
}

// Under returns an experiment on the same log under other conditions. The check against the log is not made again.
func (e *Experiment) Under(ctx context.Context, c scenario.Conditions) (*Experiment, error) {
	other := &Experiment{Log: e.Log, Checks: e.Checks, rest: e.rest}
	return other, other.start(ctx, Setup{Conditions: c, Seed: e.Runs.Seed})
}

// start lays the conditions over the model, and replays the current policy.
func (e *Experiment) start(ctx context.Context, s Setup) (err error) {
	if e.Log.Sampled() && len(s.Conditions.Faults) > 0 {
		return analysis.SampleCannot("a scenario needs unbroken traffic")
	}
	e.Conditions, e.Model = s.Conditions, e.Log.Model
	if err := e.imagine(); err != nil {
		return err
	}
	histories := cmp.Or(s.Replications, cmp.Or(s.Effort, Full).Histories(len(e.Replayer.Traffic().Arrivals)))
	e.Runs, e.Current = Runs{Seed: s.Seed, Histories: histories, Progress: s.Progress}, e.Deploy(e.Log.Current)
	if !e.ByLog() {
		e.Baseline, err = e.Predict(ctx, e.Current)
	}
	return err
}

// imagine applies the conditions' traffic and faults.
func (e *Experiment) imagine() (err error) {
	if factor := cmp.Or(e.Conditions.Traffic, 1); factor != 1 {
		if e.Model, err = e.Model.Scaled(factor); err != nil {
			return err
		}
	}
	if e.scenario, err = scenario.Apply(e.Model, e.Conditions.Faults...); err != nil {
		return err
	}
	var source model.Source = e.Model
	if len(e.Conditions.Faults) > 0 {
		source = e.scenario
	}
	e.Replayer, e.Warnings = sim.NewReplayer(source), e.scenario.Warnings
	return nil
}

// Scenario returns the faults as they were placed. It has no spells when none was imagined.
func (e *Experiment) Scenario() *scenario.Scenario { return e.scenario }

// Deploy returns a policy as it is replayed: on the imagined number of replicas, and with
// the requests that neither it nor the current policy describes served as the log shows them to be.
func (e *Experiment) Deploy(p *routing.Policy) *routing.Policy {
	p = e.complete(p)
	p.Replicas = cmp.Or(e.Conditions.Replicas, p.Replicas)
	return p
}

func (e *Experiment) complete(p *routing.Policy) *routing.Policy {
	if p = p.Clone(); e.rest == nil {
		return p
	}
	for _, route := range e.rest.Routes {
		if p.RouteIndex(route.Name) < 0 {
			p.Routes = append(p.Routes, route)
		}
	}
	p.Workloads = slices.Concat(p.Workloads, e.rest.Clone().Workloads) // the first that matches holds
	return p
}

// Predict replays a deployed policy in the runs that are reported.
func (e *Experiment) Predict(ctx context.Context, p *routing.Policy) (Prediction, error) {
	predictions, err := Predict(ctx, e.Replayer, e.Runs, p)
	if err != nil {
		return nil, err
	}
	return predictions[0], nil
}

// Rules returns the workload of a policy that serves the requests reported under a name, or nil.
func (e *Experiment) Rules(p *routing.Policy, workload string) *routing.Workload {
	for _, g := range e.Model.Traffic().Groups {
		if g.Workload == workload {
			if i := p.MatchWorkload(g.Field); i >= 0 {
				return &p.Workloads[i]
			}
		}
	}
	return nil
}
