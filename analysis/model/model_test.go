package model

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
)

func TestLogWithoutAnswersIsRefused(t *testing.T) {
	_, err := Fit(traceOf(50, time.Second, func(a *asker) { a.fail(onMain, routing.Overload) }), Options{})
	if !errors.Is(err, ErrNoAnswers) {
		t.Errorf("got %v", err)
	}
}

func TestOneRequestIsEnoughToAnswer(t *testing.T) {
	m := fitted(t, 1, time.Second, func(a *asker) { a.succeed(onMain) })
	for route := range 2 {
		ms := meanOver(m, func(c *Call, _ []Attempt) bool { c.Route, c.Nth = route, 1; return true }, func(r *Reply) float64 { return Milliseconds(r.Latency) })
		within(t, "latency", ms, 100, 100_000)
	}
}

func TestLoggedCallsAreReplayed(t *testing.T) {
	m := fitted(t, 500, time.Second, func(a *asker) { a.succeed(onMain) })
	p := m.Providers(9, 5)
	for i, a := range m.Traffic().Arrivals {
		var reply Reply
		p.Answer(&Call{Request: i, At: a.At, Patience: Hang}, &reply)
		if want := Duration(m.trace.Attempts[i].LatencyMS); reply.Latency != want || reply.Evidence(want) != Replayed {
			t.Fatalf("request %d: got %+v, want a replay of %v", i, reply, want)
		}
	}
}

func TestRetriesInAnOutageFailAndOthersDoNot(t *testing.T) {
	down := func(since time.Duration) bool { return since >= 20*time.Minute && since < 25*time.Minute }
	m := fitted(t, 4000, time.Second, func(a *asker) {
		if down(a.since) || a.Float64() < 0.02 {
			a.fail(onMain, routing.Overload)
		} else {
			a.succeed(onMain)
		}
	})
	retry := func(during bool) float64 {
		return meanOver(m, func(c *Call, logged []Attempt) bool {
			c.Nth, c.Previous, c.At = 1, routing.Overload, c.At.Add(200*time.Millisecond)
			return logged[0].Class == routing.Overload && down(c.At.Sub(epoch)) == during
		}, failed)
	}
	within(t, "retries that fail in the outage", retry(true), 0.97, 1)
	within(t, "retries that fail outside it", retry(false), 0, 0.12)
	if in := m.Incidents(); len(in) != 1 || in[0].Kind != "outage" || in[0].From.Sub(epoch).Round(10*time.Second) != 20*time.Minute {
		t.Errorf("incidents: %+v", in)
	}
}

func TestRetriesThatRepeatAFailureAreLearned(t *testing.T) {
	m := fitted(t, 6000, time.Second, func(a *asker) {
		if a.Float64() >= 0.1 {
			a.succeed(onMain)
			return
		}
		a.fail(onMain, routing.Overload)
		switch retried := a.since%(2*time.Second) == 0; {
		case retried && a.Float64() < 0.6:
			a.fail(onMain, routing.Overload)
		case retried:
			a.succeed(onMain)
		}
	})
	within(t, "unseen retries that fail", meanOver(m, func(c *Call, logged []Attempt) bool {
		c.Nth, c.Previous = 1, routing.Overload
		return len(logged) == 1 && logged[0].Class == routing.Overload
	}, failed), 0.52, 0.68)
}

func TestHardRequestsDoNotSlanderTheFallback(t *testing.T) {
	m := fitted(t, 8000, time.Second, func(a *asker) {
		hard := a.Float64() < 0.05
		switch {
		case hard:
			a.call(onMain, routing.Validation, math.Inf(1))
			a.call(onBackup, routing.Validation, math.Inf(1))
		case a.Float64() < 0.03:
			a.fail(onMain, routing.Overload)
			a.succeed(onBackup)
		default:
			a.succeed(onMain)
		}
	})
	onFallback := func(class routing.Class) float64 {
		return meanOver(m, func(c *Call, logged []Attempt) bool {
			c.Route, c.Nth = onBackup, len(logged)-1
			return logged[0].Class == class
		}, failed)
	}
	within(t, "ordinary requests that fail on the fallback", onFallback(routing.Accepted), 0, 0.02)
	within(t, "hard requests that fail there again", onFallback(routing.Validation), 0.9, 1)
}

