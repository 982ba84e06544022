package analysis

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/hindcast/hindcast/analysis/infer"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

func TestInferredPolicyIsTheLoggedOne(t *testing.T) {
	for _, kind := range []string{"brownouts", "hedged", "long-breaker", "tight-timeout", "shared-route", "unstated-quota"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w, log := synthetic(kind, 25_000)
			in := read(t, storeOf(t, log), Options{})
			got := testkit.Must(routing.ParsePolicy("inferred", in.Current.YAML()))
			for _, want := range w.Logged.Workloads {
				found := got.Workloads[got.WorkloadIndex(want.Name)]
				if !reflect.DeepEqual(found.Chain[0], want.Chain[0]) || found.Chain[1].Route != want.Chain[1].Route || !reflect.DeepEqual(found.Hedge, want.Hedge) ||
					found.Contract.Deadline != 0 && found.Contract.Deadline != want.Contract.Deadline || found.Retry.WaitAfterLast {
					t.Fatalf("inferred:\n%s\nlogged:\n%s", got.YAML(), w.Logged.YAML())
				}
				testkit.Near(t, "backoff", float64(*found.Retry.Base), float64(*want.Retry.Base), 0.11)
			}
			if a, b := got.Routes[got.RouteIndex("main")].Breakers, w.Logged.Routes[w.Logged.RouteIndex("main")].Breakers; !reflect.DeepEqual(a, b) {
				t.Errorf("breakers %+v, want %+v", a, b)
			}
			// Neither the inferred policy nor the true one may be contradicted.
			found, _ := infer.Contradictions(&in.Log, w.Logged)
			if found = append(found, in.Warnings.Texts()...); !in.Inferred || len(found) > 0 {
				t.Errorf("false alarms: %q", found)
			}
		})
	}
}

func TestWeightedGroupIsInferred(t *testing.T) {
	log := []byte("operation_id,started_at,latency_ms,route,outcome\n")
	for i := range 400 {
		route := map[bool]string{true: "west", false: "east"}[i%4 == 0]
		if i%9 == 0 {
			log = fmt.Appendf(log, "%d,%d,100,%s,overload\n%[1]d,%[2]d.1,900,spare,accepted\n", i, 1772323200+i, route)
		} else {
			log = fmt.Appendf(log, "%d,%d,900,%s,accepted\n", i, 1772323200+i, route)
		}
	}
	want := []routing.Step{{Routes: []routing.Member{{Route: "east", Weight: 75}, {Route: "west", Weight: 25}}}, {Route: "spare"}}
	if p := read(t, storeOf(t, string(log)), Options{}).Current; !reflect.DeepEqual(p.Workloads[0].Chain, want) {
		t.Errorf("inferred:\n%s", p.YAML())
	}
}

func TestWrongPoliciesAreContradicted(t *testing.T) {
	w, log := synthetic("brownouts", 25_000)
	in := read(t, storeOf(t, log), Options{Current: w.Logged})
	for says, edit := range map[string]func(*routing.Policy, *routing.Workload){
		"such as an SDK, may be retrying": func(_ *routing.Policy, w *routing.Workload) { w.Chain[0].Retries = 0 },
		"more attempts in all than the 2": func(_ *routing.Policy, w *routing.Workload) { w.MaxAttempts = 2 },
		"were not retried": func(_ *routing.Policy, w *routing.Workload) {
			w.Chain[0].Retries = 9
			w.Retry.Classes = []routing.Class{routing.Timeout, routing.Validation}
			w.Contract.Deadline = 0
		},
		"outlasted their timeout":    func(_ *routing.Policy, w *routing.Workload) { w.Chain[0].Timeout /= 2 },
		"cut sooner":                 func(_ *routing.Policy, w *routing.Workload) { w.Chain[0].Timeout *= 2 },
		"outlasted the deadline":     func(_ *routing.Policy, w *routing.Workload) { w.Contract.Deadline /= 3 },
		"outside the chain":          func(_ *routing.Policy, w *routing.Workload) { w.Chain = w.Chain[:1] },
		"backoff cannot give":        func(_ *routing.Policy, w *routing.Workload) { *w.Retry.Base /= 10 },
		"does not fall back on":      func(_ *routing.Policy, w *routing.Workload) { w.Fallback.Classes = []routing.Class{routing.Timeout} },
		"without the policy's hedge": func(_ *routing.Policy, w *routing.Workload) { w.Hedge = &routing.HedgeRule{After: w.Retry.Base} },
		"would have been open": func(p *routing.Policy, _ *routing.Workload) {
			p.Routes[p.RouteIndex("main")].Breakers = []routing.Breaker{{ConsecutiveFailures: 2}}
		},
	} {
		p := w.Logged.Clone()
		edit(p, &p.Workloads[0])
		found, _ := infer.Contradictions(&in.Log, p)
		expectWarning(t, warning.Plain(found...), says)
	}
}

