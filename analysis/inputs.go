// Package analysis says what a log measured, and turns the log into the inputs of every what-if.
//
// [Read] runs the stages in order, and none changes what an earlier one returned: package trace lays out
// the rows, price settles what they cost, trace puts the requests together, and infer finds or checks the policy.
// Then [Inputs.Fit] adds the model to replay, and [Inputs.MeasureWorkloads] or [Inputs.Analyze] gives the log's own figures.
package analysis

import (
	"errors"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/drift"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/ingest"
	sampled "github.com/hindcast/hindcast/ingest/sample"
	"github.com/hindcast/hindcast/internal/notation"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// Options say which requests to read and how to name them. The zero value reads them all.
type Options struct {
	// Current is the policy that wrote the log. Nil: it is inferred.
	Current *routing.Policy
	// Candidates are the other policies that will be replayed. The first names the workloads.
	Candidates []*routing.Policy

	// Since and Until keep the requests that arrived in [Since, Until).
	Since, Until time.Time
	// LoadLookBack makes [Options.Filters] keep the [drift.LookBack] before Since too.
	LoadLookBack bool
	// Workloads keeps these workloads, named as in the policy or the log.
	Workloads []string
	// PolicyVersion, when set, keeps the requests that this version served.
	PolicyVersion string
	// By lists further fields to keep in each group: log fields, labels or [ingest.TimeFields].
	By []string

	// Prices overrides the price of each model that it lists. Where the log was billed at other rates
	// it replaces the logged costs too, unless MeasureOnly is set; see [Inputs.Repriced].
	Prices *price.Catalogue
	// Keys are those of the user's file, which advice keeps to.
	Keys notation.Keys
	// Operation is an operation_id to find; see [Inputs.Operation].
	Operation string
	// MeasureOnly says that nothing will be replayed. The log then needs no
	// timeline, keeps its logged costs, and if it is large only a sample is traced.
	MeasureOnly bool
	// ReplayOptional says that the log is of use even if it cannot be replayed; see [Inputs.NoModel].
	ReplayOptional bool
	// Sample is set when the store holds one in the place of a table. Only its stretches are then traced and replayed,
	// unless MeasureOnly or WholePeriod is set: those trace all its requests, and cannot replay them.
	Sample      *sampled.Drawn
	WholePeriod bool
	// Progress, when set, is told how many rows have been read.
	Progress func(done, total int64)
}

// Filters returns what loading the log may skip.
func (o *Options) Filters() ingest.Options {
	filters := ingest.Options{Since: o.Since, Until: o.Until, Workloads: o.Workloads, Purpose: o.purpose()}
	if o.LoadLookBack && !o.Since.IsZero() {
		filters.Since = o.Since.Add(-drift.LookBack)
	}
	for _, p := range o.query().Policies() {
		if slices.ContainsFunc(p.Workloads, func(w routing.Workload) bool { return w.Match != nil || w.LoggedAs != nil }) {
			filters.Workloads = nil // the policy's names are not the log's
		}
	}
	if o.hasMonthlyPrice() {
		filters.Workloads = nil // all the workloads share it
	}
	return filters
}

func (o *Options) query() *trace.Query {
	return &trace.Query{
		Current: o.Current, Candidates: o.Candidates, Prices: o.Prices,
		Since: o.Since, Until: o.Until, Workloads: o.Workloads, PolicyVersion: o.PolicyVersion, By: o.By,
	}
}

// Inputs is a log made ready for use, with the policies that go with it.
type Inputs struct {
	trace.Log
	// Model is set by [Inputs.Fit].
	Model *model.Model
	// NoModel says why there is none that can be replayed, with [Options.ReplayOptional] or a sample.
	NoModel error
	// Current and Candidates are copies of the given policies, with the settled prices.
	Current    *routing.Policy
	Candidates []*routing.Policy
	// Inferred is set when Current was inferred from the log.
	Inferred bool
	// Prices is like Routes.
	Prices []price.RoutePrice
	// Repriced is nil when every logged cost stands.
	Repriced *price.Repricing
	// Contradictions lists, by workload, the ways in which its requests are not what Current would have made of them.
	Contradictions map[string][]string
	// Omitted says what of the log could not be read, if that could move a figure.
	Omitted string
	// Unlogged says, by workload, what the gateway's caps did to its requests before the log saw them.
	Unlogged map[string]string
	// Unreplayed says, by workload, what the trace lacks that could move a figure: that, or requests which are only measured.
	Unreplayed map[string]string
	Warnings   warning.List

	opts Options
	// owners, by group, is its workload in the current policy, or nil.
	owners   []*routing.Workload
	untraced *untraced
	// usualUSD, by route, stands in for the cost of an answer that has neither a cost nor tokens. It may be NaN.
	usualUSD []float64
	// fixed is nil when no policy has a monthly price.
	fixed *fixedCosts
	// whole remembers the result of [Inputs.tallyAll].
	whole *tallies
	// history is set by [Inputs.ReadHistory], and ends at historyEnd.
	history    []drift.Period
	historyEnd time.Time
}

// Fit fits the model. A log that is only measured may have too little for one, and then has none.
func (in *Inputs) Fit() (err error) {
	thinned := in.Sampled() && !in.opts.inStretches()
	if thinned {
		in.NoModel = SampleCannot("what was read is no unbroken traffic")
	}
	in.Model, err = model.Fit(in.Trace, model.Options{Logged: in.Current, Routes: in.Routes, NoTraffic: thinned, Keys: in.Keys()})
	switch {
	case err == nil && thinned: // what it finds of loads and limits is not to be believed
	case in.opts.MeasureOnly && errors.Is(err, model.ErrNoAnswers):
		return nil
	case in.opts.ReplayOptional && err != nil:
		if in.NoModel = err; len(in.Trace.Requests) == 0 {
			in.NoModel = errors.New("the log has no start times")
		}
		return nil
	case err == nil && !in.opts.MeasureOnly:
		in.Warnings = append(in.Warnings, in.Model.Warnings...)
	case err == nil && in.TracedShare == 1 && !in.OnlySomeWorkloads(): // a part of the requests does not show the load
		in.Warnings = append(in.Warnings, in.Model.Found...)
	}
	return err
}

// Keys returns [Options.Keys].
func (in *Inputs) Keys() notation.Keys { return in.opts.Keys }

// OnlySomeWorkloads reports whether the log was read for chosen workloads only.
func (in *Inputs) OnlySomeWorkloads() bool { return len(in.opts.Workloads) > 0 }
