package drill

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/routing/live"
	"github.com/hindcast/hindcast/sim/scenario"
)

func stormDrill(t *testing.T, policy string) *Drill {
	t.Helper()
	d, err := New(newStorm(), parse(t, policy), Options{Length: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestAGatewayThatFollowsThePolicyAgrees(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := stormDrill(t, "retries")
		r := runAgainstProxy(t, d, d.policy, live.Options{Luck: stormLuck{newStorm()}})
		o := r.Workloads["chat"]
		if len(o.Misses) > 0 || !o.Judged() || r.Lagged() || o.Requests != stormRequests {
			t.Errorf("misses %v over %d requests, lag %v ms", o.Misses, o.Requests, r.LagMS)
		}
		for _, n := range []figure.Name{figure.AbandonedCost, figure.FallbackCost, figure.FallbackRate, figure.AcceptedP50} {
			if got, want := o.Observed.At(n).Value, *o.Predicted.At(n); got <= 0 || !(Tolerance{Share: 0.05}).Allows(got, want) {
				t.Errorf("%s is %v, predicted %v", n, got, want)
			}
		}
	})
}

func TestAGatewayWithOtherSettingsIsFoundOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := stormDrill(t, "retries")
		running := d.policy.Clone()
		running.Workloads[0].Chain[0].Retries = 0
		o := runAgainstProxy(t, d, running, live.Options{Luck: stormLuck{newStorm()}}).Workloads["chat"]
		if !slices.Contains(o.Misses, "attempts_per_request") || float64(o.Routes["a"].Observed) >= o.Routes["a"].Predicted.Low {
			t.Errorf("misses %v, routes %v", o.Misses, o.Routes)
		}
		if s := o.Surprises[0]; !strings.HasPrefix(s.Predicted, "a overload, a ") || !strings.HasPrefix(s.Observed, "a overload, b ") {
			t.Errorf("the commonest surprise is %+v", s)
		}
	})
}

func TestAGatewayThatIsSetUpWronglyGetsNoTraffic(t *testing.T) {
	type gateway func(d *Drill, w http.ResponseWriter, r *http.Request)
	for want, handle := range map[string]gateway{
		"a real provider may be billing": func(_ *Drill, w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, realAnswer) },
		KeyVariable:                      func(_ *Drill, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		`model "chat" (status 307)`: func(_ *Drill, w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
		"no single route": (*Drill).ServeHTTP,
		"did not answer":  func(*Drill, http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		synctest.Test(t, func(t *testing.T) {
			d, calls := stormDrill(t, "retries"), atomic.Int32{}
			_, err := runAgainst(t, d, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if calls.Add(1); r.Header.Get("Authorization") != "Bearer key" || r.Header.Get("X-Config") != "a:b" {
					t.Errorf("the headers are %v", r.Header)
				}
				handle(d, w, r)
			}))
			if err == nil || !strings.Contains(err.Error(), want) || calls.Load() != 1 {
				t.Errorf("after %d calls: %v; want %q after one", calls.Load(), err, want)
			}
		})
	}
}

const realAnswer = `{"choices":[{"message":{"content":"That looks like a test."},"finish_reason":"stop"}]}`

func TestAFallbackToARealProviderStopsTheDrill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, calls := stormDrill(t, "retries"), atomic.Int32{}
		_, err := runAgainst(t, d, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path = "/a" + r.URL.Path; calls.Add(1) < 10 {
				d.ServeHTTP(w, r)
			} else {
				_, _ = io.WriteString(w, realAnswer)
			}
		}))
		if !errors.Is(err, errForeign) || calls.Load() != 10 {
			t.Errorf("after %d calls: %v", calls.Load(), err)
		}
	})
}

func TestGatewayAddressesAreCheckedAndNeverRepeated(t *testing.T) {
	for _, address := range []string{"", "localhost:4000", "ftp://localhost", "http://me:secret@localhost/v1"} {
		if _, err := NewGateway(address, "", nil, nil); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", address, err)
		}
	}
}

func TestTheStretchHoldsTheStartOfTheTrouble(t *testing.T) {
	source := newStorm()
	source.traffic.Arrivals = nil
	for second := range 3600 {
		a := model.Arrival{At: stormStart.Add(time.Duration(second) * time.Second)}
		if second%97 == 0 || second >= 1000 && second < 2200 {
			a.Route = model.NoPromise
		} else if second%10 == 5 {
			a.Route = model.FromCache
		}
		source.traffic.Arrivals = append(source.traffic.Arrivals, a)
	}
	at := func(second time.Duration) routing.Time { return stormStart.Add(second * time.Second) }
	for _, c := range []struct {
		Options
		from     routing.Time
		requests int
	}{
		{Options{}, at(980), 98},
		{Options{Trouble: at(3000)}, at(2980), 90},
		{Options{Trouble: at(3590)}, at(3500), 90},
		{Options{From: at(1200), Trouble: at(3000)}, at(1200), 100},
	} {
		c.Length = 100 * time.Second
		if d, err := New(source, parse(t, "retries"), c.Options); err != nil || d.from != c.from || d.Requests() != c.requests {
			t.Errorf("%+v: starts at %v with %d requests (%v)", c, d.from.Sub(stormStart), d.Requests(), err)
		}
	}
	if _, err := New(source, parse(t, "retries"), Options{From: at(4000), Length: time.Minute}); err == nil || !strings.Contains(err.Error(), "the log runs from 2026-03-02T00:00:00Z") {
		t.Errorf("a stretch after the log: %v", err)
	}

	faults, err := scenario.Apply(source,
		scenario.Fault{Routes: []string{"a"}, Kind: scenario.Outage, For: time.Minute, At: "10s"},
		scenario.Fault{Routes: []string{"b"}, Kind: scenario.Hang, For: time.Minute, At: "30m"})
	if err != nil {
		t.Fatal(err)
	}
	d, _ := New(faults, parse(t, "retries"), Options{From: at(0), Length: time.Minute})
	if missed := d.Missed(faults); len(missed) != 1 || !strings.Contains(missed[0], "hang on b") {
		t.Errorf("missed: %q", missed)
	}
}
