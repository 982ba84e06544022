package routing

import "time"

// Backoff computes the waits of a RetryRule.
type Backoff struct {
	base, cap, floor, extra, maxHint time.Duration
	// The wait is its ceiling times a factor between low and high.
	low, high float64
}

// Backoff resolves the rule's defaults.
func (r RetryRule) Backoff() Backoff {
	b := Backoff{
		base: Or(r.Base, DefaultBase), cap: Or(r.Cap, DefaultCap), floor: r.Floor, extra: r.Extra,
		maxHint: Or(r.MaxRetryAfter, forever), high: 1,
	}
	if r.Spread != nil {
		b.low, b.high = 1-*r.Spread, 1+*r.Spread
	}
	if b.maxHint == 0 {
		b.maxHint = -1 // a hint of zero is ignored too
	}
	return b
}

// Obeys reports whether the wait after a failure is the provider's hint.
func (b *Backoff) Obeys(failure Result) bool {
	return failure.HasRetryAfter && failure.RetryAfter <= b.maxHint
}

// Wait returns the wait after a step's i-th failure, counted from 0. It grows
// with u: 0 gives the shortest wait, 1 the longest. With base 100ms and cap 2s
// the longest waits are 100ms, 200ms, 400ms … 2s, and the shortest are 0.
func (b *Backoff) Wait(i int, failure Result, u float64) time.Duration {
	extra := time.Duration(u * float64(b.extra))
	if b.Obeys(failure) {
		return max(failure.RetryAfter, 0) + extra
	}
	ceiling := b.cap
	if b.base <= b.cap>>i { // compared this way round, the doubling cannot overflow
		ceiling = min(b.cap, max(b.floor, b.base<<i))
	}
	return min(b.cap, time.Duration(float64(ceiling)*(b.low+u*(b.high-b.low)))) + extra
}
