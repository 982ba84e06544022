package analysis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hindcast/hindcast/analysis/infer"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// sampledRows is how much of a log is traced when nothing will be replayed.
var sampledRows int64 = 5_000_000

// Read reads the store. The store is not needed afterwards.
func Read(ctx context.Context, store *ingest.Store, o Options) (*Inputs, error) {
	o.By = distinctFields(o.By)
	layout, err := trace.Survey(ctx, store, *o.query())
	if err != nil {
		return nil, err
	}
	prices, err := price.Settle(layout.Routes, layout.Called, o.Current, o.Candidates, o.Prices, !o.MeasureOnly, o.Keys)
	if err != nil {
		return nil, err
	}
	current, candidates, err := o.pricedPolicies(prices)
	if err != nil {
		return nil, err
	}
	log, rest, err := o.readRequests(ctx, store, layout, prices, current)
	if err != nil {
		return nil, err
	}
	unmatched, err := o.checkMatches(log)
	if err != nil {
		return nil, err
	}
	if current == nil {
		if current = infer.Policy(log, candidates); log.HasGaps() {
			if current, err = infer.FromGaps(log, current); err != nil {
				return nil, err
			}
			// The log is read again, now that there is a policy to recover its hidden attempts with.
			if log, rest, err = o.readRequests(ctx, store, layout, prices, current); err != nil {
				return nil, err
			}
		}
	}
	log = log.WithOwnDeadlines(current)
	var contradictions []string
	var byWorkload map[string][]string
	if o.Current != nil || !o.MeasureOnly {
		if !layout.Has("retry_after_ms") && log.Tick == 0 {
			log = log.WithRetryAfter(infer.RetryAfter(log, current))
		}
		contradictions, byWorkload = infer.Contradictions(log, current)
	}
	omissions, err := store.Omissions(ctx, o.Since, o.Until)
	if err != nil {
		return nil, err
	}
	in := &Inputs{
		Log: *log, Current: current, Candidates: candidates, Inferred: o.Current == nil, Prices: prices.Table, Repriced: prices.Repricing(log.Spend),
		Contradictions: byWorkload, Omitted: omittedFrom(omissions, log.Counts), Unreplayed: unreplayed(log),
		opts: o, owners: trace.Owners(current, layout.Groups), untraced: rest,
	}
	in.Unlogged = unlogged(log, current, in.owners)
	maps.Copy(in.Unreplayed, in.Unlogged)
	var uncosted warning.List
	in.usualUSD, uncosted = prices.StandIns(log.Spend, in.mayCall)
	in.Warnings = slices.Concat(layout.Warnings, prices.Warnings, unmatched, in.untimedWarnings(), in.contradictionWarnings(contradictions), uncosted, in.coverageWarnings())
	return in, in.shareFixedCosts(ctx, store)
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

func (o *Options) pricedPolicies(prices *price.Sheet) (current *routing.Policy, candidates []*routing.Policy, err error) {
	for _, given := range o.query().Policies() {
		p, err := prices.Priced(given)
		if err != nil {
			return nil, nil, err
		}
		candidates = append(candidates, p)
	}
	if o.Current == nil {
		return nil, candidates, nil
	}
	return candidates[0], candidates[1:], nil
}

// readRequests makes one pass over the rows, under a policy that may be nil. It refuses a log that must be replayed and cannot be.
func (o *Options) readRequests(ctx context.Context, store *ingest.Store, l *trace.Layout, prices *price.Sheet, p *routing.Policy) (*trace.Log, *untraced, error) {
	rest := &untraced{groups: len(l.Groups), keep: o.ReplayOptional || o.inStretches()}
	pass := trace.Options{Policy: p, Operation: o.Operation, Untraced: rest.add, Progress: o.Progress}
	switch {
	case o.MeasureOnly:
		pass.SampleRows, pass.Users = sampledRows, true
	case !l.Timed && !o.ReplayOptional:
		return nil, nil, errors.New("the log has no start times, so it cannot be replayed; to use a benchmark run, name it with --evidence beside a log of traffic")
	case o.inStretches() && len(o.Sample.Stretches) == 0:
		return nil, nil, SampleCannot("its traffic is too dense for the rows that were read to hold enough whole minutes to replay")
	case o.inStretches():
		rest.reserve(l.Rows)
		pass.Traces = func(at routing.Time) bool { return stretchAt(o.Sample.Stretches, at) >= 0 }
	case l.Rows > 2*model.MaxRequests:
		return nil, nil, errTooManyRequests
	}
	log, err := trace.Read(ctx, store, l, prices, pass)
	switch {
	case errors.Is(err, trace.ErrNoOperation) && o.Sample != nil:
		err = SampleCannot(fmt.Sprintf("the stretches of time that were read do not hold operation_id %q", o.Operation))
	case err != nil:
	case len(log.Trace.Requests) > model.MaxRequests:
		err = errTooManyRequests
	case o.inStretches() && len(log.Trace.Requests) == 0:
		err = SampleCannot("the stretches of time that were read hold none of these requests")
	case o.inStretches():
		log = weighStretches(*log, rest, o.Sample)
	case len(log.Trace.Requests) == 0 && !o.MeasureOnly && !o.ReplayOptional:
		err = fmt.Errorf("%w with a start time, so there is nothing to replay", trace.ErrNoRequests)
	}
	return log, rest, err
}

var errTooManyRequests = fmt.Errorf("the log has over %d requests, which is the most that one replay takes; narrow it with --since, --until or --workload", model.MaxRequests)

// mayCall reports whether a replay of the log's requests, under any of the policies, may call the route.
func (in *Inputs) mayCall(route string) bool {
	if in.opts.MeasureOnly {
		return false
	}
	calls := func(s routing.Step) bool {
		return slices.ContainsFunc(s.Members(), func(m routing.Member) bool { return m.Route == route })
	}
	for _, p := range append(slices.Clone(in.Candidates), in.Current) {
		for _, g := range in.Trace.Groups {
			if w := trace.WorkloadOf(p, g); w != nil && slices.ContainsFunc(w.Chain, calls) {
				return true
			}
		}
	}
	return false
}
