package live

import (
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Watcher hears what a transport does. Either function may be nil.
type Watcher struct {
	// Request hears of each request that has ended. It is called concurrently, and must be quick.
	Request func(Report)
	// Breaker hears of each change in order, apart from the requests.
	Breaker func(BreakerChange)
}

// Report is a request that has ended. Its rows are those of the log, and must not be changed.
type Report struct {
	// Workload is the policy's name for it. A row has the caller's.
	Workload string
	Request  routing.Attempt
	Attempts []routing.Attempt
	// CostsUSD has, by attempt, the bill, the estimate for one that was abandoned, or NaN.
	CostsUSD []float64
}

// BreakerChange says that the most restrictive state among a route's breakers has changed.
type BreakerChange struct {
	At    time.Time
	Route string
	State routing.BreakerState
}

// Watch adds a watcher.
func (t *Transport) Watch(w Watcher) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchers = append(t.watchers, w)
}

// Breakers returns the state of each route that has any.
func (t *Transport) Breakers() map[string]routing.BreakerState {
	t.mu.Lock()
	defer t.mu.Unlock()
	states := map[string]routing.BreakerState{}
	for i, r := range t.plan.policy.Routes {
		if len(r.Breakers) > 0 {
			states[r.Name] = t.plan.engine.BreakerStateAt(i, 0, t.now())
		}
	}
	return states
}

func (t *Transport) report(r Report) {
	t.mu.Lock()
	watchers := t.watchers
	t.mu.Unlock()
	for _, w := range watchers {
		if w.Request != nil {
			w.Request(r)
		}
	}
}

// announce is called under the lock, so it only queues the change behind the one before it.
func (t *Transport) announce(change BreakerChange) {
	watchers, before, done := t.watchers, t.announced, make(chan struct{})
	t.announced = done
	go func() {
		defer close(done)
		<-before
		for _, w := range watchers {
			if w.Breaker != nil {
				w.Breaker(change)
			}
		}
	}()
}

// announceResets tells of the breakers that a new plan did not inherit.
func (t *Transport) announceResets(old, next *plan) {
	for i, r := range next.policy.Routes {
		if j, state := old.policy.RouteIndex(r.Name), next.engine.BreakerState(i, 0); j >= 0 && old.engine.BreakerState(j, 0) != state {
			t.announce(BreakerChange{t.now().UTC(), r.Name, state})
		}
	}
}

// observer passes on the changes of a plan's breakers, for as long as new requests meet them.
type observer struct {
	transport *Transport
	plan      *plan
}

func (o observer) BreakerChanged(now routing.Time, route, _ int, state routing.BreakerState) {
	if o.plan == o.transport.plan {
		o.transport.announce(BreakerChange{now.UTC(), o.plan.policy.Routes[route].Name, state})
	}
}

func (observer) PassedOver(*routing.Request, routing.Time, int, int, routing.Reason) {}
func (observer) NoRetry(*routing.Request, routing.Time, routing.Reason)              {}
