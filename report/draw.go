package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
)

// Charts are laid out in percentages, so that they stretch to any width while their
// text keeps its size. What falls on the same spot is drawn once: the size of a chart
// depends on the screen, not on the log.
const (
	// grain is the least distance between two points of a line, and the least width of a span.
	grain = 0.4
	// dotGrain is the least distance between two dots.
	dotGrain = 1.5
	// maxLanes bounds the lanes of a timeline and the bars of a chart.
	maxLanes = 24
	// colours is the number of c0, c1, ... in the style sheet.
	colours = 8
)

// chartView is any chart: a frame around one of Plot, Lanes and Bars.
type chartView struct {
	Title, Caption string
	Legend         []legendEntry
	Plot           *plotView
	Lanes          []laneView
	Times          []tick
	Bars           []laneView
}

type legendEntry struct{ Name, Class string }

type plotView struct {
	XLabel, YLabel string
	XTicks, YTicks []tick
	XRules, YRules []tick
	Lines          []shape
	Dots           []dotView
}

// shape is an SVG path in a box of 100 by 100.
type shape struct{ Class, Path string }

type dotView struct {
	Class        string
	X, Y, Radius float64
}

type laneView struct {
	Name, Total string
	Shapes      []shape
}

func colour(i int) string { return fmt.Sprintf("c%d", i%colours) }

func (p *Plot) view() chartView {
	x, y := p.scales()
	plot := &plotView{XLabel: p.X.Label, YLabel: p.Y.Label, XTicks: uncrowded(x.ticks()), YTicks: y.ticks()}
	// SVG counts from the top.
	y.low, y.high = y.high, y.low
	for i := range plot.YTicks {
		plot.YTicks[i].At = percent(100-plot.YTicks[i].At, 100)
	}
	for _, r := range p.rules() {
		if r.Horizontal {
			plot.YRules = append(plot.YRules, tick{y.at(r.At), r.Label})
		} else {
			plot.XRules = append(plot.XRules, tick{x.at(r.At), r.Label})
		}
	}
	v := chartView{Title: p.Title, Caption: p.Caption, Plot: plot}
	lines := 0
	for _, s := range p.Series {
		var placed []Point
		for _, at := range s.Points {
			if p.holds(at) {
				placed = append(placed, Point{x.at(at.X), y.at(at.Y)})
			}
		}
		class := [...]string{Line: "line " + colour(lines), BaseLine: "line base", Dots: "dots", Marker: "marker", BaseMarker: "marker base"}[s.Style]
		if s.Style == Line {
			lines++
		}
		if len(placed) > 0 {
			plot.draw(s.Style, class, placed)
			if s.Name != "" {
				v.Legend = append(v.Legend, legendEntry{s.Name, class})
			}
		}
	}
	return v
}

// rules returns those that have a place on their axis.
func (p *Plot) rules() []Rule {
	return slices.DeleteFunc(slices.Clone(p.Rules), func(r Rule) bool {
		return !figure.Number(r.At).Known() || r.At <= 0 && (r.Horizontal && p.Y.Log || !r.Horizontal && p.X.Log)
	})
}

func (p *Plot) scales() (x, y scale) {
	var xs, ys []float64
	for _, s := range p.Series {
		for _, at := range s.Points {
			if p.holds(at) {
				xs, ys = append(xs, at.X), append(ys, at.Y)
			}
		}
	}
	for _, r := range p.rules() {
		if r.Horizontal {
			ys = append(ys, r.At)
		} else {
			xs = append(xs, r.At)
		}
	}
	return newScale(p.X, slices.Min(xs), slices.Max(xs)), newScale(p.Y, slices.Min(ys), slices.Max(ys))
}

func (v *plotView) draw(style Style, class string, points []Point) {
	if style == Line || style == BaseLine {
		v.Lines = append(v.Lines, shape{class, polyline(points)})
		return
	}
	radius := [...]float64{Dots: 2, Marker: 5, BaseMarker: 6}[style]
	taken := map[Point]bool{}
	for _, at := range points {
		if spot := (Point{math.Floor(at.X / dotGrain), math.Floor(at.Y / dotGrain / 2)}); !taken[spot] {
			taken[spot] = true
			v.Dots = append(v.Dots, dotView{class, at.X, at.Y, radius})
		}
	}
}

