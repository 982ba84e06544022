package experiment

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// Periods is what a policy got in a few consecutive parts of the traffic. How much those
// differ among themselves shows how much another period may differ from the whole.
type Periods struct {
	workloads []string
	values    [][][figure.Names]float64 // by part, then workload
}

// ReplayPeriods replays each part of the traffic by itself.
func ReplayPeriods(ctx context.Context, r *sim.Replayer, p *routing.Policy, seed uint64) (*Periods, error) {
	const parts = 8
	requests := len(r.Traffic().Arrivals)
	values, err := Each(ctx, parts, func(i int) (byWorkload [][figure.Names]float64, err error) {
		tallies, err := r.Run(p, sim.RunOptions{Seed: seed, Spans: []sim.Span{{From: i * requests / parts, To: (i + 1) * requests / parts, Weight: 1}}})
		for w := range tallies {
			byWorkload = append(byWorkload, tallies[w].Values())
		}
		return byWorkload, err
	})
	return &Periods{r.Workloads(), values}, err
}

// Another turns a workload's forecast into one for another period, of so many requests.
func (p *Periods) Another(workload string, f *Forecast, requests float64) figure.Set {
	w, _ := slices.BinarySearch(p.workloads, workload)
	return figure.NewSet(func(n figure.Name) figure.Figure {
		var values []float64
		for _, part := range p.values {
			if x := part[w][n]; !math.IsNaN(x) {
				values = append(values, x)
			}
		}
		x, parts := *f.At(n), float64(len(values))
		if parts < 2 {
			return x
		}
		half := figure.T90(parts) * stat.StdDev(values, nil) * math.Sqrt((1+f.Requests/requests)/parts)
		return inRange(n, figure.Figure{Value: x.Value, Low: x.Value - math.Hypot(x.Value-x.Low, half), High: x.Value + math.Hypot(x.High-x.Value, half)})
	})
}
