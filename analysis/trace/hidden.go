package trace

import (
	"math"

	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/routing"
)

// recoverHidden adds to a request the attempts that its rows leave out, or marks it opaque. w may be nil.
func (r *reader) recoverHidden(q *request, w *routing.Workload) {
	logged := len(q.attempts)
	if logged == 0 || q.outcome == routing.Accepted && !q.attempts[q.final].Class.Answered() {
		q.opaque = q.outcome == routing.Accepted && !q.cacheHit // a request row has an answer that no attempt gave
		return
	}
	if last := &q.attempts[logged-1]; q.lead.Covers == coversFirstFailure {
		r.fillGap(q, w)
	} else if logged > 1 || last.Covers != coversAttempt || last.Number > 1 {
		r.unfoldRows(q, w)
	}
	if len(q.attempts) > logged && !q.stated {
		q.arrival = q.attempts[0].Start
	}
	if len(q.attempts) > logged {
		outcome, latency, ttft := q.outcome, q.latencyMS, q.ttftMS
		if q.conclude(); q.stated {
			q.outcome, q.latencyMS, q.ttftMS = outcome, latency, ttft
		}
	}
	r.addLastWait(q, w)
}

// addLastWait lengthens a failed request by the sleep that some gateways take before they give up, which no row shows.
func (r *reader) addLastWait(q *request, w *routing.Workload) {
	if q.stated || !q.outcome.Failure() || q.lead.Timing == timingFolded {
		return
	}
	last, nth := &q.attempts[q.final], 0
	step := StepOf(w, r.Routes[last.route].Name, 0)
	if step < 0 {
		return
	}
	for i := q.final - 1; i >= 0 && StepOf(w, r.Routes[q.attempts[i].route].Name, step) == step; i-- {
		nth++
	}
	if rule := w.RetryFor(step); rule.WaitAfterLast && rule.On().Has(last.Class) && nth > 0 && nth >= w.Chain[step].Retries {
		backoff := rule.Backoff()
		q.latencyMS += msBetween(0, routing.Time(backoff.Wait(nth, routing.Result{}, 0.5)))
	}
}

// hiddenCall returns a recovered attempt of the request, on a step of the chain or else on like's route.
func (r *reader) hiddenCall(q *request, like *call, w *routing.Workload, step int, class routing.Class) call {
	c := call{Row: ingest.BlankRow(), shape: like.shape, route: like.route}
	c.Weight, c.Stream = like.Weight, like.Stream
	c.Class, c.Cut, c.recovered = class, class == routing.Timeout, true
	if w != nil && step >= 0 && StepOf(w, r.Routes[like.route].Name, step) != step {
		c.route = r.drawRoute(q, w.Chain[step].Members())
	}
	return c
}

// drawRoute picks one of a step's routes for the request, by their weights.
func (r *reader) drawRoute(q *request, members []routing.Member) (route uint16) {
	total := 0.0
	for _, m := range members {
		total += m.Weight
	}
	left := total * float64(uint32(q.key)) / math.MaxUint32 // the key is a hash, and so a fair draw
	for _, m := range members {
		if route = uint16(routeIndex(r.Routes, m.Route)); left <= m.Weight {
			break
		}
		left -= m.Weight
	}
	return route
}

// mostKeptGaps is plenty to choose between a few numbers of retries.
const mostKeptGaps = 2000

func (r *reader) fillGap(q *request, w *routing.Workload) {
	first, last := q.attempts[0], q.attempts[len(q.attempts)-1]
	g := gap{q.group, first, last, last.Class.Answered()}
	if first.Class.Answered() || len(q.attempts) > 2 || len(q.attempts) == 2 && !g.answered {
		return // nothing failed, or later failures are logged after all
	}
	best := r.explain(&g, w)
	if q.opaque = best.stops == nil; q.opaque {
		if w == nil && len(r.log.gaps) < mostKeptGaps {
			r.log.gaps = append(r.log.gaps, g)
		}
		return
	}
	q.attempts = q.attempts[:0]
	stretch, at := best.stretch(&g), first.Start
	for i, s := range best.stops {
		c := first
		if i > 0 {
			c = r.hiddenCall(q, &first, w, s.step, s.class)
			c.Start, c.LatencyMS = at, stretch(best.latency(&g, i))
			if limit := timeoutMS(w, s.step); limit > 0 {
				c.LatencyMS = min(c.LatencyMS, limit)
			}
			if limit := AllowedMS(w, first.DeadlineMS); !g.answered && msBetween(q.arrival, at) >= limit {
				break
			}
		}
		if best.hint > 0 && c.Class == routing.RateLimit {
			c.RetryAfterMS = msBetween(0, routing.Time(best.hint))
		}
		q.attempts, at = append(q.attempts, c), c.end().Add(Duration(stretch(s.wait())))
	}
	if g.answered {
		q.attempts = append(q.attempts, last)
	}
}
