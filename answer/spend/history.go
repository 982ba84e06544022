package spend

import (
	"cmp"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment/resample"
)

// history separates a log's spend into what its days would have cost without incidents, and what each incident added.
type history struct {
	covered model.Covered
	// days are the whole ones, in order, and rest is the covered time outside them.
	days spans
	rest period
	// strays counts the requests outside the covered time, and those without a time.
	strays float64
	// spells are the times when some route had an incident. They are in order and do not overlap.
	spells spans
	// workloadOf maps a group to an index in calm and troubled.
	workloadOf     []int
	calm, troubled []usage
	// habits is by group.
	habits []habit
}

type usage struct{ requests, usd float64 }

// period holds the spend of some requests. byWorkload counts those of them that arrived in a spell.
type period struct {
	usage
	byWorkload map[int]float64
}

// spans is some stretches of time, in order, with the period of each.
type spans struct {
	times   []model.Stretch
	periods []period
}

func spansOf(times []model.Stretch) spans { return spans{times, make([]period, len(times))} }

// at returns the period that holds a moment, or nil.
func (s spans) at(moment routing.Time) *period {
	if i, found := resample.Find(s.times, moment); found {
		return &s.periods[i]
	}
	return nil
}

func newHistory(covered model.Covered, groups []model.Group, incidents []analysis.Incident) *history {
	h := &history{covered: covered, days: spansOf(resample.WholeDays(covered)), habits: make([]habit, len(groups))}
	index := map[string]int{}
	for _, g := range groups {
		if _, ok := index[g.Workload]; !ok {
			index[g.Workload] = len(index)
		}
		h.workloadOf = append(h.workloadOf, index[g.Workload])
	}
	h.calm, h.troubled = make([]usage, len(index)), make([]usage, len(index))
	var troubles []model.Stretch
	for _, in := range incidents {
		troubles = append(troubles, model.Stretch{From: routing.At(in.From), To: routing.At(in.To)})
	}
	h.spells = spansOf(resample.Spells(troubles, resample.Lull(covered.Duration(), len(troubles))))
	return h
}

func (u *usage) add(weight, usd float64) { u.requests, u.usd = u.requests+weight, u.usd+weight*usd }

func (p *period) addTroubled(workload int, weight float64) {
	if p.byWorkload == nil {
		p.byWorkload = map[int]float64{}
	}
	p.byWorkload[workload] += weight
}

// add takes one request and its known cost.
func (h *history) add(at routing.Time, group uint16, weight, usd float64) {
	if !h.covered.Holds(at) {
		h.strays += weight
		return
	}
	h.addHabit(at, group, weight, usd)
	d, spell, workload := cmp.Or(h.days.at(at), &h.rest), h.spells.at(at), h.workloadOf[group]
	if spell == nil {
		d.add(weight, usd)
		h.calm[workload].add(weight, usd)
		return
	}
	d.add(weight, 0)
	d.addTroubled(workload, weight)
	spell.add(weight, usd)
	spell.addTroubled(workload, weight)
	h.troubled[workload].add(weight, usd)
}

// usualUSD returns what the period's troubled requests would have cost in calm.
func (h *history) usualUSD(p *period) (usd float64) {
	for workload, u := range h.calm {
		if u.requests == 0 {
			u = h.troubled[workload]
		}
		if n := p.byWorkload[workload]; n > 0 {
			usd += n * u.usd / u.requests
		}
	}
	return usd
}

// evidence is what a forecast is drawn from.
type evidence struct {
	// days holds what each whole day would have cost without its incidents.
	days []resample.Day
	// extras holds what each incident added. It may be negative, since failed calls are free.
	extras []float64
	// observed is the time that the log covers, in days, and ordinaryUSD the spend in it without incidents.
	observed, ordinaryUSD float64
	// missing is the time, in days, of the gaps in the log. They are left out, as are the strays.
	missing, strays float64
}

func (h *history) evidence() evidence {
	from, to := h.covered.Ends()
	e := evidence{observed: h.observedDays(), ordinaryUSD: h.rest.usd + h.usualUSD(&h.rest), strays: h.strays}
	e.missing = (to.Sub(from) - h.covered.Duration()).Hours() / 24
	for i := range h.days.periods {
		d := &h.days.periods[i]
		usd := d.usd + h.usualUSD(d)
		e.days, e.ordinaryUSD = append(e.days, resample.DayFrom(h.days.times[i].From, usd)), e.ordinaryUSD+usd
	}
	for i := range h.spells.periods {
		if s := &h.spells.periods[i]; s.requests > 0 {
			e.extras = append(e.extras, s.usd-h.usualUSD(s))
		}
	}
	return e
}
