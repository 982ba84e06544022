package model

import (
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// quotaLog is the logged calls that may share a quota, in order of time.
type quotaLog struct {
	calls []quotaCall
	// refusals counts their 429s, whatever the cause.
	refusals float64
	// input and output are the mean tokens of a call, and cached the share of the input that was read from a cache.
	input, output, cached float64
	// unseen is how many calls that the log left out each call stands for, on average.
	unseen float64
	hangs  *hangSpells
}

// quotaCall is a logged attempt as a quota meets it.
type quotaCall struct {
	call
	weight, input, output float32
	class                 routing.Class
	ran, hung             bool
	// opensRun and early are set by markInherited.
	opensRun, early bool
}

func (c *quotaCall) refused() bool { return c.class == routing.RateLimit }

// quotaLogOf gives each call its tokens. Where the log has no output, it is what a replay would expect.
func (m *Model) quotaLogOf(calls []call) quotaLog {
	l := quotaLog{calls: make([]quotaCall, len(calls))}
	var input, output moments
	var passed, squares, read float64
	for i, c := range calls {
		a, weight := &m.trace.Attempts[c.attempt], m.trace.WeightOf(int(c.request))
		in, out := orZero(m.inputOf(c.request)), m.likelyOutput(c)
		l.calls[i] = quotaCall{c, float32(weight), float32(in), float32(out), a.Class, a.ran(), false, false, false}
		input.add(in)
		output.add(out)
		if a.Class == routing.RateLimit {
			l.refusals++
			continue
		}
		passed, squares = passed+weight, squares+weight*weight
		if m.trace.CachedTokens != nil && known(m.trace.CachedTokens[c.attempt]) {
			l.cached, read = l.cached+float64(m.trace.CachedTokens[c.attempt]), read+in
		}
	}
	l.input, l.output, l.cached, l.unseen = input.mean(), output.mean(), min(l.cached/max(read, 1), 1), max(squares/max(passed, 1)-1, 0)
	l.markInherited(m.trace.Stretches)
	l.hangs = l.findHangs(m.trace.Attempts)
	return l
}

func (m *Model) likelyOutput(c call) float64 {
	a := &m.trace.Attempts[c.attempt]
	switch {
	case m.byCost:
		return 0
	case a.measured():
		return float64(a.OutputTokens)
	case known(m.size[c.request]):
		return float64(m.size[c.request]) * m.routes[a.Route].wordy
	}
	return m.outputTokens(m.workloadFor(c.request))
}

// only returns the log with the calls that keep chooses.
func (l quotaLog) only(keep func(i int, c *quotaCall) bool) quotaLog {
	all := l.calls
	l.calls, l.refusals = nil, 0
	for i := range all {
		if c := &all[i]; keep(i, c) {
			l.calls, l.refusals = append(l.calls, *c), l.refusals+float64(index(c.refused()))
		}
	}
	return l
}

// from returns the place of the first call at or after a time.
func (l *quotaLog) from(at routing.Time) int {
	i, _ := slices.BinarySearchFunc(l.calls, at, func(c quotaCall, at routing.Time) int { return index(c.at >= at)*2 - 1 })
	return i
}

// sample returns a few stretches with many 429s, to search on. Each starts before its 429s do, while a bucket is still full.
func (l *quotaLog) sample() quotaLog {
	const enough, fewest = 24_000, 6 // calls, and stretches
	const shortestLead, longestLead = 2 * time.Minute, 10 * time.Minute
	if len(l.calls) <= enough {
		return *l
	}
	spells := l.spells()
	keep, kept := make([]bool, len(l.calls)), 0
	share := enough / min(fewest, max(len(spells), 1))
	// A stride near the golden ratio spreads any number of choices over the log.
	for turn := 0; turn < 2*len(spells) && kept < enough; turn++ {
		_, place := math.Modf(float64(turn) * math.Phi)
		s := spells[int(place*float64(len(spells)))]
		first := min(l.from(s.from.Add(-shortestLead)), max(l.from(s.from.Add(-longestLead)), l.from(s.from)-share/2))
		last := max(l.from(s.from.Add(shortestLead)), min(l.from(s.to.Add(time.Minute)), first+share))
		for i := first; i < last; i++ {
			keep[i], kept = true, kept+index(!keep[i])
		}
	}
	return l.only(func(i int, _ *quotaCall) bool { return keep[i] })
}

// spells returns the runs of minutes that are rich in 429s, so that scattered ones do not join them all into one.
func (l *quotaLog) spells() []span {
	const rich, pause = 0.2, 2 * time.Minute // of the count in the typical 429's minute
	var minutes []span
	var counts []float64
	for i := range l.calls {
		if c := &l.calls[i]; c.refused() {
			if len(minutes) == 0 || c.at >= minutes[len(minutes)-1].to {
				minutes, counts = append(minutes, span{from: c.at, to: c.at.Add(time.Minute)}), append(counts, 0)
			}
			counts[len(counts)-1]++
		}
	}
	typical, seen := 0.0, 0.0
	for _, typical = range slices.Sorted(slices.Values(counts)) {
		if seen += typical; seen >= l.refusals/2 {
			break
		}
	}
	var spells []span
	for i, s := range minutes {
		if counts[i] >= rich*typical {
			spells = append(spells, span{from: s.from, to: s.to.Add(pause)})
		}
	}
	return union(spells)
}
