package model

import (
	"sort"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// A fallback is called in bursts, when the routes before it fail. However many those calls are, they are
// only a few looks at it, and between them it may have had outages of a kind that the log never saw.

// unwatched is what a route's log leaves open.
type unwatched struct {
	// looks holds its bursts of calls, in order.
	looks []span
	// down is the share of the rest of the time in which it is expected to have been down.
	down float64
	// blind is the share of the log's time in which a spell of a few minutes could have passed unseen.
	blind float64
}

// length returns the time from the first request to the last, less any between stretches.
func (t *Trace) length() time.Duration {
	if t.Stretches != nil {
		return t.Stretches.Read.Duration()
	}
	return t.Requests[len(t.Requests)-1].Arrival.Sub(t.Requests[0].Arrival)
}

// fitUnwatched expects a route to be down half as much as the busier one is, until its looks say otherwise.
func (r *route) fitUnwatched(log time.Duration) {
	const near, most, priorOutages = 2 * time.Second, 0.02, 0.5
	if r.like == nil {
		return
	}
	u := &r.unwatched
	for _, c := range r.calls {
		if last := len(u.looks) - 1; last >= 0 && c.at <= u.looks[last].to {
			u.looks[last].to = c.at.Add(near)
		} else {
			u.looks = append(u.looks, span{c.at.Add(-near), c.at.Add(near)})
		}
	}
	// A spell shows only in several calls, so it takes one every few seconds to see it.
	const often = 20 * time.Second
	var watched time.Duration
	for i, look := range u.looks {
		gap := often
		if i+1 < len(u.looks) {
			gap = min(u.looks[i+1].from.Sub(look.to), often)
		}
		watched += look.to.Sub(look.from) + gap
	}
	u.blind = max(1-watched.Seconds()/max(log, often).Seconds(), 0)
	var inTrouble, all float64
	for k := range r.like.states {
		s := &r.like.states[k]
		inTrouble, all = inTrouble+s.failing()*float64(index(k > 0)), all+s.failing()+s.runs
	}
	prior := min(inTrouble/all, most) / 2
	u.down = prior * priorOutages / (priorOutages + prior*float64(len(u.looks)))
}

// draw returns a variant's share of time down, from a normal score. Most have next to none, and a few a lot.
func (u *unwatched) draw(score float64) float64 { return u.down * score * score }

func (u *unwatched) holds(at routing.Time) bool {
	i := sort.Search(len(u.looks), func(i int) bool { return u.looks[i].to >= at })
	return i == len(u.looks) || u.looks[i].from > at
}
