package analysis

import (
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// recoverHidden adds to a request the attempts that its rows leave out, or marks it opaque. w may be nil.
func (r *reader) recoverHidden(q *request, w *routing.Workload) {
	logged := len(q.attempts)
	if logged == 0 || q.outcome == routing.Accepted && !q.attempts[q.final].class.Answered() {
		q.opaque = q.outcome == routing.Accepted && !q.cacheHit // a request row has an answer that no attempt gave
		return
	}
	if last := &q.attempts[logged-1]; q.lead.covers == coversFirstFailure {
		r.fillGap(q, w)
	} else if logged > 1 || last.covers != coversAttempt || last.number > 1 {
		r.unfoldRows(q, w)
	}
	if len(q.attempts) > logged && !q.stated {
		q.arrival = q.attempts[0].start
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
	if q.stated || !q.outcome.Failure() || q.lead.timing == timingFolded {
		return
	}
	last, nth := &q.attempts[q.final], 0
	step := stepOf(w, r.Routes[last.route].Name, 0)
	if step < 0 {
		return
	}
	for i := q.final - 1; i >= 0 && stepOf(w, r.Routes[q.attempts[i].route].Name, step) == step; i-- {
		nth++
	}
	if rule := w.RetryFor(step); rule.WaitAfterLast && rule.On().Has(last.class) && nth > 0 && nth >= w.Chain[step].Retries {
		backoff := rule.Backoff()
		q.latencyMS += msBetween(0, routing.Time(backoff.Wait(nth, routing.Result{}, 0.5)))
	}
}

// hiddenCall returns a recovered attempt of the request, on a step of the chain or else on like's route.
func (r *reader) hiddenCall(q *request, like *call, w *routing.Workload, step int, class routing.Class) call {
	c := blank
	c.shape, c.route, c.weight, c.stream = like.shape, like.route, like.weight, like.stream
	c.class, c.cut, c.recovered = class, class == routing.Timeout, true
	if w == nil || step < 0 || stepOf(w, r.Routes[like.route].Name, step) == step {
		return c
	}
	members, total := w.Chain[step].Members(), 0.0
	for _, m := range members {
		total += m.Weight
	}
	left := total * float64(uint32(q.key)) / math.MaxUint32 // the key is a hash, and so a fair draw
	for _, m := range members {
		if c.route = uint16(r.routeIndex(m.Route)); left <= m.Weight {
			break
		}
		left -= m.Weight
	}
	return c
}

// gap is what a log of first failures holds of a request: that failure, and the answer if there was one.
type gap struct {
	group         int
	first, answer call
	answered      bool
}

func (g *gap) lengthMS() float64 { return max(msBetween(g.first.end(), g.answer.start), 0) }

// fill is one explanation of a gap: the first failure and the hidden ones.
type fill struct {
	story
	stops []stop
	// score is the logarithm of how likely it is.
	score float64
}

// mostKeptGaps is plenty to choose between a few numbers of retries.
const mostKeptGaps = 2000

func (r *reader) fillGap(q *request, w *routing.Workload) {
	first, last := q.attempts[0], q.attempts[len(q.attempts)-1]
	g := gap{q.group, first, last, last.class.Answered()}
	if first.class.Answered() || len(q.attempts) > 2 || len(q.attempts) == 2 && !g.answered {
		return // nothing failed, or later failures are logged after all
	}
	best := r.explain(&g, w)
	if q.opaque = best.stops == nil; q.opaque {
		if w == nil && len(r.gaps) < mostKeptGaps {
			r.gaps = append(r.gaps, g)
		}
		return
	}
	q.attempts = q.attempts[:0]
	stretch, at := best.stretch(&g), first.start
	for i, s := range best.stops {
		c := first
		if i > 0 {
			c = r.hiddenCall(q, &first, w, s.step, s.class)
			c.start, c.latencyMS = at, stretch(best.latency(&g, i))
			if limit := timeoutMS(w, s.step); limit > 0 {
				c.latencyMS = min(c.latencyMS, limit)
			}
			if limit := r.allowedMS(q.group, first.deadlineMS); !g.answered && msBetween(q.arrival, at) >= limit {
				break
			}
		}
		if best.hint > 0 && c.class == routing.RateLimit {
			c.retryAfterMS = msBetween(0, routing.Time(best.hint))
		}
		q.attempts, at = append(q.attempts, c), c.end().Add(duration(stretch(s.wait())))
	}
	if g.answered {
		q.attempts = append(q.attempts, last)
	}
}

// spread is a length of time that is known roughly, in milliseconds.
type spread struct{ mean, variance float64 }

func (s *stop) wait() spread { return spread{s.meanWait(), s.extraWait * s.extraWait / 12} }

// quickMS is how long a failure is taken to last when the request has none to go by.
const quickMS = 100

// latency returns how long the i-th stop, a hidden one, lasted.
func (f *fill) latency(g *gap, i int) spread {
	if s := &f.stops[i]; s.class == routing.Timeout {
		return spread{mean: timeoutMS(f.workload, s.step)}
	}
	ms := g.first.latencyMS
	if g.first.class == routing.Timeout {
		ms = quickMS
	}
	doubt := ms/2 + quickMS
	return spread{ms, doubt * doubt}
}

// length returns the time from the end of the first failure to the start of what follows the last.
func (f *fill) length(g *gap) (total spread) {
	for i := range f.stops {
		parts := [2]spread{f.stops[i].wait()}
		if i > 0 {
			parts[1] = f.latency(g, i)
		}
		for _, part := range parts {
			total = spread{total.mean + part.mean, total.variance + part.variance}
		}
	}
	return total
}

// stretch returns a function that adjusts each part of the fill, the least certain most, so that together they fit the gap.
func (f *fill) stretch(g *gap) func(spread) float64 {
	total, left := f.length(g), math.Inf(1)
	var perVariance float64
	if g.answered {
		left, perVariance = g.lengthMS(), (g.lengthMS()-total.mean)/max(total.variance, 1)
	}
	return func(part spread) float64 {
		ms := min(max(part.mean+perVariance*part.variance, part.mean/10), left)
		left -= ms
		return ms
	}
}

// hints are the Retry-After values that providers commonly send, with a rough chance for each. 0 is none.
var hints = []struct {
	seconds time.Duration
	chance  float64
}{{0, 0.4}, {1, 0.3}, {2, 0.1}, {3, 0.04}, {5, 0.04}, {10, 0.03}, {20, 0.03}, {30, 0.03}, {60, 0.03}}

// explain returns the likeliest way in which the workload's rules bridge a gap. It has no stops when there is none.
func (r *reader) explain(g *gap, w *routing.Workload) fill {
	best := fill{score: math.Inf(-1)}
	from := stepOf(w, r.Routes[g.first.route].Name, 0)
	if from < 0 || g.first.start == noTime || g.answer.start == noTime || !known(g.first.latencyMS) {
		return best
	}
	s := story{workload: w, step: from, class: g.first.class}
	if !g.answered {
		// Every attempt failed, and nothing says that they did so differently from the first.
		if s.class == routing.Timeout {
			s.timeouts = routing.MaxSteps * (routing.MaxRetries + 1)
		}
		return fill{story: s, stops: r.walk(s)}
	}
	for _, hint := range hints {
		s.hint = hint.seconds * time.Second
		for s.timeouts = 0; s.timeouts < len(r.walk(s)); s.timeouts++ {
			r.improve(&best, g, s, math.Log(hint.chance))
		}
		if s.class != routing.RateLimit {
			break
		}
	}
	return best
}

// The chances that weigh one explanation against another where the gap fits both.
const (
	failsAgain     = 0.5
	failsOtherwise = 0.1 // a timeout after another failure, or the reverse
	barredEarly    = 0.05
	// overheadMS is the gateway's own time between attempts, and the doubt about it.
	overheadMS = 50
)

// improve replaces best if the story, ended at some attempt by the logged answer, is likelier.
func (r *reader) improve(best *fill, g *gap, s story, score float64) {
	stops, to := r.walk(s), stepOf(s.workload, r.Routes[g.answer.route].Name, s.step)
	try := func(f fill) {
		length := f.length(g)
		variance := length.variance + overheadMS*overheadMS
		// Student's t with three degrees of freedom: a gateway's pause must not pass for an attempt.
		miss := g.lengthMS() - length.mean - overheadMS
		f.score -= math.Log(variance)/2 + 2*math.Log1p(miss*miss/variance/3)
		if f.score > best.score {
			*best = f
		}
	}
	for n := 1; n < len(stops) && stops[n-1].step <= to; n++ {
		switch last := stops[n-1]; {
		case n <= s.timeouts:
		case stops[n].step == to:
			try(fill{s, stops[:n], score})
		case last.step < to: // a breaker or a limit ended the step early, with or without the wait
			try(fill{s, stops[:n], score + math.Log(barredEarly)})
			try(fill{s, append(slices.Clone(stops[:n-1]), stop{step: last.step, class: last.class}), score + math.Log(barredEarly)})
		}
		if stops[n].class == routing.Timeout && timeoutMS(s.workload, stops[n].step) == 0 {
			return
		}
		if score += math.Log(failsAgain); stops[n].class != stops[n-1].class {
			score += math.Log(failsOtherwise)
		}
	}
}

// walk remembers each story's stops, since few stories explain all of a log's gaps.
func (r *reader) walk(s story) []stop {
	if r.walks[s] == nil {
		r.walks[s] = s.walk()
	}
	return r.walks[s]
}
