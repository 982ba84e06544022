// Package trace reads a store's rows into requests and attempts as flat arrays.
//
// [Survey] matches the rows to routes and forms the groups. [Read] then puts each request
// together, recovers the attempts that the gateway hid, and returns a [Log], which nothing changes afterwards.
package trace

import (
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/routing"
)

// Log is a log's requests and attempts, with what reading them showed.
type Log struct {
	Trace *model.Trace
	// Roles, like Trace.Attempts, says why each was started.
	Roles []Role
	// Quality and FirstTokenMS, like Trace.Requests, are each one's quality_score and its time from arrival
	// to first token, or NaN. Each is nil when the log has none.
	Quality, FirstTokenMS []float32
	// Users, like Trace.Requests, is a hash of each one's end_user, or 0. It is nil unless [Options.Users] is set and the log has some.
	Users []uint64
	// Operation is the index in Trace.Requests of [Options.Operation], or -1.
	Operation int
	// TracedShare is the share of the requests that the trace keeps, of those with a start time.
	TracedShare float64

	// Routes, like Trace.Routes, holds every route of the log and of the policies. Spend is each one's bill.
	Routes []routing.Route
	Spend  []price.Spend
	// Counts is like Trace.Groups.
	Counts   []Count
	Window   Window
	Coverage Coverage
	// Tick is a second where start times have no fraction, so that a gap between attempts may be off by that much; else 0.
	Tick time.Duration
	// Overfolded counts the rows whose upstream_attempts is more than the policy allows.
	Overfolded int

	// gaps holds some of those that only a policy can explain, if the log was read without one.
	gaps []gap
}

// Count counts a group's requests, traced or not, without weights. Untimed ones have no start time.
type Count struct{ Requests, Failed, Untimed int }

// Window is the time from the first arrival to the last. It is zero for a log without a timeline.
type Window struct {
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}

// Duration returns the window's length.
func (w Window) Duration() time.Duration { return w.To.Sub(w.From) }

// Entry is one request, in the trace's form.
type Entry struct {
	*model.Request
	Attempts []model.Attempt
	// Roles is like Attempts.
	Roles                   []Role
	Weight, TTFTMS, Quality float64
	// AllowedMS is the time that the request had for its attempts, or NaN.
	AllowedMS float64
}

// Entry returns the trace's i-th request. w is its workload, or nil.
func (l *Log) Entry(i int, w *routing.Workload) Entry {
	t, q := l.Trace, &l.Trace.Requests[i]
	return Entry{
		Request: q, Attempts: t.AttemptsOf(i), Roles: l.Roles[q.First:][:q.Count], Weight: t.WeightOf(i),
		TTFTMS: ValueAt(l.FirstTokenMS, i), Quality: ValueAt(l.Quality, i), AllowedMS: AllowedMS(w, ValueAt(t.DeadlineMS, i)),
	}
}

// ValueAt reads a column that may be nil.
func ValueAt(column []float32, i int) float64 {
	if column == nil {
		return math.NaN()
	}
	return float64(column[i])
}

// RouteIndex returns the place of the named route, or -1.
func (l *Log) RouteIndex(name string) int { return routeIndex(l.Routes, name) }

func routeIndex(routes []routing.Route, name string) int {
	return slices.IndexFunc(routes, func(r routing.Route) bool { return r.Name == name })
}

// Only returns the conduct of some requests. It holds what inferring or checking a policy needs, and cannot be measured.
func (l *Log) Only(keep func(request int) bool) *Log {
	t := *l.Trace
	t.Requests, t.Weight, t.DeadlineMS, t.Instance = kept(t.Requests, keep), kept(t.Weight, keep), kept(t.DeadlineMS, keep), kept(t.Instance, keep)
	t.Session, t.Stratum = kept(t.Session, keep), kept(t.Stratum, keep)
	return &Log{Trace: &t, Roles: l.Roles, Routes: l.Routes, Tick: l.Tick}
}

func kept[T any](column []T, keep func(int) bool) (part []T) {
	for i, x := range column {
		if keep(i) {
			part = append(part, x)
		}
	}
	return part
}

// WithOwnDeadlines returns the log without the deadlines that only repeat the policy's. Kept, they
// would hold a candidate with a longer deadline to the old one.
func (l Log) WithOwnDeadlines(p *routing.Policy) *Log {
	t := *l.Trace
	stated := make([]float32, len(t.Groups))
	for i, w := range Owners(p, t.Groups) {
		if w != nil {
			stated[i] = float32(model.Milliseconds(w.Contract.Deadline))
		}
	}
	t.DeadlineMS = nil
	for i, ms := range l.Trace.DeadlineMS {
		if !Known(float64(ms)) || ms == stated[t.Requests[i].Group] {
			continue
		}
		if t.DeadlineMS == nil {
			t.DeadlineMS = slices.Repeat([]float32{float32(math.NaN())}, len(t.Requests))
		}
		t.DeadlineMS[i] = ms
	}
	l.Trace = &t
	return &l
}

// WithRetryAfter returns the log in which each route's 429s carry its hint. hintMS is by route, and 0 for none.
func (l Log) WithRetryAfter(hintMS []float64) *Log {
	if !slices.ContainsFunc(hintMS, func(ms float64) bool { return ms > 0 }) {
		return &l
	}
	t := *l.Trace
	t.Attempts = slices.Clone(t.Attempts)
	for i := range t.Attempts {
		if a := &t.Attempts[i]; a.Class == routing.RateLimit && hintMS[a.Route] > 0 {
			a.RetryAfterMS = float32(hintMS[a.Route])
		}
	}
	l.Trace = &t
	return &l
}
