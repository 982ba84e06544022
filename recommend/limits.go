package recommend

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/internal/yamlfile"
)

// Measure is one of the three things that a policy trades against each other.
type Measure int

// The measures. Less is better for each.
const (
	P99      Measure = iota // accepted latency p99, in milliseconds
	Cost                    // USD per accepted answer
	Failures                // the share of requests without an accepted answer

	measures
)

var measureNames = [measures]string{"p99", "cost", "failures"}

func (m Measure) String() string { return measureNames[m] }

// figure names the figure behind a measure. For Failures it is their complement.
func (m Measure) figure(priced bool) figure.Name {
	switch {
	case m == P99:
		return figure.AcceptedP99
	case m == Failures:
		return figure.AcceptedRate
	case priced:
		return figure.CostPerAccepted
	}
	return figure.AttemptsPerRequest
}

// shown turns a measure's value into its figure's, and back.
func (m Measure) shown(value float64) float64 {
	if m == Failures {
		return 1 - value
	}
	return value
}

// MarshalText writes the measure's name.
func (m Measure) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// Set reads a measure's name. With String and Type it makes a command-line flag.
func (m *Measure) Set(text string) error {
	for known, name := range measureNames {
		if strings.EqualFold(strings.TrimSpace(text), name) {
			*m = Measure(known)
			return nil
		}
	}
	return errors.New("use p99, cost or failures")
}

// Type names the flag's argument in help.
func (*Measure) Type() string { return "p99|cost|failures" }

// Limits bound each workload's figures. One that is not given is the current figure.
type Limits struct {
	// P99 and Cost are upper bounds; Accepted is a lower bound on the accepted rate.
	P99, Cost, Accepted Limit
}

func (l Limits) of(m Measure) Limit { return [measures]Limit{l.P99, l.Cost, l.Accepted}[m] }

// Limit is a bound, either in itself or relative to the current figure.
type Limit struct {
	text string
	// The bound is current·(1+growth) + amount, or amount alone when absolute.
	growth, amount float64
	absolute       bool
}

// Given reports whether the limit was set.
func (l Limit) Given() bool { return l.text != "" }

// Absolute reports whether the bound does not depend on the current figure.
func (l Limit) Absolute() bool { return l.absolute }

// String returns the limit as it was typed.
func (l Limit) String() string { return l.text }

// Resolve returns the bound, in milliseconds, USD or as a share.
func (l Limit) Resolve(current float64) float64 {
	if l.absolute {
		return l.amount
	}
	return current*(1+l.growth) + l.amount
}

// ParseLimit reads a bound on a measure. A leading sign makes it relative:
//
//	P99       4s, +5%, -20%, +500ms
//	Cost      0.002, $0.002, +10%
//	Failures  as an accepted rate: 0.995, 99.5%, -0.0005, -0.05% (both in points)
func ParseLimit(m Measure, text string) (Limit, error) {
	text = strings.TrimSpace(text)
	l := Limit{text: text, absolute: !strings.HasPrefix(text, "+") && !strings.HasPrefix(text, "-")}
	digits, percent := strings.CutSuffix(strings.ReplaceAll(text, " ", ""), "%")
	if m == Cost {
		digits = strings.Replace(digits, "$", "", 1)
	}
	x, err := strconv.ParseFloat(digits, 64)
	switch {
	case percent && m != Failures && l.absolute && err == nil:
		return Limit{}, fmt.Errorf("a percentage needs its sign: +%s is that much above the current figure", text)
	case percent && m != Failures:
		l.growth = x / 100
	case percent:
		l.amount = x / 100
	case m == P99:
		d, durationErr := yamlfile.ParseDuration(digits)
		l.amount, err = model.Milliseconds(d), durationErr
	default:
		l.amount = x
	}
	if sum := l.amount + l.growth; err != nil || math.IsNaN(sum) || math.IsInf(sum, 0) || l.growth <= -1 ||
		m == Failures && math.Abs(l.amount) > 1 || m == P99 && l.absolute && l.amount == 0 {
		return Limit{}, errors.New(limitAdvice[m])
	}
	return l, nil
}

var limitAdvice = [measures]string{
	P99:      "write a duration with its unit, such as 4s or 800ms, or a change such as +5%",
	Cost:     "write USD per accepted answer, such as 0.002, or a change such as +10%",
	Failures: "write a share up to 1, such as 0.995 or 99.5%, or a change such as -0.0005",
}
