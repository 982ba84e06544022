package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/answer/explore"
	"github.com/hindcast/hindcast/recommend"
	"github.com/hindcast/hindcast/sim/experiment"
)

// The names of the two policies on explore's page.
const todayName, whatIfName = "today", "what-if"

// exploreDocument presents one what-if. Its answer is the tiles that stay in view, under their title.
func exploreDocument(a *explore.Answer) *Document {
	e, o := a.Experiment, a.Workloads[a.Workload]
	pair, faults := whatIfPair(o), e.Placed()
	d := &Document{
		Command: "explore", Window: Window(e.Log.Window), PolicyHash: a.Policy.Hash(), scenario: &experiment.Coping{Faults: faults},
		Scope: fmt.Sprintf("%s of %s, %s", Plural(o.Requests, "request"), a.Workload, Plural(a.Replications, "replay")),
	}
	d.Under(e.Conditions)
	if len(o.Mismatches) > 0 {
		d.Answer().Title = a.Workload + ": no prediction"
		d.Doubt(o.Inconclusive...)
		figures := o.LogCheck
		figures.Inconclusive = nil
		logCheckBlocks(d.Section(""), &figures)
		return d
	}
	tiles, tails := whatIfTiles(pair, a.Edits != nil), whatIfTails(a, o)
	top := d.Section("")
	s := d.wholeLogSection(a.Workload)
	if len(faults) == 0 {
		d.Headline, d.Answer().Title = a.Workload+": "+pair.Summary(), a.Workload+": today's policy"
		if a.Edits != nil {
			d.Answer().Title = a.Workload + ": " + whatIfName + " against " + todayName
		}
		d.Answer().Add(tiles)
		top.Add(tails)
	} else {
		d.Headline, d.Answer().Title = faultWords(a, faults[0]), a.Workload+", during the "+faults[0].Description
		d.Answer().Add(whatIfTiles(&Pair{Before: a.Today.During, After: a.Tried.During, Difference: figure.UnknownSet()}, a.Edits != nil))
		s.Add(tiles, tails)
	}
	top.Add(coursePlots(a, faults)...)
	s.Add(whatIfTable(pair), Evidence(&o.Forecast))
	for _, gap := range o.Gaps {
		if len(faults) > 0 { // the tiles have no interval to show it
			d.Details = append(d.Details, gap.String())
		} else {
			s.Add(Caveat(gap.String()))
		}
	}
	failureTable(s, &o.Forecast)
	d.wholeLogSection("Every workload").Add(everyWorkload(a))
	d.addLoads(o.Loads())
	if d.Section("").Add(incidentTimeline(a.Timeline, d.Window)); len(faults) > 0 {
		d.markFaults(faults)
	}
	d.Doubt(o.Inconclusive...)
	return d
}

func whatIfPair(o *experiment.Outcome) *Pair {
	return &Pair{BeforeName: todayName, AfterName: whatIfName, Before: o.Baseline, After: o.Set, Difference: o.Difference}
}

// whatIfTiles shows p99, first-token time where calls stream, failures and cost.
func whatIfTiles(p *Pair, changed bool) (tiles Tiles) {
	for _, n := range []figure.Name{figure.AcceptedP99, figure.TTFTP95, figure.AcceptedRate, figure.CostPerAccepted} {
		tile := Tile{Label: n.String(), Value: Of(&p.After, n), Was: Of(&p.Before, n), Change: p.Change(n)}
		switch {
		case n == figure.TTFTP95 && !p.Before.TTFTP95.Known():
			continue
		case n == figure.AcceptedRate:
			change := Change(1-p.Before.AcceptedRate.Value, p.Difference.AcceptedRate.Times(-1), figure.Share)
			tile = Tile{"failed requests", failed(p.After.AcceptedRate), failed(p.Before.AcceptedRate), change.Toned(tile.Change.tone)}
		}
		if p.unsettled(n) {
			tile.Change = tile.Change.Spelled()
		}
		if !p.Difference.At(n).Known() {
			tile.Change = Cell{}
		}
		if !changed {
			tile.Was = Cell{}
		}
		tiles = append(tiles, tile)
	}
	return tiles
}

func failed(accepted figure.Figure) Cell {
	return Figure(figure.Figure{Value: 1 - accepted.Value, Low: 1 - accepted.High, High: 1 - accepted.Low}, figure.Share)
}

