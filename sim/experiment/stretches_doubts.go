package experiment

import (
	"fmt"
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
		if i := p.RouteIndex(name); f.stretched.tripped[i] && e.Outlasts(&p.Routes[i]) {
			reasons = append(reasons, SampleDoubt("a breaker of %q has an open_for or a window of over %s, which is more than the stretches can follow",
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

// Outlasts reports whether a route's breakers remember for longer than a sample's stretches can follow.
func (e *Experiment) Outlasts(r *routing.Route) bool {
	for _, b := range r.Breakers {
		if b = b.WithDefaults(); e.Model.Traffic().Stretches != nil && max(b.OpenFor, b.Window) > e.longestMemory() {
			return true
		}
	}
	return false
}
