// Package drift finds the routes whose latency, first-token time or failures left their usual range and stayed out of it.
//
// The calls since a moment are compared with like calls before it: of the same workload, model and size, at the same
// time of day and of the week. Short incidents are left out of both. The difference must be large beside the one
// between the route's earlier days, and must last to the end of the log.
package drift

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest"
)

const (
	// Shortest is how long a change must have lasted, and LeastHistory how much of the log must lie before it.
	Shortest     = 12 * time.Hour
	LeastHistory = 2 * day
	// LookBack is how much of the time before a window is used, and Longest how much time in all.
	LookBack = 7 * day
	Longest  = 56 * day

	day = 24 * time.Hour
)

// Measure is a thing that can drift.
type Measure string

// The measures. A time is the geometric mean of the accepted calls', and Failures is a share of the calls.
const (
	Latency    Measure = "latency"
	FirstToken Measure = "ttft"
	Failures   Measure = "failures"
)

// Unit returns what the measure's values are in.
func (m Measure) Unit() figure.Unit {
	if m == Failures {
		return figure.Share
	}
	return figure.Milliseconds
}

// Drift is a lasting change for the worse.
type Drift struct {
	Route   string    `json:"route"`
	Measure Measure   `json:"measure"`
	Since   time.Time `json:"since"`
	// Now is the value from then on, and Usual that of like calls before. Up to Low and High, a change could be chance or is small.
	Now   figure.Number `json:"now"`
	Usual figure.Number `json:"usual"`
	Low   figure.Number `json:"usual_low"`
	High  figure.Number `json:"usual_high"`
	// Ratio is Now / Usual.
	Ratio figure.Number `json:"ratio"`
	// Unsized is set when the log lacks the token counts that would rule out longer prompts or answers as the cause.
	Unsized bool `json:"may_be_longer_calls"`
}

// Check says whether one of a route's measures could be compared with its past.
type Check struct {
	Route   string  `json:"route"`
	Measure Measure `json:"measure"`
	// Skipped is the reason why not, or empty.
	Skipped string `json:"skipped,omitempty"`
	// Visible is the least ratio to the usual at which the last day would count as a drift.
	Visible figure.Number `json:"least_visible_ratio"`
}

// The reasons to skip a check.
const (
	TooShort  = "too little history"
	TooFew    = "too few calls"
	TooUnlike = "calls unlike the earlier ones"
	Idle      = "no recent calls"
)

// Result is what a search found. Embed it to get its JSON keys.
type Result struct {
	// Drifts are in order of their ratios, the largest first.
	Drifts []Drift `json:"drifts"`
	// DriftChecked is set when any check could be made. Without it, no drifts means that nothing is known.
	DriftChecked bool    `json:"drift_checked"`
	DriftChecks  []Check `json:"drift_checks"`
}

// Period is the calls of some time. Routes names the route of each of its shapes; those without one are ignored.
type Period struct {
	*ingest.History
	Routes []string
}

// Find searches the named routes. The periods are in order of time, and the log ends at end.
func Find(routes []string, end time.Time, periods ...Period) Result {
	result := Result{Drifts: []Drift{}, DriftChecks: []Check{}}
	byName := gather(periods)
	for _, name := range slices.Sorted(slices.Values(routes)) {
		r := cmp.Or(byName[name], &route{})
		for _, m := range []Measure{Latency, FirstToken, Failures} {
			s := r.series(m)
			if m == FirstToken && len(s.points) == 0 { // nothing streams
				continue
			}
			found, check := s.search(slotOf(end))
			if check.Route, check.Measure = name, m; len(periods) == 0 { // the log has no timeline
				check.Skipped = TooShort
			}
			result.DriftChecks, result.DriftChecked = append(result.DriftChecks, check), result.DriftChecked || check.Skipped == ""
			if found != nil {
				found.Route, found.Measure = name, m
				result.Drifts = append(result.Drifts, *found)
			}
		}
	}
	slices.SortStableFunc(result.Drifts, func(a, b Drift) int { return cmp.Compare(b.Now/b.Usual, a.Now/a.Usual) })
	return result
}

// slot numbers the periods of [ingest.SlotLength] since 1970.
type slot int64

const (
	slotsPerHour = slot(time.Hour / ingest.SlotLength)
	slotsPerDay  = 24 * slotsPerHour
)

func slotOf(t time.Time) slot { return slot(t.UnixNano() / int64(ingest.SlotLength)) }

func (s slot) time() time.Time { return time.Unix(0, int64(s)*int64(ingest.SlotLength)).UTC() }

func (s slot) hour() slot { return s - s%slotsPerHour }

func slotsIn(d time.Duration) slot { return slot(d / ingest.SlotLength) }

// route is one route's calls, in order of time. Their Shape is a place in kinds.
type route struct {
	kinds   []kind
	slots   []ingest.Slot
	answers []ingest.Answer
}

// kind is what calls must share to be alike.
type kind struct{ workload, covers, model, tier string }

func gather(periods []Period) map[string]*route {
	routes := map[string]*route{}
	for _, p := range periods {
		owners, kinds := make([]*route, len(p.Shapes)), make([]int32, len(p.Shapes))
		for i, s := range p.Shapes {
			if routes[p.Routes[i]] == nil {
				routes[p.Routes[i]] = &route{}
			}
			r := routes[p.Routes[i]]
			owners[i], kinds[i] = r, int32(len(r.kinds))
			r.kinds = append(r.kinds, kind{fmt.Sprintf("%q", s.Values), s.Covers, s.Target.Model, s.Tier})
		}
		for _, s := range p.Slots {
			r := owners[s.Shape]
			s.Shape = kinds[s.Shape]
			r.slots = append(r.slots, s)
		}
		for _, a := range p.Answers {
			r := owners[a.Shape]
			a.Shape = kinds[a.Shape]
			r.answers = append(r.answers, a)
		}
	}
	return routes
}

func (r *route) series(m Measure) *series {
	if m == Failures {
		return r.failures()
	}
	return r.times(m)
}

// numbering gives each key the next free number.
type numbering[K comparable] map[K]int

func (n numbering[K]) of(key K) int {
	i, ok := n[key]
	if !ok {
		i = len(n)
		n[key] = i
	}
	return i
}
