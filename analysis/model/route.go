package model

import (
	"cmp"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/routing"
)

// route is what is known of one route.
type route struct {
	index    int
	name     string
	rates    routing.Rates
	limits   routing.Limits
	metering Metering
	// loggedLimits is the part of limits that the logged policy states.
	loggedLimits  routing.Limits
	provider      string
	server        *server
	crowded       bool
	unfit         string
	seen          Load
	contextTokens float64
	calls         []call // in order of time; only kept during the fit
	answers       int
	// hangs, during the rough fit, is the share of calls that would be cut whatever their size.
	hangs float64

	// like is the busier route that fills in for missing data; nil for the busiest.
	like      *route
	verbosity estimate
	wordy     float64 // exp(verbosity.mean)
	scale     *scale
	scales    []*scale // by workload
	chain     *chain
	likeliest *path
	states    []state
	unwatched unwatched
	// longest is the longest that any attempt was watched.
	longest time.Duration
	// usualCut is the median time at which the log cut its attempts short.
	usualCut       time.Duration
	refusalLatency time.Duration
	refusals       []loggedRefusal
	incidents      []Incident

	// cacheTTL is as the logged policy states or the log shows, or else supposedTTL, which any policy may state.
	cacheTTL, supposedTTL time.Duration
	inferredTTL           bool
	cacheLaws             []cacheLaw // by workload
	// cachedTime is how long a cached token takes to read, as a share of a fresh one's time.
	cachedTime float64

	prices price.Route
	// level is what its answers cost, as a multiple of their models' prices.
	level    float64
	bill     billing
	billings []*billing // by workload
}

// state is how a route behaves for a while.
type state struct {
	// fails counts, by class, the calls that the state made fail; runs counts the others. Priors are included.
	fails [routing.NumClasses]float64
	runs  float64
	// spells holds the request faults that strike far more often in this state than usually.
	spells routing.ClassSet
	// failures holds logged examples of each class, which lend their latency and Retry-After.
	failures [routing.NumClasses][]uint32
	curve    curve
	// bands, where the log is rich, holds a curve for each range of expected latency, up to the like place in bandEdges.
	// One curve cannot fit a stall on a short answer and on a long one.
	bands     []curve
	bandEdges []float64
}

// failing counts the calls that the state made fail.
func (s *state) failing() float64 { return floats.Sum(s.fails[:]) }

func (r *route) expected(s sample) float64 { return r.scales[s.workload].at(s.input, s.output) }

// fitRoutes fits the busiest routes first, so that the others can lean on them.
func (m *Model) fitRoutes() {
	for _, b := range m.trace.Benchmarks {
		m.routes[b.Route].answers += index(b.Class.Answered())
	}
	order := slices.Clone(m.routes)
	slices.SortStableFunc(order, func(a, b *route) int {
		return cmp.Or(cmp.Compare(index(b.answers > 0), index(a.answers > 0)), cmp.Compare(len(b.calls), len(a.calls)))
	})
	peers, incomplete := m.peers(), m.incomplete()
	m.impute(incomplete)
	cuts := false
	for i, r := range order {
		var stress []span
		for _, busier := range order[:i] {
			if peers(r, busier) {
				r.like = cmp.Or(r.like, busier)
				stress = append(stress, busier.troubled()...)
			}
		}
		if r.like == nil && i > 0 {
			r.like = order[0]
		}
		if r.answers == 0 && i > 0 {
			r.like = m.routes[m.lenderTo(r)]
		}
		m.fitRoughly(r)
		m.fitStates(r, union(stress))
		m.fitTiming(r)
		m.findIncidents(r)
		r.fitUnwatched(m.trace.length())
		cuts = cuts || r.usualCut > 0
	}
	// The sizes of cut attempts and the latency curves each depend on the other.
	const rounds = 3
	for range rounds * index(cuts) {
		m.fitSizeLaws(everyWorkload)
		m.impute(incomplete)
		for _, r := range order {
			m.fitTiming(r)
		}
	}
	for _, r := range order {
		m.fitSizedCurves(r)
	}
}

// lenderTo picks the route that stands in for one that never answered: the lender of the first workload that r.like serves most.
func (m *Model) lenderTo(r *route) int {
	for _, w := range m.workloads {
		if w.main == r.like.index {
			return w.lender
		}
	}
	return r.like.index
}

// peers returns a test of whether two routes serve a workload in common.
func (m *Model) peers() func(a, b *route) bool {
	serves := make([][]bool, len(m.routes))
	for i, r := range m.routes {
		serves[i] = make([]bool, len(m.workloads))
		for _, c := range r.calls {
			serves[i][m.workloadFor(c.request)] = true
		}
	}
	return func(a, b *route) bool {
		for w := range m.workloads {
			if serves[a.index][w] && serves[b.index][w] {
				return true
			}
		}
		return false
	}
}

