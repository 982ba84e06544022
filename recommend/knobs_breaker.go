package recommend

import (
	"fmt"
	"slices"

	"github.com/hindcast/hindcast/routing"
)

// usersOf returns the workloads that call a route, or with "" all, those that can be tuned first. It is nil when none can.
func usersOf(route string, p *routing.Policy, scales map[int]scale) []int {
	var tuned, others []int
	for w := range p.Workloads {
		if route != "" && !slices.Contains(routesOf(&p.Workloads[w]), route) {
			continue
		}
		if _, ok := scales[w]; ok {
			tuned = append(tuned, w)
		} else {
			others = append(others, w)
		}
	}
	if tuned == nil {
		return nil
	}
	return append(tuned, others...)
}

// breakerKnobs adds the knobs of each of a route's breakers, or of one that it might get.
func (s policySpace) breakerKnobs(route int) {
	r := &s.policy.Routes[route]
	users := usersOf(r.Name, s.policy, s.scales)
	if users == nil {
		return
	}
	for index := range max(len(r.Breakers), 1) {
		var b routing.Breaker
		if index < len(r.Breakers) {
			b = r.Breakers[index]
		}
		path := fmt.Sprintf("routes.%s.breakers.%d", r.Name, index)
		s.oneBreaker(b, func(key string, set func(*routing.Breaker, float64)) knob {
			return knob{
				name: path + "." + key, key: key, workloads: users, step: -1, route: r.Name, breaker: path,
				set: func(p *routing.Policy, x float64) {
					if len(p.Routes[route].Breakers) == 0 {
						p.Routes[route].Breakers = make([]routing.Breaker, 1)
					}
					set(&p.Routes[route].Breakers[index], x)
				},
			}
		})
	}
}

func (s policySpace) oneBreaker(b routing.Breaker, knobOf func(key string, set func(*routing.Breaker, float64)) knob) {
	// threshold returns its knob's index in a list, or no list when the threshold is fixed.
	fixedOn := false
	threshold := func(key string, current float64, set func(*routing.Breaker, float64)) []int {
		if s.tunable(knobOf(key, set), offIfZero(current), nil) {
			return []int{len(s.knobs) - 1}
		}
		fixedOn = fixedOn || current > 0
		return nil
	}
	rate := threshold("failure_rate", b.FailureRate, func(b *routing.Breaker, x float64) { b.FailureRate = zeroIfOff(x) })
	streak := threshold("consecutive_failures", float64(b.ConsecutiveFailures), func(b *routing.Breaker, x float64) { b.ConsecutiveFailures = int(zeroIfOff(x)) })
	var count []int
	if b.FailureCount > 0 {
		count = threshold("failure_count", float64(b.FailureCount), func(b *routing.Breaker, x float64) { b.FailureCount = int(zeroIfOff(x)) })
	}
	add := func(k knob, current float64, needs ...[]int) {
		if !fixedOn {
			if k.needs = slices.Concat(needs...); len(k.needs) == 0 {
				return
			}
		}
		// A new breaker must not take a default that lies outside the user's bounds.
		if low, high, _ := s.bounds(k.key, k.workloads); hasNoThreshold(b) && (current < low || current > high) {
			current, k.implied = min(max(current, low), high), true
		}
		s.tunable(k, current, nil)
	}
	full := b.WithDefaults()
	add(knobOf("min_samples", func(b *routing.Breaker, x float64) { b.MinSamples = new(int(x)) }), float64(*full.MinSamples), rate)
	add(knobOf("window", func(b *routing.Breaker, x float64) { b.Window = duration(x) }), full.Window.Seconds(), rate, count)
	add(knobOf("open_for", func(b *routing.Breaker, x float64) { b.OpenFor = duration(x) }), full.OpenFor.Seconds(), rate, streak, count)
	add(knobOf("probes", func(b *routing.Breaker, x float64) { b.Probes = new(int(x)) }), float64(*full.Probes), rate, streak, count)
	if b.Classes == nil {
		k := knobOf("classes", func(b *routing.Breaker, _ float64) { b.Classes = (b.On() | routing.SetOf(routing.RateLimit)).List() })
		k.describe = withOrWithout(routing.RateLimit)
		add(k, 0, rate, streak, count)
	}
}

// hasNoThreshold reports whether the search has switched a breaker off.
func hasNoThreshold(b routing.Breaker) bool {
	return b.FailureRate == 0 && b.ConsecutiveFailures == 0 && b.FailureCount == 0
}
