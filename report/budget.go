package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/budget"
)

// Budget presents each workload's deadline and its split, and then the times that they rest on.
func Budget(b *budget.Budget, window Window, policyHash string) *Document {
	d := &Document{Command: "budget", Result: b, Window: window, PolicyHash: policyHash, scenario: b.Coping}
	names := slices.Sorted(maps.Keys(b.Workloads))
	var doubts []string
	statuses, requests, overLimit := map[budget.Status]int{}, 0.0, false
	for _, name := range names {
		p := b.Workloads[name]
		statuses[p.Status]++
		d.gaugePlan(name, p)
		doubts, requests = append(doubts, p.Inconclusive...), requests+p.Requests
		overLimit = overLimit || missedLimits(p) != ""
	}
	switch {
	case statuses[budget.Missed] > 0 || overLimit:
		d.Verdict = figure.Fail
	case statuses[budget.Unsure] > 0:
		d.Verdict = figure.Inconclusive
	}
	budgetHeadline(d, b)
	d.detailsFirst = true // they are the deadlines
	settingsAnswer(d.Answer(), b, d.Verdict)
	d.Doubt(doubts...)
	loads := peakLoads{}
	for _, name := range names {
		if d.planSection(name, b.Workloads[name]); len(b.Workloads[name].Mismatches) == 0 {
			maps.Copy(loads, b.Workloads[name].Loads())
		}
	}
	d.addLoads(loads)
	var marks budgetMarks
	for _, name := range names {
		s := d.wholeLogSection(name + ": what timeouts would cut")
		s.Folded = true
		marks.latencySection(s, b.Workloads[name])
	}
	d.Section("").Add(marks.key())
	d.addScenario()
	d.Scope = fmt.Sprintf("%s, %s", Plural(int(requests), "request"), Plural(b.Replications, "replay"))
	return d
}

func (d *Document) planSection(name string, p *budget.Plan) {
	s := d.wholeLogSection(name)
	if len(p.Mismatches) > 0 {
		d.addLogCheck(s, name, &p.LogCheck)
		return
	}
	pair := Pair{BeforeName: "current", AfterName: "with this budget", Before: p.Baseline, After: p.Set, Difference: p.Difference}
	deadline := Tile{Label: "deadline", Value: Ms(p.DeadlineMS)}
	if p.CurrentDeadlineMS.Known() {
		deadline.Was = Ms(p.CurrentDeadlineMS)
	}
	s.Add(append(Tiles{deadline}, pair.Tiles()...))
	splitBlocks(s, p)

	changes := s.Table("", "setting", "current", "suggested")
	for _, c := range p.Settings {
		changes.Row(Text(c.Key), Text(c.Current), Text(c.Suggested))
	}
	if p.DeadlineAloneMS.Known() && p.DeadlineAloneMS != p.DeadlineMS {
		s.Say("With timeouts and retries left as they are, %s takes a deadline of %s.", serviceLevel(p.Target), Ms(p.DeadlineAloneMS))
	}
	if p.Dearer != nil {
		cost := "cost"
		if !p.Baseline.CostPerAccepted.Known() {
			cost = "attempts"
		}
		s.Say("For about %.0f%% more %s, about %s would reach %s. Raise --max-cost to see that split.", 100*p.Dearer.CostGrowth, cost, Ms(p.Dearer.DeadlineMS), serviceLevel(p.Target))
	}

	names := decidingFigures(&p.Set)
	if p.TTFTP99.Known() {
		names = append(names, figure.TTFTP99)
	}
	s.Add(pair.Table(append(names, figure.FallbackRate)...), Evidence(&p.Forecast))
	d.addLogCheck(s, name, &p.LogCheck)
	if p.OverCost {
		s.Add(Caveat("This is not shown to keep within --max-cost. hindcast recommend searches more widely for a cheaper policy."))
	}
	for _, gap := range p.Gaps {
		s.Add(Caveat(gap.String()))
	}
	if p.Status == budget.Missed || p.Status == budget.Unsure {
		failureTable(s, &p.Forecast)
	}
	s.Add(waitingPlot(p))
}

func splitBlocks(s *Section, p *budget.Plan) {
	table := s.Table("", "the slowest path", "time", "good answers that fit")
	bars := &Bars{
		Title: "How the deadline is split", Unit: figure.Milliseconds, Bars: []Bar{{Name: "deadline"}},
		Caption: "From left to right, where the time goes for a request whose every call hangs.",
	}
	var fallbackMS figure.Number
	for _, part := range p.Split {
		name, fits := part.Name, Cell{}
		if len(part.Routes) > 0 {
			name += " (" + strings.Join(part.Routes, ", ") + ")"
		}
		if part.Fits.Known() && part.MS > 0 {
			fits = Share(part.Fits)
		}
		table.Row(Text(name), Ms(part.MS), fits)
		if part.MS > 0 {
			bars.Parts, bars.Bars[0].Values = append(bars.Parts, name), append(bars.Bars[0].Values, float64(part.MS))
		}
		if part.Name == "fallback" {
			fallbackMS += part.MS
		}
	}
	table.Row(Text("deadline"), Ms(p.DeadlineMS))
	if fallbackMS == 0 && slices.ContainsFunc(p.Split, func(part budget.Part) bool { return part.Name == "fallback" }) {
		s.Add(Note("A slow primary leaves the fallback no time: it gets only what a quick failure leaves."))
	}
	s.Add(bars)
}

