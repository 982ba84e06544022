package report

import (
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
)

// Plot is a chart of lines and dots over two axes. A line breaks at a point that is
// unknown, and long series are thinned when drawn.
type Plot struct {
	Title, Caption string
	X, Y           Axis
	Series         []Series
	// Rules mark values such as a deadline or a limit.
	Rules []Rule
	// Bands shade periods, where X is a clock.
	Bands []Span
}

// Axis says what a plot's coordinate measures.
type Axis struct {
	Label string
	Unit  figure.Unit
	Log   bool
	// Clock makes it a time of day, in UTC. Its values come from [Clock].
	Clock bool
}

// Clock places a time on an axis.
func Clock(t time.Time) float64 { return float64(t.UnixMilli()) }

// Series is a named set of points.
type Series struct {
	Name   string
	Style  Style
	Points []Point
}

// Point is a place on a plot.
type Point struct{ X, Y float64 }

// Style is how a series is drawn.
type Style int

// The styles. What is current is grey and what is proposed has colour, in every chart.
const (
	// Line is a line in colour.
	Line Style = iota
	// BaseLine is a dashed grey line.
	BaseLine
	// Dots are small and faint.
	Dots
	// Marker is a large dot in colour.
	Marker
	// BaseMarker is a large grey ring.
	BaseMarker
)

// Rule is a labelled line across a plot, at X unless it is Horizontal.
type Rule struct {
	Label      string
	At         float64
	Horizontal bool
}

// Tails plots the share of answers that are slower than each latency, on log scales.
// Make its curves with [Tail]. A deadline of 0 is not drawn.
func Tails(title string, deadline time.Duration, curves ...Series) *Plot {
	p := &Plot{
		Title: title, Series: curves,
		Caption: "Each curve crosses 1% at its p99. Lower and further left is faster.",
		X:       Axis{Label: "latency", Unit: figure.Milliseconds, Log: true},
		Y:       Axis{Label: "answers slower than this", Unit: figure.Share, Log: true},
	}
	if deadline > 0 {
		p.Rules = []Rule{{Label: "deadline", At: float64(deadline) / float64(time.Millisecond)}}
	}
	return p
}

// Tail makes a curve for [Tails] from latencies in milliseconds.
// It runs from the fastest tenth to the slowest ten-thousandth.
func Tail(name string, style Style, latencies figure.Ranking) Series {
	const first, last = 0.9, 1e-4
	total := latencies.Weight()
	s, left := Series{Name: name, Style: style}, total
	for ms, weight := range latencies.All() {
		if left/total < last {
			break
		}
		if (left-weight)/total <= first {
			s.Points = append(s.Points, Point{ms, left / total})
		}
		left -= weight
	}
	return s
}

// Frontier plots the policies that were tried, with cost as X and accepted p99 as Y, and a
// line through those that none beats on both. Pass only those that keep the accepted rate.
func Frontier(title string, cost Axis, tried []Point, current, chosen Point) *Plot {
	// A few wild tries would squeeze the rest into a corner.
	tried = slices.DeleteFunc(slices.Clone(tried), func(p Point) bool {
		return p.X > 2*max(current.X, chosen.X) || p.Y > 1.5*max(current.Y, chosen.Y)
	})
	return &Plot{
		Title: title, X: cost, Y: Axis{Label: figure.AcceptedP99.String(), Unit: figure.Milliseconds},
		Caption: "Each dot is a policy that was tried. None beats those on the line in both cost and p99.",
		Series: []Series{
			{"tried", Dots, tried}, {"frontier", Line, lowerLeftEdge(tried)},
			{"current", BaseMarker, []Point{current}}, {"recommended", Marker, []Point{chosen}},
		},
	}
}

func lowerLeftEdge(points []Point) (edge []Point) {
	least := math.Inf(1)
	for _, p := range slices.SortedFunc(slices.Values(points), byXThenY) {
		if p.known() && p.Y < least {
			edge, least = append(edge, p), p.Y
		}
	}
	return edge
}

// Sensitivity plots a figure against one setting while the others stay as recommended.
// Current and chosen are values of the setting; one that is not on the curve is not marked.
func Sensitivity(setting, result Axis, curve []Point, current, chosen float64) *Plot {
	curve = slices.SortedFunc(slices.Values(curve), byXThenY)
	at := func(x float64) []Point {
		return slices.DeleteFunc(slices.Clone(curve), func(p Point) bool { return p.X != x })
	}
	return &Plot{
		Title: setting.Label, X: Axis{Label: "value of this setting", Unit: setting.Unit, Log: setting.Log}, Y: result,
		Caption: "Only this setting moves. Where the line is flat, its exact value matters little.",
		Series:  []Series{{"", Line, curve}, {"current", BaseMarker, at(current)}, {"recommended", Marker, at(chosen)}},
	}
}

func byXThenY(a, b Point) int { return slices.Compare([]float64{a.X, a.Y}, []float64{b.X, b.Y}) }

func (p Point) known() bool { return figure.Number(p.X).Known() && figure.Number(p.Y).Known() }

// Bars is a chart of stacked horizontal bars, such as where the money goes.
type Bars struct {
	Title, Caption string
	Unit           figure.Unit
	// Parts names the pieces of each bar.
	Parts []string
	Bars  []Bar
}

// Bar has a value for each of its chart's parts. One with an unknown part is left out.
type Bar struct {
	Name   string
	Values []float64
}

// Timeline is a chart of what happened when, such as incidents and open breakers.
type Timeline struct {
	Title, Caption string
	Window         Window
	Lanes          []Lane
}

// Lane is one row of a timeline. Spans too close to tell apart are drawn as one.
type Lane struct {
	Name  string
	Spans []Span
}

// Span is a period on a timeline. Spans of one Kind share a colour and a place in the legend; see [meanings].
type Span struct {
	From, To time.Time
	Kind     string
}

func (p *Plot) empty() bool {
	return p == nil || !slices.ContainsFunc(p.Series, func(s Series) bool { return slices.ContainsFunc(s.Points, p.holds) })
}

// holds reports whether a point has a place on the plot's axes.
func (p *Plot) holds(at Point) bool {
	return at.known() && (!p.X.Log || at.X > 0) && (!p.Y.Log || at.Y > 0)
}

func (b *Bars) empty() bool {
	return b == nil || !slices.ContainsFunc(b.Bars, func(bar Bar) bool { return bar.total() > 0 })
}

func (b Bar) total() (sum float64) {
	for _, value := range b.Values {
		sum += value
	}
	return sum
}

func (t *Timeline) empty() bool {
	return t == nil || !t.Window.To.After(t.Window.From) || !slices.ContainsFunc(t.Lanes, func(l Lane) bool { return len(l.Spans) > 0 })
}
