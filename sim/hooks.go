package sim

import (
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// Hooks watch a replay, in order of time. Any may be nil. What they are given
// is valid only during the call. A routing.Request's ID is its index in the traffic.
//
// With any but Engine set, every request takes the full path through the engine, which is several times slower.
type Hooks struct {
	// Attempt is called when an attempt ends.
	Attempt func(*AttemptEvent)
	// Request is called when a request is decided and its attempts have ended.
	Request func(*RequestEvent)
	// Decision is called with each decision, before it is carried out.
	Decision func(r *routing.Request, now routing.Time, d routing.Decision)
	// Engine hears what the engine passed over, and of breakers. Its route indexes are the policy's.
	Engine routing.Observer
}

func (h *Hooks) watchRequests() bool {
	return h != nil && (h.Attempt != nil || h.Request != nil || h.Decision != nil)
}

// AttemptEvent is an attempt that has ended.
type AttemptEvent struct {
	// Running is the engine's record. Its Route is an index in the policy.
	routing.Running
	// Call is what the provider was asked. Its Route is an index in the traffic.
	Call model.Call
	// Reply is how it would have gone uncut.
	Reply model.Reply
	End   routing.Time
	// TTFT is 0 unless content arrived.
	TTFT     time.Duration
	CostUSD  float64
	Replica  int
	Class    routing.Class
	Evidence model.Evidence
	// Cut: the caller stopped it. Abandoned: that, or it was ambiguous. Refused: a quota turned it away.
	Cut, Abandoned, Refused bool
}

// RequestEvent is a request that has ended.
type RequestEvent struct {
	Request int // index in the traffic
	// Tally is the index of its workload in the replay's result.
	Tally    int
	Latency  time.Duration
	CostUSD  float64
	Attempts int
	Outcome  routing.Class
	Reason   routing.Reason
	FellBack bool
}
