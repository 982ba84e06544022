package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/recommend"
)

// shownMeasures are those that always decide, and first-token time where it is the goal or has a limit.
func shownMeasures(r *recommend.Result, o *recommend.Outcome) []recommend.Measure {
	shown := []recommend.Measure{recommend.P99, recommend.Cost, recommend.Failures}
	if o.TTFTP95.Known() && (r.Minimize == recommend.TTFT || len(o.Limits) > len(shown)) {
		shown = append(shown, recommend.TTFT)
	}
	return shown
}

// Recommend presents a recommended policy: the diff and its price, then what it gets, each change's reason, and what else could be had.
// Its files are saved in dir.
func Recommend(r *recommend.Result, window Window, dir string) *Document {
	d := &Document{
		Command: "recommend", Result: r, Window: window, PolicyHash: r.Policy.Hash(), Warnings: r.Warnings,
		Verdict: r.Verdict(), Sheet: figureSheet("workload", "policy", "requests"),
	}
	recommendHeadline(d, r)
	recommendAnswer(d.Answer(), r, dir)
	if r.Inferred != "" {
		s := d.Section("Current policy, as inferred from the log")
		s.Add(Code(r.Inferred), Caveat("Check this against your gateway. If it is wrong, correct it and pass it as --policy."))
	}
	var requests float64
	explained, loads := map[string]bool{}, peakLoads{}
	for _, name := range slices.Sorted(maps.Keys(r.Workloads)) {
		o := r.Workloads[name]
		requests += o.Requests
		d.gaugeDoubt(name, o.Inconclusive)
		recommendSection(d.Section(name), r, name, explained)
		if len(o.Mismatches) > 0 {
			d.Sheet.figureRow(&o.Measured, Text(name), Text("current"), Count(o.Requests))
			continue
		}
		maps.Copy(loads, o.Loads())
		d.Sheet.figureRow(&o.Baseline, Text(name), Text("current"), Count(o.Requests))
		d.Sheet.figureRow(&o.Set, Text(name), Text(chosenName(r)), Count(o.Requests))
		for _, option := range o.Frontier {
			d.Sheet.figureRow(&option.Figures, Text(name), Text(optionName(&option)), Count(o.Requests))
		}
	}
	d.Scope = fmt.Sprintf("%s, %s policies tried, confirmed in %s", Plural(requests, "request"), Count(r.Tried), Plural(r.Replications, "fresh replay"))
	if r.TooLittleEvidence {
		d.Scope = Plural(requests, "request")
	}
	d.gaugeRows("", d.Sheet, 2)
	loads.section(d)
	d.addFallbackNeeds(r.FallbackNeeds)
	d.Section("").Add(incidentTimeline(r.Timeline, window))
	return d
}

func chosenName(r *recommend.Result) string {
	if r.LimitsMet {
		return "recommended"
	}
	return "nearest"
}

func recommendedPair(r *recommend.Result, name string) *Pair {
	o := r.Workloads[name]
	return &Pair{BeforeName: "current", AfterName: chosenName(r), Before: o.Baseline, After: o.Set, Difference: o.Difference}
}

