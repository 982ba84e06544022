package recommend

import (
	"math"
	"testing"
)

func TestParseLimit(t *testing.T) {
	for _, c := range []struct {
		measure       Measure
		text          string
		current, want float64
	}{
		{P99, "4s", 9000, 4000},
		{P99, "+5%", 1000, 1050},
		{P99, " -20 % ", 1000, 800},
		{P99, "+500ms", 1000, 1500},
		{Cost, "$0.002", 1, 0.002},
		{Cost, "+10%", 0.01, 0.011},
		{Failures, "0.995", 0.9, 0.995},
		{Failures, "99.5%", 0.9, 0.995},
		{Failures, "-0.0005", 0.99, 0.9895},
		{Failures, "-0.05%", 0.99, 0.9895},
	} {
		l, err := ParseLimit(c.measure, c.text)
		if got := l.Resolve(c.current); err != nil || !l.Given() || math.Abs(got-c.want) > 1e-12 {
			t.Errorf("%s %q of %g = %g, %v; want %g", c.measure, c.text, c.current, got, err, c.want)
		}
	}
	if got := (Limit{}).Resolve(7); got != 7 {
		t.Errorf("a limit that is not given = %g, want the current figure", got)
	}
}

func TestParseLimitRefuses(t *testing.T) {
	for m, texts := range map[Measure][]string{
		P99:      {"", "4000", "5%", "0s", "-100%", "fast"},
		Cost:     {"10%", "NaN", "Inf", "0,002", "4s"},
		Failures: {"99.5", "101%", "high"},
	} {
		for _, text := range texts {
			if _, err := ParseLimit(m, text); err == nil {
				t.Errorf("%s %q was taken", m, text)
			}
		}
	}
}
