package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/experiment"
	"github.com/hindcast/hindcast/sim/scenario"
)

// Under notes in the document's scope what was imagined, and returns it.
func (d *Document) Under(c scenario.Conditions) *Document {
	if c.Changed() {
		d.Scope += ", with " + c.String()
	}
	return d
}

// A document with a scenario has three kinds of figures, and no heading has two of them: those for the time of the
// faults, those for the whole log with the faults in it, and those for the log as it was.
const (
	wholeLogWords = "over the whole log, scenario included"
	asLoggedTitle = "The log as it was, with nothing imagined"
)

func (d *Document) hasFaults() bool { return d.scenario != nil && len(d.scenario.Faults) > 0 }

// wholeLogSection appends a section of figures for the whole log, which its title says if a scenario is part of that.
func (d *Document) wholeLogSection(title string) *Section {
	if d.hasFaults() {
		title += ", " + wholeLogWords
	}
	return d.Section(title)
}

// markWholeLog says that a verdict is not for the time of the faults alone.
func (d *Document) markWholeLog() {
	if d.hasFaults() {
		d.Headline += " That is " + wholeLogWords + "."
	}
}

// addLoads adds the routes' peak loads.
func (d *Document) addLoads(loads peakLoads) {
	if loads.section(d); d.hasFaults() {
		d.Sections[len(d.Sections)-1].Title = "Routes, " + wholeLogWords
	}
}

// addLogCheck adds a workload's check against the log to its section, or to one of its own if anything was imagined.
func (d *Document) addLogCheck(s *Section, workload string, c *experiment.LogCheck) {
	if d.scenario == nil {
		logCheckBlocks(s, c)
		return
	}
	for _, reason := range c.Inconclusive {
		s.Add(Caveat(reason))
	}
	figures, checked := *c, &Section{}
	figures.Inconclusive = nil
	if logCheckBlocks(checked, &figures); len(checked.Blocks) == 0 {
		return
	}
	switch b := checked.Blocks[0].(type) {
	case Note:
		checked.Blocks[0] = Note(workload+": ") + b
	case *Table:
		b.Title = workload
	}
	if i := slices.IndexFunc(d.Sections, isAsLogged); i >= 0 {
		d.Sections[i].Add(checked.Blocks...)
	} else {
		d.Section(asLoggedTitle).Add(checked.Blocks...)
	}
}

func isAsLogged(s *Section) bool { return s.Title == asLoggedTitle }

// leadWithScenario makes what happens during the faults the headline, since they are a small part of a long log.
// The summary of the whole log moves under a heading of its own.
func (d *Document) leadWithScenario() {
	if !d.hasFaults() {
		return
	}
	whole := &Section{Title: "Over the whole log, scenario included", Blocks: []Block{Paragraph(d.Headline), List(d.Details)}}
	d.Sections = slices.Insert(d.Sections, 0, whole)
	d.Headline, d.Details = stressAnswer(d.scenario), nil
}

// addScenario finishes a document that has a scenario with how breakers and fallbacks cope. What happens during a fault comes first.
func (d *Document) addScenario() {
	o := d.scenario
	switch {
	case o == nil:
		return
	case d.hasFaults():
		d.Sections = slices.Insert(d.Sections, 0, duringFaults(o))
		d.markFaults(o.Faults)
		d.wholeLogSection("Breakers").Add(falseTrips(o))
	default:
		d.Section("Breakers and fallbacks").Add(copingTable(o), stressNote, falseTrips(o))
	}
	if i := slices.IndexFunc(d.Sections, isAsLogged); i >= 0 {
		d.Sections = append(slices.Delete(slices.Clone(d.Sections), i, i+1), d.Sections[i])
	}
}

func duringFaults(o *experiment.Coping) *Section {
	var faults List
	for _, f := range o.Faults {
		faults = append(faults, f.Description+", from "+Time(f.From).String()+" UTC")
	}
	const listed = 5
	if more := len(faults) - listed; more > 0 {
		faults = append(faults[:listed], fmt.Sprintf("and %d more", more))
	}
	return &Section{Title: "During the scenario", Blocks: []Block{faults, copingTable(o), stressNote}}
}

const stressNote Note = "Medians over a few replays. A breaker causes a failure when the request would have been accepted without it."

func falseTrips(o *experiment.Coping) Paragraph {
	count := Count(o.Candidate.FalseTrips).String()
	if o.Baseline != nil {
		count += fmt.Sprintf(" (baseline %s)", Count(o.Baseline.FalseTrips))
	}
	return Paragraph("False trips, which shut out a route that would have answered: " + count + ".")
}

