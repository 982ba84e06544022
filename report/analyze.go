package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
)

// How many entries are shown before a list is cut short. JSON and CSV have them all.
const (
	mostDetailed = 4
	mostListed   = 30
)

// Analyze presents what a log measured. inputs are the arguments that name
// the log and its policy, and anyTime are the same without --since and --until.
func Analyze(a *analysis.Analysis, inputs, anyTime []string) *Document {
	total := a.Total
	d := &Document{
		Command: "analyze", Result: a, Window: Window(a.Window), PolicyHash: a.PolicyHash, Warnings: a.Warnings,
		Headline: analyzeHeadline(a), Sheet: analyzeSheet(a),
		Scope: Plural(total.Requests, "request") + ", " + Plural(total.Attempts, "attempt"),
	}
	if a.Omitted != "" {
		d.Headline = a.Omitted + " Of the rest: " + d.Headline
	}
	d.addLimits(a)
	d.addIncidents(a, anyTime)
	d.addDrifts(a)
	d.gaugeAnalysis(a)
	for _, name := range slices.Sorted(maps.Keys(a.Workloads)) {
		if reason := a.Workloads[name].Unlogged; reason != "" && !slices.Contains(d.Details, reason) {
			d.Details = append(d.Details, reason)
		}
	}
	names := largestFirst(a.Workloads, func(w *analysis.Workload) figure.Number { return w.Requests })
	if len(names) > 1 {
		s := d.Section("")
		s.Add(tilesOf(&total.Set))
		t := s.Table("", summaryColumns("workload")...)
		for _, name := range firstOf(names, mostListed) {
			t.Row(summaryCells(name, a.Workloads[name].Measures)...)
		}
		s.Add(leftOut(len(names), mostListed, "workloads"))
		if len(names) > mostDetailed {
			s.Add(Note("Name some with --workload to see them in detail."))
			names = nil
		}
	}
	for _, name := range names {
		workloadSection(d.Section(name), a.Workloads[name])
	}
	if len(a.Groups) > 0 {
		groupsSection(d.Section("By "+strings.Join(a.By, ", ")), a)
	}
	routes := d.Section("Routes")
	if routesSection(routes, a); !a.Window.From.IsZero() {
		routes.Add(driftNote(a))
	}
	if !a.Window.From.IsZero() && total.HTTPSuccess.Value > 0 {
		d.Next = recommendLine(inputs)
	}
	return d
}

func recommendLine(args []string) string {
	line := "hindcast recommend"
	for _, arg := range args {
		line += " " + shellWord(arg)
	}
	return line + " --out tuned"
}

func analyzeHeadline(a *analysis.Analysis) string {
	m := a.Total
	if m.AcceptedRate.Value == 0 {
		commonest := largestFirst(m.Failures, func(n figure.Number) figure.Number { return n })[0]
		return fmt.Sprintf("No request got an accepted answer. The commonest outcome was %s.", commonest)
	}
	text := fmt.Sprintf("%s of requests got an accepted answer", Share(m.AcceptedRate.Value))
	if m.PrimaryRate.Known() {
		text += fmt.Sprintf(", %s at the first attempt", Share(m.PrimaryRate.Value))
	}
	text += fmt.Sprintf(". Accepted p99 is %s, and cost per accepted answer is %s.", Ms(m.AcceptedP99.Value), USD(m.CostPerAccepted.Value))
	if len(a.UnpricedRoutes) > 0 && m.KnownUSD > 0 {
		text += fmt.Sprintf(" Known spend is %s, which leaves out %s.", USD(m.KnownUSD), unpricedCalls(m.Unpriced, a.UnpricedRoutes))
	}
	return text
}

func summaryColumns(first string) []string {
	return []string{first, "requests", "accepted", "accepted p99", "cost per accepted"}
}

func summaryCells(name string, m *analysis.Measures) []Cell {
	return []Cell{Text(name), Count(m.Requests), Share(m.AcceptedRate.Value), Ms(m.AcceptedP99.Value), USD(m.CostPerAccepted.Value)}
}

func workloadSection(s *Section, w *analysis.Workload) {
	s.Add(tilesOf(&w.Set), Figures("measured", &w.Set))
	if w.Unpriced > 0 && w.KnownUSD > 0 {
		s.Add(Note(fmt.Sprintf("Known spend is %s, without %s of unknown cost.", USD(w.KnownUSD), Plural(w.Unpriced, "call"))))
	}
	s.Add(endingsTable(w.Measures), qualityNote(w.Measures), latencyTable(w.Measures))
	curve := Series{Name: "measured"}
	for slower := 0.9; slower >= max(1e-4, 1/(float64(w.Requests)*w.AcceptedRate.Value)); slower *= 0.85 {
		curve.Points = append(curve.Points, Point{w.Latencies(figure.AcceptedLatency).Quantile(1 - slower), slower})
	}
	s.Add(Tails("Accepted latency", w.Deadline, curve), trendPlot(w.Trend))
}

