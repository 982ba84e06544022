package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/experiment"
)

// mainFigures are the standard figures that a table shows unless told otherwise.
var mainFigures = []figure.Name{
	figure.AcceptedRate, figure.AcceptedP50, figure.AcceptedP95, figure.AcceptedP99, figure.LatencyP99, figure.TTFTP99,
	figure.CostPerAccepted, figure.TotalCost, figure.FixedCost, figure.AbandonedCost, figure.FallbackCost,
	figure.AttemptsPerRequest, figure.FallbackRate,
}

// Of is the cell for one of a set's figures.
func Of(set *figure.Set, n figure.Name) Cell { return Figure(*set.At(n), n.Unit()) }

// shownFigures drops the main figures that no set knows, but for the cost per
// accepted answer: a reader looks for that one, and should see that it is unknown. Few policies have a fixed cost, so one of 0 is dropped too.
func shownFigures(names []figure.Name, sets ...*figure.Set) []figure.Name {
	if len(names) > 0 {
		return names
	}
	for _, n := range mainFigures {
		known := n == figure.CostPerAccepted
		for _, set := range sets {
			known = known || set.At(n).Known() && (n != figure.FixedCost || set.FixedCost.Value > 0)
		}
		if known {
			names = append(names, n)
		}
	}
	return names
}

// Figures is a table of one set, with a row for each name or else for the main figures.
func Figures(column string, set *figure.Set, names ...figure.Name) *Table {
	t := &Table{Columns: []string{"", column}}
	for _, n := range shownFigures(names, set) {
		t.Row(Label(n), Of(set, n))
	}
	return t
}

// Pair is a workload's figures under two policies.
type Pair struct {
	// BeforeName and AfterName head the columns: "baseline" and "candidate".
	BeforeName, AfterName string
	Before, After         figure.Set
	// Difference is After less Before, with an interval of its own.
	Difference figure.Set
}

// Table sets the two side by side with the change, in a row for each name or else for the main figures.
func (p *Pair) Table(names ...figure.Name) *Table {
	t := &Table{Columns: []string{"", p.BeforeName, p.AfterName, "change"}}
	for _, n := range shownFigures(names, &p.Before, &p.After) {
		change := p.Change(n)
		if p.unsettled(n) && slices.Contains(decidingFigures(&p.After), n) {
			change = change.Spelled()
		}
		t.Row(Label(n), Of(&p.Before, n), Of(&p.After, n), change)
	}
	return t
}

// Tiles shows the three figures that decide: tail latency, cost and accepted rate.
func (p *Pair) Tiles() Tiles {
	var tiles Tiles
	for _, n := range decidingFigures(&p.After) {
		tiles = append(tiles, Tile{Label: n.String(), Value: Of(&p.After, n), Was: Of(&p.Before, n), Change: p.Change(n)})
	}
	return tiles
}

// tilesOf is [Pair.Tiles] for a set that stands alone.
func tilesOf(set *figure.Set) Tiles {
	var tiles Tiles
	for _, n := range decidingFigures(set) {
		tiles = append(tiles, Tile{Label: n.String(), Value: Of(set, n)})
	}
	return tiles
}

func decidingFigures(set *figure.Set) []figure.Name {
	if !set.CostPerAccepted.Known() {
		return []figure.Name{figure.AcceptedP99, figure.AttemptsPerRequest, figure.AcceptedRate}
	}
	return []figure.Name{figure.AcceptedP99, figure.CostPerAccepted, figure.AcceptedRate}
}

// Money draws both bills, or nothing if either is unknown.
func (p *Pair) Money() *Bars {
	chart := &Bars{Title: "Where the money goes", Unit: figure.USD, Parts: []string{"first step", "fallbacks and hedges"}}
	if p.Before.FixedCost.Value > 0 || p.After.FixedCost.Value > 0 {
		chart.Parts = append(chart.Parts, "fixed")
	}
	for i, set := range []*figure.Set{&p.Before, &p.After} {
		if !set.TotalCost.Known() || !set.FallbackCost.Known() {
			return nil
		}
		name, later := []string{p.BeforeName, p.AfterName}[i], set.FallbackCost.Value
		fixed := figure.Or(set.FixedCost.Value, 0)
		chart.Bars = append(chart.Bars, Bar{name, []float64{set.TotalCost.Value - later - fixed, later, fixed}[:len(chart.Parts)]})
	}
	chart.Caption = fmt.Sprintf("Spend over the whole log. Of these sums, %s and %s are for calls that were cut or cancelled.", Of(&p.Before, figure.AbandonedCost), Of(&p.After, figure.AbandonedCost))
	return chart
}

