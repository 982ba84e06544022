package recommend

import (
	"cmp"
	"slices"
)

// sketch is a set of moves with the result that their effects add up to.
type sketch struct {
	moves     []*move
	standings reading
	charge    float64
	score     float64
}

// plan returns points that promise to beat from, if the effects of moves add up.
func (t *trial) plan(a *aim, from point, moves []*move) (plans []point) {
	byOwner := make([][]*move, len(t.workloads)+1) // the shared ones come first
	for _, m := range moves {
		byOwner[m.owner+1] = append(byOwner[m.owner+1], m)
	}
	// complete adds, for each rank, every workload's own set of that rank to a set of shared moves.
	complete := func(base sketch, ranks int) {
		points := slices.Repeat([]point{applied(from, base.moves)}, ranks)
		for w := range t.workloads {
			own := t.sketches(a, sketch{standings: base.standings}, byOwner[w+1], w, w+1)
			for rank := range min(ranks, len(own)) {
				points[rank] = applied(points[rank], own[rank].moves)
			}
		}
		for _, p := range points {
			if p = t.tidy(p); p != from {
				plans = append(plans, p)
			}
		}
	}
	const ownPlans, sharedPlans = 10, 6
	start := sketch{standings: t.at(from)}
	complete(start, ownPlans)
	common := t.sketches(a, start, byOwner[0], 0, len(t.workloads))
	for _, s := range common[:min(len(common), sharedPlans)] {
		complete(s, 1)
		plans = append(plans, t.tidy(applied(from, s.moves)))
	}
	return plans
}

// sketches finds good sets of moves for the workloads from one index up to another, by beam search.
// Effects add up less well the more there are, so it returns the best of each size in turn.
func (t *trial) sketches(a *aim, start sketch, moves []*move, from, to int) (found []sketch) {
	const width, depth = 10, 5
	type option struct {
		base  *sketch
		move  *move
		score float64
	}
	beam, levels := []sketch{start}, [][]sketch{}
	for range depth {
		var options []option
		for i := range beam {
			s := &beam[i]
			for _, m := range moves {
				if slices.ContainsFunc(s.moves, m.clashes) {
					continue
				}
				score := s.charge + m.charge
				for w := from; w < to; w++ {
					sum := s.standings[w].plus(1, m.delta[w])
					score += a.merit(t, w, &sum)
				}
				// A pair may start from a move that loses, such as one past a bound. After that each must gain.
				if len(s.moves) == 0 || score < s.score {
					options = append(options, option{s, m, score})
				}
			}
		}
		slices.SortStableFunc(options, func(x, y option) int { return cmp.Compare(x.score, y.score) })
		keep := width
		if len(levels) == 0 {
			keep = len(options)
		}
		var next []sketch
		for i, o := range options {
			// The same set is reached in several orders.
			if len(next) < keep && (i == 0 || o.score-options[i-1].score > 1e-12) {
				s := sketch{append(slices.Clone(o.base.moves), o.move), slices.Clone(o.base.standings), o.base.charge + o.move.charge, o.score}
				for w := from; w < to; w++ {
					s.standings[w] = s.standings[w].plus(1, o.move.delta[w])
				}
				next = append(next, s)
			}
		}
		beam, levels = next, append(levels, next)
	}
	var staying float64
	for w := from; w < to; w++ {
		staying += a.merit(t, w, &start.standings[w])
	}
	for rank := range width {
		for _, level := range slices.Backward(levels) {
			if rank < len(level) && (level[rank].score < staying || to-from > 1) {
				found = append(found, level[rank])
			}
		}
	}
	return found
}

// clashes reports whether two moves turn the same knob.
func (m *move) clashes(other *move) bool {
	return slices.ContainsFunc(m.turns, func(t turn) bool {
		return slices.ContainsFunc(other.turns, func(o turn) bool { return o.knob == t.knob })
	})
}
