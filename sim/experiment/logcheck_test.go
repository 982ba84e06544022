package experiment_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
	"github.com/hindcast/hindcast/sim/scenario"
)

// plainLog has a request a second, taken in turn by the workloads and answered by main at $0.01.
// One in twenty takes 20 s and the rest about 1 s. more is added to the file as it is.
func plainLog(t *testing.T, requests, workloads int, more string) string {
	log, rng := []byte("operation_id,workload,started_at,latency_ms,route,outcome,input_tokens,output_tokens\n"), rand.New(rand.NewPCG(1, 1))
	for i := range requests {
		ms := 800 + rng.IntN(400)
		if rng.IntN(20) == 0 {
			ms *= 20
		}
		log = fmt.Appendf(log, "%d,w%d,%d,%d,main,accepted,500,500\n", i, i%workloads, 1772323200+i, ms)
	}
	return testkit.Save(t, t.TempDir(), "log.csv", string(log)+more)
}

func policyOf(workloads string) *routing.Policy {
	const routes = "version: 1\nroutes: {main: {price: {input: 10, output: 10}}, backup: {price: {input: 10, output: 10}}}\nworkloads: "
	return testkit.Must(routing.ParsePolicy("policy.yaml", []byte(routes+workloads)))
}

const plainChain = "{chain: [{route: main, timeout: 30s}, {route: backup}]}"

func start(t *testing.T, log string, current *routing.Policy, c scenario.Conditions) *experiment.Experiment {
	t.Helper()
	return logged.Start(t, logged.File(t, log, analysis.Options{Current: current}), experiment.Setup{Replications: 8, Conditions: c})
}

func itself(t *testing.T, e *experiment.Experiment, unmodelled ...string) map[string]*experiment.Outcome {
	t.Helper()
	return testkit.Must(e.Try(t.Context(), experiment.Candidate{Policy: e.Log.Current, Unmodelled: unmodelled})).Workloads
}

func wantDoubt(t *testing.T, reasons []string, says string) {
	t.Helper()
	if got := strings.Join(reasons, "\n"); !strings.Contains(got, says) || (says == "") != (got == "") {
		t.Errorf("inconclusive because of %q, want %q", got, says)
	}
}

func TestOnlyTheWorkloadUnderAWrongPolicyIsInconclusive(t *testing.T) {
	t.Parallel()
	wrong := policyOf("{w0: " + plainChain + ", w1: {chain: [{route: main, timeout: 5s}, {route: backup}]}}")
	// What is imagined does not hide it.
	for _, c := range []scenario.Conditions{{}, {Traffic: 2}} {
		got := itself(t, start(t, plainLog(t, 2000, 2, ""), wrong, c))
		wantDoubt(t, got["w0"].Inconclusive, "")
		wantDoubt(t, got["w1"].Inconclusive, `does not give back the log of "w1": accepted p99 is`)
		wantDoubt(t, got["w1"].Inconclusive, "seems to run another policy")
		if p99 := got["w1"].Measured.AcceptedP99.Value; p99 < 20_000 {
			t.Errorf("the measured p99 is %v ms", p99)
		}
	}
}

func TestManyHonestWorkloadsAllStand(t *testing.T) {
	t.Parallel()
	const workloads = 200
	var rules []string
	for i := range workloads {
		rules = append(rules, fmt.Sprintf("w%d: %s", i, plainChain))
	}
	e := start(t, plainLog(t, 50*workloads, workloads, ""), policyOf("{"+strings.Join(rules, ", ")+"}"), scenario.Conditions{})
	if len(e.Checks) != workloads {
		t.Fatalf("%d workloads were checked", len(e.Checks))
	}
	for _, c := range e.Checks {
		wantDoubt(t, c.Inconclusive, "")
	}
}

func TestAChangeThatIsNotModelledIsInconclusive(t *testing.T) {
	t.Parallel()
	e := start(t, plainLog(t, 300, 1, ""), policyOf("{w0: "+plainChain+"}"), scenario.Conditions{})
	wantDoubt(t, itself(t, e, "routing_strategy")["w0"].Inconclusive, "differ in routing_strategy")
	wantDoubt(t, itself(t, e)["w0"].Inconclusive, "")
}

func TestAScenarioMustStrikeARequest(t *testing.T) {
	t.Parallel()
	for route, says := range map[string]string{"main": "never saw answer", "backup": "strikes no request"} {
		outage := scenario.Conditions{Faults: []scenario.Fault{{Routes: []string{route}, Kind: scenario.Outage, For: 2 * time.Minute}}}
		wantDoubt(t, itself(t, start(t, plainLog(t, 300, 1, ""), policyOf("{w0: "+plainChain+"}"), outage))["w0"].Inconclusive, says)
	}
}

func TestRequestsThatThePolicyLacksAreStillBilled(t *testing.T) {
	t.Parallel()
	got := itself(t, start(t, plainLog(t, 600, 2, ""), policyOf("{w0: "+plainChain+"}"), scenario.Conditions{Traffic: 2}))
	testkit.Near(t, "the bill", got["w0"].TotalCost.Value+got["w1"].TotalCost.Value, 1200*0.01, 0.01)
	wantDoubt(t, got["w1"].Inconclusive, "Neither policy has a workload")
	testkit.Near(t, "the replayed share of twice the traffic", got["w0"].Evidence.Replayed, 0.5, 0.01)
}

