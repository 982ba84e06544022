package routing

import "math"

// Engine applies a policy to requests. It holds what requests share: the
// breakers and the fallback budgets. It is not safe for concurrent use, and the
// times given to it must not go backwards.
//
// The rules nest as follows. One deadline covers the request. Within it the
// request walks the chain; within a step it retries; each attempt must first be
// admitted by the contract, the budgets and the route's breakers.
type Engine struct {
	// Observer, when set, hears why steps and retries were passed over.
	Observer Observer

	workloads []workload
	gates     []gate // by route, then replica
	replicas  int
	luck      Luck
}

// NewEngine returns an engine with closed breakers and unspent budgets.
// The policy must have passed [Policy.Check].
func NewEngine(p *Policy, luck Luck) (*Engine, error) {
	if err := p.CheckPrices(); err != nil {
		return nil, err
	}
	e := &Engine{replicas: max(p.Replicas, 1), luck: luck}
	for i := range p.Workloads {
		e.workloads = append(e.workloads, compileWorkload(p, &p.Workloads[i]))
	}
	for route, r := range p.Routes {
		var fresh []breaker
		for _, b := range r.Breakers {
			fresh = append(fresh, breaker{rule: compileBreaker(b)})
		}
		for replica := range e.replicas {
			e.gates = append(e.gates, gate{breakers: append([]breaker(nil), fresh...), route: route, replica: replica})
		}
	}
	return e, nil
}

func (e *Engine) gate(route int32, replica int) *gate { return &e.gates[int(route)*e.replicas+replica] }

// BreakerState returns the most restrictive state among a route's breakers, as of its last use.
func (e *Engine) BreakerState(route, replica int) BreakerState {
	return e.gate(int32(route), replica).state
}

// BreakerStateAt is [Engine.BreakerState] at a time, by which an open breaker may have run its course.
func (e *Engine) BreakerStateAt(route, replica int, now Time) BreakerState {
	g := e.gate(int32(route), replica)
	g.refusal(now, e.Observer)
	return g.state
}

// Start begins a request. The decision is Call or Fail.
func (e *Engine) Start(r *Request, now Time) Decision {
	w := &e.workloads[r.Workload]
	r.progress = progress{contractEnd: Never, hedgeAt: Never, last: Skipped, cause: Skipped}
	r.slots[1].active = false
	if w.deadline < forever {
		r.contractEnd = now.Add(w.deadline - w.reserve)
	}
	if r.end = r.contractEnd; r.Deadline > 0 && r.Deadline < w.deadline {
		r.end = now.Add(r.Deadline - w.reserve)
	}
	d := e.walk(r, w, now, 0, FirstChoice)
	if d.Action == Call && w.hedgeAfter < forever && now.Add(w.hedgeAfter) < r.slots[0].CutAt {
		r.hedgeAt = now.Add(w.hedgeAfter)
		d.WakeAt = r.hedgeAt
	}
	return d
}

// Wake is called at the latest decision's WakeAt.
func (e *Engine) Wake(r *Request, now Time) Decision {
	w, next, hedgeDue := &e.workloads[r.Workload], r.next, r.hedgeAt != Never
	r.next, r.hedgeAt = notWaiting, Never
	switch {
	case r.decided:
		return Decision{Reason: Finished, WakeAt: Never}
	case next == thenRetry:
		why, ok := e.try(r, w, now, r.step, 0, Retry)
		if ok {
			return Decision{Action: Call, Reason: Retrying, WakeAt: Never}
		}
		return e.moveOn(r, w, now, why)
	case next == thenMoveOn:
		return e.moveOn(r, w, now, ChainExhausted)
	case hedgeDue:
		for i := r.step + 1; int(i) < len(w.steps); i++ {
			if _, ok := e.try(r, w, now, i, 1, Hedge); ok {
				r.hedged = true
				return Decision{Action: Call, Reason: Hedging, Slots: Slots{Slot: 1}, WakeAt: Never}
			}
		}
	}
	return Decision{Reason: NoHedge, WakeAt: Never}
}

// FirstToken reports that a streamed attempt's content has reached the caller.
// The request is then bound to that attempt.
func (e *Engine) FirstToken(r *Request, slot uint8) Decision {
	r.sent, r.sender, r.hedgeAt = true, slot, Never
	return Decision{Reason: Streaming, Slots: Slots{slot, r.Attempt(1 - slot).active}, WakeAt: Never}
}

