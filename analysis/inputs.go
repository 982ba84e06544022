// Package analysis says what a log measured, and turns the log into the inputs of every what-if.
//
// [Read] reads a store once. It matches rows to routes, settles prices, puts
// each request together, recovers the attempts that the gateway hid, and infers
// the policy if none is given. Then [Inputs.Fit] adds the model to replay, and
// [Inputs.MeasureWorkloads] or [Inputs.Analyze] gives the log's own figures.
package analysis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/routing"
)

// ErrNoRequests is wrapped by the error of [Read] when there is nothing to work on.
var ErrNoRequests = errors.New("no requests")

// Options say which requests to read and how to name them. The zero value reads them all.
type Options struct {
	// Current is the policy that wrote the log. Nil: it is inferred.
	Current *routing.Policy
	// Candidates are the other policies that will be replayed. The first names the workloads.
	Candidates []*routing.Policy

	// Since and Until keep the requests that arrived in [Since, Until).
	Since, Until time.Time
	// Workloads keeps these workloads, named as in the policy or the log.
	Workloads []string
	// PolicyVersion, when set, keeps the requests that this version served.
	PolicyVersion string
	// By lists further fields to keep in each group: log fields, labels, "day" or "hour".
	By []string

	// Prices overrides the price of each model that it lists. Where the log was billed at other rates
	// it replaces the logged costs too, unless MeasureOnly is set; see [Inputs.Repriced].
	Prices *price.Catalogue
	// Operation is an operation_id to find; see [Inputs.Operation].
	Operation string
	// MeasureOnly says that nothing will be replayed. The log then needs no
	// timeline, keeps its logged costs, and if it is large only a sample is traced.
	MeasureOnly bool
	// ReplayOptional says that the log is of use even if it cannot be replayed; see [Inputs.NoModel].
	ReplayOptional bool
	// Progress, when set, is told how many rows have been read.
	Progress func(done, total int64)
}

// Filters returns what loading the log may skip.
func (o *Options) Filters() ingest.Options {
	filters := ingest.Options{Since: o.Since, Until: o.Until, Workloads: o.Workloads}
	for _, p := range o.policies() {
		if slices.ContainsFunc(p.Workloads, func(w routing.Workload) bool { return w.Match != nil }) {
			filters.Workloads = nil // the policy's names are not the log's
		}
	}
	return filters
}

// policies returns the given policies, the current one first.
func (o *Options) policies() []*routing.Policy {
	if o.Current == nil {
		return o.Candidates
	}
	return append([]*routing.Policy{o.Current}, o.Candidates...)
}

// Inputs is a log made ready for use, with the policies that go with it.
type Inputs struct {
	Trace *model.Trace
	// Roles, like Trace.Attempts, says why each was started.
	Roles []Role
	// Quality, like Trace.Requests, is each one's quality_score or NaN. It is nil when the log has none.
	Quality []float32
	// Model is set by [Inputs.Fit].
	Model *model.Model
	// NoModel says why there is none, with [Options.ReplayOptional].
	NoModel error
	// Current and Candidates are copies of the given policies, with the settled prices.
	Current    *routing.Policy
	Candidates []*routing.Policy
	// Inferred is set when Current was inferred from the log.
	Inferred bool
	// Routes, like Trace.Routes, holds every route of the log and of the policies.
	Routes []routing.Route
	Prices []RoutePrice
	// Repriced is nil when every logged cost stands.
	Repriced *Repricing
	Window   Window
	Coverage Coverage
	// Operation is the index in Trace.Requests of [Options.Operation].
	Operation int
	// Contradictions lists, by workload, the ways in which its requests are not what Current would have made of them.
	Contradictions map[string][]string
	// Omitted says what of the log could not be read, if that could move a figure.
	Omitted  string
	Warnings []string

	opts Options
	// owners, by group, is its workload in the current policy, or nil.
	owners []*routing.Workload
	// firstTokenMS, by request, counts from its arrival. It may be nil.
	firstTokenMS []float32
	// untraced and tallied, by group, add up the requests that the trace leaves out, and all of them.
	untraced, tallied []tally
	// tick is a second where start times have no fraction, so that a gap between attempts may be off by that much; else 0.
	tick time.Duration
	// overfolded counts the rows whose upstream_attempts is more than the current policy allows.
	overfolded int
	// tracedShare is the share of the requests that the trace keeps.
	tracedShare float64
	// usualUSD, by route, stands in for the cost of an answer that has neither a cost nor tokens. It may be NaN.
	usualUSD []float64
	// abandonedUSD estimates the bill of an abandoned attempt outside the trace. It comes with tallied.
	abandonedUSD map[workloadRoute]float64
	untimed      untimed
}

// Fit fits the model. A log that is only measured may have too little for one, and then has none.
func (in *Inputs) Fit() (err error) {
	in.Model, err = model.Fit(in.Trace, model.Options{Logged: in.Current, Routes: in.Routes})
	switch {
	case in.opts.MeasureOnly && errors.Is(err, model.ErrNoAnswers):
		return nil
	case in.opts.ReplayOptional && err != nil:
		if in.NoModel = err; len(in.Trace.Requests) == 0 {
			in.NoModel = errors.New("the log has no start times")
		}
		return nil
	case err == nil && !in.opts.MeasureOnly:
		in.Warnings = append(in.Warnings, in.Model.Warnings...)
	}
	return err
}

// Window is the time from the first arrival to the last. It is zero for a log without a timeline.
type Window struct {
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}

// Duration returns the window's length.
func (w Window) Duration() time.Duration { return w.To.Sub(w.From) }