func recommendHeadline(d *Document, r *recommend.Result) {
	var missed, doubts []string
	var changes workloadChanges
	untuned := 0
	for _, name := range largestFirst(r.Workloads, func(o *recommend.Outcome) figure.Number { return figure.Number(o.Requests) }) {
		o, pair := r.Workloads[name], recommendedPair(r, name)
		if doubts = append(doubts, o.Inconclusive...); len(o.Mismatches) > 0 {
			continue
		}
		if !o.Tuned && (r.Minimize != recommend.TTFT || o.TTFTP95.Known()) {
			untuned++
		}
		summary := pair.Summary()
		if n := figure.TTFTP95; slices.Contains(shownMeasures(r, o), recommend.TTFT) {
			summary = fmt.Sprintf("%s %s (%s), %s", n, Of(&o.Set, n), pair.Change(n), summary)
		}
		changes.add(name, o.Requests, pair, summary, o.NextPeriod)
		for _, l := range o.Limits {
			if n := o.Figure(l.Measure); !l.Kept {
				missed = append(missed, fmt.Sprintf("On %s, the nearest gets %s %s against a limit of %s.", name, n, Of(&o.Set, n).WithInterval(), amount(l.Bound, n)))
			}
		}
	}
	switch {
	case changes == nil:
		d.Headline = "Nothing is recommended, and the policy is left as it is."
	case r.TooLittleEvidence:
		d.Headline = "The log has too few accepted answers from the policy's routes to tune on, so the policy is left as it is."
	case !r.LimitsMet:
		d.lead("", missed)
		d.Headline = strings.TrimSpace("No policy is shown to keep the limits. " + d.Headline)
	case len(r.Changes) == 0:
		d.Headline = fmt.Sprintf("No change is shown to lower %s within these limits.", r.Minimize)
	default:
		price := "an unknown price"
		if r.MonthlyCost.Difference.Known() {
			price = monthlyWords(r.MonthlyCost)
		}
		changes.lead(d)
		d.Headline = fmt.Sprintf("Make %s, for %s. %s", Plural(len(r.Changes), "change"), price, d.Headline)
	}
	if untuned > 0 && !r.TooLittleEvidence {
		d.Details = append(d.Details, fmt.Sprintf("The log shows too little to tune %d of the %d workloads.", untuned, len(r.Workloads)))
	}
	var lacking []string
	for _, name := range slices.Sorted(maps.Keys(r.Workloads)) {
		if r.Workloads[name].LacksPrice {
			lacking = append(lacking, name)
		}
	}
	if lacking != nil {
		d.Details = append(d.Details, "Some changes to "+someNames(lacking)+" were ruled out because they call a route that has no price. Give it one with --prices, and search again.")
	}
	if deal := bestDeal(r); deal != "" {
		d.Details = append(d.Details, deal)
	}
	d.Doubt(doubts...)
}

// recommendAnswer is what there is to approve.
func recommendAnswer(s *Section, r *recommend.Result, dir string) {
	if r.Diff.Text == "" {
		return
	}
	switch r.Verdict() {
	case figure.Fail:
		s.Say("This is the nearest change. It does not keep the limits.")
	case figure.Inconclusive:
		s.Say("Settle what is inconclusive before you approve this change.")
	}
	s.Add(diffBlocks(r.Diff, filepath.Join(dir, recommend.DiffFile))...)
	if r.Gateway != "" && !r.Diff.Applies {
		s.Say("Or use the edited copy of the config in %s, which has its keys.", dir)
	}
	s.Add(Paragraph(monthlySentence("The change", r.MonthlyCost)), monthlyNote(r.MonthlyCost))
}

// amount is the cell for a plain value of a standard figure.
func amount(x figure.Number, n figure.Name) Cell { return Figure(figure.Exact(float64(x)), n.Unit()) }

func recommendSection(s *Section, r *recommend.Result, name string, explained map[string]bool) {
	o, pair := r.Workloads[name], recommendedPair(r, name)
	if len(o.Mismatches) > 0 {
		logCheckBlocks(s, &o.LogCheck)
		return
	}
	s.Add(pair.Tiles())
	changes := slices.DeleteFunc(slices.Clone(r.Changes), func(c recommend.Change) bool {
		_, acts := c.Effects[name]
		return !acts
	})
	if len(changes) == 0 {
		s.Add(Figures("current", &o.Set, figure.AcceptedP99, o.Figure(recommend.Cost), figure.AcceptedRate))
	} else {
		// The change that does most comes first.
		slices.SortStableFunc(changes, func(a, b recommend.Change) int {
			return cmp.Compare(math.Abs(b.Effects[name].Difference[r.Minimize].Value), math.Abs(a.Effects[name].Difference[r.Minimize].Value))
		})
		changeTable(s, r, name, changes, explained)
		outcomeCharts(s, r, name)
		names := []figure.Name{figure.AcceptedP50}
		for _, m := range shownMeasures(r, o) {
			names = append(names, o.Figure(m))
		}
		s.Add(pair.Table(append(names, figure.FallbackRate)...), Evidence(&o.Forecast))
	}
	s.Add(nextPeriodBlocks(o.NextPeriod)...)
	logCheckBlocks(s, &o.LogCheck)
	for _, gap := range o.Gaps {
		s.Add(Caveat(gap.String()))
	}
	if len(changes) > 0 || slices.ContainsFunc(o.Limits, func(l recommend.LimitCheck) bool { return l.Given != "" }) {
		s.Add(limitsBlock(o), fleetingLimits(o))
	}
	frontierTable(s, r, name)
	if len(changes) == 0 {
		outcomeCharts(s, r, name)
		return
	}
	s.Add(stressBlock(r, o))
	sensitivityCharts(s, r, name, changes)
}

