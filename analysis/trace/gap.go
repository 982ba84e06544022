package trace

import (
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/routing"
)

// gap is what a log of first failures holds of a request: that failure, and the answer if there was one.
type gap struct {
	group         int
	first, answer call
	answered      bool
}

func (g *gap) lengthMS() float64 { return max(msBetween(g.first.end(), g.answer.Start), 0) }

// fill is one explanation of a gap: the first failure and the hidden ones.
type fill struct {
	story
	stops []stop
	// score is the logarithm of how likely it is.
	score float64
}

// spread is a length of time that is known roughly, in milliseconds.
type spread struct{ mean, variance float64 }

func (s *stop) wait() spread { return spread{s.meanWait(), s.extraWait * s.extraWait / 12} }

// quickMS is how long a failure is taken to last when the request has none to go by.
const quickMS = 100

// latency returns how long the i-th stop, a hidden one, lasted.
func (f *fill) latency(g *gap, i int) spread {
	if s := &f.stops[i]; s.class == routing.Timeout {
		return spread{mean: timeoutMS(f.workload, s.step)}
	}
	ms := g.first.LatencyMS
	if g.first.Class == routing.Timeout {
		ms = quickMS
	}
	doubt := ms/2 + quickMS
	return spread{ms, doubt * doubt}
}

// length returns the time from the end of the first failure to the start of what follows the last.
func (f *fill) length(g *gap) (total spread) {
	for i := range f.stops {
		parts := [2]spread{f.stops[i].wait()}
		if i > 0 {
			parts[1] = f.latency(g, i)
		}
		for _, part := range parts {
			total = spread{total.mean + part.mean, total.variance + part.variance}
		}
	}
	return total
}

// stretch returns a function that adjusts each part of the fill, the least certain most, so that together they fit the gap.
func (f *fill) stretch(g *gap) func(spread) float64 {
	total, left := f.length(g), math.Inf(1)
	var perVariance float64
	if g.answered {
		left, perVariance = g.lengthMS(), (g.lengthMS()-total.mean)/max(total.variance, 1)
	}
	return func(part spread) float64 {
		ms := min(max(part.mean+perVariance*part.variance, part.mean/10), left)
		left -= ms
		return ms
	}
}

// hints are the Retry-After values that providers commonly send, with a rough chance for each. 0 is none.
var hints = []struct {
	seconds time.Duration
	chance  float64
}{{0, 0.4}, {1, 0.3}, {2, 0.1}, {3, 0.04}, {5, 0.04}, {10, 0.03}, {20, 0.03}, {30, 0.03}, {60, 0.03}}

// bridge explains gaps by a policy's rules.
type bridge struct {
	routes []routing.Route
	walks  map[story][]stop
}

func newBridge(routes []routing.Route) bridge { return bridge{routes, map[story][]stop{}} }

// HasGaps reports whether the log has gaps between attempts that only a policy can explain, and was read without one.
func (l *Log) HasGaps() bool { return len(l.gaps) > 0 }

// GapScore returns the logarithm of how likely those gaps are under a policy.
func (l *Log) GapScore(p *routing.Policy) (score float64) {
	const unexplained = -30
	b := newBridge(l.Routes)
	for i := range l.gaps {
		score += max(b.explain(&l.gaps[i], WorkloadOf(p, l.Trace.Groups[l.gaps[i].group])).score, unexplained)
	}
	return score
}

// explain returns the likeliest way in which the workload's rules bridge a gap. It has no stops when there is none.
func (b bridge) explain(g *gap, w *routing.Workload) fill {
	best := fill{score: math.Inf(-1)}
	from := StepOf(w, b.routes[g.first.route].Name, 0)
	if from < 0 || g.first.Start == ingest.NoTime || g.answer.Start == ingest.NoTime || !Known(g.first.LatencyMS) {
		return best
	}
	s := story{workload: w, step: from, class: g.first.Class}
	if !g.answered {
		// Every attempt failed, and nothing says that they did so differently from the first.
		if s.class == routing.Timeout {
			s.timeouts = routing.MaxSteps * (routing.MaxRetries + 1)
		}
		return fill{story: s, stops: b.walk(s)}
	}
	for _, hint := range hints {
		s.hint = hint.seconds * time.Second
		for s.timeouts = 0; s.timeouts < len(b.walk(s)); s.timeouts++ {
			b.improve(&best, g, s, math.Log(hint.chance))
		}
		if s.class != routing.RateLimit {
			break
		}
	}
	return best
}

// The chances that weigh one explanation against another where the gap fits both.
const (
	failsAgain     = 0.5
	failsOtherwise = 0.1 // a timeout after another failure, or the reverse
	barredEarly    = 0.05
	// overheadMS is the gateway's own time between attempts, and the doubt about it.
	overheadMS = 50
)

// improve replaces best if the story, ended at some attempt by the logged answer, is likelier.
func (b bridge) improve(best *fill, g *gap, s story, score float64) {
	stops, to := b.walk(s), StepOf(s.workload, b.routes[g.answer.route].Name, s.step)
	try := func(f fill) {
		length := f.length(g)
		variance := length.variance + overheadMS*overheadMS
		// Student's t with three degrees of freedom: a gateway's pause must not pass for an attempt.
		miss := g.lengthMS() - length.mean - overheadMS
		f.score -= math.Log(variance)/2 + 2*math.Log1p(miss*miss/variance/3)
		if f.score > best.score {
			*best = f
		}
	}
	for n := 1; n < len(stops) && stops[n-1].step <= to; n++ {
		switch last := stops[n-1]; {
		case n <= s.timeouts:
		case stops[n].step == to:
			try(fill{s, stops[:n], score})
		case last.step < to: // a breaker or a limit ended the step early, with or without the wait
			try(fill{s, stops[:n], score + math.Log(barredEarly)})
			try(fill{s, append(slices.Clone(stops[:n-1]), stop{step: last.step, class: last.class}), score + math.Log(barredEarly)})
		}
		if stops[n].class == routing.Timeout && timeoutMS(s.workload, stops[n].step) == 0 {
			return
		}
		if score += math.Log(failsAgain); stops[n].class != stops[n-1].class {
			score += math.Log(failsOtherwise)
		}
	}
}

// walk remembers each story's stops, since few stories explain all of a log's gaps.
func (b bridge) walk(s story) []stop {
	if b.walks[s] == nil {
		b.walks[s] = s.walk()
	}
	return b.walks[s]
}
