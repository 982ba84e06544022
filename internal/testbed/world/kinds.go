package world

import (
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Demo names a day of three workloads on three routes, under a policy with room to improve.
const Demo = "demo"

// recipe turns an ordinary service into one kind of world.
type recipe struct {
	name string
	fill func(*plan)
}

var recipes = []recipe{
	{"calm", func(*plan) {}},
	{"outages", outages},
	{"brownouts", brownouts},
	{"hangs", hangs},
	{"together", together},
	{"blips", blips},
	{"quota", quota},
	{"unstated-quota", func(p *plan) { quota(p); p.quotaUnstated = true }},
	{"tight-timeout", tightTimeout},
	{"long-breaker", longBreaker},
	{"hedged", hedged},
	{"hard-documents", hardDocuments},
	{"two-humps", twoHumps},
	{"heavy-tail", heavyTail},
	{"sparse", sparse},
	{"shared-route", sharedRoute},
	{"sampled", sampled},
	{"streaming", streaming},
	{Demo, demo},
}

func outages(p *plan) {
	p.suffer(0, Outage, 0.035, 2*time.Minute, 20*time.Minute)
	p.suffer(0, Brownout, 0.01, 2*time.Minute, 10*time.Minute)
	p.suffer(1, Outage, 0.01, time.Minute, 10*time.Minute)
}

func brownouts(p *plan) {
	p.suffer(0, Brownout, 0.07, 4*time.Minute, 30*time.Minute)
	p.suffer(0, Slowness, 0.02, 2*time.Minute, 15*time.Minute)
	p.suffer(0, Throttle, 0.01, time.Minute, 5*time.Minute)
	p.suffer(1, Brownout, 0.03, 4*time.Minute, 20*time.Minute)
}

func hangs(p *plan) {
	p.suffer(0, Hang, 0.025, time.Minute, 10*time.Minute)
	p.suffer(0, Outage, 0.005, time.Minute, 5*time.Minute)
	p.suffer(1, Hang, 0.005, time.Minute, 5*time.Minute)
}

// together has routes that fail at the same time.
func together(p *plan) {
	p.suffer(0, Outage, 0.025, time.Minute, 8*time.Minute).spreads = p.between(0.5, 0.9)
	p.suffer(0, Brownout, 0.03, 3*time.Minute, 12*time.Minute).spreads = p.between(0.5, 0.9)
}

// blips has outages of a few seconds, which a retry can outlast.
func blips(p *plan) {
	p.suffer(0, Outage, 0.03, 2*time.Second, 8*time.Second)
	p.suffer(1, Outage, 0.01, 2*time.Second, 8*time.Second)
}

func quota(p *plan) {
	p.perSecond = p.around(4, 12)
	p.rhythm = rhythm{swing: 0.1, burstCover: p.between(0.05, 0.12), burstHeight: p.between(2.2, 4), burstLength: p.lasting(30*time.Second, 3*time.Minute)}
	p.headroom = []float64{p.between(1.2, 1.8), p.between(0.4, 0.9)}
	p.suffer(0, Outage, 0.008, time.Minute, 4*time.Minute)
}

// tightTimeout logs under a timeout that cuts one healthy attempt in twenty.
func tightTimeout(p *plan) {
	p.usualTrouble()
	p.edit = func(policy *routing.Policy) { policy.Workloads[0].Chain[0].Timeout = p.latency(0, 0, 0.95) }
}

// longBreaker logs under a breaker that stays open long after most outages have ended.
func longBreaker(p *plan) {
	p.suffer(0, Outage, 0.015, 20*time.Second, 2*time.Minute)
	p.suffer(0, Brownout, 0.015, 2*time.Minute, 8*time.Minute)
	p.suffer(1, Brownout, 0.015, 2*time.Minute, 10*time.Minute)
	breaker := oneOf(&p.dice,
		routing.Breaker{ConsecutiveFailures: 5},
		routing.Breaker{FailureRate: 0.5, MinSamples: new(10), Window: 30 * time.Second})
	breaker.OpenFor = oneOf[time.Duration](&p.dice, 2, 3, 5) * time.Minute
	p.edit = func(policy *routing.Policy) { policy.Routes[0].Breakers = []routing.Breaker{breaker} }
}

func hedged(p *plan) {
	p.usualTrouble()
	p.edit = func(policy *routing.Policy) {
		policy.Workloads[0].Hedge = &routing.HedgeRule{After: new(p.latency(0, 0, p.between(0.85, 0.96)))}
	}
}

func hardDocuments(p *plan) {
	p.workloads[0] = p.extraction()
	p.usualTrouble()
}

func twoHumps(p *plan) {
	p.usualTrouble()
	for i := range p.routes {
		p.routes[i].humpShare, p.routes[i].hump = p.around(0.03, 0.2), p.around(3000, 9000)
	}
}

func heavyTail(p *plan) {
	p.usualTrouble()
	for i := range p.routes {
		p.routes[i].stallShare, p.routes[i].stallShape = p.around(0.03, 0.1), p.between(1.05, 1.5)
	}
}

// sparse has one request every ten seconds for a week.
func sparse(p *plan) {
	p.requests, p.perSecond, p.rhythm = 60_480, 0.1, rhythm{steady: p.chance(0.5)}
	p.suffer(0, Outage, 0.015, 2*time.Minute, 40*time.Minute)
	p.suffer(0, Brownout, 0.025, 10*time.Minute, 90*time.Minute)
	p.suffer(0, Outage, 0.004, 5*time.Second, 30*time.Second)
	p.suffer(1, Brownout, 0.015, 10*time.Minute, time.Hour)
}

// sharedRoute has two workloads on the same routes, and so on the same breakers.
func sharedRoute(p *plan) {
	p.usualTrouble()
	p.workloads = append(p.workloads, p.extraction())
	p.workloads[0].share = p.between(0.5, 0.75)
}

func sampled(p *plan) {
	p.usualTrouble()
	p.sampling = sampling{rate: oneOf(&p.dice, 0.2, 0.25), keepTroubled: p.chance(0.5)}
	p.requests, p.perSecond = 250_000, p.around(6, 20)
}

func streaming(p *plan) {
	p.usualTrouble()
	p.suffer(0, Hang, 0.008, time.Minute, 5*time.Minute)
	p.workloads[0].stream, p.workloads[0].slips = true, 0
}

func demo(p *plan) {
	p.requests, p.span, p.rhythm = 100_000, day, rhythm{swing: 0.6}
	p.routes = nil
	p.addRoute("main", "acme", "acme-fast", 0.4)
	p.addRoute("backup", "borealis", "borealis-pro", 1)
	p.addRoute("large", "acme", "acme-large", 2.5)
	p.routes[0].hangs = 0.004
	p.routes[0].troubles = []trouble{
		{kind: Outage, cover: 0.012, at: 0.42}, {kind: Hang, cover: 0.01, at: 0.61}, {kind: Brownout, cover: 0.03, at: 0.76},
		{kind: Outage, cover: 0.002, length: 10 * time.Second},
	}
	p.routes[1].troubles = []trouble{{kind: Brownout, cover: 0.015, at: 0.27}}
	p.routes[2].troubles = []trouble{{kind: Outage, cover: 0.01, at: 0.42}, {kind: Throttle, cover: 0.015, at: 0.53}}

	chat, extraction, summaries := p.chat(), p.extraction(), p.chat()
	chat.share, extraction.share = 0.65, 0.25
	summaries.name, summaries.input, summaries.output, summaries.chain = "summaries", 3000, 350, []int{2, 1}
	p.workloads = []workload{chat, extraction, summaries}
	p.edit = func(policy *routing.Policy) {
		for i := range policy.Workloads {
			w := &policy.Workloads[i]
			w.Contract.Deadline, w.Retry = time.Minute, routing.RetryRule{Base: new(time.Second), Cap: new(8 * time.Second)}
			w.Chain[0].Timeout, w.Chain[0].Retries, w.Chain[1].Timeout = 30*time.Second, 3, 30*time.Second
		}
	}
}
