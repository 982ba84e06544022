package trace

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/routing"
)

// tracer builds the trace. Requests come in order of key and are sorted at the end.
type tracer struct {
	*reader
	model.Trace
	// lastKey ends the sample of requests that is traced.
	lastKey   uint64
	sought    uint64
	instances map[uint64]uint16
	sessions  map[uint64]uint32
	spare     Entry
	// users holds those of the requests that are still to come.
	users []ingest.User
}

// optional returns room for a column, or nil when the log has nothing for it.
func optional[T any](wanted bool, size int64) []T {
	if !wanted {
		return nil
	}
	return make([]T, 0, size)
}

func push[T any](column *[]T, value T) {
	if *column != nil {
		*column = append(*column, value)
	}
}

func (r *reader) newTracer(ctx context.Context, store *ingest.Store) (t *tracer, err error) {
	t = &tracer{reader: r, lastKey: math.MaxUint64, instances: map[uint64]uint16{}, sessions: map[uint64]uint32{0: model.NoSession}, spare: Entry{Request: new(model.Request)}}
	// Every request has a row, and pages that are never written take no memory.
	size := r.Rows
	if sample := r.SampleRows; sample > 0 && size > sample {
		t.lastKey, size = math.MaxUint64/uint64(size)*uint64(sample), sample+sample/100
	}
	var names []string
	for _, route := range r.Routes {
		names = append(names, route.Name)
	}
	t.Trace = model.Trace{
		Routes:           names,
		Groups:           r.Groups,
		Requests:         make([]model.Request, 0, size),
		Attempts:         make([]model.Attempt, 0, size),
		Weight:           optional[float32](r.Has("sample_rate"), size),
		DeadlineMS:       optional[float32](r.Has("deadline_ms"), size),
		Instance:         optional[uint16](r.Has("instance"), size),
		Session:          optional[uint32](r.Has("session_id"), size),
		TTFTMS:           optional[float32](r.Has("ttft_ms"), size),
		CachedTokens:     optional[float32](r.Has("cached_input_tokens"), size),
		CacheWriteTokens: optional[float32](r.Has("cache_write_tokens"), size),
	}
	r.log.TracedShare = float64(t.lastKey) / math.MaxUint64
	r.log.Roles = make([]Role, 0, size)
	r.log.Quality, r.log.FirstTokenMS = optional[float32](r.Has("quality_score"), size), optional[float32](r.Has("ttft_ms"), size)
	if r.Users {
		if t.users, err = store.Users(ctx, r.Census, t.lastKey); err != nil {
			return nil, err
		}
		r.log.Users = optional[uint64](len(t.users) > 0, size)
	}
	if r.Operation != "" {
		t.sought, err = store.RequestKey(ctx, r.Operation)
	}
	return t, err
}

func (c *call) traced(startMS float64) model.Attempt {
	a := model.Attempt{
		StartMS: float32(startMS), LatencyMS: float32(c.LatencyMS), RetryAfterMS: float32(c.RetryAfterMS),
		OutputTokens: float32(c.Output), CostUSD: float32(c.CostUSD), Route: c.route, Model: c.ownModel(), Class: c.Class,
	}
	if c.Cut {
		a.Flags |= model.Cut
	}
	if c.recovered {
		a.Flags |= model.Recovered
	}
	return a
}

func (q *request) traced(firstAttempt int) model.Request {
	return model.Request{
		Arrival: q.arrival, LatencyMS: float32(q.latencyMS), InputTokens: float32(q.input), First: uint32(firstAttempt),
		Count: uint16(len(q.attempts)), Group: uint16(q.group), Outcome: q.outcome, Stream: q.lead.Stream, CacheHit: q.cacheHit,
	}
}

// addUntraced hands over a request that the trace does not keep.
func (t *tracer) addUntraced(q *request) {
	e := &t.spare
	*e.Request, e.Attempts, e.Roles = q.traced(0), e.Attempts[:0], e.Roles[:0]
	e.Weight, e.TTFTMS, e.Quality, e.AllowedMS = q.lead.Weight, q.ttftMS, q.lead.Quality, AllowedMS(t.owners[q.group], q.lead.DeadlineMS)
	for i := range q.attempts {
		e.Attempts, e.Roles = append(e.Attempts, q.attempts[i].traced(q.offsetMS(i))), append(e.Roles, q.attempts[i].role)
	}
	t.Untraced(e)
}

