package spend

import (
	"math"

	"github.com/hindcast/hindcast/analysis/figure"
)

// Split divides the known spend into parts that do not overlap. Rejected is answers that failed validation or were
// refusals, Abandoned is attempts that were cut, cancelled or lost, and the rest goes by why the attempt was started.
type Split struct {
	Primary   figure.Number `json:"primary_usd"`
	Retry     figure.Number `json:"retry_usd"`
	Fallback  figure.Number `json:"fallback_usd"`
	Hedge     figure.Number `json:"hedge_usd"`
	Rejected  figure.Number `json:"rejected_usd"`
	Abandoned figure.Number `json:"abandoned_usd"`
	// Unsplit holds Primary, Retry and Fallback where the log cannot tell them apart. Those are then unknown.
	Unsplit figure.Number `json:"unsplit_usd"`
	// Fixed is the monthly prices, for the time that the log covers.
	Fixed    figure.Number `json:"fixed_usd"`
	Total    figure.Number `json:"total_usd"`
	Attempts figure.Number `json:"attempts"`
	// Unpriced counts the attempts of unknown cost, which the amounts leave out.
	Unpriced figure.Number `json:"unpriced_attempts"`
	// FallbackCost is the fallback spend: every call after the first step, whether or not its answer was used. It spans several parts.
	// Premium is that, less what the first step would have charged for the answers that it gave.
	FallbackCost figure.Number `json:"fallback_cost_usd"`
	Premium      figure.Number `json:"fallback_premium_usd"`

	// firstRejected and firstAbandoned are those parts on the first step, and together is what [Split.Overview] cannot split.
	firstRejected, firstAbandoned, together figure.Number
	// unplaced is set when the log does not show why some of the attempts were started.
	unplaced bool
	// unpricedFallbacks is set when FallbackCost leaves some out.
	unpricedFallbacks bool
}

// OverviewNames names the amounts of [Split.Overview].
var OverviewNames = []string{"primary", "retry", "fallback", "rejected", "abandoned", "unsplit", "fixed"}

// Overview divides the total with all the fallback spend in one piece, so that a reader finds only one amount under that name.
func (s *Split) Overview() [7]figure.Number {
	return [...]figure.Number{s.Primary, s.Retry, s.FallbackCost, s.firstRejected, s.firstAbandoned, s.together, s.Fixed}
}

// FallbackShare returns the fallback spend as a share of the total. It is unknown if some fallback has no price.
func (s *Split) FallbackShare() figure.Number {
	if s.unpricedFallbacks {
		return unknown
	}
	return figure.Number(figure.Ratio(float64(s.FallbackCost), float64(s.Total)))
}

// PartNames names the parts in the order of [Split.Parts]. The first four are the kinds of attempt.
var PartNames = []string{"primary", "retry", "fallback", "hedge", "rejected", "abandoned", "unsplit", "fixed"}

// Parts returns the parts. The known ones add up to the total.
func (s *Split) Parts() [8]*figure.Number {
	return [...]*figure.Number{&s.Primary, &s.Retry, &s.Fallback, &s.Hedge, &s.Rejected, &s.Abandoned, &s.Unsplit, &s.Fixed}
}

func (s *Split) add(other *Split) {
	for i, part := range other.Parts() {
		*s.Parts()[i] += *part
	}
	s.Total, s.Attempts, s.Unpriced = s.Total+other.Total, s.Attempts+other.Attempts, s.Unpriced+other.Unpriced
	s.FallbackCost, s.Premium = s.FallbackCost+other.FallbackCost, s.Premium+other.Premium
	s.firstRejected, s.firstAbandoned = s.firstRejected+other.firstRejected, s.firstAbandoned+other.firstAbandoned
	s.unplaced, s.unpricedFallbacks = s.unplaced || other.unplaced, s.unpricedFallbacks || other.unpricedFallbacks
}

var unknown = figure.Number(math.NaN())

// mergeUnplaced gives up the parts that the log cannot tell apart. Nothing can be added afterwards.
func (s *Split) mergeUnplaced() {
	if s.unplaced {
		s.Unsplit, s.together = s.Primary+s.Retry+s.Fallback, s.Primary+s.Retry+s.FallbackCost
		s.Primary, s.Retry, s.Fallback, s.FallbackCost, s.Premium = unknown, unknown, unknown, unknown, unknown
	}
}

// blank keeps spend of which nothing is known from reading as zero.
func (s *Split) blank() {
	for _, part := range s.Parts() {
		if part != &s.Fixed && (part != &s.Unsplit || s.unplaced) {
			*part = unknown
		}
	}
	s.Total, s.FallbackCost, s.Premium, s.firstRejected, s.firstAbandoned, s.together = unknown, unknown, unknown, unknown, unknown, s.Unsplit
}

// Line is the spend under one value of a dimension. The name is empty for requests without a value.
type Line struct {
	Name string `json:"name,omitempty"`
	Split
}

// Row is the spend under one value of every dimension.
type Row struct {
	Values []string
	Split
}
