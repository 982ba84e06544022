package scenario

import (
	"math/rand/v2"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// Providers returns one of the source's histories with the faults in it.
func (s *Scenario) Providers(seed uint64, replication int) model.Providers {
	return &providers{Providers: s.source.Providers(seed, replication), scenario: s, key: rand.NewPCG(seed, uint64(replication)).Uint64()}
}

type providers struct {
	model.Providers
	scenario *Scenario
	key      uint64
}

// Answer lets the source answer, and then spoils the answer. The source's own
// reply still sets what an abandoned or rejected call is billed.
func (p *providers) Answer(c *model.Call, reply *model.Reply) {
	p.Providers.Answer(c, reply)
	for _, i := range p.scenario.byRoute[c.Route] {
		if s := &p.scenario.Spells[i]; s.Covers(c.At) {
			s.slow(reply)
			if p.strikes(i, c) {
				s.strike(reply)
			}
		}
	}
}

func (p *providers) strikes(spell int, c *model.Call) bool {
	s, nth := &p.scenario.Spells[spell], c.Nth
	if s.effect.byRequest {
		nth = 0
	}
	var random rand.PCG
	random.Seed(p.key+uint64(spell)<<32+uint64(c.Route), uint64(c.Request)<<16|uint64(nth))
	random.Uint64() // neighbouring seeds part ways after one step
	return float64(random.Uint64()>>11)/(1<<53) < s.Share
}

func (s *Spell) slow(reply *model.Reply) {
	if s.Slowdown == 1 || !reply.Class.Answered() {
		return
	}
	stretch := func(d time.Duration) time.Duration {
		return time.Duration(min(float64(d)*s.Slowdown, float64(model.Hang)))
	}
	reply.Latency, reply.TTFT = stretch(reply.Latency), stretch(reply.TTFT)
	reply.ReplayedUpTo, reply.InferredUpTo = -1, stretch(max(reply.ReplayedUpTo, reply.InferredUpTo))
}

// strike makes the reply fail. A fault is given, not guessed, so it never counts as extrapolation.
func (s *Spell) strike(reply *model.Reply) {
	class := s.effect.class
	if class.Answered() {
		if reply.Class == routing.Accepted {
			reply.Class, reply.ReplayedUpTo, reply.InferredUpTo = class, -1, max(reply.ReplayedUpTo, reply.InferredUpTo)
		}
		return
	}
	*reply = model.Reply{Class: class, Latency: s.FailAfter, AbandonedUSD: reply.AbandonedUSD, ReplayedUpTo: -1, InferredUpTo: model.Hang}
	switch s.Kind {
	case Hang:
		reply.Latency = model.Hang
	case RateLimit:
		reply.HasRetryAfter, reply.RetryAfter = true, s.RetryAfter
	default:
	}
}