func (t *tracer) addBenchmarks(rows []call) {
	sortRows(rows)
	for i := range rows {
		if c := &rows[i]; c.Event == eventEvidence {
			t.bill(c, c.Input)
			t.Benchmarks = append(t.Benchmarks, model.Benchmark{Attempt: c.traced(0), InputTokens: float32(c.Input), TTFTMS: float32(c.TTFTMS)})
		}
	}
}

func (t *tracer) add(q *request) {
	switch {
	case q.arrival == ingest.NoTime || q.key > t.lastKey || t.Traces != nil && !t.Traces(q.arrival):
		t.addUntraced(q)
		return
	case q.key == t.sought && t.Operation != "":
		t.log.Operation = len(t.Requests)
	}
	t.Requests = append(t.Requests, q.traced(len(t.Attempts)))
	push(&t.log.Quality, float32(q.lead.Quality))
	push(&t.log.FirstTokenMS, float32(q.ttftMS))
	push(&t.log.Users, t.userOf(q.key))
	push(&t.Weight, float32(q.lead.Weight))
	if t.DeadlineMS != nil {
		push(&t.DeadlineMS, float32(q.lead.DeadlineMS))
	}
	if t.Instance != nil {
		if _, ok := t.instances[q.lead.Instance]; !ok {
			t.instances[q.lead.Instance] = uint16(len(t.instances))
		}
		push(&t.Instance, t.instances[q.lead.Instance])
	}
	if t.Session != nil {
		if _, ok := t.sessions[q.lead.Session]; !ok {
			t.sessions[q.lead.Session] = uint32(len(t.sessions))
		}
		push(&t.Session, t.sessions[q.lead.Session])
	}
	for i := range q.attempts {
		c := &q.attempts[i]
		t.Attempts, t.log.Roles = append(t.Attempts, c.traced(q.offsetMS(i))), append(t.log.Roles, c.role)
		push(&t.TTFTMS, float32(c.TTFTMS))
		push(&t.CachedTokens, float32(c.Cached))
		push(&t.CacheWriteTokens, float32(c.CacheWrite))
	}
}

// userOf returns a request's user, or 0. Keys must come in order.
func (t *tracer) userOf(key uint64) uint64 {
	for len(t.users) > 0 && t.users[0].Request < key {
		t.users = t.users[1:]
	}
	if len(t.users) == 0 || t.users[0].Request > key {
		return 0
	}
	return t.users[0].Hash
}

func (t *tracer) finish() *model.Trace {
	t.sortByArrival()
	trace := t.Trace
	trace.Prices = t.prices.ForReplay(t.log.Spend)
	return &trace
}

// sortByArrival puts the requests in order of time, ties in order of key, and their attempts after them.
func (t *tracer) sortByArrival() {
	order := arrivalOrder(t.Requests)
	t.log.Operation = slices.Index(order, uint32(t.log.Operation))
	gather(&t.Requests, order)
	gather(&t.Weight, order)
	gather(&t.DeadlineMS, order)
	gather(&t.Instance, order)
	gather(&t.Session, order)
	gather(&t.log.Quality, order)
	gather(&t.log.FirstTokenMS, order)
	gather(&t.log.Users, order)

	order = make([]uint32, 0, len(t.Attempts))
	for i := range t.Requests {
		q := &t.Requests[i]
		first := uint32(len(order))
		for j := range uint32(q.Count) {
			order = append(order, q.First+j)
		}
		q.First = first
	}
	gather(&t.Attempts, order)
	gather(&t.log.Roles, order)
	gather(&t.TTFTMS, order)
	gather(&t.CachedTokens, order)
	gather(&t.CacheWriteTokens, order)
}

func arrivalOrder(requests []model.Request) []uint32 {
	type entry struct {
		at    routing.Time
		index uint32
	}
	entries := make([]entry, len(requests))
	for i := range requests {
		entries[i] = entry{requests[i].Arrival, uint32(i)}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return cmp.Compare(a.index, b.index)
	})
	order := make([]uint32, len(entries))
	for i, e := range entries {
		order[i] = e.index
	}
	return order
}

// longColumn is the length from which a spare copy is worth a collection.
const longColumn = 2_000_000

// gather reorders a column, unless it is nil.
func gather[T any](column *[]T, order []uint32) {
	if *column == nil {
		return
	}
	if len(order) > longColumn {
		runtime.GC() // the last column's old copy makes room for this one's new copy
	}
	sorted := make([]T, len(order))
	for i, from := range order {
		sorted[i] = (*column)[from]
	}
	*column = sorted
}
