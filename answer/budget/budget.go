// Package budget sizes deadlines: the smallest one that reaches a target, and
// how to split it between the primary, backoff, the fallback and a reserve.
//
// [Size] sets each workload's target and leaves the search to package recommend.
// It also asks the model how long good answers take when nothing cuts them.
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
	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/recommend"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Question asks for each workload's budget.
type Question struct {
	// Setup has the current policy, whose chains, breakers, hedges and tune rules are kept.
	recommend.Setup
	// Target is the share of requests to accept in time. With 0 it is a workload's least accepted rate
	// under Limits, or else, without a Deadline, a little under what the policy accepts now.
	Target float64
	// Deadline, when set, is split instead of being searched for.
	Deadline time.Duration
	// Reserve replaces the contract's. Nil keeps it, or more if the log shows that the gateway takes more.
	Reserve *time.Duration
	// Limits are each workload's. One that is not given is no limit.
	Limits figure.SLO
	// MaxCost is the limit on cost for a workload that Limits gives none.
	MaxCost figure.Limit
}

// Budget is the answer to a Question.
type Budget struct {
	Workloads    map[string]*Plan `json:"workloads"`
	Seed         uint64           `json:"seed"`
	Replications int              `json:"replications"`
	// Gateway names the gateway whose own settings the plans give, or is empty.
	Gateway string `json:"gateway,omitempty"`
	// Diff makes every plan's settings in the user's own file. Where the policy was inferred, YAML is all of it with those settings.
	Diff gateway.Diff `json:"diff"`
	YAML string       `json:"policy_yaml,omitempty"`
	// MonthlyCost is what the settings add to the bill.
	MonthlyCost experiment.MonthlyCost `json:"monthly_cost"`
	// Policy is the current one with every plan's settings.
	Policy *routing.Policy `json:"-"`
	// Coping is nil when nothing was imagined.
	Coping *experiment.Coping `json:"-"`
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
	Status Status        `json:"status"`
	Target figure.Number `json:"target"`
	// TargetChosen is set when no target was given, and it was set a little under what is accepted now.
	TargetChosen bool          `json:"target_chosen"`
	DeadlineMS   figure.Number `json:"deadline_ms"`
	// Split adds up to the deadline.
	Split    []Part    `json:"split"`
	Settings []Setting `json:"settings"`
	experiment.Outcome
	// Limits has those on p99 and first-token time, where they were given.
	Limits []recommend.LimitCheck `json:"limits"`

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
	*experiment.Experiment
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
	chosen   bool    // the target was not given
	answers  []*answers
	baseline *experiment.Forecast
	limits   figure.Limits
}

// Size answers a question.
func Size(ctx context.Context, q Question) (*Budget, error) {
	s := &sizer{Question: q, Experiment: q.Experiment}
	if err := s.findSubjects(); err != nil {
		return nil, err
	}
	terms := map[string]recommend.Terms{}
	for _, w := range s.subjects {
		// Other requests like the log's may fail this much more often, 1 time in 20.
		luck := figure.Z90 * math.Sqrt(w.target*(1-w.target)/w.logged)
		terms[w.name] = recommend.Terms{Limits: w.limits, Luck: luck, Reserve: w.reserve}
	}
	sized, err := recommend.SizeDeadlines(ctx, recommend.DeadlineQuestion{Setup: q.Setup, Terms: terms, Deadline: q.Deadline})
	if err != nil {
		return nil, err
	}
	b := &Budget{Workloads: map[string]*Plan{}, Seed: s.Runs.Seed, Replications: s.Runs.Histories, Policy: sized.Policy}
	if q.Config != nil {
		b.Gateway = q.Config.Gateway
	}
	curves, err := s.curvesWithoutDeadlines(ctx, b.Policy)
	if err != nil {
		return nil, err
	}
	doubts, err := s.Doubts(b.Policy)
	if err != nil {
		return nil, err
	}
	outcomes := map[string]*experiment.Outcome{}
	for _, w := range s.subjects {
		p := s.plan(w, sized.Workloads[w.name], b, doubts)
		p.Curve, p.BaselineCurve, b.Workloads[w.name] = curves[w.name], curveOf(w.baseline), p
		outcomes[w.name] = &p.Outcome
	}
	b.MonthlyCost = s.Monthly(outcomes)
	if b.Coping, err = s.Cope(ctx, b.Policy); err != nil {
		return nil, err
	}
	return b, s.writeSettings(b, sized.Values)
}

