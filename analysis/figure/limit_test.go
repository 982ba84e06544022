package figure

import (
	"math"
	"testing"
)

func TestParseLimit(t *testing.T) {
	for _, c := range []struct {
		unit          Unit
		text          string
		current, want float64
	}{
		{Milliseconds, "4s", 9000, 4000},
		{Milliseconds, "+5%", 1000, 1050},
		{Milliseconds, " -20 % ", 1000, 800},
		{Milliseconds, "+500ms", 1000, 1500},
		{USD, "$0.002", 1, 0.002},
		{USD, "+10%", 0.01, 0.011},
		{Share, "0.995", 0.9, 0.995},
		{Share, "99.5%", 0.9, 0.995},
		{Share, "-0.0005", 0.99, 0.9895},
		{Share, "-0.05%", 0.99, 0.9895},
	} {
		l, err := ParseLimit(c.unit, c.text)
		if got := l.Resolve(c.current); err != nil || !l.Given() || math.Abs(got-c.want) > 1e-12 {
			t.Errorf("%v %q of %g = %g, %v; want %g", c.unit, c.text, c.current, got, err, c.want)
		}
	}
	if got := (Limit{}).Resolve(7); got != 7 {
		t.Errorf("a limit that is not given = %g, want the current figure", got)
	}
}

func TestParseLimitRefuses(t *testing.T) {
	for m, texts := range map[Unit][]string{
		Milliseconds: {"", "4000", "5%", "0s", "-100%", "fast"},
		USD:          {"10%", "NaN", "Inf", "0,002", "4s"},
		Share:        {"99.5", "101%", "high"},
	} {
		for _, text := range texts {
			if _, err := ParseLimit(m, text); err == nil {
				t.Errorf("%v %q was taken", m, text)
			}
		}
	}
}
