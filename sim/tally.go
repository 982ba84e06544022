package sim

import (
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// Tally is what one workload got in one replay. Counts are weighted by their span.
type Tally struct {
	Workload string
	figure.Tally
	// Failures counts the failed requests by the engine's last reason. Unserved counts those that no workload of the policy matches.
	Failures [routing.NumReasons]float64
	Unserved float64
	// Routes is indexed like the traffic's routes.
	Routes []RouteTally
	Guesswork

	// laneClones counts the cloned requests that took the lane.
	laneClones float64
	// unusual lists the other requests that are more than one replayed attempt, when [RunOptions.TailEvidence] is set.
	unusual []footing
}

// Guesswork is how much of a tally the log does not vouch for.
type Guesswork struct {
	// FailedOn counts the failed requests by the weakest evidence under them.
	FailedOn Graded
	// Cushioned counts the extrapolated attempts that had a later step to fall back on.
	Cushioned float64
	// Diverted counts the requests that began after the first step, with a call that the log does not hold.
	Diverted float64
	// CutUSD and DrawnUSD are the spend that rests on guessed lengths of answers: of attempts that
	// the log cut, and of those that it does not hold. SquaredUSD sums the squares of their items.
	CutUSD, DrawnUSD, SquaredUSD float64
	// CacheDoubtUSD sums [model.Reply.CacheDoubtUSD].
	CacheDoubtUSD float64
	// Pooled is the time, in seconds, that logged answers spent in pools, and Moved how much of it the new load added or took away.
	Pooled, Moved float64
}

// MovedShare returns how much of the logged answers' time in pools the new load changed.
func (g *Guesswork) MovedShare() float64 { return figure.Or(g.Moved/g.Pooled, 0) }

// Graded is a count for each grade of evidence.
type Graded [model.Grades]float64

// Total returns the sum over the grades.
func (g Graded) Total() float64 { return g[model.Replayed] + g[model.Inferred] + g[model.Extrapolated] }

// Add adds other, so many times.
func (g *Graded) Add(other Graded, times float64) {
	for grade, n := range other {
		g[grade] += n * times
	}
}

// RouteTally counts one route's attempts.
type RouteTally struct {
	Attempts Graded
	// Refused counts those that a quota or a full queue turned away, and Cut those that a pool was working on or keeping in line.
	Refused, Cut float64
}

// footing is the evidence under one request.
type footing struct {
	latency  time.Duration
	attempts [model.Grades]uint16
	weight   float32
}

// Evidence counts the attempts by what they rest on.
func (t *Tally) Evidence() (attempts Graded) {
	for _, r := range t.Routes {
		attempts.Add(r.Attempts, 1)
	}
	return attempts
}

// TailEvidence counts the attempts of the slowest 1% of requests by what they rest on.
func (t *Tally) TailEvidence() (attempts Graded) {
	all := t.Ranking(figure.AnyLatency)
	threshold, ordinary := all.Quantile(0.99), 0.0
	for ms, weight := range all.All() {
		if ms >= threshold {
			ordinary += weight
		}
	}
	unusual := 0.0
	for _, f := range t.unusual {
		if unusual += float64(f.weight); model.Milliseconds(f.latency) >= threshold {
			ordinary -= float64(f.weight)
			for grade, n := range f.attempts {
				attempts[grade] += float64(n) * float64(f.weight)
			}
		}
	}
	// Clones are as common among the slowest ordinary requests as among the rest.
	cloned := t.laneClones / max(t.Requests-unusual, t.laneClones, 1)
	attempts.Add(Graded{model.Replayed: 1 - cloned, model.Inferred: cloned}, max(ordinary, 0)) // the threshold can split a bucket
	return attempts
}
