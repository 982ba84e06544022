package model

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/routing"
)

func TestUnloadGivesBackTheWork(t *testing.T) {
	// Two places, at half speed when both are taken. Each call is four seconds' work.
	stays := []stay{{start: 0, end: 7000, token: 500}, {start: 1000, end: 9000, token: 2000}, {start: 2000, end: 12_000, token: 8000}}
	for i, u := range unload(stays, guessedPool{places: 2, slope: 1}, nil) {
		if math.Abs(u.work-4000) > 1e-6 || math.Abs(u.token-500) > 1e-6 {
			t.Errorf("call %d took %+v by itself", i, u)
		}
	}
	if u := unload(stays, guessedPool{places: 1}, nil); u[1].work != 2000 || u[2].work != 3000 {
		t.Errorf("with one place: %+v", u)
	}
}

// A provisioned endpoint has no queue: it turns a call away with a 429 whenever six are running.
func TestALimitOnCallsAtOnceIsFound(t *testing.T) {
	var ends []time.Duration
	trace := traceOf(6000, 450*time.Millisecond, func(a *asker) {
		if ends = slices.DeleteFunc(ends, func(end time.Duration) bool { return end <= a.since }); len(ends) == 6 {
			a.fail(onMain, routing.RateLimit)
			a.succeed(onBackup)
			return
		}
		a.succeed(onMain)
		ends = append(ends, a.since+Duration(a.attempts[0].LatencyMS))
	})
	m, err := Fit(trace, Options{})
	if err != nil {
		t.Fatal(err)
	}
	pool := m.Traffic().Routes[onMain].PoolIn(0)
	if pool.Places != 6 || *cmp.Or(pool.Queue, new(-1)) != 0 || pool.Refusal != routing.RateLimit || len(m.Incidents()) > 0 {
		t.Errorf("found %+v, with the incidents %+v", pool, m.Incidents())
	}
	if len(m.Found) != 1 || !strings.Contains(m.Found[0].Text, "limits: {concurrency: 6, queue: 0}") {
		t.Errorf("said %q", m.Found)
	}
}

func TestADriftingProbeIsNoQueue(t *testing.T) {
	m := fitted(t, 3000, time.Second, func(a *asker) {
		a.add(Attempt{Route: onMain, Class: routing.Accepted, LatencyMS: float32(3900 + 50*math.Sin(a.since.Minutes())), OutputTokens: 100})
	})
	if len(m.Found) > 0 {
		t.Errorf("found %q", m.Found)
	}
}
