package sim

import (
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// detailedHistories is how many histories also give the evidence in the tail and
// the latency curve. Those vary little, and cost memory.
const detailedHistories = 2

// digest is what is kept of one Tally.
type digest struct {
	requests float64
	values   [figure.Names]float64
	routes   []RouteTally
	failures [routing.NumReasons]float64
	detail   *detail
}

type detail struct {
	tail     [model.Grades]float64
	sampling [figure.Names]float64
	// billing and failures are the errors of the spend and of the count of failed requests.
	billing, failures float64
	latency           Histogram
}

func digestOf(t *Tally, traffic *model.Traffic, detailed bool) digest {
	d := digest{requests: t.Requests, routes: t.Routes, failures: t.Failures, values: t.values()}
	if detailed {
		d.detail = &detail{tail: t.tailEvidence(), sampling: samplingErrors(t, traffic), billing: billingError(t), failures: failureError(t), latency: t.AcceptedLatency}
	}
	return d
}

// forecastOf averages one workload's histories.
func forecastOf(name string, histories []*digest, traffic *model.Traffic) Forecast {
	f := Forecast{
		Workload: name, Requests: histories[0].requests, AcceptedLatency: new(Histogram),
		Routes: map[string]RouteUse{}, Failures: map[string]figure.Number{},
	}
	share := 1 / float64(len(histories))
	mean := Tally{Routes: make([]RouteTally, len(traffic.Routes))}
	var tail [model.Grades]float64
	for _, h := range histories {
		for n, value := range h.values {
			f.draws[n] = append(f.draws[n], value)
		}
		for i, r := range h.routes {
			addGrades(&mean.Routes[i].Attempts, r.Attempts, share)
			mean.Routes[i].Refused += r.Refused * share
		}
		for why, n := range h.failures {
			if n > 0 {
				f.Failures[routing.Reason(why).String()] += figure.Number(n * share)
			}
		}
		if h.detail != nil {
			addGrades(&tail, h.detail.tail, 1)
			f.AcceptedLatency.Merge(&h.detail.latency)
		}
	}
	for i, r := range mean.Routes {
		if r.Total() > 0 {
			f.Routes[traffic.Routes[i].Name] = RouteUse{figure.Number(r.Total()), figure.Number(r.Refused), sharesOf(r.Attempts)}
		}
	}
	f.Evidence, f.TailEvidence = sharesOf(mean.Evidence()), sharesOf(tail)
	f.Set = figure.NewSet(func(n figure.Name) figure.Figure {
		f.doubts[n] = doubt{structural: structuralError(&f, n, histories[0].detail), sampling: histories[0].detail.sampling[n]}
		return f.interval(n)
	})
	return f
}

func addGrades(to *[model.Grades]float64, from [model.Grades]float64, weight float64) {
	for grade, n := range from {
		to[grade] += n * weight
	}
}
