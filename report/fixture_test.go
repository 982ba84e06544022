package report

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
)

var exampleDay = Window{time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC), time.Date(2026, 3, 3, 0, 0, 0, 0, time.UTC)}

// exampleDocument uses every kind of block, and puts name wherever a user's text can go.
// Its charts have the given number of points.
func exampleDocument(name string, points int) *Document {
	around := func(x, half float64) figure.Figure { return figure.Figure{Value: x, Low: x - half, High: x + half} }
	unknown := figure.NewSet(func(figure.Name) figure.Figure { return figure.Unknown() })
	p := Pair{BeforeName: "current", AfterName: name, Before: unknown, After: unknown, Difference: unknown}
	p.Before.AcceptedP99, p.After.AcceptedP99, p.Difference.AcceptedP99 = figure.Exact(8400), around(4210, 120), around(-4190, 120)
	p.Before.AcceptedRate, p.After.AcceptedRate, p.Difference.AcceptedRate = figure.Exact(0.9912), around(0.9913, 0.0004), around(0.0001, 0.0004)
	p.Before.CostPerAccepted, p.Difference.CostPerAccepted = figure.Exact(0.000412), around(0.000021, 0.000004)
	p.After.CostPerAccepted = figure.Figure{Value: 0.000433, Low: 0.000429, High: 0.000471}

	d := &Document{
		Command: "compare", Verdict: figure.Fail, Headline: name + " halves p99 but costs 5.1% more for each accepted answer, which is over the limit.",
		Details: []string{"chat: " + name + " is dearer.", "search: no change."},
		Scope:   "120,000 requests of " + name, Window: exampleDay, PolicyHash: "0123456789ab", Warnings: []string{name + " has no price"},
		Next: "hindcast simulate", Result: struct {
			Name string        `json:"name"`
			P99  figure.Figure `json:"p99"`
			Cost figure.Figure `json:"cost"`
		}{name, p.After.AcceptedP99, figure.Unknown()},
	}
	s := d.Section(name)
	s.Add(p.Tiles(), p.Table(), Note("97% of the attempts on "+name+" were replayed."), Caveat(name+" was not seen under load."))
	s.Add(exampleCharts(name, points)...)
	s = d.Section("Changes to " + name)
	s.Folded = true
	s.Say("One step of %s changes.", name)
	s.Add(List{name + ": timeout 30s → 4.5s"}, Code("route: "+name+"\ntimeout: 4.5s"))
	t := s.Table("Routes like "+name, "route", "attempts", "since", "state")
	t.Row(Text(name), Count(120345), Time(exampleDay.From), Text("over").Toned(figure.Fail))
	t.Row(Text("backup"), Count(7))
	d.Section("Nothing to show").Add(List{}, &Table{}, &Plot{})
	return d
}

func exampleCharts(name string, points int) []Block {
	latencies := func(spread float64) func(func(float64, float64) bool) {
		return func(yield func(float64, float64) bool) {
			for i := range points {
				z := 8*float64(i)/float64(points) - 4
				if !yield(1500*math.Exp(spread*z), math.Exp(-z*z/2)) {
					return
				}
			}
		}
	}
	var tried, curve []Point
	var spans []Span
	for i := range points {
		x := float64(i) / float64(points)
		tried = append(tried, Point{0.0004 + x*0.0002, 4000 + 3000*math.Pow(1-x, 4) + 3000*math.Abs(math.Sin(float64(i)))})
		at := exampleDay.From.Add(time.Duration(x * x * float64(24*time.Hour)))
		spans = append(spans, Span{at, at.Add(time.Second), name})
	}
	for _, timeout := range []float64{2000, 3000, 4500, 10000, 30000} {
		curve = append(curve, Point{timeout, 4210 + 2000*math.Abs(math.Log(timeout/4500))})
	}
	noon := exampleDay.From.Add(12 * time.Hour)
	return []Block{
		Tails("Latency of "+name, 30*time.Second, Tail("current", BaseLine, figure.Rank(latencies(0.75))), Tail(name, Line, figure.Rank(latencies(0.45)))),
		Frontier(name, Axis{Label: name, Unit: figure.USD}, tried, Point{0.000412, 8400}, Point{0.000433, 4210}),
		Sensitivity(Axis{Label: name, Unit: figure.Milliseconds, Log: true}, Axis{Label: name, Unit: figure.Milliseconds}, curve, 30000, 4500),
		&Timeline{Title: name, Caption: name, Window: exampleDay, Lanes: []Lane{{name, spans}, {"backup", []Span{{noon, noon.Add(time.Hour), "breaker open"}}}}},
		&Bars{Title: name, Caption: name, Unit: figure.USD, Parts: []string{name, "retry", "abandoned"}, Bars: []Bar{{name, []float64{40, 2, 7}}, {"after", []float64{41, 1, 10}}}},
	}
}

func render(t *testing.T, d *Document, format Format) string {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, d, format); err != nil {
		t.Fatal(err)
	}
	return out.String()
}