// Finish reports the end of the attempt in a slot. Every attempt that was
// started must be finished once, a cancelled one too.
func (e *Engine) Finish(r *Request, slot uint8, now Time, result Result) Decision {
	w, a, other := &e.workloads[r.Workload], r.Attempt(slot), r.Attempt(1-slot)
	if !a.active {
		panic("routing: Finish of an attempt that is not running")
	}
	a.active, r.hedgeAt = false, Never
	var outcome Class
	result.Class, outcome = r.blame(a, now, result.Class)
	if g := e.gate(a.Route, r.Replica); len(g.breakers) > 0 {
		// Being turned away by an earlier step is a failure too. A standby is simply chosen.
		g.record(a.Start, now, &result, r.failed || a.Step > 0 && !w.steps[a.Step].standby, e.Observer)
	}
	if ranking := w.steps[a.Step].ranking; ranking != nil {
		ranking.record(r, a, now, result.Class)
	}
	if w.priced && !math.IsNaN(result.CostUSD) {
		w.charge(r, a, result.CostUSD-a.estimate)
	}
	// A loser that ends before it can be cancelled has no say once content has gone out.
	if r.decided || r.sent && slot != r.sender {
		return Decision{Reason: Finished, WakeAt: Never}
	}
	result.Class, r.last = outcome, outcome
	if result.Class == Accepted {
		r.decided = true
		return Decision{Action: Accept, Reason: AnswerAccepted, Slots: Slots{slot, other.active}, WakeAt: Never}
	}
	r.failed = true
	if a.Step == 0 {
		r.cause = result.Class
	}
	switch {
	case other.active && !r.sent:
		return Decision{Reason: OtherStillRuns, WakeAt: Never}
	case result.Class == Cancelled:
		return r.fail(CallerLeft)
	case r.sent:
		return r.fail(ContentSent)
	case r.hedged:
		r.hedged = false
		return e.moveOn(r, w, now, ChainExhausted)
	}
	return e.afterFailure(r, w, now, &result)
}

// afterFailure schedules a retry if the rules allow one, and otherwise moves on.
func (e *Engine) afterFailure(r *Request, w *workload, now Time, failure *Result) Decision {
	s := &w.steps[r.step]
	if r.retries == 0 {
		r.allowed = s.retries[failure.Class]
	}
	why, next := NotRetried, thenRetry
	switch spent := r.retries >= int32(r.allowed); {
	case !s.retried.Has(failure.Class) || r.allowed < 0:
		next = notWaiting
	case spent && !s.waitsLast:
		why, next = NoRetriesLeft, notWaiting
	case s.skipsOpen && e.shut(s, r.Replica, now):
		why, next = BreakerOpen, notWaiting
	case spent:
		why, next = NoRetriesLeft, thenMoveOn
	case r.started >= w.maxAttempts:
		why, next = NoAttemptsLeft, notWaiting
	}
	if next != notWaiting {
		jitter := 0.0
		if s.backoff.extra > 0 || !s.backoff.Obeys(*failure) {
			jitter = e.luck.Jitter(r)
		}
		wait := s.backoff.Wait(int(r.retries), *failure, jitter)
		switch remaining := r.end.Sub(now) - wait; {
		case wait > s.waitBudget-r.waited:
			why = OverRetryBudget
		case remaining <= 0:
			why = NoTimeLeft
		case remaining < s.minBudget:
			why = BelowMinBudget
		default:
			r.retries++
			r.waited, r.lastWait, r.next = r.waited+wait, wait, next
			return Decision{Action: Wait, Reason: waitReason(s, next, failure), WakeAt: now.Add(wait)}
		}
	}
	if e.Observer != nil {
		e.Observer.NoRetry(r, now, why)
	}
	return e.moveOn(r, w, now, ChainExhausted)
}

func waitReason(s *step, next afterWait, failure *Result) Reason {
	switch {
	case next == thenMoveOn:
		return WaitingAfterLast
	case s.backoff.Obeys(*failure):
		return ObeyingRetryAfter
	}
	return BackingOff
}

// moveOn leaves the current step. ifLast is the reason to fail with when no step follows.
func (e *Engine) moveOn(r *Request, w *workload, now Time, ifLast Reason) Decision {
	switch {
	case !w.fallsBack.Has(r.last):
		return r.fail(NotFallenBack)
	case int(r.step)+1 == len(w.steps):
		return r.fail(ifLast)
	}
	return e.walk(r, w, now, r.step+1, FallingBack)
}

// walk starts the first step from the given one that may start.
func (e *Engine) walk(r *Request, w *workload, now Time, from int32, reason Reason) Decision {
	var why Reason
	for i := from; int(i) < len(w.steps); i++ {
		kind := Fallback
		if i == 0 {
			kind = Primary
		}
		var ok bool
		if why, ok = e.try(r, w, now, i, 0, kind); ok {
			return Decision{Action: Call, Reason: reason, WakeAt: Never}
		}
	}
	return r.fail(why)
}

func (r *Request) fail(why Reason) Decision {
	r.decided = true
	return Decision{Action: Fail, Reason: why, WakeAt: Never}
}
