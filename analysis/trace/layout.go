package trace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// ErrNoRequests is wrapped by the error of [Survey] or [Read] when there is nothing to work on.
var ErrNoRequests = errors.New("no requests")

// ErrEmptyWindow is that error when only the query's times can be the reason.
var ErrEmptyWindow = fmt.Errorf("%w arrived between --since and --until", ErrNoRequests)

// The store's event types, coverages and timings that are told apart here.
const (
	eventAttempt   = routing.EventAttempt
	eventRequest   = routing.EventRequest
	eventCacheHit  = "cache_hit"
	eventEvidence  = "evidence"
	eventRejection = "rejection"

	coversAttempt      = "attempt"
	coversFirstFailure = "first_failure"
	coversRequest      = "request"

	timingFolded = "folded"
)

// Query says which requests to read, and what to call their routes, models and workloads.
type Query struct {
	// Current is the policy that wrote the log, or nil. The first of the Candidates names the workloads.
	Current    *routing.Policy
	Candidates []*routing.Policy
	// Prices, which may be nil, says how providers are spelt.
	Prices *price.Catalogue

	Since, Until  time.Time
	Workloads     []string
	PolicyVersion string
	// By lists further fields to keep in each group.
	By []string
}

// Policies returns the given policies, the current one first.
func (o *Query) Policies() []*routing.Policy {
	if o.Current == nil {
		return o.Candidates
	}
	return append([]*routing.Policy{o.Current}, o.Candidates...)
}

// Layout is the routes, models and groups that a log's rows fall into.
type Layout struct {
	*ingest.Census
	// Routes holds every route of the log and of the policies.
	Routes []routing.Route
	// Called, like Routes, holds the models that its calls name, with a sample of their bills and no price yet.
	Called   []price.Route
	Groups   []model.Group
	Warnings warning.List

	query  Query
	fields []string // that groups differ in
	stated int      // how many of Routes are the policies'
	shapes []*shape // like Census.Shapes
}

// shape is one of the census's, with its places in the layout.
type shape struct {
	*ingest.Shape
	// modelIndex is its place among the route's models.
	route, modelIndex uint16
	group             int // or filteredOut
}

// described counts the fields that the rows have a value for.
func (s *shape) described() (n int) {
	for _, value := range s.Values {
		if value != "" && value != "default" {
			n++
		}
	}
	return n
}

// isCall reports whether the rows are calls to a provider.
func (s *shape) isCall() bool { return s.Event == eventAttempt || s.Event == eventEvidence }

// Survey lays out the rows that the query selects.
func Survey(ctx context.Context, store *ingest.Store, q Query) (*Layout, error) {
	l := &Layout{query: q, fields: q.groupFields()}
	fields, err := q.withRequested(ctx, store, l.fields)
	if err != nil {
		return nil, err
	}
	switch l.Census, err = store.Census(ctx, fields, q.Since, q.Until); {
	case errors.Is(err, ingest.ErrTooManyShapes):
		return nil, l.tooManyGroups()
	case err != nil:
		return nil, err
	case l.Rows == 0:
		return nil, q.noRequests()
	}
	for i := range l.Shapes {
		l.shapes = append(l.shapes, &shape{Shape: &l.Shapes[i]})
	}
	if err := l.matchRoutes(); err != nil {
		return nil, err
	}
	l.findRules()
	if err := l.formGroups(); err != nil {
		return nil, err
	}
	if err := l.listModels(); err != nil {
		return nil, err
	}
	l.findTwins()
	return l, l.sampleBills(ctx, store)
}

// groupFields lists "workload" and the other fields that are matched on, filtered by or grouped by.
func (o *Query) groupFields() []string {
	fields := slices.Clone(o.By)
	for _, p := range o.Policies() {
		for _, w := range p.Workloads {
			fields = slices.AppendSeq(fields, maps.Keys(w.Match))
		}
	}
	if o.PolicyVersion != "" {
		fields = append(fields, "policy_version")
	}
	fields = append(fields, "workload")
	slices.Sort(fields)
	return slices.Compact(fields)
}

// keeps reports whether the request passes the filters.
func (o *Query) keeps(q *request) bool {
	switch {
	case q.group == filteredOut:
		return false
	case q.arrival == ingest.NoTime:
		return o.Since.IsZero() && o.Until.IsZero()
	}
	return (o.Since.IsZero() || q.arrival >= routing.At(o.Since)) && (o.Until.IsZero() || q.arrival < routing.At(o.Until))
}

func (o *Query) noRequests() error {
	switch named, timed := len(o.Workloads) > 0, !o.Since.IsZero() || !o.Until.IsZero(); {
	case named && timed:
		return fmt.Errorf("%w pass --workload, --since and --until; leave them out to see what the log covers", ErrNoRequests)
	case named:
		return fmt.Errorf("%w of workload %q; leave out --workload to see which the log has", ErrNoRequests, strings.Join(o.Workloads, ","))
	case timed:
		return ErrEmptyWindow
	}
	return fmt.Errorf("%w in the log", ErrNoRequests)
}
