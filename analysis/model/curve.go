package model

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
)

// curve is the survival curve of one route's answers in one state: the share
// still running at each multiple of the expected latency. It assumes no shape.
// It is a life table, so an attempt that was cut counts only while it ran.
type curve struct {
	// Up to knee, a ratio is latency / expected. Past it, each further unit is a
	// fixed time, typical: a stall does not grow with the answer. +Inf is no knee.
	knee, typical float64
	kneeSDs       float64
	centre        float64 // the median ratio
	edges         []float64
	// ended and passed count, by bin, the attempts that ended in it and that outlasted it, prior included.
	ended, passed []float64
	// From bin tailFrom on nothing was watched, but attempts were still running.
	// They are taken to end at the rate last seen: tailEnded per tailWatched of log time.
	tailFrom               int
	tailEnded, tailWatched float64
	mean                   timing
	streams                []streamExample
	// band marks the curve of only some of a state's sizes.
	band bool
}

// ratio converts a latency; latency converts back.
func (c *curve) ratio(latency, expected float64) float64 {
	if latency <= c.knee*expected {
		return latency / expected
	}
	return c.knee + (latency-c.knee*expected)/c.typical
}

func (c *curve) latency(ratio, expected float64) float64 {
	if ratio <= c.knee {
		return ratio * expected
	}
	return c.knee*expected + (ratio-c.knee)*c.typical
}

func (c *curve) binOf(ratio float64) int {
	i, _ := slices.BinarySearch(c.edges, ratio)
	return min(max(i-1, 0), len(c.edges)-2)
}

// point is a sample reduced to what a curve needs.
type point struct {
	latency, expected, weight float64
	cut                       bool
}

// fitCurve fits a curve. like, which may be nil, lends its shape with the weight of priorWeight attempts.
func fitCurve(points []point, s *scale, like *curve, priorWeight float64) curve {
	c := countCurve(points, s.typical, s.sd, like)
	c.fitTail(points)
	c.addPrior(s.sd, like, priorWeight)
	c.mean = c.draw(nil)
	return c
}

// fitBand fits the curve of requests of about one size. Where they are few, it follows the curve of all.
func fitBand(points []point, sd float64, all *curve) curve {
	const priorWeight = 100
	c := countCurve(points, points[len(points)/2].expected, sd, all)
	c.band, c.tailFrom = true, len(c.ended)
	c.addPrior(sd, all, priorWeight)
	c.mean = c.draw(nil)
	return c
}

// countCurve makes the life table.
func countCurve(points []point, typical, sd float64, like *curve) curve {
	var ratios []float64
	for _, p := range points {
		if !p.cut {
			ratios = append(ratios, p.latency/p.expected)
		}
	}
	base := curve{typical: typical, kneeSDs: math.Inf(1), centre: median(ratios, 1)}
	if like != nil {
		base.kneeSDs = like.kneeSDs
	}
	base.edges = binEdges(base.centre, sd)

	// Whether slow attempts are slow in proportion or by a fixed time is the data's to say.
	const evidenceToDiffer = 3 // in log-likelihood
	var best curve
	bestFit := math.Inf(-1)
	for _, sds := range []float64{math.Inf(1), 4, 2.5, 1.5, 0.75} {
		c := base
		c.kneeSDs, c.knee = sds, base.centre*math.Exp(sds*sd)
		fit := c.count(points)
		if sds == base.kneeSDs {
			fit += evidenceToDiffer
		}
		if fit > bestFit {
			best, bestFit = c, fit
		}
	}
	return best
}

// binEdges are fine about the centre and widen into the tails.
func binEdges(centre, sd float64) (edges []float64) {
	const step, lowest, farthest = 0.08, -34, 10
	for i := lowest; ; i++ {
		x := sd * math.Sinh(float64(i)*step)
		if edges = append(edges, centre*math.Exp(x)); x > farthest {
			return edges
		}
	}
}

// count fills in the life table and returns its log-likelihood.
func (c *curve) count(points []point) (fit float64) {
	bins := len(c.edges) - 1
	c.ended, c.passed = make([]float64, bins), make([]float64, bins)
	left := make([]float64, bins)
	for _, p := range points {
		ratio := c.ratio(p.latency, p.expected)
		bin := c.binOf(ratio)
		left[bin] += p.weight
		width := c.edges[bin+1] - c.edges[bin]
		if p.cut {
			c.passed[bin] += p.weight * min(max(ratio-c.edges[bin], 0)/width, 1)
			continue
		}
		c.ended[bin] += p.weight
		if ratio > c.knee {
			fit -= p.weight * math.Log(width*c.typical/p.expected)
		} else {
			fit -= p.weight * math.Log(width)
		}
	}
	beyond := 0.0
	for bin := bins - 1; bin >= 0; bin-- {
		c.passed[bin] += beyond
		beyond += left[bin]
		total := c.ended[bin] + c.passed[bin]
		fit += xLogShare(c.ended[bin], total) + xLogShare(c.passed[bin], total)
	}
	return fit
}

func xLogShare(x, total float64) float64 {
	if x <= 0 {
		return 0
	}
	return x * math.Log(x/total)
}

