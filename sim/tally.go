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

	Requests, Accepted float64
	// FellBack counts the requests that started an attempt after the first step.
	FellBack float64
	// Failures counts the failed requests by the engine's last reason.
	Failures [routing.NumReasons]float64
	// Routes is indexed like the traffic's routes.
	Routes []RouteTally

	// LoggedUSD and AbandonedUSD add up to all spend; FallbackUSD is its part after
	// the first step. Each is NaN when a price in it is unknown.
	LoggedUSD, AbandonedUSD, FallbackUSD float64

	AcceptedLatency, FailedLatency, TTFT Histogram

	// failedOn counts the failed requests by the weakest evidence under them.
	failedOn [model.Grades]float64
	// cushioned counts the extrapolated attempts that had a later step to fall back on.
	cushioned float64
	// diverted counts the requests that began after the first step, with a call that the log does not hold.
	diverted float64
	// Of the spend that rests on guessed lengths, leanUSD is how far it may all be off, and guessedSquares sums its items' squares.
	leanUSD, guessedSquares float64
	// unusual lists the requests that are more than one replayed attempt, when evidence is asked for.
	unusual []footing
}

// RouteTally counts one route's attempts.
type RouteTally struct {
	// Attempts is split by what each rests on.
	Attempts [model.Grades]float64
	// Refused counts those that a quota turned away.
	Refused float64
}

// Total returns the number of attempts.
func (r RouteTally) Total() float64 { return sum(r.Attempts) }

func sum(grades [model.Grades]float64) float64 {
	return grades[model.Replayed] + grades[model.Inferred] + grades[model.Extrapolated]
}

// footing is the evidence under one request.
type footing struct {
	latency  time.Duration
	attempts [model.Grades]uint16
}

// Evidence counts the attempts by what they rest on.
func (t *Tally) Evidence() (attempts [model.Grades]float64) {
	for _, r := range t.Routes {
		for grade, n := range r.Attempts {
			attempts[grade] += n
		}
	}
	return attempts
}

// Attempts returns the number of attempts started.
func (t *Tally) Attempts() float64 { return sum(t.Evidence()) }

// Latency returns the latencies of all requests, accepted or not.
func (t *Tally) Latency() *Histogram {
	all := new(Histogram)
	all.Merge(&t.AcceptedLatency)
	all.Merge(&t.FailedLatency)
	return all
}

// tailEvidence counts the attempts of the slowest 1% of requests by what they rest on.
func (t *Tally) tailEvidence() (attempts [model.Grades]float64) {
	all := t.Latency()
	threshold := all.Quantile(0.99)
	for ms, weight := range all.All() {
		if ms >= threshold {
			attempts[model.Replayed] += weight
		}
	}
	for _, f := range t.unusual {
		if model.Milliseconds(f.latency) >= threshold {
			attempts[model.Replayed]--
			for grade, n := range f.attempts {
				attempts[grade] += float64(n)
			}
		}
	}
	attempts[model.Replayed] = max(attempts[model.Replayed], 0) // the threshold can split a bucket
	return attempts
}

// levels are those of each latency's three figures, which follow one another.
var levels = [...]float64{0.5, 0.95, 0.99}

// sourceOf returns the histograms that a latency figure is read from, and its place in levels.
func (t *Tally) sourceOf(n figure.Name) (a, b *Histogram, level int) {
	switch n {
	case figure.LatencyP50, figure.LatencyP95, figure.LatencyP99:
		return &t.AcceptedLatency, &t.FailedLatency, int(n - figure.LatencyP50)
	case figure.AcceptedP50, figure.AcceptedP95, figure.AcceptedP99:
		return &t.AcceptedLatency, &nothing, int(n - figure.AcceptedP50)
	}
	return &t.TTFT, &nothing, int(n - figure.TTFTP50)
}

// values returns every figure.
func (t *Tally) values() (all [figure.Names]float64) {
	for n := range figure.Names {
		if n.Unit() != figure.Milliseconds {
			all[n] = t.Value(n)
		} else if a, b, level := t.sourceOf(n); level == 0 {
			copy(all[n:], levels[:])
			quantiles(all[n:][:len(levels)], a, b)
		}
	}
	return all
}

// Value returns one of the standard figures, or NaN.
func (t *Tally) Value(n figure.Name) float64 {
	switch n {
	case figure.AcceptedRate:
		return figure.Ratio(t.Accepted, t.Requests)
	case figure.CostPerAccepted:
		return figure.Ratio(t.LoggedUSD+t.AbandonedUSD, t.Accepted)
	case figure.TotalCost:
		return t.LoggedUSD + t.AbandonedUSD
	case figure.LoggedCost:
		return t.LoggedUSD
	case figure.AbandonedCost:
		return t.AbandonedUSD
	case figure.FallbackCost:
		return t.FallbackUSD
	case figure.AttemptsPerRequest:
		return figure.Ratio(t.Attempts(), t.Requests)
	case figure.FallbackRate:
		return figure.Ratio(t.FellBack, t.Requests)
	}
	a, b, level := t.sourceOf(n)
	at := [1]float64{levels[level]}
	quantiles(at[:], a, b)
	return at[0]
}
