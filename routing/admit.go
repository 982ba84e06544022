package routing

// try starts an attempt on step i if one of its members is admitted, and otherwise says why not.
func (e *Engine) try(r *Request, w *workload, now Time, i int32, slot uint8, kind Kind) (why Reason, ok bool) {
	s := &w.steps[i]
	m := &s.members[0]
	if len(s.members) == 1 {
		why, ok = e.admits(r, w, now, i, m)
	} else {
		m, why, ok = e.choose(r, w, now, i, kind)
	}
	if !ok {
		return why, false
	}

	if kind != Retry {
		r.step, r.retries = i, 0
	}
	r.started++
	a := r.Attempt(slot)
	a.Start, a.Backoff, a.estimate = now, r.lastWait, 0
	a.Number, a.Step, a.Route = r.started, i, m.route
	a.Kind, a.Trigger, a.active = kind, r.last, true
	r.lastWait = 0
	r.setCuts(a, s)
	if g := e.gate(m.route, r.Replica); g.state != Closed {
		g.enter()
	}
	if w.priced {
		a.estimate = m.price.of(r.InputTokens)
		w.charge(r, a, a.estimate)
	}
	return why, true
}

// charge books money for an attempt against its request and, after the first step, the budgets.
func (w *workload) charge(r *Request, a *Running, usd float64) {
	r.spent += usd
	if a.Step > 0 {
		w.budgets[0].charge(a.Start, usd)
		w.budgets[1].charge(a.Start, usd)
	}
}

// choose draws, by weight, among the members of a group that may start.
func (e *Engine) choose(r *Request, w *workload, now Time, i int32, kind Kind) (m *member, why Reason, ok bool) {
	s := &w.steps[i]
	var admitted uint64
	weight := 0.0
	for j := range s.members {
		m = &s.members[j]
		if s.sticky && kind == Retry && m.route != r.slots[0].Route {
			continue
		}
		if refusal, ok := e.admits(r, w, now, i, m); ok {
			admitted |= 1 << j
			weight += m.weight
		} else {
			why = refusal
		}
	}
	if admitted == 0 {
		return nil, why, false
	}
	draw := e.luck.Pick(r, int(i), 0)
	if s.ranking != nil {
		if draw >= exploredShare {
			return &s.members[s.ranking.best(r, s.members, admitted)], why, true
		}
		draw /= exploredShare
	}
	// The first draw is over all members, so that one member's breaker does not
	// move requests between the others. The shares come out the same.
	j := s.memberAt(draw*s.weight, ^uint64(0))
	if admitted&(1<<j) == 0 {
		j = s.memberAt(e.luck.Pick(r, int(i), 1)*weight, admitted)
	}
	return &s.members[j], why, true
}

// memberAt lays the members in the set end to end by weight, and returns the one at a point.
func (s *step) memberAt(point float64, set uint64) (index int) {
	for j := range s.members {
		if set&(1<<j) == 0 {
			continue
		}
		index = j
		if point -= s.members[j].weight; point < 0 {
			break
		}
	}
	return index
}

// admits reports whether r may start on a member of step i now, and why not.
func (e *Engine) admits(r *Request, w *workload, now Time, i int32, m *member) (why Reason, ok bool) {
	s := &w.steps[i]
	refused := true
	switch remaining := r.end.Sub(now); {
	case !m.eligible:
		why = OutsideContract
	case i != r.step && !s.onlyOn.Has(r.cause):
		why = WrongTrigger
	case s.standby && !e.standsIn(w, i, r.Replica, now):
		why = OnStandby
	case r.started >= w.maxAttempts:
		why = NoAttemptsLeft
	case remaining <= 0:
		why = NoTimeLeft
	case remaining < s.minBudget:
		why = BelowMinBudget
	case w.priced:
		why, refused = w.tooDear(r, now, i, m)
	default:
		refused = false
	}
	if g := e.gate(m.route, r.Replica); !refused && g.state != Closed {
		why, refused = g.refusal(now, e.Observer)
	}
	if refused && e.Observer != nil {
		e.Observer.PassedOver(r, now, int(i), int(m.route), why)
	}
	return why, !refused
}

// shut reports whether breakers refuse every route of a step.
func (e *Engine) shut(s *step, replica int, now Time) bool {
	for j := range s.members {
		if _, refused := e.gate(s.members[j].route, replica).refusal(now, e.Observer); !refused {
			return false
		}
	}
	return true
}

// standsIn reports whether the steps that standby step i stands in for are all shut.
func (e *Engine) standsIn(w *workload, i int32, replica int, now Time) bool {
	for ; w.steps[i].standby; i-- {
		if !e.shut(&w.steps[i-1], replica, now) {
			return false
		}
	}
	return true
}

// tooDear applies the money limits.
func (w *workload) tooDear(r *Request, now Time, i int32, m *member) (Reason, bool) {
	estimate, first := m.price.of(r.InputTokens), w.first.of(r.InputTokens)
	switch {
	case r.spent+estimate > w.maxCost*moneySlack:
		return OverMaxCost, true
	case i == 0:
	case first > 0 && estimate > w.multiple*first*moneySlack:
		return OverPriceMultiple, true
	case !w.budgets[0].allows(now, estimate):
		return OverHourlyBudget, true
	case !w.budgets[1].allows(now, estimate):
		return OverDailyBudget, true
	}
	return 0, false
}
