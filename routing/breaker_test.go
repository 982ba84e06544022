package routing_test

import (
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/rehearsal"
	"github.com/hindcast/hindcast/internal/routingtest"
	"github.com/hindcast/hindcast/routing"
)

// plainBreaker follows the documented rules word for word, and keeps every result.
type plainBreaker struct {
	routing.Breaker
	state           routing.BreakerState
	changed         routing.Time
	results         []plainResult
	probes, answers int
}

type plainResult struct {
	at     routing.Time
	failed bool
}

func (b *plainBreaker) become(state routing.BreakerState, now routing.Time) {
	b.state, b.changed, b.results, b.probes, b.answers = state, now, nil, 0, 0
}

func (b *plainBreaker) admit(now routing.Time) bool {
	if over := b.changed.Add(b.OpenFor); b.state == routing.Open && now >= over {
		b.become(routing.HalfOpen, over)
	}
	if b.state == routing.HalfOpen && b.probes < *b.Probes {
		b.probes++
		return true
	}
	return b.state == routing.Closed
}

func (b *plainBreaker) record(start, now routing.Time, class routing.Class) {
	failed, accepted := b.On().Has(class), class == routing.Accepted
	switch {
	case start < b.changed:
	case b.state == routing.HalfOpen && failed:
		b.become(routing.Open, now)
	case b.state == routing.HalfOpen && !accepted:
		b.probes--
	case b.state == routing.HalfOpen:
		if b.answers++; b.answers == *b.Probes {
			b.become(routing.Closed, now)
		}
	case failed || accepted:
		if b.results = append(b.results, plainResult{now, failed}); failed && b.trips(now) {
			b.become(routing.Open, now)
		}
	}
}

func (b *plainBreaker) trips(now routing.Time) bool {
	width := routing.Time(b.Window / 10)
	var samples, failures, run int
	for _, r := range b.results {
		if run++; !r.failed {
			run = 0
		}
		if now/width-r.at/width < 10 {
			if samples++; r.failed {
				failures++
			}
		}
	}
	return b.ConsecutiveFailures > 0 && run >= b.ConsecutiveFailures ||
		b.FailureRate > 0 && samples >= *b.MinSamples && float64(failures) >= b.FailureRate*float64(samples)
}

func TestBreakerAgreesWithAPlainOne(t *testing.T) {
	refused := 0
	for seed := range seeds {
		dice := routingtest.New(seed)
		plain := &plainBreaker{Breaker: dice.Breaker()}
		p := &routing.Policy{
			Routes:    []routing.Route{{Name: "main", Breakers: []routing.Breaker{plain.Breaker}}},
			Workloads: []routing.Workload{{Chain: []routing.Step{{Route: "main"}}}},
		}
		rehearsal.Stage{
			Engine: mustEngine(t, p, dice),
			Ended:  func(_ *rehearsal.Request, c *rehearsal.Call) { plain.record(c.Start, c.End, c.Class) },
			Decided: func(r *rehearsal.Request, now routing.Time, d routing.Decision) {
				if now != r.Arrival {
					return
				}
				if admitted := plain.admit(now); admitted != (d.Action == routing.Call) {
					t.Fatalf("seed %d, request %d: admitted is %t, but the engine says %s\n%s", seed, r.ID, admitted, d.Reason, p.YAML())
				} else if !admitted {
					refused++
				}
			},
		}.Play(dice.Requests(p, midnight.Add(time.Duration(dice.Int64N(1e10))), 150, 0.5)...)
	}
	if refused < seeds {
		t.Errorf("only %d requests were refused", refused)
	}
}
