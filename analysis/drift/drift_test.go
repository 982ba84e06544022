package drift_test

import (
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/drift"
	"github.com/hindcast/hindcast/internal/testkit"
)

// notTheRoutes are changes that move a route's figures and are none of its doing.
var notTheRoutes = map[string]change{
	"nothing":            {},
	"longer prompts":     {prompts: 3},
	"longer answers":     {answers: 2, timeoutBefore: 5, timeout: 5},
	"another mix":        {heavyShare: 0.8, slowModelShare: 0.7},
	"a shorter timeout":  {timeout: 2},
	"a longer timeout":   {timeoutBefore: 1.2},
	"traffic to a quota": {traffic: 2},
	"sampling":           {sampleRate: 0.1},
	"an end to sampling": {sampleRateBefore: 0.025},
	"a long incident":    {incidentHours: 5},
}

func TestAPlantedChangeIsNamedWithItsSizeAndStart(t *testing.T) {
	const routes = 3
	// A day has a few dozen failures, so their ratio is the rougher.
	tolerance := map[drift.Measure]float64{drift.Latency: 0.1, drift.FirstToken: 0.1, drift.Failures: 0.3}
	for name, c := range map[string]struct {
		service
		want map[drift.Measure]float64
	}{
		"slower for a day":        {service{1500, 8, 1, 0.02, change{latency: 1.35}}, map[drift.Measure]float64{drift.Latency: 1.35, drift.FirstToken: 1.35}},
		"a later first token":     {service{1500, 6, 3, 0.02, change{firstToken: 1.35}}, map[drift.Measure]float64{drift.FirstToken: 1.35}},
		"failing since midway":    {service{1500, 14, 7, 0.02, change{failures: 3}}, map[drift.Measure]float64{drift.Failures: 3}},
		"far slower for hours":    {service{1500, 8, 14.0 / 24, 0.02, change{latency: 3, timeoutBefore: 100, timeout: 100}}, map[drift.Measure]float64{drift.Latency: 3, drift.FirstToken: 3}},
		"failing after a weekend": {service{1500, 8, 1, 0.02, change{failures: 8}}, map[drift.Measure]float64{drift.Failures: 8}},
		"slower, in a sample":     {service{4000, 5, 2, 0.02, change{latency: 1.5, sampleRate: 0.2}}, map[drift.Measure]float64{drift.Latency: 1.5, drift.FirstToken: 1.5}},
	} {
		t.Run(name, func(t *testing.T) {
			found := search(t, c.save(t, routes, 0), analysis.Options{})
			for m := range c.want {
				if n := named(found)[m]; n != routes {
					t.Errorf("%d of %d routes drifted in %s: %+v", n, routes, m, found)
				}
			}
			began := monday.AddDate(0, 0, int(c.days-c.changedDays))
			for _, d := range found.Drifts {
				if c.want[d.Measure] == 0 {
					continue
				}
				testkit.Near(t, "the ratio", d.Ratio, c.want[d.Measure], tolerance[d.Measure])
				if d.Since.Sub(began).Abs() > 12*time.Hour || !(d.Low < d.Usual && d.Usual < d.High && d.High < d.Now) || d.Unsized {
					t.Errorf("a change at %v gave %+v", began, d)
				}
			}
		})
	}
}

func TestWhatIsNotTheRoutesDoingIsNoDrift(t *testing.T) {
	for name, c := range notTheRoutes {
		found := search(t, service{1500, 5, 1, 0.02, c}.save(t, 3, 0), analysis.Options{})
		if len(found.Drifts) > 0 || !found.DriftChecked {
			t.Errorf("%s gave %+v", name, found)
		}
	}
}

func TestHangsAreFailuresThoughTheyEndAsTimeouts(t *testing.T) {
	found := search(t, service{1500, 5, 1, 0.02, change{hangs: 30}}.save(t, 3, 0), analysis.Options{})
	if n := named(found); n[drift.Failures] != 3 || n[drift.Latency] > 0 {
		t.Errorf("got %+v", found)
	}
}

func TestTooLittleToLookAtIsSaid(t *testing.T) {
	for want, s := range map[string]service{
		drift.TooShort: {2000, 2, 1, 0.02, change{latency: 2}},
		drift.TooFew:   {10, 8, 1, 0.02, change{latency: 2}},
	} {
		found := search(t, s.save(t, 1, 0), analysis.Options{})
		if found.DriftChecked || len(found.Drifts) > 0 || found.DriftChecks[0].Skipped != want {
			t.Errorf("got %+v, want %s", found, want)
		}
	}
}
