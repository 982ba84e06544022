package recommend

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hindcast/hindcast/analysis/figure"
)

// prune takes back each change that is neither shown to help the goal nor needed to keep a limit.
func (t *trial) prune(a *aim, v *verdict, margin float64) *verdict {
	for again := true; again; {
		again = false
		for _, m := range t.omissions(v.point) {
			if t.earns(a, t.assess(m.probe), v, m.owner, margin) {
				continue
			}
			p := t.tidy(v.point.after(m.turns...))
			if without := t.assess(p); !t.earns(a, without, v, shared, margin) && t.protects(p) {
				v, again = without, true
				break
			}
		}
	}
	return v
}

// omissions returns a move for each change at a point, with a probe that lacks that change.
// With few workloads the probe lacks nothing else.
func (t *tuner) omissions(p point) []*move {
	const few = 3
	moves := t.undoing(p)
	if len(t.workloads) <= few {
		for _, m := range moves {
			m.owner = shared
		}
	}
	t.pack(p, moves)
	return moves
}

// earns reports whether what one verdict has and another lacks is worth having, for one workload or for all.
func (t *tuner) earns(a *aim, without, with *verdict, owner int, margin float64) bool {
	var gain, breach float64
	for i := range t.workloads {
		if owner != shared && owner != i {
			continue
		}
		w, bound := &t.workloads[i], a.targets[i].bound
		breach += w.excess(t.worst(without, i, margin), bound) - w.excess(t.worst(with, i, margin), bound)
		gain -= w.waste(failedAttempts(with.forecast[i]), failedAttempts(without.forecast[i]))
		e := effect(without.forecast[i].Draws(w.figure(a.goal)), with.forecast[i].Draws(w.figure(a.goal)))
		if !e.Holds(0) {
			gain += w.progress(a.goal, w.now[a.goal]+t.change(without, i, a.goal).Value) - w.progress(a.goal, w.now[a.goal]+t.change(with, i, a.goal).Value)
		}
	}
	// On the way to a limit that cannot be met, a change must still make a difference.
	if t.breach(a, with, margin) > 0 {
		return hard*breach+gain > changeCharge && (breach > changeCharge || gain > changeCharge)
	}
	return breach > 0 || gain > changeCharge
}

// effect is the mean change between paired draws, with the 90% interval of that mean.
func effect(before, after []float64) figure.Figure {
	changes := make([]float64, len(after))
	for i := range changes {
		changes[i] = after[i] - before[i]
	}
	mean, sd := stat.MeanStdDev(changes, nil)
	n := float64(len(changes))
	half := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.95) * sd / math.Sqrt(n)
	return figure.Figure{Value: mean, Low: mean - half, High: mean + half}
}