func TestCutAttemptsAreLongAnswers(t *testing.T) {
	const timeoutMS = 5500 // cuts about one in twenty
	var tokens moments
	m := fitted(t, 20_000, time.Second, func(a *asker) {
		if !a.call(onMain, routing.Accepted, timeoutMS) {
			tokens.add(a.tokens)
		}
	})
	wasCut := func(_ *Call, logged []Attempt) bool { return logged[0].cut() }
	within(t, "tokens of cut attempts over their true mean", meanOver(m, wasCut, func(r *Reply) float64 { return r.OutputTokens })/tokens.mean(), 0.85, 1.15)
	within(t, "cut attempts that end within twice the timeout", meanOver(m, wasCut, func(r *Reply) float64 {
		if r.Evidence(r.Latency) != Extrapolated {
			t.Fatalf("%+v passes for more than extrapolation", r)
		}
		return float64(index(Milliseconds(r.Latency) < 2*timeoutMS))
	}), 0.85, 1)
}

func TestRequestsTooLongForAnyTimeoutAreNotHangs(t *testing.T) {
	m := fitted(t, 30_000, time.Second, func(a *asker) {
		if a.Float64() < 0.01 {
			a.fail(onMain, routing.Overload)
		} else if a.call(onMain, routing.Accepted, 13_000) {
			return
		}
		a.call(onBackup, routing.Accepted, 13_000)
	})
	within(t, "short requests that the fallback would keep waiting", meanOver(m, func(c *Call, logged []Attempt) bool {
		c.Route = onBackup
		return len(logged) == 1 && logged[0].OutputTokens < 200
	}, func(r *Reply) float64 { return float64(index(r.Latency > 13*time.Second)) }), 0, 0.01)
}

func TestRouteBehindAnOpenBreakerMayHaveRecovered(t *testing.T) {
	// Each hour main fails for 20 s and is then left alone for five minutes.
	m := fitted(t, 4*3600, time.Second, func(a *asker) {
		switch at := a.since % time.Hour; {
		case at < 30*time.Minute || at >= 35*time.Minute:
			a.succeed(onMain)
		case at < 30*time.Minute+20*time.Second:
			a.fail(onMain, routing.Overload)
		default:
			a.succeed(onBackup)
		}
	})
	unseen := func(from, to time.Duration) float64 {
		return meanOver(m, func(c *Call, _ []Attempt) bool { at := c.At.Sub(epoch) % time.Hour; return at >= from && at < to }, failed)
	}
	within(t, "failures just after the last one seen", unseen(30*time.Minute+20*time.Second, 30*time.Minute+25*time.Second), 0.7, 1)
	within(t, "failures just before the first success", unseen(34*time.Minute, 35*time.Minute), 0, 0.3)
}

func TestQuotaIsInferredAndOffered(t *testing.T) {
	quota := newQuota(QuotaTerms{Limits: routing.Limits{RequestsPerMinute: new(360.0), Burst: new(60.0)}})
	m := fitted(t, 8000, 100*time.Millisecond, func(a *asker) {
		if quota.Take(epoch.Add(a.since), 0, 0) {
			a.succeed(onMain)
		} else {
			a.fail(onMain, routing.RateLimit)
		}
	})
	if len(m.Warnings) != 1 || !strings.Contains(m.Warnings[0].Text, "limits: {requests_per_minute: 360, burst: 60, window: bucket}") || len(m.Incidents()) > 0 {
		t.Errorf("warnings %q, incidents %+v", m.Warnings, m.Incidents())
	}
}

