package model

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// promptCaches is what the log shows of its routes' prompt caches.
type promptCaches struct {
	// cached, by attempt, is as logged, or else what such a call would have found.
	cached []float32
	// held, by attempt, is what the route's cache then held of its session. It is nil when no cache is followed.
	held     []float32
	sessions int
}

// cacheUse is one logged answer's use of the cache.
type cacheUse struct {
	call
	input, cached, written float64
	// before is the length of its session's last prompt on the route, and gap the time since. Both are 0 without one.
	before float64
	gap    time.Duration
}

// fitCaches learns each route's cache, if the log counts cached tokens at all.
func (m *Model) fitCaches() {
	t, used := m.trace, func(n float32) bool { return n > 0 }
	if !slices.ContainsFunc(t.CachedTokens, used) && !slices.ContainsFunc(t.CacheWriteTokens, used) {
		return
	}
	m.caches = &promptCaches{cached: make([]float32, len(t.Attempts))}
	// A sample of the requests, or of the time, does not show when a session was last seen.
	if t.Session != nil && t.Weight == nil && t.Stretches == nil {
		m.caches.sessions = int(slices.Max(t.Session)) + 1
	}
	order := slices.Clone(m.routes)
	slices.SortStableFunc(order, func(a, b *route) int { return cmp.Compare(b.answers, a.answers) })
	var state Caches
	state.Reset(m.caches.sessions)
	byWorkload := make([]cacheSums, len(m.workloads))
	sums := make([][]cacheSums, len(m.routes))
	followed := false
	for _, r := range order {
		uses := m.cacheUsesOf(r, &state)
		ttl, shown := fitLifetime(uses)
		switch {
		case r.cacheTTL > 0:
		case shown:
			r.cacheTTL, r.inferredTTL = ttl, ttl > 0 && ttl != r.supposedTTL
		default:
			r.cacheTTL = cmp.Or(r.supposedTTL, order[0].cacheTTL)
		}
		followed = followed || ttl > 0
		sums[r.index] = make([]cacheSums, len(m.workloads))
		for _, u := range uses {
			w := m.workloadFor(u.request)
			sums[r.index][w].add(u, r.cacheTTL, m.fellBack(u.call))
			if r.cacheTTL > 0 || m.caches.sessions == 0 || r.index == m.workloads[w].main || m.fellBack(u.call) {
				byWorkload[w].add(u, r.cacheTTL, m.fellBack(u.call))
			}
		}
	}
	// Some logs give each request a session of its own, and some caches hold only what all sessions share.
	if !followed {
		m.caches.sessions = 0
	}
	for _, r := range m.routes {
		if !followed {
			r.cacheTTL = 0
		}
		for w := range m.workloads {
			r.cacheLaws = append(r.cacheLaws, sums[r.index][w].law(byWorkload[w].law(cacheLaw{})))
		}
	}
	state.Reset(m.caches.sessions)
	for _, r := range order {
		m.fillCached(r, &state)
		m.fitCachedTime(r, order[0])
	}
}

// fellBack reports whether a request had tried another route before a call.
func (m *Model) fellBack(c call) bool {
	return m.trace.Attempts[m.trace.Requests[c.request].First].Route != m.trace.Attempts[c.attempt].Route
}

func (m *Model) sessionOf(request uint32) uint32 {
	if m.caches == nil || m.caches.sessions == 0 {
		return NoSession
	}
	return m.trace.Session[request]
}

// readPrompt reports whether the provider surely read the attempt's prompt. One that timed out may have hung before that.
func (a Attempt) readPrompt() bool { return a.ran() && a.Class != routing.Timeout }

// cacheUsesOf lists some of a route's answers. state must hold nothing of the route.
func (m *Model) cacheUsesOf(r *route, state *Caches) (uses []cacheUse) {
	const most = 100_000
	t := m.trace
	for _, c := range r.calls {
		a, session := &t.Attempts[c.attempt], m.sessionOf(c.request)
		u := cacheUse{call: c, input: orZero(m.inputOf(c.request)), cached: tokensAt(t.CachedTokens, c.attempt), written: tokensAt(t.CacheWriteTokens, c.attempt)}
		if session != NoSession && a.readPrompt() {
			// With no lifetime added, an entry's end is when it was stored.
			if e := state.find(session, r.index); e != nil {
				u.before, u.gap = float64(e.tokens), c.at.Sub(e.until)
			}
			state.Store(session, r.index, float32(u.input), c.at)
		}
		if a.Class.Answered() && u.input > 0 && pick(mix(uint64(c.attempt)), len(r.calls)) < most {
			uses = append(uses, u)
		}
	}
	return uses
}

func tokensAt(column []float32, attempt uint32) float64 {
	if column == nil {
		return 0
	}
	return orZero(float64(column[attempt]))
}

