package drift

import (
	"iter"
	"maps"
	"slices"
	"sort"
	"time"
)

// series is one measure of one route.
type series struct {
	scale
	// points are in order of time.
	points []point
	// fairAt returns the points without what a change on the caller's side at that time would add to the measure.
	fairAt func(split slot) []point
	// unsized is set when most calls lack token counts.
	unsized bool
}

// scale is how a measure's values are judged.
type scale struct {
	// least is the smallest ratio worth naming, and leastStep the smallest difference.
	least, leastStep float64
	// daySpread is how much days are assumed to differ, as a logarithm, until the route's own show it.
	daySpread float64
	// ratio returns the logarithm of now / usual, and its variance.
	ratio func(now, usual mean) (log, variance float64)
	// value turns a mean of the points' raw values into the measure's unit.
	value func(raw float64) float64
	// standsOut reports whether some calls are so much worse than a level that they met an incident.
	standsOut func(t tally, level float64) bool
}

// point is some like calls in one slot.
type point struct {
	at slot
	// cell is shared by the calls that may be compared, whatever their time.
	cell int
	tally
}

// tally adds up weighted values.
type tally struct {
	// logged counts the calls without weights.
	weight, logged float64
	// sum is of what is compared, variance is the sum's, and raw is the sum of what is shown.
	sum, variance, raw float64
	// unseen is the weight that a sample may by chance have missed in any short time.
	unseen float64
}

func (t *tally) add(u tally, sign float64) {
	t.weight, t.logged, t.sum, t.variance, t.raw = t.weight+sign*u.weight, t.logged+sign*u.logged, t.sum+sign*u.sum, t.variance+sign*u.variance, t.raw+sign*u.raw
	t.unseen = max(t.unseen, u.unseen)
}

func (t tally) mean() float64 { return t.sum / t.weight }

// cut returns the points before a time, and the rest.
func cut(points []point, at slot) (before, after []point) {
	i := sort.Search(len(points), func(i int) bool { return points[i].at >= at })
	return points[:i], points[i:]
}

// runs yields the points of each period of a length, such as each hour.
func runs(points []point, length slot) iter.Seq[[]point] {
	return func(yield func([]point) bool) {
		for rest := points; len(rest) > 0; {
			var run []point
			if run, rest = cut(rest, rest[0].at-rest[0].at%length+length); !yield(run) {
				return
			}
		}
	}
}

func total(points []point) (t tally) {
	for _, p := range points {
		t.add(p.tally, 1)
	}
	return t
}

// Calls are alike in time if they fall in the same block of the day, and both or neither at a weekend.
const (
	blockLength  = 4 * slotsPerHour
	blocksPerDay = int(slotsPerDay / blockLength)
)

func (s slot) weekend() bool { return (s/slotsPerDay+slot(time.Thursday)+1)%7 < 2 }

// calendar says whether weekends are told from other days. They are not where the past has none to compare with.
type calendar struct{ weekends bool }

// calendarOf tells weekends apart if the points span about so many days of one.
func calendarOf(before []point, days slot) calendar {
	if len(before) == 0 {
		return calendar{}
	}
	var length slot
	for at := before[0].at; at <= before[len(before)-1].at; at++ {
		if at.weekend() {
			length++
		}
	}
	return calendar{length > days*slotsPerDay-blockLength}
}

func (c calendar) sortOfDay(at slot) int {
	if c.weekends && at.weekend() {
		return 1
	}
	return 0
}

// cellOf is shared by the calls that are alike, in time too.
func (c calendar) cellOf(p *point) int {
	return (2*p.cell+c.sortOfDay(p.at))*blocksPerDay + int(p.at%slotsPerDay/blockLength)
}

// cells holds a tally for each cell.
type cells map[int]*tally

func (c calendar) cells(points []point) cells {
	all := cells{}
	for i := range points {
		all.at(c.cellOf(&points[i])).add(points[i].tally, 1)
	}
	return all
}

func (c cells) at(cell int) *tally {
	if c[cell] == nil {
		c[cell] = &tally{}
	}
	return c[cell]
}

// mean is a weighted mean with its variance. each is the part of its weight that a logged call typically has.
type mean struct{ value, variance, each float64 }

func (m *mean) add(t tally, weight float64) {
	m.value += weight * t.mean()
	m.variance += weight * weight * max(t.variance, 0) / (t.weight * t.weight)
	m.each += weight * weight / t.logged
}

// contrast is two periods' means over the cells that both have, with the same weight for each cell in both.
type contrast struct {
	now, usual mean
	// matched adds up the later period's calls in those cells.
	matched tally
	// evidence is about the number of logged calls in the smaller period that have a like in the other.
	evidence float64
}

// contrastOf weighs the cells as Mantel and Haenszel do. With within set, now is a part of usual, and is compared with the rest.
func contrastOf(now, usual cells, within bool) (c contrast) {
	var weight float64
	for _, cell := range slices.Sorted(maps.Keys(now)) { // sums in a fixed order give the same bytes each time
		if usual[cell] == nil {
			continue
		}
		a, b := *now[cell], *usual[cell]
		if within {
			b.add(a, -1)
		}
		w := pairWeight(a, b)
		if w == 0 {
			continue
		}
		c.now.add(a, w)
		c.usual.add(b, w)
		c.matched.add(a, 1)
		weight, c.evidence = weight+w, c.evidence+a.logged*b.logged/(a.logged+b.logged)
	}
	for _, m := range []*mean{&c.now, &c.usual} {
		*m = mean{m.value / weight, m.variance / (weight * weight), m.each / (weight * weight)}
	}
	return c
}

func pairWeight(a, b tally) float64 {
	if a.logged == 0 || b.logged == 0 {
		return 0
	}
	return a.weight * b.weight / (a.weight + b.weight)
}
