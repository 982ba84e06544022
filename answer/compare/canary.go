package compare

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/trace"
	"github.com/hindcast/hindcast/sim/experiment"
)

// falseAlarms is the chance that any check of any workload fails a canary that is no
// worse. It is below the customary 5% because teams look at a canary more than once.
const falseAlarms = 0.02

// Trial is what only a canary can tell of a workload.
type Trial struct {
	// BaselineRequests were compared with the workload's Requests. LeftOut had no counterpart in the other arm.
	BaselineRequests float64 `json:"baseline_requests"`
	LeftOut          float64 `json:"requests_left_out"`
	// Period is when the compared requests arrived.
	Period trace.Window `json:"period"`
	// BalancedOn names what the arms were weighted to agree in.
	BalancedOn []string `json:"balanced_on"`

	// Rejected is the share of first answers that failed validation, and Quality the mean quality_score.
	Rejected figure.Contrast `json:"validation_failure_rate"`
	Quality  figure.Contrast `json:"quality_score"`

	// Relative holds each standard figure's [figure.Contrast.Relative].
	Relative figure.Set `json:"-"`

	// Prediction is set by [Result.Predict].
	Prediction *Prediction `json:"predicted,omitempty"`
}

// Prediction is what replaying the baseline arm's requests said of the two policies.
type Prediction struct {
	Baseline   figure.Set `json:"baseline"`
	Candidate  figure.Set `json:"candidate"`
	Difference figure.Set `json:"difference"`
	// Missed lists the checked figures whose measured change is too far from the predicted one for chance.
	Missed []string `json:"missed"`
}

// Canary compares two arms as measured, over the period and the mix of traffic that they share.
func Canary(ctx context.Context, baseline, candidate Arm, limits Limits) (*Result, error) {
	r := &Result{Method: ByCanary, Baseline: baseline.Version, Candidate: candidate.Version, Workloads: map[string]*Workload{}}
	trials := map[string]*trial{}
	for side, arm := range []Arm{baseline, candidate} {
		payer := arm
		if arm.Inferred { // the log cannot show that a route is no longer paid for
			payer = baseline
		}
		for name, s := range samplesOf(arm, payer) {
			if trials[name] == nil {
				trials[name] = &trial{arms: [2]*sample{{}, {}}}
			}
			trials[name].arms[side] = s
		}
	}
	checks := 3.0
	if baseline.Quality != nil && candidate.Quality != nil {
		checks++
	}
	checks *= float64(len(trials))
	for name := range trials {
		checks += one(limits.For(name).TTFT.Given())
	}
	alarm := falseAlarms / checks
	tasks, running := errgroup.WithContext(ctx)
	for name, t := range trials {
		w := newWorkload()
		r.Workloads[name] = w
		if i := candidate.Current.WorkloadIndex(name); i >= 0 && !candidate.Inferred {
			w.Deadline = candidate.Current.Workloads[i].Contract.Deadline
		}
		if omitted := cmp.Or(candidate.Unnamed, candidate.Omitted, baseline.Omitted, candidate.Unreplayed[name], baseline.Unreplayed[name]); omitted != "" {
			w.Doubt(omitted)
		}
		tasks.Go(func() error { return t.judge(running, w, limits.For(name), limits.Quality, alarm) })
	}
	if err := tasks.Wait(); err != nil {
		return nil, err
	}
	// A workload that has not been given to the candidate is no part of this rollout.
	for name, t := range trials {
		if t.untried {
			delete(r.Workloads, name)
			r.Untried = append(r.Untried, name)
		}
	}
	slices.Sort(r.Untried)
	r.decide()
	r.MonthlyCost = r.measuredMonthly(baseline, candidate)
	return r, nil
}

// measuredMonthly prices the candidate for all of both arms' traffic, at its rate over the whole log.
func (r *Result) measuredMonthly(baseline, candidate Arm) experiment.MonthlyCost {
	hours, workloads := max(baseline.Trace.Hours(), candidate.Trace.Hours()), map[string]experiment.Spending{}
	for name, w := range r.Workloads {
		workloads[name] = experiment.Spending{
			Baseline: &w.Baseline, Difference: &w.Difference, Hours: hours * w.Requests / w.traffic(), Doubted: len(w.Inconclusive) > 0,
		}
	}
	return experiment.Monthly(workloads, min(hours, r.Period().Duration().Hours()))
}

// trial is one workload's two arms: the baseline, then the candidate.
type trial struct {
	arms    [2]*sample
	untried bool
	// block is the span within which an arm's requests may share their luck. blocks numbers those in use.
	block  time.Duration
	blocks []int64
}

// any reports whether something holds for a request of either arm.
func (t *trial) any(is func(request) bool) bool {
	return slices.ContainsFunc(t.arms[0].requests, is) || slices.ContainsFunc(t.arms[1].requests, is)
}