func polyline(points []Point) string {
	var path strings.Builder
	last := points[0]
	fmt.Fprintf(&path, "M%g %g", last.X, last.Y)
	for i, at := range points {
		if i == len(points)-1 || math.Hypot(at.X-last.X, at.Y-last.Y) >= grain {
			fmt.Fprintf(&path, "L%g %g", at.X, at.Y)
			last = at
		}
	}
	return path.String()
}

// box is the path of a full-height rectangle.
func box(from, to float64) string { return fmt.Sprintf("M%.1f 0H%.1fV100H%.1fz", from, to, from) }

func (t *Timeline) view() chartView {
	v := chartView{Title: t.Title, Caption: t.Caption + omitted(len(t.Lanes)), Times: timeTicks(t.Window)}
	var kinds []string
	for _, lane := range t.Lanes[:min(len(t.Lanes), maxLanes)] {
		byKind := map[string][]Span{}
		for _, s := range lane.Spans {
			if byKind[s.Kind] = append(byKind[s.Kind], s); !slices.Contains(kinds, s.Kind) {
				kinds = append(kinds, s.Kind)
			}
		}
		drawn := laneView{Name: lane.Name}
		for i, kind := range kinds {
			if spans := byKind[kind]; spans != nil {
				drawn.Shapes = append(drawn.Shapes, shape{spanColour(i), t.Window.boxes(spans)})
			}
		}
		v.Lanes = append(v.Lanes, drawn)
	}
	for i, kind := range kinds {
		v.Legend = append(v.Legend, legendEntry{kind, spanColour(i)})
	}
	return v
}

// spanColour starts with the warm colours, since a timeline shows trouble.
func spanColour(i int) string { return colour([colours]int{4, 1, 3, 0, 2, 7, 6, 5}[i%colours]) }

// boxes draws spans at least grain wide, and joins those that then touch.
func (w Window) boxes(spans []Span) string {
	slices.SortFunc(spans, func(a, b Span) int { return a.From.Compare(b.From) })
	var path strings.Builder
	for i := 0; i < len(spans); {
		from := min(w.at(spans[i].From), 100-grain)
		to := max(from+grain, w.at(spans[i].To))
		for i++; i < len(spans) && w.at(spans[i].From) <= to; i++ {
			to = max(to, w.at(spans[i].To))
		}
		path.WriteString(box(from, to))
	}
	return path.String()
}

func (b *Bars) view() chartView {
	bars := slices.DeleteFunc(slices.Clone(b.Bars), func(bar Bar) bool { return !figure.Number(bar.total()).Known() })
	v := chartView{Title: b.Title, Caption: b.Caption + omitted(len(bars))}
	longest := slices.MaxFunc(bars, func(a, b Bar) int { return cmp.Compare(a.total(), b.total()) }).total()
	used := make([]bool, len(b.Parts))
	for _, bar := range bars[:min(len(bars), maxLanes)] {
		drawn, from := laneView{Name: bar.Name, Total: exact(bar.total(), b.Unit).String()}, 0.0
		for i, value := range bar.Values {
			if value > 0 {
				drawn.Shapes = append(drawn.Shapes, shape{colour(i), box(from/longest*100, (from+value)/longest*100)})
				from, used[i] = from+value, true
			}
		}
		v.Bars = append(v.Bars, drawn)
	}
	for i, name := range b.Parts {
		if used[i] {
			v.Legend = append(v.Legend, legendEntry{name, colour(i)})
		}
	}
	return v
}

func omitted(lanes int) string {
	if lanes <= maxLanes {
		return ""
	}
	return fmt.Sprintf(" The first %d of %s are drawn.", maxLanes, Plural(lanes, "row"))
}
