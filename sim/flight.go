package sim

import (
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// flight is a request that is on the full path through the engine.
type flight struct {
	request routing.Request
	id      int32
	// due is when its next event is. The queue may hold others for it, which a pool has overtaken.
	due routing.Time
	// hangUpAt is when its caller leaves, and resendAt when that sends it again. Either may be Never.
	hangUpAt, resendAt routing.Time
	sending            int
	group              *group
	arrival            routing.Time
	weight             float64
	wakeAt             routing.Time
	costUSD            float64
	bill               bill
	ttft               time.Duration
	evidence           [model.Grades]uint16
	cloned             bool
	fellBack           bool
	done               bool
	lastSlot           uint8 // of the attempt that ended last
	visits             []visit
	legs               [2]leg // by the engine's slot
}

// visit is a request's history with one endpoint.
type visit struct {
	route, calls int32
	last         routing.Class
}

// leg is one attempt. Unless it is in a pool, its end is known from its start.
type leg struct {
	call    model.Call
	reply   model.Reply
	endAt   routing.Time // Never when it is not running
	tokenAt routing.Time // Never when no first token is due
	visit   int
	class   routing.Class // how it ends, unless it loses a hedge
	cut     bool
	refused bool
	held    bool // a meter counts it
	pool    *pool
	job     int32
}

func (l *leg) cutAt(cut routing.Cut) {
	l.endAt, l.class, l.cut = cut.At, cut.Class, cut.Class != routing.Ambiguous
}

// next returns when the flight's next event is due.
func (f *flight) next() routing.Time {
	return min(f.wakeAt, f.hangUpAt, f.resendAt, f.legs[0].endAt, f.legs[0].tokenAt, f.legs[1].endAt, f.legs[1].tokenAt)
}

func (f *flight) event() event { return event{at: f.due, request: int32(f.request.ID), flight: f.id} }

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
		s.flights = append(s.flights, &flight{id: int32(len(s.flights)), legs: [2]leg{idle, idle}})
	}
	f, a := s.flights[s.free[len(s.free)-1]], &s.Arrivals[i]
	f.group, f.weight, f.cloned, f.sending = g, weight, a.Cloned, 0
	r := &f.request
	r.ID, r.Workload, r.Replica, r.InputTokens, r.Stream, r.Deadline = i, g.workload, s.replicaOf(a), float64(a.InputTokens), a.Stream, 0
	if s.Deadline != nil {
		r.Deadline = s.Deadline[i]
	}
	if s.Session != nil {
		s.meetSession(i)
	}
	s.current = f
	switch s.receive(f, a.At); {
	case a.Route == model.FromCache:
		s.conclude(f, a.At.Add(a.Latency), routing.Accepted, routing.AnswerAccepted)
	case g.workload < 0:
		g.tally.Unserved += weight
		s.conclude(f, a.At, routing.Skipped, 0)
	default:
		s.carryOut(f, a.At, s.engine.Start(r, a.At))
	}
	if !f.done {
		if s.free, f.due = s.free[:len(s.free)-1], f.next(); f.due != routing.Never {
			s.queue.push(f.event())
		}
	}
}

// receive clears a flight for one sending of its request.
func (s *replay) receive(f *flight, now routing.Time) {
	f.arrival, f.hangUpAt, f.resendAt, f.bill = now, routing.Never, routing.Never, bill{}
	f.costUSD, f.ttft, f.evidence, f.fellBack, f.done, f.visits = 0, 0, [model.Grades]uint16{}, false, false, f.visits[:0]
	if s.HangUp != nil && s.HangUp[f.request.ID] > 0 {
		f.hangUpAt = min(now.Add(s.HangUp[f.request.ID]), s.lastMoment(f.request.ID))
	}
}

// lastMoment returns when a request's caller gives up on all its sendings, or Never.
func (s *replay) lastMoment(request int) routing.Time {
	if s.WaitsOnce == nil || !s.WaitsOnce[request] || s.HangUp[request] == 0 || !s.providers.HangsUp(request) {
		return routing.Never
	}
	return s.Arrivals[request].At.Add(s.HangUp[request])
}

// next returns when the next event may be due.
func (s *replay) next() routing.Time { return min(s.queue.next(), s.milestones.next()) }

