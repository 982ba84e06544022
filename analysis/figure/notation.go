package figure

import (
	"math"
	"strconv"
	"strings"
)

// Notation is a way to write numbers of about one size. A value and its interval share one.
type Notation struct {
	Prefix, Suffix string
	// Per is the size of the written unit: 1000 to write milliseconds as seconds.
	Per      float64
	Decimals int
}

// NotationOf picks a unit and about three significant digits for x.
func NotationOf(x float64, unit Unit) Notation {
	x = math.Abs(x)
	switch unit {
	case Share:
		return Notation{Suffix: "%", Per: 0.01, Decimals: shareDecimals(x * 100)}
	case USD:
		n := Notation{Prefix: "$", Per: 1, Decimals: max(DecimalsFor(x, 3), 2)}
		if x >= 10_000 {
			n.Decimals = 0
		}
		return n
	case Milliseconds:
		return timeNotation(x)
	}
	if x >= 1 && x < 10 {
		return Notation{Per: 1, Decimals: 3} // attempts per request differ in the third place
	}
	return Notation{Per: 1, Decimals: DecimalsFor(x, 3)}
}

func timeNotation(ms float64) Notation {
	const second, minute, hour, day = 1000, 60 * 1000, 60 * 60 * 1000, 24 * 60 * 60 * 1000
	switch {
	case ms < second-0.5:
		return Notation{Suffix: " ms", Per: 1, Decimals: min(DecimalsFor(ms, 2), 2)}
	case ms < 2*minute:
		return Notation{Suffix: " s", Per: second, Decimals: min(DecimalsFor(ms/second, 3), 2)}
	case ms < 2*hour:
		return Notation{Suffix: " min", Per: minute, Decimals: DecimalsFor(ms/minute, 2)}
	case ms < 3*day:
		return Notation{Suffix: " h", Per: hour, Decimals: 1}
	}
	return Notation{Suffix: " days", Per: day, Decimals: 1}
}

// shareDecimals keeps two digits of the distance to the nearer end, so that only
// none shows as 0% and only all as 100%: 0.031%, 12.3%, 99.12%, 99.9960%.
func shareDecimals(percent float64) int {
	distance := min(percent, math.Abs(100-percent))
	if distance < 1e-9 {
		return 0
	}
	if percent > 90 && percent < 100 {
		return min(max(DecimalsFor(distance, 2), 2), 6)
	}
	return min(max(DecimalsFor(distance, 2), 1), 6)
}

// DecimalsFor returns the decimal places that show this many significant digits of x.
func DecimalsFor(x float64, significant int) int {
	if x == 0 {
		return 0
	}
	shown := Significant(math.Abs(x), significant) // rounding may carry: 0.00999 shows as 0.010
	return min(max(significant-1-int(math.Floor(math.Log10(shown)+1e-9)), 0), 9)
}

// Format writes x in a unit that suits it, to about three digits: 4.21 s, 99.12%, $0.00485.
func (u Unit) Format(x float64) string { return NotationOf(x, u).Format(x) }

// Format writes x with its unit.
func (n Notation) Format(x float64) string {
	bare, negative := strings.CutPrefix(n.Bare(x), "-")
	if negative {
		return "-" + n.Prefix + bare + n.Suffix
	}
	return n.Prefix + bare + n.Suffix
}

// Bare writes x without its unit.
func (n Notation) Bare(x float64) string { return digits(x/n.Per, n.Decimals) }

// Interval writes "±0.12" when the sides are alike and "[3.90, 6.20]" when they are
// not. It is empty when the bounds are unknown or lie within the last digit shown.
func (n Notation) Interval(f Figure) string {
	below, above := f.Value-f.Low, f.High-f.Value
	wider := max(below, above)
	switch {
	case math.IsInf(above, 1) && Number(below).Known():
		return "[" + n.Bare(f.Low) + ", ∞]"
	case !Number(wider).Known() || n.Bare(wider) == n.Bare(0):
		return ""
	case min(below, above) >= wider*0.6 || n.Bare(wider/3) == n.Bare(0):
		return "±" + n.Bare(wider)
	}
	return "[" + n.Bare(f.Low) + ", " + n.Bare(f.High) + "]"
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
