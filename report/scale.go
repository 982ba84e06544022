package report

import (
	"math"
	"strings"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
)

// maxTicks keeps an axis legible on a phone.
const maxTicks = 6

// scale maps an axis's values to percentages of its length.
type scale struct {
	Axis
	low, high float64
}

// tick is a labelled place on an axis, in percent.
type tick struct {
	At    float64
	Label string
}

// newScale covers the values from low to high, with a margin.
func newScale(axis Axis, low, high float64) scale {
	if axis.Clock {
		return scale{axis, low, max(high, low+float64(time.Minute.Milliseconds()))}
	}
	if axis.Log {
		margin := math.Pow(max(high/low, 2), 0.03)
		if high < 2*low {
			margin *= math.Sqrt(2 * low / high)
		}
		return scale{axis, low / margin, high * margin}
	}
	// A flat curve should look flat, so the axis spans at least a tenth of the values'
	// size. A rate near 100% is as large as what it lacks.
	size := max(math.Abs(low), math.Abs(high))
	if axis.Unit == figure.Share && low > 0.5 && low < 1 {
		size = 1 - low
	}
	if size == 0 {
		size = 1
	}
	margin := max((high-low)*0.05, (size/10-(high-low))/2)
	s := scale{axis, low - margin, high + margin}
	if low >= 0 {
		s.low = max(s.low, 0)
	}
	return s
}

// window returns the period that a clock's scale covers.
func (s scale) window() Window {
	return Window{time.UnixMilli(int64(s.low)), time.UnixMilli(int64(s.high))}
}

func (s scale) at(x float64) float64 {
	if s.Log {
		return percent(math.Log(x/s.low), math.Log(s.high/s.low))
	}
	return percent(x-s.low, s.high-s.low)
}

// percent rounds to what a screen can show, which keeps the page small.
func percent(part, whole float64) float64 { return math.Round(part/whole*1000) / 10 }

func (s scale) ticks() (ticks []tick) {
	if s.Clock {
		return timeTicks(s.window())
	}
	values, step := s.linearTicks()
	if s.Log {
		values, step = s.logTicks(), 0
	}
	for _, x := range values {
		if s.Unit != figure.Share || x <= 1+1e-9 {
			ticks = append(ticks, tick{s.at(x), tickLabel(x, step, s.Unit)})
		}
	}
	return ticks
}

// uncrowded blanks every other label of a horizontal axis if they would touch on a phone.
func uncrowded(ticks []tick) []tick {
	const characterWidth = 3 // percent
	for i := 1; i < len(ticks); i++ {
		if a, b := ticks[i-1], ticks[i]; b.At-a.At < characterWidth*float64(len(a.Label)+len(b.Label))/2 {
			for j := 1; j < len(ticks); j += 2 {
				ticks[j].Label = ""
			}
			break
		}
	}
	return ticks
}

// linearTicks takes the finest step of 1, 2 or 5 times a power of ten that fits.
func (s scale) linearTicks() (values []float64, step float64) {
	power := math.Pow10(int(math.Floor(math.Log10((s.high - s.low) / (maxTicks - 1)))))
	for _, multiple := range []float64{1, 2, 5, 10} {
		if step = multiple * power; (s.high-s.low)/step < maxTicks-0.5 {
			break
		}
	}
	for i := math.Ceil(s.low / step); i*step <= s.high && len(values) < maxTicks; i++ {
		values = append(values, i*step)
	}
	return values, step
}

// logTicks takes the densest pattern that fits, and skips powers of ten when none does.
func (s scale) logTicks() (values []float64) {
	first, last := int(math.Floor(math.Log10(s.low))), int(math.Ceil(math.Log10(s.high)))
	for _, multiples := range [][]float64{{1, 1.5, 2, 3, 5, 7}, {1, 2, 5}, {1, 3}, {1}} {
		values = nil
		for power := first; power <= last; power += 1 + (last-first)/(maxTicks+2) {
			for _, multiple := range multiples {
				if x := multiple * math.Pow10(power); s.low <= x && x <= s.high {
					values = append(values, x)
				}
			}
		}
		if len(values) <= maxTicks {
			break
		}
	}
	return values
}

// tickLabel writes a round number without trailing zeros. Step is the distance to the next, or 0.
func tickLabel(x, step float64, unit figure.Unit) string {
	n := figure.NotationOf(x, unit)
	if unit == figure.Milliseconds && x >= 1000 {
		n = figure.Notation{Suffix: " s", Per: 1000} // round numbers of seconds are not round in minutes
	}
	n.Decimals = max(figure.DecimalsFor(x/n.Per, 2), figure.DecimalsFor(step/n.Per, 1))
	bare := n.Bare(x)
	if n.Decimals > 0 {
		bare = strings.TrimSuffix(strings.TrimRight(bare, "0"), ".")
	}
	if bare == "0" {
		return bare
	}
	return n.Prefix + bare + n.Suffix
}

// timeTicks marks round times within a window, in UTC.
func timeTicks(w Window) (ticks []tick) {
	const day = 24 * time.Hour
	length := w.To.Sub(w.From)
	step := (length/maxTicks/(7*day) + 1) * 7 * day
	for _, round := range []time.Duration{
		time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute,
		15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 4 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day,
	} {
		if length/round < maxTicks {
			step = round
			break
		}
	}
	for at := w.From.UTC().Truncate(step); !at.After(w.To); at = at.Add(step) {
		layout := "15:04"
		if at.Equal(at.Truncate(day)) {
			layout = "Jan 2"
		} else if step < time.Minute {
			layout = time.TimeOnly
		}
		if !at.Before(w.From) {
			ticks = append(ticks, tick{w.at(at), at.Format(layout)})
		}
	}
	return ticks
}

// days says which days a clock's ticks are on, and in which zone.
func (w Window) days() string {
	const layout = "Jan 2, 2006"
	from, to := w.From.UTC(), w.To.UTC().Add(-time.Nanosecond)
	switch {
	case from.Format(layout) == to.Format(layout):
		return from.Format(layout) + ", UTC"
	case from.Year() == to.Year():
		return from.Format("Jan 2") + " to " + to.Format(layout) + ", UTC"
	}
	return from.Format(layout) + " to " + to.Format(layout) + ", UTC"
}

// at places a time within the window, in percent.
func (w Window) at(t time.Time) float64 {
	return min(max(percent(t.Sub(w.From).Seconds(), w.To.Sub(w.From).Seconds()), 0), 100)
}
