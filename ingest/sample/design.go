package sample

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
)

const (
	// SlowLevel is the quantile of a workload's good calls past which one is slow.
	SlowLevel = 0.99
	// StretchShare is the part of the rows that a replay's stretches get.
	StretchShare = 0.3
	// MostGroups is how many workloads get rates and exact totals of their own. Smaller ones share theirs.
	MostGroups = 200
)

// Class sorts requests by how much a sample needs them. A request has the highest class of its rows, or is Failed.
type Class int

// The classes.
const (
	Plain Class = iota
	Slow
	Troubled
	InStretch
	Failed // troubled, with no row that looks accepted
	classes
)

// Thinned lists the classes that may be read in part.
var Thinned = []Class{Plain, Slow, Troubled, Failed}

// Cell is some like requests.
type Cell struct {
	// Group is a hash of the workload.
	Group uint32
	Class Class
	// Inside is false for those that began just outside the time asked for.
	Inside bool
}

// Totals adds up some units: the rows that a server takes for one request.
type Totals struct {
	Units, Rows float64
	// Requests and Amount count a row that was itself sampled as the many that it stands for. Amount is cost, or else tokens.
	Requests, Amount float64
	// Calls counts the rows that are model calls, and Good those of them that look accepted.
	Calls, Good float64
}

// Plus returns the sum of the two.
func (t Totals) Plus(u Totals) Totals {
	return Totals{t.Units + u.Units, t.Rows + u.Rows, t.Requests + u.Requests, t.Amount + u.Amount, t.Calls + u.Calls, t.Good + u.Good}
}

// Rates are the shares of units to read, by class and group.
type Rates struct {
	ByGroup [classes]map[uint32]float64
	// Rest is for the groups that ByGroup lacks.
	Rest [classes]float64
}

// stratum is the units that are read at one rate. rest is set for the groups that share theirs.
type stratum struct {
	group uint32
	rest  bool
	class Class
}

// Design is a stratified sample of whole requests.
type Design struct {
	Rates Rates

	own    map[uint32]bool
	strata map[stratum]*part
}

// part is one stratum. Its units outside and inside the time asked for are weighted apart.
type part struct {
	rate   float64
	totals [2]Totals
	picked [2][]picked
}

func (p *part) all() Totals { return p.totals[0].Plus(p.totals[1]) }

// NewDesign shares out so many rows among the cells. Troubled requests are all read if they fit in most of the rows,
// and otherwise failed ones are if those do. A unit that stands for others takes a row more, for its weight.
func NewDesign(cells map[Cell]Totals, rows int64) *Design {
	d := &Design{own: largestGroups(cells, rows), strata: map[stratum]*part{}}
	var ofClass [classes]float64
	// The order is fixed, so that the sums come out the same each time.
	for _, cell := range slices.SortedFunc(maps.Keys(cells), func(a, b Cell) int { return cmp.Compare(a.Group, b.Group) }) {
		s := d.stratumOf(cell)
		if d.strata[s] == nil {
			d.strata[s] = &part{}
		}
		totals := &d.strata[s].totals[side(cell.Inside)]
		*totals = totals.Plus(cells[cell])
		ofClass[cell.Class] += cells[cell].Rows
	}
	const slack, troubledShare, failedShare = 0.98, 0.85, 0.4
	left := slack*float64(rows) - ofClass[InStretch]
	var whole [classes]bool
	whole[InStretch], whole[Troubled] = true, ofClass[Failed]+ofClass[Troubled] <= troubledShare*left
	whole[Failed] = whole[Troubled] || ofClass[Failed] <= failedShare*left
	// The largest scale that the rows pay for, to a thousandth.
	scaleAt := func(step int) float64 { return math.Exp(float64(step) / 1000) }
	d.setRates(whole, scaleAt(sort.Search(30_000, func(step int) bool { return d.setRates(whole, scaleAt(step+1)) > slack*float64(rows) })))
	for s, p := range d.strata {
		if s.rest {
			d.Rates.Rest[s.class] = p.rate
		} else {
			d.Rates.ByGroup[s.class][s.group] = p.rate
		}
	}
	return d
}

// fewestUnits of a stratum are read, so that none is left without a request to stand for it.
const fewestUnits = 50

// largestGroups returns those that get strata of their own.
func largestGroups(cells map[Cell]Totals, rows int64) map[uint32]bool {
	size := map[uint32]float64{}
	for cell, totals := range cells {
		size[cell.Group] += totals.Rows
	}
	groups := slices.SortedFunc(maps.Keys(size), func(a, b uint32) int { return cmp.Or(cmp.Compare(size[b], size[a]), cmp.Compare(a, b)) })
	const rowsForOne = 40 * fewestUnits
	own := map[uint32]bool{}
	for _, g := range groups[:max(min(len(groups), MostGroups, int(rows/rowsForOne)), 0)] {
		own[g] = true
	}
	return own
}

func (d *Design) stratumOf(c Cell) stratum {
	if d.own[c.Group] {
		return stratum{group: c.Group, class: c.Class}
	}
	return stratum{rest: true, class: c.Class}
}

func side(inside bool) int {
	if inside {
		return 1
	}
	return 0
}

// worth makes up for the rarer classes' being small: they decide the tail and the failures.
var worth = [classes]float64{Plain: 1, Slow: 4, Troubled: 6, Failed: 8}

// setRates gives each stratum rows by the square root of its size, and returns the rows that this takes in all.
func (d *Design) setRates(whole [classes]bool, scale float64) (rows float64) {
	for class := range d.Rates.ByGroup {
		d.Rates.ByGroup[class], d.Rates.Rest[class] = map[uint32]float64{}, 1
	}
	for s, p := range d.strata {
		all := p.all()
		inPart := all.Rows + all.Units
		p.rate = max(scale*worth[s.class]*math.Sqrt(all.Rows)/inPart, fewestUnits/all.Units)
		if whole[s.class] || p.rate*inPart >= all.Rows {
			p.rate, inPart = 1, all.Rows
		}
		rows += math.Ceil(p.rate * inPart)
	}
	return rows
}

// Rows returns how many rows the chosen units have, once those that stand for others have been added.
func (d *Design) Rows() (rows int64) {
	for _, p := range d.strata {
		if p.rate == 1 {
			rows += int64(p.all().Rows)
		}
		for _, picked := range p.picked {
			for i := range picked {
				rows += int64(picked[i].Rows)
			}
		}
	}
	return rows
}

// Describe fills in what the server counted in the time asked for. The costs are still amounts in the table's own unit.
func (d *Design) Describe(drawn *Drawn) {
	drawn.AllTroubled = true
	amounts := map[uint32]float64{}
	for _, s := range slices.SortedFunc(maps.Keys(d.strata), func(a, b stratum) int {
		return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.group, b.group), cmp.Compare(side(a.rest), side(b.rest)))
	}) {
		p := d.strata[s]
		drawn.Totals = drawn.Totals.Plus(p.totals[side(true)])
		if !s.rest {
			amounts[s.group] += p.totals[side(true)].Amount
		}
		drawn.AllTroubled = drawn.AllTroubled && (p.rate == 1 || s.class != Troubled && s.class != Failed)
	}
	drawn.Rows, drawn.Costs = int64(drawn.Totals.Rows), append(slices.Sorted(maps.Values(amounts)), drawn.Totals.Amount)
}
