package analysis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// sampledRows is how much of a log is traced when nothing will be replayed.
var sampledRows int64 = 5_000_000

// tracer builds the trace. Requests come in order of key and are sorted at the end.
type tracer struct {
	*reader
	model.Trace
	// lastKey ends the sample of requests that is traced.
	lastKey   uint64
	sought    uint64
	instances map[uint64]uint16
	unplayed  int // requests without a start time
	spare     entry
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

func (r *reader) newTracer(ctx context.Context) (*tracer, error) {
	t := &tracer{reader: r, lastKey: math.MaxUint64, instances: map[uint64]uint16{}}
	// Every request has a row, and pages that are never written take no memory.
	size := r.rows
	switch {
	case r.opts.MeasureOnly && size > sampledRows:
		t.lastKey, size = math.MaxUint64/uint64(size)*uint64(sampledRows), sampledRows+sampledRows/100
	case r.opts.MeasureOnly:
	case r.first == noTime && !r.opts.ReplayOptional:
		return nil, errors.New("the log has no start times, so it cannot be replayed; to use a benchmark run, name it with --evidence beside a log of traffic")
	case size > 2*model.MaxRequests:
		return nil, tooManyRequests()
	}
	var names []string
	for _, route := range r.Routes {
		names = append(names, route.Name)
	}
	t.Trace = model.Trace{
		Routes:           names,
		Groups:           r.groups,
		Prices:           r.prices,
		Requests:         make([]model.Request, 0, size),
		Attempts:         make([]model.Attempt, 0, size),
		Weight:           optional[float32](r.has("sample_rate"), size),
		DeadlineMS:       optional[float32](r.has("deadline_ms"), size),
		Instance:         optional[uint16](r.has("instance"), size),
		TTFTMS:           optional[float32](r.has("ttft_ms"), size),
		CachedTokens:     optional[float32](r.has("cached_input_tokens"), size),
		CacheWriteTokens: optional[float32](r.has("cache_write_tokens"), size),
	}
	r.tracedShare = float64(t.lastKey) / math.MaxUint64
	r.Roles, r.Operation = make([]Role, 0, size), -1
	r.Quality, r.firstTokenMS = optional[float32](r.has("quality_score"), size), optional[float32](r.has("ttft_ms"), size)
	if r.opts.Operation == "" {
		return t, nil
	}
	return t, r.store.DB().QueryRowContext(ctx, "SELECT hash(?::VARCHAR)", r.opts.Operation).Scan(&t.sought)
}

func tooManyRequests() error {
	return fmt.Errorf("the log has over %d requests, which is the most that one replay takes; narrow it with --since, --until or --workload", model.MaxRequests)
}

func (c *call) traced(startMS float64) model.Attempt {
	a := model.Attempt{
		StartMS: float32(startMS), LatencyMS: float32(c.latencyMS), RetryAfterMS: float32(c.retryAfterMS),
		OutputTokens: float32(c.output), CostUSD: float32(c.costUSD), Route: c.route, Model: c.ownModel(), Class: c.class,
	}
	if c.cut {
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
		Count: uint16(len(q.attempts)), Group: uint16(q.group), Outcome: q.outcome, Stream: q.lead.stream, CacheHit: q.cacheHit,
	}
}

// addUntraced counts a request that the trace does not keep.
func (t *tracer) addUntraced(q *request) {
	if t.untraced == nil {
		t.untraced, t.spare.Request = make([]tally, len(t.Groups)), new(model.Request)
	}
	e := &t.spare
	*e.Request, e.attempts, e.roles = q.traced(0), e.attempts[:0], e.roles[:0]
	e.weight, e.ttftMS, e.quality, e.allowedMS = q.lead.weight, q.ttftMS, q.lead.quality, t.allowedMS(q.group, q.lead.deadlineMS)
	for i := range q.attempts {
		e.attempts, e.roles = append(e.attempts, q.attempts[i].traced(q.offsetMS(i))), append(e.roles, q.attempts[i].role)
	}
	if t.untraced[q.group].add(e); t.opts.ReplayOptional {
		t.untimed.add(e)
	}
}

func (t *tracer) addBenchmarks(rows []call) {
	sortRows(rows)
	for i := range rows {
		if c := &rows[i]; c.event == eventEvidence {
			t.bill(c, c.input)
			t.Benchmarks = append(t.Benchmarks, model.Benchmark{Attempt: c.traced(0), InputTokens: float32(c.input), TTFTMS: float32(c.ttftMS)})
		}
	}
}

func (t *tracer) add(q *request) {
	switch {
	case q.arrival == noTime:
		t.unplayed++
		fallthrough
	case q.key > t.lastKey:
		t.addUntraced(q)
		return
	case q.key == t.sought && t.opts.Operation != "":
		t.Operation = len(t.Requests)
	}
	t.Requests = append(t.Requests, q.traced(len(t.Attempts)))
	push(&t.Quality, float32(q.lead.quality))
	push(&t.firstTokenMS, float32(q.ttftMS))
	push(&t.Weight, float32(q.lead.weight))
	if t.DeadlineMS != nil {
		push(&t.DeadlineMS, float32(q.lead.deadlineMS))
	}
	if t.Instance != nil {
		if _, ok := t.instances[q.lead.instance]; !ok {
			t.instances[q.lead.instance] = uint16(len(t.instances))
		}
		push(&t.Instance, t.instances[q.lead.instance])
	}
	for i := range q.attempts {
		c := &q.attempts[i]
		t.Attempts, t.Roles = append(t.Attempts, c.traced(q.offsetMS(i))), append(t.Roles, c.role)
		push(&t.TTFTMS, float32(c.ttftMS))
		push(&t.CachedTokens, float32(c.cached))
		push(&t.CacheWriteTokens, float32(c.cacheWrite))
	}
}

func (t *tracer) finish() error {
	switch {
	case len(t.Requests) > model.MaxRequests:
		return tooManyRequests()
	case t.opts.Operation != "" && t.Operation < 0:
		return fmt.Errorf("no request has operation_id %q, or a filter leaves it out", t.opts.Operation)
	case t.opts.MeasureOnly || t.opts.ReplayOptional && len(t.Requests) == 0:
	case len(t.Requests) == 0:
		return fmt.Errorf("%w with a start time, so there is nothing to replay", ErrNoRequests)
	case t.unplayed > 0:
		t.warn("%d requests have no start time and are not replayed; if they are a benchmark run, name it with --evidence", t.unplayed)
	}
	t.sortByArrival()
	trace := t.Trace
	t.Inputs.Trace = &trace
	return nil
}

// sortByArrival puts the requests in order of time, ties in order of key, and their attempts after them.
func (t *tracer) sortByArrival() {
	order := arrivalOrder(t.Requests)
	t.Operation = slices.Index(order, uint32(t.Operation))
	gather(&t.Requests, order)
	gather(&t.Weight, order)
	gather(&t.DeadlineMS, order)
	gather(&t.Instance, order)
	gather(&t.Quality, order)
	gather(&t.firstTokenMS, order)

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
	gather(&t.Roles, order)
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

// gather reorders a column, unless it is nil.
func gather[T any](column *[]T, order []uint32) {
	if *column == nil {
		return
	}
	if int64(len(order)) > batchRows {
		runtime.GC() // the last column's old copy makes room for this one's new copy
	}
	sorted := make([]T, len(order))
	for i, from := range order {
		sorted[i] = (*column)[from]
	}
	*column = sorted
}

// dropPolicyDeadlines forgets the deadlines that only repeat the current policy's. Kept, they
// would hold a candidate with a longer deadline to the old one.
func (in *Inputs) dropPolicyDeadlines() {
	t := in.Trace
	stated := make([]float32, len(t.Groups))
	for i, g := range t.Groups {
		if w := workloadOf(in.Current, g); w != nil {
			stated[i] = float32(model.Milliseconds(w.Contract.Deadline))
		}
	}
	own := false
	for i, ms := range t.DeadlineMS {
		if ms == stated[t.Requests[i].Group] {
			t.DeadlineMS[i] = float32(math.NaN())
		}
		own = own || known(float64(t.DeadlineMS[i]))
	}
	if !own {
		t.DeadlineMS = nil
	}
}
