package routing_test

import (
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/routing"
)

func TestInheritKeepsBreakersAndBudgets(t *testing.T) {
	const policy = `
version: 1
routes:
  main: {model: old, breakers: [{consecutive_failures: 1}]}
  backup: {price: {input: 0, output: 2000}}
workloads:
  chat: {chain: [{route: main}, {route: backup}], fallback: {daily_budget_usd: 1.5}}
`
	now := routing.Time(time.Hour)
	old, oldPolicy := seededEngine(t, policy)
	var r routing.Request
	old.Start(&r, now)
	old.Finish(&r, 0, now, routing.Result{Class: routing.Overload})
	old.Finish(&r, 0, now, routing.Result{Class: routing.Accepted, CostUSD: 1})

	for _, c := range []struct {
		from, to string
		want     routing.Reason
	}{
		{"{route: main}", "{route: main, timeout: 1s}", routing.OverDailyBudget},
		{"1.5", "2", routing.FallingBack},
		{"model: old", "model: new", routing.FirstChoice},
	} {
		e, p := seededEngine(t, strings.Replace(policy, c.from, c.to, 1))
		e.Inherit(p, old, oldPolicy)
		d := e.Start(&r, now)
		if d.Action == routing.Call && r.Attempt(0).Step > 0 {
			d.Reason = routing.FallingBack
		}
		if d.Reason != c.want {
			t.Errorf("with %s: %v, want %v", c.to, d.Reason, c.want)
		}
	}
}
