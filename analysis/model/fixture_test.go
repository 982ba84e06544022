package model

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hindcast/hindcast/routing"
)

const (
	onMain = iota
	onBackup
)

var (
	epoch   = routing.At(time.Date(2026, time.May, 4, 0, 0, 0, 0, time.UTC))
	unknown = float32(math.NaN())
)

// asker writes one request of a made-up log.
type asker struct {
	*rand.Rand
	since    time.Duration // from the log's start
	tokens   float64
	attempts []Attempt
}

func (a *asker) add(attempt Attempt) {
	if n := len(a.attempts); n > 0 {
		attempt.StartMS = a.attempts[n-1].StartMS + a.attempts[n-1].LatencyMS
	}
	attempt.RetryAfterMS, attempt.CostUSD = unknown, unknown
	a.attempts = append(a.attempts, attempt)
}

func (a *asker) fail(route uint16, class routing.Class) {
	a.add(Attempt{Route: route, Class: class, LatencyMS: 50, OutputTokens: unknown})
}

// call logs an answer that takes about 10 ms a token, or a cut at timeoutMS, and reports whether it was answered.
func (a *asker) call(route uint16, class routing.Class, timeoutMS float64) bool {
	ms := (200 + 10*a.tokens) * math.Exp(0.15*a.NormFloat64())
	if ms > timeoutMS {
		a.add(Attempt{Route: route, Class: routing.Timeout, Flags: Cut, LatencyMS: float32(timeoutMS), OutputTokens: unknown})
		return false
	}
	a.add(Attempt{Route: route, Class: class, LatencyMS: float32(ms), OutputTokens: float32(math.Ceil(a.tokens))})
	return true
}

func (a *asker) succeed(route uint16) { a.call(route, routing.Accepted, math.Inf(1)) }

// fitted fits a log of n requests, gap apart, whose answers are log-normal about 200 tokens.
func fitted(t *testing.T, n int, gap time.Duration, ask func(*asker)) *Model {
	t.Helper()
	m, err := Fit(traceOf(n, gap, ask), Options{})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func traceOf(n int, gap time.Duration, ask func(*asker)) *Trace {
	rng := rand.New(rand.NewPCG(3, 4))
	trace := &Trace{Groups: []Group{{Workload: "chat"}}, Routes: []string{"main", "backup"}}
	for i := range n {
		a := asker{Rand: rng, since: time.Duration(i) * gap, tokens: 200 * math.Exp(0.6*rng.NormFloat64())}
		ask(&a)
		last := a.attempts[len(a.attempts)-1]
		trace.Requests = append(trace.Requests, Request{
			Arrival: epoch.Add(a.since), LatencyMS: last.StartMS + last.LatencyMS, InputTokens: 500,
			First: uint32(len(trace.Attempts)), Count: uint16(len(a.attempts)), Outcome: last.Class,
		})
		trace.Attempts = append(trace.Attempts, a.attempts...)
	}
	return trace
}

// meanOver averages a measure of the replies to a call, over some histories and the requests that call keeps.
func meanOver(m *Model, call func(c *Call, logged []Attempt) bool, measure func(*Reply) float64) float64 {
	var all moments
	for history := range 8 {
		p := m.Providers(1, history)
		for i, a := range m.Traffic().Arrivals {
			c := Call{Request: i, At: a.At, Patience: Hang, Previous: routing.Skipped}
			if call(&c, m.trace.AttemptsOf(m.LoggedRequest(i))) {
				var reply Reply
				p.Answer(&c, &reply)
				all.add(measure(&reply))
			}
		}
	}
	return all.mean()
}

func failed(r *Reply) float64 { return float64(index(r.Class != routing.Accepted)) }

func within(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	if !(got >= low && got <= high) {
		t.Errorf("%s = %.4g, want %.4g to %.4g", what, got, low, high)
	}
}
