package infer

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/routing"
)

// paths counts the ways that one workload's requests took through the routes.
type paths struct {
	requests int
	// starts counts the requests that began on a route, sent those that the log
	// says were sent there as a fallback, and turns how often a route took over the starts from another.
	starts, sent, turns map[uint16]int
	hops                map[[2]uint16]int // from one route to another
	used                map[uint16]int
}

func tracePaths(log *trace.Log, requests []int32) *paths {
	p := &paths{len(requests), map[uint16]int{}, map[uint16]int{}, map[uint16]int{}, map[[2]uint16]int{}, map[uint16]int{}}
	previous := -1
	for _, i := range requests {
		attempts := log.Trace.AttemptsOf(int(i))
		first := attempts[0].Route
		p.starts[first]++
		if log.Roles[log.Trace.Requests[i].First].Later {
			p.sent[first]++
		}
		if int(first) != previous {
			p.turns[first]++
		}
		previous = int(first)
		for j := 1; j < len(attempts); j++ {
			if from, to := attempts[j-1].Route, attempts[j].Route; from != to {
				p.hops[[2]uint16{from, to}]++
				p.used[to]++
			}
		}
	}
	for route, n := range p.starts {
		p.used[route] += n
	}
	return p
}

// follows reports whether requests went from a to b far more than back, as they do along a chain.
func (p *paths) follows(a, b uint16) bool {
	return p.hops[[2]uint16{a, b}] > 10*p.hops[[2]uint16{b, a}]
}

// standsIn reports whether a route starts requests only while another is barred. Such starts
// come in runs, whereas the members of a weighted group take turns at random.
func (p *paths) standsIn(route uint16) bool {
	starts := float64(p.starts[route])
	if 2*p.sent[route] >= p.starts[route] {
		return true
	}
	inRuns := float64(p.turns[route]) < 0.7*starts*(1-starts/float64(p.requests))
	for other := range p.starts {
		if p.follows(other, route) && (inRuns || 100*p.starts[route] < p.requests) {
			return true
		}
	}
	return false
}

// inferChain puts the routes that a workload used in order.
func inferChain(log *trace.Log, requests []int32) []routing.Step {
	p := tracePaths(log, requests)
	left := slices.Sorted(maps.Keys(p.used))
	var chain []routing.Step
	var placed []uint16
	for len(left) > 0 && len(chain) < routing.MaxSteps {
		// The next step is where requests went from the steps so far.
		pull := map[uint16]int{}
		for _, route := range left {
			for _, from := range placed {
				pull[route] += p.hops[[2]uint16{from, route}]
			}
			if len(chain) == 0 && !p.standsIn(route) {
				pull[route] = p.starts[route]
			}
		}
		slices.SortStableFunc(left, func(a, b uint16) int {
			return cmp.Or(cmp.Compare(pull[b], pull[a]), cmp.Compare(p.starts[b], p.starts[a]))
		})
		members := []uint16{left[0]}
		for _, route := range left[1:min(len(left), routing.MaxMembers)] {
			beside := len(chain) == 0 || 10*pull[route] >= pull[left[0]] && !p.follows(left[0], route) && !p.follows(route, left[0])
			if pull[route] > 0 && beside {
				members = append(members, route)
			}
		}
		chain, placed = append(chain, stepFor(log, members, pull)), append(placed, members...)
		left = slices.DeleteFunc(left, func(route uint16) bool { return slices.Contains(members, route) })
	}
	return chain
}

// stepFor returns a step over the routes, weighted in percent by their counts.
func stepFor(log *trace.Log, routes []uint16, counts map[uint16]int) routing.Step {
	if len(routes) == 1 {
		return routing.Step{Route: log.Routes[routes[0]].Name}
	}
	total := 0
	for _, route := range routes {
		total += counts[route]
	}
	var s routing.Step
	for _, route := range routes {
		percent := 100 * float64(counts[route]) / float64(total)
		s.Routes = append(s.Routes, routing.Member{Route: log.Routes[route].Name, Weight: cmp.Or(math.Round(percent), figure.Significant(percent, 1))})
	}
	return s
}
