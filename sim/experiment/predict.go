package experiment

import (
	"context"
	"sync"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim"
)

// Prediction is what one policy would have got, by workload. It leaves out those that had no request.
type Prediction map[string]*Forecast

// Forecast is one workload's figures, each a mean over histories with a 90% interval.
type Forecast struct {
	Requests float64 `json:"requests"`
	figure.Set
	Evidence     Shares `json:"evidence"`
	TailEvidence Shares `json:"evidence_slowest_1_percent"`
	// Routes holds the routes that got attempts.
	Routes map[string]RouteUse `json:"routes"`
	// Failures counts failed requests by why the engine gave up.
	Failures map[string]figure.Number `json:"failures"`
	// AcceptedLatency pools the first few histories, for charts.
	AcceptedLatency figure.Ranking `json:"-"`

	draws  [figure.Names][]float64 // by history
	doubts [figure.Names]doubt
	// worst is how far each figure moves if the doubtful routes are as bad as they may be.
	worst       shifts
	unconfirmed unconfirmed
	// stretched is nil unless the traffic is stretches of a longer log.
	stretched *stretched
	// These two are from the first history's [sim.Guesswork].
	moved, cacheDoubt float64
}

// Unserved reports whether some of the requests fail because the policy has no workload for them.
func (f *Forecast) Unserved() bool { return f.Failures[unserved] > 0 }

// Shares splits attempts by what they rest on.
type Shares struct {
	Replayed     figure.Number `json:"replayed"`
	Inferred     figure.Number `json:"inferred"`
	Extrapolated figure.Number `json:"extrapolated"`
}

func sharesOf(attempts sim.Graded) Shares {
	of := func(e model.Evidence) figure.Number {
		return figure.Number(figure.Ratio(attempts[e], attempts.Total()))
	}
	return Shares{of(model.Replayed), of(model.Inferred), of(model.Extrapolated)}
}

// RouteUse is a route's mean load.
type RouteUse struct {
	Attempts figure.Number `json:"attempts"`
	// Refused counts the attempts that its quota or its full queue turned away.
	Refused  figure.Number `json:"refused_by_quota"`
	Evidence Shares        `json:"evidence"`
	Load     Load          `json:"peak_load"`

	draws []float64 // of Attempts, by history
}

// Predict replays each policy through the same histories, on all cores.
func Predict(ctx context.Context, r *sim.Replayer, runs Runs, policies ...*routing.Policy) ([]Prediction, error) {
	var mu sync.Mutex
	done, total := 0, runs.Histories*len(policies)
	// The policies of one history come together, while its version of the model is at hand.
	loads := make([][]Load, len(policies))
	digests, err := Each(ctx, total, func(job int) (byWorkload []digest, err error) {
		h, p := job/len(policies), job%len(policies)
		if h == 0 {
			byWorkload, loads[p], err = replayFirst(r, policies[p], runs)
		} else {
			o := runs.History(h)
			o.TailEvidence = h < detailedHistories
			byWorkload, _, err = replay(r, policies[p], o)
		}
		mu.Lock()
		defer mu.Unlock()
		if done++; runs.Progress != nil {
			runs.Progress(done, total)
		}
		return byWorkload, err
	})
	if err != nil {
		return nil, err
	}
	predictions := make([]Prediction, len(policies))
	for p := range predictions {
		predictions[p] = Prediction{}
		for w, name := range r.Workloads() {
			histories := make([]*digest, runs.Histories)
			for h := range histories {
				histories[h] = &digests[h*len(policies)+p][w]
			}
			if histories[0].requests > 0 && name != background {
				predictions[p][name] = forecastOf(histories, r.Traffic(), loads[p])
			}
		}
	}
	return predictions, nil
}

func replay(r *sim.Replayer, p *routing.Policy, o sim.RunOptions) (byWorkload []digest, tallies []sim.Tally, err error) {
	tallies, err = r.Run(p, o)
	for i := range tallies {
		byWorkload = append(byWorkload, digestOf(&tallies[i], r.Traffic(), o.TailEvidence))
	}
	return byWorkload, tallies, err
}

// replayFirst replays the first history, which also measures the routes' load. If that leaves some route in doubt, it does so again with that at its worst.
func replayFirst(r *sim.Replayer, p *routing.Policy, runs Runs) ([]digest, []Load, error) {
	var needed []model.Load
	o := runs.History(0)
	o.TailEvidence, o.Loads = true, &needed
	watch := watchStretches(r, &o)
	byWorkload, tallies, err := replay(r, p, o)
	for w := range byWorkload {
		byWorkload[w].detail.stretched = watch.summary(w, &tallies[w])
	}
	if err == nil {
		err = weighUnconfirmed(r, p, runs, byWorkload)
	}
	if err != nil {
		return nil, nil, err
	}
	loads, doubtful, err := loadsOf(r.Traffic(), p, needed, tallies)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range append(worstCases(r.Traffic(), p, loads, doubtful), drainedCases(r.Traffic(), p, loads)...) {
		o = runs.History(0)
		o.Worst, o.Bounded, o.Drained = c.worst, c.bounded, c.drained
		worst, _, err := replay(r, c.policy, o)
		if err != nil {
			return nil, nil, err
		}
		for w := range worst {
			byWorkload[w].detail.worst.add(&byWorkload[w].values, &worst[w].values)
		}
	}
	return byWorkload, loads, nil
}