// fitTail measures how fast the slowest attempts were ending when the log stopped watching them.
func (c *curve) fitTail(points []point) {
	c.tailFrom = len(c.ended)
	var cuts []float64
	for _, p := range points {
		if ratio := c.ratio(p.latency, p.expected); p.cut && ratio > c.centre {
			cuts = append(cuts, ratio)
		}
	}
	if len(cuts) == 0 {
		return
	}
	// The last few attempts would each decide a large share, so the rate takes over before them.
	const fewest, enough, doubling = 3, 20, 2
	usualCut := median(cuts, 0)
	last := len(c.ended) - 1
	for last > 0 && c.ended[last]+c.passed[last] == 0 {
		last--
	}
	for c.tailFrom = last + 1; c.tailFrom > c.binOf(usualCut) && c.ended[c.tailFrom-1]+c.passed[c.tailFrom-1] < fewest; {
		c.tailFrom--
	}
	c.tailEnded, c.tailWatched = 0.5, 0.5 // with nothing seen, half end by each doubling of the time
	for bin := last; bin >= 0 && c.tailEnded < enough && c.edges[bin+1] > max(usualCut/doubling, c.centre); bin-- {
		c.tailEnded += c.ended[bin]
		c.tailWatched += (c.passed[bin] + c.ended[bin]/2) * math.Log(c.edges[bin+1]/c.edges[bin])
	}
}

// addPrior adds made-up attempts that follow like, moved to this curve's centre, or else a log-logistic law.
func (c *curve) addPrior(sd float64, like *curve, weight float64) {
	survival := func(ratio float64) float64 {
		if like != nil && c.band {
			return like.mean.survival(like, like.ratio(c.latency(ratio, c.typical), c.typical))
		}
		if like != nil {
			return like.mean.survival(like, ratio*like.centre/c.centre)
		}
		return 1 / (1 + math.Pow(ratio/c.centre, math.Pi/math.Sqrt(3)/sd))
	}
	before := 1.0
	for bin := range c.ended {
		after := survival(c.edges[bin+1])
		c.ended[bin] += weight * (before - after)
		c.passed[bin] += weight * after
		before = after
	}
}

// timing is one plausible survival curve: the share still running at each edge.
// What is left at the last edge hangs.
type timing struct {
	left []float64
	// guide holds, for each slice of [0, 1), the first bin that a share in it can fall in.
	guide [128]uint8
}

// draw returns a curve that the counts allow, or with a nil rng their mean.
func (c *curve) draw(rng *rand.Rand) timing {
	t := timing{left: make([]float64, len(c.edges))}
	t.left[0] = 1
	tailRate := 0.0
	if c.tailFrom < len(c.ended) {
		tailRate = c.tailEnded / c.tailWatched
		if rng != nil {
			const rateDoubt = 0.5 // the rate need not hold past where it was seen
			tailRate = gamma(rng, c.tailEnded) / c.tailWatched * math.Exp(rateDoubt*rng.NormFloat64())
		}
	}
	for bin, ended := range c.ended {
		passing, total := 0.0, ended+c.passed[bin]
		switch {
		case bin >= c.tailFrom:
			passing = math.Pow(c.edges[bin]/c.edges[bin+1], tailRate)
		case total > 0.5 && rng != nil:
			passing = beta(rng, c.passed[bin], ended)
		case total > 0:
			passing = c.passed[bin] / total
		}
		t.left[bin+1] = t.left[bin] * passing
	}
	bin := 0
	for i := len(t.guide) - 1; i >= 0; i-- {
		for bin < len(c.ended) && t.left[bin+1] >= float64(i+1)/float64(len(t.guide)) {
			bin++
		}
		t.guide[i] = uint8(bin)
	}
	return t
}

// survival returns the share still running at a ratio.
func (t *timing) survival(c *curve, ratio float64) float64 {
	bin := c.binOf(ratio)
	along := min(max((ratio-c.edges[bin])/(c.edges[bin+1]-c.edges[bin]), 0), 1)
	return t.left[bin] + along*(t.left[bin+1]-t.left[bin])
}

// ratioAt returns the ratio at which a share in [0, 1) is still running, or +Inf.
func (t *timing) ratioAt(c *curve, share float64) float64 {
	for bin := int(t.guide[int(share*float64(len(t.guide)))%len(t.guide)]); bin+1 < len(t.left); bin++ {
		if after := t.left[bin+1]; after <= share && after < t.left[bin] {
			along := (t.left[bin] - share) / (t.left[bin] - after)
			return c.edges[bin] + along*(c.edges[bin+1]-c.edges[bin])
		}
	}
	return math.Inf(1)
}

// median returns the median of enough of the values, which it may reorder, or ifEmpty.
func median(values []float64, ifEmpty float64) float64 {
	const enough = 4001
	return figure.Or(figure.QuantileOf(thin(values, enough), 0.5), ifEmpty)
}

// thin returns at most most of the items, evenly spaced.
func thin[T any](items []T, most int) []T {
	if len(items) <= most {
		return items
	}
	kept := make([]T, most)
	for i := range kept {
		kept[i] = items[i*len(items)/most]
	}
	return kept
}
