package figure

import "math"

// Held is a measured figure held against its limit.
type Held struct {
	Name     Name   `json:"-"`
	Key      string `json:"figure"`
	Measured Figure `json:"measured"`
	Limit    string `json:"limit"`
	// Bound is the limit in the figure's unit, or unknown if it is relative.
	Bound Number `json:"-"`
	// Verdict is [NoVerdict] for a limit that is relative, since a measurement has no baseline.
	Verdict Verdict `json:"verdict,omitempty"`
}

// Hold holds measured figures against the limits that are given.
func (l Limits) Hold(measured *Set) (all []Held) {
	for _, k := range Kinds {
		n := k.Figure
		if limit := l.On(n); limit.Given() {
			all = append(all, Held{n, n.Key(), *measured.At(n), limit.String(), Number(limit.Resolve(math.NaN())), limit.hold(*measured.At(n), n == AcceptedRate)})
		}
	}
	return all
}

func (l Limit) hold(f Figure, higherIsBetter bool) Verdict {
	// Rounding lets 999 of 1,000 keep a limit of 99.9%. Logged costs have seven digits.
	const digits = 7
	best, worst, bound := Significant(f.Low, digits), Significant(f.High, digits), Significant(l.amount, digits)
	if higherIsBetter {
		best, worst, bound = -worst, -best, -bound
	}
	switch {
	case !l.absolute:
		return NoVerdict
	case f.Known() && worst <= bound:
		return Pass
	case f.Known() && best > bound:
		return Fail
	}
	return Inconclusive
}
