package routing_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/routing"
)

type seededDraws struct{ *rand.Rand }

func (d seededDraws) Jitter(*routing.Request) float64         { return d.Float64() }
func (d seededDraws) Pick(*routing.Request, int, int) float64 { return d.Float64() }

func seededEngine(t *testing.T, text string) (*routing.Engine, *routing.Policy) {
	t.Helper()
	p, err := routing.ParsePolicy("policy.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	e, err := routing.NewEngine(p, seededDraws{rand.New(rand.NewPCG(1, 2))})
	if err != nil {
		t.Fatal(err)
	}
	return e, p
}

func TestRankingPrefersTheBestMember(t *testing.T) {
	const policy = `
version: 1
routes:
  cheap: {price: {input: 1, output: 1}}
  fast: {price: {input: 2, output: 2}}
  flaky: {price: {input: 1.5, output: 1.5}}
workloads:
  chat:
    chain: [{routes: {flaky: 1, cheap: 1, fast: 1}, rank_by: [CRITERIA]}]
`
	latency := []time.Duration{3 * time.Second, time.Second, 900 * time.Millisecond}
	for criteria, want := range map[string]string{
		"cost": "cheap", "latency": "flaky", "health, cost": "cheap", "health, latency": "fast", "health, latency, cost": "fast",
	} {
		e, p := seededEngine(t, strings.Replace(policy, "CRITERIA", criteria, 1))
		var counts [3]int
		for i := range 2000 {
			var r routing.Request
			now := routing.Time(i) * routing.Time(time.Minute)
			e.Start(&r, now)
			route, class := r.Attempt(0).Route, routing.Accepted
			if counts[route]++; route == 2 && counts[route]%4 != 1 {
				class = routing.Overload
			}
			e.Finish(&r, 0, now.Add(latency[route]), routing.Result{Class: class})
		}
		if counts[p.RouteIndex(want)] < 1850 || min(counts[0], counts[1], counts[2]) < 15 {
			t.Errorf("by %s: attempts %v; want most on %s and some on each", criteria, counts, want)
		}
	}
}

func TestRankingByCostNeedsPrices(t *testing.T) {
	p, err := routing.ParsePolicy("p.yaml", []byte("{version: 1, routes: {a: {}, b: {}}, workloads: {w: {chain: [{routes: {a: 1, b: 1}, rank_by: cost}]}}}"))
	if err != nil {
		t.Fatal(err)
	}
	if err := p.CheckPrices(); err == nil || !strings.Contains(err.Error(), `"a" has no price`) {
		t.Errorf("got %v", err)
	}
}