// endingsTable says how requests ended. Its rows add up to all of them.
func endingsTable(m *analysis.Measures) *Table {
	t := &Table{Columns: []string{"how requests ended", "requests", "share"}}
	row := func(label string, share float64) {
		if share > 0 {
			t.Row(Text(label), Count(share*float64(m.Requests)), Share(share))
		}
	}
	row("accepted at the first attempt", m.PrimaryRate.Value)
	row("accepted after a retry", m.RescuedByRetry.Value)
	row("accepted from a fallback", m.RescuedByFallback.Value)
	if m.HidesFallbacks() {
		row("accepted, from any step", m.AcceptedRate.Value-m.RescuedByHedge.Value-m.Unlogged.Value-m.FromCache.Value)
	}
	row("accepted from a hedge", m.RescuedByHedge.Value)
	row("accepted, attempt not logged", m.Unlogged.Value)
	row("answered from the cache", m.FromCache.Value)
	for _, class := range largestFirst(m.Failures, func(n figure.Number) figure.Number { return n }) {
		row("failed: "+class.String(), float64(m.Failures[class]/m.Requests))
	}
	return t
}

func qualityNote(m *analysis.Measures) Note {
	list := func(of string, labels []string, rates ...figure.Figure) string {
		var parts []string
		for i, rate := range rates {
			if rate.Value > 0 {
				parts = append(parts, Share(rate.Value).String()+" "+labels[i])
			}
		}
		if len(parts) == 0 {
			return ""
		}
		return "Of " + of + ", " + strings.Join(parts, ", ") + ". "
	}
	note := list("requests", []string{"ran out of time", "met a refusal", "lost a connection after sending"}, m.DeadlineExhausted, m.Refused, m.Ambiguous) +
		list("answers", []string{"met the contract", "were truncated"}, m.ContractValid, m.Truncated) +
		list("accepted answers", []string{"have no logged validation"}, m.Unchecked)
	if m.Quality.Known() {
		note += fmt.Sprintf("The mean quality score is %s.", Number(m.Quality))
	}
	return Note(strings.TrimSpace(note))
}

// latencyTable splits the latency by the way that requests took. It is empty when all took the same.
func latencyTable(m *analysis.Measures) *Table {
	t := &Table{Columns: []string{"time from arrival", "requests", "p50", "p95", "p99"}}
	row := func(label string, l analysis.Latency) {
		if l.Count > 0 {
			t.Row(Text(label), Count(l.Count), Ms(l.P50.Value), Ms(l.P95.Value), Ms(l.P99.Value))
		}
	}
	if m.FallbackRate.Value > 0 {
		row("to an answer without fallback", m.Direct)
		row("to the start of a fallback", m.UntilFallback)
		row("to an answer after fallback", m.AfterFallback)
	}
	// With one route on each side of the fallback, their rows would repeat those above.
	if repeats := len(m.Routes) == 2 && m.AfterFallback.Count > 0; len(m.Routes) > 1 && !repeats {
		for _, name := range firstOf(largestFirst(m.Routes, func(r *analysis.RouteMeasures) figure.Number { return r.Final.Count }), mostListed) {
			row("to an answer from "+name, m.Routes[name].Final)
		}
	}
	return t
}

func trendPlot(trend analysis.Trend) *Plot {
	failed, rescued, rejected := Series{Name: "failed"}, Series{Name: "rescued", Style: BaseLine}, Series{Name: "answers rejected", Style: Dots}
	for _, s := range trend {
		at := Clock(s.From)
		failed.Points = append(failed.Points, Point{at, s.Failed / s.Requests})
		rescued.Points = append(rescued.Points, Point{at, s.Rescued / s.Requests})
		rejected.Points = append(rejected.Points, Point{at, s.Rejected / s.Answers})
	}
	return &Plot{
		Title: "Failures over time", Caption: "Rescued requests were answered by a retry, a fallback or a hedge.",
		X: clockAxis, Y: Axis{Label: "share of requests, or of answers", Unit: figure.Share},
		Series: slices.DeleteFunc([]Series{rescued, rejected, failed}, func(s Series) bool {
			return !slices.ContainsFunc(s.Points, func(p Point) bool { return p.Y > 0 })
		}),
	}
}

func groupsSection(s *Section, a *analysis.Analysis) {
	t := s.Table("", summaryColumns(strings.Join(a.By, ", "))...)
	for _, g := range firstOf(a.Groups, mostListed) {
		var values []string
		for _, field := range a.By {
			values = append(values, cmp.Or(g.Fields[field], "(none)"))
		}
		name := strings.Join(values, ", ")
		if len(a.Workloads) > 1 {
			name = g.Workload + ": " + name
		}
		t.Row(summaryCells(name, g.Measures)...)
	}
	s.Add(leftOut(len(a.Groups), mostListed, "groups"))
}

// analyzeSheet has a row for each workload, or for each group when there are groups, so that its columns can be summed.
func analyzeSheet(a *analysis.Analysis) *Table {
	groups := a.Groups
	if len(groups) == 0 {
		for _, name := range slices.Sorted(maps.Keys(a.Workloads)) {
			groups = append(groups, analysis.Group{Workload: name, Measures: a.Workloads[name].Measures})
		}
	}
	t := figureSheet(slices.Concat([]string{"workload"}, a.By, []string{
		"requests", "attempts", "primary_accepted_rate", "contract_valid_rate", "refusal_rate", "deadline_exhaustion_rate", "ambiguous_rate",
	})...)
	for _, g := range groups {
		cells := []Cell{Text(g.Workload)}
		for _, field := range a.By {
			cells = append(cells, Text(g.Fields[field]))
		}
		t.figureRow(&g.Set, append(cells, Count(g.Requests), Count(g.Attempts), Share(g.PrimaryRate.Value), Share(g.ContractValid.Value),
			Share(g.Refused.Value), Share(g.DeadlineExhausted.Value), Share(g.Ambiguous.Value))...)
	}
	return t
}
