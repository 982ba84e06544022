package routing_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/rehearsal"
	"github.com/hindcast/hindcast/internal/routingtest"
	"github.com/hindcast/hindcast/routing"
)

const seeds = 400

// lateEvening is just before midnight, so that a run crosses into a new hour and day.
var lateEvening = midnight.Add(-10 * time.Second)

func mustEngine(t *testing.T, p *routing.Policy, luck routing.Luck) *routing.Engine {
	t.Helper()
	engine, err := routing.NewEngine(p, luck)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func TestEveryPromiseIsKept(t *testing.T) {
	kinds := map[routing.Kind]int{}
	for seed := range seeds {
		dice := routingtest.New(seed)
		p := dice.Policy()
		requests := dice.Requests(p, lateEvening, 100, 0.6)
		rehearsal.Stage{Engine: mustEngine(t, p, dice)}.Play(requests...)
		for _, r := range requests {
			a := audit{p, &p.Workloads[r.Workload], r}
			if fault := cmp.Or(a.time(), a.admission(), a.walk(), a.verdict()); fault != "" {
				t.Fatalf("seed %d, request %d: %s\n%s", seed, r.ID, fault, p.YAML())
			}
			for _, c := range r.Calls {
				kinds[c.Kind]++
			}
		}
		if fault := auditBudgets(p, requests); fault != "" {
			t.Fatalf("seed %d: %s\n%s", seed, fault, p.YAML())
		}
	}
	for kind := range routing.Hedge + 1 {
		if kinds[kind] < seeds {
			t.Errorf("only %d attempts of kind %s were checked", kinds[kind], kind)
		}
	}
}

// audit checks a played request against its policy, without the engine. Each method returns a fault or "".
type audit struct {
	p *routing.Policy
	w *routing.Workload
	r *rehearsal.Request
}

func (a audit) time() string {
	end := routing.Never
	for _, deadline := range []time.Duration{a.w.Contract.Deadline, a.r.Deadline} {
		if deadline > 0 {
			end = min(end, a.r.Arrival.Add(deadline-a.w.Contract.Reserve))
		}
	}
	if a.r.DecidedAt > max(end, a.r.Arrival) {
		return "decided after the deadline"
	}
	var waited time.Duration
	for _, c := range a.r.Calls {
		step := a.w.Chain[c.Step]
		if c.Start >= end || end.Sub(c.Start) < step.MinBudget {
			return "started without its min_budget"
		}
		if c.End > end || step.Timeout > 0 && c.End.Sub(c.Start) > step.Timeout {
			return "an attempt was not cut"
		}
		if waited += c.Backoff; c.Kind == routing.Retry && waited > routing.Or(a.w.RetryFor(int(c.Step)).Budget, math.MaxInt64) {
			return "waited past the retry budget"
		}
	}
	return ""
}

func estimate(r *routing.Route) float64 {
	rates := r.Price.Rates()
	return rates.Cost(routing.Usage{Input: routingtest.InputTokens, Output: routing.DefaultExpectedOutputTokens})
}

// billed is what the engine is told that a call cost.
func billed(p *routing.Policy, c *rehearsal.Call) float64 {
	if math.IsNaN(c.CostUSD) {
		return estimate(&p.Routes[c.Route])
	}
	return c.CostUSD
}

const roundingUSD = 1e-9

func (a audit) admission() string {
	if a.w.MaxAttempts > 0 && len(a.r.Calls) > a.w.MaxAttempts {
		return "over max_attempts"
	}
	var first, weight, spent float64
	for _, m := range a.w.Chain[0].Members() {
		first, weight = first+m.Weight*estimate(&a.p.Routes[a.p.RouteIndex(m.Route)]), weight+m.Weight
	}
	for _, c := range a.r.Calls {
		route := &a.p.Routes[c.Route]
		if route.Region == "abroad" && a.w.Contract.Disallowed != nil {
			return "called a route outside the contract"
		}
		if !slices.ContainsFunc(a.w.Chain[c.Step].Members(), func(m routing.Member) bool { return m.Route == route.Name && m.Weight > 0 }) {
			return "called a route outside its step"
		}
		if limit := a.w.Fallback.MaxPriceMultiple; limit != nil && c.Step > 0 && first > 0 && estimate(route) > *limit*first/weight+roundingUSD {
			return "over max_price_multiple"
		}
		spent += billed(a.p, c)
	}
	if spent > routing.Or(a.w.Contract.MaxCostUSD, math.Inf(1))+roundingUSD {
		return "over max_cost_usd"
	}
	return ""
}

func (a audit) walk() string {
	retries := 0
	for i, c := range a.r.Calls[min(1, len(a.r.Calls)):] {
		before := a.r.Calls[:i+1]
		previous, latest := before[i], slices.MaxFunc(before, func(x, y *rehearsal.Call) int { return cmp.Compare(x.End, y.End) })
		switch step := a.w.Chain[c.Step]; {
		case c.Kind == routing.Hedge:
			if i > 0 || a.w.Hedge == nil || c.Start != previous.Start.Add(*a.w.Hedge.After) || c.Step <= previous.Step {
				return "a hedge out of place"
			}
		case c.Start < latest.End:
			return "started while another attempt ran"
		case c.Kind == routing.Retry:
			allowed, own := step.RetriesByClass[a.r.Calls[i-retries].Class]
			if !own {
				allowed = step.Retries
			}
			if retries++; c.Step != previous.Step || retries > allowed || !a.w.RetryFor(int(c.Step)).On().Has(latest.Class) {
				return fmt.Sprintf("retry %d after %s is not allowed", retries, latest.Class)
			}
			continue
		case c.Step <= previous.Step || !a.w.Fallback.On().Has(latest.Class):
			return fmt.Sprintf("a fallback after %s is not allowed", latest.Class)
		}
		retries = 0
	}
	return ""
}

func (a audit) verdict() string {
	accepted := 0
	for _, c := range a.r.Calls {
		if c.Class == routing.Accepted {
			accepted++
		}
		if c.End > a.r.DecidedAt {
			return "an attempt outlived its request"
		}
	}
	if want := map[routing.Action]int{routing.Accept: 1, routing.Fail: 0}; a.r.Verdict.Action < routing.Accept || accepted != want[a.r.Verdict.Action] {
		return fmt.Sprintf("%d accepted answers and the verdict %+v", accepted, a.r.Verdict)
	}
	return ""
}

func auditBudgets(p *routing.Policy, requests []*rehearsal.Request) string {
	spent := map[[2]int64]float64{}
	for _, r := range requests {
		limits := p.Workloads[r.Workload].Fallback
		for _, c := range r.Calls {
			// The run is so short that its hours are its days.
			key := [2]int64{int64(r.Workload), int64(c.Start) / int64(time.Hour)}
			if c.Step > 0 {
				spent[key] += billed(p, c)
			}
			if spent[key] > min(routing.Or(limits.HourlyBudgetUSD, math.Inf(1)), routing.Or(limits.DailyBudgetUSD, math.Inf(1)))+roundingUSD {
				return "over a fallback budget"
			}
		}
	}
	return ""
}

func TestBreakersCloseOnceFaultsStop(t *testing.T) {
	for seed := range seeds {
		dice := routingtest.New(seed)
		p := &routing.Policy{
			Routes:    []routing.Route{{Name: "main", Breakers: []routing.Breaker{dice.Breaker(), dice.Breaker()}}},
			Workloads: []routing.Workload{{Chain: []routing.Step{{Route: "main"}}}},
		}
		engine := mustEngine(t, p, dice)
		healthy := dice.Requests(p, midnight.Add(time.Minute), 60, 0)
		for _, r := range healthy {
			r.Deadline = 0
		}
		rehearsal.Stage{Engine: engine}.Play(append(dice.Requests(p, midnight, 50, 0.9), healthy...)...)
		if state := engine.BreakerState(0, 0); state != routing.Closed {
			t.Fatalf("seed %d: the breaker is left %s\n%s", seed, state, p.YAML())
		}
	}
}

func TestTheLoserOfAStreamHasNoSay(t *testing.T) {
	p, err := routing.ParsePolicy("policy", []byte(`{version: 1, routes: {a: {}, b: {}}, workloads: {chat:
  {contract: {side_effect_free: true}, chain: [{route: a}, {route: b}], hedge: {after: 1s}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	start := func() (*routing.Engine, *routing.Request) {
		engine, r := mustEngine(t, p, rehearsal.Luck(0)), &routing.Request{Stream: true}
		engine.Wake(r, engine.Start(r, midnight).WakeAt)
		engine.FirstToken(r, 1)
		return engine, r
	}
	now := midnight.Add(2 * time.Second)

	engine, r := start()
	if d := engine.Finish(r, 0, now, routing.Result{Class: routing.Accepted}); d.Action != routing.Continue {
		t.Errorf("the loser answered before it was cancelled, and the decision is %+v", d)
	}
	engine, r = start()
	if d := engine.Finish(r, 1, now, routing.Result{Class: routing.Overload}); d.Action != routing.Fail || r.Outcome() != routing.Overload {
		t.Errorf("the winner failed before the loser was cancelled, and the decision is %+v with %s", d, r.Outcome())
	}
}

func TestEventsAllocateNothing(t *testing.T) {
	p, err := routing.LoadPolicy("../testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	engine, r, now := mustEngine(t, p, rehearsal.Luck(0.5)), &routing.Request{}, midnight
	allocations := testing.AllocsPerRun(200, func() {
		for d := engine.Start(r, now); d.Action != routing.Fail; {
			if now = now.Add(10 * time.Millisecond); d.Action == routing.Call {
				d = engine.Finish(r, d.Slot, now, routing.Result{Class: routing.Overload})
			} else {
				now = max(now, d.WakeAt)
				d = engine.Wake(r, now)
			}
		}
		now = now.Add(time.Second)
	})
	if allocations > 0 {
		t.Errorf("%v allocations a request", allocations)
	}
}
