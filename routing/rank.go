package routing

import (
	"math"
	"slices"
)

// Criterion is something that a group's members can be ranked by.
type Criterion uint8

// The criteria.
const (
	ByHealth  Criterion = iota // the recent share of attempts that were accepted
	ByLatency                  // the recent time to an answer
	ByCost                     // the request's estimate
)

var criterionNames = []string{"health", "latency", "cost"}

func (c Criterion) String() string { return criterionNames[c] }

// MarshalText writes the criterion's name.
func (c Criterion) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads the criterion's name.
func (c *Criterion) UnmarshalText(text []byte) (err error) {
	*c, err = parseName[Criterion]("criterion", string(text), criterionNames)
	return err
}

const (
	// exploredShare of a ranked group's attempts still go by weight, so that a member that recovers is noticed.
	exploredShare = 0.05
	// recency is the weight of the latest result in a member's averages.
	recency = 0.1
)

// ranking orders a group's members by the product of the listed criteria, lowest
// first: attempts per accepted answer × latency × estimate. A member twice as dear
// thus wins if it is over twice as fast.
type ranking struct {
	by        []Criterion
	standings map[standingKey]*standing
}

// Each replica ranks by what it has seen itself.
type standingKey struct{ route, replica int32 }

// standing holds a member's moving averages. Latency is in nanoseconds, and infinite until it has answered.
type standing struct{ accepted, latency float64 }

// newRanking returns nil for a step that is drawn by weight.
func newRanking(s Step) *ranking {
	if len(s.RankBy) == 0 {
		return nil
	}
	return &ranking{by: s.RankBy, standings: map[standingKey]*standing{}}
}

// best returns the index of the first-ranked member in a set. Ties go to the one listed first.
func (k *ranking) best(r *Request, members []member, set uint64) int {
	best, lowest := -1, 0.0
	for j := range members {
		if set&(1<<j) == 0 {
			continue
		}
		if score := k.score(r, &members[j]); best < 0 || score < lowest {
			best, lowest = j, score
		}
	}
	return best
}

func (k *ranking) score(r *Request, m *member) float64 {
	// A member that was never tried counts as healthy and instant, which gets it measured.
	s, score := Or(k.standings[standingKey{m.route, int32(r.Replica)}], standing{accepted: 1}), 1.0
	for _, criterion := range k.by {
		switch criterion {
		case ByHealth:
			score /= s.accepted
		case ByLatency:
			score *= s.latency
		case ByCost:
			// The floor keeps the other criteria in play for a free route.
			const leastUSD = 1e-12
			score *= max(m.price.of(r.InputTokens), leastUSD)
		}
	}
	return score
}

// record takes an attempt's result. What is the caller's doing says nothing of the member's health.
func (k *ranking) record(r *Request, a *Running, now Time, class Class) {
	key := standingKey{a.Route, int32(r.Replica)}
	s := k.standings[key]
	if s == nil {
		s = &standing{accepted: 1, latency: math.Inf(1)}
		k.standings[key] = s
	}
	switch {
	case class == Accepted:
		s.accepted += recency * (1 - s.accepted)
	case class.Failure() && class != InvalidRequest && class != Refusal:
		s.accepted -= recency * s.accepted
	}
	switch took := float64(now - a.Start); {
	case class.Answered() && math.IsInf(s.latency, 1):
		s.latency = took
	case class.Answered(), (class == Timeout || class == Cancelled) && took > s.latency:
		s.latency += recency * (took - s.latency)
	}
}

// rankPrices requires a price of every member that is ranked by cost.
func (c *checker) rankPrices(w *Workload) {
	for _, s := range w.Chain {
		for _, m := range s.Routes {
			c.require(!slices.Contains(s.RankBy, ByCost) || c.Routes[c.RouteIndex(m.Route)].Price.Known(), "workloads."+w.Name+".chain",
				"route %q has no price to be ranked by; give it `price: {input: …, output: …}`", m.Route)
		}
	}
}
