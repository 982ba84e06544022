package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/drift"
	"github.com/hindcast/hindcast/analysis/figure"
)

var measureWords = map[drift.Measure]string{drift.Latency: "latency", drift.FirstToken: "first-token time", drift.Failures: "failure rate"}

// Drifts says each drift in a sentence.
func Drifts(a *analysis.Analysis) (sentences []string) {
	for _, d := range a.Drifts {
		of := func(x figure.Number) Cell { return exact(float64(x), d.Measure.Unit()) }
		rise := "up from"
		if d.Ratio < 2 {
			rise = fmt.Sprintf("%.0f%% above the usual", 100*(d.Ratio-1))
		} else if d.Ratio.Known() {
			rise = fmt.Sprintf("%.1f times the usual", d.Ratio)
		}
		what := "typical " + measureWords[d.Measure]
		if d.Measure == drift.Failures {
			what = measureWords[d.Measure] + " outside incidents"
		}
		text := fmt.Sprintf("Drift on %s: its %s is %s since %s UTC, %s %s for like calls (range %s to %s).",
			d.Route, what, of(d.Now), Time(d.Since), rise, of(d.Usual), of(d.Low), of(d.High))
		if d.Unsized {
			text += " The log lacks token counts, so longer prompts or answers may be the cause."
		}
		sentences = append(sentences, text)
	}
	return sentences
}

// addDrifts names the drifts under the headline. Those that do not fit there get a table.
func (d *Document) addDrifts(a *analysis.Analysis) {
	named := shortened(Drifts(a))
	if d.Details = append(d.Details, named...); len(named) == len(a.Drifts) {
		return
	}
	s := d.Section("Drifts")
	t := s.Table("", "route", "measure", "since", "usual", "now")
	for _, found := range firstOf(a.Drifts, mostListed) {
		unit := found.Measure.Unit()
		t.Row(Text(found.Route), Text(measureWords[found.Measure]), Time(found.Since), exact(float64(found.Usual), unit), exact(float64(found.Now), unit))
	}
	s.Add(leftOut(len(a.Drifts), mostListed, "drifts"))
}

// driftNote says how far the search for drifts reached, so that silence is not taken for health.
func driftNote(a *analysis.Analysis) Note {
	skipped, reasons := map[string][]string{}, map[string]bool{}
	perRoute := map[string]int{}
	for _, c := range a.DriftChecks {
		if perRoute[c.Route]++; c.Skipped != "" {
			skipped[c.Route], reasons[c.Skipped] = append(skipped[c.Route], measureWords[c.Measure]), true
		}
	}
	if !a.DriftChecked && reasons[drift.TooShort] {
		return Note(fmt.Sprintf("There is too little history to look for lasting changes: that takes %g days. With --since, the week before is read from a store, and with --slo from any log.",
			(drift.LeastHistory+drift.Shortest).Hours()/24))
	}
	var parts []string
	for _, route := range firstOf(slices.Sorted(maps.Keys(skipped)), mostIncidents) {
		if len(skipped[route]) < perRoute[route] {
			route += "'s " + strings.Join(skipped[route], " and ")
		}
		parts = append(parts, route)
	}
	if len(skipped) > len(parts) {
		parts = append(parts, fmt.Sprintf("%d more", len(skipped)-len(parts)))
	}
	text := ""
	if a.DriftChecked && len(a.Drifts) == 0 {
		text = "No lasting rise was found in a route's latency, first-token time or failures. "
	}
	if len(parts) > 0 {
		text += fmt.Sprintf("Not checked for lasting changes: %s (%s).", strings.Join(parts, ", "), strings.Join(slices.Sorted(maps.Keys(reasons)), "; "))
	}
	return Note(strings.TrimSpace(text))
}
