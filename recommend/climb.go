package recommend

import (
	"cmp"
	"slices"
)

// move is a change to one knob, or to the knobs of one breaker, and what it did on its own.
type move struct {
	turns []turn
	// owner is the one workload that it acts on, or shared.
	owner int
	// probe is the point at which it was measured, and delta the change in each standing.
	probe  point
	delta  reading
	charge float64
}

const shared = -1

type turn struct{ knob, rung int }

func (p point) after(turns ...turn) point { return applied(p, []*move{{turns: turns}}) }

// step returns the best point that it finds near from, which may be from itself.
//
// It measures many single moves, adds up their effects on paper to find sets that do well
// together, and then measures those. A search that turned one knob at a time would stall at
// a bound, where a move that gains has to be paid for by another that saves.
func (t *trial) step(a *aim, from point, strides float64) point {
	if t.at(from) == nil {
		return from
	}
	moves, tried := t.survey(from, t.moves(from, strides))
	for _, m := range moves {
		t.idle[m.turns[0].knob] = true
	}
	const replans = 3
	for range replans {
		plans := t.plan(a, from, moves)
		t.read(plans...)
		tried = append(tried, plans...)
		if len(plans) == 0 {
			break
		}
		for _, i := range t.free {
			t.idle[i] = t.idle[i] && !slices.ContainsFunc(plans, func(p point) bool { return p[i] != from[i] })
		}
		// If the best plan gives up protection, plan again without the moves that do.
		best := t.ranked(a, plans)[0]
		if a.score(t, best) >= a.score(t, from) || t.protects(best) {
			break
		}
		suspects := slices.DeleteFunc(slices.Clone(moves), func(m *move) bool { return best.after(m.turns...) != best })
		t.pack(from, suspects)
		moves = slices.DeleteFunc(moves, func(m *move) bool { return slices.Contains(suspects, m) && !t.protectsIn(m.owner, m.probe) })
	}
	return t.best(a, from, append(tried, t.blend(a, from, tried)))
}

// ranked sorts points from the best down, without repeats.
func (t *trial) ranked(a *aim, points []point) []point {
	t.read(points...)
	scores := make(map[point]float64, len(points))
	for _, p := range points {
		scores[p] = a.score(t, p)
	}
	return slices.Compact(slices.SortedFunc(slices.Values(points), func(p, q point) int {
		return cmp.Or(cmp.Compare(scores[p], scores[q]), cmp.Compare(p, q))
	}))
}

// best returns the best of the points that keeps the current protection, if it beats the incumbent.
func (t *trial) best(a *aim, incumbent point, points []point) point {
	const mostChecks = 12
	points = t.ranked(a, points)
	for _, p := range points[:min(len(points), mostChecks)] {
		if a.score(t, p) >= a.score(t, incumbent) {
			break
		}
		if t.protects(p) {
			return p
		}
	}
	return incumbent
}

// moves lists the moves worth trying from a point.
func (t *tuner) moves(from point, strides float64) (moves []*move) {
	breakers := map[string][]int{}
	var paths []string
	for _, i := range t.free {
		k := &t.knobs[i]
		if k.breaker != "" {
			if breakers[k.breaker] = append(breakers[k.breaker], i); len(breakers[k.breaker]) == 1 {
				paths = append(paths, k.breaker)
			}
		}
		if !t.matters(from, i) {
			continue
		}
		rungs := k.tries(int(from[i]), strides, t.rng)
		if t.idle[i] {
			t.rng.Shuffle(len(rungs), func(x, y int) { rungs[x], rungs[y] = rungs[y], rungs[x] })
			rungs = rungs[:(len(rungs)+t.rng.IntN(3))/3]
		}
		for _, rung := range rungs {
			moves = append(moves, t.move(turn{i, rung}))
		}
	}
	// A breaker's settings work only together, so it is also tried whole.
	for _, path := range paths {
		for range int(4 * strides) {
			moves = append(moves, t.move(t.guess(breakers[path])...))
		}
	}
	return moves
}

