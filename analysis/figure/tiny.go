package figure

import (
	"cmp"
	"maps"
	"slices"
)

// Tiny returns the workloads that are too small a part of the traffic to speak for it: the smallest ones,
// each with under a tenth of the requests of the largest, that together have at most a twentieth of all.
func Tiny(requests map[string]float64) map[string]bool {
	const ofLargest, ofAll = 0.1, 0.05
	names := slices.SortedFunc(maps.Keys(requests), func(a, b string) int { return cmp.Or(cmp.Compare(requests[a], requests[b]), cmp.Compare(a, b)) })
	var all, largest, sum float64
	for _, name := range names {
		all, largest = all+requests[name], requests[name]
	}
	tiny := map[string]bool{}
	for _, name := range names {
		if sum += requests[name]; requests[name] < ofLargest*largest && sum <= ofAll*all {
			tiny[name] = true
		}
	}
	return tiny
}
