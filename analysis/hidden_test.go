package analysis

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/gateway/litellm"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
)

// proxyLog returns a synthetic log under the LiteLLM proxy's rules, whole and with only each request's first failure and answer.
func proxyLog(retries int) (policy *routing.Policy, whole, thinned string) {
	w := testkit.Must(world.New("outages", world.Options{Seed: 3, Requests: 12_000}))
	policy = w.Logged.Clone()
	like, chat := testkit.Must(litellm.ProxyRules(retries)), &policy.Workloads[0]
	chat.Contract.Deadline, chat.Retry, chat.Fallback = 0, like.RetryFor(0), routing.FallbackRule{Classes: []routing.Class{routing.Overload, routing.Transport, routing.Timeout, routing.InvalidRequest}}
	chat.Chain[0].Retries, chat.Chain[1].Retries = retries, retries
	var log bytes.Buffer
	if err := w.WriteLog(&log, world.Arm{Policy: policy}); err != nil {
		panic(err)
	}
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	header := strings.Split(lines[0], ",")
	number, outcome := slices.Index(header, "attempt"), slices.Index(header, "outcome")
	kept := []string{lines[0] + ",covers"}
	for _, line := range lines[1:] {
		if cells := strings.Split(line, ","); cells[number] == "1" || testkit.Must(routing.ParseClass(cells[outcome])).Answered() {
			cells[number] = ""
			kept = append(kept, strings.Join(cells, ",")+",first_failure")
		}
	}
	return policy, log.String(), strings.Join(kept, "\n")
}

func TestAttemptsAreRecoveredFromGaps(t *testing.T) {
	for _, retries := range []int{1, 3} {
		t.Run(fmt.Sprint(retries, " retries"), func(t *testing.T) {
			t.Parallel()
			policy, whole, thinned := proxyLog(retries)
			_, want := analyze(t, storeOf(t, whole), policy)
			store := storeOf(t, thinned)
			for _, given := range []*routing.Policy{policy, nil} {
				in, got := analyze(t, store, given)
				hidden := float64(want.Coverage.Logged - got.Coverage.Logged)
				testkit.Near(t, "recovered attempts", float64(got.Coverage.Recovered), hidden, 0.1)
				testkit.Near(t, "accepted p99", got.Total.AcceptedP99.Value, want.Total.AcceptedP99.Value, exactly)
				testkit.Near(t, "retries", float64(in.Current.Workloads[0].Chain[0].Retries), float64(retries), 0)
				expectWarning(t, in.Warnings, "which were inferred")
				if f := got.Total.AttemptsPerRequest; hidden < 100 || !f.Holds(want.Total.AttemptsPerRequest.Value) {
					t.Errorf("%v hidden; attempts per request %v, truly %v", hidden, f, want.Total.AttemptsPerRequest)
				}
				checkOrder(t, in.Trace)
			}
		})
	}
}

// checkOrder checks that each request's attempts follow one another.
func checkOrder(t *testing.T, trace *model.Trace) {
	t.Helper()
	for i := range trace.Requests {
		end := float32(0)
		for _, a := range trace.AttemptsOf(i) {
			if !(a.StartMS >= end-2 && a.LatencyMS >= 0) {
				t.Fatalf("attempts overlap: %+v", trace.AttemptsOf(i))
			}
			end = a.StartMS + a.LatencyMS
		}
	}
}

func TestFoldedRowsAreUnfolded(t *testing.T) {
	policy := policyOf(`
version: 1
routes: {main: {}, backup: {}}
workloads:
  chat:
    chain: [{route: main, timeout: 3s, retries: 2}, {route: backup, timeout: 3s, retries: 1}]
    retry: {classes: [overload, rate_limit, timeout], base: 200ms}
`)
	for row, want := range map[string]string{
		// A * marks what was recovered. The waits are half of 200 ms and 400 ms.
		"2000,main,accepted,3,,":               "main overload* 0+100, main overload* 200+100, main accepted 500+1500",
		"2000,main,rate_limit,2,,":             "main rate_limit* 0+100, main rate_limit 200+1800",
		"4100,main,accepted,2,,":               "main timeout* 0+3000, main accepted 3100+1000",
		"200,main,accepted,2,,":                "main overload* 0+75, main accepted 150+50",
		"900,main,accepted,2,hop,exact":        "main overload* 0+100, main accepted 200+900",
		"4000,backup,accepted,2,request,":      "main timeout* 0+3000, backup accepted 3000+1000",
		"4100,main,accepted,,hop,folded":       "main timeout* 0+3000, main accepted 3100+1000",
		"2000,main,invalid_request,2,request,": "main overload* 0+100, main invalid_request 200+1800",
		"2000,backup,accepted,5,request,": "main overload* 0+100, main overload* 200+100, main overload* 500+100, " +
			"backup overload* 600+100, backup accepted 800+1200",
	} {
		log := "started_at,workload,latency_ms,route,outcome,upstream_attempts,covers,timing\n1772323200,chat," + row
		trace := read(t, storeOf(t, log), Options{Current: policy}).Trace
		var got []string
		for _, a := range trace.Attempts {
			mark := map[bool]string{true: "*"}[a.Flags&model.Recovered != 0]
			got = append(got, fmt.Sprintf("%s %s%s %.0f+%.0f", trace.Routes[a.Route], a.Class, mark, a.StartMS, a.LatencyMS))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s gives\n%s, want\n%s", row, strings.Join(got, ", "), want)
		}
	}
}

func TestCoverageIsUnknownWhereRowsMayHideCalls(t *testing.T) {
	for name, log := range map[string]string{
		"uncounted":      "started_at,latency_ms,outcome,covers\n1772323200,900,accepted,hop\n",
		"no attempt":     "event,operation_id,started_at,latency_ms,outcome\nrequest,a,1772323200,900,accepted\n",
		"missing number": "started_at,latency_ms,outcome,operation_id,attempt\n1772323200,900,overload,a,1\n1772323205,900,accepted,a,3\n",
	} {
		in, _ := analyze(t, storeOf(t, log), nil)
		if expectWarning(t, in.Warnings, "may hide attempts"); in.Coverage.Opaque != 1 || in.Coverage.Share.Known() || in.Coverage.Advice == "" {
			t.Errorf("%s: %+v", name, in.Coverage)
		}
	}
}

func TestCountedCallsShowStackedRetries(t *testing.T) {
	for calls, stacked := range map[string]bool{"2": false, "6": true} {
		log := "started_at,workload,latency_ms,route,outcome,upstream_attempts\n" + strings.Repeat("1772323200,chat,2000,main,accepted,"+calls+"\n", 3)
		if in, _ := analyze(t, storeOf(t, log), policyOf(twoSteps)); mentions(in.Warnings, "may be retrying too") != stacked {
			t.Errorf("%s calls: %q", calls, in.Warnings)
		}
	}
}
