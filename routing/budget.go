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

// roll starts a new period when the last one is over.
func (b *budget) roll(now Time) {
	if now >= b.till {
		b.from = now - now%Time(b.period)
		b.till, b.used = b.from.Add(b.period), 0
	}
}

func (b *budget) allows(now Time, estimate float64) bool {
	b.roll(now)
	// A free attempt is allowed even after bills above their estimates have overdrawn the budget.
	return estimate == 0 || b.used+estimate <= b.limit*moneySlack
}

// charge adds to the period in which an attempt started, unless that period is over.
func (b *budget) charge(started Time, usd float64) {
	if started >= b.from {
		b.used += usd
	}
}

// FallbackSpend returns what a workload with money limits has spent on steps after the first, in the UTC hour and day of now.
func (e *Engine) FallbackSpend(workload int, now Time) (hourUSD, dayUSD float64) {
	budgets := &e.workloads[workload].budgets
	budgets[0].roll(now)
	budgets[1].roll(now)
	return budgets[0].used, budgets[1].used
}

// RestoreFallbackSpend charges a workload's budgets for an attempt that another engine started, if that was in the current hour or day.
func (e *Engine) RestoreFallbackSpend(workload int, started, now Time, usd float64) {
	for i := range e.workloads[workload].budgets {
		b := &e.workloads[workload].budgets[i]
		if b.roll(now); started < b.till {
			b.charge(started, usd)
		}
	}
}
