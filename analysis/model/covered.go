package model

import (
	"math/bits"
	"slices"
	"sort"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Stretch runs from one arrival to a later one.
type Stretch struct{ From, To routing.Time }

// Covered is the time in which the log was being written, in order. Rates are taken over it. It has the
// traffic's own quiet spells, such as nights and weekends, but not the gap between two exports, nor the way to a stray timestamp.
type Covered []Stretch

// Covered returns the time that the trace covers. It is empty without requests.
func (t *Trace) Covered() Covered {
	if t.Stretches != nil {
		return t.Stretches.Read
	}
	return cover(len(t.Requests), func(i int) routing.Time { return t.Requests[i].Arrival })
}

// Covered returns the time that the arrivals cover.
func (t *Traffic) Covered() Covered {
	return cover(len(t.Arrivals), func(i int) routing.Time { return t.Arrivals[i].At })
}

// Cover returns the time that some arrivals, in order, cover.
func Cover(arrivals []routing.Time) Covered {
	return cover(len(arrivals), func(i int) routing.Time { return arrivals[i] })
}

// Duration returns the length of all the stretches.
func (c Covered) Duration() time.Duration {
	from, to := c.Ends()
	return c.Within(from, to)
}

// Ends returns the start of the first stretch and the end of the last. Strays lie outside them.
func (c Covered) Ends() (from, to routing.Time) {
	if len(c) == 0 {
		return 0, 0
	}
	return c[0].From, c[len(c)-1].To
}

// Within returns how much of a period is covered.
func (c Covered) Within(from, to routing.Time) (covered time.Duration) {
	for _, s := range c[c.next(from):] {
		if s.From >= to {
			break
		}
		covered += min(s.To, to).Sub(max(s.From, from))
	}
	return covered
}

// Holds reports whether a moment is covered.
func (c Covered) Holds(at routing.Time) bool {
	i := c.next(at)
	return i < len(c) && c[i].From <= at
}

// next returns the index of the first stretch that has not ended by a moment.
func (c Covered) next(at routing.Time) int {
	return sort.Search(len(c), func(i int) bool { return c[i].To >= at })
}

// burst is a run of arrivals between two long silences.
type burst struct {
	Stretch
	requests int
}

const (
	day = 24 * time.Hour
	// longWeekend is the longest that a service is taken to rest. A longer silence is missing from the log.
	longWeekend = 4 * day
	// shortestNight keeps a missing hour or two from passing for a night.
	shortestNight = 6 * time.Hour
)

// cover splits n arrivals at their long silences, and joins the parts again where the silence is the traffic's own.
func cover(n int, arrival func(int) routing.Time) Covered {
	if n == 0 {
		return nil
	}
	bursts := withoutStrays(burstsOf(n, arrival), n)
	first, last := bursts[0].From, bursts[len(bursts)-1].To
	count := func(from, to routing.Time) int {
		return sort.Search(n, func(i int) bool { return arrival(i) >= to }) - sort.Search(n, func(i int) bool { return arrival(i) > from })
	}
	// A rest comes again a period before and after, as far as the log shows those.
	recurs := func(from, to routing.Time, period time.Duration) bool {
		const nearlySilent = 0.1
		usual := float64(n) * float64(to.Sub(from)) / float64(last.Sub(first))
		return last.Sub(first) > period && float64(count(from.Add(-period), to.Add(-period))+count(from.Add(period), to.Add(period))) < nearlySilent*usual
	}
	isRest := func(from, to routing.Time) bool {
		length := to.Sub(from)
		if length < day {
			return length >= shortestNight && recurs(from, to, day)
		}
		middle := from.Add(length / 2).UTC().Weekday()
		return length < longWeekend && (middle == time.Saturday || middle == time.Sunday) && recurs(from, to, 7*day)
	}
	joined, onAndOff, job := []burst{bursts[0]}, intermittent(bursts), scheduled(bursts)
	for _, b := range bursts[1:] {
		before := &joined[len(joined)-1]
		if job || onAndOff && b.From.Sub(before.To) < longWeekend || isRest(before.To, b.From) {
			before.To, before.requests = b.To, before.requests+b.requests
		} else {
			joined = append(joined, b)
		}
	}
	return withoutTrickles(joined, n)
}

// withoutTrickles leaves out stretches that are both small and far thinner than the largest, as rows with a wrong year make.
func withoutTrickles(bursts []burst, requests int) (covered Covered) {
	const times = 10
	largest := slices.MaxFunc(bursts, func(a, b burst) int { return a.requests - b.requests })
	gap := func(b burst) time.Duration { return b.To.Sub(b.From) / time.Duration(b.requests) }
	for _, b := range bursts {
		if b == largest || times*b.requests > requests || gap(b)/times <= gap(largest) {
			covered = append(covered, b.Stretch)
		}
	}
	return covered
}

// scheduled reports whether the bursts are runs of a job: several, evenly spaced, and each too short to be a day's export.
func scheduled(bursts []burst) bool {
	const fewest, longest = 4, 12 * time.Hour
	if len(bursts) < fewest {
		return false
	}
	period := bursts[1].From.Sub(bursts[0].From)
	for i, b := range bursts {
		if length := b.To.Sub(b.From); length > min(longest, period/2) || i > 0 && (b.From.Sub(bursts[i-1].From)-period).Abs() > period/10 {
			return false
		}
	}
	return true
}

// burstsOf splits the arrivals at the silences that stand apart: the few that are over four times as long as any of the rest.
func burstsOf(n int, arrival func(int) routing.Time) []burst {
	doubling := func(i int) int { return bits.Len64(uint64(arrival(i) - arrival(i-1))) }
	var silences [65]int
	for i := 1; i < n; i++ {
		silences[doubling(i)]++
	}
	long, above := len(silences), 0
	for d := len(silences) - 1; d >= 2; d-- {
		if above += silences[d]; above > max(n/10, 1) || above >= n-1 {
			break
		}
		if silences[d] > 0 && silences[d-1]+silences[d-2] == 0 && 1<<(d-1) > time.Second { // a second may be one tick of the clock
			long = d
		}
	}
	bursts := []burst{{Stretch{arrival(0), arrival(0)}, 1}}
	for i := 1; i < n; i++ {
		if doubling(i) >= long {
			bursts = append(bursts, burst{Stretch: Stretch{From: arrival(i)}})
		}
		b := &bursts[len(bursts)-1]
		b.To, b.requests = arrival(i), b.requests+1
	}
	return bursts
}

// withoutStrays drops the bursts of a request or a few. Many such bursts are a trickle of real traffic, and stay.
func withoutStrays(bursts []burst, requests int) []burst {
	const mostStrays, tinyShare = 20, 1000
	kept := slices.DeleteFunc(slices.Clone(bursts), func(b burst) bool { return b.requests <= max(requests/tinyShare, 2) })
	if len(kept) == 0 || len(bursts)-len(kept) > mostStrays {
		return bursts
	}
	return kept
}

// intermittent reports whether the traffic comes and goes by itself, as in office hours or from a job: it is silent often, and for most of the time.
func intermittent(bursts []burst) bool {
	const often = 3
	var silences int
	var balance time.Duration
	for i, b := range bursts {
		if balance -= b.To.Sub(b.From); i > 0 && b.From.Sub(bursts[i-1].To) < longWeekend {
			silences, balance = silences+1, balance+b.From.Sub(bursts[i-1].To)
		}
	}
	return silences >= often && balance > 0
}
