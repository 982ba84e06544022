// Package infer finds the policy that a trace implies, and the ways in which a trace contradicts a policy.
package infer

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/routing"
)

// Policy returns the policy that best explains the trace. What the log
// never put to the test stays at its default. Its workloads are named and matched as those of the naming policies are.
func Policy(log *trace.Log, naming []*routing.Policy) *routing.Policy {
	p := &routing.Policy{Version: routing.PolicyVersion, File: "the inferred policy", Workloads: namedWorkloads(log, naming)}
	if len(log.Trace.Instance) > 0 {
		if replicas := int(slices.Max(log.Trace.Instance)) + 1; replicas > 1 {
			p.Replicas = min(replicas, routing.MaxReplicas)
		}
	}
	requests := requestsByWorkload(log, p)
	var seen []routing.Workload
	for i, w := range p.Workloads {
		if len(requests[i]) == 0 {
			continue
		}
		w.Chain = inferChain(log, requests[i])
		inferTimes(log, &w, requests[i])
		inferReactions(log, &w, requests[i])
		seen = append(seen, w)
	}
	p.Workloads = seen
	for _, route := range log.Routes {
		if slices.ContainsFunc(seen, func(w routing.Workload) bool { return trace.StepOf(&w, route.Name, 0) >= 0 }) {
			route.Breakers = nil // a candidate's, if any
			p.Routes = append(p.Routes, route)
		}
	}
	for i := range p.Routes {
		p.Routes[i].Breakers = inferBreakers(log, p, i)
	}
	return p
}

// namedWorkloads returns empty workloads that select requests as the groups were named.
func namedWorkloads(log *trace.Log, naming []*routing.Policy) []routing.Workload {
	var list []routing.Workload
	add := func(name string, match map[string]string) {
		if !slices.ContainsFunc(list, func(w routing.Workload) bool { return w.Name == name }) {
			list = append(list, routing.Workload{Name: name, Match: match})
		}
	}
	for _, p := range naming {
		for _, w := range p.Workloads {
			add(w.Name, w.Match)
		}
	}
	names := map[string]bool{}
	for _, g := range log.Trace.Groups {
		names[g.Workload] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		add(name, nil)
	}
	return list
}

// rounded returns a time as a person would have typed it, allowing for a gateway's overhead: 8.013 s is 8 s, 4.52 s is 4.5 s.
func rounded(ms, tolerance float64) time.Duration {
	return min(trace.Duration(math.Round(figure.Significant(ms, digits(ms, tolerance)))), routing.MaxDuration)
}

// digits returns how many significant digits give x within a relative tolerance.
func digits(x, tolerance float64) int {
	n := 1
	for math.Abs(figure.Significant(x, n)-x) > tolerance*math.Abs(x) {
		n++
	}
	return n
}

// clockTolerance is how far a logged time may be from the setting that caused it, as a share.
const clockTolerance = 0.01

func near(ms, setting float64) bool { return math.Abs(ms-setting) <= clockTolerance*setting }

// inferTimes finds the deadline, the timeouts and the hedge delay in the times at which attempts were cut and started.
func inferTimes(log *trace.Log, w *routing.Workload, requests []int32) {
	var cuts []move
	var hedges []float64
	longest := make([]float64, len(w.Chain)) // of the attempts that ended by themselves
	var lastEnd, ownDeadline, output, answers float64
	eachMove(log, w, requests, func(m *move) {
		lastEnd = max(lastEnd, figure.Or(m.endMS(), 0))
		switch {
		case m.step < 0:
		case m.timedOut() && trace.Known(m.latencyMS()):
			cuts = append(cuts, *m)
		case m.Flags&model.Cut == 0:
			longest[m.step] = max(longest[m.step], figure.Or(m.latencyMS(), 0))
		}
		if m.hedge {
			hedges = append(hedges, float64(m.StartMS))
		}
		if log.Trace.DeadlineMS != nil {
			ownDeadline = max(ownDeadline, float64(log.Trace.DeadlineMS[m.index])) // NaN if any request has none
		}
		if m.Class == routing.Accepted && trace.Known(float64(m.OutputTokens)) {
			output, answers = output+float64(m.OutputTokens), answers+1
		}
	})
	if answers > 0 {
		w.Contract.ExpectedOutputTokens = new(int(figure.Significant(output/answers, 2)))
	}
	if len(hedges) > 0 && len(w.Chain) > 1 {
		w.Hedge, w.Contract.SideEffectFree = &routing.HedgeRule{After: new(rounded(figure.QuantileOf(hedges, 0.5), 2*clockTolerance))}, true
	}
	if isDeadline(cuts, longest, lastEnd) {
		w.Contract.Deadline = rounded(lastEnd, clockTolerance)
		cuts = slices.DeleteFunc(cuts, func(m move) bool { return near(m.endMS(), lastEnd) })
	}
	if deadline := trace.Duration(ownDeadline); ownDeadline > 0 && deadline >= w.Contract.Deadline {
		w.Contract.Reserve = cmp.Or(w.Contract.Deadline, deadline)
		w.Contract.Deadline, w.Contract.Reserve = deadline, deadline-w.Contract.Reserve
	}
	for i := range w.Chain {
		inferTimeout(w.Chain[:i+1], cuts, longest[i])
	}
}

// isDeadline reports whether the cuts that came as late as anything did show a deadline, rather than timeouts adding up.
func isDeadline(cuts []move, longest []float64, lastEnd float64) bool {
	longest = slices.Clone(longest)
	for _, m := range cuts {
		longest[m.step] = max(longest[m.step], m.latencyMS())
	}
	const exact, enough = 0.001, 3
	unanswered := 0
	for _, m := range cuts {
		switch ms := m.latencyMS(); {
		case !near(m.endMS(), lastEnd):
		case m.number == 0 && len(longest) > 1:
			unanswered++ // a mere timeout would have been followed by a fallback
		case m.number > 0 && !m.request.Stream && ms < 0.97*longest[m.step]:
			return true // the step's timeout is longer than that
		case m.number > 0 && digits(m.endMS(), exact) < digits(ms, exact):
			return true // 36 s is a setting, and 17.3 s what was left of it
		}
	}
	return unanswered >= enough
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
		chain[i].FirstTokenTimeout = rounded(figure.QuantileOf(silent, 0.5), clockTolerance)
	}
	switch {
	case len(whole) > 0:
		chain[i].Timeout = rounded(figure.QuantileOf(whole, 0.5), clockTolerance)
	case i > 0 && trace.Duration(longest) <= chain[i-1].Timeout:
		chain[i].Timeout = chain[i-1].Timeout // never put to the test; most gateways have one timeout for all
	}
}
