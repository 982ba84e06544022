package incident

import (
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
)

// Harm is what some trouble did to callers. An excess is the count above what as many requests usually have, and at least 0.
type Harm struct {
	Requests       figure.Number `json:"requests"`
	FailedRequests figure.Number `json:"failed_requests"`
	ExcessFailed   figure.Number `json:"excess_failed_requests"`
	ExcessSlow     figure.Number `json:"excess_slow_requests"`
	// ExcessDetoured counts those that needed a retry, a fallback or a hedge.
	ExcessDetoured figure.Number `json:"excess_retried_requests"`
	// Users is unknown when the log names none.
	Users figure.Number `json:"users_hurt"`
	// ExtraUSD has the interval that the requests' sizes leave.
	ExtraUSD figure.Figure `json:"extra_cost_usd"`
	Waits

	// score ranks incidents, in much slower requests.
	score float64
}

// A failed request counts as five much slower ones. A detour alone hurts nobody, and counts only so that a large rescued incident outranks a small one.
const failedWeight, detourWeight = 5, 0.1

// charge gives each request to at most one cause, so that no harm is counted twice.
func (s *search) charge(causes []*spell) {
	for i := range s.requests {
		if p := s.spellMet(i); p != nil {
			p.requests, s.requests[i].charged = append(p.requests, uint32(i)), true
		}
	}
	// A request that a breaker turned away never called the route.
	for _, p := range causes {
		leans := make([]bool, len(s.mix))
		for w := range leans {
			leans[w] = s.mix[w].leansOn(p.route)
		}
		for i := range s.arrivals(p.from, p.to) {
			if q := &s.requests[i]; !q.charged && leans[s.workload(i)] {
				p.requests, q.charged = append(p.requests, uint32(i)), true
			}
		}
		slices.Sort(p.requests)
	}
}

// spellMet returns the cause behind the first spell that failed a request, or else the first that it called in. It may be nil.
func (s *search) spellMet(request int) (met *spell) {
	for _, a := range s.Trace.AttemptsOf(request) {
		p := s.routes[a.Route].spellAt(s.startOf(request, &a))
		if p == nil {
			continue
		}
		if p.cause != nil {
			p = p.cause
		}
		if a.Class != routing.Accepted {
			return p
		}
		if met == nil {
			met = p
		}
	}
	return met
}

// harmTo compares some requests with the usual for their workloads and hours.
func (s *search) harmTo(requests []uint32, u *usual) Harm {
	var got, expected tally
	var costVariance, squares float64
	for _, i := range requests {
		weight, each := s.weight(int(i)), u.each(s.workload(int(i)), hourOf(s.Trace.Requests[i].Arrival))
		got.add(&s.requests[i], weight)
		expected.include(&each, weight)
		costVariance += weight * weight * math.Pow(float64(s.requests[i].usd)-each.usd, 2)
		squares += weight * weight
	}
	excess := func(got, expected float64) figure.Number { return figure.Number(math.Round(max(got-expected, 0))) }
	meanWeight := squares / max(got.requests, 1)
	// What luck alone may add is left out of the score, or a long and harmless spell would rank by its noise.
	beyondLuck := func(got, expected float64) float64 {
		return max(got-expected-math.Sqrt(expected*meanWeight), 0)
	}
	const z90 = 1.645
	h := Harm{
		Requests: figure.Number(got.requests), FailedRequests: figure.Number(got.failed),
		ExcessFailed: excess(got.failed, expected.failed), ExcessSlow: excess(got.slow, expected.slow), ExcessDetoured: excess(got.detoured, expected.detoured),
		ExtraUSD: figure.Unknown(),
		score:    failedWeight*beyondLuck(got.failed, expected.failed) + beyondLuck(got.slow, expected.slow) + detourWeight*beyondLuck(got.detoured, expected.detoured),
	}
	if extra := got.usd - expected.usd; figure.Number(extra + costVariance).Known() {
		h.ExtraUSD = figure.Around(extra, z90*math.Sqrt(costVariance))
	}
	return h
}

// partOf returns an effect's harm. Its requests were picked for having gone further, so they may seem worse
// off than the cause's allow, and what they would have cost is unknown.
func (h Harm) partOf(cause *Harm) Harm {
	h.ExcessFailed, h.ExcessSlow, h.ExcessDetoured = min(h.ExcessFailed, cause.ExcessFailed), min(h.ExcessSlow, cause.ExcessSlow), min(h.ExcessDetoured, cause.ExcessDetoured)
	h.ExtraUSD = figure.Unknown()
	return h
}

// usersHurt counts the users whose request failed or was much slower, for meeting the trouble.
func (s *search) usersHurt(requests []uint32) figure.Number {
	users, named := map[uint64]bool{}, false
	for _, i := range requests {
		if s.Users == nil || s.Users[i] == 0 {
			continue
		}
		named = true
		if q := &s.requests[i]; (q.failed || q.slow) && s.metTrouble(int(i)) {
			users[s.Users[i]] = true
		}
	}
	if !named {
		return figure.Number(math.NaN())
	}
	return figure.Number(len(users))
}

// metTrouble tells a request that a spell hurt from one that went wrong beside it, as some always do.
func (s *search) metTrouble(request int) bool {
	attempts := s.Trace.AttemptsOf(request)
	for _, a := range attempts {
		p := s.routes[a.Route].spellAt(s.startOf(request, &a))
		if p != nil && (a.Class == p.class || a.Class == routing.Accepted || routing.DefaultBreakerClasses.Has(a.Class)) {
			return true
		}
	}
	// It was turned away from its first step.
	return len(attempts) == 0 || s.Roles[s.Trace.Requests[request].First].Later
}
