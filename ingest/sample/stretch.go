package sample

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Step is the width of a [Slice]. Slices start on its multiples, so stretches keep to calendar minutes.
const Step = time.Minute

// shape is how long a stretch warms up, and how long it then counts.
type shape struct{ warm, length time.Duration }

// shapes lists the longest first. A minute of warm-up fills a quota's window, and outlasts most breakers' cooldowns.
var shapes = []shape{
	{15 * time.Minute, 30 * time.Minute}, {10 * time.Minute, 15 * time.Minute}, {5 * time.Minute, 10 * time.Minute},
	{3 * time.Minute, 5 * time.Minute}, {2 * time.Minute, 3 * time.Minute}, {time.Minute, 2 * time.Minute}, {time.Minute, time.Minute},
}

const (
	// Stretches are made longer only while there are enough of them. With under the fewest, their spread says too little of their error.
	enoughStretches, fewestStretches = 32, 8
	// mostStretches bounds the condition that a server is sent.
	mostStretches = 200
)

// Stretches chooses periods that hold at most so many rows, warm-up included, and weights them to stand for all the slices.
// The slices are in order of time. It returns nil when the rows are too few for a sample that means anything.
func Stretches(slices []Slice, rows int64) (chosen []Stretch) {
	for _, s := range shapes {
		all := periodsOf(slices, s)
		if chosen = s.within(all, rows); len(chosen) >= enoughStretches || len(chosen) == len(all) {
			return chosen
		}
	}
	if len(chosen) < fewestStretches {
		return nil
	}
	return chosen
}

// within returns as many of the periods as the rows pay for.
func (s shape) within(all []period, rows int64) []Stretch {
	for n := min(len(all), mostStretches); n > 0; n-- {
		if chosen, cost := s.pick(all, n); cost <= rows {
			return chosen
		}
	}
	return nil
}

// pick takes n periods at even steps through their summed chances. Like periods lie together, so each sort gets its share.
func (s shape) pick(all []period, n int) (chosen []Stretch, rows int64) {
	type picked struct {
		*period
		weight float64
		rank   int
	}
	var picks []picked
	due, scale := 0.5, chancePerInterest(all, n)
	for i := range all {
		chance := min(all[i].interest*scale, 1)
		if due += chance; due >= 1 {
			due, picks = due-1, append(picks, picked{&all[i], 1 / chance, len(picks)})
		}
	}
	slices.SortFunc(picks, func(a, b picked) int { return a.from.Compare(b.from) })
	for i, p := range picks {
		next := Stretch{Warm: p.from, From: p.from, To: p.from.Add(s.length), Weight: p.weight, Rank: p.rank}
		if rows += p.rows; i == 0 || chosen[i-1].To.Before(p.from) { // or else the stretch before is its warm-up
			next.Warm, rows = p.from.Add(-s.warm), rows+p.warmRows
		}
		chosen = append(chosen, next)
	}
	return chosen, rows
}

// chancePerInterest returns the factor at which the periods' chances, none over 1, add up to n.
func chancePerInterest(all []period, n int) (scale float64) {
	if n == len(all) {
		return math.Inf(1)
	}
	for sure := -1; ; {
		count, rest := 0, 0.0
		for i := range all {
			if all[i].interest*scale >= 1 {
				count++
			} else {
				rest += all[i].interest
			}
		}
		if count <= sure {
			return scale
		}
		sure, scale = count, float64(n-count)/cmp.Or(rest, 1)
	}
}
