package analysis

import (
	"iter"

	"github.com/hindcast/hindcast/analysis/model"
)

// Billed is one request, with what each of its attempts cost.
type Billed struct {
	*model.Request
	// Timed is false when the log gives it no arrival.
	Timed    bool
	Weight   float64
	Attempts []model.Attempt
	// Roles and USD are like Attempts. An unknown cost is NaN.
	Roles []Role
	USD   []float64
}

// untimed holds the requests that have no start time, and so no place in the trace.
type untimed struct {
	model.Trace
	roles []Role
}

func (u *untimed) add(e *entry) {
	request := *e.Request
	request.First = uint32(len(u.Attempts))
	u.Requests, u.Weight = append(u.Requests, request), append(u.Weight, float32(e.weight))
	u.Attempts, u.roles = append(u.Attempts, e.attempts...), append(u.roles, e.roles...)
}

// Bills visits the trace's requests and then, with [Options.ReplayOptional], those without a start time. What it yields is reused.
func (in *Inputs) Bills() iter.Seq[*Billed] {
	return func(yield func(*Billed) bool) {
		var b Billed
		visit := func(t *model.Trace, roles []Role, usd func(request, attempt int) float64) bool {
			for i := range t.Requests {
				q := &t.Requests[i]
				b = Billed{q, q.Arrival != noTime, t.WeightOf(i), t.AttemptsOf(i), roles[q.First:][:q.Count], b.USD[:0]}
				for j := range b.Attempts {
					b.USD = append(b.USD, usd(i, int(q.First)+j))
				}
				if !yield(&b) {
					return false
				}
			}
			return true
		}
		in.tallyOnce()
		_ = visit(in.Trace, in.Roles, in.CostUSD) && visit(&in.untimed.Trace, in.untimed.roles, in.untimedUSD)
	}
}

// untimedUSD is [Inputs.CostUSD] for a request without a start time.
func (in *Inputs) untimedUSD(request, attempt int) float64 {
	a := &in.untimed.Attempts[attempt]
	return in.costOr(a, func() float64 {
		return in.abandonedUSD[workloadRoute{in.Trace.Groups[in.untimed.Requests[request].Group].Workload, a.Route}]
	})
}
