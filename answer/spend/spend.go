// Package spend answers finance's questions: where the money went, what the months
// to come will cost, what an outage costs, and when a fallback budget runs out.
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
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Question asks for the spend of a log.
type Question struct {
	Inputs *analysis.Inputs
	// By lists the fields to split by, besides day, workload, route and trigger. Inputs must have been read with them.
	By []string
	// Experiment is on the same inputs. It is nil when they have no model.
	Experiment *experiment.Experiment
	Seed       uint64
	// Horizon is how far to forecast, and Growth the change in traffic each month, as a share.
	Horizon Horizon
	Growth  float64
	// RealUSD is what the log really cost. It is needed when a price list is a what-if.
	RealUSD float64
}

// Result is the answer to a Question.
type Result struct {
	Workloads map[string]*Workload `json:"workloads"`
	Total     Line                 `json:"total"`
	// FallbackShare is the total's.
	FallbackShare figure.Number `json:"fallback_share"`
	// RealUSD is set when the total is a what-if. It is what the log really cost.
	RealUSD *figure.Number `json:"real_spend_usd,omitempty"`
	// UnpricedRoutes lists the routes with attempts of unknown cost. The total, its splits and the month hold the known spend.
	UnpricedRoutes []string `json:"unpriced_routes"`
	// UnloggedAnswers counts the answers whose call has no row. Their cost is left out too.
	UnloggedAnswers figure.Number `json:"unlogged_answers"`
	// HiddenFallbacks lists the workloads whose rows cannot show fallbacks.
	HiddenFallbacks []string `json:"workloads_with_hidden_fallbacks"`
	// By splits the total in several ways: by day, workload, route, trigger and each field that the log has.
	By      map[string][]Line `json:"by"`
	Rescues []Rescue          `json:"rescues"`
	// Month is any 30 days like the whole log. Outlook is nil when that cannot be forecast.
	Month   Forecast `json:"month"`
	Outlook *Outlook `json:"forecast"`
	Outages []Outage `json:"outages"`
	Budgets []Budget `json:"budgets"`
	// NotReplayed says why there are no outages and budgets, when the log cannot be replayed.
	NotReplayed string `json:"not_replayed,omitempty"`

	// Conditions describes what was changed. Without it and Repriced, the figures are the log's own.
	Conditions string           `json:"conditions,omitempty"`
	Repriced   *price.Repricing `json:"repriced,omitempty"`
	// FaultsUSD is what the conditions' faults add to the total. The month leaves it out.
	FaultsUSD  *figure.Number       `json:"faults_usd,omitempty"`
	Prices     []price.RoutePrice   `json:"prices"`
	FixedCosts []analysis.FixedCost `json:"fixed_costs,omitempty"`
	Inferred   bool                 `json:"policy_inferred"`

	// Omitted says what of the log could not be read, if that could move a figure.
	Omitted string `json:"omitted,omitempty"`

	// Rows is the finest split, and Dimensions names the values of each row.
	Rows       []Row    `json:"-"`
	Dimensions []string `json:"-"`
}

// Workload is one workload's standard figures.
type Workload struct {
	Requests figure.Number `json:"requests"`
	figure.Set
	// LogCheck concerns what is replayed: outages, budgets, and any imagined conditions.
	experiment.LogCheck
}

// Run answers a question.
func Run(ctx context.Context, q Question) (*Result, error) {
	in, e := q.Inputs, q.Experiment
	r := &Result{Repriced: in.Repriced, Inferred: in.Inferred, Omitted: in.Omitted, Outages: []Outage{}, Budgets: []Budget{}}
	if e != nil {
		r.Conditions = e.Conditions.String()
	}
	past := newHistory(in.Trace.Covered(), in.Trace.Groups, in.Incidents())
	books, err := r.keepBooks(ctx, q, past)
	if err != nil {
		return nil, err
	}
	r.FixedCosts = in.FixedCosts()
	books.addFixed(in, r.FixedCosts)
	r.split(books, q.By)
	switch {
	case in.PriceWhatIf():
		r.RealUSD = new(figure.Number(q.RealUSD))
	case r.Conditions != "":
		r.RealUSD = new(figure.Number(in.KnownSpend()))
	}
	r.Prices = slices.DeleteFunc(slices.Clone(in.Prices), func(p price.RoutePrice) bool {
		return !slices.ContainsFunc(r.By[byRoute], func(l Line) bool { return l.Name == p.Route })
	})
	switch {
	case e == nil:
		r.NotReplayed = in.NoModel.Error()
	case len(r.HiddenFallbacks) > 0:
		r.NotReplayed = "the log cannot show which requests fell back; name the policy that wrote it, or log every attempt"
	default:
		if r.Outages, err = outages(ctx, e, r.By[byRoute], past.covered); err != nil {
			return nil, err
		}
		if r.Budgets, err = budgets(e, r.Outages); err != nil {
			return nil, err
		}
	}
	switch r.Month = past.forecast(q.Seed, r.Outages); {
	case len(past.covered) == 0:
		r.Month.withhold("The log has no start times, so it cannot forecast a month.")
	case !r.Total.Total.Known():
		r.Month.withhold("No cost is known, so no month is forecast.")
	case !books.answered:
		r.Month.withhold("No call was answered, so the log does not show what a month costs.")
	default:
		r.Month.addFixed(r.FixedCosts)
	}
	if r.Month.P50.Known() {
		if r.Outlook, err = r.lookAhead(ctx, q, past); err != nil {
			return nil, err
		}
	}
	return r, ctx.Err()
}

