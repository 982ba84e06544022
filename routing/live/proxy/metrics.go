package proxy

import (
	"math"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/routing/live"
)

// latencyBuckets are in seconds, and reach from a refusal to a slow reasoning model.
var latencyBuckets = []float64{0.05, 0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5, 7.5, 10, 15, 20, 30, 45, 60, 120, 300, 600}

// metrics serves GET /metrics. Every label's value is a name in the policy or one of
// a fixed few, so nothing that a caller or a provider sends can add a series.
type metrics struct {
	http.Handler
	requests, refused, attempts, tokens, spend, unpriced, breakerChanges *prometheus.CounterVec
	requestSeconds, firstTokenSeconds, attemptSeconds                    *prometheus.HistogramVec
}

func newMetrics(transport *live.Transport, inFlight func() float64) *metrics {
	registry := prometheus.NewRegistry()
	register := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return register.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return register.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: latencyBuckets}, labels)
	}
	m := &metrics{
		requests:       counter("hindcast_requests_total", "Requests that have ended.", "workload", "outcome"),
		refused:        counter("hindcast_refused_requests_total", "Requests turned away before they were routed.", "status"),
		attempts:       counter("hindcast_attempts_total", "Calls to providers.", "workload", "route", "kind", "class"),
		tokens:         counter("hindcast_tokens_total", "Tokens that providers counted.", "workload", "route", "direction"),
		spend:          counter("hindcast_spend_usd_total", "Spend in USD: billed, or estimated for abandoned attempts.", "workload", "route", "basis"),
		unpriced:       counter("hindcast_unpriced_attempts_total", "Attempts whose cost is unknown, and so missing from the spend.", "workload", "route"),
		breakerChanges: counter("hindcast_breaker_changes_total", "Times that a route's breakers entered a state.", "route", "state"),

		requestSeconds:    histogram("hindcast_request_duration_seconds", "Time from a request's arrival to its end.", "workload", "accepted"),
		firstTokenSeconds: histogram("hindcast_first_token_seconds", "Time from a stream's arrival to its first token.", "workload"),
		attemptSeconds:    histogram("hindcast_attempt_duration_seconds", "Time that a call to a provider took.", "route", "accepted"),
	}
	register.NewGaugeFunc(prometheus.GaugeOpts{Name: "hindcast_requests_in_flight", Help: "Requests being served."}, inFlight)
	registry.MustRegister(state{transport}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	exposition := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	m.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.startAtZero(transport)
		exposition.ServeHTTP(w, r)
	})
	transport.Watch(live.Watcher{
		Request: m.count,
		Breaker: func(c live.BreakerChange) { m.breakerChanges.WithLabelValues(c.Route, c.State.String()).Inc() },
	})
	return m
}

// startAtZero makes the series that alerts rest on. Prometheus sees no increase in one that appears with its first failure.
func (m *metrics) startAtZero(transport *live.Transport) {
	for _, workload := range transport.Workloads() {
		for class := range routing.Class(routing.NumClasses) {
			m.requests.WithLabelValues(workload, class.String())
		}
	}
	for route := range transport.Breakers() {
		for s := range routing.Open + 1 {
			m.breakerChanges.WithLabelValues(route, s.String())
		}
	}
}

func (m *metrics) countRefusal(status int) { m.refused.WithLabelValues(strconv.Itoa(status)).Inc() }

func (m *metrics) count(r live.Report) {
	const msPerSecond = 1000
	accepted := func(row *routing.Attempt) string { return strconv.FormatBool(row.Outcome == routing.Accepted) }
	m.requests.WithLabelValues(r.Workload, r.Request.Outcome.String()).Inc()
	m.requestSeconds.WithLabelValues(r.Workload, accepted(&r.Request)).Observe(r.Request.LatencyMS / msPerSecond)
	if r.Request.TTFTMS != nil {
		m.firstTokenSeconds.WithLabelValues(r.Workload).Observe(*r.Request.TTFTMS / msPerSecond)
	}
	for i := range r.Attempts {
		a := &r.Attempts[i]
		m.attempts.WithLabelValues(r.Workload, a.Route, a.Kind.String(), a.Outcome.String()).Inc()
		m.attemptSeconds.WithLabelValues(a.Route, accepted(a)).Observe(a.LatencyMS / msPerSecond)
		if a.InputTokens != nil && a.OutputTokens != nil {
			m.tokens.WithLabelValues(r.Workload, a.Route, "input").Add(float64(*a.InputTokens))
			m.tokens.WithLabelValues(r.Workload, a.Route, "output").Add(float64(*a.OutputTokens))
		}
		switch usd := max(r.CostsUSD[i], 0); {
		case math.IsNaN(usd):
			m.unpriced.WithLabelValues(r.Workload, a.Route).Inc()
		case a.CostUSD == nil:
			m.spend.WithLabelValues(r.Workload, a.Route, "estimated").Add(usd)
		default:
			m.spend.WithLabelValues(r.Workload, a.Route, "billed").Add(usd)
		}
	}
}

// state reads the breakers and the budgets at each scrape.
type state struct{ transport *live.Transport }

var (
	breakerState = prometheus.NewDesc("hindcast_breaker_state", "1 for the most restrictive state among a route's breakers.", []string{"route", "state"}, nil)
	budgetLimit  = prometheus.NewDesc("hindcast_fallback_budget_usd", "This replica's share of a fallback budget.", []string{"workload", "period"}, nil)
	budgetSpent  = prometheus.NewDesc("hindcast_fallback_spent_usd", "What is spent of it in the current UTC hour or day.", []string{"workload", "period"}, nil)
)

func (state) Describe(to chan<- *prometheus.Desc) {
	to <- breakerState
	to <- budgetLimit
	to <- budgetSpent
}

func (s state) Collect(to chan<- prometheus.Metric) {
	gauge := func(of *prometheus.Desc, value float64, labels ...string) {
		to <- prometheus.MustNewConstMetric(of, prometheus.GaugeValue, value, labels...)
	}
	for route, current := range s.transport.Breakers() {
		var values [routing.Open + 1]float64
		values[current] = 1
		for each, value := range values {
			gauge(breakerState, value, route, routing.BreakerState(each).String())
		}
	}
	for _, b := range s.transport.Budgets() {
		gauge(budgetLimit, b.LimitUSD, b.Workload, b.Period)
		gauge(budgetSpent, b.SpentUSD, b.Workload, b.Period)
	}
}
