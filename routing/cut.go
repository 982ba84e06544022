package routing

import "time"

// LongestCall is when a call that nothing cuts, and that has given no content, is taken to be lost.
// It is the default timeout of the providers' own client libraries.
const LongestCall = 10 * time.Minute

// Cut is when an attempt that has not ended must be stopped, and the class to give [Engine.Finish] then:
//
//   - Timeout, at a limit of the policy.
//   - Cancelled, at the request's own deadline. That says nothing of the route, though the request ends as a Timeout.
//   - Ambiguous, after [LongestCall] without any limit. The call may have run.
type Cut struct {
	At    Time
	Class Class
}

// Cut returns the attempt's cut while it has given no content.
func (a *Running) Cut() Cut {
	if a.FirstTokenBy == Never {
		return Cut{a.Start.Add(LongestCall), Ambiguous}
	}
	return Cut{a.FirstTokenBy, a.firstTokenClass}
}

// StreamCut returns the attempt's cut once its content has started. moved is when the stream last sent any.
func (a *Running) StreamCut(moved Time) Cut {
	if stalled := moved.Add(a.IdleTimeout); stalled < a.CutAt {
		return Cut{stalled, Timeout}
	}
	return Cut{a.CutAt, a.cutClass}
}

// setCuts gives an attempt that has just started its limits.
func (r *Request) setCuts(a *Running, s *step) {
	whole := r.contractEnd
	if s.timeout < forever && (!r.Stream || !s.untilToken) {
		whole = min(whole, a.Start.Add(s.timeout))
	}
	firstToken := whole
	if r.Stream && s.firstToken < forever {
		firstToken = min(whole, a.Start.Add(s.firstToken))
	}
	a.CutAt, a.cutClass = r.shorten(whole)
	a.FirstTokenBy, a.firstTokenClass = r.shorten(firstToken)
	a.IdleTimeout = s.idle
}

// shorten applies the request's own deadline to a limit of the policy.
//
// A caller that passes on the policy's own figure has used a moment of it by the time the request
// arrives. So a deadline within 1% of the limit counts as the limit, and a hung route is still noticed.
func (r *Request) shorten(limit Time) (Time, Class) {
	if limit.Sub(r.end) > r.Deadline/100 {
		return r.end, Cancelled
	}
	return min(limit, r.end), Timeout
}

// blame returns what an attempt's end says of its route, and what it means for its request.
// They differ only when the request's time has run out.
func (r *Request) blame(a *Running, now Time, class Class) (route, request Class) {
	switch {
	case now < r.end:
	case class == Cancelled:
		return Cancelled, Timeout
	case class == Timeout && r.sent:
		return a.cutClass, Timeout
	case class == Timeout:
		return a.firstTokenClass, Timeout
	}
	return class, class
}
