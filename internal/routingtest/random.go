// Package routingtest draws policies and traffic for property tests.
package routingtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/hindcast/hindcast/internal/rehearsal"
	"github.com/hindcast/hindcast/routing"
)

// Dice is a seeded source of policies, requests and an engine's luck.
type Dice struct{ *rand.Rand }

// New returns the dice of a seed.
func New(seed int) Dice { return Dice{rand.New(rand.NewPCG(uint64(seed), 0))} }

// Jitter implements [routing.Luck].
func (d Dice) Jitter(*routing.Request) float64 { return d.Float64() }

// Pick implements [routing.Luck].
func (d Dice) Pick(*routing.Request, int, int) float64 { return d.Float64() }

func (d Dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d Dice) upTo(most time.Duration) time.Duration {
	return time.Duration(1+d.Int64N(most.Milliseconds())) * time.Millisecond
}

// sometimes returns a value one time in n, and otherwise leaves the key out.
func sometimes[T any](d Dice, n int, value T) (absent T) {
	if d.oneIn(n) {
		return value
	}
	return absent
}

func (d Dice) failure() routing.Class {
	return routing.Transport + routing.Class(d.IntN(int(routing.Refusal)))
}

func (d Dice) classes() []routing.Class {
	var set routing.ClassSet
	for range d.IntN(8) {
		set |= routing.SetOf(d.failure())
	}
	return sometimes(d, 2, set.List())
}

// Policy returns a valid policy, in which any key of the engine may be present.
func (d Dice) Policy() *routing.Policy {
	p := &routing.Policy{Version: routing.PolicyVersion, Replicas: sometimes(d, 4, 2)}
	for i := range 2 + d.IntN(3) {
		r := routing.Route{
			Name: fmt.Sprint("r", i), Provider: "openai", Model: fmt.Sprint("m", i), Region: sometimes(d, 6, "abroad"),
			Price: routing.Price{Input: new(float64(d.IntN(5))), Output: new(float64(d.IntN(5))), Abandoned: routing.Billing(d.IntN(3))},
		}
		for range d.IntN(3) {
			r.Breakers = append(r.Breakers, d.Breaker())
		}
		p.Routes = append(p.Routes, r)
	}
	for i := range 1 + d.IntN(2) {
		p.Workloads = append(p.Workloads, d.workload(fmt.Sprint("w", i), p.Routes))
	}
	if err := p.Check(); err != nil {
		panic(err)
	}
	return p
}

// Breaker returns a breaker that goes by rate, by a run of failures, or by both.
func (d Dice) Breaker() routing.Breaker {
	b := routing.Breaker{
		Classes: d.classes(), ConsecutiveFailures: sometimes(d, 2, 1+d.IntN(5)),
		MinSamples: new(d.IntN(8)), Window: d.upTo(20 * time.Second), OpenFor: d.upTo(5 * time.Second), Probes: new(1 + d.IntN(3)),
	}
	if b.ConsecutiveFailures == 0 || d.oneIn(2) {
		b.FailureRate = float64(1+d.IntN(4)) / 4
	}
	return b
}

