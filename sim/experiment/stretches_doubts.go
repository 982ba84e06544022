package experiment

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/internal/yamlfile"
	"github.com/hindcast/hindcast/routing"
)

// SampleDoubt words a reason to be inconclusive that comes of sampling.
func SampleDoubt(format string, args ...any) string {
	return fmt.Sprintf("The table was sampled, and "+format+". To settle it, "+analysis.ReadMore+".", args...)
}

// stretchDoubts returns why a sample's stretches cannot vouch for a workload under a deployed policy.
func (e *Experiment) stretchDoubts(workload string, p *routing.Policy, f *Forecast) (reasons []string) {
	w := e.Rules(p, workload)
	if f.stretched == nil || w == nil {
		return nil
	}
	for _, name := range routesOf(w.Chain) {
		if e.Outlasts(p, name) {
			reasons = append(reasons, SampleDoubt("a breaker of %q stays open, or looks back, for over %s, which is more than the stretches can follow",
				name, yamlfile.FormatDuration(e.longestMemory())))
		}
	}
	// A stretch meets a budget that nothing has drawn on, so only one that the worst of them would not empty is known not to bind.
	const hoursADay = 24
	hourly, daily := w.Fallback.HourlyBudgetUSD, w.Fallback.DailyBudgetUSD
	if pace := f.stretched.fallbackUSD; hourly != nil && !(nearlySpent*pace < *hourly) || daily != nil && !(nearlySpent*min(hoursADay*pace, f.FallbackCost.High) < *daily) {
		reasons = append(reasons, SampleDoubt("a fallback budget of %q may run out, which stretches of a few minutes cannot show", workload))
	}
	return reasons
}

// nearlySpent allows for a worse hour than the stretches hold.
const nearlySpent = 1.5

// longestMemory is the longest that a breaker may look back or stay open, for the stretches to show what it does.
func (e *Experiment) longestMemory() time.Duration { return e.Model.Traffic().Stretches.WarmUp }

// Outlasts reports whether a policy gives a route breakers that remember for longer than a sample's stretches can follow.
// Those of the current policy are let pass: the check against the log vouches for them.
func (e *Experiment) Outlasts(p *routing.Policy, route string) bool {
	breakers := p.Routes[p.RouteIndex(route)].Breakers
	if i := e.Current.RouteIndex(route); !e.Log.Sampled() || i >= 0 && reflect.DeepEqual(breakers, e.Current.Routes[i].Breakers) {
		return false
	}
	return slices.ContainsFunc(breakers, func(b routing.Breaker) bool {
		b = b.WithDefaults()
		return max(b.OpenFor, b.Window) > e.longestMemory()
	})
}
