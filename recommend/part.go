package recommend

import (
	"slices"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// parts splits the workloads that have traffic into sets that can be tuned
// apart: no two sets share a route, a quota or a knob.
func parts(p *routing.Policy, s *space, busy []int) [][]int {
	leader := make([]int, len(p.Workloads))
	for i := range leader {
		leader[i] = i
	}
	find := func(i int) int {
		for ; leader[i] != i; i = leader[i] {
			leader[i] = leader[leader[i]]
		}
		return i
	}
	type resource struct{ route, pool string }
	holder := map[resource]int{}
	for _, w := range busy {
		for _, name := range routesOf(&p.Workloads[w]) {
			shared := resource{route: name}
			if pool := p.Routes[p.RouteIndex(name)].Limits.Pool; pool != "" {
				shared = resource{pool: pool}
			}
			if other, held := holder[shared]; held {
				leader[find(w)] = find(other)
			}
			holder[shared] = w
		}
	}
	for i := range s.knobs {
		for _, w := range s.knobs[i].workloads {
			leader[find(w)] = find(s.knobs[i].workloads[0])
		}
	}
	var sets [][]int
	for _, w := range busy {
		if i := slices.IndexFunc(sets, func(set []int) bool { return find(set[0]) == find(w) }); i >= 0 {
			sets[i] = append(sets[i], w)
		} else {
			sets = append(sets, []int{w})
		}
	}
	return sets
}

// excerpt is a source with only some of its requests, which keep their luck.
type excerpt struct {
	model.Source
	traffic model.Traffic
	// original gives each request's index in the whole source.
	original []int32
}

func (e *excerpt) Traffic() *model.Traffic { return &e.traffic }

func (e *excerpt) Providers(seed uint64, replication int) model.Providers {
	return &renumbered{Providers: e.Source.Providers(seed, replication), original: e.original}
}

// keepOnly returns the source with the requests from one index up to another that pass a test.
func keepOnly(source model.Source, from, to int, keep func(*model.Arrival) bool) model.Source {
	whole := source.Traffic()
	e := &excerpt{Source: source, traffic: *whole, original: []int32{}}
	for i := from; i < to; i++ {
		if keep(&whole.Arrivals[i]) {
			e.original = append(e.original, int32(i))
		}
	}
	if len(e.original) == len(whole.Arrivals) {
		return source
	}
	e.traffic.Arrivals = gather(whole.Arrivals, e.original)
	e.traffic.Deadline = gather(whole.Deadline, e.original)
	e.traffic.TTFT = gather(whole.TTFT, e.original)
	e.traffic.Overhead = gather(whole.Overhead, e.original)
	e.traffic.Sampled = int(float64(whole.Sampled) * float64(len(e.original)) / float64(len(whole.Arrivals)))
	return e
}

func gather[T any](column []T, rows []int32) []T {
	if column == nil {
		return nil
	}
	kept := make([]T, len(rows))
	for i, row := range rows {
		kept[i] = column[row]
	}
	return kept
}

// renumbered asks a whole source's providers about an excerpt's requests.
type renumbered struct {
	model.Providers
	original []int32
	call     model.Call
}

func (r *renumbered) translate(call *model.Call) *model.Call {
	r.call = *call
	r.call.Request = int(r.original[call.Request])
	return &r.call
}

func (r *renumbered) Answer(call *model.Call, reply *model.Reply) {
	r.Providers.Answer(r.translate(call), reply)
}

func (r *renumbered) Jitter(call *model.Call) float64 { return r.Providers.Jitter(r.translate(call)) }

func (r *renumbered) Pick(request, attempts, try int) float64 {
	return r.Providers.Pick(int(r.original[request]), attempts, try)
}