func (d Dice) workload(name string, routes []routing.Route) routing.Workload {
	w := routing.Workload{
		Name: name, MaxAttempts: sometimes(d, 2, 1+d.IntN(5)), Retry: d.retry(),
		Contract: routing.Contract{
			Deadline: sometimes(d, 2, time.Second+d.upTo(8*time.Second)), Reserve: sometimes(d, 2, d.upTo(time.Second)),
			MaxCostUSD: sometimes(d, 4, new(d.Float64()/50)), Disallowed: sometimes(d, 2, []string{"abroad"}), SideEffectFree: true,
		},
		Fallback: routing.FallbackRule{
			Classes: d.classes(), MaxPriceMultiple: sometimes(d, 4, new(3*d.Float64())),
			HourlyBudgetUSD: sometimes(d, 4, new(d.Float64()/10)), DailyBudgetUSD: sometimes(d, 4, new(d.Float64()/5)),
		},
		Hedge: sometimes(d, 3, &routing.HedgeRule{After: new(d.upTo(2 * time.Second))}),
	}
	for i := range 1 + d.IntN(4) {
		s := routing.Step{
			Route: routes[d.IntN(len(routes))].Name, Timeout: d.upTo(4 * time.Second), FirstTokenTimeout: sometimes(d, 4, d.upTo(time.Second)),
			Retries: d.IntN(3), RetriesByClass: sometimes(d, 6, map[routing.Class]int{d.failure(): d.IntN(4)}),
			MinBudget: sometimes(d, 3, d.upTo(3*time.Second)), Retry: sometimes(d, 5, new(d.retry())),
			OnlyOn: sometimes(d, 6, d.classes()), Standby: d.oneIn(8),
		}
		if i == 0 {
			s.OnlyOn, s.Standby = nil, false
		}
		if d.oneIn(4) {
			s.Route, s.Sticky = "", d.oneIn(2)
			s.Routes = []routing.Member{{Route: routes[0].Name, Weight: float64(d.IntN(3))}, {Route: routes[1].Name, Weight: 1}}
		}
		if d.oneIn(8) {
			s.Timeout = 0
		}
		w.Chain = append(w.Chain, s)
	}
	return w
}

func (d Dice) retry() routing.RetryRule {
	return routing.RetryRule{
		Classes: d.classes(), Base: sometimes(d, 2, new(d.upTo(time.Second))), Cap: sometimes(d, 2, new(d.upTo(2*time.Second))),
		Budget: sometimes(d, 3, new(d.upTo(3*time.Second))), Spread: sometimes(d, 4, new(0.2)), Extra: sometimes(d, 4, d.upTo(time.Second)),
		MaxRetryAfter: sometimes(d, 4, new(d.upTo(2*time.Second))), WaitAfterLast: d.oneIn(4), SkipWhenOpen: d.oneIn(4),
	}
}

// InputTokens is the size of every request that [Dice.Requests] draws.
const InputTokens = 1000

// Requests returns overlapping requests from a start on, of whose calls the given share fail.
// A request's replies depend on nothing but its own attempts, and each answer costs its estimate.
func (d Dice) Requests(p *routing.Policy, start routing.Time, n int, failing float64) []*rehearsal.Request {
	var requests []*rehearsal.Request
	for id := range n {
		// The odd nanoseconds keep events from falling on the same instant.
		start = start.Add(time.Duration(d.Int64N(int64(400 * time.Millisecond))))
		r, seed := &rehearsal.Request{Arrival: start}, d.Uint64()
		r.ID, r.Workload, r.Replica = id, d.IntN(len(p.Workloads)), d.IntN(max(p.Replicas, 1))
		r.InputTokens, r.Stream, r.Deadline = InputTokens, d.oneIn(4), sometimes(d, 8, d.upTo(5*time.Second))
		r.Reply = func(a *routing.Running) rehearsal.Reply {
			return Dice{rand.New(rand.NewPCG(seed, uint64(a.Number)))}.reply(failing)
		}
		requests = append(requests, r)
	}
	return requests
}

func (d Dice) reply(failing float64) rehearsal.Reply {
	reply := rehearsal.Reply{After: 2 + time.Duration(d.ExpFloat64()*float64(time.Second))}
	if d.Float64() < failing {
		if reply.Class = routing.Overload; d.oneIn(2) {
			reply.Class = d.failure()
		}
		reply.HasRetryAfter, reply.RetryAfter = d.oneIn(5), d.upTo(3*time.Second)
	}
	if reply.Class.Answered() {
		reply.CostUSD = math.NaN()
	}
	if reply.Class.Answered() || d.oneIn(4) {
		reply.FirstToken = reply.After / 2
	}
	return reply
}
