package price

import "math"

// Bill is one answer's tokens and what it cost.
type Bill struct {
	Usage
	USD float64
	// Model is the index in [Route.Models] of what gave the answer.
	Model int
}

// complete reports whether the bill has both its tokens and its cost.
func (b *Bill) complete() bool { return b.Input > 0 && !math.IsNaN(b.Output+b.USD) }

// Check holds a tariff against logged costs.
type Check struct {
	// Logged and Priced are what the bills came to in the log, and at the tariff.
	Logged, Priced float64
	// missed adds up each bill's error. unconfirmed does so only for the sorts of call that the tariff hardly ever gets exactly right.
	missed, unconfirmed float64
}

const (
	// A tariff explains costs when their sum is within sumTolerance, and single ones within callTolerance on average. Logs round their costs.
	sumTolerance, callTolerance = 0.01, 0.05
	// exactTolerance is how near a cost must be to have been computed at the tariff.
	exactTolerance = 0.001
	// confirmingShare of exact costs is more than chance gives when one rate has gone up and another down.
	confirmingShare = 0.2
)

// Check holds the tariff against complete bills.
func (t Tariff) Check(bills []Bill) (c Check) {
	if !t.Known() {
		return c
	}
	// A sort of call is a band and the rates in it that apply.
	type tally struct{ calls, exact, missed float64 }
	sorts := make([][1 << kinds]tally, len(t.bands))
	for i := range bills {
		b := &bills[i]
		tokens, size := b.tokens()
		used, priced := 0, t.Cost(b.Usage)
		for k, n := range tokens {
			if n > 0 {
				used |= 1 << k
			}
		}
		s, miss := &sorts[t.bandOf(size)][used], math.Abs(priced-b.USD)
		if s.calls, s.missed = s.calls+1, s.missed+miss; miss <= exactTolerance*b.USD {
			s.exact++
		}
		c.Logged, c.Priced, c.missed = c.Logged+b.USD, c.Priced+priced, c.missed+miss
	}
	for i := range sorts {
		for _, s := range sorts[i] {
			if s.exact < confirmingShare*s.calls {
				c.unconfirmed += s.missed
			}
		}
	}
	return c
}

// Agrees reports whether the tariff explains the logged costs.
func (c Check) Agrees() bool {
	return math.Abs(c.Priced-c.Logged) <= sumTolerance*c.Logged && c.missed <= callTolerance*c.Logged
}

// otherRates reports whether the log was billed at other rates. A tariff that is exact on many calls of each sort is the
// log's own even if it does not agree: the rest paid for what the log does not count, such as cache hits, tools or a batch.
func (c Check) otherRates() bool { return !c.Agrees() && c.unconfirmed > sumTolerance*c.Logged }
