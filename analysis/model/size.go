package model

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hindcast/hindcast/routing"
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
}

// expected returns the typical length of a request's next answer, given the log-length of one.
func (l *sizeLaw) expected(seen float64) float32 {
	return float32(math.Exp(l.mean + l.kept*(seen-l.mean)))
}

// sizeEvidence sums up the logged output lengths, in logarithms.
type sizeEvidence struct {
	// first holds each request's first answer, by workload and route; blind holds
	// those that reached the route for a reason that had nothing to do with their size.
	first, blind map[[2]int]*moments
	// pairs holds the differences between two answers to one request, by the two routes.
	pairs map[[2]int]*moments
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

func (a *Attempt) measured() bool { return a.Class.Answered() && known(a.OutputTokens) }

func logTokens(n float32) float64 { return math.Log(float64(max(n, 1))) }

// fitSizes finds each request's size and each route's verbosity.
func (m *Model) fitSizes() {
	m.size = make([]float32, len(m.trace.Requests))
	evidence := m.gatherSizes()
	noise := m.fitVerbosity(evidence)
	for i := range m.workloads {
		l := &m.workloads[i].sizes
		l.kept = 1
		if l.sd > 0 {
			l.kept = max(1-noise*noise/(l.sd*l.sd), 0)
		}
		for j := range l.noise {
			z := distuv.UnitNormal.Quantile((float64(j) + 0.5) / float64(len(l.noise)))
			l.noise[j] = math.Exp(z * l.sd * math.Sqrt(1-l.kept*l.kept))
		}
	}
	for i := range m.size {
		attempts := m.trace.AttemptsOf(i)
		if j := slices.IndexFunc(attempts, func(a Attempt) bool { return a.measured() }); j >= 0 {
			// gatherSizes left the logarithm here.
			m.size[i] = m.workloads[m.workloadFor(uint32(i))].sizes.expected(float64(m.size[i]) - m.routes[attempts[j].Route].verbosity.mean)
		}
	}
	m.imputeSizes(false)
}

func (m *Model) gatherSizes() sizeEvidence {
	t := m.trace
	e := sizeEvidence{map[[2]int]*moments{}, map[[2]int]*moments{}, map[[2]int]*moments{}}
	inputs, outputs := make([]moments, len(m.workloads)), make([]moments, len(m.workloads))
	var first, blind *moments
	lastKey := [2]int{-1, -1} // most requests fall in the same cell as the one before
	for i := range t.Requests {
		r, w := &t.Requests[i], m.workloadFor(uint32(i))
		if known(r.InputTokens) {
			inputs[w].add(float64(r.InputTokens))
		}
		m.size[i] = float32(math.NaN())
		slow, firstRoute := false, -1
		for j, a := range t.AttemptsOf(i) {
			m.notes[r.First+uint32(j)].output = a.OutputTokens
			slow = slow || a.cut()
			if !a.measured() {
				continue
			}
			length := logTokens(a.OutputTokens)
			if firstRoute >= 0 {
				cell(e.pairs, firstRoute, int(a.Route)).add(length - float64(m.size[i]))
				continue
			}
			if firstRoute = int(a.Route); lastKey != [2]int{w, firstRoute} {
				lastKey, first, blind = [2]int{w, firstRoute}, cell(e.first, w, firstRoute), cell(e.blind, w, firstRoute)
			}
			m.size[i] = float32(length)
			outputs[w].add(float64(a.OutputTokens))
			if first.add(length); !slow {
				blind.add(length)
			}
		}
	}
	for i := range m.workloads {
		m.workloads[i].input, m.workloads[i].output = inputs[i].mean(), outputs[i].mean()
	}
	m.findMainRoutes()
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
	for w, counts := range answers {
		if m.workloads[w].main = busiest.index; counts != nil {
			m.workloads[w].main = slices.Index(counts, slices.Max(counts))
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
				next[r] = next[r].combine(estimate{c.mean() - l.mean, max(l.sd, noise, finest) / math.Sqrt(c.n)})
			}
		})
		cells(e.pairs, func(a, b int, p moments) {
			if sd := max(noise, finest) * math.Sqrt(2/p.n); a != b {
				next[b] = next[b].combine(estimate{m.routes[a].verbosity.mean + p.mean(), sd})
			}
		})
		for i, r := range m.routes {
			r.verbosity = next[i]
		}
	}
	return noise
}

