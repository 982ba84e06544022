package model

import (
	"math"

	"github.com/hindcast/hindcast/routing"
)

// quotaFit is a quota, and how it squares with some calls.
type quotaFit struct {
	QuotaTerms
	// startsSpent: the log begins while a bucket is in use, so its first 429 sets the level.
	startsSpent bool
	quotaScore
}

type quotaScore struct {
	// loss is 1 for each 429 that came with room to spare, and up to 1 for each other call that went the wrong way.
	// Without a quota it is the number of 429s.
	loss float64
	// explained counts the 429s that came when it was nearly spent, and missed those of them for which it still had room.
	explained, missed float64
	// near counts the other calls that came when it was nearly spent, and overran those of them for which it had no room.
	near, overran float64
}

// wrong counts the calls that went the wrong way, apart from 429s that have another cause.
func (s quotaScore) wrong() float64 { return s.missed + s.overran }

// beats reports whether the loss is less than another by more than chance.
func (s quotaScore) beats(other quotaScore) bool {
	return s.loss < other.loss-2*math.Sqrt(other.loss)-1
}

// slack returns how far the level of each allowance may be off: clocks differ, some calls' tokens are guessed, and logs may be samples.
func (l *quotaLog) slack(q *Quota) (slack usage) {
	const fewCalls, ofQuota, samplingSDs = 2, 0.05, 3
	_, tokens := q.metering.charge(l.input, l.output)
	for i, perCall := range [...]float64{1, max(tokens, 1)} {
		if slack[i] = 1; q.allowances[i].limited() {
			size := q.allowances[i].size
			slack[i] = max(fewCalls*perCall*(1+l.unseen), ofQuota*size, samplingSDs*math.Sqrt(l.unseen*perCall*size))
		}
	}
	return slack
}

// meet brings the quota up to a logged call.
func (q *Quota) meet(c *quotaCall) {
	q.advance(c.at)
	q.need, q.cost = q.metering.charge(float64(c.input), float64(c.output))
}

// pass charges so many calls like the logged one, if the provider charges for those.
func (q *Quota) pass(c *quotaCall, calls float64) {
	if q.metering.charges(c.class, c.ran, c.hung) {
		q.spend(calls, calls*q.cost)
	}
}

// check scores a quota, charging it for the calls that the log shows to have passed. explained, if not nil, sees the 429s that it explains.
func (l *quotaLog) check(f quotaFit, explained func(i int, q *Quota)) quotaFit {
	// Any wrong call costs least. A bucket never starts afresh, so each moves its level by a share of the error.
	const least, correction = 0.1, 0.125
	q, s := newQuota(f.QuotaTerms), quotaScore{}
	slack, unset := l.slack(q), f.startsSpent
	perSlack := usage{1 / slack[ofRequests], 1 / slack[ofTokens]}
	for i := range l.calls {
		c := &l.calls[i]
		q.meet(c)
		// room is what the tighter allowance would have left, in slacks.
		kind, room := ofRequests, (q.allowances[ofRequests].left-1)*perSlack[ofRequests]
		if tokens := (q.allowances[ofTokens].left - q.need) * perSlack[ofTokens]; tokens < room {
			kind, room = ofTokens, tokens
		}
		refused, left := c.refused(), &q.allowances[kind].left
		if refused && room >= 0 && q.inherits(c) { // which says nothing for the quota, or against it
			// A replay empties a bucket at the same moment. A window's 429s stay with the route, and come as logged.
			if explained != nil && q.window == routing.Bucket {
				explained(i, q)
			}
			continue
		}
		if refused && unset {
			*left, room, unset = 0, -1, false
		}
		if room < 1 && refused == (room >= 0) {
			s.loss += least + (1-least)*math.Sqrt(min(math.Abs(room), 1))
			if q.window == routing.Bucket {
				*left -= (correction*max(room, -1) + min(room+1, 0)) * slack[kind]
			}
		}
		switch {
		case !refused:
			if room < 1 {
				s.near, s.overran = s.near+1, s.overran+float64(index(room < 0))
			}
			q.pass(c, float64(c.weight))
		case room >= 1:
			s.loss++
		default:
			s.explained, s.missed = s.explained+1, s.missed+float64(index(room >= 0))
			if q.chargeRefused(float64(c.weight)); explained != nil {
				explained(i, q)
			}
		}
	}
	f.quotaScore = s
	return f
}

// withRefusals returns the log with only those of its 429s that the quota explains, or only the others.
func (l *quotaLog) withRefusals(f quotaFit, wantExplained bool) quotaLog {
	explained := make([]bool, len(l.calls))
	l.check(f, func(i int, _ *Quota) { explained[i] = true })
	return l.only(func(i int, c *quotaCall) bool { return !c.refused() || explained[i] == wantExplained })
}

// run offers all the calls to a quota, as a replay would, and returns how many more it refuses than the log shows.
// each, if not nil, sees that excess call by call.
func (l *quotaLog) run(t QuotaTerms, each func(c *quotaCall, excess float64)) (excess float64) {
	q := newQuota(t)
	for i := range l.calls {
		c := l.calls[i]
		if q.meet(&c); q.inherits(&c) {
			continue
		}
		weight, tokens := float64(c.weight), q.allowances[ofTokens].left-q.need
		passed := 0.0
		if tokens >= 0 {
			passed = max(min(weight, math.Floor(q.allowances[ofRequests].left), 1+math.Floor(tokens/max(q.cost, 1))), 0)
		}
		more := weight - passed
		if c.refused() {
			more, c.ran = -passed, true
		}
		q.pass(&c, passed)
		q.chargeRefused(weight - passed)
		if excess += more; each != nil {
			each(&l.calls[i], more)
		}
	}
	return excess
}
