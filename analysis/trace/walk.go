package trace

import (
	"math"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// story is a guess at how a request's attempts failed.
type story struct {
	workload *routing.Workload
	// The first attempt was on this step and failed as this class.
	step  int
	class routing.Class
	// timeouts is how many of the attempts after it timed out. They come first, and the rest fail quickly.
	timeouts int
	// hint is the Retry-After of each 429, or 0.
	hint time.Duration
}

// stop is one failed attempt of a story, and the range of the wait that follows it.
type stop struct {
	step                    int
	class                   routing.Class
	shortestWait, extraWait float64 // in milliseconds
}

func (s *stop) meanWait() float64 { return s.shortestWait + s.extraWait/2 }

// quickFailure is the class of a hidden attempt that did not time out, given a failure of the same request.
func quickFailure(seen routing.Class) routing.Class {
	if seen == routing.Timeout || !seen.Failure() {
		return routing.Overload
	}
	return seen
}

// FixedLuck puts every wait at one place in its range.
type FixedLuck float64

func (l FixedLuck) Jitter(*routing.Request) float64       { return float64(l) }
func (FixedLuck) Pick(*routing.Request, int, int) float64 { return 0 }

// walk returns the attempts that the engine makes when each fails as the story says.
func (s story) walk() []stop {
	stops, slowest := s.run(0), s.run(FixedLuck(math.Nextafter(1, 0)))
	for i := range stops {
		stops[i].extraWait = slowest[i].shortestWait - stops[i].shortestWait
	}
	return stops
}

func (s story) run(luck FixedLuck) (stops []stop) {
	engine, _ := routing.NewEngine(s.unhindered(), luck) // fails only over money limits
	var q routing.Request
	var now routing.Time
	for d := engine.Start(&q, now); ; {
		switch d.Action {
		case routing.Wait:
			stops[len(stops)-1].shortestWait += msBetween(now, d.WakeAt)
			now = d.WakeAt
			d = engine.Wake(&q, now)
		case routing.Call:
			failure := routing.Result{Class: quickFailure(s.class), RetryAfter: s.hint}
			if len(stops) == 0 {
				failure.Class = s.class
			} else if len(stops) <= s.timeouts {
				failure.Class = routing.Timeout
			}
			failure.HasRetryAfter = s.hint > 0 && failure.Class == routing.RateLimit
			stops = append(stops, stop{step: s.step + int(q.Attempt(0).Step), class: failure.Class})
			d = engine.Finish(&q, 0, now, failure)
		default:
			return stops
		}
	}
}

// unhindered returns the story's workload without what depends on time, money or other requests.
func (s story) unhindered() *routing.Policy {
	w := routing.Workload{MaxAttempts: s.workload.MaxAttempts, Fallback: routing.FallbackRule{Classes: s.workload.Fallback.Classes}}
	for i := s.step; i < len(s.workload.Chain); i++ {
		given, retry := &s.workload.Chain[i], s.workload.RetryFor(i)
		retry.Budget = nil
		w.Chain = append(w.Chain, routing.Step{Route: "any", Retries: given.Retries, RetriesByClass: given.RetriesByClass, OnlyOn: given.OnlyOn, Retry: &retry})
	}
	w.Chain[0].OnlyOn = nil
	return &routing.Policy{Routes: []routing.Route{{Name: "any"}}, Workloads: []routing.Workload{w}}
}
