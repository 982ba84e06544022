package recommend

import (
	"slices"

	"github.com/hindcast/hindcast/sim/experiment"
)

// prune takes back each change that is neither shown to help the goal nor needed to keep a limit.
func (t *trial) prune(a *aim, v *verdict, margin float64) *verdict {
	for {
		whole := v
		idle := slices.DeleteFunc(t.omissions(whole.point), func(m *move) bool {
			return t.knobs[m.turns[0].knob].outOfBounds || t.earns(a, t.assess(m.probe), whole, m.owner, margin)
		})
		// Two changes may each be idle only while the other stays, so each is tried again on what is left.
		for _, batch := range batches(idle) {
			without := t.assess(t.tidy(applied(v.point, batch)))
			batch = slices.DeleteFunc(batch, func(m *move) bool { return t.earns(a, without, v, m.owner, margin) })
			if shorter := t.assess(t.tidy(applied(v.point, batch))); (t.breach(a, shorter, 1) == 0 || t.breach(a, v, 1) > 0) && t.protects(shorter.point) {
				v = shorter
			}
		}
		if v == whole {
			return v
		}
	}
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
		w := &t.workloads[i]
		helps := func(m Measure) bool {
			e := experiment.MeanChange(without.forecast[i], with.forecast[i], w.figure(m))
			return !e.Holds(0) && e.Value > 0 == (m == Failures)
		}
		// A change that is not shown to help anything cannot be needed for the last of a margin.
		asked := 1.0
		if helps(P99) || helps(Cost) || helps(Failures) {
			asked = margin
		}
		breach += t.breachIn(i, a, without, asked) - t.breachIn(i, a, with, asked)
		gain -= w.waste(failedAttempts(with.forecast[i]), failedAttempts(without.forecast[i]))
		if saved := w.progress(a.goal, without.outlooks[i].value[a.goal]) - w.progress(a.goal, with.outlooks[i].value[a.goal]); saved < 0 || helps(a.goal) {
			gain += saved
		}
	}
	// On the way to a limit that cannot be met, a change must still make a difference.
	if t.breach(a, with, 1) > 0 {
		return breach > changeCharge || breach >= 0 && gain > changeCharge
	}
	return breach > 0 || gain > changeCharge
}
