package recommend

import "slices"

// explore looks for the best regions of the whole space, and returns a point in each, best first.
// It climbs from the current policy and from the best of many guesses, with the bounds still soft.
func (t *trial) explore(a *aim, budget float64) []point {
	const guessing, fewestGuesses, mostGuesses = 0.25, 32, 400
	begin, origin, starts := t.spent, t.origin(), 1+t.scaled(5)
	var guesses []point
	for len(guesses) < fewestGuesses || len(guesses) < mostGuesses && t.within(begin+guessing*budget) {
		for range 16 {
			guesses = append(guesses, t.tidy(origin.after(t.guess(t.free)...)))
		}
		t.read(guesses...)
	}
	a.firmness = soft
	climbers := []point{origin}
	guesses = t.ranked(a, guesses)
	for _, p := range guesses[:min(len(guesses), 8*starts)] {
		if len(climbers) < starts && t.at(p) != nil && t.protects(p) {
			climbers = append(climbers, p)
		}
	}
	return t.climb(a, climbers, 2, begin+budget)
}

// refine climbs on from the best few of some points. After each round it has the
// leader assessed, and makes the bounds firmer if that has passed them.
func (t *trial) refine(a *aim, climbers []point, budget float64, assess func(point) (kept bool)) []point {
	const firmer = 2.5
	begin, survivors := t.spent, []int{3, 2, 1}
	a.firmness = firm
	for round, keep := range survivors {
		// What was learnt, and the firmer bounds, may favour a point that was passed over.
		climbers = t.ranked(a, append(climbers, t.bestSeen(a, climbers[0])))
		climbers = t.climb(a, climbers[:min(len(climbers), t.scaled(keep))], 1, begin+budget*float64(round+1)/float64(len(survivors)))
		if !assess(climbers[0]) {
			a.firmness *= firmer
		}
	}
	return climbers
}

// bestSeen returns the best of the points that the trial has read, or a blend of them, if it beats the incumbent.
func (t *trial) bestSeen(a *aim, incumbent point) point {
	seen := slices.Clone(t.order)
	return t.best(a, incumbent, append(seen, t.blend(a, incumbent, seen)))
}

// climb steps from each point in turn, until the work is spent or none gains any more. It returns them best first.
func (t *trial) climb(a *aim, points []point, strides, until float64) []point {
	// Steps are partly random, so one that finds nothing is not yet the end.
	const patience = 3
	points = slices.Clone(points)
	stalled := make([]int, len(points))
	for first := true; slices.Min(stalled) < patience && (first || t.within(until)); first = false {
		for i, p := range points {
			if stalled[i] == patience || i > 0 && !t.within(until) {
				continue
			}
			if points[i] = t.step(a, p, strides*float64(1+stalled[i])); points[i] == p {
				stalled[i]++
			} else {
				stalled[i] = 0
			}
		}
	}
	return t.ranked(a, points)
}

// pursue looks for a point for another aim, starting from the best that earlier searches came across.
func (t *tuner) pursue(a *aim, from point, budget float64) point {
	clear(t.idle)
	t.broad.learn()
	start := t.broad.best(a, from, []point{t.origin(), t.rough.bestSeen(a, from), t.broad.bestSeen(a, from)})
	a.firmness = hard / 2
	return t.broad.shorten(a, t.broad.climb(a, []point{start}, min(1+t.effort/2, 1.5), t.spent+budget)[0])
}

// shorten takes back, one by one, the changes that do not pay their charge.
func (t *trial) shorten(a *aim, p point) point {
	for t.at(p) != nil {
		moves, tried := t.survey(p, t.undoing(p))
		shorter := t.best(a, p, append(tried, t.plan(a, p, moves)...))
		if shorter == p {
			break
		}
		p = shorter
	}
	return p
}

// undoing returns a move to take back each change at a point.
func (t *tuner) undoing(p point) (moves []*move) {
	for _, i := range t.free {
		if current := t.knobs[i].current; int(p[i]) != current {
			moves = append(moves, t.move(turn{i, current}))
		}
	}
	return moves
}
