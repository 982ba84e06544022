package recommend

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Terms is what one workload's deadline must achieve.
type Terms struct {
	// Limits has the target as its least accepted rate. One that is not given is no limit.
	Limits figure.Limits
	// Luck widens the interval of the accepted rate on each side.
	Luck    float64
	Reserve time.Duration
}

// DeadlineQuestion asks for the shortest deadlines that keep some terms, and the timeouts, retries and backoff within them.
type DeadlineQuestion struct {
	Setup
	Terms map[string]Terms
	// Deadline, when set, is every workload's, and the goal is the fewest failures within it.
	Deadline time.Duration
}

// Deadlines answers a DeadlineQuestion. It leaves out the workloads whose log a replay does not give back.
type Deadlines struct {
	// Policy is deployed.
	Policy *routing.Policy
	// Values are its settings in a gateway's config, if one was tuned.
	Values    []float64
	Workloads map[string]*Sized
}

// Sized is one workload within its deadline.
type Sized struct {
	Outcome *experiment.Outcome
	// Target is the verdict on the least accepted rate, and Limits has every limit.
	Target figure.Verdict
	Limits []LimitCheck
	// Edits are the changes besides the deadline and its reserve, in the terms of the user's file.
	Edits []Edit
	// Alone is the shortest deadline that reaches the target with nothing else changed, or 0.
	Alone time.Duration
	// Dearer is a clearly shorter deadline that does so past the limit on cost, or 0. CostGrowth is 0.4 if it costs 40% more than now.
	Dearer     time.Duration
	CostGrowth float64
}

const deadlineKey = "deadline"

// splitKeys are the keys that share out a deadline.
var splitKeys = []string{"timeout", "first_token_timeout", "retries", "base", "cap", "budget"}

// SizeDeadlines answers a question. It first finds the deadline alone, and goes on from there, so that tuning never makes it longer.
func SizeDeadlines(ctx context.Context, q DeadlineQuestion) (*Deadlines, error) {
	const aloneSteps, splitSteps = 2, 5
	workloads, err := workloadsOf(q.Experiment, func(name string) figure.Limits { return q.Terms[name].Limits })
	if err != nil {
		return nil, err
	}
	goal, sized := deadline, &Deadlines{Workloads: map[string]*Sized{}}
	if q.Deadline > 0 {
		goal = Failures
	}
	for _, w := range workloads {
		w.tuned, w.luck = w.answers() > 0, q.Terms[w.name].Luck
		sized.Workloads[w.name] = new(Sized)
	}
	v := q.start(ctx, workloads, goal, aloneSteps+2+splitSteps+lesserSteps)
	if v.prepare() != nil {
		return nil, v.err
	}

	alone := newSpace(v.Log.Current, workloads, nil)
	for _, w := range workloads {
		k, start := q.deadlineKnob(w)
		alone.add(k, start)
	}
	s := v.newSearch(alone)
	best := s.least(goal)
	if best.spread(); q.Deadline == 0 {
		best.improve(aloneSteps)
	}
	c := best.confirm()

	for i, w := range workloads {
		w.scale.deadline = alone.value(c, i)
	}
	split := spaceFor(q.Config, v.Log.Current, workloads, q.Narrowed)
	split.knobs = slices.DeleteFunc(split.knobs, func(k knob) bool { return !slices.Contains(splitKeys, k.key) })
	for i, k := range alone.knobs {
		w, d := workloads[i], alone.value(c, i)
		if k.values = slices.Clone(k.values); q.Deadline == 0 && !w.misses(s.outcomes(c)[i], Failures) {
			sized.Workloads[w.name].Alone, k.values = duration(d), k.values[:c[i]]
		}
		split.add(k, d)
	}
	s = v.newSearch(split)
	s.guardBackoff()
	best = s.least(goal)
	best.explore(1)
	best.improve(splitSteps)
	c = best.confirm()

	if sized.Policy = s.deployed(c); q.gateway() != "" {
		sized.Values = s.settings(q.Config, c)
	}
	for i, outcome := range s.outcomes(c) {
		w, o := workloads[i], sized.Workloads[workloads[i].name]
		o.Outcome, o.Limits, o.Edits = outcome, w.limitChecks(outcome), s.editsFor(w, c)
		if w.limited[Failures] {
			o.Target = w.check(outcome, Failures).Verdict
		}
	}
	if q.Deadline == 0 && slices.ContainsFunc(workloads, func(w *workload) bool { return w.limited[Cost] }) {
		s.findDearer(c, sized)
	}
	return sized, v.err
}

// deadlineKnob returns the knob that sets a workload's deadline and reserve, and where it starts.
func (q DeadlineQuestion) deadlineKnob(w *workload) (k knob, start float64) {
	// A deadline is sought over this wide a range, which ends this far above the present one or the slowest answers.
	const widest, above = 500, 4
	terms, now := q.Terms[w.name], q.Experiment.Log.Current.Workloads[w.index].Contract.Deadline
	k = knob{key: deadlineKey, workloads: []int{w.index}, step: -1, implied: true, set: func(p *routing.Policy, x float64) {
		p.Workloads[w.index].Contract.Deadline, p.Workloads[w.index].Contract.Reserve = duration(x), terms.Reserve
	}}
	if q.Deadline > 0 || !w.tuned {
		return k, cmp.Or(q.Deadline, now, routing.LongestCall).Seconds()
	}
	reserve := terms.Reserve.Seconds()
	longest := min(above*max(now.Seconds(), w.scale.p999)+reserve, routing.MaxDuration.Seconds())
	level := terms.Limits.Accepted.Resolve(0) / w.baseline.AcceptedRate.Value
	needed := w.baseline.AcceptedLatency.Quantile(level)/1000 + reserve
	k.ladder = ladder{rungsBetween(deadlineRungs, max(w.scale.p50/2+reserve, longest/widest, 0.001), longest), byRatio, needed / 2, 1.5 * needed}
	if now <= terms.Reserve {
		return k, k.values[len(k.values)-1]
	}
	return k, now.Seconds()
}

// findDearer goes on from a winner without the limit on cost. Its figures are rough: they are raced, and not confirmed.
func (s *search) findDearer(winner candidate, sized *Deadlines) {
	const clearlyShorter = 0.9
	free := s.least(deadline)
	free.leeway[Cost] = barred
	free.improve(lesserSteps)
	dearer := s.estimates(free.winner())
	for w, won := range s.estimates(winner) {
		if o := sized.Workloads[s.workloads[w].name]; dearer != nil && dearer[w].excess[Failures] <= 0 && s.past(w, Cost, &dearer[w], false) > 0 &&
			(o.Target != figure.Pass || dearer[w].value[deadline] <= clearlyShorter*won.value[deadline]) {
			o.Dearer, o.CostGrowth = duration(dearer[w].value[deadline]), dearer[w].value[Cost]/s.now[w].value[Cost]-1
		}
	}
}
