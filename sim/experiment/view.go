package experiment

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// view is a source with other traffic, whose requests keep their luck.
type view struct {
	source  model.Source
	traffic model.Traffic
	// original gives each request's index in the source. It is nil when they are the same.
	original []int32
}

func (v *view) Traffic() *model.Traffic { return &v.traffic }

func (v *view) Providers(seed uint64, replication int) model.Providers {
	return &viewProviders{Providers: v.source.Providers(seed, replication), original: v.original, routes: len(v.source.Traffic().Routes)}
}

// viewProviders asks the source's providers about a view's requests. A route past the source's own is a twin of one of them.
type viewProviders struct {
	model.Providers
	original []int32
	routes   int
	call     model.Call
}

func (p *viewProviders) request(i int) int {
	if p.original == nil {
		return i
	}
	return int(p.original[i])
}

func (p *viewProviders) translate(call *model.Call) *model.Call {
	p.call = *call
	if p.call.Request = p.request(call.Request); call.Route >= p.routes {
		p.call.Route -= p.routes
	}
	return &p.call
}

func (p *viewProviders) Answer(call *model.Call, reply *model.Reply) {
	p.Providers.Answer(p.translate(call), reply)
}

func (p *viewProviders) Jitter(call *model.Call) float64 {
	return p.Providers.Jitter(p.translate(call))
}

func (p *viewProviders) Pick(request, attempts, try int) float64 {
	return p.Providers.Pick(p.request(request), attempts, try)
}

func (p *viewProviders) HangsUp(request int) bool { return p.Providers.HangsUp(p.request(request)) }

func (p *viewProviders) Resend(request, sending int, failure routing.Class) (time.Duration, bool) {
	return p.Providers.Resend(p.request(request), sending, failure)
}

// Subset returns the source with only the requests that keep picks by their index.
func Subset(source model.Source, keep func(request int) bool) model.Source {
	whole := source.Traffic()
	v := &view{source: source, traffic: *whole, original: []int32{}}
	for i := range whole.Arrivals {
		if keep(i) {
			v.original = append(v.original, int32(i))
		}
	}
	if len(v.original) == len(whole.Arrivals) {
		return source
	}
	t := &v.traffic
	t.Arrivals, t.Deadline = gather(whole.Arrivals, v.original), gather(whole.Deadline, v.original)
	t.TTFT, t.Overhead = gather(whole.TTFT, v.original), gather(whole.Overhead, v.original)
	t.OutputTokens, t.HangUp = gather(whole.OutputTokens, v.original), gather(whole.HangUp, v.original)
	t.WaitsOnce, t.Stratum = gather(whole.WaitsOnce, v.original), gather(whole.Stratum, v.original)
	t.Session, t.Held = gather(whole.Session, v.original), gather(whole.Held, v.original)
	t.Sampled = int(float64(whole.Sampled) * float64(len(v.original)) / float64(len(whole.Arrivals)))
	return v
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

// twinGroups returns a view in which every group has a twin, after all the others. The requests that moved picks belong to the twins.
func twinGroups(source model.Source, moved func(request int) bool) (*view, error) {
	v := &view{source: source, traffic: *source.Traffic()}
	t, groups := &v.traffic, len(v.traffic.Groups)
	if 2*groups > math.MaxUint16 {
		return nil, errors.New("the log has too many combinations of workload and matched fields to split; narrow it with --workload")
	}
	t.Groups, t.Arrivals = slices.Repeat(t.Groups, 2), slices.Clone(t.Arrivals)
	for i := range t.Arrivals {
		if moved(i) {
			t.Arrivals[i].Group += uint16(groups)
		}
	}
	return v, nil
}

// background is the workload of the requests that are replayed but not reported. No name from a log starts with this byte.
const background = "\x00background"

// Focus returns the source with only some requests reported. The rest still load breakers, budgets and quotas.
func Focus(source model.Source, reported func(request int) bool) (model.Source, error) {
	v, err := twinGroups(source, reported)
	if err != nil {
		return nil, err
	}
	for g := range len(v.traffic.Groups) / 2 {
		v.traffic.Groups[g].Workload = background
	}
	return v, nil
}
