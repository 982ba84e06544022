package budget

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// trial is what a split got. Unless the deadline is given it runs without one,
// so that one replay shows what every deadline would accept.
type trial struct {
	split
	curve Curve
	cost  float64
}

// hopeless reports whether nothing was accepted, so that no deadline is better than another.
func (t *trial) hopeless() bool { return t.curve.floor() == 1 }

func (s *sizer) trySplits(ctx context.Context) error {
	all := splits()
	var policies []*routing.Policy
	var hashes []string
	policyOf := make([]int, len(all)) // locks and short chains make many splits the same
	for i, split := range all {
		p := s.Current.Clone()
		for _, w := range s.subjects {
			w.apply(&p.Workloads[w.index], split, s.Deadline)
		}
		if policyOf[i] = slices.Index(hashes, p.Hash()); policyOf[i] < 0 {
			policyOf[i], policies, hashes = len(policies), append(policies, p), append(hashes, p.Hash())
		}
	}
	runs := experiment.Runs{Seed: s.Runs.Seed, Round: 1, Histories: experiment.Rough.Histories(4 * len(s.Replayer.Traffic().Arrivals))}
	predictions, err := experiment.Predict(ctx, s.Replayer, runs, policies...)
	if err != nil {
		return err
	}
	for _, w := range s.subjects {
		for i, split := range all {
			f := predictions[policyOf[i]][w.name]
			w.trials = append(w.trials, trial{split, curveOf(f), w.costOf(f)})
		}
	}
	return nil
}

// costOf returns the cost per accepted answer, or attempts per request where prices are unknown.
func (w *subject) costOf(f *experiment.Forecast) float64 { return f.At(w.baseline.CostFigure()).Value }

// mostCost keeps a little under the limit, since a trial is one history and the deadline will fail a few more requests.
func (s *sizer) mostCost(w *subject) float64 {
	if !s.MaxCost.Given() {
		return math.Inf(1)
	}
	const margin = 0.99
	return margin * s.MaxCost.Resolve(w.costOf(w.baseline))
}

func (s *sizer) dearer(best *search) *Dearer {
	const clearlyShorter = 0.9
	w := best.subject
	t := s.choose(w, math.Inf(1))
	d, ok := t.curve.reaches(w.aim())
	d = roundUp(d + w.reserve)
	if !ok || !s.MaxCost.Given() || t.cost <= s.MaxCost.Resolve(w.costOf(w.baseline)) || best.status() == Reached && float64(d) > clearlyShorter*float64(best.deadline) {
		return nil
	}
	return &Dearer{milliseconds(d), figure.Number(t.cost/w.costOf(w.baseline) - 1)}
}

// luck is how far the failure rate of other requests like the log's may lie above the log's, 19 times in 20.
func (w *subject) luck() float64 {
	return figure.Z90 * math.Sqrt(w.target*(1-w.target)/w.logged)
}

// aim is the share of failures to plan for before the model's own doubt is known.
func (w *subject) aim() float64 {
	const doubt = 0.1
	allowed := 1 - w.target
	return allowed - math.Hypot(doubt*allowed, w.luck())
}

// choose returns the split that needs the shortest deadline, or else that fails
// least. Of those that are about as good it takes the cheapest, and of those
// that are about as cheap the one that changes least. Changing nothing is always allowed.
func (s *sizer) choose(w *subject, mostCost float64) *trial {
	const aboutAsGood, aboutAsCheap = 1.03, 1.005
	allowed := func(t trial) bool { return t.split == split{} || t.cost <= mostCost && !t.hopeless() }
	inReach := s.Deadline == 0 && slices.ContainsFunc(w.trials, func(t trial) bool { return allowed(t) && t.curve.floor() <= w.aim() })
	loss := func(t trial) float64 {
		if !allowed(t) {
			return math.Inf(1)
		}
		if !inReach {
			return t.curve.floor() + 1/w.logged // one failure more or less is no reason to choose
		}
		if d, ok := t.curve.reaches(w.aim()); ok {
			return float64(d)
		}
		return math.Inf(1)
	}
	least := loss(slices.MinFunc(w.trials, func(a, b trial) int { return cmp.Compare(loss(a), loss(b)) }))
	var chosen *trial
	for i := range w.trials {
		if t := &w.trials[i]; loss(*t) <= aboutAsGood*least && (chosen == nil || aboutAsCheap*t.cost < chosen.cost) {
			chosen = t
		}
	}
	return chosen
}

// search closes in on the smallest deadline at which one split reaches the target.
type search struct {
	*subject
	trial    *trial
	deadline time.Duration
	forecast *experiment.Forecast
	// short is the longest deadline seen to fall short, and enough the shortest seen to reach the target; 0 is none yet.
	short, enough time.Duration
}