func TestScattered429sAreNoQuota(t *testing.T) {
	m := fitted(t, 8000, 100*time.Millisecond, func(a *asker) {
		if a.since%(200*time.Second) < 30*time.Second && a.Float64() < 0.5 {
			a.fail(onMain, routing.RateLimit)
		} else {
			a.succeed(onMain)
		}
	})
	if limits := m.Traffic().Routes[onMain].Limits; limits.Stated() || len(m.Incidents()) != 4 {
		t.Errorf("limits %+v, incidents %+v", limits, m.Incidents())
	}
}

func TestSampledLogIsReplayedAtFullVolume(t *testing.T) {
	trace := traceOf(1000, time.Second, func(a *asker) { a.succeed(onMain) })
	for range trace.Requests {
		trace.Weight = append(trace.Weight, 4)
	}
	once := testkit.Must(Fit(trace, Options{}))
	m := testkit.Must(once.Scaled(1.5))
	arrivals := m.Traffic().Arrivals
	if len(arrivals) != 6000 || arrivals[0].At != epoch || arrivals[5999].At.Sub(epoch) > 999*time.Second {
		t.Errorf("%d arrivals from %v to %v", len(arrivals), arrivals[0].At, arrivals[len(arrivals)-1].At)
	}
	if _, err := once.Scaled(1e6); err == nil || !strings.Contains(err.Error(), "--since") {
		t.Errorf("too much traffic gave %v", err)
	}
	if _, err := once.Scaled(1e-6); err == nil {
		t.Error("less than one request gave no error")
	}
}

func TestUntimedAttemptsBorrowALatency(t *testing.T) {
	trace := traceOf(300, time.Second, func(a *asker) {
		if a.since%(10*time.Second) == 0 {
			a.call(onBackup, routing.Accepted, 1)
			a.attempts[0].LatencyMS = unknown
		}
		a.succeed(onMain)
	})
	m, err := Fit(trace, Options{})
	if err != nil {
		t.Fatal(err)
	}
	var reply Reply
	m.Providers(1, 0).Answer(&Call{Route: onBackup, At: epoch, Patience: Hang}, &reply)
	if reply.Latency < time.Second || reply.Evidence(time.Second) == Replayed || len(m.Warnings) != 1 || known(trace.Attempts[0].LatencyMS) {
		t.Errorf("reply %+v, warnings %q, trace %+v", reply, m.Warnings, trace.Attempts[0])
	}
}

func TestAnUntimedFailureEndsByItsNextAttempt(t *testing.T) {
	trace := traceOf(300, time.Second, func(a *asker) {
		if !a.call(onMain, routing.Accepted, 3000) {
			a.succeed(onBackup)
			a.attempts[0].LatencyMS = unknown
		}
	})
	m, err := Fit(trace, Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range m.trace.Attempts {
		if a.Class == routing.Timeout && a.LatencyMS != 3000 {
			t.Fatalf("a cut after 3 s was given %v ms", a.LatencyMS)
		}
	}
}

func TestWithoutTokensADearAnswerIsDearEverywhere(t *testing.T) {
	trace := traceOf(3000, time.Second, func(a *asker) {
		route, usdPerToken := uint16(onMain), 1e-6
		if a.Float64() < 0.2 {
			a.fail(onMain, routing.Overload)
			route, usdPerToken = onBackup, 5e-6
		}
		a.succeed(route)
		last := &a.attempts[len(a.attempts)-1]
		last.OutputTokens, last.CostUSD = unknown, float32(a.tokens*usdPerToken)
	})
	m, err := Fit(trace, Options{})
	if err != nil {
		t.Fatal(err)
	}
	var logged moments
	drawn := meanOver(m, func(c *Call, attempts []Attempt) bool {
		dear := attempts[0].CostUSD > 400e-6
		if c.Route = onBackup; dear {
			logged.add(float64(attempts[0].CostUSD))
		}
		return dear
	}, func(r *Reply) float64 { return r.CostUSD })
	within(t, "the fallback's cost over the primary's", drawn/logged.mean(), 4.3, 5.5)
}
