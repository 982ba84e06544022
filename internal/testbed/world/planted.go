package world

import (
	"cmp"
	"slices"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// plantedRecipes are the worlds with one long incident among routine 429s, blips and a few short incidents.
var plantedRecipes = []recipe{
	{"three-regions", threeRegions},
	{"busy-hours", busyHours},
	{"quiet-days", quietDays},
}

// PlantedKinds lists the worlds that have a [World.Planted] incident.
func PlantedKinds() []string { return namesOf(plantedRecipes) }

// Planted returns the one long incident of a world of the [PlantedKinds].
func (w *World) Planted() Incident {
	return slices.MaxFunc(w.Incidents(), func(a, b Incident) int { return cmp.Compare(a.To-a.From, b.To-b.From) })
}

// plant gives the first route an incident of 15 to 60 minutes at any time of day. Seeds take the kinds in turn.
func (p *plan) plant() {
	kinds := []Trouble{Hang, Outage, Brownout, Throttle}
	cover := float64(p.lasting(15*time.Minute, time.Hour)) / float64(p.span)
	p.routes[0].troubles = append(p.routes[0].troubles, trouble{kind: kinds[p.seed%uint64(len(kinds))], cover: cover, at: p.between(0.1, 0.8)})
}

// distract gives a route about so many short incidents of a kind.
func (p *plan) distract(route int, kind Trouble, count float64, length time.Duration) {
	p.routes[route].troubles = append(p.routes[route].troubles, trouble{kind: kind, cover: count * float64(length) / float64(p.span), length: length})
}

// sometimesBreak gives the first route a breaker in half of the worlds, so that the log shows few of the incident's calls.
func (p *plan) sometimesBreak(policy *routing.Policy) {
	if p.chance(0.5) {
		policy.Routes[0].Breakers = []routing.Breaker{{ConsecutiveFailures: 5, OpenFor: oneOf[time.Duration](&p.dice, 30, 60) * time.Second}}
	}
}

// threeRegions is two weeks of a group of three regions and a fallback. The smaller regions answer 429 at
// each day's peak and in bursts of traffic, and cannot carry what the largest spills.
func threeRegions(p *plan) {
	p.span = 14 * day
	p.requests = int(p.between(0.15, 0.3) * p.span.Seconds())
	p.rhythm = rhythm{swing: 0.6, burstCover: 0.02, burstHeight: 3, burstLength: 2 * time.Minute}
	p.routes = nil
	for _, name := range []string{"east", "west", "north"} {
		p.addRoute(name, "acme", "acme-fast", 1)
	}
	p.addRoute("backup", "borealis", "borealis-pro", 3)
	p.workloads[0].chain = []int{0, 3}
	p.headroom, p.quotaUnstated = []float64{4, 0.5, 0.4, 0.6}, p.chance(0.5)
	p.plant()
	for route := range 3 {
		p.distract(route, Throttle, 100, 30*time.Second)
		p.distract(route, Outage, 10, 20*time.Second)
		p.distract(route, Brownout, 2, 2*time.Minute)
	}
	p.edit = func(policy *routing.Policy) {
		first := &policy.Workloads[0].Chain[0]
		first.Route, first.Routes = "", []routing.Member{{Route: "east", Weight: 6}, {Route: "west", Weight: 2}, {Route: "north", Weight: 1.5}}
		p.sometimesBreak(policy)
	}
}

// busyHours is eight hours at several requests a second, with a fallback whose quota is about half of that.
func busyHours(p *plan) {
	p.span = 8 * time.Hour
	p.requests = int(p.between(2, 5) * p.span.Seconds())
	p.headroom, p.quotaUnstated = []float64{10, p.between(0.3, 0.8)}, p.chance(0.5)
	p.plant()
	p.distract(0, Throttle, 40, 8*time.Second)
	p.distract(0, Outage, 20, 4*time.Second)
	p.distract(0, Slowness, 1, 2*time.Minute)
	p.distract(1, Brownout, 2, 2*time.Minute)
	p.edit = p.sometimesBreak
}

// quietDays is three days with a request every five to ten seconds.
func quietDays(p *plan) {
	p.span = 3 * day
	p.requests = int(p.between(0.1, 0.2) * p.span.Seconds())
	p.plant()
	p.distract(0, Throttle, 30, 40*time.Second)
	p.distract(0, Outage, 5, 30*time.Second)
	p.distract(0, Brownout, 2, 2*time.Minute)
	p.distract(1, Brownout, 3, 3*time.Minute)
	p.edit = p.sometimesBreak
}
