package incident

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/routing"
)

const (
	day        = 24 * time.Hour
	hoursInDay = 24
	// An answer is much slower than usual when it takes twice as long, and a second longer.
	muchSlower, noticeableMS = 2, 1000
)

// request is what a caller met.
type request struct {
	// usd is NaN when an attempt has no known cost. usualMS is how long its answer takes when all is well.
	usd, usualMS float32
	failed, slow bool
	// detoured marks one that needed a retry, a fallback or a hedge.
	detoured bool
	// charged is set once it counts toward a spell.
	charged bool
}

// mix counts some requests, and by route those that called it at all, and first.
type mix struct {
	requests        float64
	called, started map[uint16]float64
}

func newMix() mix { return mix{called: map[uint16]float64{}, started: map[uint16]float64{}} }

// add counts a request.
func (m *mix) add(attempts []model.Attempt, weight float64) {
	m.requests += weight
	for j, a := range attempts {
		if j == 0 {
			m.started[a.Route] += weight
		}
		if firstOnRoute(attempts, j) {
			m.called[a.Route] += weight
		}
	}
}

// leansOn reports whether a good part of the requests start on a route.
func (m *mix) leansOn(r *route) bool {
	const goodPart = 0.05
	return m.started[r.index] > goodPart*m.requests
}

// firstOnRoute reports whether attempt j is a request's first on its route. A retry mostly echoes it, so it is no new evidence.
func firstOnRoute(attempts []model.Attempt, j int) bool {
	return !slices.ContainsFunc(attempts[:j], func(a model.Attempt) bool { return a.Route == attempts[j].Route })
}

// newSearch reads the log's requests, and sorts their calls by route.
func newSearch(log *trace.Log, m *model.Model, costUSD func(request, attempt int) float64) *search {
	const fewestDays = 3
	t := log.Trace
	s := &search{Log: log, routes: make([]route, len(t.Routes)), requests: make([]request, len(t.Requests)), daily: t.Covered().Duration() >= fewestDays*day}
	s.nameWorkloads()
	for i := range t.Requests {
		s.mix[s.workload(i)].add(t.AttemptsOf(i), t.WeightOf(i))
		s.readRequest(i, m, costUSD)
	}
	for i := range s.routes {
		s.routes[i].index = uint16(i)
		slices.SortFunc(s.routes[i].calls, func(a, b call) int { return cmp.Compare(a.at, b.at) })
	}
	return s
}

func (s *search) nameWorkloads() {
	index := map[string]int{}
	for _, g := range s.Trace.Groups {
		if _, ok := index[g.Workload]; !ok {
			index[g.Workload] = len(index)
			s.workloads, s.mix = append(s.workloads, g.Workload), append(s.mix, newMix())
		}
		s.workloadOf = append(s.workloadOf, index[g.Workload])
	}
}

func (s *search) readRequest(i int, m *model.Model, costUSD func(request, attempt int) float64) {
	logged, attempts, q := &s.Trace.Requests[i], s.Trace.AttemptsOf(i), &s.requests[i]
	q.failed = logged.Outcome != routing.Accepted
	for j := range attempts {
		a, at := &attempts[j], int(logged.First)+j
		q.usd += float32(costUSD(i, at))
		q.detoured = q.detoured || j > 0 || s.Roles[at].Later
		c := call{at: s.startOf(i, a), class: a.Class, slow: float32(math.NaN())}
		if a.Class.Answered() && a.LatencyMS > 0 {
			usual := float32(m.UsualMS(i, at))
			if c.slow = float32(math.Log(float64(a.LatencyMS / usual))); !q.failed && s.Roles[at].Final {
				q.usualMS, q.slow = usual, logged.LatencyMS > max(muchSlower*usual, usual+noticeableMS)
			}
		}
		if r := &s.routes[a.Route]; firstOnRoute(attempts, j) {
			r.calls = append(r.calls, c)
		}
	}
}

func (s *search) workload(request int) int { return s.workloadOf[s.Trace.Requests[request].Group] }

// weight returns how many of the whole log's requests one stands for.
func (s *search) weight(request int) float64 { return s.Trace.WeightOf(request) / s.TracedShare }

func (s *search) startOf(request int, a *model.Attempt) routing.Time {
	arrival := s.Trace.Requests[request].Arrival
	if !(a.StartMS > 0) {
		return arrival
	}
	return arrival.Add(model.Duration(a.StartMS))
}

// arrivals yields the requests that arrived from one time to another, both included.
func (s *search) arrivals(from, to routing.Time) iter.Seq[int] {
	return func(yield func(int) bool) {
		requests := s.Trace.Requests
		i := sort.Search(len(requests), func(i int) bool { return requests[i].Arrival >= from })
		for i < len(requests) && requests[i].Arrival <= to && yield(i) {
			i++
		}
	}
}

// attempts yields the attempts that started from one time to another, each with its request.
func (s *search) attempts(from, to routing.Time) iter.Seq2[int, *model.Attempt] {
	return func(yield func(int, *model.Attempt) bool) {
		const longestRequest = 10 * time.Minute
		for i := range s.arrivals(from.Add(-longestRequest), to) {
			attempts := s.Trace.AttemptsOf(i)
			for j := range attempts {
				if at := s.startOf(i, &attempts[j]); from <= at && at <= to && !yield(i, &attempts[j]) {
					return
				}
			}
		}
	}
}

func hourOf(at routing.Time) int { return int(uint64(at) / uint64(time.Hour) % hoursInDay) }
