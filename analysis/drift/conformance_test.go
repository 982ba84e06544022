//go:build conformance

package drift_test

import (
	"bytes"
	"encoding/csv"
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/drift"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
)

var driftSeed = flag.Uint64("drift-seed", 100, "the seed of the logs; those under 100 are for tuning")

// mostFalse is the share of unchanged routes that may be named, and leastFound that of 35% slowdowns that must be, on days that differ by 3%.
const mostFalse, leastFound = 0.05, 0.8

func TestConformanceDriftsInANightlyJob(t *testing.T) {
	for _, v := range []struct {
		perDay, daySpread float64
		routesEach        int
	}{{200, 0.03, 20}, {2000, 0.03, 10}, {2000, 0.07, 10}, {20_000, 0.03, 3}} {
		t.Run(fmt.Sprintf("%g a day, days differ by %g", v.perDay, v.daySpread), func(t *testing.T) {
			count := func(c change) map[drift.Measure]int {
				return service{v.perDay, 8, 1, v.daySpread, c}.nightly(t, v.routesEach, *driftSeed)
			}
			none, large, small, n := count(change{}), count(change{latency: 1.35, failures: 3}), count(change{latency: 1.2}), float64(7*v.routesEach)
			t.Logf("of %g routes: false %d; 35%%: latency %d, first token %d; 20%%: latency %d, first token %d; tripled failures %d",
				n, none[""], large[drift.Latency], large[drift.FirstToken], small[drift.Latency], small[drift.FirstToken], large[drift.Failures])
			if float64(none[""]) > mostFalse*n || v.daySpread <= 0.03 && float64(min(large[drift.Latency], large[drift.FirstToken])) < leastFound*n {
				t.Error("a target is missed")
			}
		})
	}
}

func TestConformanceDriftsInAWholeLog(t *testing.T) {
	const routes = 40
	for i, s := range []service{{1000, 4, 2, 0.03, change{}}, {1000, 14, 7, 0.03, change{}}, {1000, 28, 3, 0.03, change{}}} {
		none := named(search(t, s.save(t, routes, *driftSeed+uint64(i)), analysis.Options{}))
		s.change = change{latency: 1.35, failures: 3}
		found := named(search(t, s.save(t, routes, *driftSeed+uint64(i)), analysis.Options{}))
		t.Logf("the last %g of %g days, of %d routes: false %d; latency %d, first token %d, failures %d",
			s.changedDays, s.days, routes, none[""], found[drift.Latency], found[drift.FirstToken], found[drift.Failures])
		if none[""] > mostFalse*routes || found[drift.Latency] < leastFound*routes {
			t.Error("a target is missed")
		}
	}
}

func TestConformanceDriftsAreNotTheCallers(t *testing.T) {
	const routes = 20
	blamed := 0
	for i, name := range slices.Sorted(maps.Keys(notTheRoutes)) {
		found := search(t, service{2000, 8, 1, 0.03, notTheRoutes[name]}.save(t, routes, *driftSeed+uint64(i)), analysis.Options{})
		t.Logf("%s: %d of %d routes %+v", name, named(found)[""], routes, found.Drifts)
		blamed += named(found)[""]
	}
	if float64(blamed) > mostFalse*routes*float64(len(notTheRoutes)) {
		t.Errorf("%d routes were blamed", blamed)
	}
}

func TestConformanceDriftsInWorlds(t *testing.T) {
	var logs, alarms, found int
	for _, kind := range slices.Concat(world.Kinds(), world.ReactingKinds()) {
		w := testkit.Must(world.New(kind, world.Options{Seed: *driftSeed, Requests: 40_000, Span: 8 * 24 * time.Hour}))
		var log bytes.Buffer
		testkit.Check(t, w.WriteLog(&log))
		plain := search(t, testkit.Save(t, t.TempDir(), "log.csv", log.String()), analysis.Options{})
		planted := search(t, testkit.Save(t, t.TempDir(), "log.csv", slowedFrom(log.String(), monday.AddDate(0, 0, 7))), analysis.Options{})
		if logs++; len(plain.Drifts) > 0 {
			alarms++
			t.Logf("%s: %+v", kind, plain.Drifts)
		}
		if slices.ContainsFunc(planted.Drifts, func(d drift.Drift) bool { return d.Route == "main" && d.Measure == drift.Latency }) {
			found++
		} else {
			t.Logf("%s: missed: %+v", kind, planted.DriftChecks)
		}
	}
	t.Logf("of %d logs: false %d; found %d", logs, alarms, found)
	if float64(alarms) > 2*mostFalse*float64(logs) || float64(found) < leastFound*float64(logs) { // a log has two routes
		t.Error("a target is missed")
	}
}

// slowedFrom makes main's answers 35% slower from a time on.
func slowedFrom(log string, from time.Time) string {
	rows := testkit.Must(csv.NewReader(strings.NewReader(log)).ReadAll())
	at := func(name string) int { return slices.Index(rows[0], name) }
	route, start, outcome, latency := at("route"), at("started_at"), at("outcome"), at("latency_ms")
	for _, row := range rows[1:] {
		if row[route] == "main" && row[outcome] == "accepted" && row[start] >= from.Format(time.DateOnly) {
			row[latency] = fmt.Sprintf("%.1f", 1.35*testkit.Must(strconv.ParseFloat(row[latency], 64)))
		}
	}
	var out strings.Builder
	_ = csv.NewWriter(&out).WriteAll(rows) // a Builder does not fail
	return out.String()
}

func TestConformanceDriftsInPracticeLogs(t *testing.T) {
	paths, checked := testkit.Must(filepath.Glob(testkit.Corpus(t, "practice", "*", "attempts.csv.gz"))), 0
	for _, path := range paths {
		found := search(t, path, analysis.Options{})
		if found.DriftChecked {
			checked++
		}
		if len(found.Drifts) > 0 {
			t.Errorf("%s: %+v", path, found.Drifts)
		}
	}
	if t.Logf("%d of %d logs are long enough to check", checked, len(paths)); checked == 0 {
		t.Error("none could be checked")
	}
}
