package scenario

import (
	"context"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/stat"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// Stress is how a policy copes with a scenario. Each number is the median over a few histories.
type Stress struct {
	// Requests arrived during the faults, for workloads whose chain has a struck route.
	Requests     figure.Number `json:"requests"`
	AcceptedRate figure.Number `json:"accepted_rate"`
	AcceptedP99  figure.Number `json:"accepted_latency_p99_ms"`
	// Amplification is their attempts per request.
	Amplification figure.Number `json:"retry_amplification"`
	// BreakerFailures counts the requests, from the first fault until the breakers have closed
	// again, that failed but would have been accepted without breakers. BreakerRescues counts the reverse.
	BreakerFailures figure.Number `json:"failures_caused_by_breakers"`
	BreakerRescues  figure.Number `json:"requests_saved_by_breakers"`
	// FalseTrips counts, over the whole log, the times that a breaker opened on a
	// route with no fault and nine in ten of the calls it kept out would have been accepted.
	FalseTrips figure.Number `json:"false_trips"`

	Breakers  []BreakerTimes `json:"breakers"`
	Fallbacks []FallbackLoad `json:"fallbacks"`
}

// BreakerTimes is how quickly a struck route's breakers follow its first fault, on the median replica.
type BreakerTimes struct {
	Route string `json:"route"`
	// TripMS runs from the start of the fault until it opens. It is unknown when it does not open during the fault.
	TripMS figure.Number `json:"time_to_trip_ms"`
	// RecoverMS runs from the end of the fault until it closes. It is unknown when it did not trip, or is open when the log ends.
	RecoverMS figure.Number `json:"time_to_recover_ms"`
}

// FallbackLoad is the most that a route after the first step is sent in any 60 s
// of the faults: its own traffic included, and calls that its quota refuses too.
type FallbackLoad struct {
	Route             string        `json:"route"`
	RequestsPerMinute figure.Number `json:"peak_requests_per_minute"`
	TokensPerMinute   figure.Number `json:"peak_tokens_per_minute"`
	Refused           figure.Number `json:"refused_by_quota"`
}

// stressHistories is odd, so that a median is one of them. Large logs get fewer, since every request takes the engine's full path.
func stressHistories(requests int) int {
	const work, most = 200_000, 4
	return 1 + 2*min(work/requests, most)
}

// Stress replays a policy through the scenario and watches its breakers and fallbacks.
func (s *Scenario) Stress(ctx context.Context, p *routing.Policy, seed uint64) (Stress, error) {
	replayer := sim.NewReplayer(s)
	results := make([]Stress, stressHistories(len(s.traffic.Arrivals)))
	tasks, ctx := errgroup.WithContext(ctx)
	for h := range results {
		tasks.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				results[h], err = s.stressOnce(replayer, p, sim.RunOptions{Seed: seed, Replication: h})
			}
			return err
		})
	}
	if err := tasks.Wait(); err != nil {
		return Stress{}, err
	}
	return medianStress(results), nil
}

func (s *Scenario) stressOnce(replayer *sim.Replayer, p *routing.Policy, o sim.RunOptions) (Stress, error) {
	load, breakers := s.watchLoad(p), s.watchBreakers(p, s.Providers(o.Seed, o.Replication))
	accepted := make([]bool, len(s.traffic.Arrivals))
	o.Hooks = &sim.Hooks{Attempt: load.attempt, Engine: breakers, Request: func(e *sim.RequestEvent) {
		load.request(e)
		accepted[e.Request] = e.Outcome == routing.Accepted
	}}
	if _, err := replayer.Run(p, o); err != nil {
		return Stress{}, err
	}
	d := load.summary()
	var settled routing.Time
	d.Breakers, settled = breakers.times()
	d.FalseTrips = figure.Number(breakers.falseTrips())
	if len(breakers.trips) == 0 {
		return d, nil
	}

	unguarded := p.Clone()
	for i := range unguarded.Routes {
		unguarded.Routes[i].Breakers = nil
	}
	from, to := s.Window()
	first, end := s.Requests(from, max(to, settled))
	if s.Spells == nil {
		first, end = 0, len(accepted)
	}
	o.Spans = []sim.Span{{To: end, Weight: 1}}
	o.Hooks = &sim.Hooks{Request: func(e *sim.RequestEvent) {
		switch without := e.Outcome == routing.Accepted; {
		case e.Request < first || without == accepted[e.Request]:
		case without:
			d.BreakerFailures++
		default:
			d.BreakerRescues++
		}
	}}
	_, err := replayer.Run(unguarded, o)
	return d, err
}

// numbers lists the result's numbers, in an order that depends only on the policy and the scenario.
func (d *Stress) numbers() []*figure.Number {
	all := []*figure.Number{&d.Requests, &d.AcceptedRate, &d.AcceptedP99, &d.Amplification, &d.BreakerFailures, &d.BreakerRescues, &d.FalseTrips}
	for i := range d.Breakers {
		all = append(all, &d.Breakers[i].TripMS, &d.Breakers[i].RecoverMS)
	}
	for i := range d.Fallbacks {
		all = append(all, &d.Fallbacks[i].RequestsPerMinute, &d.Fallbacks[i].TokensPerMinute, &d.Fallbacks[i].Refused)
	}
	return all
}

func medianStress(results []Stress) Stress {
	result := results[0]
	for i, number := range result.numbers() {
		values := make([]float64, len(results))
		for h := range results {
			values[h] = float64(*results[h].numbers()[i])
		}
		*number = quantile(values, 0.5)
	}
	return result
}

// quantile ranks an unknown value above all others: a breaker that never opened was the slowest to.
func quantile(values []float64, level float64) figure.Number {
	for i, x := range values {
		if math.IsNaN(x) {
			values[i] = math.Inf(1)
		}
	}
	slices.Sort(values)
	if len(values) > 0 {
		if x := figure.Number(stat.Quantile(level, stat.Empirical, values, nil)); x.Known() {
			return x
		}
	}
	return figure.Number(math.NaN())
}

// peak returns the largest sum over a minute of amounts that are kept by the second.
func peak(bySecond map[int64]float64) (most float64) {
	for last := range bySecond {
		sum := 0.0
		for second := last - int64(time.Minute/time.Second) + 1; second <= last; second++ {
			sum += bySecond[second]
		}
		most = max(most, sum)
	}
	return most
}