func (t *tuner) move(turns ...turn) *move {
	m := &move{turns: turns, owner: shared}
	acted := t.actsOn[turns[0].knob]
	if len(acted) == 1 && !slices.ContainsFunc(turns, func(other turn) bool { return !slices.Equal(t.actsOn[other.knob], acted) }) {
		m.owner = acted[0]
	}
	return m
}

// guess sets each of the knobs at random, or leaves it as the current policy has it.
func (t *tuner) guess(knobs []int) (turns []turn) {
	for _, i := range knobs {
		k := &t.knobs[i]
		if turns = append(turns, turn{i, k.current}); t.rng.Float64() < prominence[k.key] {
			turns[len(turns)-1].rung = k.guess(t.rng.Float64())
		}
	}
	return turns
}

// batches groups moves that can be tried in one replay. Moves in different workloads hardly
// affect each other and are tallied apart, so many workloads take no more replays than one.
func batches(moves []*move) (all [][]*move) {
	used := map[int]int{}
	for _, m := range moves {
		if m.owner != shared {
			if used[m.owner] == len(all) {
				all = append(all, nil)
			}
			all[used[m.owner]] = append(all[used[m.owner]], m)
			used[m.owner]++
		}
	}
	for _, m := range moves {
		if m.owner == shared {
			all = append(all, []*move{m})
		}
	}
	return all
}

func applied(p point, moves []*move) point {
	rungs := []byte(p)
	for _, m := range moves {
		for _, t := range m.turns {
			rungs[t.knob] = byte(t.rung)
		}
	}
	return point(rungs)
}

// pack gives each move a probe, which it shares with the rest of its batch.
func (t *tuner) pack(from point, moves []*move) (probes []point) {
	for _, batch := range batches(moves) {
		probes = append(probes, t.tidy(applied(from, batch)))
		for _, m := range batch {
			m.probe = probes[len(probes)-1]
		}
	}
	return probes
}

// survey measures moves, through the scout if there is one. It also returns the points that this trial has read for it.
func (t *trial) survey(from point, moves []*move) (measured []*move, read []point) {
	if t.scout != nil {
		return t.scout.measure(from, moves), nil
	}
	measured = t.measure(from, moves)
	for _, m := range measured {
		read = append(read, m.probe)
	}
	return measured, read
}

// measure fills in each move's effect, and drops those that are no valid policy.
func (t *trial) measure(from point, moves []*move) []*move {
	t.read(t.pack(from, moves)...)
	moves = slices.DeleteFunc(moves, func(m *move) bool { return t.at(m.probe) == nil || t.at(from) == nil })
	before, charged := t.at(from), t.charge(from)
	for _, m := range moves {
		m.charge, m.delta = t.charge(t.tidy(from.after(m.turns...)))-charged, make(reading, len(before))
		for w, after := range t.at(m.probe) {
			if m.owner == shared || m.owner == w {
				m.delta[w] = after.plus(-1, before[w])
			}
		}
	}
	return moves
}

// blend gives each workload its own knobs from the point at which it did best.
func (t *trial) blend(a *aim, from point, tried []point) point {
	leader := t.ranked(a, append(tried, from))[0]
	tried = slices.DeleteFunc(slices.Clone(tried), func(p point) bool {
		return t.at(p) == nil || p.from(leader, t.owned[len(t.workloads)]) != p
	})
	blend := leader
	for w, knobs := range t.owned[:len(t.workloads)] {
		own := func(p point) float64 {
			sum := a.merit(t, w, &t.at(p)[w])
			for _, i := range knobs {
				sum += t.knobs[i].charge(int(p[i]))
			}
			return sum
		}
		best := leader
		for _, p := range tried {
			if own(p) < own(best) {
				best = p
			}
		}
		blend = blend.from(best, knobs)
	}
	return t.tidy(blend)
}
