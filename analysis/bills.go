package analysis

import (
	"iter"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/ingest"
)

// Billed is one request, with what each of its attempts cost.
type Billed struct {
	*model.Request
	// Timed is false when the log gives it no arrival.
	Timed    bool
	Weight   float64
	Attempts []model.Attempt
	// Roles and USD are like Attempts. An unknown cost is NaN.
	Roles []trace.Role
	USD   []float64
}

// untraced holds the requests that have no place in the trace.
type untraced struct {
	groups int
	// byGroup is nil while there are none.
	byGroup []tally
	// keep is set to have the requests themselves, in the fields below.
	keep bool
	model.Trace
	roles []trace.Role
	// firstTokenMS is like Requests.
	firstTokenMS []float32
}

// reserve makes room for so many rows. Growing would hold two copies, and pages that are never written take no memory.
func (u *untraced) reserve(rows int64) {
	u.Requests, u.Weight, u.firstTokenMS = make([]model.Request, 0, rows), make([]float32, 0, rows), make([]float32, 0, rows)
	u.Attempts, u.roles = make([]model.Attempt, 0, rows), make([]trace.Role, 0, rows)
}

func (u *untraced) entry(i int) trace.Entry {
	q := &u.Requests[i]
	return trace.Entry{Request: q, Attempts: u.AttemptsOf(i), Roles: u.roles[q.First:][:q.Count], Weight: u.WeightOf(i), TTFTMS: float64(u.firstTokenMS[i])}
}

// forget keeps only the tallies.
func (u *untraced) forget() { *u = untraced{groups: u.groups, byGroup: u.byGroup} }

func (u *untraced) add(e *trace.Entry) {
	if u.byGroup == nil {
		u.byGroup = make([]tally, u.groups)
	}
	if u.byGroup[e.Group].add(&entry{Entry: *e}); !u.keep {
		return
	}
	request := *e.Request
	request.First = uint32(len(u.Attempts))
	u.Requests, u.Weight = append(u.Requests, request), append(u.Weight, float32(e.Weight))
	u.Attempts, u.roles = append(u.Attempts, e.Attempts...), append(u.roles, e.Roles...)
	u.firstTokenMS = append(u.firstTokenMS, float32(e.TTFTMS))
}

// Bills visits the trace's requests and then, with [Options.ReplayOptional], those without a start time. What it yields is reused.
func (in *Inputs) Bills() iter.Seq[*Billed] {
	return func(yield func(*Billed) bool) {
		var b Billed
		visit := func(t *model.Trace, roles []trace.Role, usd func(request, attempt int) float64) bool {
			for i := range t.Requests {
				q := &t.Requests[i]
				b = Billed{q, q.Arrival != ingest.NoTime, t.WeightOf(i), t.AttemptsOf(i), roles[q.First:][:q.Count], b.USD[:0]}
				for j := range b.Attempts {
					b.USD = append(b.USD, usd(i, int(q.First)+j))
				}
				if !yield(&b) {
					return false
				}
			}
			return true
		}
		_ = visit(in.Trace, in.Roles, in.CostUSD) && visit(&in.untraced.Trace, in.untraced.roles, in.untimedUSD)
	}
}

// untimedUSD is [Inputs.CostUSD] for a request without a start time.
func (in *Inputs) untimedUSD(request, attempt int) float64 {
	a := &in.untraced.Attempts[attempt]
	return in.costOr(a, func() float64 {
		return in.tallyAll().abandonedUSD[workloadRoute{in.Trace.Groups[in.untraced.Requests[request].Group].Workload, a.Route}]
	})
}
