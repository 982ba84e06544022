package model

import (
	"time"

	"github.com/hindcast/hindcast/routing"
)

// RouteSummary says how well the log knows a route.
type RouteSummary struct {
	Name string
	// Answers counts the logged and benchmark attempts that it answered.
	Answers int
	// States is how many distinct ways of behaving were found.
	States int
	// Longest is the longest that any attempt was watched. Slower ones are extrapolation.
	Longest time.Duration
	// BorrowsFrom names the route that fills in where this one's data is thin.
	BorrowsFrom string
	// InferredLimits is the quota that its 429s imply, when no policy states one.
	InferredLimits *routing.Limits
}

// Thin reports whether the route answered too seldom for its own data to carry a prediction.
func (r RouteSummary) Thin() bool { return r.Answers < fewAnswers }

// Routes describes the routes, in the order of the traffic's.
func (m *Model) Routes() []RouteSummary {
	summaries := make([]RouteSummary, len(m.routes))
	for i, r := range m.routes {
		s := RouteSummary{Name: r.name, Answers: r.answers, States: len(r.states), Longest: r.longest}
		if r.like != nil {
			s.BorrowsFrom = r.like.name
		}
		if r.inferredLimit {
			s.InferredLimits = &r.limits
		}
		summaries[i] = s
	}
	return summaries
}

// LoggedRequest returns the index in the trace of the request that an arrival repeats.
func (m *Model) LoggedRequest(arrival int) int {
	if m.origin != nil {
		return int(m.origin[arrival])
	}
	return arrival
}
