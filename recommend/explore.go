package recommend

import "slices"

// explore looks for the best regions of the whole space, and returns a point in each, best first.
// It climbs from several first guesses and drops the worse half of them after each round,
// when it also tells who is leading.
func (t *trial) explore(a *aim, budget float64, leading func(point)) []point {
	const guessing, starts, fewestGuesses, mostGuesses = 0.12, 6, 32, 400
	begin, origin := t.spent, t.origin()
	var guesses []point
	for len(guesses) < fewestGuesses || len(guesses) < mostGuesses && t.within(begin+guessing*budget) {
		for range 16 {
			guesses = append(guesses, t.tidy(origin.after(t.guess(t.free)...)))
		}
		t.read(guesses...)
	}
	a.firmness = soft
	climbers := []point{origin}
	for _, p := range t.ranked(a, guesses)[:min(len(slices.Compact(slices.Sorted(slices.Values(guesses)))), 8*starts)] {
		if len(climbers) < starts && t.at(p) != nil && t.protects(p) {
			climbers = append(climbers, p)
		}
	}
	for _, round := range []struct {
		until, firmness, strides float64
		keep                     int
	}{{0.45, soft, 2, 3}, {0.72, firm, 1, 2}, {1, firm, 1, 2}} {
		a.firmness = round.firmness
		climbers = t.climb(a, climbers, round.strides, begin+round.until*budget)
		leading(climbers[0])
		climbers = t.ranked(a, climbers)
		climbers = climbers[:min(len(climbers), round.keep)]
	}
	return climbers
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
func (t *trial) pursue(a *aim, budget float64, known ...point) point {
	a.firmness = firm
	start := t.best(a, t.ranked(a, known)[0], slices.Clone(t.order))
	return t.shorten(a, t.climb(a, []point{start}, 1, t.spent+budget)[0])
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
