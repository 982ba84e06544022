package experiment

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// detailedHistories is how many histories also give the evidence in the tail and
// the latency curve. Those vary little, and cost memory.
const detailedHistories = 2

// unserved is why a request fails that the policy does not route.
const unserved = "the policy has no workload for it"

// digest is what is kept of one tally.
type digest struct {
	requests, unserved float64
	values             [figure.Names]float64
	routes             []usedRoute
	failures           [routing.NumReasons]float64
	detail             *detail
}

// usedRoute is one of the traffic's routes that got attempts. Of many routes, a workload uses few.
type usedRoute struct {
	index int
	sim.RouteTally
}

type detail struct {
	tail           sim.Graded
	sampling, load [figure.Names]float64
	worst          shifts
	unconfirmed    unconfirmed
	stretched      *stretched
	// billing and failures are the errors of the spend and of the count of failed requests.
	billing, failures            float64
	cacheDoubt, moved, unwatched float64
	latency                      figure.Histogram
}

// on returns the attempts on one of the traffic's routes.
func (d *digest) on(route int) sim.RouteTally {
	if i := slices.IndexFunc(d.routes, func(r usedRoute) bool { return r.index == route }); i >= 0 {
		return d.routes[i].RouteTally
	}
	return sim.RouteTally{}
}

func digestOf(t *sim.Tally, traffic *model.Traffic, detailed bool) digest {
	d := digest{requests: t.Requests, unserved: t.Unserved, failures: t.Failures, values: t.Values()}
	for i := range t.Routes {
		if t.Routes[i].Attempts.Total() > 0 {
			d.routes = append(d.routes, usedRoute{i, t.Routes[i]})
		}
	}
	if detailed {
		d.detail = &detail{tail: t.TailEvidence(), sampling: samplingErrors(t, traffic), load: loadErrors(t), moved: t.MovedShare(), cacheDoubt: t.CacheDoubtUSD,
			billing: billingError(t), failures: failureError(t), unwatched: unwatchedError(t, traffic), latency: t.AcceptedLatency}
	}
	return d
}

// forecastOf averages one workload's histories.
func forecastOf(histories []*digest, traffic *model.Traffic, loads []Load) *Forecast {
	f := &Forecast{worst: histories[0].detail.worst, unconfirmed: histories[0].detail.unconfirmed,
		stretched: histories[0].detail.stretched, moved: histories[0].detail.moved, cacheDoubt: histories[0].detail.cacheDoubt,
		Requests: histories[0].requests, Routes: map[string]RouteUse{}, Failures: map[string]figure.Number{}}
	if f.stretched != nil {
		f.Requests = math.Round(f.Requests) // it is a sum of weights
	}
	if n := histories[0].unserved; n > 0 {
		f.Failures[unserved] = figure.Number(n)
	}
	share := 1 / float64(len(histories))
	var all, tail sim.Graded
	var latency figure.Histogram
	for _, h := range histories {
		for n, value := range h.values {
			f.draws[n] = append(f.draws[n], value)
		}
		for why, n := range h.failures {
			if n > 0 {
				f.Failures[routing.Reason(why).String()] += figure.Number(n * share)
			}
		}
		if h.detail != nil {
			tail.Add(h.detail.tail, 1)
			latency.Merge(&h.detail.latency)
		}
	}
	means, draws := map[int]*sim.RouteTally{}, map[int][]float64{}
	for h, history := range histories {
		for _, r := range history.routes {
			if means[r.index] == nil {
				means[r.index], draws[r.index] = new(sim.RouteTally), make([]float64, len(histories))
			}
			mean := means[r.index]
			mean.Attempts.Add(r.Attempts, share)
			mean.Refused, draws[r.index][h] = mean.Refused+r.Refused*share, r.Attempts.Total()
		}
	}
	for _, i := range slices.Sorted(maps.Keys(means)) {
		mean := means[i]
		all.Add(mean.Attempts, 1)
		f.Routes[traffic.Routes[i].Name] = RouteUse{figure.Number(stat.Mean(draws[i], nil)), figure.Number(mean.Refused), sharesOf(mean.Attempts), loads[i], draws[i]}
	}
	f.Evidence, f.TailEvidence, f.AcceptedLatency = sharesOf(all), sharesOf(tail), latency.Ranking()
	f.Set = figure.NewSet(func(n figure.Name) figure.Figure {
		f.doubts[n] = doubt{structural: math.Hypot(structuralError(f, n, histories[0].detail), figure.Or(histories[0].detail.load[n], 0)), sampling: histories[0].detail.sampling[n]}
		return f.interval(n)
	})
	return f
}
