package recommend

import (
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/experiment"
)

func (k *knob) edit(rung int) Edit {
	return Edit{Setting: k.name, From: k.format(k.values[k.current]), To: k.format(k.values[rung])}
}

// changes makes the case for each of a winner's changes, by leaving it out and keeping the rest.
func (t *tuner) changes(goal Measure, winner *verdict) (changes []Change) {
	moves := t.omissions(winner.point)
	probes := []point{winner.point}
	for _, m := range moves {
		probes = append(probes, m.probe)
	}
	watched := t.watch(probes)
	with := t.assess(winner.point)
	for _, m := range moves {
		i := m.turns[0].knob
		k, without := &t.knobs[i], t.assess(m.probe)
		c := Change{Edit: k.edit(int(winner.point[i])), Effects: map[string]Effect{}}
		for _, w := range t.actsOn[i] {
			var e Effect
			for m := range measures {
				name := t.workloads[w].figure(m)
				e.Without[m] = *without.forecast[w].At(name)
				e.Difference[m] = experiment.MeanChange(without.forecast[w], with.forecast[w], name)
			}
			c.Effects[t.workloads[w].name] = e
		}
		c.Reason = exhibit{
			knob: k, from: k.values[k.current], to: t.value(winner.point, i), incidents: t.incidents,
			with: watched[winner.point].of(k), without: watched[m.probe].of(k),
		}.reason()
		if k.outOfBounds {
			c.Reason = "It was outside the bounds under tune. " + c.Reason
		}
		changes = append(changes, c)
	}
	for n, curve := range t.curves(goal, winner, moves) {
		changes[n].Curve = curve
	}
	return changes
}

// curves turns each changed knob through its range, around the winner.
func (t *tuner) curves(goal Measure, winner *verdict, changed []*move) []*Curve {
	const each = 3 // tries on either side
	var sweep []*move
	for _, c := range changed {
		i := c.turns[0].knob
		k, at := &t.knobs[i], int(winner.point[i])
		if k.values[at] == off || k.key == "classes" || k.key == "chain" {
			continue
		}
		rungs, below, above := []int{k.current, at}, at, at
		for range each {
			below, above = k.away(below, -0.75), k.away(above, 0.75)
			rungs = append(rungs, below, above)
		}
		for _, rung := range slices.Compact(slices.Sorted(slices.Values(rungs))) {
			if k.values[rung] != off {
				sweep = append(sweep, t.move(turn{i, rung}))
			}
		}
	}
	sweep = t.broad.measure(winner.point, sweep)
	curves, centre := make([]*Curve, len(changed)), t.broad.at(winner.point)
	for _, m := range sweep {
		i := m.turns[0].knob
		k, n := &t.knobs[i], slices.IndexFunc(changed, func(c *move) bool { return c.turns[0].knob == i })
		w := slices.MaxFunc(t.actsOn[i], func(x, y int) int { return int(t.workloads[x].requests - t.workloads[y].requests) })
		unit, times := k.unit()
		if curves[n] == nil {
			curves[n] = &Curve{Workload: t.workloads[w].name, Unit: unit, Current: times * k.values[k.current], Chosen: times * t.value(winner.point, i)}
		}
		// The trial gives the shape, and the confirmed figure the level.
		moved := centre[w].plus(1, m.delta[w])
		shift := t.broad.estimate(w, &moved)[goal] - t.broad.estimate(w, &centre[w])[goal]
		value := goal.shown(goal.shown(winner.forecast[w].At(t.workloads[w].figure(goal)).Value) + shift)
		curves[n].Points = append(curves[n].Points, [2]float64{times * k.values[m.turns[0].rung], value})
	}
	return curves
}

// unit returns the unit that a knob's values are shown in, and the factor that converts them.
func (k *knob) unit() (figure.Unit, float64) {
	switch {
	case slices.Contains(durationKeys, k.key):
		return figure.Milliseconds, 1000
	case k.key == "failure_rate":
		return figure.Share, 1
	case k.key == "hourly_budget_usd", k.key == "daily_budget_usd":
		return figure.USD, 1
	}
	return figure.Count, 1
}