func TestUnreadRowsCountOnlyIfTheyCouldMoveAFigure(t *testing.T) {
	t.Parallel()
	const ragged = "x,w0,1772323200,900,main,accepted,500,500,and,more\n"
	for rows, says := range map[int]string{1: "", 40: "Part of the log could not be read"} {
		e := start(t, plainLog(t, 2000, 1, strings.Repeat(ragged, rows)), policyOf("{w0: "+plainChain+"}"), scenario.Conditions{})
		wantDoubt(t, e.Checks["w0"].Inconclusive, says)
	}
}

func TestALogOfTwoPoliciesIsItsOwnBaseline(t *testing.T) {
	t.Parallel()
	// One call in five fails, and only every other request may retry.
	log, rng := []byte("operation_id,workload,started_at,latency_ms,route,outcome\n"), rand.New(rand.NewPCG(1, 1))
	for i := range 6000 {
		for attempt, outcome := 0, ""; attempt <= i%2 && outcome != "accepted"; attempt++ {
			outcome = map[bool]string{true: "overload", false: "accepted"}[rng.IntN(5) == 0]
			log = fmt.Appendf(log, "%d,w0,%d.%d,100,main,%s\n", i, 1772323200+i, 2*attempt, outcome)
		}
	}
	retry := policyOf("{w0: {chain: [{route: main, retries: 1}]}}")
	in := logged.File(t, testkit.Save(t, t.TempDir(), "log.csv", string(log)), analysis.Options{Candidates: []*routing.Policy{retry}})
	e := logged.Start(t, in, experiment.Setup{Replications: 8})
	wantDoubt(t, e.Checks["w0"].Inconclusive, "the inferred policy does not give back")
	got := testkit.Must(e.Try(t.Context(), experiment.Candidate{Policy: retry})).Workloads["w0"]
	wantDoubt(t, got.Inconclusive, "")
	testkit.Near(t, "the failure rate", 1-got.AcceptedRate.Value, 0.04, 0.15)
}

func TestARouteThatLeadsElsewhereIsNotReplayedAsBefore(t *testing.T) {
	t.Parallel()
	on := func(provider, model string) *routing.Policy {
		p := policyOf("{w0: " + plainChain + "}")
		p.Routes[0].Provider, p.Routes[0].Model = provider, model
		return p
	}
	log := "started_at,latency_ms,workload,route,outcome,model\n"
	for i := range 50 {
		log += fmt.Sprintf("%d,%d,w0,main,accepted,big-2026-01-15\n", 1772323200+i, 900+i)
	}
	path := testkit.Save(t, t.TempDir(), "log.csv", log)
	for _, current := range []*routing.Policy{on("acme", "big"), nil} {
		for candidate, says := range map[*routing.Policy]string{on("acme", "big"): "", on("ACME", "acme/big"): "", on("", ""): "", on("acme", "big-mini"): `leads to "acme/big-mini"`} {
			in := logged.File(t, path, analysis.Options{Current: current, Candidates: []*routing.Policy{candidate}})
			got := testkit.Must(logged.Start(t, in, experiment.Setup{Replications: 8}).Try(t.Context(), experiment.Candidate{Policy: in.Candidates[0]}))
			wantDoubt(t, got.Workloads["w0"].Inconclusive, says)
		}
	}
}

func TestWholeSecondsAreTooCoarseForAShortTail(t *testing.T) {
	t.Parallel()
	for shortest, says := range map[int]string{1: "whole seconds", 22: ""} {
		log := "started_at,latency_ms,workload,route,outcome\n"
		for i := range 100 {
			log += fmt.Sprintf("%d,%d000,w0,main,accepted\n", 1772323200+i, shortest+i%6)
		}
		e := start(t, testkit.Save(t, t.TempDir(), "log.csv", log), policyOf("{w0: "+plainChain+"}"), scenario.Conditions{})
		wantDoubt(t, e.Checks["w0"].Inconclusive, says)
	}
}

func TestAPartOfTheTrafficAllowsForWhichPartItIs(t *testing.T) {
	t.Parallel()
	log, p := plainLog(t, 4000, 1, ""), policyOf("{w0: "+plainChain+"}")
	wantDoubt(t, itself(t, start(t, log, p, scenario.Conditions{Traffic: 0.01}))["w0"].Inconclusive, "leaves 40 requests")
	part := itself(t, start(t, log, p, scenario.Conditions{Traffic: 0.2}))["w0"]
	wantDoubt(t, part.Inconclusive, "")
	// The slow twentieth is spread evenly over 8 s, and p99's level has the error of a share among 800 of 4,000.
	levelError := math.Sqrt(0.99 * 0.01 * (1.0/800 - 1.0/4000))
	testkit.Near(t, "the reach of p99", part.AcceptedP99.High-part.AcceptedP99.Value, figure.Z90*levelError*20*8000, 0.5)
}
