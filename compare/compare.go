// Package compare decides whether a candidate policy may replace a baseline.
//
// [Replay] pairs two policies on one log, and [Canary] measures two that served
// real traffic side by side. Both give a [Result] whose verdict is pass only when
// the evidence shows it. [Rollout] finds the share at which a quota or budget binds.
package compare

import (
	"iter"
	"math"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/recommend"
	"github.com/hindcast/hindcast/sim"
)

// Verdict is the outcome of a check. The greatest of several is the outcome of them all.
type Verdict int

// The verdicts.
const (
	Pass Verdict = iota
	Inconclusive
	Fail
)

func (v Verdict) String() string { return [...]string{"pass", "inconclusive", "fail"}[v] }

// MarshalText writes the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// Limits bound the candidate's figures. One that is not given means no real regression.
type Limits struct {
	recommend.Limits
	// Quality is a lower bound on a canary's mean quality_score.
	Quality recommend.Limit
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
	Method Method `json:"method"`
	// Baseline and Candidate are file names or policy versions. Baseline is empty for the log as measured.
	Baseline  string               `json:"baseline"`
	Candidate string               `json:"candidate"`
	Workloads map[string]*Workload `json:"workloads"`
	Rollout   *Ramp                `json:"rollout,omitempty"`
	// Untried names the workloads of which a canary's candidate got no request.
	Untried []string `json:"workloads_without_candidate,omitempty"`

	// The rest is set where policies were replayed.

	Seed         uint64       `json:"seed,omitempty"`
	Replications int          `json:"replications,omitempty"`
	BaselineHash string       `json:"baseline_policy_hash,omitempty"`
	Timeline     sim.Timeline `json:"-"`
}

// Verdict is the worst among the workloads.
func (r *Result) Verdict() Verdict {
	v := Pass
	for _, w := range r.Workloads {
		v = max(v, w.Verdict)
	}
	return v
}

// Workload is the comparison of one workload. Its embedded figures are the candidate's.
type Workload struct {
	Verdict  Verdict `json:"verdict"`
	Requests float64 `json:"requests"`
	figure.Set
	Baseline figure.Set `json:"baseline"`
	// Difference is the candidate less the baseline.
	Difference figure.Set `json:"difference"`
	Checks     []Check    `json:"checks"`
	// MoreRequests is the further traffic, on the candidate for a canary, that would settle
	// an inconclusive verdict if the estimates hold. It is unknown when traffic alone would not.
	MoreRequests figure.Number `json:"more_requests_needed"`
	// Obstacles say why there can be no verdict, whatever the checks show. Caveats only qualify one.
	Obstacles []string `json:"obstacles"`
	Caveats   []string `json:"caveats"`

	// Replayed is set for a replay, and Canary for a canary.
	Replayed *Evidence `json:"replay,omitempty"`
	Canary   *Trial    `json:"canary,omitempty"`

	// BaselineLatency and CandidateLatency yield accepted milliseconds and their weights,
	// shortest first. Either may be nil.
	BaselineLatency, CandidateLatency iter.Seq2[float64, float64] `json:"-"`
	Deadline                          time.Duration               `json:"-"`
}

func newWorkload() *Workload {
	unknown := figure.NewSet(func(figure.Name) figure.Figure { return figure.Unknown() })
	return &Workload{
		Set: unknown, Baseline: unknown, Difference: unknown, MoreRequests: figure.Number(math.NaN()),
		Checks: []Check{}, Obstacles: []string{}, Caveats: []string{},
	}
}

// conclude draws the verdict from the checks and obstacles.
func (w *Workload) conclude() {
	growth := 1.0
	for _, c := range w.Checks {
		if c.Advisory && c.Verdict == Inconclusive {
			continue
		}
		if w.Verdict = max(w.Verdict, c.Verdict); c.Verdict == Inconclusive {
			growth = max(growth, c.growth) // NaN stays NaN
		}
	}
	switch {
	case len(w.Obstacles) > 0:
		w.Verdict = Inconclusive
	case w.Verdict == Inconclusive:
		w.MoreRequests = figure.Number(roundUp((growth - 1) * w.Requests))
	}
}

// roundUp keeps two significant digits: 12,345 becomes 13,000.
func roundUp(x float64) float64 {
	step := math.Pow(10, max(math.Floor(math.Log10(x))-1, 0))
	return math.Ceil(x/step) * step
}
