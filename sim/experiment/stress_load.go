package experiment

import (
	"math"
	"slices"
	"time"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// loadWatch counts requests and attempts during the faults.
type loadWatch struct {
	stressed
	traffic *model.Traffic
	exposed []bool       // by group: its chain has a struck route
	loads   []*routeLoad // by the policy's index; nil unless an exposed workload falls back to it

	requests, attempts float64
	answers            []answer
}

type answer struct{ latencyMS, weight float64 }

func (w *loadWatch) ranking() figure.Ranking {
	return figure.Rank(func(yield func(ms, weight float64) bool) {
		for i := 0; i < len(w.answers) && yield(w.answers[i].latencyMS, w.answers[i].weight); {
			i++
		}
	})
}

type routeLoad struct {
	calls, tokens map[int64]float64 // by second
	refused       float64
}

func (s stressed) watchLoad() *loadWatch {
	p, traffic := s.policy, s.Traffic()
	w := &loadWatch{stressed: s, traffic: traffic, exposed: make([]bool, len(traffic.Groups)), loads: make([]*routeLoad, len(p.Routes))}
	for g, group := range traffic.Groups {
		workload := p.MatchWorkload(group.Field)
		if workload < 0 {
			continue
		}
		chain := p.Workloads[workload].Chain
		if w.exposed[g] = slices.ContainsFunc(chain, s.touches); !w.exposed[g] {
			continue
		}
		for i, step := range chain {
			// The other members of a group take up a struck member's share, as a fallback does.
			for _, m := range step.Members() {
				if i > 0 || s.Spells != nil && s.spellsOn(s.policy.RouteIndex(m.Route)) == nil {
					w.loads[p.RouteIndex(m.Route)] = &routeLoad{calls: map[int64]float64{}, tokens: map[int64]float64{}}
				}
			}
		}
	}
	return w
}

func (s stressed) touches(step routing.Step) bool {
	return s.Spells == nil || slices.ContainsFunc(step.Members(), func(m routing.Member) bool { return s.spellsOn(s.policy.RouteIndex(m.Route)) != nil })
}

// during reports whether a request arrived while some fault was on. Without faults, the whole log is of interest.
func (w *loadWatch) during(request int) bool {
	at := w.traffic.Arrivals[request].At
	for i := range w.Spells {
		if w.Spells[i].Covers(at) {
			return true
		}
	}
	return w.Spells == nil
}

func (w *loadWatch) attempt(e *sim.AttemptEvent) {
	r := w.loads[e.Route]
	if r == nil || !w.during(e.Call.Request) {
		return
	}
	a, second := &w.traffic.Arrivals[e.Call.Request], int64(e.Start)/int64(time.Second)
	output := e.Reply.OutputTokens
	if (output == 0 || math.IsNaN(output)) && w.traffic.OutputTokens != nil {
		output = float64(w.traffic.OutputTokens[e.Call.Request])
	}
	r.calls[second]++
	r.tokens[second] += float64(a.InputTokens) + output
	if e.Refused {
		r.refused += w.traffic.StandsFor(e.Call.Request)
	}
}

func (w *loadWatch) request(e *sim.RequestEvent) {
	if !w.exposed[w.traffic.Arrivals[e.Request].Group] || !w.during(e.Request) {
		return
	}
	weight := w.traffic.StandsFor(e.Request)
	w.requests += weight
	w.attempts += weight * float64(e.Attempts)
	if e.Outcome == routing.Accepted {
		w.answers = append(w.answers, answer{model.Milliseconds(e.Latency), weight})
	}
}

func (w *loadWatch) summary() Stress {
	latencies := w.ranking()
	d := Stress{
		Requests:      figure.Number(w.requests),
		AcceptedRate:  figure.Number(figure.Ratio(latencies.Weight(), w.requests)),
		AcceptedP99:   figure.Number(latencies.Quantile(0.99)),
		Amplification: figure.Number(figure.Ratio(w.attempts, w.requests)),
		Fallbacks:     []FallbackLoad{},
	}
	for i, r := range w.loads {
		if r == nil {
			continue
		}
		calls, tokens := peak(r.calls), peak(r.tokens)
		if calls > 0 && tokens == 0 {
			tokens = math.NaN() // the log has no token counts
		}
		d.Fallbacks = append(d.Fallbacks, FallbackLoad{w.policy.Routes[i].Name, figure.Number(calls), figure.Number(tokens), figure.Number(r.refused)})
	}
	return d
}
