package proxy

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/hindcast/hindcast/internal/pipenet"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/routing/live"
)

// twoRoutes returns a transport with a breaker and budgets, which takes any model's name.
func twoRoutes(t *testing.T, providers http.HandlerFunc) *live.Transport {
	policy, err := routing.ParsePolicy("p", []byte(`version: 1
routes:
  main: {model: m, url: "http://main", price: {input: 0, output: 1000}, breakers: [{consecutive_failures: 2, open_for: 1m}]}
  backup: {model: m, url: "http://backup", price: {input: 1000, output: 1000}}
workloads:
  chat: {match: {}, chain: [{route: main, timeout: 2s}, {route: backup}], fallback: {hourly_budget_usd: 500, daily_budget_usd: 900}}`))
	testkit.Check(t, err)
	transport, err := live.New(policy, live.Options{Base: pipenet.Serve(t, providers)})
	testkit.Check(t, err)
	t.Cleanup(func() { _ = transport.Close() })
	return transport
}

func TestMetricsCountWhatHappenedUnderThePolicysNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := Handler(twoRoutes(t, func(w http.ResponseWriter, r *http.Request) {
			if _, _ = io.Copy(io.Discard, r.Body); r.Host == "main" {
				<-r.Context().Done()
				return
			}
			time.Sleep(time.Second)
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"hello"},"finish_reason":"stop"}],"usage":{"prompt_tokens":200,"completion_tokens":50}}`+"\n\n")
		}), "").(*handler)
		client := pipenet.Serve(t, h)
		for i := range 3 {
			_, err := post(client, fmt.Sprintf(`{"model":"invented-%d","messages":[],"stream":true}`, i))
			testkit.Check(t, err)
		}
		_, _ = post(client, "not JSON")
		scrape := func(want string) {
			t.Helper()
			synctest.Wait()
			w := httptest.NewRecorder()
			h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://localhost/metrics", nil))
			text := w.Body.String()
			for line := range strings.Lines(want + "\n") {
				if !strings.Contains(text, "\nhindcast_"+strings.TrimLeft(line, "\t")) {
					t.Errorf("no hindcast_%s", strings.TrimSpace(line))
				}
			}
			if problems, err := promlint.New(w.Body).Lint(); len(problems) > 0 || err != nil || strings.Contains(text, "invented") {
				t.Errorf("%v %v in:\n%s", problems, err, text)
			}
		}
		scrape(`requests_total{outcome="accepted",workload="chat"} 3
			requests_total{outcome="timeout",workload="chat"} 0
			refused_requests_total{status="400"} 1
			requests_in_flight 0
			attempts_total{class="timeout",kind="primary",route="main",workload="chat"} 2
			attempts_total{class="accepted",kind="fallback",route="backup",workload="chat"} 3
			request_duration_seconds_sum{accepted="true",workload="chat"} 7
			first_token_seconds_bucket{workload="chat",le="1"} 1
			attempt_duration_seconds_sum{accepted="false",route="main"} 4
			tokens_total{direction="output",route="backup",workload="chat"} 150
			spend_usd_total{basis="billed",route="backup",workload="chat"} 0.75
			spend_usd_total{basis="estimated",route="main",workload="chat"} 1
			fallback_budget_usd{period="day",workload="chat"} 900
			fallback_spent_usd{period="hour",workload="chat"} 0.75
			breaker_state{route="main",state="open"} 1
			breaker_state{route="main",state="closed"} 0
			breaker_changes_total{route="main",state="open"} 1`)
		time.Sleep(time.Hour)
		h.inFlight.Store(MaxInFlight)
		scrape(`breaker_state{route="main",state="half_open"} 1
			fallback_spent_usd{period="hour",workload="chat"} 0
			fallback_spent_usd{period="day",workload="chat"} 0.75
			requests_in_flight 10000`)
	})
}

func TestAnUnknownCostIsNotSpendOfZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, w := answering(t, "", 0), httptest.NewRecorder()
		_, _ = post(pipenet.Serve(t, h), question)
		h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://localhost/metrics", nil))
		if text := w.Body.String(); strings.Contains(text, "hindcast_spend") || !strings.Contains(text, `hindcast_unpriced_attempts_total{route="a",workload="chat"} 1`) {
			t.Error(text)
		}
	})
}
