package sim

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
)

// MaxReplications bounds Options.Replications.
const MaxReplications = 10_000

// Options steer Predict.
type Options struct {
	Seed uint64
	// Replications is how many histories to replay. 0 takes [DefaultReplications].
	Replications int
	// FirstReplication numbers the first history, so that a second call can use fresh ones.
	FirstReplication int
	// Spans limits the replay to some requests.
	Spans []Span
	// Progress, when set, is told how many replays are done. Calls do not overlap.
	Progress func(done, total int)
}

// DefaultReplications gives small logs more histories, since each is cheap and luck weighs more.
func DefaultReplications(requests int) int {
	const work, least, most = 4_000_000, 8, 64
	return min(max(work/max(requests, 1), least), most)
}

// Prediction is what one policy would have got.
type Prediction struct {
	// Workloads holds those that had requests, sorted by name.
	Workloads []Forecast
}

// Workload returns the named workload's forecast, or nil.
func (p *Prediction) Workload(name string) *Forecast {
	if i := slices.IndexFunc(p.Workloads, func(f Forecast) bool { return f.Workload == name }); i >= 0 {
		return &p.Workloads[i]
	}
	return nil
}

// Forecast is one workload's figures, each a mean over histories with a 90% interval.
type Forecast struct {
	Workload string  `json:"-"`
	Requests float64 `json:"requests"`
	figure.Set
	Evidence     Shares `json:"evidence"`
	TailEvidence Shares `json:"evidence_slowest_1_percent"`
	// Routes holds the routes that got attempts.
	Routes map[string]RouteUse `json:"routes"`
	// Failures counts failed requests by why the engine gave up.
	Failures map[string]figure.Number `json:"failures"`
	// AcceptedLatency pools the first few histories, for charts.
	AcceptedLatency *Histogram `json:"-"`

	draws  [figure.Names][]float64 // by history
	doubts [figure.Names]doubt
}

// Draws returns a figure's value in each history.
func (f *Forecast) Draws(n figure.Name) []float64 { return f.draws[n] }

// Shares splits attempts by what they rest on.
type Shares struct {
	Replayed     figure.Number `json:"replayed"`
	Inferred     figure.Number `json:"inferred"`
	Extrapolated figure.Number `json:"extrapolated"`
}

func sharesOf(attempts [model.Grades]float64) Shares {
	of := func(e model.Evidence) figure.Number { return figure.Number(figure.Ratio(attempts[e], sum(attempts))) }
	return Shares{of(model.Replayed), of(model.Inferred), of(model.Extrapolated)}
}

// RouteUse is a route's mean load.
type RouteUse struct {
	Attempts figure.Number `json:"attempts"`
	// Refused counts the attempts that its quota turned away.
	Refused  figure.Number `json:"refused_by_quota"`
	Evidence Shares        `json:"evidence"`
}

// Predict replays each policy through the same histories, on all cores.
func Predict(ctx context.Context, source model.Source, policies []*routing.Policy, o Options) ([]Prediction, error) {
	return NewReplayer(source).Predict(ctx, policies, o)
}

// Predict replays each policy through the same histories, on all cores.
func (r *Replayer) Predict(ctx context.Context, policies []*routing.Policy, o Options) ([]Prediction, error) {
	n := cmp.Or(o.Replications, DefaultReplications(len(r.traffic.Arrivals)))
	digests := make([][]digest, len(policies)*n) // by policy, then history
	tasks, running := errgroup.WithContext(ctx)
	tasks.SetLimit(runtime.GOMAXPROCS(0))
	var mu sync.Mutex
	done := 0
	for job := range digests {
		tasks.Go(func() error {
			if err := running.Err(); err != nil {
				return err
			}
			detailed := job%n < detailedHistories
			tallies, err := r.Run(policies[job/n], RunOptions{Seed: o.Seed, Replication: o.FirstReplication + job%n, Spans: o.Spans, tailEvidence: detailed})
			for i := range tallies {
				digests[job] = append(digests[job], digestOf(&tallies[i], r.traffic, detailed))
			}
			mu.Lock()
			defer mu.Unlock()
			if done++; o.Progress != nil {
				o.Progress(done, len(digests))
			}
			return err
		})
	}
	if err := tasks.Wait(); err != nil {
		return nil, err
	}
	predictions := make([]Prediction, len(policies))
	for p := range predictions {
		for w, name := range r.workloads {
			histories := make([]*digest, n)
			for h := range histories {
				histories[h] = &digests[p*n+h][w]
			}
			if histories[0].requests > 0 {
				predictions[p].Workloads = append(predictions[p].Workloads, forecastOf(name, histories, r.traffic))
			}
		}
	}
	return predictions, nil
}