// writeSettings puts the plans in the terms of the user's file. values are a gateway's settings.
func (s *sizer) writeSettings(b *Budget, values []float64) (err error) {
	// Deploying a policy adds to it what is no part of the file.
	revised := s.Log.Current.Clone()
	copy(revised.Workloads, b.Policy.Workloads)
	if s.Config == nil {
		b.YAML = string(revised.YAML())
	}
	b.Diff, err = s.Config.Diff(gateway.Revision{From: s.Log.Current, To: revised, Values: values})
	return err
}

func (s *sizer) findSubjects() error {
	traffic := s.Replayer.Traffic()
	for _, name := range slices.Sorted(maps.Keys(s.Baseline)) {
		f, rules := s.Baseline[name], s.Rules(s.Log.Current, name)
		if rules == nil {
			continue
		}
		w := &subject{name: name, baseline: f, logged: f.Counted(), target: s.Target, index: s.Current.WorkloadIndex(rules.Name), rules: rules}
		if traffic.Sampled > 0 {
			w.logged *= min(float64(traffic.Sampled)/float64(len(traffic.Arrivals)), 1)
		}
		w.limits = s.Limits.For(name).Or(figure.Limits{Cost: s.MaxCost})
		if s.Target == 0 && w.limits.Accepted.Given() {
			w.target = min(max(w.limits.Accepted.Resolve(f.AcceptedRate.Value), 0), 1-1e-9)
		}
		if w.target == 0 && s.Deadline == 0 {
			w.target, w.chosen = nearTarget(f.AcceptedRate.Low, w.logged), true
		}
		if w.target > 0 {
			w.limits.Accepted = figure.LimitOf(w.target)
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

var statuses = map[figure.Verdict]Status{figure.NoVerdict: NoTarget, figure.Pass: Reached, figure.Inconclusive: Unsure, figure.Fail: Missed}

// plan describes a workload's budget. sized is nil when a replay does not give back its log, and nothing is then suggested.
func (s *sizer) plan(w *subject, sized *recommend.Sized, b *Budget, doubts []string) *Plan {
	rules := &b.Policy.Workloads[w.index]
	p := &Plan{
		Target: orUnknown(w.target), DeadlineMS: orUnknown(0), DeadlineAloneMS: orUnknown(0), CurrentDeadlineMS: milliseconds(w.rules.Contract.Deadline),
		Split: []Part{}, Settings: []Setting{}, Limits: []recommend.LimitCheck{}, Searched: s.Deadline == 0, TargetChosen: w.chosen,
	}
	if sized == nil {
		p.Outcome = *s.Outcome(w.name, b.Policy, w.baseline)
	} else {
		if b.Gateway == "" { // a gateway has no deadline of its own to stand in for them
			dropUnreached(rules)
		}
		p.Outcome, p.Status, p.Split = *sized.Outcome, statuses[sized.Target], w.parts(b.Policy)
		p.DeadlineMS, p.DeadlineAloneMS, p.OverCost = milliseconds(rules.Contract.Deadline), milliseconds(sized.Alone), !sized.Limits[recommend.Cost].Kept
		if p.Settings = settings(w.rules, rules); b.Gateway != "" {
			p.Settings = gatewaySettings(sized.Edits)
		}
		for _, l := range sized.Limits {
			if l.Given != "" && (l.Measure == recommend.P99 || l.Measure == recommend.TTFT) {
				p.Limits = append(p.Limits, l)
			}
		}
		if sized.Dearer > 0 {
			p.Dearer = &Dearer{milliseconds(sized.Dearer), figure.Number(sized.CostGrowth)}
		}
		if w.limits.Cost.Given() && len(p.Settings) > 0 {
			p.DoubtStandIn(w.name)
		}
		if w.target > 0 && w.logged < requestsNeeded(w.target) && p.Status != Missed {
			p.Status, p.RequestsNeeded = Unsure, int(requestsNeeded(w.target))
		}
	}
	if p.Doubt(doubts...); len(p.Inconclusive) > 0 {
		p.Status, p.TooLittleEvidence = Unsure, p.Unsupported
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
