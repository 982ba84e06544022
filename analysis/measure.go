package analysis

import (
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
)

// Measures is what some requests got, as logged. A figure's bounds differ from its value
// only where the log is a sample, or the figure holds an estimate: abandoned cost or recovered attempts.
type Measures struct {
	Requests figure.Number `json:"requests"`
	Attempts figure.Number `json:"attempts"`
	figure.Set
	KnownSpend
	// Unplaced counts the requests whose rows cannot show whether a fallback served them.
	Unplaced figure.Number `json:"requests_that_may_hide_a_fallback"`

	// These split the accepted rate by the attempt that answered.
	PrimaryRate       figure.Figure `json:"primary_accepted_rate"`
	RescuedByRetry    figure.Figure `json:"retry_accepted_rate"`
	RescuedByFallback figure.Figure `json:"fallback_accepted_rate"`
	RescuedByHedge    figure.Figure `json:"hedge_accepted_rate"`
	// Unlogged is the share that a request row calls accepted, with no row for the attempt.
	Unlogged  figure.Figure `json:"unlogged_accepted_rate"`
	FromCache figure.Figure `json:"cache_hit_rate"`

	// These are shares of requests: failed with no time left; met a refusal; lost a connection after sending.
	DeadlineExhausted figure.Figure `json:"deadline_exhaustion_rate"`
	Refused           figure.Figure `json:"refusal_rate"`
	Ambiguous         figure.Figure `json:"ambiguous_rate"`
	// Quality is the mean quality_score of the requests that have one.
	Quality figure.Number `json:"quality_score"`
	// Failures counts the failed requests by their last class.
	Failures map[routing.Class]figure.Number `json:"failures"`
	Health

	// Direct and AfterFallback are the latencies of requests answered from the first step and from a later one.
	// UntilFallback is how long a request had run when it left the first step.
	Direct        Latency `json:"latency_without_fallback"`
	UntilFallback Latency `json:"latency_before_fallback"`
	AfterFallback Latency `json:"latency_after_fallback"`

	Routes map[string]*RouteMeasures `json:"routes"`

	latencies [figure.Latencies]sample
}

// KnownSpend is the part of the total cost that stands when some attempts have none.
type KnownSpend struct {
	KnownUSD figure.Number `json:"known_cost_usd"`
	// Unpriced counts the attempts that it leaves out.
	Unpriced figure.Number `json:"unpriced_attempts"`
}

// PartlyPriced reports whether some attempts cost money and others have no known cost.
func (k KnownSpend) PartlyPriced() bool { return k.KnownUSD > 0 && k.Unpriced > 0 }

func (r *routeTally) knownSpend() KnownSpend {
	return KnownSpend{figure.Number(r.sums[sumKnownUSD]), figure.Number(r.sums[sumUnpriced])}
}

// Health is how attempts ended.
type Health struct {
	Classes map[routing.Class]figure.Number `json:"attempt_classes"`
	// HTTPSuccess is the share of attempts that were answered, and ContractValid the share of those that were accepted.
	HTTPSuccess   figure.Figure `json:"http_success_rate"`
	ContractValid figure.Figure `json:"contract_valid_rate"`
	// Truncated is a share of the answers, and Unchecked the share of the accepted ones that nothing validated.
	Truncated figure.Figure `json:"truncated_rate"`
	Unchecked figure.Figure `json:"unchecked_rate"`
	// Cut is the share of attempts that the caller stopped, whose true latency is longer than logged.
	Cut figure.Figure `json:"cut_rate"`
	// Recovered counts the attempts that the log hid and that were inferred.
	Recovered figure.Number `json:"recovered_attempts"`
}

// RouteMeasures is what one route did for some requests.
type RouteMeasures struct {
	Attempts figure.Number `json:"attempts"`
	// Share is its share of all the attempts.
	Share        figure.Figure `json:"share_of_attempts"`
	AcceptedRate figure.Figure `json:"accepted_rate"`
	Health
	// Answer and FirstToken time its accepted attempts, and Final the requests that it answered, from their arrival.
	Answer        Latency       `json:"attempt_latency"`
	FirstToken    Latency       `json:"attempt_ttft"`
	Final         Latency       `json:"final_route_latency"`
	TotalCost     figure.Figure `json:"total_cost_usd"`
	AbandonedCost figure.Figure `json:"abandoned_cost_usd"`
	KnownSpend
}

// Latency describes some latencies.
type Latency struct {
	Count figure.Number `json:"count"`
	P50   figure.Figure `json:"p50_ms"`
	P95   figure.Figure `json:"p95_ms"`
	P99   figure.Figure `json:"p99_ms"`
}

// Latencies are weighted values in milliseconds.
type Latencies interface {
	Quantile(level float64) float64
	Weight() float64
}

// Latencies returns the requests' latencies of one kind.
func (m *Measures) Latencies(of figure.Latency) Latencies { return &m.latencies[of] }

// MeasureWorkloads returns the log's own figures, by workload.
func (in *Inputs) MeasureWorkloads() map[string]*Measures {
	return in.MeasureBy(in.workloadOf)
}

// WorkloadNames returns the workloads that have requests, sorted.
func (in *Inputs) WorkloadNames() (names []string) {
	all := in.tallyAll()
	for g := range all.byGroup {
		if all.byGroup[g].sums[sumRequests] > 0 {
			names = append(names, in.workloadOf(g))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (in *Inputs) workloadOf(group int) string { return in.Trace.Groups[group].Workload }

// MeasureBy measures together the groups of the trace to which key gives the same name.
func (in *Inputs) MeasureBy(key func(group int) string) map[string]*Measures {
	return in.tallyAll().measures(in.Routes, key)
}

func (all *tallies) measures(routes []routing.Route, key func(group int) string) map[string]*Measures {
	merged := map[string]*tally{}
	for g := range all.byGroup {
		if name := key(g); all.byGroup[g].sums[sumRequests] > 0 {
			if merged[name] == nil {
				merged[name] = &tally{}
			}
			merged[name].include(&all.byGroup[g])
		}
	}
	measures := map[string]*Measures{}
	for name, t := range merged {
		measures[name] = t.measures(routes, all.sample)
	}
	return measures
}
