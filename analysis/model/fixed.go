package model

import (
	"slices"

	"github.com/hindcast/hindcast/routing"
)

// Months says, by route, for how many months of its monthly price somebody pays.
type Months map[string]float64

// USD returns what that comes to under a policy, which pays for each route that it lists.
func (m Months) USD(p *routing.Policy) (usd float64) {
	for i := 0; len(m) > 0 && i < len(p.Routes); i++ {
		if r := &p.Routes[i]; routing.Or(r.Price.Monthly, 0) > 0 {
			usd += m[r.Name] * *r.Price.Monthly
		}
	}
	return usd
}

// spreadMonths divides what each workload pays among its arrivals, so that the sum is the same at any volume.
func (t *Traffic) spreadMonths(byWorkload map[string]Months) {
	if byWorkload == nil {
		return
	}
	arrivals := map[string]float64{}
	for g, n := range t.ArrivalsByGroup(0, len(t.Arrivals)) {
		arrivals[t.Groups[g].Workload] += n
	}
	each := map[string]Months{}
	for workload, n := range arrivals {
		each[workload] = Months{}
		for route, months := range byWorkload[workload] {
			each[workload][route] = months / max(n, 1)
		}
	}
	t.Groups = slices.Clone(t.Groups)
	for g := range t.Groups {
		t.Groups[g].MonthsEach = each[t.Groups[g].Workload]
	}
}

// ArrivalsByGroup counts the requests that each group's arrivals stand for, from one index up to another.
func (t *Traffic) ArrivalsByGroup(from, to int) []float64 {
	counts := make([]float64, len(t.Groups))
	for i := from; i < to; i++ {
		counts[t.Arrivals[i].Group] += t.StandsFor(i)
	}
	return counts
}
