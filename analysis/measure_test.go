package analysis

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/incident"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

const twoSteps = `
version: 1
routes:
  main: {price: {input: 1, output: 2, abandoned: input}}
  backup: {price: {input: 10, output: 20, abandoned: none}}
workloads:
  chat:
    contract: {deadline: 5s}
    chain: [{route: main, timeout: 3s, retries: 1}, {route: backup}]
`

// Each request ends in its own way, and the rows are in no order.
const eachEnding = `
event,operation_id,workload,organization,started_at,latency_ms,route,outcome,input_tokens,output_tokens,validation,finish_reason,cache_hit
attempt,retried,chat,a,2026-03-01T00:00:10.2Z,1800,main,accepted,1000,500,,length,
attempt,first,chat,a,2026-03-01T00:00:00Z,1000,main,accepted,1000,500,passed,,
attempt,retried,chat,a,2026-03-01T00:00:10Z,100,main,overload,1000,,,,
attempt,rejected,chat,b,2026-03-01T00:00:20Z,1000,main,validation,1000,500,failed,,
attempt,rejected,chat,b,2026-03-01T00:00:21Z,2000,backup,accepted,1000,500,passed,,
attempt,late,chat,b,2026-03-01T00:00:30Z,3000,main,timeout,1000,,,,
attempt,late,chat,b,2026-03-01T00:00:33Z,2000,backup,timeout,1000,,,,
attempt,refused,chat,b,2026-03-01T00:00:40Z,200,main,refusal,1000,,,,
attempt,lost,chat,b,2026-03-01T00:00:50Z,400,main,ambiguous,1000,,,,
attempt,cached,chat,a,2026-03-01T00:01:00Z,10,main,accepted,1000,500,,,true
request,barred,chat,a,2026-03-01T00:01:10Z,0,,skipped,1000,,,,
`

func TestFiguresWorkedByHand(t *testing.T) {
	in, a := analyze(t, storeOf(t, eachEnding), policyOf(twoSteps), "organization")
	m := a.Workloads["chat"]
	for what, c := range map[string]struct{ got, want float64 }{
		"requests":             {float64(m.Requests), 8},
		"attempts per request": {m.AttemptsPerRequest.Value, 9.0 / 8},
		"accepted":             {m.AcceptedRate.Value, 4.0 / 8},
		"at the first attempt": {m.PrimaryRate.Value, 1.0 / 8},
		"by a retry":           {m.RescuedByRetry.Value, 1.0 / 8},
		"by a fallback":        {m.RescuedByFallback.Value, 1.0 / 8},
		"from the cache":       {m.FromCache.Value, 1.0 / 8},
		"fell back":            {m.FallbackRate.Value, 2.0 / 8},
		"out of time":          {m.DeadlineExhausted.Value, 1.0 / 8},
		"refused":              {m.Refused.Value, 1.0 / 8},
		"ambiguous":            {m.Ambiguous.Value, 1.0 / 8},
		"HTTP success":         {m.HTTPSuccess.Value, 5.0 / 9},
		"contract-valid":       {m.ContractValid.Value, 3.0 / 5},
		"truncated":            {m.Truncated.Value, 1.0 / 5},
		"unchecked":            {m.Unchecked.Value, 1.0 / 3},
		"accepted p50":         {m.AcceptedP50.Value, 1500},            // of 10, 1000, 2000, 3000
		"latency p99":          {m.LatencyP99.Value, 3000 + 0.93*2000}, // rank 6.93 of 0 … 3000, 5000
		"before fallback":      {m.UntilFallback.P50.Value, 2000},
		"after fallback":       {m.AfterFallback.P50.Value, 3000},
		"backup's own latency": {m.Routes["backup"].Answer.P50.Value, 2000},
		"logged cost":          {m.LoggedCost.Value, 3*0.002 + 0.001 + 0.02},
		"abandoned cost":       {m.AbandonedCost.Value, 2 * 0.001},
		"fallback cost":        {m.FallbackCost.Value, 0.02},
		"cost per accepted":    {m.CostPerAccepted.Value, 0.029 / 4},
		"organization a":       {a.Groups[0].AcceptedRate.Value, 3.0 / 4},
		"organization b":       {a.Groups[1].TotalCost.Value, 0.025},
	} {
		testkit.Near(t, what, c.got, c.want, exactly)
	}
	want := map[routing.Class]figure.Number{routing.Timeout: 1, routing.Refusal: 1, routing.Ambiguous: 1, routing.Skipped: 1}
	if !reflect.DeepEqual(m.Failures, want) || len(in.Warnings) > 0 || m.TTFTP50.Known() {
		t.Errorf("failures %v, first token %v, warnings %q", m.Failures, m.TTFTP50, in.Warnings)
	}
}

func TestFiltersKeepWholeRequests(t *testing.T) {
	store, at := storeOf(t, eachEnding), func(s int) time.Time { return time.Date(2026, 3, 1, 0, 0, s, 0, time.UTC) }
	// One request's fallback starts after Since, and another's after Until.
	in := read(t, store, Options{Since: at(21), Until: at(31), Operation: "late"})
	if len(in.Trace.Requests) != 1 || len(in.Trace.Attempts) != 2 || in.Operation != 0 {
		t.Errorf("kept %+v", in.Trace)
	}
	for says, o := range map[string]Options{`the log has "chat"`: {Workloads: []string{"chta"}}, "--since": {Since: at(500)}} {
		if _, err := Read(t.Context(), store, o); !errors.Is(err, trace.ErrNoRequests) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestMeasuredFiguresAreTheWorldsTruth(t *testing.T) {
	for _, kind := range []string{"hedged", "long-breaker", "streaming", "shared-route"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w, log := synthetic(kind, 8000)
			_, a := analyze(t, storeOf(t, log), w.Logged)
			for name, truth := range testkit.Must(w.Truth(w.Logged)) {
				for n := range figure.Names {
					// The truth's quantiles come from a histogram.
					switch got := *a.Workloads[name].At(n); {
					case !figure.Number(truth[n]).Known():
					case got.High > got.Low && !got.Holds(truth[n]):
						t.Errorf("%s: %s is %v, and truly %v", name, n, got, truth[n])
					case got.High == got.Low:
						testkit.Near(t, n.String(), got.Value, truth[n], 0.005)
					}
				}
			}
		})
	}
}