// Owners lists the dimensions that say who spent the money and have several values: the fields, and then the workload.
func (r *Result) Owners() (fields []string) {
	for _, d := range r.Dimensions {
		if !IsTime(d) && d != byRoute && d != byTrigger && d != byWorkload && len(r.By[d]) > 1 {
			fields = append(fields, d)
		}
	}
	if len(r.By[byWorkload]) > 1 {
		fields = append(fields, byWorkload)
	}
	return fields
}

// split fills in the total and its splits.
func (r *Result) split(books *ledger, by []string) {
	r.Dimensions, r.Rows = books.rows(by)
	r.Total, r.By = sumRows(r.Dimensions, r.Rows)
	r.Rescues, r.UnpricedRoutes = books.rescues(), []string{}
	for _, line := range r.By[byRoute] {
		if line.Unpriced > 0 {
			r.UnpricedRoutes = append(r.UnpricedRoutes, line.Name)
		}
	}
	slices.Sort(r.UnpricedRoutes)
	nothingKnown := r.Total.Total == 0 && (r.Total.Unpriced > 0 || r.UnloggedAnswers > 0)
	// A line that is about one route says when its cost is unknown. The others hold the known spend, even if that is none.
	finish := func(s *Split, ofOneRoute bool) {
		if s.mergeUnplaced(); s.Total == 0 && (nothingKnown && !ofOneRoute || ofOneRoute && s.Unpriced > 0) {
			s.blank()
		}
	}
	finish(&r.Total.Split, false)
	r.FallbackShare = r.Total.FallbackShare()
	for i := range r.Rows {
		finish(&r.Rows[i].Split, true)
	}
	for dimension, lines := range r.By {
		for i := range lines {
			finish(&lines[i].Split, dimension == byRoute)
		}
	}
}

// keepBooks returns the charges to split, tells past of them, and fills in the workloads' figures.
func (r *Result) keepBooks(ctx context.Context, q Question, past *history) (*ledger, error) {
	in, e := q.Inputs, q.Experiment
	measured := in.MeasureWorkloads()
	r.Workloads, r.HiddenFallbacks = map[string]*Workload{}, []string{}
	for _, name := range sortedKeys(measured) {
		if measured[name].HidesFallbacks() {
			r.HiddenFallbacks = append(r.HiddenFallbacks, name)
		}
	}
	hidden, first := make([]bool, len(in.Trace.Groups)), primariesOf(in)
	for i, g := range in.Trace.Groups {
		_, hidden[i] = slices.BinarySearch(r.HiddenFallbacks, g.Workload)
	}
	if r.Conditions == "" {
		for _, name := range sortedKeys(measured) {
			m := measured[name]
			r.Workloads[name] = &Workload{m.Requests, m.Set, experiment.Unchecked(m.Set)}
			if e != nil && len(r.HiddenFallbacks) == 0 {
				r.Workloads[name].LogCheck = e.Checks[name]
			}
			r.UnloggedAnswers += m.Requests * figure.Number(m.Unlogged.Value)
		}
		return loggedLedger(in, hidden, first, past), nil
	}
	doubts, err := e.Doubts(e.Current)
	if err != nil {
		return nil, err
	}
	for name, f := range e.Baseline {
		w := &Workload{figure.Number(f.Requests), f.Set, e.Outcome(name, e.Current, f).LogCheck}
		w.Doubt(doubts...)
		if r.Workloads[name] = w; slices.Contains(r.HiddenFallbacks, name) {
			w.FallbackCost, w.FallbackRate = figure.Unknown(), figure.Unknown()
		}
	}
	books, err := replayedLedger(ctx, e.Model, e.Current, e.Runs, hidden, first, past)
	if err != nil || len(e.Conditions.Faults) == 0 {
		return books, err
	}
	// A fault happens once, so it must not be resampled as if every period like the log's had one.
	faulty, err := replayedLedger(ctx, e.Scenario(), e.Current, e.Runs, hidden, first, nil)
	if err != nil {
		return nil, err
	}
	// Work that moves to a route without a price is no saving.
	if r.FaultsUSD = new(figure.Number(faulty.usd - books.usd)); faulty.unpriced > books.unpriced {
		*r.FaultsUSD = unknown
	}
	return faulty, nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