func waitingPlot(p *budget.Plan) *Plot {
	series := func(name string, style Style, curve budget.Curve) Series {
		const first, last = 0.5, 1e-4
		line := Series{Name: name, Style: style}
		for _, w := range curve {
			if w.Share <= first && w.Share >= last {
				line.Points = append(line.Points, Point{w.MS, w.Share})
			}
		}
		return line
	}
	plot := &Plot{
		Title:   "Requests still without an accepted answer",
		Caption: "A deadline fails the requests that are still waiting then. Where a curve levels out, more time does not help.",
		X:       Axis{Label: "time since arrival", Unit: figure.Milliseconds, Log: true},
		Y:       Axis{Label: "requests still waiting", Unit: figure.Share, Log: true},
		Series:  []Series{series("current", BaseLine, p.BaselineCurve), series("this split", Line, p.Curve)},
		Rules:   []Rule{{Label: "deadline", At: float64(p.DeadlineMS)}},
	}
	if p.Target.Known() {
		plot.Rules = append(plot.Rules, Rule{Label: serviceLevel(p.Target) + " accepted", At: 1 - float64(p.Target), Horizontal: true})
	}
	return plot
}

// budgetMarks notes which marks the tables used, so that one key explains them for all workloads.
type budgetMarks struct{ over, star bool }

func (m *budgetMarks) key() Note {
	note := "Each route is shown as if it got every request, with the attempts that the log cut carried on to their end. " +
		"Their spend is the cut answers' part of what good answers cost. Waste is what they are still billed, per 1,000 calls."
	if m.over {
		note += ` "Over" marks a time longer than the log watched any attempt.`
	}
	if m.star {
		note += " * The log cut most of these too, so some may be hangs, not good answers."
	}
	return Note(note)
}

func (m *budgetMarks) latencySection(s *Section, p *budget.Plan) {
	times := s.Table("Good answers, if nothing cut them", "route, output tokens", "p50", "p95", "p99", "p99.9")
	for _, r := range p.Latencies {
		row := func(name string, q budget.Quantiles) {
			cells := []Cell{Text(name)}
			for _, ms := range []figure.Number{q.P50, q.P95, q.P99, q.P999} {
				switch {
				case !ms.Known():
					cells = append(cells, Cell{})
				case ms > r.WatchedMS:
					cells, m.over = append(cells, Text("over "+Ms(r.WatchedMS).String())), true
				default:
					cells = append(cells, Ms(ms))
				}
			}
			times.Row(cells...)
		}
		if r.WatchedMS == 0 {
			times.Row(Text(r.Route + ", too few answers"))
			continue
		}
		row(r.Route+", all", r.All)
		for _, size := range r.BySize {
			row(r.Route+", "+sizeName(size), size.Quantiles)
		}
		if r.FirstToken != nil {
			row(r.Route+", first token", *r.FirstToken)
		}
	}
	whole := m.cutTable(s, p.Latencies, "timeout", func(r budget.RouteLatency) []budget.Cut { return r.Timeouts })
	first := m.cutTable(s, p.Latencies, "first-token timeout", func(r budget.RouteLatency) []budget.Cut { return r.FirstTokenTimeouts })
	s.Add(whole, first)
}

func sizeName(size budget.SizeLatency) string {
	switch {
	case size.FromTokens == 0:
		return "up to " + Count(size.ToTokens).String()
	case !size.ToTokens.Known():
		return "over " + Count(size.FromTokens).String()
	}
	return fmt.Sprintf("%s to %s", Count(size.FromTokens), Count(size.ToTokens))
}

// cutTable adds a table of timeouts, and returns its chart.
func (m *budgetMarks) cutTable(s *Section, routes []budget.RouteLatency, setting string, cutsOf func(budget.RouteLatency) []budget.Cut) *Plot {
	table := s.Table("", setting, "good answers cut", "their spend", "waste per 1,000")
	plot := &Plot{
		Title:   "Good answers that a " + setting + " would cut",
		Caption: "Each line is a route. A shorter " + setting + " gives up sooner on a hang, and also on more answers that would have come.",
		X:       Axis{Label: setting, Unit: figure.Milliseconds, Log: true}, Y: Axis{Label: "good answers cut", Unit: figure.Share, Log: true},
	}
	for _, r := range routes {
		if r.WatchedMS == 0 {
			continue
		}
		line := Series{Name: r.Route}
		for _, c := range cutsOf(r) {
			name := fmt.Sprintf("%s %s", r.Route, Ms(c.TimeoutMS))
			switch {
			case c.Current:
				name += " (current)"
			case c.Suggested:
				name += " (suggested)"
			case c.TimeoutMS > r.WatchedMS:
				continue
			}
			if c.Unseen > c.Share/2 {
				name, m.star = name+" *", true
			}
			table.Row(Text(name), Share(c.Share), Share(c.SpendShare), USD(c.WastedUSD))
			line.Points = append(line.Points, Point{float64(c.TimeoutMS), float64(c.Share)})
		}
		plot.Series = append(plot.Series, line)
	}
	return plot
}

func (d *Document) gaugePlan(workload string, p *budget.Plan) {
	l := labels{"workload", workload}
	d.gaugeDoubt(workload, p.Inconclusive)
	d.gaugeState("status", "status", string(p.Status), []string{string(budget.Reached), string(budget.Missed), string(budget.Unsure), string(budget.NoTarget)}, l)
	d.gauge("current_deadline_ms", Ms(p.CurrentDeadlineMS), l)
	if len(p.Mismatches) > 0 {
		return
	}
	d.gauge("target_rate", Share(p.Target), l)
	d.gauge("deadline_ms", Ms(p.DeadlineMS), l)
	for _, part := range p.Split {
		d.gauge("split_ms", Ms(part.MS), l.and("part", part.Name))
	}
	d.gaugeSet("", &p.Set, l)
}
