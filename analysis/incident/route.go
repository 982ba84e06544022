package incident

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
)

// call is a request's first attempt on a route.
type call struct {
	at routing.Time
	// slow is the logarithm of its latency over the usual for its size. It is NaN without an answer.
	slow  float32
	class routing.Class
}

// shares says how often calls end in each class.
type shares [routing.NumClasses]float64

// route is a route's calls in order of time, and how they go when all is well. Calls are not
// weighted: a sampled log has other rates than its traffic had, but it has them in and out of incidents alike.
type route struct {
	index uint16
	calls []call
	// usual is by hour of the day, since 429s come back with each day's peak.
	usual [hoursInDay]shares
	// centre and spread describe the slowness of its usual answers.
	centre, spread float64
	// spells are in order of time, and do not overlap.
	spells []*spell
}

// indexAt returns the place of the first call at or after a time.
func (r *route) indexAt(at routing.Time) int {
	return sort.Search(len(r.calls), func(i int) bool { return r.calls[i].at >= at })
}

// between returns the calls from one time to another, both included.
func (r *route) between(from, to routing.Time) []call {
	first := r.indexAt(from)
	return r.calls[first:max(r.indexAt(to+1), first)]
}

// nextAccepted returns the start of the first accepted call after a time, or [routing.Never].
func (r *route) nextAccepted(after routing.Time) routing.Time {
	for _, c := range r.calls[r.indexAt(after+1):] {
		if c.class == routing.Accepted {
			return c.at
		}
	}
	return routing.Never
}

// spellAfter returns the place of the first spell that has not ended by a time.
func (r *route) spellAfter(at routing.Time) int {
	return sort.Search(len(r.spells), func(i int) bool { return r.spells[i].to >= at })
}

// spellAt returns the spell that holds a time, or nil.
func (r *route) spellAt(at routing.Time) *spell {
	if i := r.spellAfter(at); i < len(r.spells) && r.spells[i].from <= at {
		return r.spells[i]
	}
	return nil
}

// learnUsual sets what is usual from the calls outside some runs, and from each hour's routine share of 429s.
func (r *route) learnUsual(troubled []run, routine *[hoursInDay]float64) {
	// No class is taken for rarer than rarest, so that one odd call proves nothing.
	const rarest, priorCalls, leastSpread, usualSpread, madToSD = 0.001, 20, 0.1, 0.3, 1.4826
	troubled = slices.SortedFunc(slices.Values(troubled), func(a, b run) int { return a.first - b.first })
	var counts shares
	var slows []float32
	total, stride := float64(priorCalls), strideOf(len(r.calls))
	for i, c := range r.calls {
		for len(troubled) > 0 && troubled[0].end <= i {
			troubled = troubled[1:]
		}
		if len(troubled) > 0 && troubled[0].first <= i {
			continue
		}
		if counts[c.class], total = counts[c.class]+1, total+1; i%stride == 0 && c.answered() {
			slows = append(slows, c.slow)
		}
	}
	r.centre = figure.Or(figure.QuantileOf(slows, 0.5), 0)
	for i, slow := range slows {
		slows[i] = float32(math.Abs(float64(slow) - r.centre))
	}
	r.spread = max(figure.Or(madToSD*figure.QuantileOf(slows, 0.5), usualSpread), leastSpread)
	for hour := range r.usual {
		u := &r.usual[hour]
		for class := range u {
			u[class] = max(counts[class]/total, rarest)
		}
		u[routing.RateLimit] = max(u[routing.RateLimit], routine[hour])
		u.acceptRest()
	}
}

// routine429s returns the share of calls that get a 429 at each hour of the day, on all but its worst day in seven.
func (r *route) routine429s() (routine [hoursInDay]float64) {
	type count struct{ limited, calls float64 }
	var days [hoursInDay][]count
	last := routing.Never
	for _, c := range r.calls {
		counts := &days[hourOf(c.at)]
		if hour := c.at / routing.Time(time.Hour); hour != last {
			*counts, last = append(*counts, count{}), hour
		}
		n := &(*counts)[len(*counts)-1]
		if n.calls++; c.class == routing.RateLimit {
			n.limited++
		}
	}
	const week = 7
	for hour, counts := range days {
		slices.SortFunc(counts, func(a, b count) int { return cmp.Compare(b.limited, a.limited) })
		var sum count
		for _, n := range counts[(len(counts)+week-1)/week:] {
			sum.limited, sum.calls = sum.limited+n.limited, sum.calls+n.calls
		}
		routine[hour] = sum.limited / (sum.calls + 1)
	}
	return routine
}

// levelDailySlowness takes out of each call the slowness that is usual at its hour of the day.
func (r *route) levelDailySlowness() {
	const fewest = 50
	var slows [hoursInDay][]float32
	for i, stride := 0, strideOf(len(r.calls)/hoursInDay); i < len(r.calls); i += stride {
		if c := &r.calls[i]; c.answered() {
			slows[hourOf(c.at)] = append(slows[hourOf(c.at)], c.slow)
		}
	}
	var usual [hoursInDay]float32
	for hour := range slows {
		if len(slows[hour]) >= fewest {
			usual[hour] = float32(max(figure.QuantileOf(slows[hour], 0.5), 0))
		}
	}
	for i := range r.calls {
		r.calls[i].slow -= usual[hourOf(r.calls[i].at)]
	}
}

// acceptRest gives the accepted class what the others leave, and always a little.
func (s *shares) acceptRest() {
	const least = 0.005
	rest := 1.0
	for _, share := range s[1:] {
		rest -= share
	}
	s[routing.Accepted] = max(rest, least)
}

func (c *call) answered() bool { return figure.Number(c.slow).Known() }

// strideOf returns the step that thins so many calls to as many as a median or a fit needs.
func strideOf(calls int) int {
	const enough = 10_000
	return calls/enough + 1
}

// medianSlow returns the median slowness of the answers among some calls, and how many those are.
func medianSlow(parts ...[]call) (median float64, answers int) {
	var slows []float32
	for _, calls := range parts {
		for i, stride := 0, strideOf(len(calls)); i < len(calls); i += stride {
			if calls[i].answered() {
				slows = append(slows, calls[i].slow)
			}
		}
	}
	return figure.QuantileOf(slows, 0.5), len(slows)
}
