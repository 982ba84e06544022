package recommend

import (
	"encoding/json"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
	"github.com/hindcast/hindcast/sim/scenario"
)

// Result is the answer to a Question. Its figures come from histories that played no part in the search.
type Result struct {
	Minimize Measure `json:"minimize"`
	// LimitsMet is unset when no policy was found that keeps every limit. Policy is then the nearest.
	LimitsMet bool `json:"limits_met"`
	// TooLittleEvidence is set when no workload can be tuned.
	TooLittleEvidence bool                `json:"too_little_evidence"`
	Changes           []Change            `json:"changes"`
	Workloads         map[string]*Outcome `json:"workloads"`
	// Diff makes the changes in the user's own file, and MonthlyCost is what they add to the bill.
	Diff        gateway.Diff           `json:"diff"`
	MonthlyCost experiment.MonthlyCost `json:"monthly_cost"`
	// Gateway names the gateway whose own settings were tuned, or is empty.
	Gateway string `json:"gateway,omitempty"`
	// Inferred is the current policy, when it had to be inferred from the log.
	Inferred     string `json:"inferred_policy,omitempty"`
	BaselineHash string `json:"baseline_policy_hash"`
	Seed         uint64 `json:"seed"`
	Replications int    `json:"replications"`
	Tried        int    `json:"policies_tried"`
	// Sampled is set when candidates were first tried on a sample of the log. The figures are for all of it.
	Sampled bool `json:"searched_on_sample"`
	// FallbackNeeds are those of the recommended policy.
	FallbackNeeds []experiment.FallbackNeed `json:"fallback_needs"`
	// Files start with the recommended policy.
	Files []File `json:"files"`

	Policy   *routing.Policy     `json:"-"`
	Timeline experiment.Timeline `json:"-"`
	Warnings []string            `json:"-"`
}

// Verdict is fail when a limit is not met, and inconclusive when a workload is or none can be tuned.
func (r *Result) Verdict() figure.Verdict {
	verdict := figure.Pass
	for _, o := range r.Workloads {
		if len(o.Inconclusive) > 0 {
			verdict = figure.Inconclusive
		}
	}
	switch {
	case r.TooLittleEvidence:
		return figure.Inconclusive
	case !r.LimitsMet:
		return figure.Fail
	}
	return verdict
}

// Outcome is one workload under the recommended policy, beside the current one.
type Outcome struct {
	experiment.Outcome
	// Tuned is unset when the log has too few answers of the workload, or of its routes.
	Tuned bool `json:"tuned"`
	// Priced is unset when attempts per request stand in for cost.
	Priced bool `json:"priced"`
	// LacksPrice is set when changes were ruled out because they call a route that has no price.
	LacksPrice bool         `json:"changes_ruled_out_by_unknown_price"`
	Limits     []LimitCheck `json:"limits"`
	// NextPeriod is nil when the log cannot show it.
	NextPeriod *experiment.NextPeriod `json:"next_period"`
	Stress     []StressCheck          `json:"stress"`
	// Frontier holds the other policies worth knowing of.
	Frontier []Option `json:"frontier"`
	// Cloud holds the cost and p99 of the policies tried that keep the accepted rate.
	Cloud [][2]float64 `json:"-"`
}

// Figure names the figure by which a measure is reported: the accepted rate for Failures.
func (o *Outcome) Figure(m Measure) figure.Name { return m.figure(o.Priced) }

// LimitCheck is one limit, in the terms of its figure.
type LimitCheck struct {
	Measure Measure `json:"measure"`
	// Given is the limit as typed. Empty means no real regression.
	Given string        `json:"given"`
	Bound figure.Number `json:"bound"`
	// Worst is the prediction with the margin that Bound calls for. The default's nearer bound calls for none.
	Worst figure.Number `json:"with_margin"`
	Kept  bool          `json:"kept"`
	// Binds is set when it is not kept, or a looser one is shown to buy something.
	Binds bool `json:"binds"`
	// Lasts says whether it is kept in a bad period too. It is nil when the log cannot show that.
	Lasts *bool `json:"kept_in_other_periods"`
}

// StressCheck is the accepted rate during a long fault on one route.
type StressCheck struct {
	Route       string        `json:"route"`
	Fault       scenario.Kind `json:"fault"`
	Current     figure.Number `json:"baseline_accepted_rate"`
	Recommended figure.Number `json:"accepted_rate"`
}

// Option is one workload under a policy other than the recommended one.
type Option struct {
	Kind OptionKind `json:"kind"`
	// Loosened is, for PastLimit, the limit that it goes furthest past, and Limit the one that it keeps instead, such as "+20%".
	// Flags has that and any other as they would be typed.
	Loosened *Measure   `json:"loosened,omitempty"`
	Limit    string     `json:"limit,omitempty"`
	Flags    string     `json:"flags,omitempty"`
	Figures  figure.Set `json:"figures"`
	// Difference is this less the recommended policy, and MonthlyUSD the same for 30 days' spend.
	Difference figure.Set    `json:"difference"`
	MonthlyUSD figure.Number `json:"monthly_cost_difference_usd"`
	// Gains is set when it is shown to beat the recommended policy on the goal by more than that may give up.
	Gains bool `json:"gains"`
	// Settings lists how it differs from the current policy, and Instead how it differs from the recommended one.
	Settings []Edit `json:"changes"`
	Instead  []Edit `json:"changes_from_recommended"`
}

// OptionKind says what an option is best at. It also names its file.
type OptionKind string

// The kinds of option. The first three keep the limits.
const (
	Fastest      OptionKind = "fastest"
	Cheapest     OptionKind = "cheapest"
	MostReliable OptionKind = "most-reliable"
	PastLimit    OptionKind = "past-limit"
	// FullEngine keeps the limits too, with settings that the user's gateway lacks.
	FullEngine OptionKind = "full-engine"
)

// Edit is one setting's present and proposed value.
type Edit struct {
	// Setting is its dotted path in the user's file.
	Setting string `json:"setting"`
	From    string `json:"from"`
	To      string `json:"to"`
}

// Change is an edit that is recommended, with its case.
type Change struct {
	Edit
	// Reason is what the replay shows of the setting at work.
	Reason string `json:"reason"`
	// Effects holds, by workload, what the change adds to all the others.
	Effects map[string]Effect `json:"effects"`
	// Curve is nil for a setting that is not a number.
	Curve *Curve `json:"-"`
}

// Effect compares the recommended policy with itself less one change. Both arrays are indexed by Measure.
type Effect struct {
	Without, Difference [measures]figure.Figure
}

// MarshalJSON writes the differences.
func (e Effect) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]figure.Figure{
		"p99_ms": e.Difference[P99], "cost": e.Difference[Cost], "accepted_rate": e.Difference[Failures], "ttft_p95_ms": e.Difference[TTFT],
	})
}

// Curve is how one workload's goal moves with a setting while the others stay as recommended.
type Curve struct {
	Workload string
	// Unit is the setting's. Points pair its values with the goal's figure.
	Unit            figure.Unit
	Points          [][2]float64
	Current, Chosen float64
}
