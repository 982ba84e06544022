package spend

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/experiment/resample"
)

// Step says that part of the spend jumped to a new level and stayed there, as when a team joins or leaves.
type Step struct {
	// Day is when the largest such jump came.
	Day time.Time `json:"day"`
	// MonthlyUSD is what the new levels add to 30 days, against the mean of the days that set the level. It may be negative.
	MonthlyUSD figure.Number `json:"monthly_usd"`
}

// stepIn returns the index of the day from which the spend has been at a new level, or 0.
func stepIn(days []resample.Day) (at int) {
	const fewestAfter = 4
	best := 0.0
	for k := resample.Week; k <= len(days)-fewestAfter; k++ {
		before, after := days[:k], days[k:]
		// The best split leaves the least unexplained.
		if gain := misfit(days) - misfit(before) - misfit(after); gain > best && jumps(before, after) {
			at, best = k, gain
		}
	}
	return at
}

func misfit(days []resample.Day) (squares float64) {
	for kind := range 2 {
		amounts := amountsOf(days, kind)
		for _, x := range amounts {
			squares += math.Pow(x-floats.Sum(amounts)/float64(len(amounts)), 2)
		}
	}
	return squares
}

// amountsOf returns those of one kind of day.
func amountsOf(days []resample.Day, kind int) (amounts []float64) {
	for _, d := range days {
		if kindOfDay(d) == kind {
			amounts = append(amounts, d.Amount)
		}
	}
	return amounts
}

// jumps reports whether every later weekday lies beyond every earlier one, and by a wide gap where the two meet. Steady growth leaves none.
func jumps(before, after []resample.Day) bool {
	const wide, near = 1.25, 3
	was, is := amountsOf(before, 0), amountsOf(after, 0)
	if len(was) < near || len(is) < near {
		return false
	}
	from, to := floats.Sum(was[len(was)-near:]), floats.Sum(is[:near])
	return slices.Min(is) > slices.Max(was) && to > wide*from || slices.Max(is) < slices.Min(was) && from > wide*to
}

// atNewLevel returns each day's amount as if the level from a step on had always held. Earlier days take turns to copy the later ones of their kind.
func atNewLevel(days []resample.Day, step int) (amounts []float64) {
	later, turn := [2][]float64{amountsOf(days[step:], 0), amountsOf(days[step:], 1)}, [2]int{}
	if later[1] == nil {
		// No weekend has come since, so weekends keep their share of a weekday, if they had one.
		was := meanDays(days[:step], 0)
		later[1] = []float64{figure.Or(figure.Ratio(was[1], was[0]), 1) * floats.Sum(later[0]) / float64(len(later[0]))}
	}
	for i, d := range days {
		if kind := kindOfDay(d); i < step {
			d.Amount = later[kind][turn[kind]%len(later[kind])]
			turn[kind]++
		}
		amounts = append(amounts, d.Amount)
	}
	return amounts
}

// stepOf sums up the patterns' steps. It is nil if they have none.
func (h *history) stepOf(patterns []pattern) (s *Step) {
	largest := 0.0
	for _, p := range patterns {
		if p.step == 0 {
			continue
		}
		if s == nil {
			s = &Step{}
		}
		if s.MonthlyUSD += figure.Number(MonthDays * p.stepUSD); math.Abs(p.stepUSD) >= largest {
			s.Day, largest = h.recent()[p.step].From.UTC(), math.Abs(p.stepUSD)
		}
	}
	return s
}
