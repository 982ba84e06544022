// Package spend answers finance's questions: where the money went, what a month
// will cost, what an outage costs, and when a fallback budget runs out.
//
// The first two come from the log as measured, unless conditions are changed.
// The last two come from replays.
package spend

import (
	"context"
	"maps"
	"slices"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/scenario"
)

// Question asks for the spend of a log.
type Question struct {
	Inputs *analysis.Inputs
	// By lists the fields to split by, besides day, workload, route and trigger. Inputs must have been read with them.
	By         []string
	Conditions scenario.Conditions
	// Source is the model with the conditions' faults laid over it.
	Source model.Source
	Seed   uint64
}

// Result is the answer to a Question.
type Result struct {
	Workloads map[string]*Workload `json:"workloads"`
	Total     Line                 `json:"total"`
	// By splits the total in several ways: by day, workload, route, trigger and each field that the log has.
	By      map[string][]Line `json:"by"`
	Rescues []Rescue          `json:"rescues"`
	Month   Forecast          `json:"month"`
	Outages []Outage          `json:"outages"`
	Budgets []Budget          `json:"budgets"`

	// Conditions describes what was changed. When it is empty, the figures are the log's own.
	Conditions string `json:"conditions,omitempty"`
	// FaultsUSD is what the conditions' faults add to the total. The month leaves it out.
	FaultsUSD *figure.Number        `json:"faults_usd,omitempty"`
	Prices    []analysis.RoutePrice `json:"prices"`
	Inferred  bool                  `json:"policy_inferred"`

	// Rows is the finest split, and Dimensions names the values of each row.
	Rows       []Row    `json:"-"`
	Dimensions []string `json:"-"`
}

// Workload is one workload's standard figures.
type Workload struct {
	Requests figure.Number `json:"requests"`
	figure.Set
}

// replications is how many histories a figure from a replay is the mean of. Money varies little between them.
const replications = 8

// Run answers a question.
func Run(ctx context.Context, q Question) (*Result, error) {
	in, policy := q.Inputs, q.Conditions.Deploy(q.Inputs.Current)
	r := &Result{Workloads: map[string]*Workload{}, Conditions: q.Conditions.String(), Inferred: in.Inferred}
	books, past, err := r.keepBooks(ctx, q, policy)
	if err != nil {
		return nil, err
	}
	r.Dimensions, r.Rows = books.rows(q.By)
	r.Total, r.By = sumRows(r.Dimensions, r.Rows)
	r.Rescues = books.rescues()
	r.Prices = slices.DeleteFunc(slices.Clone(in.Prices), func(p analysis.RoutePrice) bool {
		return !slices.ContainsFunc(r.By[byRoute], func(l Line) bool { return l.Name == p.Route })
	})
	if r.Outages, err = outages(ctx, in.Model, policy, r.By[byRoute], q.Seed); err != nil {
		return nil, err
	}
	if r.Budgets, err = budgets(q.Source, policy, r.Outages, q.Seed); err != nil {
		return nil, err
	}
	r.Month = past.forecast(q.Seed, r.Outages)
	return r, ctx.Err()
}

// keepBooks returns the charges to split and the history to forecast from, and fills in the workloads' figures.
func (r *Result) keepBooks(ctx context.Context, q Question, policy *routing.Policy) (*ledger, *history, error) {
	in := q.Inputs
	past := newHistory(in.Window, in.Trace.Groups, in.Incidents())
	if !q.Conditions.Changed() {
		for name, m := range in.MeasureBy(func(g int) string { return in.Trace.Groups[g].Workload }) {
			r.Workloads[name] = &Workload{m.Requests, m.Set}
		}
		return loggedLedger(in, past), past, nil
	}
	predictions, err := sim.NewReplayer(q.Source).Predict(ctx, []*routing.Policy{policy}, sim.Options{Seed: q.Seed, Replications: replications})
	if err != nil {
		return nil, nil, err
	}
	for _, f := range predictions[0].Workloads {
		r.Workloads[f.Workload] = &Workload{figure.Number(f.Requests), f.Set}
	}
	books, err := replayedLedger(ctx, in.Model, policy, q.Seed, past)
	if err != nil || len(q.Conditions.Faults) == 0 {
		return books, past, err
	}
	// A fault happens once, so it must not be resampled as if every period like the log's had one.
	faulty, err := replayedLedger(ctx, q.Source, policy, q.Seed, nil)
	if err != nil {
		return nil, nil, err
	}
	r.FaultsUSD = new(figure.Number(faulty.usd - books.usd))
	return faulty, past, nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
