// Package budget sizes deadlines: the smallest one that reaches a target, and
// how to split it between the primary, backoff, the fallback and a reserve.
//
// [Size] first asks the model how long good answers take when nothing cuts
// them. It tries a few splits built from those times, and then settles the
// deadline of the best one on histories that did not choose it.
package budget

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Question asks for each workload's budget.
type Question struct {
	// Experiment has the current policy, whose chains, breakers, hedges and tune rules are kept.
	*experiment.Experiment
	// Target is the share of requests to accept in time. With 0 and no Deadline,
	// it is a little under what the policy accepts now.
	Target float64
	// Deadline, when set, is split instead of being searched for.
	Deadline time.Duration
	// Reserve replaces the contract's. Nil keeps it, or more if the log shows that the gateway takes more.
	Reserve *time.Duration
	// MaxCost bounds the cost per accepted answer, or attempts per request where prices are unknown. One that is not given is no limit.
	MaxCost figure.Limit
	// Progress, when set, is told how far the work is.
	Progress func(done, total int)
}

// Budget is the answer to a Question.
type Budget struct {
	Workloads    map[string]*Plan `json:"workloads"`
	Seed         uint64           `json:"seed"`
	Replications int              `json:"replications"`
	// Policy is the current one with every plan's settings.
	Policy *routing.Policy `json:"-"`
}

// Status says whether a plan reaches its target.
type Status string

// The statuses.
const (
	// Reached: even the low end of the accepted rate is at or above the target.
	Reached Status = "reached"
	// Missed: even the high end is below it.
	Missed Status = "missed"
	// Unsure: the log cannot tell.
	Unsure Status = "unsure"
	// NoTarget: a deadline was split, and no target was given.
	NoTarget Status = "no_target"
)

// Plan is one workload's budget. Its Outcome is what the plan would have got.
type Plan struct {
	Status     Status        `json:"status"`
	Target     figure.Number `json:"target"`
	DeadlineMS figure.Number `json:"deadline_ms"`
	// Split adds up to the deadline.
	Split    []Part    `json:"split"`
	Settings []Setting `json:"settings"`
	experiment.Outcome

	// CurrentDeadlineMS is unknown when the contract has none.
	CurrentDeadlineMS figure.Number `json:"current_deadline_ms"`
	// DeadlineAloneMS is the smallest deadline that reaches the target with the
	// timeouts and retries left as they are. It is unknown when none does, or none was sought.
	DeadlineAloneMS figure.Number `json:"deadline_alone_ms"`
	// Dearer is set when a split past the limit on cost needs a clearly shorter deadline.
	Dearer *Dearer `json:"dearer_split,omitempty"`
	// OverCost is set when the plan is not shown to keep the limit on cost.
	OverCost bool `json:"over_max_cost"`
	// RequestsNeeded is set when the log has too few requests to show the target.
	RequestsNeeded int `json:"requests_needed,omitempty"`
	// Searched is set unless the deadline was given.
	Searched bool `json:"deadline_searched"`
	// TooLittleEvidence is set when too much rests on a route that the log never saw answer.
	TooLittleEvidence bool `json:"too_little_evidence"`

	// Curve and BaselineCurve give the share of requests not yet accepted by each time, under the plan with no deadline and under the current policy.
	Curve         Curve          `json:"-"`
	BaselineCurve Curve          `json:"-"`
	Latencies     []RouteLatency `json:"route_latencies"`
}

// Dearer is a rough figure, from the search alone.
type Dearer struct {
	DeadlineMS figure.Number `json:"deadline_ms"`
	// CostGrowth is 0.4 for a cost 40% above the current one.
	CostGrowth figure.Number `json:"cost_growth"`
}

// sizer holds the work on one question.
type sizer struct {
	Question
	subjects []*subject
}

// subject is one workload as it is being sized.
type subject struct {
	name  string
	index int // in the policy
	rules *routing.Workload
	// logged is the number of its requests that the log holds.
	logged   float64
	streams  bool
	reserve  time.Duration
	target   float64 // 0: none
	answers  []*answers
	baseline *experiment.Forecast
	// trials holds every split that was tried, the current one first.
	trials []trial
}

// Size answers a question.
func Size(ctx context.Context, q Question) (*Budget, error) {
	s := &sizer{Question: q}
	var best, alone []*search
	stages := []func() error{
		s.findSubjects,
		func() error { return s.trySplits(ctx) },
		func() (err error) {
			if best, err = s.settle(ctx, func(w *subject) *trial { return s.choose(w, s.mostCost(w)) }); err == nil && q.Deadline == 0 {
				best, err = s.reconsider(ctx, best)
			}
			return err
		},
		func() (err error) {
			if alone = best; q.Deadline == 0 && slices.ContainsFunc(best, func(b *search) bool { return b.trial != &b.trials[0] }) {
				alone, err = s.settle(ctx, func(w *subject) *trial { return &w.trials[0] })
			}
			return err
		},
	}
	for i, stage := range stages {
		if err := stage(); err != nil {
			return nil, err
		}
		if q.Progress != nil {
			q.Progress(i+1, len(stages))
		}
	}
	b := &Budget{Workloads: map[string]*Plan{}, Seed: q.Runs.Seed, Replications: q.Runs.Histories, Policy: s.policyOf(best)}
	doubts, err := s.Doubts(b.Policy)
	for i, w := range s.subjects {
		b.Workloads[w.name] = s.plan(best[i], alone[i], b.Policy, doubts)
	}
	return b, err
}

