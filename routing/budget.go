package routing

import "time"

// budget is the fallback spend of one UTC hour or day.
type budget struct {
	period     time.Duration
	limit      float64
	from, till Time
	used       float64
}

// moneySlack keeps rounding from refusing an estimate that meets a limit exactly.
const moneySlack = 1 + 1e-9

func (b *budget) allows(now Time, estimate float64) bool {
	if now >= b.till {
		b.from = now - now%Time(b.period)
		b.till, b.used = b.from.Add(b.period), 0
	}
	// A free attempt is allowed even after bills above their estimates have overdrawn the budget.
	return estimate == 0 || b.used+estimate <= b.limit*moneySlack
}

// charge adds to the period in which an attempt started, unless that period is over.
func (b *budget) charge(started Time, usd float64) {
	if started >= b.from {
		b.used += usd
	}
}
