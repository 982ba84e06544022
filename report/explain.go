package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/explain"
)

// How much of a large policy is laid out. JSON has all of it.
const (
	explainedWorkloads = 6
	matrixColumns      = 4
)

// Explain lists a policy's faults, then what it does with each workload.
func Explain(r *explain.Result) *Document {
	d := &Document{Command: "explain", Result: r, PolicyHash: r.PolicyHash, Verdict: figure.Pass}
	d.Headline = "No fault found in " + r.File + "."
	if len(r.Findings) > 0 {
		d.Headline, d.Verdict = fmt.Sprintf("%s in %s.", Plural(len(r.Findings), "finding"), r.File), figure.Fail
	}
	if d.Scope = Plural(len(r.Workloads), "workload") + ", " + Plural(len(r.Routes), "route"); r.Assumes != "" {
		d.Scope += "; read as " + r.Assumes
	}
	d.Sheet = &Table{Columns: []string{"file", "line", "kind", "workloads", "text"}}
	for _, f := range slices.Concat(r.Findings, r.NotModelled) {
		d.Sheet.Row(Text(f.File), Count(f.Line), Text(string(f.Kind)), Text(strings.Join(f.Workloads, "; ")), Text(f.Text))
	}

	d.Section("Findings").Add(findingList(r.Findings, len(r.Workloads) > 1))
	d.Section("Not modelled").Add(findingList(r.NotModelled, false))
	shown := r.Workloads[:min(len(r.Workloads), explainedWorkloads)]
	for _, w := range shown {
		explainWorkload(d.Section(w.Name+": "+chainWords(w.Chain)), w)
	}
	matrix := d.Section("Routes and contracts")
	for some := range slices.Chunk(shown, matrixColumns) {
		addCompatibility(matrix, some)
	}
	matrix.Add(Note("called: in the chain. fits: meets the contract, and is not in the chain. barred: never called."))
	if len(shown) < len(r.Workloads) {
		matrix.Add(Note(fmt.Sprintf("The first %d of %d workloads are laid out; --workload picks others, and --format json has them all.", len(shown), len(r.Workloads))))
	}
	return d
}

func findingList(findings []explain.Finding, nameWorkloads bool) (list List) {
	for _, f := range findings {
		where := string(f.Kind)
		if nameWorkloads && f.Workloads != nil {
			where += " in " + fewOf(f.Workloads)
		}
		list = append(list, fmt.Sprintf("%s:%d: %s [%s]", f.File, f.Line, f.Text, where))
	}
	return list
}

func chainWords(chain [][]string) string {
	var steps []string
	for _, routes := range chain {
		steps = append(steps, stepWords(routes))
	}
	return strings.Join(steps, " → ")
}

func stepWords(routes []string) string {
	if len(routes) > 2 {
		return fmt.Sprintf("one of %d", len(routes))
	}
	return strings.Join(routes, " or ")
}

