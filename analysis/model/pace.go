package model

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// A request that was slow for its size on one call may be slow on the next too.
// Without token counts that is most of what is known of its size. Its pace is how
// slow its logged answer was, as a normal score; carry is the correlation between two paces.

// fitPace estimates each workload's carry, and keeps the paces if any workload needs them.
func (m *Model) fitPace() {
	t := m.trace
	products := make([]moments, len(m.workloads))
	for i := range t.Requests {
		if t.Requests[i].Count < 2 {
			continue
		}
		if paces := m.pacesOf(uint32(i)); len(paces) > 1 {
			products[m.workloadFor(uint32(i))].add(paces[0] * paces[1])
		}
	}
	// Before the log has its say, tokens leave nothing to carry, and without them about half of a pace is size.
	withTokens, withoutTokens := estimate{0, 0.2}, estimate{0.5, 0.25}
	const productSD = 1.2 // the product of two normal scores has from 1 to 1.41
	needed := false
	for i, p := range products {
		w := &m.workloads[i]
		if w.carry = withTokens; m.outputTokens(i) == 0 {
			w.carry = withoutTokens
		}
		if p.n > 0 {
			w.carry = w.carry.combine(estimate{p.mean(), productSD / math.Sqrt(p.n)})
		}
		if m.outputTokens(i) > 0 && w.carry.mean < 2*w.carry.sd {
			w.carry = estimate{} // the tokens explain it
		}
		needed = needed || w.carry.mean > 0
	}
	if !needed {
		return
	}
	m.pace = make([]float32, len(t.Requests))
	for i := range m.pace {
		m.pace[i] = float32(distuv.UnitNormal.Quantile(inside(unit(mix(uint64(i))))))
		if paces := m.pacesOf(uint32(i)); len(paces) > 0 {
			m.pace[i] = float32(paces[0])
		}
	}
}

// pacesOf returns the paces of a request's answers.
func (m *Model) pacesOf(request uint32) (paces []float64) {
	for j, a := range m.trace.AttemptsOf(int(request)) {
		if attempt := m.trace.Requests[request].First + uint32(j); a.Class.Answered() {
			r, s := m.routes[a.Route], m.sampleOf(call{request: request, attempt: attempt})
			c := &r.states[m.notes[attempt].state].curve
			paces = append(paces, -distuv.UnitNormal.Quantile(inside(c.mean.survival(c, c.ratio(s.latency, r.expected(s))))))
		}
	}
	return paces
}

// inside keeps a share clear of 0 and 1, where normal scores are infinite.
func inside(share float64) float64 { return min(max(share, 1e-5), 1-1e-5) }

// carried turns a fresh draw of the share still running into one that leans towards the request's pace.
func carried(share, pace, carry float64) float64 {
	score := carry*pace - math.Sqrt(1-carry*carry)*distuv.UnitNormal.Quantile(inside(share))
	return inside(distuv.UnitNormal.Survival(score))
}