func faultWords(a *explore.Answer, f experiment.Placed) string {
	if !a.Tried.During.AcceptedRate.Known() {
		return fmt.Sprintf("No request of %s would arrive during the %s.", a.Workload, f.Description)
	}
	return fmt.Sprintf("From %s, %s of the requests of %s fail, and the others have a p99 of %s. These figures are from a few replays, and have no interval.",
		Window{f.From, f.To}, failed(a.Tried.During.AcceptedRate), a.Workload, Of(&a.Tried.During, figure.AcceptedP99))
}

func whatIfTable(p *Pair) *Table {
	names := shownFigures(nil, &p.Before, &p.After)
	if i := slices.Index(names, figure.TTFTP99); i >= 0 {
		names = slices.Insert(names, i, figure.TTFTP95)
	}
	return p.Table(names...)
}

func whatIfTails(a *explore.Answer, o *experiment.Outcome) *Plot {
	plot := Tails("Accepted latency", 0)
	if o.Rules != nil {
		plot = Tails("Accepted latency", o.Rules.Contract.Deadline)
	}
	plot.Series = []Series{Tail(todayName, BaseLine, o.BaselineLatency)}
	if a.Edits != nil {
		plot.Series = append(plot.Series, Tail(whatIfName, Line, o.AcceptedLatency))
	}
	return plot
}

// coursePlots show when requests are slow or fail, with the fault shaded.
func coursePlots(a *explore.Answer, faults []experiment.Placed) []Block {
	plot := func(title, caption string, count func(explore.Slice) float64) *Plot {
		p := &Plot{Title: title + " of " + a.Workload, Caption: caption + " This is one replay.", X: Axis{Clock: true}, Y: Axis{Label: "share of requests", Unit: figure.Share}}
		add := func(name string, style Style, course explore.Course) {
			line := Series{Name: name, Style: style}
			for _, s := range course.Slices {
				line.Points = append(line.Points, Point{Clock(s.Middle), count(s) / s.Requests})
			}
			p.Series = append(p.Series, line)
		}
		if add(todayName, BaseLine, a.Today); a.Edits != nil {
			add(whatIfName, Line, a.Tried)
		}
		for _, f := range faults {
			p.Bands = append(p.Bands, Span{f.From, f.To, "imagined " + string(f.Kind)})
		}
		return p
	}
	return []Block{
		plot("Slow answers", fmt.Sprintf("These took over %s: today's p99, or five times its median if that is less.", Ms(a.Today.SlowMS)), func(s explore.Slice) float64 { return s.Slow }),
		plot("Failed requests", "These got no accepted answer.", func(s explore.Slice) float64 { return s.Failed }),
	}
}

// everyWorkload shows what a change does to those that are not looked at, the ones that it touches first.
func everyWorkload(a *explore.Answer) *Table {
	names := []figure.Name{figure.AcceptedP99, figure.CostPerAccepted, figure.AcceptedRate}
	t := &Table{Columns: []string{"change in", names[0].String(), names[1].String(), names[2].String()}}
	if len(a.Workloads) < 2 || a.Edits == nil {
		return t
	}
	var untouched [][]Cell
	for _, name := range slices.Sorted(maps.Keys(a.Workloads)) {
		o, row := a.Workloads[name], []Cell{Text(name)}
		for _, n := range names {
			if len(o.Inconclusive) > 0 {
				row = append(row, Text("inconclusive").Toned(figure.Inconclusive))
			} else {
				row = append(row, whatIfPair(o).Change(n).Spelled())
			}
		}
		if o.Difference.LatencyP99 == figure.Exact(0) && o.Difference.AttemptsPerRequest == figure.Exact(0) {
			untouched = append(untouched, row)
		} else {
			t.Rows = append(t.Rows, row)
		}
	}
	t.Rows = append(t.Rows, untouched...)
	return t
}

// changeSection has the diff and its price.
func changeSection(a *explore.Answer) *Section {
	s := &Section{Title: "The change"}
	if a.Edits == nil {
		return s
	}
	s.Add(diffBlocks(a.Diff, DiffDownload)...)
	if len(a.Experiment.Conditions.Faults) == 0 {
		s.Add(Paragraph(monthlySentence("It", a.Monthly)), monthlyNote(a.Monthly))
	}
	return s
}

// searchWords says what came of a search, and how to get its full report.
func searchWords(r *recommend.Result, command string) *Section {
	d := &Document{Verdict: r.Verdict()}
	recommendHeadline(d, r)
	return &Section{Title: "What recommend found", Blocks: []Block{
		Paragraph(d.Headline), List(d.Details),
		Note("It searched from today's policy, on the log as it was. For the reasons and the alternatives, run:"), Code(command),
	}}
}
