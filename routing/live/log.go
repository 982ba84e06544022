package live

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hindcast/hindcast/internal/mask"
	"github.com/hindcast/hindcast/routing"
)

// row starts a row with what all of a request's rows share.
func (f *flight) row(event string, from, to routing.Time) routing.Attempt {
	row := routing.Attempt{
		Event: event, OperationID: f.logID, Workload: mask.Name(f.model), StartedAt: from.UTC(), LatencyMS: milliseconds(to.Sub(from)),
		Stream: f.stream, Instance: f.transport.options.Instance, PolicyVersion: f.plan.version,
		Organization: f.logged("organization"), Workspace: f.logged("workspace"),
		Environment: f.logged("environment"), Application: f.logged("application"), SessionID: f.session, EndUser: f.endUser,
	}
	if f.request.Deadline > 0 {
		row.DeadlineMS = new(milliseconds(f.request.Deadline))
	}
	return row
}

// logged returns the request's value for a field as the log may show it.
func (f *flight) logged(name string) string { return mask.Field(f.field(name)) }

func (f *flight) attemptRow(l *leg, costUSD float64) routing.Attempt {
	r, row := l.reply, f.row(routing.EventAttempt, l.Start, l.end)
	row.Attempt, row.AttemptID, row.ProviderRequestID = int(l.Number), l.id, r.providerID
	row.Route, row.Provider, row.Model, row.Region = l.Name, l.Provider, l.Model, l.Region
	row.Outcome, row.StatusCode, row.ErrorType, row.FinishReason = r.class, r.status, r.errorType, r.finish
	row.InputTokens, row.OutputTokens, row.ReasoningTokens = r.usage.input, r.usage.output, r.usage.reasoning
	row.CachedInputTokens, row.CacheWriteTokens, row.CacheWrite1hTokens = r.usage.cached, r.usage.cacheWrite, r.usage.cacheWrite1h
	row.ServiceTier = cmp.Or(r.tier, f.tier) // a provider may serve another tier than was asked for
	row.Kind, row.TTFTMS, row.ValidationReason = new(l.Kind), l.firstTokenAfter(l.Start), r.breach
	if l.CutAt != routing.Never {
		row.TimeoutMS = new(milliseconds(l.CutAt.Sub(l.Start)))
	}
	if r.retryAfter != nil {
		row.RetryAfterMS = new(milliseconds(*r.retryAfter))
	}
	if !r.abandoned() && !math.IsNaN(costUSD) { // an estimate is not a bill
		row.CostUSD = &costUSD
	}
	if l.Trigger != routing.Skipped {
		row.Trigger, row.BackoffMS = new(l.Trigger), new(milliseconds(l.Backoff))
	}
	if len(l.Breakers) > 0 {
		row.BreakerState = l.breaker.String()
	}
	row.Validation = map[routing.Class]string{routing.Accepted: routing.ValidationPassed, routing.Validation: routing.ValidationFailed}[r.class]
	return row
}

// requestRow holds a provider's count of the input where one was given, and otherwise the estimate.
func (f *flight) requestRow() routing.Attempt {
	row := f.row(routing.EventRequest, f.arrival, f.transport.now())
	row.Outcome, row.TTFTMS, row.InputTokens = f.outcome(), f.last.firstTokenAfter(f.arrival), new(f.inputTokens)
	for _, attempt := range f.rows {
		row.InputTokens = cmp.Or(attempt.InputTokens, row.InputTokens)
	}
	return row
}

// policyWorkload is a row's key for the workload whose budgets it spent, when that goes by a match.
const policyWorkload = "policy_workload"

func (f *flight) workloadName() string { return f.plan.policy.Workloads[f.workload].Name }

// labels returns, as JSON members, the request's values for the plan's labels.
func (f *flight) labels() (members string) {
	if f.plan.policy.Workloads[f.workload].Match != nil {
		members = "," + quote(policyWorkload) + ":" + quote(f.workloadName())
	}
	for _, name := range f.plan.labels {
		if value := f.logged(name); value != "" {
			members += "," + quote(name) + ":" + quote(value)
		}
	}
	return members
}

// labelsOf lists the fields that workloads match on and that rows have no place for. A replay needs them too.
func labelsOf(policy *routing.Policy) []string {
	labels := map[string]bool{}
	for _, w := range policy.Workloads {
		for name := range w.Match {
			labels[name] = true
		}
	}
	for field := range reflect.TypeFor[routing.Attempt]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		delete(labels, name)
	}
	return slices.Sorted(maps.Keys(labels))
}

// entry is one request's part of the log.
type entry struct {
	rows   []routing.Attempt
	labels string
}

// logBacklog is how many requests may wait for a stalled disk before their rows are dropped.
const logBacklog = 1 << 15

var errBacklog = errors.New("the attempt log cannot keep up")

// logWriter writes rows apart from the requests, which must not wait for a disk. The nil logWriter is off.
type logWriter struct {
	queue   chan entry
	stop    func()
	stopped chan struct{}
	onError func(error)
	failing atomic.Bool
	first   atomic.Pointer[error]
}

func newLogWriter(to io.Writer, onError func(error)) *logWriter {
	if to == nil {
		return nil
	}
	w := &logWriter{queue: make(chan entry, logBacklog), stopped: make(chan struct{}), onError: onError}
	w.stop = sync.OnceFunc(func() { close(w.queue) })
	go w.run(to)
	return w
}

func (w *logWriter) write(e entry) {
	select {
	case w.queue <- e:
	default:
		w.note(errBacklog)
	}
}

func (w *logWriter) run(to io.Writer) {
	defer close(w.stopped)
	const batchBytes = 64 << 10
	var batch bytes.Buffer
	encoder := json.NewEncoder(&batch)
	for e := range w.queue {
		for i := range e.rows {
			if err := encoder.Encode(&e.rows[i]); err != nil {
				w.note(err)
			} else if e.labels != "" {
				const rowEnd = "}\n"
				batch.Truncate(batch.Len() - len(rowEnd))
				batch.WriteString(e.labels + rowEnd)
			}
		}
		if len(w.queue) == 0 || batch.Len() >= batchBytes {
			_, err := to.Write(batch.Bytes())
			w.note(err)
			batch.Reset()
		}
	}
}

// note takes the result of a write, and reports the first failure of each run of them.
func (w *logWriter) note(err error) {
	if wasFailing := w.failing.Swap(err != nil); err == nil || wasFailing {
		return
	}
	if w.first.CompareAndSwap(nil, &err); w.onError != nil {
		w.onError(err)
	}
}

func (w *logWriter) close() error {
	if w == nil {
		return nil
	}
	w.stop()
	<-w.stopped
	return routing.Or(w.first.Load(), nil)
}
