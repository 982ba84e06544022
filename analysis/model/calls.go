package model

import (
	"cmp"
	"slices"

	"github.com/hindcast/hindcast/routing"
)

// call places a logged attempt in time.
type call struct {
	at               routing.Time
	request, attempt uint32
}

func byTime(a, b call) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.attempt, b.attempt)) }

// collectCalls gives each route its attempts in order of time.
func (m *Model) collectCalls() {
	t := m.trace
	counts := make([]int, len(m.routes))
	for i := range t.Attempts {
		counts[t.Attempts[i].Route]++
	}
	for i, r := range m.routes {
		r.calls = make([]call, 0, counts[i])
	}
	// Attempts made on arrival are in order already, so only the rest are sorted.
	later := make([][]call, len(m.routes))
	for i := range t.Requests {
		request := &t.Requests[i]
		for j, a := range t.AttemptsOf(i) {
			c := call{request.Arrival.Add(Duration(a.StartMS)), uint32(i), request.First + uint32(j)}
			if r := m.routes[a.Route]; a.StartMS == 0 {
				r.calls = append(r.calls, c)
			} else {
				later[a.Route] = append(later[a.Route], c)
			}
		}
	}
	for i, r := range m.routes {
		slices.SortFunc(later[i], byTime)
		r.calls = mergeCalls(r.calls, later[i])
	}
}

// mergeCalls merges b into a, from the back so that a's spare room is enough.
func mergeCalls(a, b []call) []call {
	i, j := len(a)-1, len(b)-1
	a = append(a, b...)
	for to := len(a) - 1; j >= 0; to-- {
		if i >= 0 && a[i].at > b[j].at {
			a[to] = a[i]
			i--
		} else {
			a[to] = b[j]
			j--
		}
	}
	return a
}

// earlier returns the attempts that c's request made before it.
func (m *Model) earlier(c call) (first uint32, attempts []Attempt) {
	first = m.trace.Requests[c.request].First
	return first, m.trace.Attempts[first:c.attempt]
}

// loggedCall returns the index of a request's nth call that reached a route, and whether the log has it.
func (m *Model) loggedCall(request *Request, route, nth int) (uint32, bool) {
	for i := request.First; i < request.First+uint32(request.Count); i++ {
		if int(m.trace.Attempts[i].Route) == route && !m.notes[i].refused {
			if nth == 0 {
				return i, true
			}
			nth--
		}
	}
	return 0, false
}

// cut reports whether the attempt's latency is only a lower bound.
func (a Attempt) cut() bool { return a.Flags&Cut != 0 || a.Class == routing.Cancelled }

// ran reports whether the provider was working on an answer, finished or not.
func (a Attempt) ran() bool { return a.Class.Answered() || a.cut() }
