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
)

// chartView is any chart: a frame around one of Plot, Lanes and Bars.
type chartView struct {
	Title, Caption string
	Legend         []legendEntry
	Plot           *plotView
	Lanes          []laneView
	Times          []tick
	// TimeLabel names the axis under the lanes.
	TimeLabel string
	Bars      []laneView
}

type legendEntry struct{ Name, Class string }

type plotView struct {
	XLabel, YLabel string
	XTicks, YTicks []tick
	XRules, YRules []tick
	Bands, Lines   []shape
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

func (p *Plot) view(colours palette) chartView {
	x, y := p.scales()
	plot := &plotView{XLabel: p.X.Label, YLabel: p.Y.Label, XTicks: uncrowded(x.ticks()), YTicks: y.ticks()}
	if p.X.Clock {
		plot.XLabel = fmt.Sprintf("%s (%s)", cmp.Or(p.X.Label, "time"), x.window().days())
	}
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
	kinds := kindsOf(p.Bands)
	classes, bandColours := p.classes(colours, kinds)
	for i, s := range p.Series {
		if runs := p.place(s.Points, x, y); runs != nil {
			if plot.draw(s.Style, classes[i], runs); s.Name != "" {
				v.Legend = append(v.Legend, legendEntry{s.Name, classes[i]})
			}
		}
	}
	for i, kind := range kinds {
		plot.Bands = append(plot.Bands, shape{"band " + bandColours[i], x.window().boxes(p.Bands, kind)})
		v.Legend = append(v.Legend, legendEntry{kind, plot.Bands[i].Class})
	}
	return v
}

// classes returns the style sheet's classes for each series, and a colour for each kind of band.
func (p *Plot) classes(colours palette, kinds []string) (series, bands []string) {
	var names []string
	for _, s := range p.Series {
		if s.Style == Line {
			names = append(names, s.Name)
		}
	}
	var lines []string
	if len(names) == 1 && meaningOf(names[0]) == "" {
		names, lines = nil, []string{proposed}
	}
	lines = append(lines, colours.colours(append(names, kinds...))...)
	for _, s := range p.Series {
		class := [...]string{Line: "line ", BaseLine: "line base", Dots: "dots", Marker: "marker", BaseMarker: "marker base"}[s.Style]
		if s.Style == Line {
			class, lines = class+lines[0], lines[1:]
		}
		series = append(series, class)
	}
	return series, lines
}

// place returns the unbroken runs of points that have a place on the plot, in percent.
func (p *Plot) place(points []Point, x, y scale) (runs [][]Point) {
	for i, at := range points {
		if !p.holds(at) {
			continue
		}
		if i == 0 || !p.holds(points[i-1]) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], Point{x.at(at.X), y.at(at.Y)})
	}
	return runs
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

func (v *plotView) draw(style Style, class string, runs [][]Point) {
	if style == Line || style == BaseLine {
		v.Lines = append(v.Lines, shape{class, polyline(runs)})
		return
	}
	radius := [...]float64{Dots: 2, Marker: 5, BaseMarker: 6}[style]
	taken := map[Point]bool{}
	for _, at := range slices.Concat(runs...) {
		if spot := (Point{math.Floor(at.X / dotGrain), math.Floor(at.Y / dotGrain / 2)}); !taken[spot] {
			taken[spot] = true
			v.Dots = append(v.Dots, dotView{class, at.X, at.Y, radius})
		}
	}
}

func polyline(runs [][]Point) string {
	var path strings.Builder
	var last Point
	for i, run := range runs {
		// A gap too small to see is bridged.
		if i == 0 || math.Abs(run[0].X-last.X) >= grain {
			last = run[0]
			fmt.Fprintf(&path, "M%g %gh0", last.X, last.Y)
		}
		for j, at := range run {
			if i == len(runs)-1 && j == len(run)-1 || math.Hypot(at.X-last.X, at.Y-last.Y) >= grain {
				fmt.Fprintf(&path, "L%g %g", at.X, at.Y)
				last = at
			}
		}
	}
	return path.String()
}

// box is the path of a full-height rectangle.
func box(from, to float64) string { return fmt.Sprintf("M%.1f 0H%.1fV100H%.1fz", from, to, from) }

func (t *Timeline) view(colours palette) chartView {
	v := chartView{Title: t.Title, Caption: t.Caption + omitted(len(t.Lanes)), Times: uncrowded(timeTicks(t.Window)), TimeLabel: "time (" + t.Window.days() + ")"}
	lanes := t.Lanes[:min(len(t.Lanes), maxLanes)]
	var spans []Span
	for _, lane := range lanes {
		spans = append(spans, lane.Spans...)
	}
	kinds := kindsOf(spans)
	for i, colour := range colours.colours(kinds) {
		v.Legend = append(v.Legend, legendEntry{kinds[i], colour})
	}
	for _, lane := range lanes {
		drawn := laneView{Name: lane.Name}
		for _, kind := range v.Legend {
			if path := t.Window.boxes(lane.Spans, kind.Name); path != "" {
				drawn.Shapes = append(drawn.Shapes, shape{kind.Class, path})
			}
		}
		v.Lanes = append(v.Lanes, drawn)
	}
	return v
}

func kindsOf(spans []Span) (kinds []string) {
	for _, s := range spans {
		if !slices.Contains(kinds, s.Kind) {
			kinds = append(kinds, s.Kind)
		}
	}
	return kinds
}

// boxes draws the spans of one kind at least grain wide, and joins those that then touch.
func (w Window) boxes(spans []Span, kind string) string {
	spans = slices.DeleteFunc(slices.Clone(spans), func(s Span) bool { return s.Kind != kind })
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

func (b *Bars) view(colours palette) chartView {
	bars := slices.DeleteFunc(slices.Clone(b.Bars), func(bar Bar) bool { return !figure.Number(bar.total()).Known() })
	v := chartView{Title: b.Title, Caption: b.Caption + omitted(len(bars))}
	longest := slices.MaxFunc(bars, func(a, b Bar) int { return cmp.Compare(a.total(), b.total()) }).total()
	classes, used := colours.colours(b.Parts), make([]bool, len(b.Parts))
	for _, bar := range bars[:min(len(bars), maxLanes)] {
		drawn, from := laneView{Name: bar.Name, Total: exact(bar.total(), b.Unit).String()}, 0.0
		for i, value := range bar.Values {
			if value > 0 {
				drawn.Shapes = append(drawn.Shapes, shape{classes[i], box(from/longest*100, (from+value)/longest*100)})
				from, used[i] = from+value, true
			}
		}
		v.Bars = append(v.Bars, drawn)
	}
	for i, name := range b.Parts {
		if used[i] {
			v.Legend = append(v.Legend, legendEntry{name, classes[i]})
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