// union merges overlapping spans.
func union(spans []span) (merged []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.from <= merged[last].to {
			merged[last].to = max(merged[last].to, s.to)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// fitRoughly gives the route a scale and a borrowed curve, and lets them explain its cuts by size where they can.
// Requests that are too long for the timeout must not pass for hangs: once they did, the fit would never let go of it.
func (m *Model) fitRoughly(r *route) {
	r.states = make([]state, 1)
	m.fitScales(r, m.samplesOf(r)[0])
	if r.like != nil {
		r.states[0].curve = r.like.states[0].curve
	} else {
		r.states[0].curve = fitCurve(nil, r.scale, nil, 1)
	}
	m.imputeCuts(r)
}

// fitStates finds the route's states, labels its calls with them, and counts each state's failures.
func (m *Model) fitStates(r *route, stress []span) {
	symbols, ids := m.symbolsOf(r)
	requests := m.trace.Requests
	log := span{requests[0].Arrival, requests[len(requests)-1].Arrival}
	if len(r.calls) > 0 {
		log.from = min(log.from, r.calls[0].at)
	}
	r.chain = discoverStates(newTimeline(r.calls, symbols, ids, stress, log, m.covered), r.calls)
	r.likeliest = r.chain.likeliestPath()

	// Labels are drawn, not the likeliest: those would make every state look purer than it is.
	labels, _ := r.chain.drawLabels(stream(forLabels, r.index))
	bySymbol := make([]vector, len(symbols))
	var weights moments
	for i, s := range r.chain.steps {
		for j, c := range r.calls[s.from:s.to] {
			weight := m.trace.WeightOf(int(c.request))
			m.notes[c.attempt].state = labels[i]
			bySymbol[ids[int(s.from)+j]][labels[i]] += weight
			weights.add(weight)
		}
	}
	for id := range bySymbol {
		for k := range bySymbol[id] {
			bySymbol[id][k] *= weights.effective()
		}
	}
	all := r.chain.countsBy(bySymbol)
	for _, b := range m.trace.Benchmarks {
		if int(b.Route) == r.index {
			all[0].class[b.Class]++
		}
	}
	r.states = make([]state, len(all))
	for k := range all {
		r.countFailures(k, &all[k], &all[0])
	}
	m.keepExamples(r)
	r.chain.countTrials(func(j int) float64 { return m.trace.WeightOf(int(r.calls[j].request)) * weights.effective() })
	r.chain.ids, r.chain.tallies = nil, nil
}

// effective is the factor that scales weights to the number of equal ones that would tell as much.
func (m moments) effective() float64 { return m.sum / max(m.squares, 1e-9) }

// countFailures fills in a state's failure counts.
func (r *route) countFailures(k int, c, usual *counts) {
	s := &r.states[k]
	s.runs = c.total()
	for class := range routing.Class(routing.NumClasses) {
		n := c.class[class]
		if requestFaultSet.Has(class) {
			// These belong to the requests, but for what a state adds well beyond chance.
			const fewest, noticeable = 5, 0.02
			scale := (c.verdicts() + n*float64(index(!class.Answered()))) / max(usual.verdicts(), 1)
			base := usual.class[class] * scale
			// The usual count is itself a matter of chance.
			chance := math.Sqrt(base + (usual.class[class]+1)*scale*scale)
			if n -= base; k == 0 || n < max(fewest, base/2+3*chance, noticeable*c.total()) {
				continue
			}
			s.spells |= routing.SetOf(class)
		}
		if class.Failure() {
			s.fails[class], s.runs = n, s.runs-n
		}
	}
	const priorCalls = 0.5
	like, weight := &r.states[0], priorCalls
	if k == 0 {
		if r.like == nil {
			s.runs += weight
			return
		}
		// Routes' failure rates are of one order, no more: the other route counts as about one failure.
		const fewest, most = 10, 300
		like = &r.like.states[0]
		weight = min(max((like.failing()+like.runs)/like.failing(), fewest), most)
	}
	total := like.failing() + like.runs
	for class, n := range like.fails {
		s.fails[class] += weight * n / total
	}
	s.runs += weight * like.runs / total
}

// keepExamples keeps some failures of each class in each state. A state without any borrows them.
func (m *Model) keepExamples(r *route) {
	const most = 512
	var anyState [routing.NumClasses][]uint32
	var cuts []float64
	for _, c := range r.calls {
		a := &m.trace.Attempts[c.attempt]
		own, _ := m.timesOf(c.attempt, 0)
		r.longest = max(r.longest, Duration(own))
		if a.cut() && a.Class == routing.Timeout {
			cuts = append(cuts, float64(a.LatencyMS))
		}
		if !a.ran() {
			s := &r.states[m.notes[c.attempt].state]
			s.failures[a.Class] = append(s.failures[a.Class], c.attempt)
			anyState[a.Class] = append(anyState[a.Class], c.attempt)
		}
	}
	for _, b := range m.trace.Benchmarks {
		if int(b.Route) == r.index && known(b.LatencyMS) {
			r.longest = max(r.longest, Duration(b.LatencyMS))
		}
	}
	if r.usualCut = Duration(float32(median(cuts, 0))); r.usualCut == 0 && slices.ContainsFunc(r.chain.symbols, func(s symbol) bool { return s.cut }) {
		r.usualCut = r.longest
	}
	for class := range anyState {
		borrowed := thin(anyState[class], most)
		if len(borrowed) == 0 && r.like != nil {
			borrowed = r.like.states[0].failures[class]
		}
		for k := range r.states {
			own := &r.states[k].failures[class]
			if *own = thin(*own, most); len(*own) == 0 {
				*own = borrowed
			}
		}
	}
}
