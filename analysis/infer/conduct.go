package infer

import (
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/routing"
)

// move is one logged attempt, and what the gateway did after it. Inferring a
// policy and checking one both come down to counting moves.
type move struct {
	*model.Attempt
	request *model.Request
	index   int // of the request
	step    int // or -1 for a route outside the chain
	nth     int // how many attempts on the step came before
	number  int // how many attempts of the request came before
	// next is the attempt that followed, or nil.
	next               *model.Attempt
	retried, fellBack  bool
	hedge, overlapping bool // it is a hedge; it ran beside another
	// ownDeadline: the request had a deadline of its own. vetoable: that, or something else that the move does not show, may have stopped the next attempt.
	ownDeadline, vetoable bool
	// ttftMS is the time from its start to its first token, or NaN.
	ttftMS float64
	// tickMS is how far off its start and its wait may be.
	tickMS float64
}

func (m *move) latencyMS() float64 { return float64(m.LatencyMS) }

func (m *move) endMS() float64 { return float64(m.StartMS + m.LatencyMS) }

// waitMS returns the time until the next attempt, which there must be.
func (m *move) waitMS() float64 { return max(float64(m.next.StartMS)-m.endMS(), 0) }

func (m *move) timedOut() bool { return m.Class == routing.Timeout && m.Flags&model.Cut != 0 }

// result returns the attempt's end as the engine hears of it.
func result(a *model.Attempt) routing.Result {
	r := routing.Result{Class: a.Class, CostUSD: math.NaN()}
	if trace.Known(float64(a.RetryAfterMS)) {
		r.HasRetryAfter, r.RetryAfter = true, model.Duration(a.RetryAfterMS)
	}
	return r
}

// requestsByWorkload lists, for each of the policy's workloads, its requests that called a provider.
func requestsByWorkload(log *trace.Log, p *routing.Policy) [][]int32 {
	owners := make([]int, len(log.Trace.Groups))
	for i, g := range log.Trace.Groups {
		owners[i] = p.MatchWorkload(g.Field)
	}
	lists := make([][]int32, len(p.Workloads))
	for i := range log.Trace.Requests {
		if q := &log.Trace.Requests[i]; owners[q.Group] >= 0 && q.Count > 0 {
			lists[owners[q.Group]] = append(lists[owners[q.Group]], int32(i))
		}
	}
	return lists
}

// eachMove visits the attempts of the given requests, placed on the workload's chain.
// Requests with recovered attempts are left out: those follow a policy by construction.
func eachMove(log *trace.Log, w *routing.Workload, requests []int32, visit func(*move)) {
	t := log.Trace
	var m move
	for _, i := range requests {
		attempts, roles := t.AttemptsOf(int(i)), log.Roles[t.Requests[i].First:]
		if slices.ContainsFunc(attempts, func(a model.Attempt) bool { return a.Flags&model.Recovered != 0 }) {
			continue
		}
		step, nth := trace.StepOf(w, t.Routes[attempts[0].Route], 0), 0
		for j := range attempts {
			m = move{Attempt: &attempts[j], request: &t.Requests[i], index: int(i), step: step, nth: nth, number: j, tickMS: model.Milliseconds(log.Tick)}
			m.ttftMS = trace.ValueAt(t.TTFTMS, int(t.Requests[i].First)+j)
			m.hedge = roles[j].Kind == routing.Hedge
			m.overlapping = m.hedge
			if j+1 < len(attempts) {
				m.next = &attempts[j+1]
				m.overlapping = m.hedge || roles[j+1].Kind == routing.Hedge
				next := followingStep(w, t.Routes[m.next.Route], step, nth)
				m.retried, m.fellBack = !m.overlapping && next == step, !m.overlapping && next != step
				if nth++; next != step {
					step, nth = next, 0
				}
			}
			visit(&m)
		}
	}
}

// followingStep places the attempt that follows the nth on a step. A chain may hold a route twice.
func followingStep(w *routing.Workload, route string, step, nth int) int {
	here, later := trace.StepOf(w, route, max(step, 0)), trace.StepOf(w, route, step+1)
	switch {
	case step >= 0 && here == step && later >= 0 && nth >= w.Chain[step].Retries:
		return later
	case here >= 0:
		return here
	}
	return trace.StepOf(w, route, 0)
}

// odds counts how often something happened when it could have.
type odds struct{ did, could int }

func (o *odds) count(did bool) {
	if o.could++; did {
		o.did++
	}
}

// share is NaN when it never could have happened.
func (o odds) share() float64 { return float64(o.did) / float64(o.could) }
