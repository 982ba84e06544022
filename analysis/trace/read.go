package trace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/routing"
)

// Options say how to read the rows of a layout.
type Options struct {
	// Policy recovers hidden attempts and places each on its step. It is the query's current one, an inferred one, or nil.
	Policy *routing.Policy
	// Operation is an operation_id to find.
	Operation string
	// SampleRows, when set, keeps the trace to a fair sample of about so many rows.
	SampleRows int64
	// Users asks for [Log.Users].
	Users bool
	// Traces, when set, keeps the trace to the requests that arrive at some times.
	Traces func(arrival routing.Time) bool
	// Untraced is shown each request that is outside the sample or has no start time. It must not keep the entry.
	Untraced func(*Entry)
	// Progress, when set, is told how many rows have been read.
	Progress func(done, total int64)
}

// ErrNoOperation is wrapped by the error of [Read] when the trace lacks [Options.Operation].
var ErrNoOperation = errors.New("no request has operation_id")

// call is one row of the log, or one recovered attempt.
type call struct {
	ingest.Row
	*shape
	route uint16
	role  Role
	// kindLogged is set while the role's kind is not left to be derived.
	kindLogged, recovered bool
}

// reader makes one pass over the rows, and builds its log.
type reader struct {
	*Layout
	Options
	prices *price.Sheet
	log    Log
	owners []*routing.Workload // by group
	bridge
	misfiled   map[*routing.Workload]bool
	firstSteps map[string][]routing.Member // by workload
	// first and last are the ends of the window.
	first, last routing.Time
}

const progressRows = 1 << 16

// Read puts together the requests of a layout, and bills them at the sheet's prices.
func Read(ctx context.Context, store *ingest.Store, l *Layout, prices *price.Sheet, o Options) (*Log, error) {
	r := newReader(l, prices, o)
	t, err := r.newTracer(ctx, store)
	if err != nil {
		return nil, err
	}
	var q request
	var calls []call
	var scanned int64
	err = store.EachRequest(ctx, l.Census, func(key uint64, rows []ingest.Row) error {
		if calls = l.appendCalls(calls[:0], rows); calls[0].Event == eventEvidence {
			t.addBenchmarks(calls)
		} else if q.assemble(key, calls); l.query.keeps(&q) {
			r.complete(&q)
			r.count(&q)
			t.add(&q)
		}
		if scanned += int64(len(rows)); scanned%progressRows >= int64(len(rows)) {
			return nil
		}
		if o.Progress != nil {
			o.Progress(scanned, l.Rows)
		}
		return ctx.Err()
	})
	switch {
	case err != nil:
		return nil, err
	case !slices.ContainsFunc(r.log.Counts, func(c Count) bool { return c.Requests > 0 }):
		return nil, l.query.noRequests()
	case o.Operation != "" && r.log.Operation < 0:
		return nil, fmt.Errorf("%w %q, or a filter leaves it out", ErrNoOperation, o.Operation)
	case r.last != ingest.NoTime:
		r.log.Window = Window{r.first.UTC(), r.last.UTC()}
	}
	r.log.Trace = t.finish()
	return &r.log, r.log.Coverage.finish(ctx, store, l.query.Current == nil)
}

func newReader(l *Layout, prices *price.Sheet, o Options) *reader {
	r := &reader{
		Layout: l, Options: o, prices: prices, owners: Owners(o.Policy, l.Groups), bridge: newBridge(l.Routes),
		log:      Log{Routes: prices.Routes, Spend: prices.NoSpend(), Counts: make([]Count, len(l.Groups)), Operation: -1},
		misfiled: l.findMisfiled(o.Policy), firstSteps: l.findFirstSteps(), first: routing.Never, last: ingest.NoTime,
	}
	if l.WholeSeconds {
		r.log.Tick = time.Second
	}
	return r
}

func (l *Layout) appendCalls(calls []call, rows []ingest.Row) []call {
	for i := range rows {
		row, s := &rows[i], l.shapes[rows[i].ShapeIndex]
		role := Role{Kind: row.Kind, Checked: row.Checked, Truncated: row.Truncated}
		calls = append(calls, call{Row: *row, shape: s, route: s.route, role: role, kindLogged: row.HasKind})
	}
	return calls
}

// complete gives a request what its rows do not state: hidden attempts, roles and costs.
func (r *reader) complete(q *request) {
	r.recoverHidden(q, r.owners[q.group])
	q.assignRoles(r.owners[q.group], r.Routes, r.log.Tick)
	r.placeWholeRows(q)
	r.billRequest(q)
}

func (r *reader) count(q *request) {
	r.log.Coverage.count(q)
	c := &r.log.Counts[q.group]
	if c.Requests++; q.outcome != routing.Accepted {
		c.Failed++
	}
	if q.arrival == ingest.NoTime {
		c.Untimed++
	} else {
		r.first, r.last = min(r.first, q.arrival), max(r.last, q.arrival)
	}
}
