package model

import (
	"math"
	"slices"

	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// fitQuotas sets aside the 429s that a stated or inferred quota explains. A replay
// works those out afresh, since they depend on the load. Other 429s are route state.
func (m *Model) fitQuotas(o Options) {
	for i, r := range m.routes {
		shares := func(other *route) bool {
			return other == r || r.limits.Pool != "" && other.limits.Pool == r.limits.Pool
		}
		if slices.ContainsFunc(m.routes[:i], shares) {
			continue
		}
		calls := slices.Clip(r.calls)
		for _, other := range m.routes[i+1:] {
			if shares(other) {
				calls = mergeCalls(slices.Clip(calls), other.calls)
			}
		}
		terms, fitted := o.quotas[r.name]
		if !fitted {
			terms = m.fitQuota(r, calls)
		}
		for _, other := range m.routes[i:] {
			if !shares(other) {
				continue
			}
			if other.limits.Unconfirmed { // the fit has kept those that it believes
				other.limits = QuotaTerms{Limits: other.limits}.withoutRate(ofRequests).withoutRate(ofTokens).Limits
			}
			other.limits, other.metering = other.limits.Or(terms.Limits), terms.Metering
		}
	}
	for _, r := range m.routes {
		if _, fitted := o.quotas[r.name]; !fitted {
			r.metering.outranCaps = m.outranCaps(r, o)
		}
		m.setAsideRefusals(r)
	}
}

// A quota may refuse one call more than the log did for so many that it explains, and still be the right one.
const refusalsPerExcess = 10

// fitQuota fits the quota that a route's calls share, and marks the 429s that it explains.
func (m *Model) fitQuota(r *route, calls []call) QuotaTerms {
	f := quotaFit{QuotaTerms: QuotaTerms{Limits: r.limits}}
	if len(calls) == 0 && !f.Unconfirmed || !f.Stated() && len(m.refusalsIn(calls)) < fewRefusals {
		return f.QuotaTerms
	}
	l := m.quotaLogOf(calls)
	stated, usual := f.QuotaTerms, routing.Bucket
	if stated.Unconfirmed {
		stated, usual = l.vetClaims(r.limits)
		f.Limits = stated.Or(routing.Limits{Window: usual})
	}
	if l.refusals > 0 {
		f = m.findQuota(r, stated.Limits, usual, &l)
	}
	f.claims = stated.claimsAfter(f.QuotaTerms, r.loggedLimits)
	m.sayDisproved(r.name, r.limits, f.claims)
	if !f.Stated() {
		return f.QuotaTerms
	}
	if r.loggedLimits.Stated() || f.Unconfirmed || f.explained >= fewRefusals {
		f = l.checkOutages(f)
	}
	var hints hintTally
	var ranOut [2]int
	var emptied []emptying
	f = l.check(f, func(i int, q *Quota) {
		m.notes[l.calls[i].attempt].refused = true
		if c := &l.calls[i]; c.opensRun && q.window == routing.Bucket {
			emptied = append(emptied, emptying{c.at, q.tighter()})
		}
		hints.add(m.trace, l.calls[i].call, q.retryAfter())
		for kind, need := range (usage{1, q.need}) {
			ranOut[kind] += index(q.allowances[kind].left < need)
		}
	})
	if f.judge(ranOut); emptied != nil {
		f.emptied = &emptied
	}
	f.hint = hints.fixed()
	if stated.Stated() && m.trace.Weight == nil {
		own := l.only(func(_ int, c *quotaCall) bool { return !c.refused() || m.notes[c.attempt].refused })
		if excess := own.run(f.QuotaTerms, nil); excess > max(f.explained/refusalsPerExcess, fewRefusals) {
			m.warnf(warning.Serious, "route %q: the log shows %.0f calls let through that its stated limits would have refused; predictions keep to the limits, so correct them if they are too low", r.name, excess)
		}
	}
	if f.tokenWeights != (tokenWeights{}) {
		m.foundf("route %q: its quota seems to count a call's tokens as %s, and predictions do the same", r.name, f.formula())
	}
	return f.QuotaTerms
}

// findQuota completes the route's stated quota, and infers one where that leaves 429s unexplained.
// Inference does not look at the stated rates, so stating them cannot lead it astray.
func (m *Model) findQuota(r *route, limits routing.Limits, usual routing.Window, l *quotaLog) quotaFit {
	s, stated := m.newQuotaSearch(l, limits, usual), quotaFit{QuotaTerms: QuotaTerms{Limits: limits}}
	if stated.Stated() {
		if stated = s.complete(); s.close(stated) || l.refusals < fewRefusals {
			return stated
		}
	}
	free := s
	free.stated.RequestsPerMinute, free.stated.Burst, free.stated.TokensPerMinute = nil, nil, nil
	if free.stated.Unconfirmed, free.usual = false, routing.Bucket; limits.Burst != nil {
		free.stated.Window = routing.Bucket
	}
	found, ok := l.vouch(free.infer(), m.trace.Attempts)
	if found = s.score(found); !ok || stated.Stated() && !found.beats(stated.quotaScore) {
		return stated
	}
	if !stated.Stated() {
		m.foundf("route %q: its 429s fit a quota that no policy states, and predictions keep to it%s", r.name, m.offerQuota(found.QuotaTerms))
		return found
	}
	return m.reconcile(r, &s, stated, found)
}

// reconcile chooses between a stated quota and an inferred one that fits better.
func (m *Model) reconcile(r *route, s *quotaSearch, stated, found quotaFit) quotaFit {
	// A claim of which others would have to use most is likelier to be a weight.
	const nearRate, mostShared = 0.03, 0.5
	both, agrees, short := found, true, usage{}
	if both.Limits = s.stated.Or(found.Limits); s.stated.Burst == nil && found.Burst != nil {
		both.Burst = found.Burst
	}
	for kind := range short {
		if rate := found.rate(kind); rate != nil {
			share := *rate / *both.rate(kind)
			short[kind], agrees = max(1-share, 0), agrees && math.Abs(1-share) <= nearRate
		}
	}
	tuned := s.score(both)
	if tuned.perCall > 0 && s.stated.TokensPerMinute != nil {
		tuned = s.tuneReserve(tuned)
	}
	// Near the stated rate, the inferred one must halve the loss to be believed.
	if tuned = s.fitRules(tuned); !found.beats(tuned.quotaScore) || agrees && tuned.loss < 2*found.loss {
		if !sameRate(tuned.RequestsPerMinute, s.stated.RequestsPerMinute) || !sameRate(tuned.TokensPerMinute, s.stated.TokensPerMinute) {
			m.foundf("route %q: its 429s fit a further quota that no policy states, and predictions keep to it%s", r.name, m.offerQuota(tuned.QuotaTerms))
		}
		return tuned
	}
	// A candidate's limits are a supposition. Only the logged policy says what the provider had granted.
	both.withheld = short
	shared := short != (usage{}) && (!s.stated.Unconfirmed || max(short[ofRequests], short[ofTokens]) < mostShared)
	if both = s.score(both); r.loggedLimits.Stated() && shared && both.beats(stated.quotaScore) {
		m.warnf(warning.Caution, "route %q: its 429s start at %.0f%% of its stated limits, as if other clients share them, and predictions leave it that share; the log fits %s",
			r.name, 100*(1-max(short[ofRequests], short[ofTokens])), m.spellQuota(found.QuotaTerms))
		return both
	}
	if s.stated.Unconfirmed {
		found = s.withClaims(found)
		if found.RequestsPerMinute != nil && !sameRate(found.RequestsPerMinute, s.stated.RequestsPerMinute) ||
			found.TokensPerMinute != nil && !sameRate(found.TokensPerMinute, s.stated.TokensPerMinute) {
			m.foundf("route %q: its 429s fit another quota than the stated one, and predictions for the logged policy keep to that: %s", r.name, m.spellQuota(found.QuotaTerms))
		}
		return found
	}
	m.warnf(warning.Serious, "route %q: predictions keep to its stated limits, but its 429s fit other ones better: %s", r.name, m.spellQuota(found.QuotaTerms))
	if stated.TokensPerMinute == nil && found.TokensPerMinute != nil || stated.RequestsPerMinute == nil && found.RequestsPerMinute != nil {
		// A wrong rate of one kind is no reason to overlook a quota of the other.
		both.withheld = usage{}
		return s.score(both)
	}
	return stated
}
