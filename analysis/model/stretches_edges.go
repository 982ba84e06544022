package model

import (
	"math"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// A stretch begins in the midst of traffic that was not read. This file keeps that from passing for something that happened.

// sinceStart returns how long before a moment its stretch began, and that one's index in Read.
func (s *Stretches) sinceStart(at routing.Time) (time.Duration, int) {
	i := s.Read.next(at)
	if i == len(s.Read) || at < s.Read[i].From {
		return routing.MaxDuration, -1 // a retry after its stretch has ended
	}
	return at.Sub(s.Read[i].From), i
}

// failsEarly reports whether a request's first call failed before its stretch had many answers to show. Failures
// come back sooner than answers, so a breaker that heard of these would open at the start of every busy stretch.
// A 429 is kept, since its retries are load that the counted time meets.
func (t *Trace) failsEarly(request int) bool {
	const part = 3 // of the warm-up
	attempts := t.AttemptsOf(request)
	if !t.WarmsUp(request) || len(attempts) == 0 || attempts[0].Class.Answered() || attempts[0].Class == routing.RateLimit {
		return false
	}
	since, _ := t.Stretches.sinceStart(t.Requests[request].Arrival)
	return since+Duration(float32(orZero(float64(attempts[0].LatencyMS)))) < t.Stretches.WarmUp/part
}

// markInherited marks the 429s that the load before a stretch may have caused: the runs of them in its first minute.
func (l *quotaLog) markInherited(s *Stretches) {
	const near, run = 20, 3 // calls, and 429s among them
	last := -1
	for i := 0; s != nil && i < len(l.calls); i++ {
		if c := &l.calls[i]; c.refused() {
			refusals := 0
			for j := i; j < min(i+near, len(l.calls)); j++ {
				refusals += index(l.calls[j].refused())
			}
			if since, stretch := s.sinceStart(c.at); refusals >= run && since < time.Minute {
				c.opensRun, c.early, last = stretch != last, true, stretch
			}
		}
	}
}

// inherits reports whether the load before a stretch explains a 429 for which the quota seems to have room. A bucket is then emptied.
func (q *Quota) inherits(c *quotaCall) bool {
	if !c.early || q.window != routing.Bucket {
		return c.early
	}
	// One that holds more than a minute's worth could be of any size, if it were emptied for nothing.
	a := &q.allowances[q.tighter()]
	if !c.opensRun || a.size > math.Ceil(a.perNano*float64(time.Minute)) {
		return false
	}
	a.left = 0
	return true
}

// tighter returns the kind of allowance that has the smaller share left.
func (q *Quota) tighter() int {
	requests, tokens := &q.allowances[ofRequests], &q.allowances[ofTokens]
	if !requests.limited() || tokens.limited() && tokens.left*requests.size < requests.left*tokens.size {
		return ofTokens
	}
	return ofRequests
}

// emptying is a moment at which one kind of allowance had nothing left.
type emptying struct {
	at   routing.Time
	kind int
}

// empty carries out the emptyings that are due.
func (q *Quota) empty(now routing.Time) {
	for ; len(q.emptyings) > 0 && q.emptyings[0].at <= now; q.emptyings = q.emptyings[1:] {
		if e := q.emptyings[0]; q.allowances[e.kind].limited() {
			a := &q.allowances[e.kind]
			a.left = -float64(e.at-q.now) * a.perNano // so that it has refilled to nothing by then
		}
	}
}

// Drain empties a bucket, as a long overload would have by now. A window has no such memory.
func (q *Quota) Drain(now routing.Time) {
	q.advance(now)
	for i := range q.allowances {
		if a := &q.allowances[i]; a.limited() && q.window == routing.Bucket {
			a.left = 0
		}
	}
}
