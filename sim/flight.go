package sim

import (
	"math"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// flight is a request that is on the full path through the engine.
type flight struct {
	request  routing.Request
	group    *group
	arrival  routing.Time
	weight   float64
	wakeAt   routing.Time
	costUSD  float64
	ttft     time.Duration
	evidence [model.Grades]uint16
	cloned   bool
	fellBack bool
	done     bool
	lastSlot uint8 // of the attempt that ended last
	visits   []visit
	legs     [2]leg // by the engine's slot
}

// visit is a request's history with one route.
type visit struct {
	route, calls int32
	last         routing.Class
}

// leg is one attempt, whose end is known from its start.
type leg struct {
	call    model.Call
	reply   model.Reply
	endAt   routing.Time // Never when it is not running
	tokenAt routing.Time // Never when no first token is due
	visit   int
	class   routing.Class // how it ends, unless it loses a hedge
	cut     bool
	refused bool
}

// next returns when the flight's next event is due.
func (f *flight) next() routing.Time {
	return min(f.wakeAt, f.legs[0].endAt, f.legs[0].tokenAt, f.legs[1].endAt, f.legs[1].tokenAt)
}

// weakest returns the weakest evidence under any of the flight's attempts.
func (f *flight) weakest() (e model.Evidence) {
	for e = model.Extrapolated; e > model.Replayed && f.evidence[e] == 0; {
		e--
	}
	return e
}

// arrive starts request i.
func (s *replay) arrive(i int, g *group, weight float64) {
	if len(s.free) == 0 {
		idle := leg{endAt: routing.Never, tokenAt: routing.Never}
		s.free = append(s.free, int32(len(s.flights)))
		s.flights = append(s.flights, &flight{legs: [2]leg{idle, idle}})
	}
	id := s.free[len(s.free)-1]
	f, a := s.flights[id], &s.Arrivals[i]
	f.group, f.arrival, f.weight, f.cloned = g, a.At, weight, a.Cloned
	f.costUSD, f.ttft, f.evidence, f.fellBack, f.done, f.visits = 0, 0, [model.Grades]uint16{}, false, false, f.visits[:0]
	r := &f.request
	r.ID, r.Workload, r.Replica, r.InputTokens, r.Stream, r.Deadline = i, g.workload, s.replicaOf(a), float64(a.InputTokens), a.Stream, 0
	if s.Deadline != nil {
		r.Deadline = s.Deadline[i]
	}
	if a.Route == model.FromCache {
		s.conclude(f, a.At.Add(a.Latency), routing.Accepted, routing.AnswerAccepted)
		return
	}
	if g.workload < 0 {
		g.tally.Unserved += weight
		s.conclude(f, a.At, routing.Skipped, 0)
		return
	}
	s.current = f
	if s.carryOut(f, a.At, s.engine.Start(r, a.At)); !f.done {
		s.free = s.free[:len(s.free)-1]
		s.queue.push(event{at: f.next(), request: int32(i), flight: id})
	}
}

// advance runs the events that are due by until, and returns when the next one is.
func (s *replay) advance(until routing.Time) routing.Time {
	for len(s.queue) > 0 && s.queue[0].at <= until {
		e := s.queue[0]
		f := s.flights[e.flight]
		s.current = f
		if s.carryOut(f, e.at, s.happen(f, e.at)); f.done {
			s.free = append(s.free, e.flight)
			s.queue.pop()
		} else {
			e.at = f.next()
			s.queue.replace(e)
		}
	}
	return s.queue.next()
}

// happen gives the engine the flight's event that is due now.
func (s *replay) happen(f *flight, now routing.Time) routing.Decision {
	for slot := range uint8(len(f.legs)) {
		l := &f.legs[slot]
		if l.tokenAt == now {
			l.tokenAt, f.ttft = routing.Never, now.Sub(f.arrival)
			return s.engine.FirstToken(&f.request, slot)
		}
		if l.endAt == now {
			return s.finish(f, slot, now, l.class)
		}
	}
	return s.engine.Wake(&f.request, now)
}

func (s *replay) carryOut(f *flight, now routing.Time, d routing.Decision) {
	if s.hooks != nil && s.hooks.Decision != nil {
		s.hooks.Decision(&f.request, now, d)
	}
	f.wakeAt = d.WakeAt
	if d.CancelOther {
		f.legs[(1-d.Slot)&1].cut = true
		s.finish(f, 1-d.Slot, now, routing.Cancelled)
	}
	switch d.Action {
	case routing.Call:
		s.call(f, d.Slot, now)
		// An answer that concerns nobody else need not wait its turn in the queue.
		if l := &f.legs[0]; l.class == routing.Accepted && l.endAt < min(f.wakeAt, l.tokenAt) && s.inAnyOrder && s.engine.Unheard(&f.request) {
			end := l.endAt
			s.carryOut(f, end, s.finish(f, 0, end, routing.Accepted))
		}
	case routing.Accept, routing.Fail:
		s.conclude(f, now, f.request.Outcome(), d.Reason)
	case routing.Continue, routing.Wait:
	}
}

// call asks the quota and then the provider, and works out when the attempt ends.
func (s *replay) call(f *flight, slot uint8, now routing.Time) {
	a, l := f.request.Attempt(slot), &f.legs[slot&1]
	r := &s.routes[a.Route]
	for l.visit = 0; l.visit < len(f.visits) && f.visits[l.visit].route != a.Route; l.visit++ {
	}
	if l.visit == len(f.visits) {
		f.visits = append(f.visits, visit{route: a.Route, last: routing.Skipped})
	}
	v := &f.visits[l.visit]
	c := &l.call
	c.Request, c.Route, c.Nth, c.At, c.Patience, c.Previous, c.Cold = f.request.ID, r.index, int(v.calls), now, a.CutAt.Sub(now), v.last, a.Step > 0
	f.fellBack = f.fellBack || a.Step > 0

	tokens := f.request.InputTokens + f.group.outputTokens
	if l.refused = r.quota != nil && !r.quota.Take(now, tokens); l.refused {
		l.reply = model.Reply{
			Class: routing.RateLimit, Latency: s.Routes[r.index].RefusalLatency, ReplayedUpTo: -1, InferredUpTo: model.Hang,
			HasRetryAfter: true, RetryAfter: r.quota.Refuse(tokens),
		}
	} else {
		v.calls++
		s.providers.Answer(c, &l.reply)
	}

	l.schedule(a, f.request.Stream)
}

// schedule works out when the attempt's first token comes, and when and how it ends.
func (l *leg) schedule(a *routing.Running, stream bool) {
	reply, cut := &l.reply, a.Cut()
	hangs := reply.Latency >= model.Hang
	l.endAt, l.class, l.cut = a.Start.Add(reply.Latency), reply.Class, false
	if cut.Class == routing.Ambiguous && !hangs && reply.Evidence(reply.Latency) != model.Extrapolated {
		cut.At = routing.Never // the log shows that calls this long are not lost
	}
	if stream && reply.TTFT > 0 && reply.TTFT <= min(reply.Latency, cut.At.Sub(a.Start)) {
		// A stream that ends has flowed until then.
		moved := l.endAt
		if l.tokenAt = a.Start.Add(reply.TTFT); hangs {
			moved = l.tokenAt
		}
		cut = a.StreamCut(moved)
	}
	if l.endAt > cut.At {
		l.endAt, l.class, l.cut = cut.At, cut.Class, cut.Class != routing.Ambiguous
	}
}

// finish bills an attempt and reports it to the engine.
func (s *replay) finish(f *flight, slot uint8, now routing.Time, class routing.Class) routing.Decision {
	a, l, t := f.request.Attempt(slot), &f.legs[slot&1], f.group.tally
	abandoned := l.cut || class == routing.Ambiguous
	result := routing.Result{Class: class, CostUSD: l.reply.CostUSD}
	if abandoned {
		result.CostUSD = l.reply.AbandonedUSD
		t.AbandonedUSD += result.CostUSD * f.weight
	} else {
		result.HasRetryAfter, result.RetryAfter = l.reply.HasRetryAfter, l.reply.RetryAfter
		t.LoggedUSD += result.CostUSD * f.weight
	}
	if a.Step > 0 {
		t.FallbackUSD += result.CostUSD * f.weight
	}
	if l.reply.Guessed {
		if l.reply.ReplayedUpTo >= 0 {
			t.CutUSD += result.CostUSD * f.weight
		} else {
			t.DrawnUSD += result.CostUSD * f.weight
		}
		t.SquaredUSD += result.CostUSD * result.CostUSD * f.weight * f.weight
	}
	f.costUSD += result.CostUSD

	evidence := l.reply.Evidence(now.Sub(a.Start))
	if f.cloned {
		evidence = max(evidence, model.Inferred)
	}
	f.evidence[evidence] = min(f.evidence[evidence], math.MaxUint16-1) + 1
	counts := &t.Routes[l.call.Route]
	counts.Attempts[evidence] += f.weight
	t.Attempts += f.weight
	if evidence == model.Extrapolated && a.Step < f.group.lastStep {
		t.Cushioned += f.weight
	}
	if evidence != model.Replayed && a.Number == 1 && a.Step > 0 {
		t.Diverted += f.weight
	}
	if l.refused {
		counts.Refused += f.weight
	} else {
		f.visits[l.visit].last = class
	}
	if s.hooks != nil && s.hooks.Attempt != nil {
		e := AttemptEvent{
			Running: *a, Call: l.call, Reply: l.reply, End: now, CostUSD: result.CostUSD, Replica: f.request.Replica,
			Class: class, Evidence: evidence, Cut: l.cut, Abandoned: abandoned, Refused: l.refused,
		}
		if l.tokenAt == routing.Never && l.reply.TTFT <= now.Sub(a.Start) {
			e.TTFT = l.reply.TTFT
		}
		s.hooks.Attempt(&e)
	}
	if class == routing.Accepted && f.ttft == 0 && l.reply.TTFT > 0 {
		f.ttft = a.Start.Add(l.reply.TTFT).Sub(f.arrival) // timed, though not streamed to the caller
	}
	l.endAt, l.tokenAt, f.lastSlot = routing.Never, routing.Never, slot
	if s.pending > 0 && s.routes[a.Route].watched {
		s.settle(now)
	}
	return s.engine.Finish(&f.request, slot, now, result)
}

func (s *replay) conclude(f *flight, now routing.Time, outcome routing.Class, why routing.Reason) {
	t, latency := f.group.tally, now.Sub(f.arrival)+s.overhead(f.request.ID)
	f.done = true
	t.Requests += f.weight
	if outcome == routing.Accepted {
		t.Accepted += f.weight
		t.AcceptedLatency.Add(latency, f.weight)
	} else {
		if f.group.workload >= 0 {
			t.Failures[why] += f.weight
		}
		t.FailedOn[f.weakest()] += f.weight
		t.FailedLatency.Add(latency, f.weight)
	}
	if f.ttft > 0 {
		t.TTFT.Add(f.ttft, f.weight)
	}
	if f.fellBack {
		t.FellBack += f.weight
	}
	if s.tailEvidence && f.evidence != [model.Grades]uint16{model.Replayed: 1} {
		t.unusual = append(t.unusual, footing{latency, f.evidence})
	}
	if s.hooks != nil && s.hooks.Request != nil {
		s.hooks.Request(&RequestEvent{
			Request: f.request.ID, Tally: f.group.tallyIndex, Latency: latency, CostUSD: f.costUSD,
			Attempts: int(f.evidence[0]) + int(f.evidence[1]) + int(f.evidence[2]), Outcome: outcome, Reason: why, FellBack: f.fellBack,
		})
	}
}

// luck lets the engine draw from the providers' history.
type luck replay

func (s *luck) Jitter(*routing.Request) float64 {
	return s.providers.Jitter(&s.current.legs[s.current.lastSlot&1].call)
}

func (s *luck) Pick(r *routing.Request, _, try int) float64 {
	return s.providers.Pick(r.ID, r.Attempts(), try)
}