func TestWorkloadMissingFromThePolicy(t *testing.T) {
	const header, row = "started_at,latency_ms,workload,route,outcome,cost_usd\n", "1772323200,900,%s,main,accepted,0.1\n"
	policy, search := policyOf(twoSteps), fmt.Sprintf(row, "search")
	both := storeOf(t, header+fmt.Sprintf(row, "chat")+search)
	expectWarning(t, read(t, both, Options{Current: policy}).Warnings, `no workload for "search"; those 1 of 2 requests are replayed as the log shows`)
	if in, a := analyze(t, both, policy); a.Workloads["search"] == nil || !mentions(in.Warnings, "measured without a policy") {
		t.Errorf("got %v and %q", a.Workloads, in.Warnings)
	}
	if _, err := Read(t.Context(), storeOf(t, header+search), Options{Current: policy}); err == nil {
		t.Error("a policy that matches nothing is replayed")
	}
}

func TestRetryAfterIsInferredFromWaits(t *testing.T) {
	hintsWith := func(wait float64) (hints []float32) {
		log := []byte("operation_id,workload,started_at,latency_ms,route,outcome\n")
		for i := range 10 {
			log = fmt.Appendf(log, "%d,chat,%d,100,main,rate_limit\n%[1]d,chat,%.3[3]f,900,main,accepted\n", i, 1772323200+i, float64(1772323200+i)+0.1+wait)
		}
		for _, a := range read(t, storeOf(t, string(log)), Options{Current: policyOf(twoSteps)}).Trace.Attempts {
			if trace.Known(float64(a.RetryAfterMS)) {
				hints = append(hints, a.RetryAfterMS)
			}
		}
		return hints
	}
	if long, short := hintsWith(2.01), hintsWith(0.05); !slices.Equal(long, slices.Repeat([]float32{2000}, 10)) || short != nil {
		t.Errorf("got %v after 2 s, and %v after the policy's backoff", long, short)
	}
}

func TestWholeSecondsRaiseNoAlarm(t *testing.T) {
	w, log := synthetic("brownouts", 25_000)
	in := read(t, storeOf(t, regexp.MustCompile(`\.\d+Z`).ReplaceAllString(log, "Z")), Options{})
	found, _ := infer.Contradictions(&in.Log, w.Logged)
	if found = append(found, in.Warnings.Texts()...); len(found) > 0 {
		t.Errorf("false alarms: %q", found)
	}
	testkit.Near(t, "backoff", float64(*in.Current.Workloads[0].Retry.Base), float64(*w.Logged.Workloads[0].Retry.Base), 0.25)
}

func TestAFewJitteredWaitsGiveTheBackoff(t *testing.T) {
	log := []byte("operation_id,workload,started_at,latency_ms,route,outcome\n")
	for i, wait := range []float64{990, 424, 460, 276, 436, 192, 798, 328, 257, 933, 423, 936} {
		log = fmt.Appendf(log, "%d,chat,%d,100,main,overload\n%[1]d,chat,%.3[3]f,900,main,accepted\n", i, 1772323200+i, float64(1772323200+i)+0.1+wait/1000)
	}
	rule := read(t, storeOf(t, string(log)), Options{}).Current.Workloads[0].Retry
	if testkit.Near(t, "base", rule.Base.Seconds(), 1, 0.15); rule.Spread != nil || rule.Extra != 0 {
		t.Errorf("not full jitter: %+v", rule)
	}
}

func TestARequestCutByTheExportRaisesNoAlarm(t *testing.T) {
	log := []byte("operation_id,attempt,workload,started_at,latency_ms,route,outcome\ncut,2,chat,1772323200,900,main,accepted\n")
	for i := range 2000 {
		log = fmt.Appendf(log, "%d,1,chat,%d,900,main,accepted\n", i, 1772323200+i)
	}
	if in := read(t, storeOf(t, string(log)), Options{}); in.Coverage.Opaque != 1 || mentions(in.Warnings, "may hide") {
		t.Errorf("got %+v and %q", in.Coverage, in.Warnings)
	}
}

func TestARenamedRouteIsPointedOut(t *testing.T) {
	const policy = "version: 1\nroutes: {%[1]s: {provider: acme, model: fast}}\nworkloads: {chat: {chain: [{route: %[1]s}]}}"
	store := storeOf(t, "workload,started_at,latency_ms,route,outcome\nchat,1772323200,900,main,accepted\n")
	in := read(t, store, Options{Current: policyOf(fmt.Sprintf(policy, "main")), Candidates: []*routing.Policy{policyOf(fmt.Sprintf(policy, "primary"))}})
	expectWarning(t, in.Warnings, `route "primary" of policy.yaml counts as new, though the log's "main"`)
}
