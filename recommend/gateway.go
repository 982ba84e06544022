package recommend

import (
	"cmp"
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// breakerKeys are the keys of a gateway's settings that make up its breaker.
var breakerKeys = []string{"failure_count", "consecutive_failures", "open_for"}

// newGatewaySpace lists what may be tuned in a gateway's own config. Every point is
// read back as the gateway would read it, so a value that it ignores gains nothing.
func newGatewaySpace(c *gateway.Config, current *routing.Policy, scales map[int]scale, frozen map[int]bool) *space {
	s := &space{frozen: frozen}
	for i, setting := range c.Settings() {
		k := knob{name: setting.Name, key: setting.Key, route: setting.Route, step: -1, setting: i}
		if k.workloads = usersOf(setting.Route, current, scales); k.workloads == nil {
			continue
		}
		now := figure.Or(setting.Value, off)
		slowest := slices.MaxFunc(k.workloads, func(a, b int) int { return cmp.Compare(scales[a].p999, scales[b].p999) })
		k.ladder = ladderFor(k.key, scales[slowest], now)
		// Taking a key out would only bring back the gateway's default, which is a value like any other.
		k.values = slices.DeleteFunc(k.values, func(x float64) bool { return x == off })
		if setting.Values != nil {
			k.values, k.stride = nil, 1+len(setting.Values)/12
			for _, x := range setting.Values {
				k.values = append(k.values, figure.Or(x, off))
			}
		}
		if slices.Contains(breakerKeys, k.key) {
			k.breaker = "gateway." + k.route
		}
		k.describe = func(x float64) string { return cmp.Or(setting.Text(nanIfOff(x)), "not set") }
		s.add(k, now)
	}
	s.build = func(at point) (*routing.Policy, error) {
		p, err := c.With(s.settings(c, at))
		if err != nil {
			return nil, err
		}
		for i := range p.Routes {
			p.Routes[i].Price = current.Routes[i].Price
		}
		return p, nil
	}
	return s
}

// thrift is what it is worth to cut the failed attempts by a factor of e, as a share of the goal.
const thrift = 0.015

// thriftOf returns that worth for a workload whose first route had an outage, and else 0.
// A gateway's default cooldown often never starts. One that does has a use that no
// measure shows, which is that it stops calling a provider that is down.
func thriftOf(w *routing.Workload, incidents []model.Incident) float64 {
	const outage = 0.5 // of the calls failed
	if len(w.Chain) > 1 && slices.ContainsFunc(incidents, func(in model.Incident) bool {
		return in.Failed > outage && slices.ContainsFunc(w.Chain[0].Members(), func(m routing.Member) bool { return m.Route == in.Route })
	}) {
		return thrift
	}
	return 0
}

// waste prices the change in a workload's failed attempts per request.
func (w *workload) waste(now, was float64) float64 {
	const few = 10
	return figure.Or(w.thrift*math.Log((max(now, 0)+few/w.requests)/(was+few/w.requests)), 0)
}

func failedAttempts(f *experiment.Forecast) float64 {
	return f.AttemptsPerRequest.Value - f.AcceptedRate.Value
}

// settings returns a value for each of a gateway's settings.
func (s *space) settings(c *gateway.Config, at point) (values []float64) {
	for _, setting := range c.Settings() {
		values = append(values, setting.Value)
	}
	for i := range s.knobs {
		values[s.knobs[i].setting] = nanIfOff(s.value(at, i))
	}
	return values
}

func nanIfOff(x float64) float64 {
	if x == off {
		return math.NaN()
	}
	return x
}

// tryFullEngine goes on from a gateway's best with every knob of a hindcast policy, within the same limits.
func (a *adviser) tryFullEngine(part *tuner, source model.Source, winner *verdict, budget float64) {
	best, err := part.build(winner.point)
	must(err)
	t := a.newTuner(source, newPolicySpace(best, a.scales, a.space.frozen), part.workloads)
	goal := t.aimAt(a.Minimize, a.Limits)
	v := t.confirming.judge(t.origin())
	if len(t.free) > 0 {
		v = t.pick(goal, 1, v, t.win(goal, budget))
	}
	best, err = t.build(v.point)
	must(err)
	if a.fullEngine == nil {
		a.fullEngine = a.current.Clone()
	}
	for w, load := range t.workloads {
		a.offer(t, w, Option{Kind: FullEngine}, v, winner)
		a.fullEngine.Workloads[load.index] = best.Workloads[load.index]
		for _, route := range routesOf(&best.Workloads[load.index]) {
			a.fullEngine.Routes[best.RouteIndex(route)] = best.Routes[best.RouteIndex(route)]
		}
	}
}
