package incident

import (
	"math"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
)

// tally adds up requests. usd is the spend on those that are priced.
type tally struct{ requests, failed, slow, detoured, priced, usd float64 }

func (t *tally) add(q *request, weight float64) {
	t.requests += weight
	if q.failed {
		t.failed += weight
	}
	if q.slow {
		t.slow += weight
	}
	if q.detoured {
		t.detoured += weight
	}
	if !math.IsNaN(float64(q.usd)) {
		t.priced, t.usd = t.priced+weight, t.usd+weight*float64(q.usd)
	}
}

func (t *tally) include(other *tally, times float64) {
	t.requests, t.failed, t.slow = t.requests+times*other.requests, t.failed+times*other.failed, t.slow+times*other.slow
	t.detoured, t.priced, t.usd = t.detoured+times*other.detoured, t.priced+times*other.priced, t.usd+times*other.usd
}

// mean returns the tally of one average request. Without any, nothing goes wrong and the cost is unknown.
func (t *tally) mean() (each tally) {
	if t.requests > 0 {
		each.include(t, 1/t.requests)
	}
	each.usd = figure.Ratio(t.usd, t.priced)
	return each
}

// usual is what each workload's requests get outside some spells.
type usual struct {
	// hours holds the mean request at each hour of the day.
	hours [][hoursInDay]tally
	// latencies are those of accepted requests.
	latencies []figure.Ranking
}

func (u *usual) each(workload, hour int) tally { return u.hours[workload][hour] }

// usualOutside measures the requests that are charged to none of the spells.
func (s *search) usualOutside(spells []*spell) *usual {
	troubled := make([]bool, len(s.requests))
	for _, p := range spells {
		for _, i := range p.requests {
			troubled[i] = true
		}
	}
	u := &usual{hours: make([][hoursInDay]tally, len(s.workloads))}
	latencies := make([]figure.Histogram, len(s.workloads))
	for i := range s.requests {
		if logged, w := &s.Trace.Requests[i], s.workload(i); !troubled[i] {
			if u.hours[w][hourOf(logged.Arrival)].add(&s.requests[i], s.weight(i)); !s.requests[i].failed && logged.LatencyMS >= 0 {
				latencies[w].Add(model.Duration(logged.LatencyMS), s.weight(i))
			}
		}
	}
	for w := range u.hours {
		u.latencies = append(u.latencies, latencies[w].Ranking())
		s.toMeans(&u.hours[w])
	}
	return u
}

// toMeans turns each hour's sums into its mean request. An hour with few requests leans on the whole day.
func (s *search) toMeans(hours *[hoursInDay]tally) {
	const priorRequests = 200
	var whole tally
	for i := range hours {
		whole.include(&hours[i], 1)
	}
	for i := range hours {
		if !s.daily {
			hours[i] = tally{}
		}
		hours[i].include(&whole, priorRequests/max(whole.requests, 1))
		hours[i] = hours[i].mean()
	}
}
