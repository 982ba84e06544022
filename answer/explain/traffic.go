package explain

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// Traffic is the size and rate that a workload's costs are worked out for.
type Traffic struct {
	InputTokens     float64 `json:"input_tokens"`
	OutputTokens    float64 `json:"output_tokens"`
	RequestsPerHour float64 `json:"requests_per_hour"`
	// SizeAssumed and RateAssumed are set for what comes neither from a log nor from the caller.
	SizeAssumed bool `json:"size_assumed"`
	RateAssumed bool `json:"rate_assumed"`

	// From a log only.
	requests     []int
	largestInput float64
}

func (t *Traffic) usage() routing.Usage {
	return routing.Usage{Input: t.InputTokens, Output: t.OutputTokens}
}

// perMinute returns the rate of requests, or 0 if it is only assumed.
func (t *Traffic) perMinute() float64 {
	if t.RateAssumed {
		return 0
	}
	return t.RequestsPerHour / 60
}

// latency is the median and the 99th percentile of a route's answers.
type latency struct{ usual, slow time.Duration }

// latency returns that of a step's slowest route in the log. It is zero without one.
func (s *subject) latency(step int) (most latency) {
	for _, r := range s.usable(step) {
		if s.log != nil {
			own := s.log.latencies[r.Name]
			most = latency{max(most.usual, own.usual), max(most.slow, own.slow)}
		}
	}
	return most
}

func (s *subject) usualLatency(step int) time.Duration { return s.latency(step).usual }

// log is a trace with its requests sorted into the policy's workloads.
type log struct {
	*model.Trace
	hours     float64 // that it covers
	requests  [][]int
	latencies map[string]latency
}

func readLog(t *model.Trace, p *routing.Policy) *log {
	if t == nil {
		return nil
	}
	l := &log{Trace: t, hours: t.Hours(), requests: make([][]int, len(p.Workloads)), latencies: map[string]latency{}}
	owners := make([]int, len(t.Groups))
	for i, g := range t.Groups {
		owners[i] = p.MatchWorkload(g.Field)
	}
	for i, r := range t.Requests {
		if w := owners[r.Group]; w >= 0 && !r.CacheHit {
			l.requests[w] = append(l.requests[w], i)
		}
	}
	answers := make([][]float32, len(t.Routes))
	// Stretches hold more than their share of trouble, so their answers are taken as often as they stand for.
	ahead, stride := make([]float64, len(t.Routes)), 1.0
	if t.Stretches != nil {
		stride = l.hours / t.Covered().Duration().Hours()
	}
	for i := range t.Requests {
		for _, a := range t.AttemptsOf(i) {
			if a.Class != routing.Accepted || !(a.LatencyMS > 0) {
				continue
			}
			for ahead[a.Route] += t.StandsFor(i) / t.WeightOf(i); ahead[a.Route] > 0; ahead[a.Route] -= stride {
				answers[a.Route] = append(answers[a.Route], a.LatencyMS)
			}
		}
	}
	for route, ms := range answers {
		if slices.Sort(ms); len(ms) > 0 {
			l.latencies[t.Routes[route]] = latency{model.Duration(ms[len(ms)/2]), model.Duration(ms[len(ms)*99/100])}
		}
	}
	return l
}

// inUse returns the workloads that the log has requests for. Without a log, callers may ask for any.
func (l *log) inUse(p *routing.Policy) (indexes []int) {
	for i := range p.Workloads {
		if l == nil || len(l.requests[i]) > 0 {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// mean is a weighted mean of the values that are known. It is 0 without any.
type mean struct{ sum, weight float64 }

func (m *mean) add(x float32, weight float64) {
	if !math.IsNaN(float64(x)) {
		m.sum, m.weight = m.sum+float64(x)*weight, m.weight+weight
	}
}

func (m *mean) value() float64 { return math.Round(m.sum / cmp.Or(m.weight, 1)) }

// traffic settles a workload's traffic. The log may be nil.
func (l *log) traffic(index int, w *routing.Workload, q Question) *Traffic {
	t := &Traffic{}
	var input, output mean
	var count, perHour float64
	if l != nil {
		t.requests = l.requests[index]
		for _, i := range t.requests {
			weight, tokens := l.StandsFor(i), l.Requests[i].InputTokens
			if input.add(tokens, weight); float64(tokens) > t.largestInput {
				t.largestInput = float64(tokens)
			}
			for _, a := range l.AttemptsOf(i) {
				if a.Class == routing.Accepted {
					output.add(a.OutputTokens, weight)
				}
			}
			count += weight
		}
		if l.hours > 0 {
			perHour = count / l.hours
		}
	}
	t.InputTokens, t.RequestsPerHour = cmp.Or(q.InputTokens, input.value()), cmp.Or(q.RequestsPerHour, perHour)
	t.SizeAssumed, t.RateAssumed = t.InputTokens == 0, t.RequestsPerHour == 0
	t.InputTokens = cmp.Or(t.InputTokens, float64(min(DefaultInputTokens, cmp.Or(w.Contract.MaxInputTokens, DefaultInputTokens))))
	t.OutputTokens = cmp.Or(output.value(), float64(w.Contract.OutputTokens()))
	t.RequestsPerHour = cmp.Or(t.RequestsPerHour, DefaultRequestsPerHour)
	return t
}

// busyShare places "a busy window": this share of requests arrive in one that holds no more.
const busyShare = 0.95

// crowding returns how many attempts a busy window holds, and the busiest, when each
// request makes as many as its workload's entry in attempts says.
func (l *log) crowding(attempts map[*subject]float64, window time.Duration) (busy, busiest float64) {
	type arrival struct {
		request  int
		attempts float64
	}
	var arrivals []arrival
	for s, n := range attempts {
		for _, i := range s.traffic.requests {
			arrivals = append(arrivals, arrival{i, n * l.WeightOf(i)})
		}
	}
	slices.SortFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.request, b.request) })
	held := make([]float64, len(arrivals))
	sum, oldest := 0.0, 0
	for i, a := range arrivals {
		for sum += a.attempts; l.Requests[a.request].Arrival.Sub(l.Requests[arrivals[oldest].request].Arrival) >= window; oldest++ {
			sum -= arrivals[oldest].attempts
		}
		held[i] = sum
	}
	slices.Sort(held)
	return held[int(busyShare*float64(len(held)))], held[len(held)-1]
}
