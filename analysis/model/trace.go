// Package model turns a log into a [Source]: something that can say how any
// call would have gone, the calls that the log holds and those it does not.
//
// Load a [Trace], [Fit] it, and hand the [Model] to the simulator. The model
// knows the policy that wrote the log, and nothing of any candidate.
package model

import (
	"math"
	"time"

	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/routing"
)

// MaxRequests is the most requests that one replay takes.
const MaxRequests = 50_000_000

// Trace is a log as flat arrays. Any float that the log does not give is NaN.
type Trace struct {
	Groups []Group
	Routes []string
	// Prices, like Routes, says what each one's models charge. When it is nil, a route has the one price in [Options].
	Prices []price.Route
	// Requests are in order of arrival. Each one's attempts are together in Attempts, in order.
	Requests []Request
	Attempts []Attempt
	// Benchmarks are attempts that tell how a route behaves but were not traffic.
	Benchmarks []Benchmark
	// Months, by workload, is its part of the routes' monthly prices. It is nil when there are none.
	Months map[string]Months

	// Stretches is nil unless the requests are stretches of a longer log. Stratum, by request, is then an index in its Strata.
	Stretches *Stretches
	Stratum   []uint32

	// The columns below are nil when the log has no such field.

	// Weight, by request, is 1/sample_rate.
	Weight []float32
	// DeadlineMS, by request, is its own deadline.
	DeadlineMS []float32
	// Instance, by request, numbers the gateway replica from 0.
	Instance []uint16
	// Session, by request, numbers its conversation from 1, or is NoSession.
	Session []uint32
	// TTFTMS, by attempt, is the time from its start to its first token.
	TTFTMS []float32
	// CachedTokens and CacheWriteTokens, by attempt, are parts of its input.
	CachedTokens, CacheWriteTokens []float32
}

// Group is the requests that agree in every field that a policy matches on or a report groups by.
type Group struct {
	// Workload is the name under which the group is reported. Groups may share one.
	Workload string
	// Fields holds the log's own values, "workload" among them.
	Fields map[string]string
	// MonthsEach is, in a [Traffic], what each of its arrivals carries of the routes' monthly prices.
	MonthsEach Months
}

// Field returns a field's value, in the form that [routing.Policy.MatchWorkload] takes.
func (g Group) Field(name string) string { return g.Fields[name] }

// Request is one logged request.
type Request struct {
	Arrival     routing.Time
	LatencyMS   float32
	InputTokens float32
	// First is the index of its first attempt; it has Count of them, perhaps none.
	First   uint32
	Count   uint16
	Group   uint16
	Outcome routing.Class
	Stream  bool
	// CacheHit marks a request that the gateway answered itself. It has no attempts.
	CacheHit bool
}

// Attempt is one logged call to a provider.
type Attempt struct {
	// StartMS counts from the request's arrival.
	StartMS      float32
	LatencyMS    float32
	RetryAfterMS float32
	OutputTokens float32
	// CostUSD is as logged or, for an answer, from its tokens and its model's price.
	CostUSD float32
	Route   uint16
	// Model is an index in the models of its route's [Trace.Prices].
	Model uint16
	Class routing.Class
	Flags Flags
}

// Flags qualify an Attempt.
type Flags uint8

// The flags.
const (
	// Cut marks a Timeout that the caller made, or a Cancelled: the true latency is longer.
	Cut Flags = 1 << iota
	// Recovered marks an attempt that the log hid and that was inferred from the policy and the gaps in time.
	Recovered
)

// Benchmark is an attempt from a benchmark run.
type Benchmark struct {
	Attempt
	InputTokens, TTFTMS float32
}

// AttemptsOf returns request i's attempts.
func (t *Trace) AttemptsOf(i int) []Attempt {
	r := &t.Requests[i]
	return t.Attempts[r.First : r.First+uint32(r.Count)]
}

// WeightOf returns how many requests the logged request i stands for.
func (t *Trace) WeightOf(i int) float64 {
	if t.Weight == nil {
		return 1
	}
	return float64(t.Weight[i])
}

// Duration converts one of the trace's millisecond values.
func Duration(ms float32) time.Duration {
	return time.Duration(float64(ms) * float64(time.Millisecond))
}

// Milliseconds is the inverse of Duration.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// WholeSeconds reports whether the answers' latencies were rounded to seconds. A few round values may be a mock's.
func (t *Trace) WholeSeconds() bool {
	const second, inARow = 1000, 4
	seen := map[int]bool{}
	for i := range t.Attempts {
		if a := &t.Attempts[i]; a.Class.Answered() && known(a.LatencyMS) {
			if math.Mod(float64(a.LatencyMS), second) != 0 {
				return false
			}
			seen[int(a.LatencyMS/second)] = true
		}
	}
	for from := range seen {
		to := from
		for seen[to] {
			to++
		}
		if to-from >= inARow {
			return true
		}
	}
	return false
}
