package live

import (
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestARestartFindsWhatTheEngineHadSpent(t *testing.T) {
	const budgets = `fallback: {hourly_budget_usd: 1, daily_budget_usd: 2}`
	down, ok := fails(503, ""), says("hello")
	uncounted := respond(200, `{"choices":[{"message":{"content":"hello"},"finish_reason":"stop"}]}`)
	for name, c := range map[string]struct {
		policy   string
		replies  script
		microUSD float64 // an answer is 140, and the estimate 1,003
	}{
		"a fallback":                  {`chain: [{route: a}, {route: b}]`, script{down, ok}, 140},
		"a retry of the first step":   {`chain: [{route: a, retries: 1}, {route: b}]`, script{down, ok}, 0},
		"a retry of a later step":     {`chain: [{route: a, retries: 1}, {route: b, retries: 1}]`, script{down, down, down, ok}, 140},
		"one route on two steps":      {`chain: [{route: a}, {route: a}]`, script{says(""), ok}, 140},
		"a cut call":                  {`chain: [{route: a}, {route: b, timeout: 1s}]`, script{down, hangs}, 1003},
		"an answer without a count":   {`chain: [{route: a}, {route: b}]`, script{down, uncounted}, 1003},
		"a hedge that wins":           {`contract: {side_effect_free: true}, hedge: {after: 1s}, chain: [{route: a}, {route: b}]`, script{hangs, ok}, 140},
		"a match that rows hide":      {`match: {end_user: acme}, chain: [{route: a}, {route: b}]`, script{down, ok}, 140},
		"a rejected answer, then one": {`chain: [{route: a}, {route: b}, {route: a}]`, script{down, says(""), ok}, 280},
	} {
		inBubble(t, name, func(t *testing.T) {
			policy := "{" + c.policy + ", " + budgets + "}"
			before := newRig(t, policy, Options{}, c.replies...)
			before.ask(t.Context(), "", "Hindcast-End-User", "acme")
			before.rows()
			expect := func(who string, transport *Transport, want ...float64) {
				for i, b := range transport.Budgets() {
					if math.Abs(b.SpentUSD*1e6-want[i]) > 1e-6 {
						t.Errorf("%s: $%g of the %s's budget is spent, want $%g", who, b.SpentUSD, b.Period, want[i]/1e6)
					}
				}
			}
			restart := func() *Transport {
				after := newRig(t, policy, Options{}, ok)
				ledger := after.Ledger()
				for range 2 { // as when a rotation leaves a copy
					if err := ledger.Read(strings.NewReader("half a row, fallback\"}\n" + before.log.String() + `{"event":"attempt","oper`)); err != nil {
						t.Fatal(err)
					}
				}
				return after.Transport
			}
			expect("the first run", before.Transport, c.microUSD, c.microUSD)
			expect("a restart", restart(), c.microUSD, c.microUSD)
			time.Sleep(time.Hour)
			expect("an hour later", restart(), 0, c.microUSD)
			time.Sleep(23 * time.Hour)
			expect("a day later", restart(), 0, 0)
		})
	}
}

func TestARestartDoesNotRefillABudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const policy = `{contract: {expected_output_tokens: 20}, chain: [{route: a}, {route: b}], fallback: {daily_budget_usd: 0.0004}}`
		log, answers := "", 0
		for range 3 {
			r := newRig(t, policy, Options{}, func(w http.ResponseWriter, call *http.Request) {
				map[string]http.HandlerFunc{"a": fails(503, ""), "b": says("hello")}[call.Host](w, call)
			})
			if err := r.Ledger().Read(strings.NewReader(log)); err != nil {
				t.Fatal(err)
			}
			for range 2 {
				if r.ask(t.Context(), "").status == http.StatusOK {
					answers++
				}
			}
			r.rows()
			log += r.log.String()
		}
		if answers != 3 { // the third takes the spend from 280 to 420 millionths
			t.Errorf("%d fallbacks were made", answers)
		}
	})
}
