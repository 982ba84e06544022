// Package compare decides whether a candidate policy may replace a baseline.
//
// [Replay] pairs two policies on one log, and [Canary] measures two that served
// real traffic side by side. Both give a [Result] whose verdict is pass only when
// the evidence shows it. [Rollout] finds the share at which a quota or budget binds.
package compare

import (
	"math"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/sim/experiment"
)

// Limits bound the candidate's figures. One that is not given means no real regression, but first-token time is judged only under a limit.
type Limits struct {
	figure.SLO
	// Quality is a lower bound on a canary's mean quality_score.
	Quality figure.Limit
}

// Method is how two policies were compared.
type Method string

// The methods.
const (
	ByReplay Method = "replay"
	ByCanary Method = "canary"
)

// Result is a comparison of two policies.
type Result struct {
	Method   Method   `json:"method"`
	Decision Decision `json:"decision"`
	// Failed and Gains start with the largest workload's.
	Failed []Breach `json:"failed_checks"`
	Gains  []Gain   `json:"gains"`
	// MonthlyCost is for the candidate with all the traffic.
	MonthlyCost experiment.MonthlyCost `json:"monthly_cost"`
	// Baseline and Candidate are file names or policy versions. Baseline is empty for the log as measured.
	Baseline  string               `json:"baseline"`
	Candidate string               `json:"candidate"`
	Workloads map[string]*Workload `json:"workloads"`
	Rollout   *Ramp                `json:"rollout,omitempty"`
	// Untried names the workloads of which a canary's candidate got no request.
	Untried []string `json:"workloads_without_candidate,omitempty"`

	// The rest is set where policies were replayed.

	Seed         uint64              `json:"seed,omitempty"`
	Replications int                 `json:"replications,omitempty"`
	BaselineHash string              `json:"baseline_policy_hash,omitempty"`
	Timeline     experiment.Timeline `json:"-"`
	// Coping is nil when nothing was imagined.
	Coping *experiment.Coping `json:"-"`
}

// Verdict is the worst among the workloads.
func (r *Result) Verdict() figure.Verdict {
	v := figure.Pass
	for _, w := range r.Workloads {
		v = max(v, w.Verdict)
	}
	return v
}

// Workload is the comparison of one workload. Its embedded figures are the candidate's.
type Workload struct {
	Verdict  figure.Verdict `json:"verdict"`
	Requests float64        `json:"requests"`
	// Share is its part of all the requests, and Tiny is set if that is too little to speak for them.
	Share figure.Number `json:"share_of_traffic"`
	Tiny  bool          `json:"tiny"`
	figure.Set
	Baseline figure.Set `json:"baseline"`
	// Difference is the candidate less the baseline.
	Difference figure.Set     `json:"difference"`
	Checks     []figure.Check `json:"checks"`
	// SlowerStart is set when first-token time has no limit and is surely worse. It is no part of the verdict.
	SlowerStart *figure.Contrast `json:"first_token_regression,omitempty"`
	// MoreRequests is the further traffic, on the candidate for a canary, that would settle
	// an inconclusive verdict if the estimates hold. It is unknown when traffic alone would not.
	MoreRequests figure.Number `json:"more_requests_needed"`
	// LogCheck says why there can be no verdict, whatever the checks show. For a canary, the measured figures are the baseline arm's.
	experiment.LogCheck
	// Obstacles repeats those reasons, and Caveats only qualify a verdict.
	Obstacles []string `json:"obstacles"`
	Caveats   []string `json:"caveats"`

	// Evidence is set for a replay, and Canary for a canary.
	Evidence *Evidence `json:"replay,omitempty"`
	Canary   *Trial    `json:"canary,omitempty"`

	// BaselineLatency and CandidateLatency are those of the accepted requests. Either may be nil.
	BaselineLatency, CandidateLatency figure.Ranking `json:"-"`
	Deadline                          time.Duration  `json:"-"`

	gains []figure.Contrast
}

func newWorkload() *Workload {
	unknown := figure.UnknownSet()
	return &Workload{
		Set: unknown, Baseline: unknown, Difference: unknown, MoreRequests: figure.Number(math.NaN()),
		LogCheck: experiment.Unchecked(unknown), Checks: []figure.Check{}, Caveats: []string{},
	}
}

// check holds the figures against the workload's limits.
func (w *Workload) check(limits figure.Limits, of func(figure.Name) figure.Contrast, alarm float64) {
	cost := figure.CostPerAccepted
	switch before, after := w.Baseline.CostPerAccepted.Known(), w.CostPerAccepted.Known(); {
	case before && after || !(w.AcceptedRate.Value > 0 && w.Baseline.AcceptedRate.Value > 0):
	case !before && !after && !limits.Cost.Absolute() && !w.PartlyPriced:
		cost = w.CostFigure()
		w.Caveats = append(w.Caveats, "Prices are unknown, so attempts per request stand in for cost.")
	default:
		w.Caveats = append(w.Caveats, "A route has no price, so cost cannot be checked. Give it one with --prices.")
	}
	w.Checks, w.gains = limits.Check(of, cost, alarm), gainsIn(of, alarm)
	if first := of(figure.TTFTP95); !limits.TTFT.Given() && limits.TTFT.AtMost(first, alarm).Verdict == figure.Fail {
		w.SlowerStart = &first
	}
}

// conclude draws the verdict from the checks and the reasons to be inconclusive.
func (w *Workload) conclude() {
	growth := 1.0
	for _, c := range w.Checks {
		if c.Advisory && c.Verdict == figure.Inconclusive {
			continue
		}
		if w.Verdict = max(w.Verdict, c.Verdict); c.Verdict == figure.Inconclusive {
			growth = max(growth, c.Growth) // NaN stays NaN
		}
	}
	switch w.Obstacles = w.Inconclusive; {
	case len(w.Inconclusive) > 0:
		w.Verdict, w.SlowerStart, w.gains = figure.Inconclusive, nil, nil
		for i := range w.Checks {
			w.Checks[i].Verdict = figure.Inconclusive
		}
	case w.Verdict == figure.Inconclusive:
		w.MoreRequests = figure.Number(roundUp((growth - 1) * w.Requests))
	}
}

// roundUp keeps two significant digits: 12,345 becomes 13,000.
func roundUp(x float64) float64 {
	step := math.Pow(10, max(math.Floor(math.Log10(x))-1, 0))
	return math.Ceil(x/step) * step
}
