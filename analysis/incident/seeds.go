package incident

import (
	"cmp"
	"slices"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// luck is the evidence that chance alone may give some run among a log's many calls.
const luck = 15

// seeds returns the runs of calls from which spells are grown, largest first, and learns what is usual outside them.
//
// The model's incidents are not enough. It marks nothing that a quota or a queue might explain,
// nor a state in which a route spent most of its time, as one does that is shunned after a hang.
func (r *route) seeds(marked []model.Incident, daily bool) (seeds []run) {
	for _, in := range marked {
		seeds = append(seeds, run{first: r.indexAt(in.From), end: r.indexAt(in.To + 1)})
	}
	var routine [hoursInDay]float64
	if daily {
		routine = r.routine429s()
		r.levelDailySlowness()
	}
	r.learnUsual(seeds, &routine)
	for _, class := range []routing.Class{routing.Transport, routing.Overload, routing.RateLimit, routing.Timeout, routing.Auth} {
		s := signature{slowdown: 1}
		s.shares[class] = 1
		for _, depth := range []float64{0.25, 0.9} {
			seeds = append(seeds, r.witness(s, depth).clearRuns()...)
		}
	}
	r.learnUsual(seeds, &routine)
	slices.SortStableFunc(seeds, func(a, b run) int { return cmp.Compare(b.end-b.first, a.end-a.first) })
	return seeds
}

// clearRuns returns the runs with more evidence than luck gives. One ends where the calls after it clearly speak against it.
func (w *witness) clearRuns() (runs []run) {
	var best run
	first, sum := 0, 0.0
	for i := range w.calls {
		if sum += w.weigh(&w.calls[i]); sum > best.evidence {
			best = run{first, i + 1, sum}
		}
		if sum <= 0 || best.evidence-sum > clearlyWell || i == len(w.calls)-1 || w.calls[i+1].at.Sub(w.calls[i].at) >= silence {
			if best.evidence > luck {
				runs = append(runs, best)
			}
			best, first, sum = run{}, i+1, 0
		}
	}
	return runs
}