// accepted returns the accepted rate, with the model's doubt and the traffic's luck.
func (c *search) accepted() figure.Figure {
	rate := c.forecast.AcceptedRate
	return figure.Figure{Value: rate.Value, Low: rate.Value - math.Hypot(rate.Value-rate.Low, c.luck()), High: rate.Value + math.Hypot(rate.High-rate.Value, c.luck())}
}

var statuses = map[figure.Verdict]Status{figure.Pass: Reached, figure.Inconclusive: Unsure, figure.Fail: Missed}

func (c *search) status() Status {
	if c.target == 0 {
		return NoTarget
	}
	predicted := figure.Set{AcceptedRate: c.accepted()}
	return statuses[figure.LimitOf(c.target).AtLeast(figure.Paired(figure.AcceptedRate, &c.baseline.Set, &predicted, &figure.Set{}), figure.Tail).Verdict]
}

// next returns the deadline to try after the one just predicted. The trial's
// curve guides it, moved to pass through that prediction. When hurried, it looks for no shorter one.
func (c *search) next(hurried bool) time.Duration {
	if c.status() == Reached {
		c.enough = c.deadline
	} else if c.short = c.deadline; c.enough <= c.short {
		c.enough = 0 // another workload's deadline has changed what this one gets
	}
	spare := c.accepted().Low - c.target
	d, inReach := c.trial.curve.reaches(c.trial.curve.at(c.deadline-c.reserve) + spare)
	d = roundUp(d + c.reserve)
	if inReach {
		d = max(d, roundUp(c.short+1))
	}
	if c.enough > 0 && (hurried || d > c.enough || d <= c.short) {
		return c.enough
	}
	return max(d, c.short)
}

// settle finds each workload's deadline. They are predicted together, since workloads can share breakers and quotas.
func (s *sizer) settle(ctx context.Context, pick func(*subject) *trial) ([]*search, error) {
	const unhurried, rounds = 3, 8
	var searches []*search
	for _, w := range s.subjects {
		c := &search{subject: w, trial: pick(w)}
		guess, _ := c.trial.curve.reaches(w.aim())
		if c.trial.hopeless() {
			guess = cmp.Or(w.rules.Contract.Deadline, routing.LongestCall) - w.rules.Contract.Reserve
		}
		c.deadline = cmp.Or(s.Deadline, roundUp(guess+w.reserve))
		searches = append(searches, c)
	}
	for round := 1; ; round++ {
		prediction, err := s.Predict(ctx, s.policyOf(searches))
		if err != nil {
			return nil, err
		}
		moved := false
		for _, c := range searches {
			if c.forecast = prediction[c.name]; s.Deadline == 0 && round < rounds && !c.trial.hopeless() {
				d := c.next(round >= unhurried)
				c.deadline, moved = d, moved || d != c.deadline
			}
		}
		if !moved {
			return searches, nil
		}
	}
}

// reconsider tries milder splits while one needs much longer than its trial promised. A trial knows
// nothing of the model's doubt, which grows with the traffic that a split sends to a little-seen fallback.
func (s *sizer) reconsider(ctx context.Context, first []*search) (last []*search, err error) {
	const muchLonger, rounds = 1.15, 3
	// resettle spares the replays when every workload keeps its split.
	resettle := func(trials []*trial) ([]*search, error) {
		for _, known := range [][]*search{first, last} {
			if slices.EqualFunc(known, trials, func(c *search, t *trial) bool { return c.trial == t }) {
				return known, nil
			}
		}
		return s.settle(ctx, func(w *subject) *trial { return trials[slices.Index(s.subjects, w)] })
	}
	last, best, trials := first, slices.Clone(first), make([]*trial, len(first))
	for range rounds {
		for i, c := range last {
			trials[i] = c.trial
			promised, inReach := c.trial.curve.reaches(c.aim())
			if inReach && (c.status() != Reached || float64(c.deadline) > muchLonger*float64(promised+c.reserve)) {
				trials[i] = s.choose(c.subject, min((c.trial.cost+c.trials[0].cost)/2, s.mostCost(c.subject)))
			}
		}
		if last, err = resettle(trials); err != nil {
			return nil, err
		}
		for i, c := range last {
			if c.status() == Reached && (best[i].status() != Reached || c.deadline < best[i].deadline) {
				best[i] = c
			}
		}
	}
	for i, c := range best {
		trials[i] = c.trial
	}
	return resettle(trials)
}

func (s *sizer) policyOf(searches []*search) *routing.Policy {
	p := s.Current.Clone()
	for _, c := range searches {
		c.apply(&p.Workloads[c.index], c.trial.split, c.deadline)
	}
	return p
}
