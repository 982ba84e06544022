package infer

import (
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/routing"
)

// habitual reports whether the gateway took enough of its chances for an action to count as policy.
// Few are enough, because deadlines, budgets and breakers veto many, and a log may drop some.
func (o odds) habitual() bool {
	return o.share() >= 0.25 || o.did >= leastBreaches && o.share() >= 0.05
}

// inferReactions finds which failures are retried, how often and after how long, and which fall back.
func inferReactions(log *trace.Log, w *routing.Workload, requests []int32) {
	var failures []move
	var retriedOn [routing.NumClasses]odds
	retrying := make([]bool, len(w.Chain))
	end := model.Milliseconds(w.Contract.Deadline - w.Contract.Reserve)
	eachMove(log, w, requests, func(m *move) {
		if m.step >= 0 && m.Class.Failure() && !m.overlapping && !near(m.endMS(), end) {
			failures = append(failures, *m)
			retrying[m.step] = retrying[m.step] || m.retried
		}
	})
	var fellBackOn [routing.NumClasses]odds
	for _, m := range failures {
		if m.nth == 0 && retrying[m.step] {
			retriedOn[m.Class].count(m.retried)
		}
		if !m.retried && m.step+1 < len(w.Chain) {
			fellBackOn[m.Class].count(m.fellBack)
		}
	}
	w.Retry.Classes = habitualClasses(retriedOn, routing.DefaultRetryClasses)
	w.Fallback.Classes = habitualClasses(fellBackOn, routing.DefaultFallbackClasses)
	failures = slices.DeleteFunc(failures, func(m move) bool { return !w.Retry.On().Has(m.Class) })
	for i := range w.Chain {
		w.Chain[i].Retries = inferRetries(failures, i)
	}
	if log.Tick > 0 {
		inferCoarseBackoff(&w.Retry, failures)
	} else {
		inferBackoff(w, failures)
	}
}

// habitualClasses returns the classes that were acted on, or nil when those are the defaults.
func habitualClasses(acted [routing.NumClasses]odds, defaults routing.ClassSet) []routing.Class {
	var set routing.ClassSet
	for c, o := range acted {
		if class := routing.Class(c); o.habitual() || o.could == 0 && defaults.Has(class) {
			set |= routing.SetOf(class)
		}
	}
	if set == defaults {
		return nil
	}
	return set.List()
}

func inferRetries(failures []move, step int) int {
	var byNth [routing.MaxRetries + 1]odds
	for _, m := range failures {
		if m.step == step && m.nth < routing.MaxRetries {
			byNth[m.nth].count(m.retried)
		}
	}
	return slices.IndexFunc(byNth[:], func(o odds) bool { return !o.habitual() })
}

// inferCoarseBackoff is for a clock too coarse to time one wait. Its errors cancel in the mean, which full jitter puts at half the base.
func inferCoarseBackoff(rule *routing.RetryRule, failures []move) {
	const enough, loose = 100, 0.2
	var sum, n float64
	for _, m := range failures {
		if m.retried && m.nth == 0 && !trace.Known(float64(m.RetryAfterMS)) && trace.Known(m.waitMS()) {
			sum, n = sum+float64(m.next.StartMS)-m.endMS(), n+1
		}
	}
	if n >= enough && sum > 0 {
		if rule.Base = new(rounded(2*sum/n, loose)); *rule.Base > routing.DefaultCap {
			rule.Cap = rule.Base
		}
	}
}

// inferBackoff fits the waits that followed failures.
func inferBackoff(w *routing.Workload, failures []move) {
	rule := &w.Retry
	var waits [][]float64 // by nth
	var beforeFallback []float64
	var obeyed odds
	for _, m := range failures {
		switch hint := float64(m.RetryAfterMS); {
		case m.next == nil || !trace.Known(m.waitMS()):
		case m.fellBack:
			if m.nth >= w.Chain[m.step].Retries { // sooner, it waited for a retry that a breaker then barred
				beforeFallback = append(beforeFallback, m.waitMS())
			}
		case trace.Known(hint):
			obeyed.count(m.waitMS() >= (1-5*clockTolerance)*hint-1)
		default:
			waits = append(waits, make([][]float64, max(m.nth+1-len(waits), 0))...)
			waits[m.nth] = append(waits[m.nth], m.waitMS())
		}
	}
	if obeyed.share() < 0.5 {
		rule.MaxRetryAfter = new(time.Duration(0))
	}
	if len(waits) == 0 || len(waits[0]) == 0 {
		return
	}
	// The ends of a uniform range, from quantiles that a stray pause cannot move.
	ends := func(ms []float64) (shortest, longest float64) {
		low, high := figure.QuantileOf(ms, 0.1), figure.QuantileOf(ms, 0.9)
		return low - (high-low)/8, high + (high-low)/8
	}
	const loose, enough = 0.05, 10
	shortest, longest := ends(waits[0])
	fixed := func(ms []float64) float64 { return max(figure.QuantileOf(ms, 0.5)-(longest-shortest)/2, 0) }
	fullJitter := min(shortest, fixed(waits[0])) < 0.15*longest || len(waits[0]) < enough && slices.Min(waits[0]) < slices.Max(waits[0])/2
	ceiling := func(ms []float64) float64 {
		if fullJitter {
			// The largest of n uniform draws is n/(n+1) of the way up; the very largest may be a pause.
			n := float64(len(ms))
			if n < 100 {
				return slices.Max(ms) * (n + 1) / n
			}
			return figure.QuantileOf(ms, 0.98) / 0.98
		}
		return fixed(ms)
	}
	base := ceiling(waits[0])
	rule.Base = new(rounded(base, loose))
	if !fullJitter {
		rule.Spread, rule.Extra = new(0.0), rounded(longest-shortest, loose)
	}
	limit := max(*rule.Base<<min(len(waits)-1, 10), routing.DefaultCap)
	for nth := 1; nth < len(waits) && len(waits[nth]) >= enough; nth++ {
		if top := ceiling(waits[nth]); top < 0.8*math.Ldexp(base, nth) {
			limit = max(rounded(top, loose), *rule.Base)
			break
		}
	}
	if limit != routing.DefaultCap {
		rule.Cap = new(min(limit, routing.MaxDuration))
	}
	rule.WaitAfterLast = figure.QuantileOf(beforeFallback, 0.5) > max(base/2, 100)
}
