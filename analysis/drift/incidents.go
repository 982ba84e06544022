package drift

import (
	"math"
	"slices"
)

// calm returns the points outside short incidents. A slot or a few hours met one if they stand out from
// both the time before and the time after, which the start of a lasting change does not.
func (s *scale) calm(points []point) []point {
	var slots []point
	for run := range runs(points, 1) {
		slots = append(slots, point{at: run[0].at, tally: total(run)})
	}
	hours := slices.Collect(runs(slots, slotsPerHour))
	// The hours are those with calls, so that a route that sleeps at night is compared with its day.
	reach := min(int(slotsIn(Shortest)/slotsPerHour), len(hours))
	levels := make([]float64, len(hours)-reach+1) // of the hours from each one on
	for i := range levels {
		levels[i] = s.level(hours[i : i+reach])
	}
	struck := map[slot]bool{}
	strike := func(at slot) { struck[at-1], struck[at], struck[at+1] = true, true, true } // it began and ended mid-slot
	rests := make([]tally, len(hours))
	for i, hour := range hours {
		rests[i] = s.sift(hour, max(levels[max(i-reach+1, 0)], levels[min(i, len(levels)-1)]), strike)
	}
	// Near the end there is no time after. The best part of the last hours stands in for it, and is raised only if they all are.
	ending := math.Inf(1)
	for part := range slices.Chunk(hours[len(hours)-reach:], max(reach/4, 1)) {
		ending = min(ending, s.level(part))
	}
	// A longer incident moves the level of any time that holds it, and a milder one shows only in several hours together.
	for from := range hours {
		var spell tally
		for to := from + 1; to <= min(from+reach/2, len(hours)); to++ {
			spell.add(rests[to-1], 1)
			level := ending
			if to < len(levels) {
				level = levels[to]
			}
			if from >= reach {
				level = max(level, levels[from-reach])
			} else if to >= len(levels) {
				continue // the log is too short to have a level
			}
			worse := func(t tally) bool { return t.logged > 0 && t.mean() > (level+spell.mean())/2 }
			if worse(rests[from]) && worse(rests[to-1]) && s.standsOut(spell, level) {
				for _, p := range slices.Concat(hours[from:to]...) {
					strike(p.at)
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(points), func(p point) bool { return struck[p.at] })
}

// level returns the mean of some hours, without what stands out from that mean.
func (s *scale) level(hours [][]point) float64 {
	var kept tally
	for _, hour := range hours {
		kept.add(total(hour), 1)
	}
	for {
		var next tally
		for _, hour := range hours {
			next.add(s.sift(hour, kept.mean(), func(slot) {}), 1)
		}
		if next.logged == 0 || next.logged >= kept.logged {
			return kept.mean()
		}
		kept = next
	}
}

// sift drops the slots of an hour that stand out, and the rest too if together they do. It returns what is left.
func (s *scale) sift(hour []point, level float64, drop func(slot)) (rest tally) {
	for _, p := range hour {
		if s.standsOut(p.tally, level) {
			drop(p.at)
		} else {
			rest.add(p.tally, 1)
		}
	}
	if rest.logged == 0 || !s.standsOut(rest, level) {
		return rest
	}
	for _, p := range hour {
		drop(p.at)
	}
	return tally{}
}
