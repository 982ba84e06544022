package recommend

import (
	"math"

	"github.com/hindcast/hindcast/analysis/figure"
)

// lesson is what the whole log, in many histories, said of a policy that a trial has read too.
// A trial sees only some requests and some luck, and a search would exploit that.
type lesson struct {
	estimate [measures]float64
	novelty  float64
	// outlook's values are how far the estimate was out.
	outlook
}

// learn takes a lesson from each point that has been assessed since it last did.
func (t *trial) learn() {
	for ; t.learnt < len(t.assessing.order); t.learnt++ {
		v := t.assessing.order[t.learnt]
		for w, s := range t.at(v.point) {
			if s.value == t.current[w].value && v.forecast[w] == v.current[w] {
				continue
			}
			l := lesson{estimate: t.estimate(w, &s), novelty: t.novelty(w, &s), outlook: v.outlooks[w]}
			for m := range measures {
				l.value[m], l.half[m] = figure.Or(l.value[m]-l.estimate[m], 0), figure.Or(l.half[m], 0)
			}
			t.lessons[w] = append(t.lessons[w], l)
		}
	}
}

// estimate carries a standing from a trial over to the whole log, by its change on the current policy's.
func (t *trial) estimate(w int, s *standing) (values [measures]float64) {
	now, was := &t.workloads[w].now, &t.current[w].value
	for m := range measures {
		switch {
		case math.IsNaN(was[m]) || s.value[m] == was[m]: // NaN: the trial holds too little of the workload to tell
			values[m] = now[m]
		case m == Failures || was[m] == 0:
			values[m] = now[m] + (s.value[m] - was[m])
		default:
			values[m] = now[m] * (s.value[m] / was[m])
		}
	}
	return values
}

// novelty is how many more attempts per request than now the log does not hold, with an
// extrapolated one counted as many. It is never quite zero.
func (t *trial) novelty(w int, s *standing) float64 {
	const few, extrapolation = 20, 30
	was := &t.current[w]
	return max(figure.Or(s.novel-was.novel, 0), 0) + extrapolation*max(figure.Or(s.extrapolated-was.extrapolated, 0), 0) + few/t.workloads[w].requests
}

// outlook corrects a standing's estimate by the lessons, the more by each the more alike the two policies act.
func (t *trial) outlook(w int, s *standing) outlook {
	o := outlook{value: t.estimate(w, s)}
	if s.value == t.current[w].value || len(t.lessons[w]) == 0 {
		return o
	}
	// Two policies are unlike when they are this far apart in p99, in cost or in novelty.
	const p99Apart, costApart, noveltyApart, same = 0.1, 0.03, 0.4, 1e-4
	apart := func(x, y, far float64) float64 {
		d := figure.Or(2*(x-y)/(x+y), 0) / far
		return d * d
	}
	var sum outlook
	var total float64
	novelty := t.novelty(w, s)
	for i := range t.lessons[w] {
		l := &t.lessons[w][i]
		distance := same + apart(o.value[P99], l.estimate[P99], p99Apart) + apart(o.value[Cost], l.estimate[Cost], costApart) + apart(novelty, l.novelty, noveltyApart)
		// Bias grows with the attempts that had to be drawn, and doubt with their root. Neither is
		// carried far upward, or a policy unlike any assessed so far would never get its turn.
		const mostGrowth = 1.3
		weight := 1 / distance
		grown := math.Sqrt(novelty / l.novelty)
		for m := range measures {
			sum.value[m] += weight * min(grown*grown, 1) * l.value[m]
			sum.half[m] += weight * min(grown, mostGrowth) * l.half[m]
		}
		total += weight
	}
	for m := range measures {
		o.value[m] += sum.value[m] / total
		o.half[m] = sum.half[m] / total
	}
	return o
}
