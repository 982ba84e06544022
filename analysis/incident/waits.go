package incident

import (
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
)

// Waits is how long accepted requests took, in milliseconds, and how long the same mix of workloads usually takes.
type Waits struct {
	P50      figure.Number `json:"accepted_latency_p50_ms"`
	UsualP50 figure.Number `json:"usual_latency_p50_ms"`
	P99      figure.Number `json:"accepted_latency_p99_ms"`
	UsualP99 figure.Number `json:"usual_latency_p99_ms"`
}

func (s *search) waitsOf(requests []uint32, u *usual) Waits {
	var latencies figure.Histogram
	weights := map[int]float64{}
	for _, i := range requests {
		if ms := s.Trace.Requests[i].LatencyMS; !s.requests[i].failed && ms >= 0 {
			latencies.Add(model.Duration(ms), s.weight(int(i)))
			weights[s.workload(int(i))] += s.weight(int(i))
		}
	}
	got := latencies.Ranking()
	return Waits{
		P50: figure.Number(got.Quantile(0.5)), UsualP50: figure.Number(u.quantile(0.5, weights)),
		P99: figure.Number(got.Quantile(0.99)), UsualP99: figure.Number(u.quantile(0.99, weights)),
	}
}

// quantile returns a quantile of the usual latency of a mix of workloads. It lies between their own, so it is found by halving.
func (u *usual) quantile(level float64, weights map[int]float64) float64 {
	workloads := slices.DeleteFunc(slices.Sorted(maps.Keys(weights)), func(w int) bool { return len(u.latencies[w]) == 0 })
	if len(workloads) == 0 {
		return math.NaN()
	}
	low, high := math.Inf(1), 0.0
	for _, w := range workloads {
		own := u.latencies[w].Quantile(level)
		low, high = min(low, own), max(high, own)
	}
	const closeMS = 0.5
	for high-low > closeMS+figure.Resolution*low {
		middle, over := (low+high)/2, 0.0
		for _, w := range workloads {
			over += weights[w] * (shareUpTo(u.latencies[w], middle) - level)
		}
		if over < 0 {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}

func shareUpTo(r figure.Ranking, value float64) float64 {
	if above := sort.Search(len(r), func(i int) bool { return r[i].Value > value }); above > 0 {
		return r[above-1].UpTo / r.Weight()
	}
	return 0
}