func (s *sizer) findSubjects() error {
	traffic := s.Replayer.Traffic()
	for _, name := range slices.Sorted(maps.Keys(s.Baseline)) {
		f, rules := s.Baseline[name], s.Rules(s.Log.Current, name)
		if rules == nil {
			continue
		}
		w := &subject{name: name, baseline: f, logged: f.Requests, target: s.Target, index: s.Current.WorkloadIndex(rules.Name), rules: rules}
		if traffic.Sampled > 0 {
			w.logged *= min(float64(traffic.Sampled)/float64(len(traffic.Arrivals)), 1)
		}
		if s.Target == 0 && s.Deadline == 0 {
			w.target = nearTarget(f.AcceptedRate.Low, w.logged)
		}
		if s.MaxCost.Absolute() && !f.CostPerAccepted.Known() {
			return fmt.Errorf("a limit in USD needs the prices of %q's routes; add them to the policy, give --prices, or use a limit such as +10%%", w.name)
		}
		s.survey(w)
		if s.Deadline > 0 && s.Deadline <= w.reserve {
			return fmt.Errorf("a deadline of %v leaves nothing after the reserve of %v on %q; give a longer one, or a shorter --reserve", s.Deadline, w.reserve, w.name)
		}
		s.subjects = append(s.subjects, w)
	}
	if s.subjects == nil {
		return errors.New("none of the policy's workloads matches a request in the log")
	}
	return nil
}

// fewestMisses is how many requests the log must leave room to miss before it says anything about a target.
const fewestMisses = 10

// nearTarget returns a round target a little under an accepted rate: with a quarter more failures, and room
// for luck. On 100,000 requests, 99.8% gives 99.7% and 98.3% gives 97.5%.
func nearTarget(accepted, requests float64) float64 {
	const lowest, modest = 0.5, 0.05 // a short log is no reason to aim under 95%
	failing := 1 - accepted
	allowed := max(1.25*failing+2*math.Sqrt(failing/requests), min(fewestMisses/requests, modest))
	for scale := 1e-4; scale < 1; scale *= 10 {
		for _, digit := range []float64{1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9} {
			if digit*scale >= allowed {
				return max(1-digit*scale, lowest)
			}
		}
	}
	return lowest
}

func requestsNeeded(target float64) float64 { return math.Round(fewestMisses / (1 - target)) }

func (s *sizer) plan(best, alone *search, policy *routing.Policy, doubts []string) *Plan {
	w, rules := best.subject, &policy.Workloads[best.index]
	p := &Plan{
		Status: best.status(), Target: orUnknown(w.target), DeadlineMS: milliseconds(best.deadline),
		Split: w.parts(rules), Settings: settings(w.rules, rules), Outcome: *s.Outcome(w.name, policy, best.forecast),
		CurrentDeadlineMS: milliseconds(w.rules.Contract.Deadline), DeadlineAloneMS: orUnknown(0), Searched: s.Deadline == 0,
		Curve: best.trial.curve, BaselineCurve: curveOf(w.baseline),
	}
	if s.Deadline == 0 && alone.status() == Reached {
		p.DeadlineAloneMS = milliseconds(alone.deadline)
	}
	p.OverCost = s.MaxCost.Given() && s.MaxCost.AtMost(p.Contrast(w.baseline.CostFigure()), figure.Tail).Verdict != figure.Pass
	if s.MaxCost.Given() && len(p.Settings) > 0 {
		p.DoubtStandIn(w.name)
	}
	if s.Deadline == 0 {
		p.Dearer = s.dearer(best)
	}
	if w.target > 0 && w.logged < requestsNeeded(w.target) && p.Status != Missed {
		p.Status, p.RequestsNeeded = Unsure, int(requestsNeeded(w.target))
	}
	if p.Doubt(doubts...); len(p.Inconclusive) > 0 {
		p.Status, p.TooLittleEvidence = Unsure, p.Unsupported
	}
	if len(p.Mismatches) > 0 {
		// Nothing is suggested from a replay that does not give back the log.
		p.DeadlineMS, p.DeadlineAloneMS, p.Split, p.Settings, p.Dearer = orUnknown(0), orUnknown(0), []Part{}, []Setting{}, nil
		p.OverCost, p.RequestsNeeded = false, 0
		p.Forecast, p.Difference, rules = *w.baseline, experiment.Difference(w.baseline, w.baseline), w.rules
		policy.Workloads[w.index] = *rules
	}
	for _, a := range w.answers {
		p.Latencies = append(p.Latencies, a.describe(w, &rules.Chain[a.step]))
	}
	return p
}

// milliseconds converts a setting, which is unknown when it is off.
func milliseconds(d time.Duration) figure.Number { return orUnknown(model.Milliseconds(d)) }

func orUnknown(x float64) figure.Number {
	if x == 0 {
		return figure.Number(math.NaN())
	}
	return figure.Number(x)
}
