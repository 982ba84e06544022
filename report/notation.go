package report

import (
	"math"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
)

// notation is a way to write numbers of about one size. A value and its interval share one.
type notation struct {
	prefix, suffix string
	// per is the size of the written unit: 1000 to write milliseconds as seconds.
	per      float64
	decimals int
}

// notationOf picks a unit and about three significant digits for x.
func notationOf(x float64, unit figure.Unit) notation {
	x = math.Abs(x)
	switch unit {
	case figure.Share:
		return notation{suffix: "%", per: 0.01, decimals: shareDecimals(x * 100)}
	case figure.USD:
		n := notation{prefix: "$", per: 1, decimals: max(decimalsFor(x, 3), 2)}
		if x >= 10_000 {
			n.decimals = 0
		}
		return n
	case figure.Milliseconds:
		return timeNotation(x)
	}
	if x >= 1 && x < 10 {
		return notation{per: 1, decimals: 3} // attempts per request differ in the third place
	}
	return notation{per: 1, decimals: decimalsFor(x, 3)}
}

func timeNotation(ms float64) notation {
	const second, minute, hour, day = 1000, 60 * 1000, 60 * 60 * 1000, 24 * 60 * 60 * 1000
	switch {
	case ms < second-0.5:
		return notation{suffix: " ms", per: 1, decimals: min(decimalsFor(ms, 2), 2)}
	case ms < 2*minute:
		return notation{suffix: " s", per: second, decimals: min(decimalsFor(ms/second, 3), 2)}
	case ms < 2*hour:
		return notation{suffix: " min", per: minute, decimals: decimalsFor(ms/minute, 2)}
	case ms < 3*day:
		return notation{suffix: " h", per: hour, decimals: 1}
	}
	return notation{suffix: " days", per: day, decimals: 1}
}

// shareDecimals keeps two digits of the distance to the nearer end, so that only
// none shows as 0% and only all as 100%: 0.031%, 12.3%, 99.12%, 99.9960%.
func shareDecimals(percent float64) int {
	distance := min(percent, math.Abs(100-percent))
	if distance < 1e-9 {
		return 0
	}
	if percent > 90 && percent < 100 {
		return min(max(decimalsFor(distance, 2), 2), 6)
	}
	return min(max(decimalsFor(distance, 2), 1), 6)
}

// decimalsFor returns the decimal places that show this many significant digits of x.
func decimalsFor(x float64, significant int) int {
	if x == 0 {
		return 0
	}
	shown := figure.Significant(math.Abs(x), significant) // rounding may carry: 0.00999 shows as 0.010
	return min(max(significant-1-int(math.Floor(math.Log10(shown)+1e-9)), 0), 9)
}

func (n notation) format(x float64) string {
	bare, negative := strings.CutPrefix(n.bare(x), "-")
	if negative {
		return "-" + n.prefix + bare + n.suffix
	}
	return n.prefix + bare + n.suffix
}

func (n notation) bare(x float64) string { return digits(x/n.per, n.decimals) }

// interval writes "±0.12" when the sides are alike and "[3.90, 6.20]" when they are
// not. It is empty when the bounds are unknown or lie within the last digit shown.
func (n notation) interval(f figure.Figure) string {
	below, above := f.Value-f.Low, f.High-f.Value
	wider := max(below, above)
	switch {
	case math.IsInf(above, 1) && figure.Number(below).Known():
		return "[" + n.bare(f.Low) + ", ∞]"
	case !figure.Number(wider).Known() || n.bare(wider) == n.bare(0):
		return ""
	case min(below, above) >= wider*0.6 || n.bare(wider/3) == n.bare(0):
		return "±" + n.bare(wider)
	}
	return "[" + n.bare(f.Low) + ", " + n.bare(f.High) + "]"
}

// digits writes x with commas between thousands.
func digits(x float64, decimals int) string {
	text := strconv.FormatFloat(math.Abs(x), 'f', decimals, 64)
	end := strings.IndexByte(text+".", '.')
	for end -= 3; end > 0; end -= 3 {
		text = text[:end] + "," + text[end:]
	}
	if x < 0 && strings.ContainsAny(text, "123456789") {
		return "-" + text
	}
	return text
}

// Plural counts a noun that takes an s: "1 request", "120,000 requests".
func Plural[N ~int | ~int64 | ~float64](n N, noun string) string {
	count := Count(n).String()
	if count != "1" {
		noun += "s"
	}
	return count + " " + noun
}
