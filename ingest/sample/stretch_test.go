package sample_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/hindcast/hindcast/ingest/sample"
)

var monday = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)

// week counts about so many rows, with a daily swing, an outage of 20 minutes and a slow hour.
func week(rows float64) (counted []sample.Slice) {
	const length = 7 * 24 * time.Hour
	for at := time.Duration(0); at < length; at += sample.Step {
		n := int64(rows * float64(sample.Step) / float64(length) * (1 + 0.5*math.Sin(2*math.Pi*at.Hours()/24)))
		s := sample.Slice{At: monday.Add(at), Rows: n, Troubled: n / 200, Slow: n / 200}
		switch {
		case at >= 30*time.Hour && at < 30*time.Hour+20*time.Minute:
			s.Rows, s.Troubled = 3*n, 2*n
		case at >= 100*time.Hour && at < 101*time.Hour:
			s.Slow = n / 2
		}
		counted = append(counted, s)
	}
	return counted
}

func sumOver(counted []sample.Slice, from, to time.Time) (sum sample.Slice) {
	for _, c := range counted {
		if !c.At.Before(from) && c.At.Before(to) {
			sum.Rows, sum.Troubled, sum.Slow = sum.Rows+c.Rows, sum.Troubled+c.Troubled, sum.Slow+c.Slow
		}
	}
	return sum
}

func TestStretchesKeepToTheirRowsAndStandForTheWhole(t *testing.T) {
	for _, c := range []struct{ table, budget int64 }{{200e6, 1.2e6}, {20e6, 1.2e6}, {300_000, 18_000}} {
		counted := week(float64(c.table))
		chosen := sample.Stretches(counted, c.budget)
		var read int64
		var rows float64
		var outage, slow bool
		for i, s := range chosen {
			if s.Warm.After(s.From) || !s.From.Before(s.To) || i > 0 && s.Warm.Before(chosen[i-1].To) {
				t.Fatalf("stretch %d is out of order: %v", i, chosen)
			}
			in := sumOver(counted, s.From, s.To)
			read, rows = read+sumOver(counted, s.Warm, s.To).Rows, rows+s.Weight*float64(in.Rows)
			outage, slow = outage || 2*in.Troubled > in.Rows, slow || 4*in.Slow > in.Rows
		}
		if read > c.budget || read < c.budget*8/10 {
			t.Errorf("%d stretches of %d rows hold %d, for a budget of %d", len(chosen), c.table, read, c.budget)
		}
		if !outage || !slow || math.Abs(rows/float64(c.table)-1) > 0.15 {
			t.Errorf("%d stretches of %d rows stand for %.0f; outage %v, slow hour %v", len(chosen), c.table, rows, outage, slow)
		}
		if !slices.Equal(chosen, sample.Stretches(counted, c.budget)) {
			t.Error("the same counts gave other stretches")
		}
	}
}

func TestTooFewRowsGiveNoStretches(t *testing.T) {
	if chosen := sample.Stretches(week(10e9), 1.2e6); chosen != nil {
		t.Errorf("got %v", chosen)
	}
	if chosen := sample.Stretches(nil, 1.2e6); chosen != nil {
		t.Errorf("got %v without slices", chosen)
	}
}
