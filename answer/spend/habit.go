package spend

import (
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment/resample"
)

// recentDays is how many of a log's last whole days set the level of a forecast. Earlier ones may be of a smaller service.
const recentDays = 4 * resample.Week

// habit is one group's part of a [history].
type habit struct {
	calm, troubled usage
	// days has, for each recent day, the spend of its calm requests and the number of the others.
	days []usage
	// kinds has the requests in each kind of incident.
	kinds []usage
}

func (h *history) recent() []model.Stretch {
	return h.days.times[max(len(h.days.times)-recentDays, 0):]
}

func (h *history) kinds() int { return min(len(h.spells.times), resample.MostKinds) }

// middle returns the mean time of the days that set the level.
func (h *history) middle() time.Time {
	stretches := h.recent()
	if len(stretches) == 0 {
		stretches = h.covered
	}
	middle := stretches[0].From
	for _, s := range stretches {
		middle += (s.From + (s.To-s.From)/2 - stretches[0].From) / routing.Time(len(stretches))
	}
	return middle.UTC()
}

// addHabit takes a request that the log covers.
func (h *history) addHabit(at routing.Time, group uint16, weight, usd float64) {
	g := &h.habits[group]
	if g.days == nil {
		g.days, g.kinds = make([]usage, len(h.recent())), make([]usage, h.kinds())
	}
	today := new(usage)
	if i, found := resample.Find(h.recent(), at); found {
		today = &g.days[i]
	}
	if spell, found := resample.Find(h.spells.times, at); found {
		g.troubled.add(weight, usd)
		g.kinds[resample.KindOf(spell, len(h.spells.times))].add(weight, usd)
		today.add(weight, 0)
		return
	}
	g.calm.add(weight, usd)
	today.usd += weight * usd
}

// pattern is what some requests cost at the log's recent level. The patterns of several groups add up.
type pattern struct {
	// days holds what each recent day would have cost without incidents.
	days []float64
	// ordinary is a mean weekday of those, and a mean day of a weekend.
	ordinary [2]float64
	// extras holds what each kind of incident adds, in a time as long as the log.
	extras []float64
	// step, unless 0, is the day from which one group's spend has been at a new level. That adds stepUSD to a mean day.
	step    int
	stepUSD float64
}

func (h *history) noPattern() pattern {
	return pattern{days: make([]float64, len(h.recent())), extras: make([]float64, h.kinds())}
}

func (p *pattern) add(other pattern) {
	floats.Add(p.days, other.days)
	floats.Add(p.ordinary[:], other.ordinary[:])
	floats.Add(p.extras, other.extras)
}

func (h *history) observedDays() float64 { return h.covered.Duration().Hours() / 24 }

func (h *history) patternOf(group int) pattern {
	g, p := &h.habits[group], h.noPattern()
	usual := g.calm
	if usual.requests == 0 {
		usual = g.troubled
	}
	if usual.requests == 0 {
		return p
	}
	each := usual.usd / usual.requests
	for i, d := range g.days {
		p.days[i] = d.usd + each*d.requests
	}
	for i, k := range g.kinds {
		p.extras[i] = k.usd - each*k.requests
	}
	daily := (g.calm.usd + each*g.troubled.requests) / h.observedDays()
	p.ordinary = meanDays(h.daysOf(p), daily)
	if p.step = stepIn(h.daysOf(p)); p.step > 0 {
		unstepped := meanDay(p.ordinary)
		p.days = atNewLevel(h.daysOf(p), p.step)
		p.ordinary = meanDays(h.daysOf(p), daily)
		p.stepUSD = meanDay(p.ordinary) - unstepped
	}
	if (len(h.days.times) > recentDays || p.step > 0) && daily > 0 { // an old incident would cost more at today's traffic
		floats.Scale(meanDay(p.ordinary)/daily, p.extras)
	}
	return p
}

func (h *history) daysOf(p pattern) (days []resample.Day) {
	for i, s := range h.recent() {
		days = append(days, resample.DayFrom(s.From, p.days[i]))
	}
	return days
}

// kindOfDay is 1 at a weekend, and else 0.
func kindOfDay(d resample.Day) int {
	if d.Weekend {
		return 1
	}
	return 0
}

func meanDay(byKind [2]float64) float64 { return (5*byKind[0] + 2*byKind[1]) / resample.Week }

// meanDays returns a mean day of each kind. Under a week cannot tell them apart, and without any day both are daily.
func meanDays(days []resample.Day, daily float64) [2]float64 {
	var sums, counts [2]float64
	for _, d := range days {
		sums[kindOfDay(d)] += d.Amount
		counts[kindOfDay(d)]++
	}
	switch {
	case len(days) >= resample.Week && counts[0] > 0 && counts[1] > 0:
		return [2]float64{sums[0] / counts[0], sums[1] / counts[1]}
	case len(days) > 0:
		daily = (sums[0] + sums[1]) / float64(len(days))
	}
	return [2]float64{daily, daily}
}
