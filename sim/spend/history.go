package spend

import (
	"slices"
	"sort"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// history separates a log's spend into what its days would have cost without incidents, and what each incident added.
type history struct {
	from, to routing.Time
	// origin starts the first day, which may be before the log does.
	origin routing.Time
	days   []period
	// spells are the times when some route had an incident. They are in order and do not overlap.
	spells []spell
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

type spell struct {
	from, to routing.Time
	period
}

// edgeSlack is how much of a day may be missing at an end of the log: the first request comes a little after the start.
const edgeSlack = day / 50

func newHistory(window analysis.Window, groups []model.Group, incidents []analysis.Incident) *history {
	h := &history{from: routing.At(window.From), to: routing.At(window.To)}
	// A long log is cut at midnights, to tell weekends apart. A short one has no hours to spare for that.
	if h.origin = h.from; window.Duration() >= 8*day {
		h.origin = routing.At(window.From.Truncate(day))
	}
	h.days = make([]period, h.to.Sub(h.origin)/day+1)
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
			h.spells = append(h.spells, spell{from: from, to: to})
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

// add takes one request and its cost.
func (h *history) add(at routing.Time, group uint16, weight, usd float64) {
	// Multiplied traffic may spill a little past the log's ends.
	d, workload := &h.days[min(max(int(at.Sub(h.origin)/day), 0), len(h.days)-1)], h.workloadOf[group]
	i := sort.Search(len(h.spells), func(i int) bool { return h.spells[i].to >= at })
	if i == len(h.spells) || at < h.spells[i].from {
		d.add(weight, usd)
		h.calm[workload].add(weight, usd)
		return
	}
	d.add(weight, 0)
	d.addTroubled(workload, weight)
	h.spells[i].add(weight, usd)
	h.spells[i].addTroubled(workload, weight)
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
	// missing counts the days left out because the log has nothing for them.
	missing int
}

// longestBreak is the most days in a row without a request that can be a holiday, rather than a hole in the log.
const longestBreak = 3

func (h *history) evidence() evidence {
	var e evidence
	for i := 0; i < len(h.days); i++ {
		if empty := slices.IndexFunc(h.days[i:], func(p period) bool { return p.requests > 0 }); empty > longestBreak {
			e.missing, i = e.missing+empty, i+empty
		}
		usd, from := h.days[i].usd+h.usualUSD(&h.days[i]), h.origin.Add(time.Duration(i)*day)
		if e.ordinaryUSD += usd; from.Add(edgeSlack) >= h.from && from.Add(day-edgeSlack) <= h.to {
			weekday := from.Add(day / 2).UTC().Weekday()
			e.days = append(e.days, ordinaryDay{usd, weekday == time.Saturday || weekday == time.Sunday})
		}
	}
	for i := range h.spells {
		e.extras = append(e.extras, h.spells[i].usd-h.usualUSD(&h.spells[i].period))
	}
	e.observed = float64(h.to.Sub(h.from))/float64(day) - float64(e.missing)
	return e
}
