package model

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hindcast/hindcast/routing"
)

func TestCoveredTimeLeavesOutGapsAndStraysButNotQuietSpells(t *testing.T) {
	const hour = time.Hour
	monday := routing.At(time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC))
	rng := rand.New(rand.NewPCG(1, 2))
	steady := func(from, length time.Duration) (times []routing.Time) {
		times = []routing.Time{monday.Add(from), monday.Add(from + length)}
		for range length / (20 * time.Second) {
			times = append(times, monday.Add(from+time.Duration(rng.Int64N(int64(length)))))
		}
		return times
	}
	repeated := func(n int, every, length time.Duration) (times []routing.Time) {
		for i := range time.Duration(n) {
			times = append(times, steady(i*every, length)...)
		}
		return times
	}
	at := func(offsets ...time.Duration) (times []routing.Time) {
		for _, d := range offsets {
			times = append(times, monday.Add(d))
		}
		return times
	}
	var hourly []time.Duration
	for h := range time.Duration(7 * 24) {
		hourly = append(hourly, h*hour)
	}
	var yearEarly []routing.Time
	for _, t := range at(hourly...) {
		yearEarly = append(yearEarly, t.Add(-365*day))
	}
	for name, c := range map[string]struct {
		parts [][]routing.Time
		want  time.Duration
	}{
		"a day":                             {[][]routing.Time{steady(0, day)}, day},
		"a stray days before":               {[][]routing.Time{steady(0, day), at(-4 * day)}, day},
		"a stray an hour after":             {[][]routing.Time{steady(0, day), at(25 * hour)}, day},
		"strays of many years":              {[][]routing.Time{steady(0, day), at(-15000*day, -900*day, -3*day, -2*day, -day, 400*day)}, day},
		"two days a fortnight apart":        {[][]routing.Time{repeated(2, 14*day, day), at(5 * day)}, 2 * day},
		"five Mondays":                      {[][]routing.Time{repeated(5, 7*day, day)}, 5 * day},
		"a Friday and a Monday":             {[][]routing.Time{repeated(2, 3*day, day)}, 2 * day},
		"ten hours missing from a week":     {[][]routing.Time{steady(0, 50*hour), steady(60*hour, 108*hour)}, 158 * hour},
		"three days missing":                {[][]routing.Time{repeated(4, 4*day, 3*day)}, 12 * day},
		"two hours of one day":              {[][]routing.Time{repeated(2, 8*hour, hour)}, 2 * hour},
		"two office days":                   {[][]routing.Time{repeated(2, day, 8*hour)}, 32 * hour},
		"office days around a weekend":      {[][]routing.Time{repeated(5, day, 8*hour), steady(7*day, 8*hour)}, 7*day + 8*hour},
		"long days with short nights":       {[][]routing.Time{repeated(7, day, 17*hour)}, 6*day + 17*hour},
		"round the clock, but for weekends": {[][]routing.Time{repeated(3, 7*day, 5*day)}, 19 * day},
		"a weekly job":                      {[][]routing.Time{repeated(5, 7*day, 2*hour)}, 28*day + 2*hour},
		"some rows with a wrong year":       {[][]routing.Time{steady(0, 7*day), yearEarly}, 7 * day},
		"an hourly job":                     {[][]routing.Time{repeated(12, hour, 15*time.Minute)}, 11*hour + 15*time.Minute},
		"a batch beside a week's probes":    {[][]routing.Time{steady(30*hour, 20*hour), at(hourly...)}, 167 * hour},
		"two requests":                      {[][]routing.Time{at(0, hour)}, hour},
	} {
		times := slices.Sorted(slices.Values(slices.Concat(c.parts...)))
		covered := cover(len(times), func(i int) routing.Time { return times[i] })
		if got := covered.Duration(); got != c.want {
			t.Errorf("%s: covers %v in %d stretches, want %v", name, got, len(covered), c.want)
		}
	}
}

func TestCoveredAnswersForAPeriod(t *testing.T) {
	c := Covered{{10, 20}, {50, 60}}
	if got := c.Within(15, 55); got != 10 {
		t.Errorf("15 to 55 holds %d, want 10", got)
	}
	if c.Holds(30) || !c.Holds(20) || !c.Holds(50) || c.Holds(61) {
		t.Error("a stretch holds its ends and nothing beyond them")
	}
}
