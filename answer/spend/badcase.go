package spend

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/experiment/resample"
)

// badLevel makes the bad case one that is exceeded one time in ten.
const badLevel = 0.9

// drawsFor returns how many periods each of so many teams gets. There may be hundreds.
func drawsFor(teams int) int {
	const fewest, inAll = 2000, 100_000
	return min(max(inAll/teams, fewest), months)
}

// luck is the incidents of many periods of one length. All teams meet the same ones.
type luck struct {
	past *history
	seed uint64
	days int
	// times holds, for each period, how much it has of each kind of incident; see [resample.Incidents].
	times [][]float64
}

func newLuck(past *history, seed uint64, days int) *luck {
	l, random := &luck{past: past, seed: seed, days: days}, rand.New(rand.NewPCG(seed, 1))
	for range months {
		times := make([]float64, past.kinds())
		resample.Incidents(random, past.observedDays(), float64(days)/past.observedDays(), times)
		l.times = append(l.times, times)
	}
	return l
}

// badCase returns a pattern's bad case as a multiple of its expected spend, from so many of the periods.
func (l *luck) badCase(p pattern, draws int) float64 {
	ordinary := float64(l.days) * meanDay(p.ordinary)
	expected := ordinary + floats.Sum(p.extras)*float64(l.days)/l.past.observedDays()
	if !(expected > 0) {
		return 1
	}
	days, random, usd := resample.NewDays(l.past.daysOf(p)), rand.New(rand.NewPCG(l.seed, 2)), make([]float64, draws)
	for i := range usd {
		usd[i] = days.Level(random, l.days) * (ordinary + floats.Dot(p.extras, l.times[i]))
	}
	// One dear incident can lift the mean above nine periods in ten.
	return max(figure.QuantileOf(usd, badLevel)/expected, 1)
}