func explainWorkload(s *Section, w explain.Workload) {
	worst := w.Worst
	s.Add(Tiles{
		{Label: "worst time", Value: bound(worst.TimeMS)}, {Label: "most attempts", Value: Count(worst.Attempts)},
		{Label: "worst cost", Value: USD(worst.CostUSD)},
	})
	t := s.Table("", "if every call ends in", "calls made", "moves on at", "fails at")
	if len(w.Breakers) > 0 {
		t.Columns = append(t.Columns, "breaker")
	}
	chart := &Bars{Title: "Time until a request fails", Unit: figure.Milliseconds, Parts: []string{"on the first step", "after it"}}
	for _, f := range w.Failures {
		class, movesOn, fails, counted := f.Class.String(), Cell{}, Ms(f.FailsAfterMS), Cell{}
		onFirst := f.FailsAfterMS
		if f.FallbackAfterMS.Known() {
			movesOn, onFirst = Ms(f.FallbackAfterMS), f.FallbackAfterMS
		}
		if f.Hangs {
			fails = Text("never").Toned(figure.Fail)
		}
		if f.Breaker {
			counted = Text("counts")
		}
		t.Row([]Cell{Text(class), Text(callWords(f.Calls)), movesOn, fails, counted}[:len(t.Columns)]...)
		if f.FailsAfterMS > 0 {
			chart.Bars = append(chart.Bars, Bar{class, []float64{float64(onFirst), float64(f.FailsAfterMS - onFirst)}})
		}
	}
	s.Add(Note("The first request of an outage, with the longest waits. A timeout is a call that hangs; other failures come at once."), chart)
	if len(w.Breakers) > 0 {
		const shown = 4
		s.Say("Breakers:")
		s.Add(List(w.Breakers[:min(len(w.Breakers), shown)]))
		if len(w.Breakers) > shown {
			s.Add(Note(fmt.Sprintf("%d more are in --format json.", len(w.Breakers)-shown)))
		}
	}

	text := fmt.Sprintf("Worst case: %s, time %s", Plural(worst.Attempts, "attempt"), bound(worst.TimeMS))
	if worst.TimeWithRetryAfterMS > worst.TimeMS {
		text += fmt.Sprintf(" (%s if providers send a long Retry-After)", bound(worst.TimeWithRetryAfterMS))
	}
	if text += fmt.Sprintf(", cost %s.", USD(worst.CostUSD)); worst.StreamsRunOn {
		text += " A stream that has started is not cut."
	}
	if w.OutageHourUSD.Known() {
		text += fmt.Sprintf(" An hour on the fallback costs %s.", USD(w.OutageHourUSD))
	}
	s.Add(Paragraph(text), Note(trafficWords(w)))
}

func bound(ms figure.Number) Cell {
	if math.IsInf(float64(ms), 1) {
		return Text("unlimited")
	}
	return Ms(ms)
}

// callWords puts a request's calls shortly: "2 + 1 fallback".
func callWords(calls []explain.Calls) string {
	switch {
	case len(calls) == 0:
		return "none can start"
	case len(calls) == 1 && calls[0].Count == 1:
		return "1, stops"
	case len(calls) == 1:
		return fmt.Sprintf("%d, no fallback", calls[0].Count)
	}
	var later []string
	for _, c := range calls[1:] {
		later = append(later, fmt.Sprint(c.Count))
	}
	if calls[1].Hedge {
		return fmt.Sprintf("%d, hedge %s", calls[0].Count, strings.Join(later, "+"))
	}
	return fmt.Sprintf("%d, fallback %s", calls[0].Count, strings.Join(later, "+"))
}

func trafficWords(w explain.Workload) string {
	if !w.Worst.CostUSD.Known() {
		return "A route has no price; --prices takes a price list."
	}
	t := w.Traffic
	text := fmt.Sprintf("Costs are for %s tokens in and %s out, and %s an hour", Count(t.InputTokens), Count(t.OutputTokens), Plural(t.RequestsPerHour, "request"))
	if t.SizeAssumed || t.RateAssumed {
		text += "; give your own with a log, or --input-tokens and --requests-per-hour"
	}
	return text + "."
}

func addCompatibility(s *Section, workloads []explain.Workload) {
	t := s.Table("", "route")
	for _, w := range workloads {
		t.Columns = append(t.Columns, w.Name)
	}
	// With many routes, those that none of these workloads calls would bury the rest.
	const fewRoutes = 12
	var reasons List
	for i, route := range workloads[0].Compatibility {
		called := slices.ContainsFunc(workloads, func(w explain.Workload) bool { return w.Compatibility[i].InChain })
		if !called && len(workloads[0].Compatibility) > fewRoutes {
			continue
		}
		row := []Cell{Text(route.Route)}
		for _, w := range workloads {
			switch fit := w.Compatibility[i]; {
			case fit.Breach != "":
				row, reasons = append(row, Text("barred").Toned(figure.Fail)), append(reasons, fmt.Sprintf("%s for %s: %s", fit.Route, w.Name, fit.Breach))
			case fit.InChain:
				row = append(row, Text("called").Toned(figure.Pass))
			default:
				row = append(row, Text("fits"))
			}
		}
		t.Row(row...)
	}
	s.Add(reasons)
}
