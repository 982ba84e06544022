package explain

import (
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/routing/rehearsal"
)

// Failure is what happens to a request whose every attempt fails in one way:
// a timeout by hanging, any other class at once and without a Retry-After.
type Failure struct {
	Class routing.Class `json:"class"`
	// Calls are the runs of attempts on each step, in order.
	Calls []Calls `json:"calls"`
	// Hangs is set when nothing ever cuts the last call.
	Hangs bool `json:"hangs,omitempty"`
	// FallbackAfterMS and FailsAfterMS count from arrival, with the longest waits.
	FallbackAfterMS figure.Number `json:"fallback_after_ms"`
	FailsAfterMS    figure.Number `json:"fails_after_ms"`
	// Breaker is set when a breaker of the first route counts the class.
	Breaker bool `json:"counted_by_breaker"`
}

// Calls is a request's attempts on one step.
type Calls struct {
	Step  int  `json:"step"`
	Count int  `json:"count"`
	Hedge bool `json:"hedge,omitempty"`
}

// The luck of a rehearsal.
const (
	shortestWaits rehearsal.Luck = 0
	longestWaits  rehearsal.Luck = 1
)

// failureClasses are the classes that a policy can act on.
var failureClasses = slices.DeleteFunc(routing.ClassSet(math.MaxUint16).List(), func(c routing.Class) bool { return !c.Failure() })

// alone returns a policy of one workload and the routes that it names.
func alone(p *routing.Policy, w *routing.Workload) *routing.Policy {
	solo := &routing.Policy{Workloads: []routing.Workload{*w}}
	for _, s := range w.Chain {
		for _, m := range s.Members() {
			if solo.RouteIndex(m.Route) < 0 {
				solo.Routes = append(solo.Routes, p.Routes[p.RouteIndex(m.Route)])
			}
		}
	}
	return solo
}

// stage is an engine for a subject, and the reason why each step was last passed over.
type stage struct {
	engine *routing.Engine
	tokens float64
	now    routing.Time
	passed map[int]routing.Reason
}

func (s *subject) newStage(p *routing.Policy, luck rehearsal.Luck) *stage {
	engine, err := routing.NewEngine(p, luck)
	if err != nil {
		panic(err) // Run has checked the prices
	}
	st := &stage{engine: engine, tokens: s.traffic.InputTokens, passed: map[int]routing.Reason{}}
	engine.Observer = st
	return st
}

func (st *stage) PassedOver(_ *routing.Request, _ routing.Time, step, _ int, why routing.Reason) {
	st.passed[step] = why
}
func (*stage) NoRetry(*routing.Request, routing.Time, routing.Reason)      {}
func (*stage) BreakerChanged(routing.Time, int, int, routing.BreakerState) {}

// play runs one request whose attempts all fail with the class, at no cost.
func (st *stage) play(class routing.Class, hang bool) *rehearsal.Request {
	reply := rehearsal.Reply{Result: routing.Result{Class: class}}
	if hang {
		reply.After = rehearsal.Hang
	}
	r := &rehearsal.Request{Arrival: st.now, Reply: func(*routing.Running) rehearsal.Reply { return reply }}
	r.InputTokens = st.tokens
	rehearsal.Stage{Engine: st.engine}.Play(r)
	st.now = r.DecidedAt
	return r
}

// rehearse plays the first request of an outage, when every breaker is still closed.
func (s *subject) rehearse(class routing.Class, luck rehearsal.Luck) (*rehearsal.Request, *stage) {
	st := s.newStage(s.solo, luck)
	return st.play(class, class == routing.Timeout), st
}

func (s *subject) failures() []Failure {
	var failures []Failure
	for _, class := range failureClasses {
		r, _ := s.rehearse(class, longestWaits)
		unknown := figure.Number(math.NaN())
		f := Failure{Class: class, Calls: []Calls{}, FallbackAfterMS: unknown, FailsAfterMS: figure.Number(model.Milliseconds(r.Took()))}
		for _, c := range r.Calls {
			if f.Hangs && c.Kind != routing.Hedge {
				break
			}
			if c.Kind != routing.Retry {
				f.Calls = append(f.Calls, Calls{Step: int(c.Step), Hedge: c.Kind == routing.Hedge})
			}
			if f.Calls[len(f.Calls)-1].Count++; len(f.Calls) == 2 && c.Kind != routing.Retry {
				f.FallbackAfterMS = figure.Number(model.Milliseconds(c.Start.Sub(r.Arrival)))
			}
			if class == routing.Timeout && c.CutAt == routing.Never {
				f.Hangs, f.FailsAfterMS = true, unknown
			}
		}
		f.Breaker = len(r.Calls) > 0 && slices.ContainsFunc(s.solo.Routes[r.Calls[0].Route].Breakers,
			func(b routing.Breaker) bool { return b.On().Has(class) })
		failures = append(failures, f)
	}
	return failures
}

// reach says which steps any run of failures can lead to, and why the others were passed over.
type reach struct {
	started map[int]bool
	passed  map[int]routing.Reason
}

// explore plays each class of failure with the shortest waits, and then
// again and again as the routes that have breakers are shut one after another.
func (s *subject) explore() *reach {
	if s.reached != nil {
		return s.reached
	}
	touchy := s.solo.Clone()
	for i := range touchy.Routes {
		if r := &touchy.Routes[i]; len(r.Breakers) > 0 {
			r.Breakers = []routing.Breaker{{Classes: failureClasses, FailureCount: 1, OpenFor: 10 * routing.MaxDuration}}
		}
	}
	// Time is the least obstacle when a step is left after its first attempt, as it is after a mix of classes.
	for i := range touchy.Workloads[0].Chain {
		step := &touchy.Workloads[0].Chain[i]
		step.Retries, step.RetriesByClass = 0, nil
	}
	s.reached = &reach{started: map[int]bool{}, passed: map[int]routing.Reason{}}
	run := func(class routing.Class, hang bool) {
		st := s.newStage(touchy, shortestWaits)
		for called, more := map[int32]bool{}, true; more; {
			more = false
			for _, c := range st.play(class, hang).Calls {
				s.reached.started[int(c.Step)], more, called[c.Route] = true, more || !called[c.Route], true
			}
		}
		for step, why := range st.passed {
			if _, known := s.reached.passed[step]; !known {
				s.reached.passed[step] = why
			}
		}
	}
	for _, class := range failureClasses {
		run(class, false)
	}
	run(routing.Timeout, true) // for a step that is only ever a hedge
	return s.reached
}

// firstStep returns the step that a healthy request starts on, or -1.
func (s *subject) firstStep() int { return s.reachableFrom(0) }

// firstFallback returns the next step that can be reached, or -1.
func (s *subject) firstFallback() int { return s.reachableFrom(s.firstStep() + 1) }

func (s *subject) reachableFrom(step int) int {
	for ; step < len(s.Chain); step++ {
		if s.explore().started[step] {
			return step
		}
	}
	return -1
}
