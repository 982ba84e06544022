package sample

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"
)

// The traits by which periods are told apart.
const (
	byTrouble = iota
	bySlowness
	byChange // trouble began or ended, which is when breakers differ
	byLoad
	traits
)

// period is a candidate for a stretch.
type period struct {
	from           time.Time
	rows, warmRows int64
	traits         [traits]float64
	// interest is what its chance is in proportion to.
	interest float64
}

// periodsOf cuts the time into periods of a shape, and returns those that have rows, like ones together.
func periodsOf(counted []Slice, s shape) (all []period) {
	for i := 0; i < len(counted); {
		p, first := period{from: counted[i].At.UTC().Truncate(s.length)}, i
		for ; i < len(counted) && counted[i].At.Before(p.from.Add(s.length)); i++ {
			p.rows += counted[i].Rows
			p.traits[byTrouble] += float64(counted[i].Troubled)
			p.traits[bySlowness] += float64(counted[i].Slow)
		}
		for ; first > 0 && !counted[first-1].At.Before(p.from.Add(-s.warm)); first-- {
			p.warmRows += counted[first-1].Rows
		}
		if p.rows > 0 {
			p.traits[byTrouble] /= float64(p.rows)
			p.traits[bySlowness] /= float64(p.rows)
			p.traits[byChange], p.traits[byLoad] = swing(counted[first:i]), float64(p.rows)
			all = append(all, p)
		}
	}
	if len(all) > 0 {
		weigh(all)
		arrange(all)
		// The load that a route must carry is that of the peak, so that is sure to be chosen.
		const sure = 1e30
		peak := slices.MaxFunc(counted, func(a, b Slice) int { return cmp.Compare(a.Rows-a.Troubled, b.Rows-b.Troubled) })
		if i := slices.IndexFunc(all, func(p period) bool { return p.from.Equal(peak.At.Truncate(s.length)) }); i >= 0 {
			all[i].interest = sure
		}
	}
	return all
}

// swing returns how far the troubled share of the slices ranges.
func swing(counted []Slice) float64 {
	low, high := 1.0, 0.0
	for _, c := range counted {
		share := float64(c.Troubled) / float64(max(c.Rows, 1))
		low, high = min(low, share), max(high, share)
	}
	return high - low
}

// weigh sets each period's interest, and puts its traits on scales that can be compared.
func weigh(all []period) {
	// Each trait draws up to this much interest to where it is above the usual. All rows alike draw 1.
	pull := [traits]float64{byTrouble: 0.8, bySlowness: 0.8, byChange: 0.3}
	// A trait whose excess is well under this share of all rows is noise, and draws little.
	const slight = 0.002
	values, rows := make([]float64, len(all)), make([]float64, len(all))
	for i := range all {
		rows[i], all[i].interest = float64(all[i].rows), float64(all[i].rows)
	}
	for t := range byLoad {
		for i := range all {
			values[i] = all[i].traits[t]
		}
		usual := slices.Sorted(slices.Values(values))[len(values)/2]
		for i := range all {
			values[i] = max(values[i]-usual-2*math.Sqrt(usual/rows[i]), 0)
		}
		mean := stat.Mean(values, rows) + slight
		for i := range all {
			drawn := pull[t] * values[i] / mean
			all[i].interest += rows[i] * drawn
			all[i].traits[t] = math.Log1p(drawn)
		}
	}
	for i := range all {
		all[i].traits[byLoad] = math.Log(rows[i])
	}
}

// arrange puts like periods together: it halves their interest by the trait in which they differ most, and then each half.
func arrange(all []period) {
	if len(all) < 3 {
		return
	}
	values, interest, total := make([]float64, len(all)), make([]float64, len(all)), 0.0
	for i := range all {
		interest[i], total = all[i].interest, total+all[i].interest
	}
	widest, most := 0, 0.0
	for t := range traits {
		for i := range all {
			values[i] = all[i].traits[t]
		}
		if spread := stat.PopVariance(values, interest); spread > most {
			widest, most = t, spread
		}
	}
	slices.SortStableFunc(all, func(a, b period) int { return cmp.Compare(a.traits[widest], b.traits[widest]) })
	half := 1
	for sum := all[0].interest; half < len(all)-1 && sum < total/2; half++ {
		sum += all[half].interest
	}
	arrange(all[:half])
	arrange(all[half:])
}
