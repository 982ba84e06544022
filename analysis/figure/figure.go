// Package figure defines the numbers that every command reports, measured or
// predicted: how they are added up ([Tally]), their quantiles ([Quantile]), and the
// verdict on a limit ([Limit.AtMost]). Unknown is NaN in memory and null in JSON, never zero.
package figure

import (
	"encoding/json"
	"math"
	"strconv"
)

// Number is a float that may be unknown.
type Number float64

// Known reports whether n has a value.
func (n Number) Known() bool { return !math.IsNaN(float64(n)) && !math.IsInf(float64(n), 0) }

// MarshalJSON writes null for an unknown number. It keeps nine digits, which
// hides the order in which a sum happened to be added up.
func (n Number) MarshalJSON() ([]byte, error) {
	if !n.Known() {
		return []byte("null"), nil
	}
	return json.Marshal(Significant(float64(n), 9))
}

// UnmarshalJSON reads null as unknown.
func (n *Number) UnmarshalJSON(data []byte) error {
	x := math.NaN()
	err := json.Unmarshal(data, &x)
	*n = Number(x)
	return err
}

// Figure is a value with a 90% interval.
type Figure struct {
	Value, Low, High float64
}

// Unknown is a figure that the data cannot give.
func Unknown() Figure { return Exact(math.NaN()) }

// Exact is a figure without uncertainty.
func Exact(x float64) Figure { return Figure{x, x, x} }

// Known reports whether f has a value.
func (f Figure) Known() bool { return Number(f.Value).Known() }

// Holds reports whether x lies within the interval.
func (f Figure) Holds(x float64) bool { return f.Low <= x && x <= f.High }

// Complement returns one less f, as the failure rate is to the accepted rate.
func (f Figure) Complement() Figure { return Figure{1 - f.Value, 1 - f.High, 1 - f.Low} }

// Times returns f scaled by a factor that is not negative.
func (f Figure) Times(k float64) Figure {
	if k < 0 {
		f.Low, f.High = f.High, f.Low
	}
	return Figure{f.Value * k, f.Low * k, f.High * k}
}

type wireFigure struct {
	Value Number `json:"value"`
	Low   Number `json:"low"`
	High  Number `json:"high"`
}

// MarshalJSON writes {"value", "low", "high"}, each null when unknown.
func (f Figure) MarshalJSON() ([]byte, error) {
	return json.Marshal(wireFigure{Number(f.Value), Number(f.Low), Number(f.High)})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (f *Figure) UnmarshalJSON(data []byte) error {
	var w wireFigure
	err := json.Unmarshal(data, &w)
	*f = Figure{float64(w.Value), float64(w.Low), float64(w.High)}
	return err
}

// Ratio returns a/b, which is unknown when b is zero.
func Ratio(a, b float64) float64 {
	if b == 0 {
		return math.NaN()
	}
	return a / b
}

// Or returns x, or fallback when x is NaN.
func Or(x, fallback float64) float64 {
	if math.IsNaN(x) {
		return fallback
	}
	return x
}

// Significant rounds x to so many significant digits.
func Significant(x float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64) // it was just formatted
	return rounded
}