// imputeSizes fills in the sizes that the log lacks, and the answers' lengths of attempts that were cut or lost.
// With weigh set, a guess is kept as often as it would have led to the cuts that were logged: long answers are cut more.
func (m *Model) imputeSizes(weigh bool) {
	pools := m.sizePools()
	rng := stream(forSizes, 0)
	for i := range m.trace.Requests {
		request, attempts := uint32(i), m.trace.AttemptsOf(i)
		if len(attempts) == 1 && attempts[0].measured() {
			continue
		}
		w, first := m.workloadFor(request), m.trace.Requests[i].First
		law := &m.workloads[w].sizes
		if len(pools[w]) == 0 {
			continue
		}
		sized := slices.ContainsFunc(attempts, func(a Attempt) bool { return a.measured() })
		if !sized {
			m.size[i] = float32(guess(rng, func() float64 { return law.vary(pools[w][rng.IntN(len(pools[w]))], rng) }, func(size float64) float64 {
				chance := 1.0
				for j, a := range attempts {
					if weigh && a.cut() {
						chance *= m.chanceOfCut(request, first+uint32(j), size)
					}
				}
				return chance
			}))
		}
		for j, a := range attempts {
			if a.measured() || !a.ran() && a.Class != routing.Ambiguous {
				continue
			}
			attempt, size := first+uint32(j), float64(m.size[i])
			if sized {
				size = guess(rng, func() float64 { return float64(m.size[i]) * law.noise[rng.IntN(len(law.noise))] }, func(size float64) float64 {
					if weigh && a.cut() {
						return m.chanceOfCut(request, attempt, size)
					}
					return 1
				})
			}
			m.notes[attempt].output = float32(size * math.Exp(m.routes[a.Route].verbosity.mean))
		}
	}
}

// guess draws some proposals and keeps one, in proportion to its weight.
func guess(rng *rand.Rand, propose func() float64, weight func(float64) float64) (kept float64) {
	const proposals, enough = 48, 4
	total := 0.0
	for i := 0; i < proposals && total < enough; i++ {
		x := propose()
		w := weight(x) + 1e-12
		if total += w; rng.Float64()*total < w {
			kept = x
		}
	}
	return kept
}

// vary blurs a size without widening the spread, so that guesses can pass the longest answer that beat the timeout.
func (l *sizeLaw) vary(size float32, rng *rand.Rand) float64 {
	const blur = 0.3
	return math.Exp(l.mean + math.Sqrt(1-blur*blur)*(math.Log(float64(size))-l.mean) + blur*l.sd*rng.NormFloat64())
}

// sizePools samples each workload's sizes, earlier guesses included.
func (m *Model) sizePools() [][]float32 {
	const most = 200_000
	pools := make([][]float32, len(m.workloads))
	stride := 1 + len(m.size)/most
	for i, size := range m.size {
		if w := m.workloadFor(uint32(i)); known(size) && (i%stride == 0 || len(pools[w]) < 100) {
			pools[w] = append(pools[w], size)
		}
	}
	return pools
}

// chanceOfCut returns how likely a logged attempt was to outlast its cut, had its request been of this size.
func (m *Model) chanceOfCut(request, attempt uint32, size float64) float64 {
	r := m.routes[m.trace.Attempts[attempt].Route]
	s := m.sampleOf(call{request: request, attempt: attempt})
	s.output = size * math.Exp(r.verbosity.mean)
	c := &r.states[m.notes[attempt].state].curve
	return c.mean.survival(c, c.ratio(s.least(r), r.expected(s)))
}

// inputOf returns a request's input tokens: its own, or else its workload's mean, or else NaN.
func (m *Model) inputOf(request uint32) float64 {
	if r := &m.trace.Requests[request]; known(r.InputTokens) {
		return float64(r.InputTokens)
	}
	return m.workloads[m.workloadFor(request)].input
}
