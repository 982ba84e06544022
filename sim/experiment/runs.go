package experiment

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/sim"
)

// MaxReplications bounds [Setup.Replications].
const MaxReplications = 10_000

// Effort is how much replaying a question is worth. A small log gets more histories, since each is cheap and luck weighs more.
type Effort struct {
	// Requests is how many to replay in all, in from Fewest to Most histories.
	Requests     float64
	Fewest, Most int
}

// The usual efforts.
var (
	// Full is for the intervals that a command reports.
	Full = Effort{4e6, 8, 64}
	// Quick is for intervals that are needed many times over.
	Quick = Effort{1e6, 8, 32}
	// Rough is for a mean or a median without an interval, or a replay that watches every request.
	Rough = Effort{4e5, 1, 9}
)

// Histories returns how many histories of so many requests the effort buys.
func (e Effort) Histories(requests int) int {
	return min(max(int(e.Requests/float64(max(requests, 1))), e.Fewest), e.Most)
}

// Runs chooses the histories to replay. Policies that are replayed in the same runs meet the same luck.
type Runs struct {
	Seed uint64
	// Round keeps the stages of a search apart: two rounds share no luck and no version of the model.
	// Round 0 gives the figures that are reported, so that all commands agree for one seed.
	Round     int
	Histories int
	// Spans limits the replay to some requests.
	Spans []sim.Span
	// Progress, when set, is told how many replays are done. Calls do not overlap.
	Progress func(done, total int)
}

// History returns the options that replay one of the histories.
func (r Runs) History(h int) sim.RunOptions {
	return sim.RunOptions{Seed: r.Seed, Replication: r.Round*model.RoundLength + h, Spans: r.Spans}
}

// Each runs n jobs on all cores, and returns their results in order. It stops at the first error.
func Each[T any](ctx context.Context, n int, job func(i int) (T, error)) ([]T, error) {
	results := make([]T, n)
	jobs, running := errgroup.WithContext(ctx)
	jobs.SetLimit(runtime.GOMAXPROCS(0))
	for i := range n {
		jobs.Go(func() (err error) {
			if err = running.Err(); err == nil {
				results[i], err = job(i)
			}
			return err
		})
	}
	return results, jobs.Wait()
}
