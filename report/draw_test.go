package report

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/analysis/figure"
)

func TestTicksAreRound(t *testing.T) {
	for want, ticks := range map[string][]tick{
		"0|5 s|10 s|15 s":                 newScale(Axis{Unit: figure.Milliseconds}, 0, 17000).ticks(),
		"$0.0004|$0.0005|$0.0006|$0.0007": newScale(Axis{Unit: figure.USD}, 0.0004, 0.0007).ticks(),
		"99.4%|99.6%|99.8%|100%":          newScale(Axis{Unit: figure.Share}, 0.993, 1).ticks(),
		"0.01%|0.1%|1%|10%|100%":          newScale(Axis{Unit: figure.Share, Log: true}, 0.0001, 0.9).ticks(),
		"500 ms|1 s|2 s|5 s|10 s":         newScale(Axis{Unit: figure.Milliseconds, Log: true}, 400, 12000).ticks(),
		"Mar 2|06:00|12:00|18:00|Mar 3":   timeTicks(exampleDay),
	} {
		var labels []string
		for _, tick := range ticks {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTailGivesTheShareThatIsAsSlowOrSlower(t *testing.T) {
	histogram := func(yield func(ms, weight float64) bool) {
		_ = yield(100, 5) && yield(200, 85) && yield(300, 9) && yield(400, 1)
	}
	if got, want := Tail("", Line, figure.Rank(histogram)).Points, []Point{{200, 0.95}, {300, 0.1}, {400, 0.01}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFrontierJoinsTheUnbeaten(t *testing.T) {
	got := lowerLeftEdge([]Point{{3, 1}, {1, 5}, {2, 6}, {2, 3}, {4, 1}, {0, math.NaN()}})
	if want := []Point{{1, 5}, {2, 3}, {3, 1}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDegenerateChartsDrawNoNaN(t *testing.T) {
	nan, d := math.NaN(), &Document{}
	for _, log := range []bool{false, true} {
		for _, points := range [][]Point{{{1, 1}}, {{0, 0}}, {{nan, 1}}, {{1, 2}, {1, math.Inf(1)}, {1, 2}}, {{1e-9, 1}, {1e12, 1}}} {
			axis := Axis{Unit: figure.Share, Log: log}
			d.Section("").Add(&Plot{X: axis, Y: axis, Series: []Series{{Points: points}}, Rules: []Rule{{At: nan}, {At: 0}}})
		}
	}
	d.Section("").Add(
		&Bars{Parts: []string{"a"}, Bars: []Bar{{"unknown", []float64{nan}}, {"none", []float64{0}}, {"some", []float64{1}}}},
		&Timeline{Lanes: []Lane{{Spans: []Span{{}}}}},
	)
	if page := render(t, d, FormatHTML); strings.Contains(page, "NaN") || strings.Contains(page, "Inf") {
		t.Error(page)
	}
}

func TestPageSizeDoesNotGrowWithTheLog(t *testing.T) {
	d := exampleDocument("tuned", 300_000)
	table := d.Section("").Table("", "organization", "spend")
	for range 100_000 {
		table.Row(Text("name"), USD(1.0))
	}
	if page := render(t, d, FormatHTML); len(page) > 150_000 || !strings.Contains(page, "99,800 more rows") {
		t.Errorf("the page takes %d bytes", len(page))
	}
}

func TestPageSizeDoesNotGrowWithTheWorkloads(t *testing.T) {
	d := exampleDocument("tuned", 2000)
	d.Sections = slices.Repeat(d.Sections, 1000)
	if page := render(t, d, FormatHTML); len(page) > 1_000_000 || !strings.Contains(page, "more sections") {
		t.Errorf("the page takes %d bytes", len(page))
	}
}
