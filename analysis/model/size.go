package model

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// A request's answer is about as long on every route. In logarithms,
//
//	output = request's size + route's verbosity + noise.
//
// What is assumed of the last two until the log says otherwise:
const (
	verbosityDoubt = 0.25
	usualNoise     = 0.2
)

// sizeLaw describes the logarithm of one workload's sizes.
type sizeLaw struct {
	mean, sd float64
	// kept is how much of one answer's distance from the mean the next answer keeps.
	kept float64
	// noise holds equally likely factors between that expectation and the next answer.
	noise [64]float64
	// limit is the largest size that there can be, or +Inf.
	limit float64
	bands bands
}

// expected returns the typical length of a request's next answer, given the length of one.
func (l *sizeLaw) expected(seen float32) float64 {
	return math.Exp(l.mean + l.kept*(logTokens(seen)-l.mean))
}

// fitKept fits how far one answer's length tells the next one's. Without repeats in the log, each is taken to be as noisy as the other.
func (l *sizeLaw) fitKept(noise float64, repeats []repeat, routes []*route) {
	const doubt = 0.4 // of the part that is lost: one route may be the noisier
	l.kept = 1
	left := 0.0
	if l.sd > 0 && noise > 0 {
		lost := min(noise*noise/(l.sd*l.sd), 1)
		kept := estimate{1 - lost, doubt * lost}
		var xx, xy float64
		for _, r := range repeats {
			x, y := r.lengths[0]-routes[r.routes[0]].verbosity.mean-l.mean, r.lengths[1]-routes[r.routes[1]].verbosity.mean-l.mean
			xx, xy = xx+x*x, xy+x*y
		}
		if xx > 0 {
			kept = kept.combine(estimate{xy / xx, noise * math.Sqrt(2/xx)})
		}
		l.kept = min(max(kept.mean, 0), 1)
		shrunk := (1 - l.kept) * l.sd
		left = math.Sqrt(min(max(2*noise*noise-shrunk*shrunk, noise*noise), max(l.sd*l.sd, noise*noise)))
	}
	for j := range l.noise {
		l.noise[j] = math.Exp(left * distuv.UnitNormal.Quantile((float64(j)+0.5)/float64(len(l.noise))))
	}
}

// repeat is two answers to one request, with their log-lengths.
type repeat struct {
	routes  [2]int
	lengths [2]float64
}

// sizeEvidence sums up the logged output lengths, in logarithms.
type sizeEvidence struct {
	// first holds each request's first answer, by workload and route; blind holds
	// those that reached the route for a reason that had nothing to do with their size, less their band's offset.
	first, blind map[[2]int]*moments
	// pairs holds the differences between two answers to one request, by the two routes.
	pairs map[[2]int]*moments
	// repeats lists those pairs, by workload.
	repeats [][]repeat
}

func cell(table map[[2]int]*moments, a, b int) *moments {
	if table[[2]int{a, b}] == nil {
		table[[2]int{a, b}] = new(moments)
	}
	return table[[2]int{a, b}]
}

// cells visits a table in a fixed order, so that sums come out the same each time.
func cells(table map[[2]int]*moments, visit func(a, b int, m moments)) {
	for _, key := range slices.SortedFunc(maps.Keys(table), func(x, y [2]int) int { return slices.Compare(x[:], y[:]) }) {
		visit(key[0], key[1], *table[key])
	}
}

func (a Attempt) measured() bool { return a.Class.Answered() && known(a.OutputTokens) }

func logTokens(n float32) float64 { return math.Log(float64(max(n, 1))) }

// fitSizes finds each request's size and each route's verbosity.
func (m *Model) fitSizes() {
	m.size = make([]float32, len(m.trace.Requests))
	m.measureSizes()
	m.fitBands()
	m.findMainRoutes()
	evidence := m.gatherSizes()
	noise := m.fitVerbosity(evidence)
	for i := range m.workloads {
		m.workloads[i].sizes.fitKept(noise, evidence.repeats[i], m.routes)
	}
	m.measureSizes()
	m.findLimits()
}

// measureSizes takes each request's size from its first answer.
func (m *Model) measureSizes() {
	for i := range m.size {
		attempts := m.trace.AttemptsOf(i)
		m.size[i] = float32(math.NaN())
		if j := slices.IndexFunc(attempts, Attempt.measured); j >= 0 {
			m.size[i] = max(attempts[j].OutputTokens, 1) / float32(m.routes[attempts[j].Route].wordy)
		}
	}
}

// shrinkSizes turns the length of each request's one answer into what to expect of its next.
func (m *Model) shrinkSizes() {
	for i, size := range m.size {
		m.size[i] = float32(m.workloads[m.workloadFor(uint32(i))].sizes.expected(size))
	}
}

