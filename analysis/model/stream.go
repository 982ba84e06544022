package model

import (
	"cmp"
	"math"
	"slices"
)

// streamExample is a logged attempt that lends its time to first token to attempts of like slowness.
type streamExample struct {
	ratio, expected, latency, ttft float64
}

// streamExamples returns examples in order of ratio, with the slow ones kept in full.
func streamExamples(r *route, c *curve, samples []sample) (examples []streamExample) {
	const most, slowest = 1024, 256
	for _, s := range samples {
		e := streamExample{c.ratio(s.least(r), r.expected(s)), r.expected(s), s.least(r), s.ttft}
		if s.silent {
			e.ttft = s.latency
		}
		if known(e.ttft) {
			examples = append(examples, e)
		}
	}
	slices.SortStableFunc(examples, func(a, b streamExample) int { return cmp.Compare(a.ratio, b.ratio) })
	body := max(len(examples)-slowest, 0)
	return slices.Concat(thin(examples[:body], most), examples[body:])
}

// firstToken returns when content starts, in milliseconds, for an attempt that takes latency in all; 0 is never.
func (r *route) firstToken(s *state, latency, expected float64, key uint64) float64 {
	examples := s.streams
	for from := r; len(examples) == 0 && from != nil; from = from.like {
		examples = from.states[0].streams
	}
	if len(examples) == 0 {
		return 0
	}
	const near = 16
	i, _ := slices.BinarySearchFunc(examples, s.curve.ratio(latency, expected), func(e streamExample, ratio float64) int { return cmp.Compare(e.ratio, ratio) })
	from := max(min(i-near/2, len(examples)-near), 0)
	e := examples[from+pick(key, min(near, len(examples)))]
	// An example that spent most of its time waiting was stalled, and so is this attempt. Otherwise it was slow throughout.
	if writing := (e.latency - e.ttft) * expected / e.expected; e.ttft > e.latency/2 {
		if math.IsInf(latency, 1) {
			return 0
		}
		return max(latency-writing, latency/2)
	}
	const mostStretch = 2
	return min(e.ttft*min(latency/expected/(e.latency/e.expected), mostStretch), latency)
}