func (in *Inputs) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(in.Warnings, text) {
		in.Warnings = append(in.Warnings, text)
	}
}

// reader holds what Read has learned so far.
type reader struct {
	*Inputs
	store *ingest.Store
	census
	groups   []model.Group
	prices   []price.Route // by route
	answers  []routeCosts  // by route
	misfiled map[*routing.Workload]bool
	// gaps holds some of those that only a policy can explain, while there is none.
	gaps    []gap
	walks   map[story][]stop
	scanned int64 // rows
	// requests and failures count what the log holds, without weights.
	requests, failures float64
}

// Read reads the store. The store is not needed afterwards.
func Read(ctx context.Context, store *ingest.Store, o Options) (*Inputs, error) {
	o.By = distinctFields(o.By)
	r := &reader{Inputs: &Inputs{opts: o}, store: store, walks: map[story][]stop{}}
	if err := r.takeCensus(ctx); err != nil {
		return nil, err
	}
	if err := r.matchRoutes(); err != nil {
		return nil, err
	}
	if err := r.formGroups(); err != nil {
		return nil, err
	}
	if err := r.settlePrices(ctx); err != nil {
		return nil, err
	}
	if err := r.readRequests(ctx); err != nil {
		return nil, err
	}
	if err := r.settlePolicy(ctx); err != nil {
		return nil, err
	}
	r.settleCosts()
	omissions, err := store.Omissions(ctx, o.Since, o.Until)
	if err != nil {
		return nil, err
	}
	r.Omitted = omittedFrom(omissions, r.requests, r.failures)
	r.warnOfGaps()
	return r.Inputs, r.settleCoverage(ctx)
}

// distinctFields drops repeats, and the workload, by which everything is split anyway.
func distinctFields(by []string) (fields []string) {
	for _, name := range by {
		if name != "workload" && !slices.Contains(fields, name) {
			fields = append(fields, name)
		}
	}
	return fields
}

// settlePolicy infers the current policy if there is none, and checks it against the log.
func (r *reader) settlePolicy(ctx context.Context) error {
	if r.Current == nil {
		r.Current, r.Inferred = r.inferPolicy(), true
		r.findOwners()
	}
	if r.Inferred && len(r.gaps) > 0 {
		// The log is read again, now that there is a policy to recover its hidden attempts with.
		if err := r.inferFromGaps(); err != nil {
			return err
		}
		if err := r.readRequests(ctx); err != nil {
			return err
		}
	}
	r.dropPolicyDeadlines()
	if r.Inferred && r.opts.MeasureOnly {
		return nil
	}
	if !r.has("retry_after_ms") && r.tick == 0 {
		r.inferHints()
	}
	r.warnOfContradictions()
	return nil
}

func (r *reader) findOwners() {
	r.owners = make([]*routing.Workload, len(r.groups))
	for i, g := range r.groups {
		r.owners[i] = workloadOf(r.Current, g)
	}
}

func (r *reader) readRequests(ctx context.Context) error {
	r.Trace, r.untraced, r.untimed, r.Coverage, r.scanned, r.answers = nil, nil, untimed{}, Coverage{}, 0, r.newCosts()
	r.requests, r.failures = 0, 0
	t, err := r.newTracer(ctx)
	if err != nil {
		return err
	}
	r.findOwners()
	r.misfiled = r.findMisfiled()
	var q request
	requests := make([]int, len(r.groups))
	first, last := routing.Never, noTime
	err = r.eachRequest(ctx, func(key uint64, rows []call) {
		if rows[0].event == eventEvidence {
			t.addBenchmarks(rows)
			return
		}
		if q.assemble(key, rows); !r.keeps(&q) {
			return
		}
		r.recoverHidden(&q, r.owners[q.group])
		q.assignRoles(r.owners[q.group], r.Routes, r.tick)
		r.placeWholeRows(&q)
		r.billRequest(&q)
		r.Coverage.count(&q)
		if r.requests++; q.outcome != routing.Accepted {
			r.failures++
		}
		if requests[q.group]++; q.arrival != noTime {
			first, last = min(first, q.arrival), max(last, q.arrival)
		}
		t.add(&q)
	})
	if err != nil {
		return err
	}
	if slices.Max(requests) == 0 {
		return r.noRequests()
	}
	if last != noTime {
		r.Window = Window{first.UTC(), last.UTC()}
	}
	return errors.Join(r.checkMatches(requests), t.finish())
}

// keeps reports whether the request passes the filters.
func (r *reader) keeps(q *request) bool {
	switch {
	case q.group == filteredOut:
		return false
	case q.arrival == noTime:
		return r.opts.Since.IsZero() && r.opts.Until.IsZero()
	}
	return (r.opts.Since.IsZero() || q.arrival >= routing.At(r.opts.Since)) && (r.opts.Until.IsZero() || q.arrival < routing.At(r.opts.Until))
}

func (r *reader) noRequests() error {
	switch named, timed := len(r.opts.Workloads) > 0, !r.opts.Since.IsZero() || !r.opts.Until.IsZero(); {
	case named && timed:
		return fmt.Errorf("%w pass --workload, --since and --until; leave them out to see what the log covers", ErrNoRequests)
	case named:
		return fmt.Errorf("%w of workload %q; leave out --workload to see which the log has", ErrNoRequests, strings.Join(r.opts.Workloads, ","))
	case timed:
		return fmt.Errorf("%w arrived between --since and --until; leave them out to see what the log covers", ErrNoRequests)
	}
	return fmt.Errorf("%w in the log", ErrNoRequests)
}
