package spend

import (
	"cmp"
	"sort"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// history separates a log's spend into what its days would have cost without incidents, and what each incident added.
type history struct {
	covered model.Covered
	// days are the whole ones, in order, and rest is the covered time outside them.
	days []span
	rest period
	// strays counts the requests outside the covered time, and those without a time.
	strays float64
	// spells are the times when some route had an incident. They are in order and do not overlap.
	spells []span
	// workloadOf maps a group to an index in calm and troubled.
	workloadOf     []int
	calm, troubled []usage
}

type usage struct{ requests, usd float64 }

// period holds the spend of some requests. byWorkload counts those of them that arrived in a spell.
type period struct {
	usage
	byWorkload map[int]float64
}

// span is a period that lies between two moments, both included.
type span struct {
	from, to routing.Time
	period
}

// periodAt returns the period of the span that holds a moment, or nil.
func periodAt(spans []span, at routing.Time) *period {
	i := sort.Search(len(spans), func(i int) bool { return spans[i].to >= at })
	if i == len(spans) || at < spans[i].from {
		return nil
	}
	return &spans[i].period
}

// edgeSlack is how much of a day may be missing at one place: the first request comes a little after the start.
const edgeSlack = day / 50

// wholeDays lays days end to end over each run of covered time.
func wholeDays(covered model.Covered) (days []span) {
	// A long log is cut at midnights, to tell weekends apart. A short one has no hours to spare for that.
	atMidnights := covered.Duration() >= 8*day
	for i := 0; i < len(covered); i++ {
		from := covered[i].From
		for i+1 < len(covered) && covered[i+1].From.Sub(covered[i].To) <= edgeSlack {
			i++
		}
		if atMidnights {
			from = routing.At(from.Add(day - edgeSlack).UTC().Truncate(day))
		}
		for ; from.Add(day-edgeSlack) <= covered[i].To; from = from.Add(day) {
			if to := from.Add(day); covered.Within(from, to) >= day-2*edgeSlack {
				days = append(days, span{from: from, to: to - 1})
			}
		}
	}
	return days
}

func newHistory(covered model.Covered, groups []model.Group, incidents []analysis.Incident) *history {
	h := &history{covered: covered, days: wholeDays(covered)}
	index := map[string]int{}
	for _, g := range groups {
		if _, ok := index[g.Workload]; !ok {
			index[g.Workload] = len(index)
		}
		h.workloadOf = append(h.workloadOf, index[g.Workload])
	}
	h.calm, h.troubled = make([]usage, len(index)), make([]usage, len(index))
	for _, in := range incidents {
		// Trouble that comes back this soon is one event, and must be drawn as one.
		const lull = 5 * time.Minute
		from, to := routing.At(in.From), routing.At(in.To)
		if last := len(h.spells) - 1; last >= 0 && from <= h.spells[last].to.Add(lull) {
			h.spells[last].to = max(h.spells[last].to, to)
		} else {
			h.spells = append(h.spells, span{from: from, to: to})
		}
	}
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
	d, spell, workload := cmp.Or(periodAt(h.days, at), &h.rest), periodAt(h.spells, at), h.workloadOf[group]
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

// ordinaryDay is what a whole day would have cost without its incidents.
type ordinaryDay struct {
	usd     float64
	weekend bool
}

// evidence is what a forecast is drawn from.
type evidence struct {
	days []ordinaryDay
	// extras holds what each incident added. It may be negative, since failed calls are free.
	extras []float64
	// observed is the time that the log covers, in days, and ordinaryUSD the spend in it without incidents.
	observed, ordinaryUSD float64
	// missing is the time, in days, of the gaps in the log. They are left out, as are the strays.
	missing, strays float64
}

func (h *history) evidence() evidence {
	from, to := h.covered.Ends()
	e := evidence{observed: h.covered.Duration().Hours() / 24, ordinaryUSD: h.rest.usd + h.usualUSD(&h.rest), strays: h.strays}
	e.missing = (to.Sub(from) - h.covered.Duration()).Hours() / 24
	for i := range h.days {
		d := &h.days[i]
		usd, weekday := d.usd+h.usualUSD(&d.period), d.from.Add(day/2).UTC().Weekday()
		e.days, e.ordinaryUSD = append(e.days, ordinaryDay{usd, weekday == time.Saturday || weekday == time.Sunday}), e.ordinaryUSD+usd
	}
	for i := range h.spells {
		if s := &h.spells[i]; s.requests > 0 {
			e.extras = append(e.extras, s.usd-h.usualUSD(&s.period))
		}
	}
	return e
}
