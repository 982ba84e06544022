package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/compare"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Compare presents the verdict on a candidate: first each workload's checks, then what lies behind them.
// Conditions describes any scenario.
func Compare(r *compare.Result, window Window, policyHash, conditions string) *Document {
	d := &Document{Command: "compare", Result: r, Verdict: r.Verdict(), Window: window, PolicyHash: policyHash, scenario: r.Coping}
	names := slices.SortedStableFunc(slices.Values(r.LargestFirst()), func(a, b string) int {
		return cmp.Compare(r.Workloads[b].Verdict, r.Workloads[a].Verdict)
	})
	compareHeadline(d, r)
	compareAnswer(d.Answer(), r)
	d.Scope, d.Sheet = compareScope(r, conditions), checkSheet(r, names)
	for _, name := range names {
		d.gaugeChecks(name, r.Workloads[name])
	}
	loads := peakLoads{}
	for _, name := range names {
		w := r.Workloads[name]
		if w.Evidence != nil && r.Method == compare.ByReplay && len(w.Mismatches) == 0 {
			maps.Copy(loads, w.Evidence.Loads)
		}
		s := d.wholeLogSection(name + ": " + w.Verdict.String())
		s.Folded = w.Verdict < r.Verdict()
		d.checksSection(s, r, name)
	}
	if anyCheck(r, func(c figure.Check) bool { return c.Limit == "" }) {
		d.Section("").Add(Note("The default limit is no real regression: a figure fails if it is surely and more than slightly worse, and passes once a large loss is ruled out."))
	}
	if len(r.Untried) > 0 {
		d.Section("").Add(Caveat(fmt.Sprintf("%s served no request of %s, so the verdict does not cover that traffic.", r.Candidate, strings.Join(r.Untried, ", "))))
	}
	if d.addLoads(loads); r.Rollout != nil {
		rolloutSection(d.wholeLogSection("Rollout"), r.Rollout)
	}
	for _, name := range names {
		s := d.wholeLogSection(name + " in detail")
		s.Folded = true
		detailSection(s, r, r.Workloads[name])
	}
	d.Section("").Add(incidentTimeline(r.Timeline, window))
	d.addScenario()
	return d
}

func anyCheck(r *compare.Result, is func(figure.Check) bool) bool {
	for _, w := range r.Workloads {
		if slices.ContainsFunc(w.Checks, is) {
			return true
		}
	}
	return false
}

// pairOf heads a canary's columns with its versions. File names would be too long.
func pairOf(r *compare.Result, w *compare.Workload) *Pair {
	const longest = 12
	p := &Pair{BeforeName: "baseline", AfterName: "candidate", Before: w.Baseline, After: w.Set, Difference: w.Difference}
	if w.Canary != nil {
		p.Difference = w.Canary.Relative
	}
	switch {
	case r.Baseline == "":
		p.BeforeName = "measured"
	case r.Method == compare.ByCanary && max(width(r.Baseline), width(r.Candidate)) <= longest:
		p.BeforeName, p.AfterName = r.Baseline, r.Candidate
	}
	return p
}

func (d *Document) checksSection(s *Section, r *compare.Result, name string) {
	w := r.Workloads[name]
	pair := pairOf(r, w)
	if len(w.Checks) > 0 {
		s.Add(pair.Tiles())
	}
	t := s.Table("", "", pair.BeforeName, pair.AfterName, "change", "limit", "")
	for _, c := range w.Checks {
		t.Row(Text(c.Label), exact(c.Baseline.Value, c.Unit), exact(c.Candidate.Value, c.Unit), changeOf(c.Contrast).Spelled(),
			Text(cmp.Or(c.Limit, "default")), verdictCell(c.Verdict))
	}
	if c := w.SlowerStart; c != nil {
		t.Row(Text(c.Label), exact(c.Baseline.Value, c.Unit), exact(c.Candidate.Value, c.Unit), changeOf(*c).Spelled(), Text("none"), Text("worse").Toned(figure.Inconclusive))
	}
	d.addLogCheck(s, name, &w.LogCheck)
	for _, text := range w.Caveats {
		s.Add(Caveat(text))
	}
	if w.Evidence != nil && r.Method == compare.ByReplay {
		for _, gap := range w.Evidence.Gaps {
			s.Add(Caveat(gap.String()))
		}
	}
	s.Add(hiddenBill(w))
	if w.Verdict == figure.Inconclusive && len(r.Workloads) > 1 {
		s.Add(Paragraph(trafficNeeded(r, name)))
	}
}

func changeOf(c figure.Contrast) Cell { return Change(c.Baseline.Value, c.Relative(), c.Unit) }

// hiddenBill points out a rise in cost that the gateway's own log would mostly miss.
func hiddenBill(w *compare.Workload) Paragraph {
	const notable = 0.05
	d := &w.Difference
	if !(d.AbandonedCost.Low > notable*w.Baseline.TotalCost.Value && d.AbandonedCost.Value > d.LoggedCost.Value) {
		return ""
	}
	return Paragraph(fmt.Sprintf("The log would show a cost change of %s, but the bill would change by %s: providers charge for calls that were cut or cancelled.",
		Change(w.Baseline.LoggedCost.Value, d.LoggedCost, figure.USD).Spelled(), Change(w.Baseline.TotalCost.Value, d.TotalCost, figure.USD).Spelled()))
}