// shortSetting drops from a setting's path what its section's title already says.
func shortSetting(setting, workload string) string {
	return strings.TrimPrefix(strings.TrimPrefix(setting, "workloads."+workload+"."), "routes.")
}

func changeTable(s *Section, r *recommend.Result, name string, changes []recommend.Change, explained map[string]bool) {
	var items List
	o, first := r.Workloads[name], len(explained) == 0
	for _, c := range changes {
		var effects []string
		for _, m := range shownMeasures(r, o) {
			e, n := c.Effects[name], o.Figure(m)
			if change := Change(e.Without[m].Value, e.Difference[m], n.Unit()).String(); change != noise && e.Difference[m].Known() {
				effects = append(effects, measureTitle(o, m)+" "+change)
			}
		}
		item := fmt.Sprintf("%s: %s → %s", shortSetting(c.Setting, name), c.From, c.To)
		if effects != nil {
			item += " (" + strings.Join(effects, ", ") + ")"
		}
		if item += "."; !explained[c.Setting] {
			item, explained[c.Setting] = item+" "+c.Reason, true
		}
		items = append(items, item)
	}
	if s.Add(items); first {
		s.Add(Note("In brackets is what each change adds to all the others."))
	}
}

func measureTitle(o *recommend.Outcome, m recommend.Measure) string {
	if m == recommend.Cost && !o.Priced {
		return "attempts"
	}
	return [...]string{"p99", "cost", "accepted", "first token"}[m]
}

// fleetingLimits warns of the limits that hold on this log, and may not in another period.
func fleetingLimits(o *recommend.Outcome) Caveat {
	var names []string
	for _, l := range o.Limits {
		if l.Kept && l.Lasts != nil && !*l.Lasts && o.NextPeriod != nil {
			names = append(names, o.Figure(l.Measure).String())
		}
	}
	if names == nil {
		return ""
	}
	return Caveat(fmt.Sprintf("The limit on %s holds on this log, but may not in a bad %s.", strings.Join(names, " and "), periodName(o.NextPeriod.Length)))
}

// limitsBlock is a line when every limit is kept, and else a table.
func limitsBlock(o *recommend.Outcome) Block {
	t := &Table{Title: "Limits", Columns: []string{"limit", "given", "bound", "with margin", ""}}
	var kept []string
	for _, l := range o.Limits {
		n, given, status := o.Figure(l.Measure), l.Given, Text("kept").Toned(figure.Pass)
		if given == "" {
			given = "default"
		}
		if l.Kept && l.Binds {
			given += ", binds"
		}
		if l.Kept {
			kept = append(kept, fmt.Sprintf("%s %s (%s)", measureTitle(o, l.Measure), amount(l.Bound, n), given))
		} else {
			status = Text("not met").Toned(figure.Fail)
		}
		t.Row(Text(measureTitle(o, l.Measure)), Text(given), amount(l.Bound, n), amount(l.Worst, n), status)
	}
	if len(kept) < len(o.Limits) {
		return t
	}
	return Note("Limits kept with a margin: " + strings.Join(kept, ", ") + ".")
}

// stressBlock has a row for each route and a column for each fault, or is a line when no rate moves by a point.
func stressBlock(r *recommend.Result, o *recommend.Outcome) Block {
	if len(o.Stress) > 0 && !slices.ContainsFunc(o.Stress, func(c recommend.StressCheck) bool { return math.Abs(float64(c.Recommended-c.Current)) >= 0.01 }) {
		return Note("In a long outage, hang or brownout of any route, the accepted rate is within a point of the current policy's.")
	}
	t := &Table{Title: "Under imagined faults, current → " + chosenName(r), Columns: []string{"accepted in a long"}}
	for _, c := range o.Stress {
		if !slices.Contains(t.Columns, string(c.Fault)) {
			t.Columns = append(t.Columns, string(c.Fault))
		}
	}
	for i, c := range o.Stress {
		if i == 0 || o.Stress[i-1].Route != c.Route {
			t.Row(Text("of " + c.Route))
		}
		t.Rows[len(t.Rows)-1][slices.Index(t.Columns, string(c.Fault))] = Text(fmt.Sprintf("%.0f%% → %.0f%%", 100*c.Current, 100*c.Recommended))
	}
	return t
}
