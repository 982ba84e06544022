package analysis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
)

// wholeRows has a row for each of 200 requests. Every tenth was answered by backup, for $0.05. more gives the workload, kind and count of calls.
func wholeRows(more func(i int, route string) string) string {
	log := []byte("started_at,latency_ms,outcome,covers,route,cost_usd,workload,kind,upstream_attempts\n")
	for i := range 200 {
		route, usd := "main", 0.01
		if i%10 == 0 {
			route, usd = "backup", 0.05
		}
		log = fmt.Appendf(log, "%d,900,accepted,request,%s,%g,%s\n", 1772323200+10*i, route, usd, more(i, route))
	}
	return string(log)
}

func TestFallbacksThatRowsCannotShowAreUnknown(t *testing.T) {
	const routes = "version: 1\nroutes: {main: {}, backup: {}}\n"
	chain := policyOf(routes + "workloads: {chat: {chain: [{route: main}, {route: backup}]}}")
	byGroup := policyOf(routes + "workloads: {main: {chain: [{route: main}, {route: backup}]}, backup: {chain: [{route: backup}]}}")
	silent := func(int, string) string { return "chat,," }
	stating := func(_ int, route string) string {
		return map[string]string{"main": "chat,primary,1", "backup": "chat,fallback,2"}[route]
	}
	for name, c := range map[string]struct {
		more   func(i int, route string) string
		policy *routing.Policy
		shown  bool
	}{
		"no kind":                   {silent, nil, false},
		"the chain settles it":      {silent, chain, true},
		"filed under what answered": {func(_ int, route string) string { return route + ",," }, byGroup, false},
		"the rows say":              {stating, nil, true},
		"all but one say": {func(i int, route string) string {
			return map[bool]string{true: silent(i, route), false: stating(i, route)}[i == 1]
		}, nil, true},
	} {
		_, a := analyze(t, storeOf(t, wholeRows(c.more)), c.policy)
		if testkit.Near(t, name+": total", a.Total.TotalCost.Value, 2.8, exactly); c.shown {
			testkit.Near(t, name+": rate", a.Total.FallbackRate.Value, 0.1, exactly)
			testkit.Near(t, name+": cost", a.Total.FallbackCost.Value, 1, exactly)
			continue
		}
		for workload, w := range a.Workloads {
			if w.FallbackRate.Known() || w.FallbackCost.Known() || !w.HidesFallbacks() {
				t.Errorf("%s: %s has a fallback rate of %v", name, workload, w.FallbackRate)
			}
		}
	}
}

func TestAFallbacksHiddenFailureIsOnTheFirstRoute(t *testing.T) {
	log := wholeRows(func(_ int, route string) string {
		return map[string]string{"main": "chat,primary,1", "backup": "chat,fallback,2"}[route]
	})
	in, a := analyze(t, storeOf(t, log), nil)
	if main, backup := a.Total.Routes["main"], a.Total.Routes["backup"]; main.Recovered != 20 || backup.Attempts != 20 || backup.AcceptedRate.Value != 1 {
		t.Errorf("main has %v and backup %v", main.Classes, backup.Classes)
	}
	if chain := in.Current.Workloads[0].Chain; len(chain) != 2 || chain[0].Route != "main" || chain[1].Route != "backup" {
		t.Errorf("inferred:\n%s", in.Current.YAML())
	}
	// Another workload's first route says nothing, and a hop hides only its own retries.
	for _, other := range []string{strings.ReplaceAll(log, "chat,primary", "search,primary"), strings.ReplaceAll(log, ",request,", ",hop,")} {
		if _, a := analyze(t, storeOf(t, other), nil); a.Total.Routes["backup"].Recovered != 20 {
			t.Errorf("backup has %v", a.Total.Routes["backup"].Classes)
		}
	}
}