// fitLifetime finds the gap past which a session's prompt is no longer cached. It is 0 if the session makes no difference.
// shown is false where too few sessions came back to tell.
func fitLifetime(uses []cacheUse) (ttl time.Duration, shown bool) {
	const fewest, sure, usual = 10, 8, 5 * time.Minute // returns; log-likelihood; the commonest lifetime
	var firsts []float64
	for _, u := range uses {
		if u.before == 0 {
			firsts = append(firsts, u.cached)
		}
	}
	// All sessions may share a prefix, which says nothing of their own.
	const clearly = 1.25
	shared := median(firsts, 0)
	returns := slices.DeleteFunc(slices.Clone(uses), func(u cacheUse) bool { return min(u.before, u.input) <= clearly*shared })
	if len(returns) < fewest {
		return 0, false
	}
	slices.SortFunc(returns, func(a, b cacheUse) int { return cmp.Compare(a.gap, b.gap) })
	warm := func(u cacheUse) float64 { return float64(index(u.cached > (shared+min(u.before, u.input))/2)) }
	fitOf := func(hits, n float64) float64 { return xLogShare(hits, n) + xLogShare(n-hits, n) }
	var hits, allHits float64
	for _, u := range returns {
		allHits += warm(u)
	}
	n := float64(len(returns))
	best, bestHits, bestFit := len(returns), allHits, fitOf(allHits, n)+sure
	for i, u := range returns[:len(returns)-1] {
		hits += warm(u)
		within := float64(i + 1)
		if fit := fitOf(hits, within) + fitOf(allHits-hits, n-within); fit > bestFit && hits/within > allHits/n {
			best, bestHits, bestFit = i+1, hits, fit
		}
	}
	const seldom = 0.2
	switch longest := returns[best-1].gap; {
	case bestHits < seldom*float64(best):
		return 0, true
	case best == len(returns):
		return max(roundBetween(longest, 2*longest), usual), true
	default:
		return roundBetween(longest, returns[best].gap), true
	}
}

// roundBetween returns the roundest time from low up to high.
func roundBetween(low, high time.Duration) time.Duration {
	for _, step := range []time.Duration{time.Hour, 5 * time.Minute, time.Minute, 10 * time.Second, time.Second} {
		if round := (low + step - 1).Truncate(step); round < high && round > 0 {
			return round
		}
	}
	return max(low, time.Millisecond)
}

// fillCached notes what each of a route's calls found in its cache.
func (m *Model) fillCached(r *route, state *Caches) {
	if r.cacheTTL > 0 && m.caches.held == nil && m.caches.sessions > 0 {
		m.caches.held = make([]float32, len(m.trace.Attempts))
	}
	for _, c := range r.calls {
		a, session := &m.trace.Attempts[c.attempt], m.sessionOf(c.request)
		asked := Call{At: c.at, Previous: routing.Skipped, Fallback: m.fellBack(c), HasHeld: r.cacheTTL > 0 && session != NoSession}
		if asked.HasHeld {
			asked.Held = state.Held(session, r.index, c.at)
			if m.caches.held[c.attempt] = asked.Held; a.readPrompt() {
				state.Store(session, r.index, float32(orZero(m.inputOf(c.request))), c.at.Add(r.cacheTTL))
			}
		}
		cached := tokensAt(m.trace.CachedTokens, c.attempt)
		if !a.Class.Answered() {
			cached, _ = m.cachedFor(c.request, r, &asked)
		}
		m.caches.cached[c.attempt] = float32(cached)
	}
}

// fitCachedTime finds how long a cached token takes to read, as a share of a fresh one's time. A route that does not show that follows like.
func (m *Model) fitCachedTime(r, like *route) {
	const usual, some, fewest, sure = 0.1, 1500, 200, 3
	if r.cachedTime = like.cachedTime; r == like {
		r.cachedTime = usual
	}
	var calls []call
	for _, c := range thin(r.calls, some) {
		if m.trace.Attempts[c.attempt].Class.Answered() {
			calls = append(calls, c)
		}
	}
	if len(calls) < fewest || !slices.ContainsFunc(calls, func(c call) bool { return m.caches.cached[c.attempt] > 0 }) {
		return
	}
	samples := make([]sample, len(calls))
	fitWith := func(share float64) float64 {
		r.cachedTime = share
		for i, c := range calls {
			samples[i] = m.sampleOf(c)
		}
		return -float64(len(samples)) * math.Log(fitScale(samples, nil).sd)
	}
	best := r.cachedTime
	bestFit := fitWith(best) + sure
	for _, share := range []float64{0, 0.05, 0.1, 0.2, 0.5, 1} {
		if fit := fitWith(share); fit > bestFit {
			best, bestFit = share, fit
		}
	}
	r.cachedTime = best
}
