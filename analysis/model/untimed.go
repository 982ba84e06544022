package model

import (
	"slices"

	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// roundTripMS stands in for a quick failure where the log times none.
const roundTripMS = 50

// timeAttempts gives each attempt that the log did not time the latency of a like one, and marks it as inferred.
// Some gateways log no latency for a failure. The caller's trace is left as it was.
func (m *Model) timeAttempts() {
	if !slices.ContainsFunc(m.trace.Attempts, func(a Attempt) bool { return !known(a.LatencyMS + a.StartMS) }) {
		return
	}
	type kind struct {
		route int // -1: any
		class routing.Class
	}
	t, examples := *m.trace, map[kind][]float32{}
	var longest float32
	for _, a := range t.Attempts {
		if known(a.LatencyMS) {
			longest = max(longest, a.LatencyMS)
			for _, k := range []kind{{int(a.Route), a.Class}, {-1, a.Class}} {
				examples[k] = append(examples[k], a.LatencyMS)
			}
		}
	}
	// A failure was over by the time of the attempt that followed it. Where no timeout has a latency, that time is near it.
	anyTimeout := kind{-1, routing.Timeout}
	timeoutsUntimed, quick := len(examples[anyTimeout]) == 0, float32(roundTripMS)
	for i := range t.Requests {
		attempts := t.AttemptsOf(i)
		for j, a := range attempts {
			switch gap := untilNext(attempts, j); {
			case a.Class == routing.Timeout && timeoutsUntimed && gap > 0:
				for _, k := range []kind{{int(a.Route), a.Class}, anyTimeout} {
					examples[k] = append(examples[k], gap)
				}
			case a.Class.Failure() && !known(a.LatencyMS) && gap > 0:
				quick = min(quick, gap)
			}
		}
	}
	guess := func(a Attempt, key uint64) float32 {
		kinds := []kind{{int(a.Route), a.Class}, {-1, a.Class}}
		if a.Class.Answered() {
			kinds = append(kinds, kind{-1, routing.Accepted}, kind{-1, routing.Validation}, kind{-1, routing.Refusal})
		}
		for _, k := range kinds {
			if like := examples[k]; len(like) > 0 {
				return like[pick(key, len(like))]
			}
		}
		if a.Class == routing.Timeout {
			return longest
		}
		return quick
	}
	m.trace, t.Attempts = &t, slices.Clone(t.Attempts)
	untimed := 0
	for i := range t.Requests {
		attempts, end := t.AttemptsOf(i), float32(0)
		for j := range attempts {
			a := &attempts[j]
			if !known(a.StartMS) {
				a.StartMS = end
			}
			if !known(a.LatencyMS) {
				a.LatencyMS, a.Flags = guess(*a, mix(uint64(i)<<16+uint64(j))), a.Flags|Recovered
				if gap := untilNext(attempts, j); a.Class.Failure() && gap > 0 {
					a.LatencyMS = min(a.LatencyMS, gap) // it had failed by then
				}
				untimed++
			}
			end = a.StartMS + a.LatencyMS
		}
	}
	if untimed > 0 {
		m.Warnings.Add(warning.ByShare(int64(untimed), int64(len(t.Attempts))).Of("%d of %d attempts have no latency; predictions give them that of like attempts, and count them as inferred", untimed, len(t.Attempts)))
	}
}

// untilNext returns the time from the start of a request's i-th attempt to that of the next, or 0 or NaN if there is none.
func untilNext(attempts []Attempt, i int) float32 {
	if i+1 == len(attempts) {
		return 0
	}
	return attempts[i+1].StartMS - attempts[i].StartMS
}
