package figure

// Set holds a workload's standard figures. Embed it in a result to get their JSON keys.
type Set struct {
	AcceptedRate       Figure `json:"accepted_rate"`
	LatencyP50         Figure `json:"latency_p50_ms"`
	LatencyP95         Figure `json:"latency_p95_ms"`
	LatencyP99         Figure `json:"latency_p99_ms"`
	AcceptedP50        Figure `json:"accepted_latency_p50_ms"`
	AcceptedP95        Figure `json:"accepted_latency_p95_ms"`
	AcceptedP99        Figure `json:"accepted_latency_p99_ms"`
	TTFTP50            Figure `json:"ttft_p50_ms"`
	TTFTP95            Figure `json:"ttft_p95_ms"`
	TTFTP99            Figure `json:"ttft_p99_ms"`
	CostPerAccepted    Figure `json:"cost_per_accepted_usd"`
	TotalCost          Figure `json:"total_cost_usd"`
	LoggedCost         Figure `json:"logged_cost_usd"`
	AbandonedCost      Figure `json:"abandoned_cost_usd"`
	FallbackCost       Figure `json:"fallback_cost_usd"`
	AttemptsPerRequest Figure `json:"attempts_per_request"`
	FallbackRate       Figure `json:"fallback_rate"`
}

// Name identifies one figure of a Set. Range over Names to visit them all.
type Name int

// The standard figures. Latency runs from arrival to answer or failure; the
// Accepted quantiles are over accepted requests only.
const (
	AcceptedRate Name = iota
	LatencyP50
	LatencyP95
	LatencyP99
	AcceptedP50
	AcceptedP95
	AcceptedP99
	TTFTP50
	TTFTP95
	TTFTP99
	CostPerAccepted
	TotalCost
	LoggedCost
	AbandonedCost
	FallbackCost
	AttemptsPerRequest
	FallbackRate

	// Names is the number of figures.
	Names
)

// Unit says what a figure measures.
type Unit int

// The units.
const (
	Count Unit = iota
	Share      // between 0 and 1
	Milliseconds
	USD
)

var catalogue = [Names]struct {
	key, label string
	unit       Unit
}{
	AcceptedRate:       {"accepted_rate", "accepted rate", Share},
	LatencyP50:         {"latency_p50_ms", "latency p50", Milliseconds},
	LatencyP95:         {"latency_p95_ms", "latency p95", Milliseconds},
	LatencyP99:         {"latency_p99_ms", "latency p99", Milliseconds},
	AcceptedP50:        {"accepted_latency_p50_ms", "accepted p50", Milliseconds},
	AcceptedP95:        {"accepted_latency_p95_ms", "accepted p95", Milliseconds},
	AcceptedP99:        {"accepted_latency_p99_ms", "accepted p99", Milliseconds},
	TTFTP50:            {"ttft_p50_ms", "first token p50", Milliseconds},
	TTFTP95:            {"ttft_p95_ms", "first token p95", Milliseconds},
	TTFTP99:            {"ttft_p99_ms", "first token p99", Milliseconds},
	CostPerAccepted:    {"cost_per_accepted_usd", "cost per accepted", USD},
	TotalCost:          {"total_cost_usd", "total cost", USD},
	LoggedCost:         {"logged_cost_usd", "logged cost", USD},
	AbandonedCost:      {"abandoned_cost_usd", "abandoned cost", USD},
	FallbackCost:       {"fallback_cost_usd", "fallback cost", USD},
	AttemptsPerRequest: {"attempts_per_request", "attempts per request", Count},
	FallbackRate:       {"fallback_rate", "fallback rate", Share},
}

// Key returns the figure's name in JSON and CSV.
func (n Name) Key() string { return catalogue[n].key }

// String returns the figure's name for people.
func (n Name) String() string { return catalogue[n].label }

// Unit returns what the figure measures.
func (n Name) Unit() Unit { return catalogue[n].unit }

// At returns the named figure's place in the set.
func (s *Set) At(n Name) *Figure {
	return [Names]*Figure{
		&s.AcceptedRate, &s.LatencyP50, &s.LatencyP95, &s.LatencyP99, &s.AcceptedP50, &s.AcceptedP95, &s.AcceptedP99,
		&s.TTFTP50, &s.TTFTP95, &s.TTFTP99, &s.CostPerAccepted, &s.TotalCost, &s.LoggedCost, &s.AbandonedCost,
		&s.FallbackCost, &s.AttemptsPerRequest, &s.FallbackRate,
	}[n]
}

// NewSet returns a set whose every figure is given by of.
func NewSet(of func(Name) Figure) Set {
	var s Set
	for n := range Names {
		*s.At(n) = of(n)
	}
	return s
}
