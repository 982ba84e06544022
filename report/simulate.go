package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/simulate"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Simulate presents a candidate policy beside its baseline.
func Simulate(s *simulate.Result, window Window, policyHash string) *Document {
	d := &Document{Command: "simulate", Result: s, Window: window, PolicyHash: policyHash, Sheet: figureSheet("workload", "policy", "requests"), scenario: s.Coping}
	before := "baseline"
	if s.BaselineHash == "" {
		before = "measured"
	}
	var doubts []string
	var changes workloadChanges
	requests, loads := 0.0, peakLoads{}
	for _, name := range slices.Sorted(maps.Keys(s.Workloads)) {
		o := s.Workloads[name]
		pair := Pair{BeforeName: before, AfterName: "candidate", Before: o.Baseline, After: o.Set, Difference: o.Difference}
		if doubts, requests = append(doubts, o.Inconclusive...), requests+o.Requests; len(o.Mismatches) == 0 {
			changes.add(name, o.Requests, &pair, pair.Summary(), o.NextPeriod)
		}
		for _, gap := range o.Gaps {
			if o.Unsupported {
				d.Warnings = append(d.Warnings, name+": "+gap.String())
			}
		}
		d.outcomeSection(name, o, &pair)
		d.gaugeDoubt(name, o.Inconclusive)
		if len(o.Mismatches) > 0 {
			d.Sheet.figureRow(&o.Measured, Text(name), Text("measured"), Count(o.Requests))
			continue
		}
		maps.Copy(loads, o.Loads())
		d.Sheet.figureRow(&o.Baseline, Text(name), Text(before), Count(o.Requests))
		d.Sheet.figureRow(&o.Set, Text(name), Text("candidate"), Count(o.Requests))
		d.Sheet.figureRow(&o.Difference, Text(name), Text("difference"), Count(o.Requests))
	}
	if changes != nil {
		slices.SortStableFunc(changes, func(a, b workloadChange) int { return cmp.Compare(b.requests, a.requests) })
		changes.lead(d)
	}
	d.leadWithScenario()
	d.Doubt(doubts...)
	d.gaugeRows("", d.Sheet, 2)
	d.Scope = fmt.Sprintf("%s, %s", Plural(int(requests), "request"), Plural(s.Replications, "replay"))
	d.addLoads(loads)
	d.Section("").Add(incidentTimeline(s.Timeline, window))
	d.addScenario()
	return d
}

// Summary says in a sentence what becomes of the figures that decide.
func (p *Pair) Summary() string {
	var parts []string
	for _, n := range decidingFigures(&p.After) {
		part := fmt.Sprintf("%s %s", n, Of(&p.After, n))
		switch change := p.Change(n); {
		case p.unsettled(n):
			part += " (" + change.Spelled().WithInterval() + ")"
		case change.String() != noise && p.Difference.At(n).Known():
			part += " (" + change.String() + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ") + "."
}

func (d *Document) outcomeSection(name string, o *simulate.Outcome, pair *Pair) {
	s := d.wholeLogSection(name)
	if len(o.Mismatches) > 0 {
		d.addLogCheck(s, name, &o.LogCheck)
		s.Add(Figures("candidate, not to be trusted", &o.Set))
		return
	}
	s.Add(pair.Tiles(), pair.Table(), Evidence(&o.Forecast))
	s.Add(nextPeriodBlocks(o.NextPeriod)...)
	d.addLogCheck(s, name, &o.LogCheck)
	for _, gap := range o.Gaps {
		s.Add(Caveat(gap.String()))
	}
	var curves []Series
	if o.BaselineLatency != nil {
		curves = append(curves, Tail(pair.BeforeName, BaseLine, o.BaselineLatency))
	}
	var deadline time.Duration
	if o.Rules != nil {
		deadline = o.Rules.Contract.Deadline
	}
	s.Add(Tails("Accepted latency", deadline, append(curves, Tail(pair.AfterName, Line, o.AcceptedLatency))...))
	s.Add(pair.Money())
	failureTable(s, &o.Forecast)
}

func failureTable(s *Section, f *experiment.Forecast) {
	failures := s.Table("", "why requests would fail", "requests")
	for _, why := range slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(f.Failures))), func(a, b string) int {
		return int(f.Failures[b] - f.Failures[a])
	}) {
		if n := float64(f.Failures[why]); n >= 0.5 {
			failures.Row(Text(why), Count(n))
		}
	}
}

// Evidence says what a forecast's attempts rest on.
func Evidence(f *experiment.Forecast) Note {
	if !f.Evidence.Replayed.Known() {
		return "No attempt would be made."
	}
	percent := func(x figure.Number) string {
		if x > 0 && x < 0.005 {
			return "under 1%"
		}
		return fmt.Sprintf("%.0f%%", 100*x)
	}
	all, tail := f.Evidence, f.TailEvidence
	note := fmt.Sprintf("Attempts: %s replayed from the log, %s inferred, %s extrapolated.", percent(all.Replayed), percent(all.Inferred), percent(all.Extrapolated))
	if tail.Replayed.Known() {
		note += fmt.Sprintf(" In the slowest 1%% of requests: %s, %s and %s.", percent(tail.Replayed), percent(tail.Inferred), percent(tail.Extrapolated))
	}
	return Note(note)
}

// incidentTimeline draws each route's incidents, and under them when its breakers would be open.
func incidentTimeline(t experiment.Timeline, window Window) *Timeline {
	lanes := map[string][]Span{}
	for _, in := range t.Incidents {
		lanes[in.Route] = append(lanes[in.Route], Span{in.From.UTC(), in.To.UTC(), in.Kind})
	}
	for route, periods := range t.Shut {
		for _, shut := range periods {
			lanes[route+" breaker"] = append(lanes[route+" breaker"], Span{shut.From.UTC(), shut.To.UTC(), "breaker open"})
		}
	}
	chart := &Timeline{
		Title: "Incidents and breakers", Window: window,
		Caption: "When each route had trouble in the log, and when its breaker would be open in one replay of the new policy.",
	}
	for _, name := range slices.Sorted(maps.Keys(lanes)) {
		chart.Lanes = append(chart.Lanes, Lane{name, lanes[name]})
	}
	return chart
}

// Story presents one request's decisions.
func Story(s *simulate.Story, operation string, window Window, policyHash string) *Document {
	d := &Document{
		Command: "simulate", Result: s, Window: window, PolicyHash: policyHash,
		Headline: fmt.Sprintf("Request %s would end as %s after %s, at a cost of %s.", operation, s.Outcome, Ms(s.LatencyMS), USD(s.CostUSD)),
		Scope:    fmt.Sprintf("workload %s, arrived %s", s.Workload, Time(s.Arrival)),
	}
	replay := d.Section("Under the candidate")
	d.Sheet = replay.Table("", "at", "what", "why")
	for _, e := range s.Events {
		d.Sheet.Row(Ms(e.AtMS), Text(e.What), Text(e.Why))
	}
	replay.Add(Note("This is one replay. What was not replayed from the log changes with --seed."))
	logged := d.Section("In the log").Table("", "at", "route", "outcome", "took")
	for _, a := range s.Logged {
		logged.Row(Ms(a.AtMS), Text(a.Route), Text(a.Outcome.String()), Ms(a.LatencyMS))
	}
	return d
}
