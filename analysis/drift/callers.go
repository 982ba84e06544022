package drift

import (
	"maps"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
)

// The caller's side can move a route's measures too: by its timeouts, by longer answers that outlast them, or by filling a quota.

// timing is one workload's timeouts and answers in one period.
type timing struct {
	calls, timedOut float64
	// cuts holds the mean time of each slot's timeouts.
	cuts []float64
	// answers holds the latency and the weight of each.
	answers [][2]float64
}

// timings returns each workload's, before a time and from then on.
func (r *route) timings(split slot) map[string]*[2]timing {
	all := map[string]*[2]timing{}
	for _, k := range r.kinds {
		all[k.workload] = &[2]timing{}
	}
	of := func(shape int32, at slot) *timing {
		if at < split {
			return &all[r.kinds[shape].workload][0]
		}
		return &all[r.kinds[shape].workload][1]
	}
	for _, s := range r.slots {
		t := of(s.Shape, slotOf(s.At))
		if t.calls, t.timedOut = t.calls+s.Calls, t.timedOut+s.TimedOut; s.TimedOutMS > 0 {
			t.cuts = append(t.cuts, s.TimedOutMS)
		}
	}
	for _, a := range r.answers {
		if t := of(a.Shape, slotOf(a.At)); a.LatencyMS > 0 {
			t.answers = append(t.answers, [2]float64{a.LatencyMS, a.Weight})
		}
	}
	return all
}

// slowerThan returns the share of the answers that took longer than ms.
func (t *timing) slowerThan(ms float64) float64 {
	var slower, all float64
	for _, a := range t.answers {
		if all += a[1]; a[0] > ms {
			slower += a[1]
		}
	}
	return figure.Or(figure.Ratio(slower, all), 0)
}

// limit returns the usual time of the timeouts, which is NaN without any.
func (t *timing) limit() float64 { return figure.QuantileOf(t.cuts, 0.5) }

// longestAllowed returns the timeout before a time, for each workload of which it then cut many calls.
// A longer one lets slower answers through, and those have no like.
func (r *route) longestAllowed(split slot) map[string]float64 {
	const many = 0.01
	longest := map[string]float64{}
	for workload, t := range r.timings(split) {
		// A timeout that most slow answers outlast is one on the first token.
		if before := &t[0]; before.timedOut > many*before.calls && before.slowerThan(before.limit()) < before.timedOut/before.calls {
			longest[workload] = before.limit()
		}
	}
	return longest
}

// cutShort returns the workloads whose timeouts from a time on are no sign of hangs: the timeout became
// shorter, or so many answers come close to it that it cuts slow ones. A route that slowed shows in its latency.
func (r *route) cutShort(split slot) map[string]bool {
	const shorter, near, part = 0.9, 1.5, 0.25
	short := map[string]bool{}
	for workload, t := range r.timings(split) {
		if before, after := &t[0], &t[1]; len(after.cuts) > 0 {
			limit := after.limit()
			slow := max(before.slowerThan(limit), after.slowerThan(limit/near))
			short[workload] = slow > part*after.timedOut/after.calls || limit < shorter*before.limit()
		}
	}
	return short
}

// busier reports whether the route's busy hours have had clearly more calls from a time on, which may have filled a quota.
func (r *route) busier(split slot) bool {
	const busy, more = 0.9, 1.2
	hours := [2]map[slot]float64{{}, {}}
	for _, s := range r.slots {
		if at := slotOf(s.At); at < split {
			hours[0][at.hour()] += s.Calls
		} else {
			hours[1][at.hour()] += s.Calls
		}
	}
	peak := func(calls map[slot]float64) float64 {
		return figure.QuantileOf(slices.Collect(maps.Values(calls)), busy)
	}
	return peak(hours[1]) > more*peak(hours[0])
}
