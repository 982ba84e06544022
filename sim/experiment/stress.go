package experiment

import (
	"context"
	"math"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
	"github.com/hindcast/hindcast/sim/scenario"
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

// StressOf replays a policy through a scenario and watches its breakers and fallbacks.
func StressOf(ctx context.Context, s *scenario.Scenario, p *routing.Policy, seed uint64) (Stress, error) {
	replayer, runs := sim.NewReplayer(s), Runs{Seed: seed, Histories: Rough.Histories(len(s.Traffic().Arrivals)) | 1} // odd, so that a median is one of them
	routes, err := sim.BindRoutes(s.Traffic(), p)
	if err != nil {
		return Stress{}, err
	}
	results, err := Each(ctx, runs.Histories, func(h int) (Stress, error) { return stressed{s, p, routes}.replay(replayer, runs.History(h)) })
	if err != nil {
		return Stress{}, err
	}
	return medianStress(results), nil
}

// stressed is a policy in a scenario.
type stressed struct {
	*scenario.Scenario
	policy *routing.Policy
	routes []sim.Binding // by the policy's route
}

// spellsOn returns the faults on one of the policy's routes.
func (s stressed) spellsOn(route int) []*scenario.Spell { return s.On(s.routes[route].Index) }

func (s stressed) replay(replayer *sim.Replayer, o sim.RunOptions) (Stress, error) {
	p, load := s.policy, s.watchLoad()
	breakers := &breakerWatch{stressed: s, providers: s.Providers(o.Seed, o.Replication), keptOut: map[*sim.Trip]keptOut{}}
	accepted := make([]bool, len(s.Traffic().Arrivals))
	o.Hooks = &sim.Hooks{Attempt: load.attempt, Trip: breakers.trip, PassedOver: breakers.passedOver, Request: func(e *sim.RequestEvent) {
		load.request(e)
		accepted[e.Request] = e.Outcome == routing.Accepted
	}}
	if _, err := replayer.Run(p, o); err != nil {
		return Stress{}, err
	}
	d := load.summary()
	var settled routing.Time
	d.Breakers, settled = breakers.times()
	if d.FalseTrips = figure.Number(breakers.falseTrips()); s.Traffic().Stretches != nil {
		d.FalseTrips = figure.Number(math.NaN()) // they are too few to be weighted
	}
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
			d.BreakerFailures += figure.Number(s.Traffic().StandsFor(e.Request))
		default:
			d.BreakerRescues += figure.Number(s.Traffic().StandsFor(e.Request))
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
		*number = median(values)
	}
	return result
}

// median ranks an unknown value above all others: a breaker that never opened was the slowest to.
func median(values []float64) figure.Number {
	for i, x := range values {
		values[i] = figure.Or(x, math.Inf(1))
	}
	if x := figure.Number(figure.QuantileOf(values, 0.5)); x.Known() {
		return x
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
