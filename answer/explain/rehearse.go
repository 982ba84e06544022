package explain

import (
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/internal/rehearsal"
	"github.com/hindcast/hindcast/routing"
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

// stage is an engine for a subject, and the reason why each step was first passed over.
type stage struct {
	engine *routing.Engine
	tokens float64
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

func (st *stage) PassedOver(r *routing.Request, _ routing.Time, step, _ int, why routing.Reason) {
	if _, known := st.passed[step]; !known && r.Workload == 0 {
		st.passed[step] = why
	}
}
func (*stage) NoRetry(*routing.Request, routing.Time, routing.Reason)      {}
func (*stage) BreakerChanged(routing.Time, int, int, routing.BreakerState) {}

// play runs one request of a workload. Its attempts fail with the class, at no cost, after the given times.
func (st *stage) play(workload int, class routing.Class, first, others time.Duration) *rehearsal.Request {
	r := &rehearsal.Request{Reply: func(a *routing.Running) rehearsal.Reply {
		if a.Number == 1 {
			return rehearsal.Reply{Result: routing.Result{Class: class}, After: first}
		}
		return rehearsal.Reply{Result: routing.Result{Class: class}, After: others}
	}}
	r.Workload, r.InputTokens = workload, st.tokens
	rehearsal.Stage{Engine: st.engine}.Play(r)
	return r
}

// rehearse plays the first request of an outage, when every breaker is still closed.
func (s *subject) rehearse(class routing.Class, luck rehearsal.Luck) (*rehearsal.Request, *stage) {
	st, after := s.newStage(s.solo, luck), time.Duration(0)
	if class == routing.Timeout {
		after = rehearsal.Hang
	}
	return st.play(0, class, after, after), st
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
