package model

import (
	"time"

	"github.com/hindcast/hindcast/routing"
)

// step is a run of calls that share a state. It may be empty, to mark a change of context.
type step struct {
	first, last routing.Time
	from, to    int32 // its calls
	// seconds is the time from the middle of the step before to its own.
	seconds float32
	// stressed says that a busier route was in trouble during the gap before it.
	stressed bool
	// tallies, for a step of several calls, indexes timeline.tallies.
	talliesFrom, talliesTo int32
}

type tally struct {
	symbol uint16
	n      float32
}

// timeline is one route's calls, cut into steps.
type timeline struct {
	symbols []symbol
	ids     []uint16 // by call
	steps   []step
	tallies []tally
	covered Covered
}

// span is a stretch of time.
type span struct{ from, to routing.Time }

// window is how many calls are taken together where nothing is changing.
const window = 64

// newTimeline gives each call a step of its own wherever the route may be
// changing state, and one step to a whole window elsewhere. That keeps the edges
// of an outage sharp while a calm day costs little.
func newTimeline(calls []call, symbols []symbol, ids []uint16, stress []span, log span, covered Covered) *timeline {
	const finestSteps = 2_000_000 // bounds memory on a log that is never calm
	t := &timeline{symbols: symbols, ids: ids, covered: covered}
	var changes []routing.Time // stress starts at the even ones
	for _, s := range stress {
		changes = append(changes, s.from, s.to)
	}
	passed := 0
	add := func(first, last routing.Time, from, to int) {
		for ; passed < len(changes) && changes[passed] <= first; passed++ {
			if at := changes[passed]; len(t.steps) > 0 && at > t.steps[len(t.steps)-1].last {
				t.steps = append(t.steps, step{first: at, last: at, from: int32(from), to: int32(from), stressed: passed%2 == 1})
			}
		}
		t.steps = append(t.steps, t.stepOf(step{first: first, last: last, from: int32(from), to: int32(to), stressed: passed%2 == 1}))
	}
	add(log.from, log.from, 0, 0)
	steady := t.steadyWindows(calls)
	for from := 0; from < len(calls); {
		size := 1 + len(calls)/finestSteps
		if w := from / window; w < len(steady) && steady[w] {
			size = window
		}
		to := min(from+size, (from/window+1)*window, len(calls))
		add(calls[from].at, calls[to-1].at, from, to)
		from = to
	}
	end := max(log.to, t.steps[len(t.steps)-1].last)
	add(end, end, len(calls), len(calls))
	for i := 1; i < len(t.steps); i++ {
		t.steps[i].seconds = float32(max(watched(covered, t.steps[i-1].middle(), t.steps[i].middle()), instant).Seconds())
	}
	return t
}

func (s *step) middle() routing.Time { return s.first + (s.last-s.first)/2 }

// instant parts calls that the log gives one time.
const instant = time.Millisecond

// watched returns how much of a period counts as evidence. Time that the log does not cover counts for a few minutes
// however long it is: enough for a state to change in it, but not for one stray call to speak for years.
func watched(covered Covered, from, to routing.Time) time.Duration {
	const uncovered = 10 * time.Minute
	if to.Sub(from) <= uncovered {
		return to.Sub(from)
	}
	return min(to.Sub(from), covered.Within(from, to)+uncovered)
}

func (t *timeline) stepOf(s step) step {
	s.talliesFrom = int32(len(t.tallies))
calls:
	for _, id := range t.ids[s.from:s.to] {
		for i := int(s.talliesFrom); i < len(t.tallies); i++ {
			if t.tallies[i].symbol == id {
				t.tallies[i].n++
				continue calls
			}
		}
		t.tallies = append(t.tallies, tally{id, 1})
	}
	s.talliesTo = int32(len(t.tallies))
	return s
}

// steadyWindows marks the windows that look like both neighbours and hide neither a gap nor a burst of failures.
func (t *timeline) steadyWindows(calls []call) []bool {
	const fewCalls, alike = 4000, 13 // two like windows differ by more about once in a hundred
	if len(calls) < fewCalls {
		return nil
	}
	steady := make([]bool, len(calls)/window)
	var previous counts
	for w := range steady {
		current := t.countsOf(w*window, (w+1)*window)
		steady[w] = t.even(calls, w*window)
		if w > 0 && contrast(&previous, &current) > alike {
			steady[w-1], steady[w] = false, false
		}
		previous = current
	}
	return steady
}

func (t *timeline) countsOf(from, to int) (c counts) {
	for _, id := range t.ids[from:to] {
		c.add(t.symbols[id], 1)
	}
	return c
}

// even reports whether the window's calls, and its failures among them, are spread as chance would spread them.
func (t *timeline) even(calls []call, from int) bool {
	const wideGap = 12 // times the mean gap
	length := calls[from+window-1].at - calls[from].at
	var failures, changes float64
	for i := max(from, 1); i < min(from+window+1, len(calls)); i++ {
		failed := t.symbols[t.ids[i]].failed()
		if i < from+window && i > from && calls[i].at-calls[i-1].at > max(length/window*wideGap, routing.Time(time.Second)) {
			return false
		}
		if failed {
			failures++
		}
		if failed != t.symbols[t.ids[i-1]].failed() {
			changes++
		}
	}
	// Failures that come together make fewer changes between failing and working than scattered ones.
	const scattered = 0.7 // of the changes that chance would make
	rarer := min(failures, window-failures)
	return rarer < 2 || changes > scattered*2*rarer*(1-rarer/window)
}