func detailSection(s *Section, r *compare.Result, w *compare.Workload) {
	if len(w.Checks) == 0 {
		return
	}
	pair := pairOf(r, w)
	table := pair.Table()
	s.Add(table)
	if trial := w.Canary; trial != nil {
		for _, c := range []figure.Contrast{trial.Rejected, trial.Quality} {
			if c.Baseline.Known() || c.Candidate.Known() {
				table.Row(Text(c.Label), Figure(c.Baseline, c.Unit), Figure(c.Candidate, c.Unit), changeOf(c))
			}
		}
		s.Add(balanceNote(r, w), predictionTable(pair, trial.Prediction))
	}
	if w.Evidence != nil {
		s.Add(Evidence(&experiment.Forecast{Evidence: w.Evidence.All, TailEvidence: w.Evidence.Tail}))
	}
	var curves []Series
	if w.BaselineLatency != nil {
		curves = append(curves, Tail(pair.BeforeName, BaseLine, w.BaselineLatency))
	}
	s.Add(Tails("Accepted latency", w.Deadline, append(curves, Tail(pair.AfterName, Line, w.CandidateLatency))...), pair.Money())
}

func balanceNote(r *compare.Result, w *compare.Workload) Note {
	trial := w.Canary
	note := fmt.Sprintf("%s on %s against %s on %s", Plural(w.Requests, "request"), r.Candidate, Count(trial.BaselineRequests), r.Baseline)
	if len(trial.BalancedOn) > 0 {
		note += ", weighted to agree in " + strings.Join(trial.BalancedOn, ", ")
	}
	if note += "."; trial.LeftOut > 0 {
		note += fmt.Sprintf(" Left out, for lack of a counterpart: %s.", Count(trial.LeftOut))
	}
	return Note(note + fmt.Sprintf(" Cost totals are for %s in each.", Plural(w.Requests, "request")))
}

func predictionTable(measured *Pair, p *compare.Prediction) *Table {
	if p == nil {
		return nil
	}
	predicted := Pair{Before: p.Baseline, After: p.Candidate, Difference: p.Difference}
	t := &Table{Title: "Beside the replay of the baseline's requests", Columns: []string{"change in", "predicted", "measured", ""}}
	for _, n := range decidingFigures(&measured.After) {
		agreement := Text("agrees")
		if slices.Contains(p.Missed, n.Key()) {
			agreement = Text("differs").Toned(figure.Inconclusive)
		} else if !predicted.Difference.At(n).Known() || !measured.Difference.At(n).Known() {
			agreement = Cell{}
		}
		t.Row(Label(n), predicted.Change(n).Spelled(), measured.Change(n).Spelled(), agreement)
	}
	return t
}

func rolloutSection(s *Section, ramp *compare.Ramp) {
	var findings List
	for _, b := range ramp.Bindings {
		text := fmt.Sprintf("From %s, %s: it stops %s at %s", percentOf(b.Share), binding(b), Plural(b.After, "call"), percentOf(b.At))
		if b.Before >= 1 {
			text += fmt.Sprintf(", and already %s under the baseline", Count(b.Before))
		}
		findings = append(findings, text+".")
	}
	switch last := ramp.Stages[len(ramp.Stages)-1]; {
	case !ramp.Bounded:
		s.Say("No quota or budget is known, so none can bind.")
	case len(findings) == 0:
		s.Say("Up to %s, no quota or budget binds more than under the baseline.", percentOf(last.Share))
	}
	s.Add(findings)
	t := s.Table("", "share", "accepted", "p99", "cost per accepted", "over quota", "over budget")
	for _, stage := range ramp.Stages {
		t.Row(Text(percentOf(stage.Share)), Share(stage.AcceptedRate), Ms(stage.AcceptedP99), USD(stage.CostPerAccepted), Count(stage.Refused), Count(stage.OverBudget))
	}
	s.Add(Note("All workloads together, with that share on the candidate. The policies share quotas, and each has its own breakers and budgets."))
}

func binding(b compare.Binding) string {
	if b.Before >= 1 {
		return b.String() + " binds harder"
	}
	return b.String() + " binds"
}

func percentOf(share figure.Number) string {
	return fmt.Sprintf("%g%%", math.Round(float64(share)*1e6)/1e4)
}

// checkSheet has a row for each check.
func checkSheet(r *compare.Result, names []string) *Table {
	t := &Table{Columns: []string{"workload", "figure", "verdict", "baseline", "candidate", "difference", "limit", "bound", "more_requests_needed"}}
	for _, name := range names {
		w := r.Workloads[name]
		if len(w.Inconclusive) > 0 {
			t.Row(Text(name), Cell{}, Text(w.Verdict.String()))
		}
		if len(w.Mismatches) > 0 {
			for _, n := range decidingFigures(&w.Measured) {
				t.Row(Text(name), Text(n.Key()), Text(w.Verdict.String()), Of(&w.Measured, n))
			}
		}
		for _, c := range w.Checks {
			t.Row(Text(name), Text(c.Key), Text(c.Verdict.String()), Figure(c.Baseline, c.Unit), Figure(c.Candidate, c.Unit), Figure(c.Difference, c.Unit),
				Text(c.Limit), exact(float64(c.Bound), c.Unit), Count(w.MoreRequests))
		}
	}
	return t
}

func (d *Document) gaugeChecks(workload string, w *compare.Workload) {
	l := labels{"workload", workload}
	d.gaugeDoubt(workload, w.Inconclusive)
	d.gaugeVerdict("workload_verdict", w.Verdict, l)
	for _, c := range w.Checks {
		d.gauge(c.Key, Figure(c.Baseline, c.Unit), l.and("policy", "baseline"))
		d.gauge(c.Key, Figure(c.Candidate, c.Unit), l.and("policy", "candidate"))
		d.gauge(c.Key, Figure(c.Difference, c.Unit), l.and("policy", "difference"))
		d.gauge("limit_"+c.Key, exact(float64(c.Bound), c.Unit), l)
		d.gaugeVerdict("limit_verdict", c.Verdict, l.and("figure", figureLabel(c.Key, c.Unit)))
	}
}