func (m *Model) gatherSizes() sizeEvidence {
	t := m.trace
	e := sizeEvidence{map[[2]int]*moments{}, map[[2]int]*moments{}, map[[2]int]*moments{}, make([][]repeat, len(m.workloads))}
	inputs, outputs := make([]moments, len(m.workloads)), make([]moments, len(m.workloads))
	var first, blind *moments
	lastKey := [2]int{-1, -1} // most requests fall in the same cell as the one before
	for i := range t.Requests {
		r, w := &t.Requests[i], m.workloadFor(uint32(i))
		if known(r.InputTokens) {
			inputs[w].add(float64(r.InputTokens))
		}
		slow, firstRoute, firstLength := false, -1, 0.0
		for j, a := range t.AttemptsOf(i) {
			m.notes[r.First+uint32(j)].output = a.OutputTokens
			slow = slow || a.cut()
			if !a.measured() {
				continue
			}
			length := logTokens(a.OutputTokens)
			if firstRoute >= 0 {
				cell(e.pairs, firstRoute, int(a.Route)).add(length - firstLength)
				e.repeats[w] = append(e.repeats[w], repeat{[2]int{firstRoute, int(a.Route)}, [2]float64{firstLength, length}})
				continue
			}
			if firstRoute = int(a.Route); lastKey != [2]int{w, firstRoute} {
				lastKey, first, blind = [2]int{w, firstRoute}, cell(e.first, w, firstRoute), cell(e.blind, w, firstRoute)
			}
			firstLength = length
			outputs[w].add(float64(a.OutputTokens))
			if first.add(length); !slow && firstRoute != m.workloads[w].main {
				b := &m.workloads[w].sizes.bands
				blind.add(length - b.offsets[b.of(r.InputTokens)])
			}
		}
	}
	for i := range m.workloads {
		m.workloads[i].input, m.workloads[i].output = inputs[i].mean(), outputs[i].mean()
	}
	return e
}

// findMainRoutes notes the route that answered each workload most, or the log's busiest where none did.
func (m *Model) findMainRoutes() {
	answers := make([][]int, len(m.workloads))
	busiest := m.routes[0]
	for _, r := range m.routes {
		for _, c := range r.calls {
			if w := m.workloadFor(c.request); m.trace.Attempts[c.attempt].Class.Answered() {
				if answers[w] == nil {
					answers[w] = make([]int, len(m.routes))
				}
				answers[w][r.index]++
				r.answers++
			}
		}
		if r.answers > busiest.answers {
			busiest = r
		}
	}
	const wellKnown = 100
	for i, counts := range answers {
		w := &m.workloads[i]
		if w.main, w.lender = busiest.index, busiest.index; counts == nil {
			continue
		}
		w.main = slices.Index(counts, slices.Max(counts))
		if counts[w.main], w.lender = 0, w.main; slices.Max(counts) >= wellKnown {
			w.lender = slices.Index(counts, slices.Max(counts))
		}
	}
}

// fitVerbosity estimates the verbosities and each workload's mean and spread, and returns the noise.
// A fallback's own average will not do: it is sent the requests that were too slow elsewhere.
func (m *Model) fitVerbosity(e sizeEvidence) (noise float64) {
	const priorPairs, rounds, finest = 2, 6, 1e-3
	scatter, freedom := priorPairs*2*usualNoise*usualNoise, float64(priorPairs)
	cells(e.pairs, func(_, _ int, p moments) { scatter, freedom = scatter+p.scatter(), freedom+p.n-1 })
	noise = math.Sqrt(scatter / freedom / 2)

	for range rounds {
		all := make([]moments, len(m.workloads))
		cells(e.first, func(w, r int, c moments) {
			v := m.routes[r].verbosity.mean
			all[w].n += c.n
			all[w].sum += c.sum - c.n*v
			all[w].squares += c.squares - 2*v*c.sum + c.n*v*v
		})
		next := make([]estimate, len(m.routes))
		for i := range next {
			next[i].sd = verbosityDoubt
		}
		for w := range all {
			m.workloads[w].sizes.mean, m.workloads[w].sizes.sd = all[w].mean(), math.Sqrt(all[w].scatter()/max(all[w].n, 1))
		}
		cells(e.blind, func(w, r int, c moments) {
			if l := &m.workloads[w].sizes; r == m.workloads[w].main {
				// A workload's sizes are measured in its main route's tokens.
				next[r] = next[r].combine(estimate{m.routes[r].verbosity.mean, finest})
			} else if c.n > 0 {
				const priorAnswers = 10
				sd := math.Sqrt((c.scatter() + priorAnswers*l.sd*l.sd) / (c.n - 1 + priorAnswers))
				next[r] = next[r].combine(estimate{c.mean() - l.mean, max(sd, noise, finest) / math.Sqrt(c.n)})
			}
		})
		cells(e.pairs, func(a, b int, p moments) {
			if sd := max(noise, finest) * math.Sqrt(2/p.n); a != b {
				next[b] = next[b].combine(estimate{m.routes[a].verbosity.mean + p.mean(), sd})
			}
		})
		for i, r := range m.routes {
			r.verbosity, r.wordy = next[i], math.Exp(next[i].mean)
		}
	}
	return noise
}

// findLimits looks for a max_tokens: a longest answer that several requests reached exactly.
func (m *Model) findLimits() {
	const several = 3
	type top struct {
		tokens, size float32
		ties         int
	}
	tops := make([]top, len(m.workloads))
	for i := range m.trace.Requests {
		t := &tops[m.workloadFor(uint32(i))]
		for _, a := range m.trace.AttemptsOf(i) {
			if !a.measured() || a.OutputTokens < t.tokens {
				continue
			}
			if a.OutputTokens > t.tokens {
				t.tokens, t.ties = a.OutputTokens, 0
			}
			t.size, t.ties = max(t.size, m.size[i]), t.ties+1
		}
	}
	for w, t := range tops {
		if m.workloads[w].sizes.limit = math.Inf(1); t.ties >= several {
			m.workloads[w].sizes.limit = float64(t.size)
		}
	}
}

// inputOf returns a request's input tokens: its own, or else its workload's mean, or else NaN.
func (m *Model) inputOf(request uint32) float64 {
	if r := &m.trace.Requests[request]; known(r.InputTokens) {
		return float64(r.InputTokens)
	}
	return m.workloads[m.workloadFor(request)].input
}
