package report

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

func TestAWordKeepsItsColourWhateverStandsBesideIt(t *testing.T) {
	alone, among := palette{}.colours([]string{"outage"}), palette{}.colours([]string{"main", "hang", "outage"})
	if alone[0] != among[2] || among[1] == among[2] {
		t.Errorf("got %v and %v", alone, among)
	}
	page := palette{}
	first, second := page.colours([]string{"eu", "us"}), page.colours([]string{"asia", "us", "timeout", "hang"})
	if first[1] != second[1] || len(slices.Compact(slices.Sorted(slices.Values(second)))) != 4 {
		t.Errorf("one page has %v and %v", first, second)
	}
}

// rgb is a colour's channels, from 0 to 255.
type rgb [3]float64

func (c rgb) luminance() (sum float64) {
	for i, weight := range [3]float64{0.2126, 0.7152, 0.0722} {
		sum += weight * math.Pow((c[i]/255+0.055)/1.055, 2.4)
	}
	return sum
}

func TestColoursDifferAndStandOutByDayAndByNight(t *testing.T) {
	ctx := openBrowser(t)
	visit(ctx, t, render(t, exampleDocument("tuned", 100), FormatHTML))
	names := append(slices.Sorted(maps.Keys(meanings)), proposed)
	for i := range nameColours {
		names = append(names, fmt.Sprint("n", i))
	}
	for _, scheme := range []string{"light", "dark"} {
		emulate(ctx, t, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		colours := evaluate[[]rgb](ctx, t, `["`+strings.Join(names, `", "`)+`"].map(name => {
			const mark = document.body.appendChild(Object.assign(document.createElement("i"), {className: name}))
			return getComputedStyle(mark).color
		}).concat(getComputedStyle(document.body).backgroundColor).map(text => text.match(/\d+/g).map(Number))`)
		paper := colours[len(names)].luminance() + 0.05
		if (paper > 0.5) != (scheme == "light") {
			t.Errorf("the %s page is %v", scheme, colours[len(names)])
		}
		for i, name := range names {
			if ink := colours[i].luminance() + 0.05; max(ink/paper, paper/ink) < 3 { // WCAG's contrast for graphics
				t.Errorf("%s: %s is faint, at %.2f", scheme, name, max(ink/paper, paper/ink))
			}
			for j, other := range colours[:i] {
				if math.Hypot(math.Hypot(other[0]-colours[i][0], other[1]-colours[i][1]), other[2]-colours[i][2]) < 45 {
					t.Errorf("%s: %s looks like %s", scheme, name, names[j])
				}
			}
		}
	}
}

func TestPrintKeepsShortTablesWhole(t *testing.T) {
	ctx, d := openBrowser(t), &Document{}
	for _, rows := range []int{shortTable, shortTable + 1} {
		table := d.Section("").Table("", "row")
		for i := range rows {
			table.Row(Count(i))
		}
	}
	visit(ctx, t, render(t, d, FormatHTML))
	emulate(ctx, t, emulation.SetEmulatedMediaParams{Media: "print"})
	got := evaluate[[]string](ctx, t, `[...document.querySelectorAll(".table")].map(e => getComputedStyle(e).breakInside)`)
	if want := []string{"avoid", "auto"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func emulate(ctx context.Context, t *testing.T, media emulation.SetEmulatedMediaParams) {
	t.Helper()
	if _, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, media); err != nil {
		t.Fatal(err)
	}
}
