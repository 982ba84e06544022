package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
)

// largestFirst returns a map's keys by falling size, and equal ones in their own order.
func largestFirst[K cmp.Ordered, V any](entries map[K]V, size func(V) figure.Number) []K {
	return slices.SortedFunc(maps.Keys(entries), func(a, b K) int {
		return cmp.Or(cmp.Compare(size(entries[b]), size(entries[a])), cmp.Compare(a, b))
	})
}

func firstOf[T any](list []T, most int) []T { return list[:min(len(list), most)] }

// leftOut says that a list was cut short, if it was.
func leftOut(all, most int, what string) Note {
	if all <= most {
		return ""
	}
	return Note(fmt.Sprintf("These are %d of %s %s; --format json has them all.", most, Count(all), what))
}
