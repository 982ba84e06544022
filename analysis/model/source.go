package model

import (
	"cmp"
	"math"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Source is the world around the engine: who asks, and how providers answer.
// A fitted [Model] is one; a synthetic world and a scenario are others. It is
// safe for concurrent use. Prices belong to it, so every policy meets the same ones.
type Source interface {
	Traffic() *Traffic
	// Providers returns one possible history. The same arguments give the same
	// history, whatever is asked of it and in whatever order.
	Providers(seed uint64, replication int) Providers
}

// Providers answers calls. Its randomness is keyed by request, route and Nth,
// so that all policies meet the same luck. It is for one goroutine at a time.
type Providers interface {
	// Answer fills in every field of reply.
	Answer(call *Call, reply *Reply)
	// Jitter, in [0, 1), places the wait that follows the failure of a call.
	Jitter(call *Call) float64
	// Pick, in [0, 1), chooses the member of a weighted group; see [routing.Luck].
	// attempts is how many the request has started so far.
	Pick(request, attempts, try int) float64
	// HangsUp reports whether a request's caller does leave, now that its Traffic.HangUp has passed.
	HangsUp(request int) bool
	// Resend reports whether the caller sends a request again, and how long after it failed. sending counts from 0.
	Resend(request, sending int, failure routing.Class) (after time.Duration, again bool)
}

// PlainCallers is for Providers to embed, if their callers hang up as the traffic says and never send again.
type PlainCallers struct{}

// HangsUp is always true.
func (PlainCallers) HangsUp(int) bool { return true }

// Resend is never.
func (PlainCallers) Resend(int, int, routing.Class) (time.Duration, bool) { return 0, false }

// Traffic is the requests to replay. It is not changed once a replay has seen it.
type Traffic struct {
	Groups   []Group
	Routes   []RouteFacts
	Arrivals []Arrival // in order of time
	// OutputTokens, by request, is the length of its answer, which a token quota is charged for a promised call. Nil is unknown.
	OutputTokens []float32
	// HangUp, by request, is when its caller may stop waiting for the answer to start, or 0. The gateway is not told. Nil when all wait.
	HangUp []time.Duration
	// WaitsOnce, by request, says that HangUp counts from its first sending, and not anew from each. Nil when none does.
	WaitsOnce []bool
	// Session, by request, is below Sessions. Held is what a promised call finds of it in the cache. Both are nil when no cache is followed.
	Session  []uint32
	Sessions int
	Held     []float32
	// Deadline, by request, is its own, or 0. Nil when no request has one.
	Deadline []time.Duration
	// TTFT, by request, belongs with Arrival.Latency; 0 is unknown. Nil when nothing streams.
	TTFT []time.Duration
	// Overhead, by request, is the gateway's own time, which adds to its latency under any policy. Nil when there is none.
	Overhead []time.Duration
	// Tick is the step of the log's clock. 0 means that the arrivals are exact.
	Tick time.Duration
	// Sampled is the number of logged requests that the arrivals were multiplied from, or 0 for a full log.
	Sampled int
	// Stretches and Stratum are as in a [Trace].
	Stretches *Stretches
	Stratum   []uint32
}

// RouteFacts is what holds for a route under any policy.
type RouteFacts struct {
	Name string
	// Twin names the route that answers for it, if any; see [Traffic.Endpoint].
	Twin string
	// Limits applies where the policy states none of its own.
	Limits routing.Limits
	// Metering is how its quota is counted, whoever states it.
	Metering Metering
	// RefusalLatency is how long a call that finds the quota empty or the queue full takes to fail.
	RefusalLatency time.Duration
	refusals       []loggedRefusal // in order of time
	// Pools holds the servers that the route may be, if its latency follows its load. Histories take turns among them.
	Pools []Pool
	// Seen is the most that it is known to have carried. Tightest is the smallest server that would have done so unnoticed.
	Seen     Load
	Tightest Pool
	// Finite is set when it seems to be one team's own server, which has little to spare.
	Finite bool
	// Unwatched is the share of the time in which it may have been slow without the log's showing that.
	Unwatched float64
	// CacheTTL is how long it keeps a session's prompt after the start of a call; 0 is not at all.
	CacheTTL time.Duration
}

// PoolIn returns the route's server in a history.
func (f *RouteFacts) PoolIn(replication int) Pool {
	if len(f.Pools) == 0 {
		return Pool{}
	}
	return f.Pools[replication%len(f.Pools)]
}

// Beyond reports whether a load is far more than the route was seen to carry. A source that states no Tightest vouches for any.
func (f *RouteFacts) Beyond(l Load) bool {
	// A hosted API is taken to have room for well over twice its busiest minute. A busiest minute is itself a matter of luck.
	room := 2.5
	if f.Finite {
		room = 1.1
	}
	return f.Tightest.Places > 0 && l.AtOnce > 1 && (l.CallsPerMinute > room*f.Seen.CallsPerMinute || l.AtOnce > room*f.Seen.AtOnce)
}

// Worst returns the route's server with all that is not known of it at its worst. Places that are not known are the
// fewest that the log allows. If bounded, they are twice that, and a queue of unknown length holds twice what the route was seen to.
func (f *RouteFacts) Worst(p Pool, bounded bool) Pool {
	if p.KeepsCut == nil {
		p.KeepsCut = new(p.Reacts() && !bounded)
	}
	if !p.Reacts() {
		p.Pace = f.Tightest.Pace
	}
	p.Places = cmp.Or(p.Places, (1+index(bounded))*f.Tightest.Places)
	if bounded && p.Queue == nil {
		p.Queue, p.Refusal = new(max(2*int(f.Seen.AtOnce), p.Places)), routing.Overload
	}
	return p
}

// Arrival is one request.
//
// When Route is a route's index, the source promises that in every history the
// request's first call, if made there on arrival, is accepted after Latency and
// costs CostUSD. The replay then need not ask, unless the route is a pool or its cache holds something else.
type Arrival struct {
	At          routing.Time
	Latency     time.Duration
	CostUSD     float32
	InputTokens float32 // never NaN
	Group       uint16
	// Instance, modulo the policy's replicas, is the replica that takes it.
	Instance uint16
	Route    int16
	Stream   bool
	// Cloned marks a copy of a logged request, made to give more traffic. Nothing that it meets counts as replayed.
	Cloned bool
}

// Values of Arrival.Route that are not routes.
const (
	// NoPromise: every call must be asked for.
	NoPromise = -1
	// FromCache: the gateway answers it after Latency, under any policy.
	FromCache = -2
)

// Call asks how an attempt would go. One that a quota or a full queue then refuses is not counted in Nth.
type Call struct {
	Request int // index in Traffic.Arrivals
	Route   int // index in Traffic.Routes
	Sending int // how often the caller has sent the request before
	Nth     int // how many calls this sending has made to this route, or its twins, before
	At      routing.Time
	// Patience is how long the caller will wait. Past it, any longer Latency will do.
	Patience time.Duration
	// Previous is how the request's last call to this route ended; Skipped when Nth is 0.
	Previous routing.Class
	// Fallback is set after the first step.
	Fallback bool
	// Held, with HasHeld, is the length of the session's prompt that the route's cache holds. It is 0 when that is cold.
	HasHeld bool
	Held    float32
}

// Hang is the latency of a call that never ends.
const Hang time.Duration = math.MaxInt64 / 8

// Reply is how a call goes if nobody cuts it. On a pool, its times are those that it would have with the server to itself.
type Reply struct {
	Latency time.Duration
	// Logged is how long the log shows it to have lasted, or 0.
	Logged time.Duration
	// RanOn, if not 0, is its work in all when the log cut it and it kept its place. It is the same if it is cut again.
	RanOn time.Duration
	// TTFT is when a stream's content starts. 0: never, or not known before the end.
	TTFT       time.Duration
	RetryAfter time.Duration
	// CostUSD is billed if the call ends by itself, AbandonedUSD if it is cut,
	// cancelled or ambiguous. Both are NaN when unknown.
	CostUSD, AbandonedUSD float64
	OutputTokens          float64
	// CacheDoubtUSD is how far off its cost may be, where no session shows how warm the cache is.
	CacheDoubtUSD float64
	// An attempt that lasts up to ReplayedUpTo repeats the log. Past that, up to
	// InferredUpTo, it rests on like attempts. Past both it is extrapolation.
	ReplayedUpTo, InferredUpTo time.Duration
	Class                      routing.Class
	HasRetryAfter              bool
	// Guessed is set when the bill rests on an answer's length that the log does not give.
	Guessed bool
}

// Runs reports whether the provider works on the call, and so needs a place for it and reads its prompt.
func (r *Reply) Runs() bool { return r.Class.Answered() || r.Latency >= Hang }

// Evidence says what a simulated attempt rests on.
type Evidence uint8

// The grades of evidence, strongest first.
const (
	Replayed Evidence = iota
	Inferred
	Extrapolated

	// Grades sizes arrays indexed by Evidence.
	Grades = int(Extrapolated) + 1
)

func (e Evidence) String() string { return [...]string{"replayed", "inferred", "extrapolated"}[e] }

// Evidence grades the reply for an attempt that lasted so long.
func (r *Reply) Evidence(lasted time.Duration) Evidence {
	switch {
	case lasted <= r.ReplayedUpTo:
		return Replayed
	case lasted <= r.InferredUpTo:
		return Inferred
	}
	return Extrapolated
}