// judge fills in the workload. alarm is the chance that one check fails a candidate that is no worse.
func (t *trial) judge(ctx context.Context, w *Workload, limits figure.Limits, quality figure.Limit, alarm float64) error {
	if t.untried = len(t.arms[1].requests) == 0; t.untried {
		return nil
	}
	w.Canary = &Trial{BalancedOn: []string{}}
	t.balance(w)
	var contrasts [figure.Names]figure.Contrast
	for n := range figure.Names {
		if err := ctx.Err(); err != nil {
			return err
		}
		contrasts[n] = t.contrast(standardStatistic(n, w.Requests)).Named(n)
	}
	// Nobody saw the abandoned answers, so all their estimated lengths may be off the same way.
	const abandonedError = 0.05
	doubt := abandonedError * math.Abs(contrasts[figure.AbandonedCost].Difference.Value)
	contrasts[figure.AbandonedCost].Widen(doubt)
	contrasts[figure.TotalCost].Widen(doubt)
	contrasts[figure.CostPerAccepted].Widen(doubt / w.Requests)
	w.Canary.Relative, w.PartlyPriced = figure.UnknownSet(), t.any(hasPrice) && t.any(lacksPrice)
	hidesFallbacks := t.any(mayHideFallback)
	for n := range figure.Names {
		if hidesFallbacks && (n == figure.FallbackRate || n == figure.FallbackCost) {
			continue
		}
		*w.Baseline.At(n), *w.At(n), *w.Difference.At(n) = contrasts[n].Baseline, contrasts[n].Candidate, contrasts[n].Difference
		*w.Canary.Relative.At(n) = contrasts[n].Relative()
	}
	w.Measured, w.BaselineLatency, w.CandidateLatency = w.Baseline, t.arms[0].ranking(figure.AcceptedLatency), t.arms[1].ranking(figure.AcceptedLatency)
	w.check(limits, func(n figure.Name) figure.Contrast { return contrasts[n] }, alarm)
	t.judgeAnswers(w, quality, alarm)
	w.conclude()
	return nil
}

// judgeAnswers looks at what only real answers show. More rejections do not fail a
// candidate: those that matter are in its accepted rate, cost and latency already.
func (t *trial) judgeAnswers(w *Workload, least figure.Limit, alarm float64) {
	rejected, quality := t.contrast(share(firstAnswerRejected)), t.contrast(mean(qualityScore))
	rejected.Key, rejected.Label, rejected.Unit = "validation_failure_rate", "failed validation", figure.Share
	quality.Key, quality.Label = "quality_score", "quality score"
	w.Canary.Rejected, w.Canary.Quality = rejected, quality

	if below, _ := rejected.Reach(1, alarm); rejected.Difference.Value > below {
		w.Caveats = append(w.Caveats, "More of the candidate's first answers fail validation, though they succeed as HTTP.")
	}
	switch {
	case quality.Difference.Known() || least.Given():
		check := least.AtLeast(quality, alarm)
		check.Advisory = !least.Given()
		w.Checks = append(w.Checks, check)
		if check.Verdict == figure.Inconclusive && (check.Advisory || !quality.Difference.Known()) {
			w.Caveats = append(w.Caveats, "Too few answers have a quality_score to vouch for the candidate's quality.")
		}
	case quality.Baseline.Known() || quality.Candidate.Known():
		w.Caveats = append(w.Caveats, "Only one arm has quality scores, so quality is not compared.")
	}
}

// Predict replays the baseline arm under both arms' policies, and sets the outcome beside
// each workload's measurements. The candidate's own requests play no part in it.
func (r *Result) Predict(ctx context.Context, baseline *experiment.Experiment, candidate experiment.Candidate) error {
	s, err := baseline.Try(ctx, candidate)
	if err != nil {
		return err
	}
	r.replayedIn(s)
	for name, w := range r.Workloads {
		if o := s.Workloads[name]; o != nil {
			w.predicted(o)
		}
	}
	return nil
}

func (w *Workload) predicted(o *experiment.Outcome) {
	p := &Prediction{Baseline: o.Baseline, Candidate: o.Set, Difference: o.Difference, Missed: []string{}}
	w.Canary.Prediction, w.Evidence = p, &Evidence{o.Evidence, o.TailEvidence, o.Gaps, o.Loads()}
	for _, reason := range o.Inconclusive {
		if !slices.Contains(w.Inconclusive, reason) {
			w.Caveats = append(w.Caveats, "The prediction does not stand, though the measurements do. "+reason)
		}
	}
	for _, c := range w.Checks {
		for n := range figure.Names {
			if n.Key() != c.Key || len(w.Inconclusive)+len(o.Inconclusive) > 0 {
				continue
			}
			// The measured interval is widened, so that a few figures seldom miss by chance.
			below, above := c.Reach(1, falseAlarms/4)
			if d := p.Difference.At(n); c.Difference.Value-below > d.High || c.Difference.Value+above < d.Low {
				p.Missed = append(p.Missed, c.Key)
				w.Caveats = append(w.Caveats, fmt.Sprintf("The change in %s is not what the replay predicted. Check that the gateway runs the policies as written.", n))
			}
		}
	}
}

// Period is when a canary's compared requests arrived.
func (r *Result) Period() (all trace.Window) {
	for _, w := range r.Workloads {
		switch period := w.Canary.Period; {
		case all.From.IsZero():
			all = period
		case !period.From.IsZero():
			all.From = slices.MinFunc([]time.Time{all.From, period.From}, time.Time.Compare)
			all.To = slices.MaxFunc([]time.Time{all.To, period.To}, time.Time.Compare)
		}
	}
	return all
}
