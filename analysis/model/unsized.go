package model

import (
	"math"
	"slices"
)

// sizeByCost lets cost stand in for length in a log that bills its answers but does not count their tokens.
// Slow answers are dear ones, so at a route's mean cost a hedge or a timeout would look far too cheap.
// The lengths are in made-up units, which no price applies to. The caller's trace is left as it was.
func (m *Model) sizeByCost() {
	if slices.ContainsFunc(m.trace.Attempts, Attempt.measured) {
		return
	}
	billed := func(a Attempt) bool { return a.Class.Answered() && a.CostUSD > 0 }
	if m.byCost = slices.ContainsFunc(m.trace.Attempts, billed); !m.byCost {
		return
	}
	t, costs := *m.trace, make([]moments, len(m.routes))
	m.trace, t.Attempts = &t, slices.Clone(t.Attempts)
	for _, a := range t.Attempts {
		if billed(a) {
			costs[a.Route].add(math.Log(float64(a.CostUSD)))
		}
	}
	const typical = 1000
	for i, a := range t.Attempts {
		if billed(a) {
			t.Attempts[i].OutputTokens = typical * a.CostUSD / float32(math.Exp(costs[a.Route].mean()))
		}
	}
	for _, r := range m.routes {
		r.rates.Output, r.bill.byCost = math.NaN(), true
	}
}

// outputTokens returns the mean length of a workload's answers, as token quotas count it, or 0 when unknown.
func (m *Model) outputTokens(workload int) float64 {
	if m.byCost {
		return 0
	}
	return orZero(m.workloads[workload].output)
}