// workloadChange is what a change of policy does to one workload.
type workloadChange struct {
	name, summary string
	requests      float64
	pair          *Pair
	next          *experiment.NextPeriod
}

// workloadChanges are in the order in which they are told.
type workloadChanges []workloadChange

func (list *workloadChanges) add(name string, requests float64, pair *Pair, summary string, next *experiment.NextPeriod) {
	*list = append(*list, workloadChange{name, summary, requests, pair, next})
}

// lead opens a document with the only workload's change, or with the range of the changes in all but the tiny ones.
func (list workloadChanges) lead(d *Document) {
	if len(list) == 1 {
		if d.Headline = list[0].name + ": " + list[0].summary; otherPeriods(list[0].next) != "" {
			d.Details = []string{"The headline's figures are for this log. " + otherPeriods(list[0].next)}
		}
		return
	}
	requests := map[string]float64{}
	var answers []string
	for _, c := range list {
		requests[c.name], answers = c.requests, append(answers, c.name+": "+withNextPeriod(c.summary, c.next))
	}
	tiny := figure.Tiny(requests)
	main := slices.DeleteFunc(slices.Clone(list), func(c workloadChange) bool { return tiny[c.name] })
	var pairs []*Pair
	for _, c := range main {
		pairs = append(pairs, c.pair)
	}
	switch {
	case len(main) == 1:
		d.lead(fmt.Sprintf("On %s, with nearly all the traffic: %s", main[0].name, main[0].summary), answers)
	case len(tiny) > 0:
		d.lead(fmt.Sprintf("Across the %d main workloads, %s.", len(main), changeRange(pairs)), answers)
	default:
		d.lead(fmt.Sprintf("Across %d workloads, %s.", len(main), changeRange(pairs)), answers)
	}
}

// changeRange says how far the deciding figures move among several workloads:
// "accepted p99 falls by up to 41.7%, cost per accepted moves by -2.0% to +9.4%, accepted rate holds".
func changeRange(pairs []*Pair) string {
	var parts []string
	for _, n := range decidingFigures(&pairs[0].After) {
		size := func(p *Pair) float64 {
			switch {
			case p.Change(n).String() == noise:
				return 0
			case n.Unit() == figure.Share:
				return p.Difference.At(n).Value
			}
			return p.Difference.At(n).Value / p.Before.At(n).Value
		}
		bySize := func(a, b *Pair) int { return cmp.Compare(size(a), size(b)) }
		least, most := slices.MinFunc(pairs, bySize), slices.MaxFunc(pairs, bySize)
		down, up := least.Change(n).String(), most.Change(n).String()
		move := "holds"
		switch falls, rises := size(least) < 0, size(most) > 0; {
		case !figure.Number(size(least) + size(most)).Known():
			continue
		case !falls && !rises && slices.ContainsFunc(pairs, func(p *Pair) bool { return p.unsettled(n) }):
			move = "may move either way"
		case falls && rises:
			move = "moves by " + down + " to " + up
		case falls:
			move = "falls by up to " + strings.TrimPrefix(down, "-")
		case rises:
			move = "rises by up to " + strings.TrimPrefix(up, "+")
		}
		parts = append(parts, n.String()+" "+move)
	}
	return cmp.Or(strings.Join(parts, ", "), "the changes are unknown")
}

// unsettled reports whether a change that may be none may also be large, so that "no change" would mislead.
func (p *Pair) unsettled(n figure.Name) bool {
	const largeShare, largeRatio = 0.002, 0.1
	d, large := p.Difference.At(n), largeShare
	if n.Unit() != figure.Share {
		large = largeRatio * p.Before.At(n).Value
	}
	return d.Holds(0) && max(d.High, -d.Low) > large
}

// Change is the cell for one figure's change, coloured by whether it is for the better.
func (p *Pair) Change(n figure.Name) Cell {
	d := *p.Difference.At(n)
	c := Change(p.Before.At(n).Value, d, n.Unit())
	switch {
	case !d.Known() || c.String() == noise || n == figure.FallbackRate: // falling back is neither good nor bad
		return c
	case (d.Value > 0) == (n == figure.AcceptedRate):
		return c.Toned(figure.Pass)
	}
	return c.Toned(figure.Fail)
}

// figureSheet starts a CSV table with a column for every standard figure, after the leading ones.
func figureSheet(leading ...string) *Table {
	t := &Table{Columns: leading}
	for n := range figure.Names {
		t.Columns = append(t.Columns, n.Key())
	}
	return t
}

// figureRow appends a row to a [figureSheet].
func (t *Table) figureRow(set *figure.Set, leading ...Cell) {
	for n := range figure.Names {
		leading = append(leading, Of(set, n))
	}
	t.Row(leading...)
}
