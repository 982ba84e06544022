package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// habitual is the share of its chances that the gateway must take for an action to count as policy.
// It is well under 1 because deadlines, budgets and breakers veto some, and a log may drop some.
const habitual = 0.25

// inferPolicy returns the policy that best explains the trace. What the log
// never put to the test stays at its default.
func (in *Inputs) inferPolicy() *routing.Policy {
	p := &routing.Policy{Version: routing.PolicyVersion, File: "the inferred policy", Workloads: in.namedWorkloads()}
	if len(in.Trace.Instance) > 0 {
		if replicas := int(slices.Max(in.Trace.Instance)) + 1; replicas > 1 {
			p.Replicas = min(replicas, routing.MaxReplicas)
		}
	}
	requests := in.requestsByWorkload(p)
	var seen []routing.Workload
	for i, w := range p.Workloads {
		if len(requests[i]) == 0 {
			continue
		}
		w.Chain = in.inferChain(requests[i])
		in.inferTimes(&w, requests[i])
		in.inferReactions(&w, requests[i])
		seen = append(seen, w)
	}
	p.Workloads = seen
	for _, route := range in.Routes {
		if slices.ContainsFunc(seen, func(w routing.Workload) bool { return stepOf(&w, route.Name, 0) >= 0 }) {
			route.Breakers = nil // a candidate's, if any
			p.Routes = append(p.Routes, route)
		}
	}
	for i := range p.Routes {
		p.Routes[i].Breakers = in.inferBreakers(p, i)
	}
	return p
}

// namedWorkloads returns empty workloads that select requests as the groups were named.
func (in *Inputs) namedWorkloads() []routing.Workload {
	var list []routing.Workload
	add := func(name string, match map[string]string) {
		if !slices.ContainsFunc(list, func(w routing.Workload) bool { return w.Name == name }) {
			list = append(list, routing.Workload{Name: name, Match: match})
		}
	}
	for _, p := range in.Candidates {
		for _, w := range p.Workloads {
			add(w.Name, w.Match)
		}
	}
	names := map[string]bool{}
	for _, g := range in.Trace.Groups {
		names[g.Workload] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		add(name, nil)
	}
	return list
}

// rounded returns a time as a person would have typed it, allowing for a gateway's overhead: 8.013 s is 8 s, 4.52 s is 4.5 s.
func rounded(ms, tolerance float64) time.Duration {
	for digits := 1; ; digits++ {
		if short := significant(ms, digits); !(math.Abs(short-ms) > tolerance*ms) {
			return min(duration(math.Round(short)), routing.MaxDuration)
		}
	}
}

// clockTolerance is how far a logged time may be from the setting that caused it, as a share.
const clockTolerance = 0.01

func near(ms, setting float64) bool { return math.Abs(ms-setting) <= clockTolerance*setting }

// inferTimes finds the deadline, the timeouts and the hedge delay in the times at which attempts were cut and started.
func (in *Inputs) inferTimes(w *routing.Workload, requests []int32) {
	var cuts []move
	var hedges []float64
	longest := make([]float64, len(w.Chain)) // of the attempts that ended by themselves
	var lastEnd, ownDeadline, output, answers float64
	in.eachMove(w, requests, func(m *move) {
		lastEnd = max(lastEnd, orElse(m.endMS(), 0))
		switch {
		case m.step < 0:
		case m.timedOut() && known(m.latencyMS()):
			cuts = append(cuts, *m)
		case m.Flags&model.Cut == 0:
			longest[m.step] = max(longest[m.step], orElse(m.latencyMS(), 0))
		}
		if m.hedge {
			hedges = append(hedges, float64(m.StartMS))
		}
		if in.Trace.DeadlineMS != nil {
			ownDeadline = max(ownDeadline, float64(in.Trace.DeadlineMS[m.index])) // NaN if any request has none
		}
		if m.Class == routing.Accepted && known(float64(m.OutputTokens)) {
			output, answers = output+float64(m.OutputTokens), answers+1
		}
	})
	if answers > 0 {
		w.Contract.ExpectedOutputTokens = new(int(significant(output/answers, 2)))
	}
	if len(hedges) > 0 && len(w.Chain) > 1 {
		w.Hedge, w.Contract.SideEffectFree = &routing.HedgeRule{After: new(rounded(quantile(hedges, 0.5), 2*clockTolerance))}, true
	}
	atEnd := func(m move) bool { return near(m.endMS(), lastEnd) }
	if isDeadline(slices.DeleteFunc(slices.Clone(cuts), func(m move) bool { return !atEnd(m) }), len(w.Chain)) {
		w.Contract.Deadline, cuts = rounded(lastEnd, clockTolerance), slices.DeleteFunc(cuts, atEnd)
	}
	if deadline := duration(ownDeadline); ownDeadline > 0 && deadline >= w.Contract.Deadline {
		w.Contract.Reserve = cmp.Or(w.Contract.Deadline, deadline)
		w.Contract.Deadline, w.Contract.Reserve = deadline, deadline-w.Contract.Reserve
	}
	for i := range w.Chain {
		inferTimeout(w.Chain[:i+1], cuts, longest[i])
	}
}