func TestSampledLogIsWeightedAndBounded(t *testing.T) {
	w, log := synthetic("sampled", 60_000)
	_, a := analyze(t, storeOf(t, log), w.Logged)
	m, truth := a.Workloads["chat"], testkit.Must(w.Truth(w.Logged))["chat"]
	testkit.Near(t, "requests", m.Requests, float64(len(w.Traffic().Arrivals)), 0.03)
	for _, n := range []figure.Name{figure.AcceptedRate, figure.AcceptedP50, figure.AcceptedP99, figure.TotalCost, figure.FallbackRate} {
		// Twice a 90% interval misses one time in a thousand.
		f := m.At(n)
		if wide := (figure.Figure{Low: 2*f.Low - f.Value, High: 2*f.High - f.Value}); f.Low == f.High || !wide.Holds(truth[n]) {
			t.Errorf("%s is %v, and truly %v", n, *f, truth[n])
		}
	}
}

func TestLargeLogsAreTracedInPart(t *testing.T) {
	w, log := synthetic("hangs", 12_000)
	store := storeOf(t, log)
	_, want := analyze(t, store, w.Logged)

	defer func(sampled int64) { sampledRows = sampled }(sampledRows)
	sampledRows = 4000
	part, got := analyze(t, store, w.Logged)
	testkit.Near(t, "traced requests", float64(len(part.Trace.Requests)), 12_000*float64(got.TracedShare), 0.05)
	for n := range figure.Names {
		tolerance := exactly
		if f := want.Total.At(n); f.High > f.Low {
			tolerance = 0.2 // it holds an estimate from a few dozen abandoned attempts
		}
		if want.Total.At(n).Known() {
			testkit.Near(t, n.String(), got.Total.At(n).Value, want.Total.At(n).Value, tolerance)
		}
	}
}

func TestIncidentsAreThoseOfTheWorld(t *testing.T) {
	w, log := synthetic("outages", 20_000)
	_, a := analyze(t, storeOf(t, log), w.Logged)
	outages := slices.DeleteFunc(w.Incidents(), func(in world.Incident) bool { return in.Kind != world.Outage || in.Route != "main" })
	for _, real := range outages {
		middle := real.From.Add(real.To.Sub(real.From) / 2).UTC()
		if !slices.ContainsFunc(a.Incidents, func(in incident.Incident) bool {
			return in.Route == "main" && in.From.Before(middle) && in.To.After(middle)
		}) {
			t.Errorf("missed %+v", real)
		}
	}
	if len(outages) == 0 || len(a.Incidents) > 2*len(w.Incidents()) {
		t.Errorf("found %d incidents of %d", len(a.Incidents), len(w.Incidents()))
	}
}

func TestRisingRejectionsAreReported(t *testing.T) {
	logWith := func(rejected func(i int) bool) string {
		log := []byte("started_at,latency_ms,route,status_code,validation\n")
		for i := range 3000 {
			log = fmt.Appendf(log, "%d,900,main,200,%s\n", 1772323200+10*i, map[bool]string{true: "failed", false: "passed"}[rejected(i)])
		}
		return string(log)
	}
	_, rising := analyze(t, storeOf(t, logWith(func(i int) bool { return i%100 == 0 || i > 2000 && i%10 == 0 })), nil)
	expectWarning(t, warning.Plain(rising.Warnings...), "UTC to the end of the log, up from 1.0%; HTTP success, at 100.0%")
	for _, rejected := range []func(int) bool{
		func(i int) bool { return i%10 == 0 },
		func(i int) bool { return i%100 == 0 || i < 1000 && i%10 == 0 },
	} {
		if _, a := analyze(t, storeOf(t, logWith(rejected)), nil); len(a.Warnings) > 0 {
			t.Errorf("steady or falling rejections warn: %q", a.Warnings)
		}
	}
}

func TestLogWithoutAnswersHasNoInventedFigures(t *testing.T) {
	in, a := analyze(t, storeOf(t, "started_at,latency_ms,route,outcome\n1772323200,50,main,overload\n1772323201,900,main,timeout\n"), nil)
	if m := a.Total; in.Model != nil || m.AcceptedRate.Value != 0 || m.AcceptedP99.Known() || m.CostPerAccepted.Known() || m.TotalCost.Known() {
		t.Errorf("got %s", testkit.Must(json.Marshal(m)))
	}
	expectWarning(t, in.Warnings, `cost is unknown on "main"`)
}

func TestRequestRowNamesAndTimesItsAttempts(t *testing.T) {
	_, a := analyze(t, storeOf(t, `
event,operation_id,workload,started_at,latency_ms,outcome
request,a,chat,1772323200,1500,accepted
attempt,a,,1772323200.4,1000,accepted
`), nil)
	if m := a.Workloads["chat"]; m == nil || m.Attempts != 1 || m.AcceptedP50.Value != 1500 {
		t.Errorf("got %s", testkit.Must(json.Marshal(a.Workloads)))
	}
}