func stressAnswer(o *experiment.Coping) string {
	c := &o.Candidate
	if !c.AcceptedRate.Known() {
		return "No request would meet the scenario."
	}
	text := fmt.Sprintf("During the scenario %s of requests are accepted", Share(c.AcceptedRate))
	if b := o.Baseline; b != nil && b.AcceptedRate.Known() {
		text += fmt.Sprintf(" (baseline %s)", Share(b.AcceptedRate))
	}
	if c.AcceptedP99.Known() {
		text += fmt.Sprintf(", with a p99 of %s", Ms(c.AcceptedP99))
	}
	if len(c.Fallbacks) > 0 {
		most := slices.MaxFunc(c.Fallbacks, func(a, b experiment.FallbackLoad) int { return int(a.RequestsPerMinute - b.RequestsPerMinute) })
		if most.RequestsPerMinute > 0 {
			text += fmt.Sprintf("; %s must take up to %s a minute", most.Route, Plural(int(most.RequestsPerMinute), "request"))
		}
	}
	return text + "."
}

func copingTable(o *experiment.Coping) *Table {
	t, sides := &Table{Columns: []string{"", "candidate"}}, []*experiment.Stress{&o.Candidate}
	if o.Baseline != nil {
		t.Columns, sides = []string{"", "baseline", "candidate"}, []*experiment.Stress{o.Baseline, &o.Candidate}
	}
	row := func(name string, cell func(*experiment.Stress) Cell) {
		cells := []Cell{Text(name)}
		for _, s := range sides {
			cells = append(cells, cell(s))
		}
		t.Row(cells...)
	}
	if len(o.Faults) > 0 {
		row("requests", func(s *experiment.Stress) Cell { return Count(s.Requests) })
		row("accepted rate", func(s *experiment.Stress) Cell { return Share(s.AcceptedRate) })
		row("accepted p99", func(s *experiment.Stress) Cell { return timeOr(s.AcceptedP99, "none accepted") })
	}
	row("retry amplification (attempts per request)", func(s *experiment.Stress) Cell { return Number(s.Amplification) })

	var struck, fallbacks []string
	for _, f := range o.Faults {
		struck = append(struck, f.Routes...)
	}
	slices.Sort(struck)
	for _, route := range slices.Compact(struck) {
		breakerRows(row, route)
	}
	row("failures caused by breakers", func(s *experiment.Stress) Cell { return Count(s.BreakerFailures) })
	row("requests saved by breakers", func(s *experiment.Stress) Cell { return Count(s.BreakerRescues) })
	refusing := map[string]bool{}
	for _, s := range sides {
		for _, f := range s.Fallbacks {
			fallbacks, refusing[f.Route] = append(fallbacks, f.Route), refusing[f.Route] || f.Refused > 0
		}
	}
	slices.Sort(fallbacks)
	for _, route := range slices.Compact(fallbacks) {
		load := func(name string, of func(experiment.FallbackLoad) figure.Number) {
			row(route+": "+name, func(s *experiment.Stress) Cell {
				if i := slices.IndexFunc(s.Fallbacks, func(f experiment.FallbackLoad) bool { return f.Route == route }); i >= 0 {
					return Count(of(s.Fallbacks[i]))
				}
				return Text("not used")
			})
		}
		load("peak requests per minute", func(f experiment.FallbackLoad) figure.Number { return f.RequestsPerMinute })
		load("peak tokens per minute", func(f experiment.FallbackLoad) figure.Number { return f.TokensPerMinute })
		if refusing[route] {
			load("calls refused by its quota", func(f experiment.FallbackLoad) figure.Number { return f.Refused })
		}
	}
	return t
}

func breakerRows(row func(string, func(*experiment.Stress) Cell), route string) {
	timing := func(name string, of func(experiment.BreakerTimes) Cell) {
		row(route+": "+name, func(s *experiment.Stress) Cell {
			if i := slices.IndexFunc(s.Breakers, func(b experiment.BreakerTimes) bool { return b.Route == route }); i >= 0 {
				return of(s.Breakers[i])
			}
			return Text("no breaker")
		})
	}
	timing("time to trip", func(b experiment.BreakerTimes) Cell { return timeOr(b.TripMS, "never") })
	timing("time to recover", func(b experiment.BreakerTimes) Cell {
		if !b.TripMS.Known() {
			return Text("never tripped")
		}
		return timeOr(b.RecoverMS, "after the log ends")
	})
}

func timeOr(ms figure.Number, otherwise string) Cell {
	if ms.Known() {
		return Ms(ms)
	}
	return Text(otherwise)
}

// markFaults draws the faults on the document's timelines.
func (d *Document) markFaults(faults []experiment.Placed) {
	lane := Lane{Name: "scenario"}
	for _, f := range faults {
		lane.Spans = append(lane.Spans, Span{f.From, f.To, fmt.Sprintf("imagined %s on %s", f.Kind, strings.Join(f.Routes, " and "))})
	}
	for _, s := range d.Sections {
		for _, b := range s.Blocks {
			if t, ok := b.(*Timeline); ok && t != nil {
				t.Lanes = slices.Insert(t.Lanes, 0, lane)
				t.Caption += " The top row is the scenario."
			}
		}
	}
}
