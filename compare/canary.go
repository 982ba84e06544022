package compare

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim"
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
	Period analysis.Window `json:"period"`
	// BalancedOn names what the arms were weighted to agree in.
	BalancedOn []string `json:"balanced_on"`

	// Rejected is the share of first answers that failed validation, and Quality the mean quality_score.
	Rejected Contrast `json:"validation_failure_rate"`
	Quality  Contrast `json:"quality_score"`

	// Relative holds each standard figure's [Contrast.Relative].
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
		for name, s := range samplesOf(arm) {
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
	j := judge{limits, falseAlarms / checks / float64(len(trials))}
	tasks, running := errgroup.WithContext(ctx)
	for name, t := range trials {
		w := newWorkload()
		r.Workloads[name] = w
		if rules := rulesOf(candidate.Current, name); rules != nil && !candidate.Inferred {
			w.Deadline = rules.Contract.Deadline
		}
		tasks.Go(func() error { return t.judge(running, w, j) })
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
	return r, nil
}

// trial is one workload's two arms: the baseline, then the candidate.
type trial struct {
	arms    [2]*sample
	untried bool
	// block is the span within which an arm's requests may share their luck. blocks numbers those in use.
	block  time.Duration
	blocks []int64
}

func (t *trial) judge(ctx context.Context, w *Workload, j judge) error {
	if t.untried = len(t.arms[1].requests) == 0; t.untried {
		return nil
	}
	w.Canary = &Trial{BalancedOn: []string{}}
	t.balance(w)
	var contrasts [figure.Names]Contrast
	for n := range figure.Names {
		if err := ctx.Err(); err != nil {
			return err
		}
		contrasts[n] = t.contrast(standardStatistic(n, w.Requests)).named(n)
	}
	// Nobody saw the abandoned answers, so all their estimated lengths may be off the same way.
	const abandonedError = 0.05
	doubt := abandonedError * math.Abs(contrasts[figure.AbandonedCost].Difference.Value)
	contrasts[figure.AbandonedCost].widen(doubt)
	contrasts[figure.TotalCost].widen(doubt)
	contrasts[figure.CostPerAccepted].widen(doubt / w.Requests)
	for n := range figure.Names {
		*w.Baseline.At(n), *w.At(n), *w.Difference.At(n) = contrasts[n].Baseline, contrasts[n].Candidate, contrasts[n].Difference
		*w.Canary.Relative.At(n) = contrasts[n].Relative()
	}
	w.BaselineLatency, w.CandidateLatency = t.arms[0].sorted(acceptedLatency).curve(), t.arms[1].sorted(acceptedLatency).curve()
	j.standard(w, func(n figure.Name) Contrast { return contrasts[n] })
	t.judgeAnswers(w, j)
	w.conclude()
	return nil
}

// judgeAnswers looks at what only real answers show. More rejections do not fail a
// candidate: those that matter are in its accepted rate, cost and latency already.
func (t *trial) judgeAnswers(w *Workload, j judge) {
	rejected, quality := t.contrast(share(firstAnswerRejected)), t.contrast(mean(qualityScore))
	rejected.Key, rejected.Label, rejected.Unit = "validation_failure_rate", "failed validation", figure.Share
	quality.Key, quality.Label = "quality_score", "quality score"
	w.Canary.Rejected, w.Canary.Quality = rejected, quality

	if below, _ := rejected.reach(1, j.alarm); rejected.Difference.Value > below {
		w.Caveats = append(w.Caveats, "More of the candidate's first answers fail validation, though they succeed as HTTP.")
	}
	switch {
	case quality.Difference.Known() || j.Quality.Given():
		check := j.check(quality, j.Quality, qualityTolerance, true)
		check.Advisory = !j.Quality.Given()
		w.Checks = append(w.Checks, check)
		if check.Verdict == Inconclusive && (check.Advisory || !quality.Difference.Known()) {
			w.Caveats = append(w.Caveats, "Too few answers have a quality_score to vouch for the candidate's quality.")
		}
	case quality.Baseline.Known() || quality.Candidate.Known():
		w.Caveats = append(w.Caveats, "Only one arm has quality scores, so quality is not compared.")
	}
}

// Predict replays the baseline arm under both arms' policies, and sets the outcome beside
// each workload's measurements. The candidate's own requests play no part in it.
func (r *Result) Predict(ctx context.Context, baseline Arm, o sim.Options) error {
	if baseline.Model == nil {
		return nil
	}
	q := sim.Question{Options: o, Model: baseline.Model, Source: baseline.Model, Baseline: baseline.Current, Candidate: baseline.Candidates[0]}
	if baseline.Inferred {
		q.Baseline, q.Measured = nil, baseline.Measured()
	}
	s, err := sim.Simulate(ctx, q)
	if err != nil {
		return err
	}
	r.Seed, r.Replications, r.BaselineHash, r.Timeline = s.Seed, s.Replications, s.BaselineHash, s.Timeline
	for name, w := range r.Workloads {
		if o := s.Workloads[name]; o != nil {
			w.predicted(o)
		}
	}
	return nil
}

func (w *Workload) predicted(o *sim.Outcome) {
	p := &Prediction{Baseline: o.Baseline, Candidate: o.Set, Difference: o.Difference, Missed: []string{}}
	w.Canary.Prediction, w.Replayed = p, &Evidence{o.Evidence, o.TailEvidence, o.Gaps}
	for _, c := range w.Checks {
		for n := range figure.Names {
			if n.Key() != c.Key || len(w.Obstacles) > 0 {
				continue
			}
			// The measured interval is widened, so that a few figures seldom miss by chance.
			below, above := c.reach(1, falseAlarms/4)
			if d := p.Difference.At(n); c.Difference.Value-below > d.High || c.Difference.Value+above < d.Low {
				p.Missed = append(p.Missed, c.Key)
				w.Caveats = append(w.Caveats, fmt.Sprintf("The change in %s is not what the replay predicted. Check that the gateway runs the policies as written.", n))
			}
		}
	}
}

// Period is when a canary's compared requests arrived.
func (r *Result) Period() (all analysis.Window) {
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
