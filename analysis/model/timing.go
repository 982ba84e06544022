package model

import (
	"cmp"
	"math"
	"slices"
)

// mostSamples bounds the samples behind one curve. It still resolves one attempt in 30,000.
const mostSamples = 30_000

// samplesOf returns, by state, some of the attempts that the route worked on.
func (m *Model) samplesOf(r *route) [][]sample {
	counts := make([]int, len(r.states))
	for _, c := range r.calls {
		counts[m.notes[c.attempt].state]++
	}
	samples := make([][]sample, len(r.states))
	for k, n := range counts {
		samples[k] = make([]sample, 0, min(n, mostSamples*11/10))
	}
	for _, c := range r.calls {
		k := m.notes[c.attempt].state
		if pick(mix(uint64(c.attempt)), counts[k]) < mostSamples && m.trace.Attempts[c.attempt].ran() {
			samples[k] = append(samples[k], m.sampleOf(c))
		}
	}
	for _, b := range m.trace.Benchmarks {
		if int(b.Route) == r.index && b.Class.Answered() && known(b.LatencyMS) {
			samples[0] = append(samples[0], sample{
				input: orZero(float64(b.InputTokens)), output: orZero(float64(b.OutputTokens)),
				latency: max(float64(b.LatencyMS), shortestMS), ttft: float64(b.TTFTMS), weight: 1, workload: len(m.workloads),
			})
		}
	}
	return samples
}

// fitTiming fits how long the route's answers take, by size and by state.
func (m *Model) fitTiming(r *route) {
	byState := m.samplesOf(r)
	m.fitScales(r, r.levelled(byState))
	// The weight of each curve's prior, in attempts. A state of hangs owes little to the usual one.
	const ofUsualState, ofUsualForHangs, ofBusierRoute, ofNothing = 3.0, 0.3, 10, 1
	for k, samples := range byState {
		points, ended := r.pointsOf(samples)
		like, weight := &r.states[0].curve, ofUsualState
		switch {
		case k > 0 && ended < len(samples)/2:
			weight = ofUsualForHangs
		case k == 0 && r.like != nil:
			like, weight = &r.like.states[0].curve, ofBusierRoute
		case k == 0:
			like, weight = nil, ofNothing
		}
		r.states[k].curve = fitCurve(points, r.scale, like, weight)
		r.states[k].curve.streams = streamExamples(r, &r.states[k].curve, samples)
	}
}

// fitSizedCurves fits each rich state's curves by size. Where many attempts were cut, the longest answers were hardly seen, and one curve serves.
func (m *Model) fitSizedCurves(r *route) {
	const enough, mostCut = 2000, 0.02
	for k, samples := range m.samplesOf(r) {
		s := &r.states[k]
		if len(samples) < enough {
			continue
		}
		slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(r.expected(a), r.expected(b)) })
		points, ended := r.pointsOf(samples)
		n := len(points)
		if float64(n-ended) > mostCut*float64(n) || points[n-1].expected < 2*points[0].expected {
			continue
		}
		from := 0
		for _, upTo := range []float64{0.25, 0.6, 0.85, 0.96, 1} {
			to := int(upTo * float64(n))
			c := fitBand(points[from:to], r.scale.sd, &s.curve)
			c.streams = streamExamples(r, &c, samples[from:to])
			s.bands, s.bandEdges, from = append(s.bands, c), append(s.bandEdges, points[to-1].expected), to
		}
	}
}

// pointsOf returns the samples as points, and how many of them were not cut.
func (r *route) pointsOf(samples []sample) (points []point, ended int) {
	var weights moments
	for _, s := range samples {
		weights.add(s.weight)
		ended += index(!s.cut)
	}
	points = make([]point, len(samples))
	for i, s := range samples {
		points[i] = point{s.least(r), r.expected(s), s.weight * weights.effective(), s.cut}
	}
	return points, ended
}

// levelled returns the samples to fit the scale to: the usual state's, and where
// those are few, the other states' too with their slowdown taken out.
func (r *route) levelled(byState [][]sample) []sample {
	const enough, mostCut = 1000, 0.2
	all := byState[0]
	if len(all) >= enough {
		return all
	}
	level := func(samples []sample) (ratio, cutShare float64) {
		var ratios []float64
		for _, s := range samples {
			if !s.cut {
				ratios = append(ratios, s.latency/r.expected(s))
			}
		}
		return median(ratios, 1), 1 - float64(len(ratios))/float64(len(samples))
	}
	usual, _ := level(all)
	all = slices.Clone(all)
	for _, samples := range byState[1:] {
		if ratio, cutShare := level(samples); cutShare < mostCut {
			for _, s := range samples {
				s.latency *= usual / ratio
				all = append(all, s)
			}
		}
	}
	return all
}

// fitScales fits the route's scale, and one for each workload that has the samples for it.
func (m *Model) fitScales(r *route, samples []sample) {
	const enough = 100
	// One more place is for benchmarks, which belong to no workload.
	byWorkload := make([][]sample, len(m.workloads)+1)
	r.scales = make([]*scale, len(byWorkload))
	var like *scale
	if r.like != nil {
		like = r.like.scale
	}
	if !slices.ContainsFunc(samples, func(s sample) bool { return !s.cut }) {
		r.scale = like
		if like == nil {
			r.scale = &scale{coef: [3]float64{1000}, typical: 1000, sd: 1} // only a yardstick: no answer was timed
		}
	} else {
		r.scale = fitScale(samples, like)
	}
	if len(m.workloads) > 1 {
		for _, s := range samples {
			byWorkload[s.workload] = append(byWorkload[s.workload], s)
		}
	}
	for w, own := range byWorkload {
		r.scales[w] = r.scale
		var ended int
		for _, s := range own {
			ended += index(!s.cut)
		}
		switch {
		case w == len(m.workloads):
		case ended >= enough && len(own) < len(samples):
			r.scales[w] = fitScale(own, r.scale)
		case r.answers == 0:
			r.scales[w] = m.routes[m.workloads[w].lender].scales[w]
		}
	}
}

// levelDoubt is the standard error of the route's overall speed, beyond what its curves carry.
// A route that never answered may well be twice as fast or as slow as the one it borrows from.
func (r *route) levelDoubt() float64 {
	const unseen = 0.5 // in log latency
	return unseen / math.Sqrt(1+float64(r.answers*r.answers))
}