// advance runs the events that are due by until, and returns when the next one is.
func (s *replay) advance(until routing.Time) routing.Time {
	for {
		now := s.next()
		if now > until {
			return now
		}
		if s.milestones.next() == now {
			s.serve()
			continue
		}
		e := s.queue[0]
		f := s.flights[e.flight]
		if f.done || f.event() != e {
			s.queue.pop()
			continue
		}
		s.current = f
		if s.happen(f, now); f.done {
			s.free = append(s.free, e.flight)
			s.queue.pop()
		} else if f.due = f.next(); f.due == routing.Never {
			s.queue.pop() // only its pool, or a cap that it waits at, has anything to tell it
		} else {
			s.queue.replace(f.event())
		}
		if len(s.inLine) > 0 {
			s.wakeReady(now)
		}
	}
}

// wakeReady makes the flights due whose turn at a cap has come.
func (s *replay) wakeReady(now routing.Time) {
	for r := s.engine.NextReady(); r != nil; r = s.engine.NextReady() {
		f := s.inLine[r]
		f.wakeAt, f.due = now, now
		s.queue.push(f.event())
	}
}

// happen gives the engine the flight's event that is due now.
func (s *replay) happen(f *flight, now routing.Time) {
	for slot := range uint8(len(f.legs)) {
		l := &f.legs[slot]
		if l.tokenAt == now {
			l.tokenAt, f.ttft, f.hangUpAt = routing.Never, now.Sub(f.arrival), routing.Never
			s.carryOut(f, now, s.engine.FirstToken(&f.request, slot))
			return
		}
		if l.endAt == now {
			s.carryOut(f, now, s.finish(f, slot, now, l.class))
			return
		}
	}
	switch now {
	case f.hangUpAt:
		if f.hangUpAt = routing.Never; s.providers.HangsUp(f.request.ID) {
			s.hangUp(f, now)
		}
	case f.resendAt:
		f.sending++
		s.receive(f, now)
		s.carryOut(f, now, s.engine.Start(&f.request, now))
	default:
		delete(s.inLine, &f.request)
		s.carryOut(f, now, s.engine.Wake(&f.request, now))
	}
}

// hangUp cancels what the flight is doing, since its caller has left.
func (s *replay) hangUp(f *flight, now routing.Time) {
	for slot := range uint8(len(f.legs)) {
		if l := &f.legs[slot]; l.endAt != routing.Never || l.pool != nil {
			l.cut = true
			s.finish(f, slot, now, routing.Cancelled)
		}
	}
	s.engine.Leave(&f.request)
	delete(s.inLine, &f.request)
	s.conclude(f, now, routing.Cancelled, routing.CallerLeft)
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
		if l := &f.legs[0]; l.class == routing.Accepted && l.endAt < min(f.wakeAt, f.hangUpAt, l.tokenAt) && s.inAnyOrder && s.engine.Unheard(&f.request) {
			end := l.endAt
			s.carryOut(f, end, s.finish(f, 0, end, routing.Accepted))
		}
	case routing.Accept, routing.Fail:
		s.conclude(f, now, f.request.Outcome(), d.Reason)
	case routing.Wait:
		if d.Reason == routing.WaitingForPlace {
			s.inLine[&f.request] = f
		}
	case routing.Continue:
	}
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
		t.unusual = append(t.unusual, footing{latency, f.evidence, float32(s.StandsFor(f.request.ID))})
	}
	if s.ended != nil {
		s.endFlight(f, latency, outcome)
	}
	if s.hooks != nil && s.hooks.Request != nil {
		s.hooks.Request(&RequestEvent{
			Request: f.request.ID, Sending: f.sending, Arrival: f.arrival, Tally: f.group.tallyIndex, Latency: latency, CostUSD: f.costUSD,
			Attempts: int(f.evidence[0]) + int(f.evidence[1]) + int(f.evidence[2]), Outcome: outcome, Reason: why, FellBack: f.fellBack,
		})
	}
	if outcome == routing.Accepted || f.group.workload < 0 {
		return
	}
	if after, again := s.providers.Resend(f.request.ID, f.sending, outcome); again && now.Add(after) < s.lastMoment(f.request.ID) {
		f.done, f.wakeAt, f.hangUpAt, f.resendAt = false, routing.Never, routing.Never, now.Add(after)
	}
}

// luck lets the engine draw from the providers' history.
type luck replay

func (s *luck) Jitter(r *routing.Request) float64 {
	if r.Refusals() > 0 { // the failure may have been no call's
		return s.Pick(r, 0, perSending+r.Refusals())
	}
	return s.providers.Jitter(&s.current.legs[s.current.lastSlot&1].call)
}

// perSending is more attempts than one sending makes, so that the next has luck of its own.
const perSending = 1 << 8

func (s *luck) Pick(r *routing.Request, _, try int) float64 {
	return s.providers.Pick(r.ID, s.current.sending*perSending+r.Attempts(), try)
}
