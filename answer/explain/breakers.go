package explain

import (
	"fmt"
	"math"
	"slices"

	"github.com/hindcast/hindcast/routing"
)

func (x *examiner) checkBreakers(subjects []*subject) {
	for i := range x.policy.Routes {
		route := &x.policy.Routes[i]
		users := slices.DeleteFunc(slices.Clone(subjects), func(s *subject) bool { return len(s.stepsWith(route.Name)) == 0 })
		if len(route.Breakers) == 0 || len(users) == 0 {
			continue
		}
		path := "routes." + route.Name + ".breakers"
		if x.Gateway == "" {
			for j, b := range route.Breakers {
				if why := x.neverTrips(route, b, users); why != "" {
					x.add(BreakerNeverTrips, x.policy.Lines.Of(fmt.Sprint(path, ".", j)),
						fmt.Sprintf("the breaker of %s %s; lower the threshold, lengthen the window, or add consecutive_failures", route.Name, why))
				}
			}
		} else {
			x.checkGatewayBreaker(route, x.policy.Lines.Of(path), users)
		}
		// A gateway's built-in cooldown is no choice of the user's.
		if x.policy.Lines[path] == 0 {
			continue
		}
		for _, s := range users {
			if !s.hasRouteBesides(route.Name) {
				x.add(BreakerNoRoute, x.policy.Lines[path], fmt.Sprintf("while the breaker of %s is open no route is left, so every request fails at once%s",
					route.Name, x.advice(BreakerNoRoute, "add a fallback, or remove the breaker")), s.Name)
			}
		}
	}
}

// checkGatewayBreaker asks whether an outage takes a route out, where there is another to go to.
// Several breakers stand for one mechanism of the gateway, so only the one that counts 5xx errors matters.
func (x *examiner) checkGatewayBreaker(route *routing.Route, line int, users []*subject) {
	i := slices.IndexFunc(route.Breakers, func(b routing.Breaker) bool { return b.On().Has(routing.Overload) })
	leads := func(s *subject) bool {
		return s.stepsWith(route.Name)[0] == s.firstStep() && s.hasRouteBesides(route.Name)
	}
	if i < 0 || !slices.ContainsFunc(users, leads) {
		return
	}
	if why := x.neverTrips(route, route.Breakers[i], users); why != "" {
		x.add(BreakerNeverTrips, line, fmt.Sprintf("the cooldown of %s %s%s", route.Name, why, x.advice(BreakerNeverTrips, "")))
	}
}

// stepsWith returns the steps on which a route can be called.
func (s *subject) stepsWith(route string) (steps []int) {
	if s.solo.RouteIndex(route) < 0 {
		return nil
	}
	for i := range s.Chain {
		if s.explore().started[i] && slices.Contains(names(s.usable(i)), route) {
			steps = append(steps, i)
		}
	}
	return steps
}

// hasRouteBesides reports whether a request that finds a route shut has another to start on.
func (s *subject) hasRouteBesides(route string) bool {
	for i, step := range s.Chain {
		others := slices.ContainsFunc(s.usable(i), func(r *routing.Route) bool { return r.Name != route })
		if others && s.explore().started[i] && (step.OnlyOn == nil || slices.Contains(step.OnlyOn, routing.Skipped)) {
			return true
		}
	}
	return false
}

// neverTrips returns why not even a full outage opens a breaker, or "".
func (x *examiner) neverTrips(route *routing.Route, b routing.Breaker, users []*subject) string {
	if b = b.WithDefaults(); len(b.Classes) == 0 {
		return "never opens: it counts no class"
	}
	needed := math.Inf(1)
	if b.FailureRate > 0 {
		needed = float64(*b.MinSamples)
	}
	if b.FailureCount > 0 {
		needed = min(needed, float64(b.FailureCount))
	}
	if b.ConsecutiveFailures > 0 || needed <= 1 {
		return ""
	}
	need := fmt.Sprintf("it needs %.0f results within %s", needed, spell(b.Window))
	replicas := float64(max(x.policy.Replicas, 1))
	if replicas > 1 {
		need += fmt.Sprintf(" on one of %.0f replicas", replicas)
	}
	if quota := x.policy.Quota(route); quota.RequestsPerMinute != nil && !b.On().Has(routing.RateLimit) {
		perMinute := *quota.RequestsPerMinute
		if most := (perMinute*b.Window.Minutes() + routing.Or(quota.Burst, perMinute)) / replicas; most < needed {
			return fmt.Sprintf("never opens: %s, and the route's quota allows %.0f", need, math.Floor(most))
		}
	}

	attempts := map[*subject]float64{}
	var busy, busiest float64
	for _, s := range users {
		attempts[s] = s.outageAttempts(route.Name, b)
		if x.log == nil && s.traffic.RateAssumed {
			return ""
		}
		busy += attempts[s] * s.traffic.RequestsPerHour * b.Window.Hours()
	}
	if busiest = busy; x.log != nil {
		busy, busiest = x.log.crowding(attempts, b.Window)
	}
	switch {
	case busiest/replicas < needed:
		return fmt.Sprintf("never opens at this traffic: %s, and a full outage gives at most %.0f", need, math.Floor(busiest/replicas))
	case busy/replicas < needed:
		return fmt.Sprintf("hardly ever opens at this traffic: %s, and a full outage at a busy time gives %.0f", need, math.Floor(busy/replicas))
	}
	return ""
}

// outageAttempts returns how many results a breaker gets from each request, on average, when every route fails.
func (s *subject) outageAttempts(route string, b routing.Breaker) (attempts float64) {
	for _, i := range s.stepsWith(route) {
		var own, all float64
		for _, m := range s.Chain[i].Members() {
			if all += m.Weight; m.Route == route {
				own = m.Weight
			}
		}
		n := 1
		if s.RetryFor(i).On()&b.On() != 0 && !b.FirstFailureOnly {
			n = s.mostAttempts(i)
		}
		attempts += float64(n) * own / all
	}
	return attempts
}
