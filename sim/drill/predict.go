package drill

import (
	"context"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// draws is how often the stretch is replayed. Only the gateway's jitter and its choices within groups differ.
const draws = 40

// stage is the drill's providers as a source, in which a replication is one draw of the gateway's luck.
type stage struct{ *Drill }

func (s stage) Traffic() *model.Traffic                      { return s.traffic }
func (s stage) Providers(_ uint64, draw int) model.Providers { return s.history(draw) }

// prediction is what the policy gets from the drill's providers.
type prediction struct {
	tallies map[string][]*sim.Tally // by workload, then draw
	// paths holds, by index in the traffic, each different sequence of attempts that a request made.
	paths   map[int][]string
	longest time.Duration
}

func (d *Drill) predict(ctx context.Context) (*prediction, error) {
	p := &prediction{tallies: map[string][]*sim.Tally{}, paths: map[int][]string{}}
	running := map[int][]string{}
	hooks := &sim.Hooks{
		Attempt: func(e *sim.AttemptEvent) {
			steps := running[e.Call.Request]
			for len(steps) < int(e.Number) { // a hedge can end before the first attempt
				steps = append(steps, "")
			}
			steps[e.Number-1] = d.describe(int(e.Route), e.Class, e.Cut)
			running[e.Call.Request] = steps
		},
		Request: func(e *sim.RequestEvent) {
			if path := pathOf(running[e.Request]); !slices.Contains(p.paths[e.Request], path) {
				p.paths[e.Request] = append(p.paths[e.Request], path)
			}
			delete(running, e.Request)
			p.longest = max(p.longest, e.Latency)
		},
	}
	replayer := sim.NewReplayer(stage{d})
	for draw := 0; draw < draws && ctx.Err() == nil; draw++ {
		tallies, err := replayer.Run(d.policy, sim.RunOptions{Replication: draw, Spans: d.spans, Hooks: hooks})
		if err != nil {
			return nil, err
		}
		for i := range tallies {
			p.tallies[tallies[i].Workload] = append(p.tallies[tallies[i].Workload], &tallies[i])
		}
	}
	return p, ctx.Err()
}

// describe puts an attempt in terms that its provider could.
func (d *Drill) describe(route int, class routing.Class, cut bool) string {
	if cut {
		return d.policy.Routes[route].Name + " cut"
	}
	return d.policy.Routes[route].Name + " " + class.String()
}

func pathOf(steps []string) string {
	if len(steps) == 0 {
		return "no attempt"
	}
	return strings.Join(steps, ", ")
}

// spread returns a value's mean over the draws, with the range of nine in ten of them.
func spread(tallies []*sim.Tally, value func(*sim.Tally) float64) figure.Figure {
	var values []float64
	for _, t := range tallies {
		if x := value(t); figure.Number(x).Known() {
			values = append(values, x)
		}
	}
	if len(values) == 0 {
		return figure.Unknown()
	}
	slices.Sort(values)
	mean := min(max(stat.Mean(values, nil), values[0]), values[len(values)-1]) // equal values give that value exactly
	return figure.Figure{
		Value: mean, Low: min(stat.Quantile(0.05, stat.Empirical, values, nil), mean), High: max(stat.Quantile(0.95, stat.Empirical, values, nil), mean),
	}
}
