package recommend

import (
	"slices"

	"github.com/hindcast/hindcast/routing"
)

// parts splits the workloads that have traffic into sets that can be tuned
// apart: no two sets share a route, a quota or a knob.
func parts(p *routing.Policy, s *space, busy []int) [][]int {
	leader := make([]int, len(p.Workloads))
	for i := range leader {
		leader[i] = i
	}
	find := func(i int) int {
		for ; leader[i] != i; i = leader[i] {
			leader[i] = leader[leader[i]]
		}
		return i
	}
	type resource struct{ route, pool string }
	holder := map[resource]int{}
	for _, w := range busy {
		for _, name := range routesOf(&p.Workloads[w]) {
			shared := resource{route: name}
			if pool := p.Routes[p.RouteIndex(name)].Limits.Pool; pool != "" {
				shared = resource{pool: pool}
			}
			if other, held := holder[shared]; held {
				leader[find(w)] = find(other)
			}
			holder[shared] = w
		}
	}
	for i := range s.knobs {
		for _, w := range s.knobs[i].workloads {
			leader[find(w)] = find(s.knobs[i].workloads[0])
		}
	}
	var sets [][]int
	for _, w := range busy {
		if i := slices.IndexFunc(sets, func(set []int) bool { return find(set[0]) == find(w) }); i >= 0 {
			sets[i] = append(sets[i], w)
		} else {
			sets = append(sets, []int{w})
		}
	}
	return sets
}