// isDeadline reports whether the cuts that came as late as anything did show a deadline, rather than timeouts adding up.
func isDeadline(lastCuts []move, steps int) bool {
	const enough = 3 // one or two can coincide
	later := 0
	for _, m := range lastCuts {
		if m.number > 0 || steps > 1 {
			later++
		}
	}
	return later >= enough
}

// inferTimeout sets the timeout of the chain's last step. longest is its slowest attempt that was not cut.
func inferTimeout(chain []routing.Step, cuts []move, longest float64) {
	i := len(chain) - 1
	var whole, silent []float64
	for _, m := range cuts {
		switch {
		case m.step != i:
		case !(m.latencyMS() < longest) || near(m.latencyMS(), longest):
			whole = append(whole, m.latencyMS())
		case m.request.Stream: // streams have run longer, so this one was cut for saying nothing
			silent = append(silent, m.latencyMS())
		default:
			// A busy gateway's timers run late, so an answer can outlast the timeout a little.
			if m.latencyMS() > 0.8*longest {
				whole = append(whole, m.latencyMS())
			}
		}
	}
	if len(silent) > 0 {
		chain[i].FirstTokenTimeout = rounded(quantile(silent, 0.5), clockTolerance)
	}
	switch {
	case len(whole) > 0:
		chain[i].Timeout = rounded(quantile(whole, 0.5), clockTolerance)
	case i > 0 && duration(longest) <= chain[i-1].Timeout:
		chain[i].Timeout = chain[i-1].Timeout // never put to the test; most gateways have one timeout for all
	}
}

// inferReactions finds which failures are retried, how often and after how long, and which fall back.
func (in *Inputs) inferReactions(w *routing.Workload, requests []int32) {
	var failures []move
	var retriedOn [routing.NumClasses]odds
	retrying := make([]bool, len(w.Chain))
	end := model.Milliseconds(w.Contract.Deadline - w.Contract.Reserve)
	in.eachMove(w, requests, func(m *move) {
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
	w.Retry.Classes = habitualClasses(retriedOn, routing.DefaultRetryClasses, habitual)
	// A spent budget can stop most fallbacks, so fewer prove the rule.
	w.Fallback.Classes = habitualClasses(fellBackOn, routing.DefaultFallbackClasses, habitual/5)
	failures = slices.DeleteFunc(failures, func(m move) bool { return !w.Retry.On().Has(m.Class) })
	for i := range w.Chain {
		w.Chain[i].Retries = inferRetries(failures, i)
	}
	inferBackoff(&w.Retry, failures)
}

// habitualClasses returns the classes that were acted on, or nil when those are the defaults.
func habitualClasses(acted [routing.NumClasses]odds, defaults routing.ClassSet, least float64) []routing.Class {
	var set routing.ClassSet
	for c, o := range acted {
		if class := routing.Class(c); o.share() >= least || o.could == 0 && defaults.Has(class) {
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
	return slices.IndexFunc(byNth[:], func(o odds) bool { return !(o.share() >= habitual) })
}

// inferBackoff fits the waits that followed failures.
func inferBackoff(rule *routing.RetryRule, failures []move) {
	var waits [][]float64 // by nth
	var beforeFallback []float64
	var obeyed odds
	for _, m := range failures {
		switch hint := float64(m.RetryAfterMS); {
		case m.next == nil || !known(m.waitMS()):
		case m.fellBack:
			beforeFallback = append(beforeFallback, m.waitMS())
		case known(hint):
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
		low, high := quantile(ms, 0.1), quantile(ms, 0.9)
		return low - (high-low)/8, high + (high-low)/8
	}
	const loose, enough = 0.05, 10
	shortest, longest := ends(waits[0])
	fullJitter := shortest < 0.15*longest
	ceiling := func(ms []float64) float64 {
		if fullJitter {
			_, high := ends(ms)
			return high
		}
		return max(quantile(ms, 0.5)-(longest-shortest)/2, 0)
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
	rule.WaitAfterLast = quantile(beforeFallback, 0.5) > max(base/2, 100)
}
