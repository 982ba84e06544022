package routing_test

import (
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/rehearsal"
	"github.com/hindcast/hindcast/routing"
)

func TestATimeoutAtTheRequestsOwnDeadlineSparesTheRoute(t *testing.T) {
	p, err := routing.ParsePolicy("policy", []byte(`{version: 1, routes: {a: {breakers: [{consecutive_failures: 1, open_for: 1m}]}},
  workloads: {chat: {contract: {deadline: 8s, reserve: 10ms}, chain: [{route: a}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for deadline, want := range map[time.Duration]routing.BreakerState{50 * time.Millisecond: routing.Closed, 0: routing.Open, time.Minute: routing.Open} {
		engine, r := mustEngine(t, p, rehearsal.Luck(0)), &routing.Request{Deadline: deadline}
		engine.Start(r, midnight)
		engine.Finish(r, 0, r.Attempt(0).CutAt, routing.Result{Class: routing.Timeout})
		if got := engine.BreakerState(0, 0); got != want || r.Outcome() != routing.Timeout {
			t.Errorf("with a deadline of %v the breaker is %s and the outcome %s", deadline, got, r.Outcome())
		}
		if got := engine.BreakerStateAt(0, 0, midnight.Add(time.Hour)); got != min(want, routing.HalfOpen) {
			t.Errorf("an hour after it was %s, the breaker is %s", want, got)
		}
	}
}
