package live

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatchersHearOfBreakersInOrderAndHoldUpNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy, start := touchy(`{chain: [{route: a}]}`), time.Now()
		r := newRig(t, policy, Options{}, fails(503, ""), says("hello"), fails(503, ""))
		var heard []string
		r.Watch(Watcher{Breaker: func(c BreakerChange) {
			time.Sleep(24 * time.Hour)
			heard = append(heard, fmt.Sprint(c.At.Sub(start), " ", c.Route, " ", c.State))
		}})
		r.ask(t.Context(), "")
		time.Sleep(2 * time.Hour)
		r.ask(t.Context(), "")
		r.ask(t.Context(), "")
		for _, text := range []string{policy, strings.Replace(policy, "1h", "2h", 1)} { // only the second makes a new breaker
			time.Sleep(time.Minute)
			if err := r.Reload(policyOf(t, text)); err != nil {
				t.Fatal(err)
			}
		}
		r.rows()
		if want := []string{"0s a open", "2h0m0s a half_open", "2h0m0s a closed", "2h0m0s a open", "2h2m0s a closed"}; !slices.Equal(heard, want) {
			t.Errorf("heard %q, want %q", heard, want)
		}
	})
}
