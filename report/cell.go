package report

import (
	"math"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
)

const (
	minuteLayout = "2006-01-02 15:04"
	// noise stands for a change that its interval cannot tell from none.
	noise = "~"
)

// Cell is text, or a number that knows its unit and perhaps its interval. The zero
// Cell is blank, and NaN shows as "unknown". Its String is fit for a sentence.
type Cell struct {
	kind cellKind
	text string
	// key replaces text in CSV.
	key   string
	value figure.Figure
	unit  figure.Unit
	// base is what a change is relative to.
	base float64
	tone figure.Verdict
	// rough drops the decimals past three digits, as suits a forecast.
	rough bool
	// spelled shows a change as a number even when it may be noise.
	spelled bool
}

type cellKind int

const (
	textCell cellKind = iota
	wholeCell
	numberCell
	figureCell
	changeCell
)

// Text is a cell of text.
func Text(s string) Cell { return Cell{text: s} }

// Label names a standard figure: in words for people, by its key in CSV.
func Label(n figure.Name) Cell { return Cell{text: n.String(), key: n.Key()} }

// Time is an instant, in UTC. The zero time is blank.
func Time(t time.Time) Cell {
	if t.IsZero() {
		return Cell{}
	}
	return Cell{text: t.UTC().Format(minuteLayout), key: t.UTC().Format(time.DateTime)}
}

// Count is a number of things, shown whole: 120,000.
func Count[N ~int | ~int64 | ~float64](n N) Cell {
	return Cell{kind: wholeCell, value: figure.Exact(float64(n))}
}

// Number is a number without a unit: 1.08.
func Number[N ~float64](x N) Cell { return exact(float64(x), figure.Count) }

// Share is a part of 1, shown as a percentage: 99.12%.
func Share[N ~float64](x N) Cell { return exact(float64(x), figure.Share) }

// USD is an amount of money: $12.40, $0.000412.
func USD[N ~float64](x N) Cell { return exact(float64(x), figure.USD) }

// Ms is a time in milliseconds, shown in a unit that suits it: 842 ms, 4.21 s, 12.5 min.
func Ms[N ~float64](x N) Cell { return exact(float64(x), figure.Milliseconds) }

// Duration is [Ms] for a time.Duration.
func Duration(d time.Duration) Cell { return Ms(float64(d) / float64(time.Millisecond)) }

func exact(x float64, unit figure.Unit) Cell {
	return Cell{kind: numberCell, value: figure.Exact(x), unit: unit}
}

// Figure is a number with its interval.
func Figure(f figure.Figure, unit figure.Unit) Cell {
	return Cell{kind: figureCell, value: f, unit: unit}
}

// Change is a difference from base, in the unit of both. It shows as a percentage of
// base, in points for a share, and as "~" when its interval holds zero.
func Change(base float64, difference figure.Figure, unit figure.Unit) Cell {
	return Cell{kind: changeCell, value: difference, unit: unit, base: base}
}

// Toned returns the cell coloured as good, bad or doubtful, where a format has colour.
func (c Cell) Toned(v figure.Verdict) Cell {
	c.tone = v
	return c
}

// Spelled returns a change that shows its number and interval even when that holds zero,
// for where a reader must see how large it could be.
func (c Cell) Spelled() Cell {
	c.spelled = true
	return c
}

// String returns the cell without its interval.
func (c Cell) String() string {
	value, _ := c.parts()
	return value
}

// WithInterval returns the cell followed by its interval, if it has one.
func (c Cell) WithInterval() string {
	value, interval := c.parts()
	return strings.TrimSpace(value + " " + interval)
}

func (c Cell) isNumber() bool { return c.kind != textCell }

// parts returns the value and the interval as people read them.
func (c Cell) parts() (value, interval string) {
	switch {
	case c.kind == textCell:
		return c.text, ""
	case !c.value.Known():
		return "unknown", ""
	case c.kind == wholeCell:
		return figure.Notation{Per: 1}.Bare(c.value.Value), ""
	case c.kind == changeCell:
		return c.changeParts()
	}
	n := figure.NotationOf(c.value.Value, c.unit)
	if c.rough {
		n.Decimals = figure.DecimalsFor(c.value.Value, 3)
	}
	return n.Format(c.value.Value), n.Interval(c.value)
}

func (c Cell) changeParts() (value, interval string) {
	d := c.value
	// size sets the digits, so that noise gets no more of them than its interval. One far end must not round a sure change to 0.
	size := math.Abs(d.Value)
	if reach := max(d.High-d.Value, d.Value-d.Low); c.spelled && figure.Number(reach).Known() && (size == 0 || d.Low < 0 && d.High > 0 || reach < 10*size) {
		size = max(size, reach)
	}
	switch {
	case c.spelled && size == 0:
		return "0", ""
	case !c.spelled && (d.Value == 0 || d.Holds(0)):
		return noise, ""
	}
	var n figure.Notation
	switch {
	case c.unit == figure.Share:
		n = figure.Notation{Per: 0.01, Suffix: " pt", Decimals: min(figure.DecimalsFor(size*100, 2), 4)}
	case c.base > 0:
		n = figure.Notation{Per: c.base / 100, Suffix: "%", Decimals: min(max(figure.DecimalsFor(size/c.base*100, 2), 1), 3)}
		if size >= c.base || d.High-d.Low >= c.base/5 {
			n.Decimals = 0
		}
	default:
		n = figure.NotationOf(size, c.unit)
	}
	if value = n.Format(d.Value); d.Value > 0 && value != n.Format(0) {
		value = "+" + value
	}
	return value, n.Interval(d)
}

// key explains the marks that a document's tables use.
func (d *Document) key() string {
	var intervals, noisy bool
	for _, t := range d.tables {
		for _, row := range t.Rows {
			for _, c := range row {
				value, interval := c.parts()
				intervals = intervals || interval != ""
				noisy = noisy || c.kind == changeCell && value == noise
			}
		}
	}
	var marks []string
	if intervals {
		marks = append(marks, "± and [ ] give 90% intervals.")
	}
	if noisy {
		marks = append(marks, noise+" means no detectable change.")
	}
	return strings.Join(marks, " ")
}

// Plural counts a noun that takes an s: "1 request", "120,000 requests".
func Plural[N ~int | ~int64 | ~float64](n N, noun string) string {
	count := Count(n).String()
	if count != "1" {
		noun += "s"
	}
	return count + " " + noun
}
