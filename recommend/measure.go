package recommend

import (
	"errors"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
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

// limit returns the limit on the measure's figure.
func (m Measure) limit(l figure.Limits) figure.Limit {
	return [measures]figure.Limit{l.P99, l.Cost, l.Accepted}[m]
}
