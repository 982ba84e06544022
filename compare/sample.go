package compare

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// request is what one request of a canary got. An unknown float is NaN.
type request struct {
	at routing.Time
	// count is how many requests it stands for, and weight that times its share in the balance.
	count, weight                        float32
	latencyMS, ttftMS, input, quality    float32
	loggedUSD, abandonedUSD, fallbackUSD float32
	attempts, group                      uint16
	accepted, fellBack, stream           bool
	// answered: some attempt was; rejected: the first such failed validation.
	answered, rejected bool
}

// sample is one arm's requests of one workload, in order of arrival.
type sample struct {
	requests []request
	groups   []model.Group
	// firstCalls counts first attempts by their route's name.
	firstCalls map[string]int
	byLatency  [latencyKinds]ranking
}

func samplesOf(arm Arm) map[string]*sample {
	t, samples := arm.Trace, map[string]*sample{}
	for i := range t.Requests {
		name := t.Groups[t.Requests[i].Group].Workload
		if samples[name] == nil {
			samples[name] = &sample{groups: t.Groups, firstCalls: map[string]int{}}
		}
		s := samples[name]
		s.requests = append(s.requests, requestOf(arm, i))
		if attempts := t.AttemptsOf(i); len(attempts) > 0 {
			s.firstCalls[t.Routes[attempts[0].Route]]++
		}
	}
	return samples
}

func requestOf(arm Arm, i int) request {
	t, unknown := arm.Trace, float32(math.NaN())
	q := &t.Requests[i]
	r := request{
		at: q.Arrival, count: float32(t.WeightOf(i)), weight: float32(t.WeightOf(i)), latencyMS: q.LatencyMS, ttftMS: unknown,
		input: q.InputTokens, quality: unknown, attempts: q.Count, group: q.Group, accepted: q.Outcome == routing.Accepted, stream: q.Stream,
	}
	if arm.Quality != nil {
		r.quality = arm.Quality[i]
	}
	for j := int(q.First); j < int(q.First)+int(q.Count); j++ {
		a, role, usd := &t.Attempts[j], arm.Roles[j], float32(arm.CostUSD(i, j))
		if analysis.Abandoned(a) {
			r.abandonedUSD += usd
		} else {
			r.loggedUSD += usd
		}
		if role.Later {
			r.fellBack, r.fallbackUSD = true, r.fallbackUSD+usd
		}
		if role.Final && t.TTFTMS != nil {
			r.ttftMS = a.StartMS + t.TTFTMS[j]
		}
		if !r.answered && a.Class.Answered() {
			r.answered, r.rejected = true, a.Class == routing.Validation
		}
	}
	return r
}

func (s *sample) count() (total float64) {
	for i := range s.requests {
		total += float64(s.requests[i].count)
	}
	return total
}

// mainRoute is where most first attempts went.
func (s *sample) mainRoute() (main string) {
	for name, calls := range s.firstCalls {
		if most := s.firstCalls[main]; calls > most || calls == most && name < main {
			main = name
		}
	}
	return main
}

// latencyKind picks a latency of a request.
type latencyKind int

const (
	anyLatency latencyKind = iota
	acceptedLatency
	firstToken

	latencyKinds
)

func (r *request) latency(kind latencyKind) float64 {
	switch {
	case kind == firstToken:
		return float64(r.ttftMS)
	case kind == acceptedLatency && !r.accepted:
		return math.NaN()
	}
	return float64(r.latencyMS)
}

// ranking is latencies, shortest first.
type ranking []ranked

// ranked is a latency and the weight of all up to and including it.
type ranked struct{ ms, upTo float64 }

// sorted ranks the known latencies of a kind. The weights must be final.
func (s *sample) sorted(kind latencyKind) ranking {
	if s.byLatency[kind] != nil {
		return s.byLatency[kind]
	}
	list := ranking{}
	for i := range s.requests {
		if r := &s.requests[i]; !math.IsNaN(r.latency(kind)) {
			list = append(list, ranked{r.latency(kind), float64(r.weight)})
		}
	}
	slices.SortFunc(list, func(a, b ranked) int { return cmp.Compare(a.ms, b.ms) })
	for i := 1; i < len(list); i++ {
		list[i].upTo += list[i-1].upTo
	}
	s.byLatency[kind] = list
	return list
}

// quantile interpolates linearly between ranks, as NumPy does when the weights are equal.
func (r ranking) quantile(level float64) float64 {
	if len(r) == 0 {
		return math.NaN()
	}
	target := r[0].upTo + level*(r[len(r)-1].upTo-r[0].upTo)
	i := sort.Search(len(r)-1, func(i int) bool { return r[i].upTo >= target })
	if i == 0 {
		return r[0].ms
	}
	return r[i].ms - (r[i].ms-r[i-1].ms)*(r[i].upTo-target)/(r[i].upTo-r[i-1].upTo)
}

// curve yields the latencies and their weights, with those within half a percent as one.
func (r ranking) curve() iter.Seq2[float64, float64] {
	const step = 1.005
	return func(yield func(ms, weight float64) bool) {
		before := 0.0
		for rest := r; len(rest) > 0; {
			n := max(sort.Search(len(rest), func(i int) bool { return rest[i].ms > rest[0].ms*step }), 1)
			if !yield(rest[n-1].ms, rest[n-1].upTo-before) {
				return
			}
			before, rest = rest[n-1].upTo, rest[n:]
		}
	}
}
