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

// stretched is what one replay of a longer log's stretches shows of a workload, besides its figures.
type stretched struct {
	// requests counts those that were replayed and counted.
	requests float64
	// moves holds how far each figure moves under each reweighting.
	moves [figure.Names][model.Reweightings]float64
	// fallbackUSD is the most that it spent on fallbacks in a stretch, by the hour.
	fallbackUSD float64
}

const (
	// fewStretches widens the error, which is itself estimated from the handful of stretches that decide a figure.
	fewStretches = 1.25
	// unseenFailures, in requests, is the error from failures so rare that the stretches hold none to reweight.
	unseenFailures = 1.5
)

// samplingError returns the standard error of a figure from the choice of stretches, or with a baseline that of its change.
func (s *stretched) samplingError(n figure.Name, baseline *stretched) float64 {
	if s == nil {
		return 0
	}
	moves, unseen := s.moves[n], 0.0
	for i := 0; baseline != nil && i < len(moves); i++ {
		moves[i] -= baseline.moves[n][i]
	}
	if n == figure.AcceptedRate {
		unseen = unseenFailures / s.requests
	}
	return math.Hypot(fewStretches*model.SamplingError(&moves), unseen)
}

// changeError adds an allowance to the error of a change, for the sorts of trouble that no stretch holds.
func (s *stretched) changeError(n figure.Name, baseline *stretched, change float64) float64 {
	const ofChange = 0.06
	if s == nil || n == figure.FixedCost {
		return 0
	}
	return math.Hypot(s.samplingError(n, baseline), ofChange*change)
}

// allowForStretches widens the figures on retries and fallbacks by as much as a replay of the current policy misses the table's own.
// The reweightings do not show that, since they move every stretch's share and not what happens in it.
func (o *Outcome) allowForStretches() {
	for _, n := range []figure.Name{figure.AttemptsPerRequest, figure.FallbackRate, figure.FallbackCost} {
		miss := figure.Ratio(o.Measured.At(n).Value, o.Replayed.At(n).Value) - 1
		shift := figure.Or(miss*o.Baseline.At(n).Value, 0)
		*o.Baseline.At(n), *o.At(n) = inRange(n, reach(*o.Baseline.At(n), shift)), inRange(n, reach(*o.At(n), shift))
		if d := o.Difference.At(n); *d != figure.Exact(0) {
			*d = reach(reach(*d, shift), -shift)
		}
	}
}

// drainedCases returns one more worst case where a route of a sample is asked for more than its quota. A stretch
// finds each bucket full, and a mild overload takes longer to empty one than the stretch lasts.
func drainedCases(traffic *model.Traffic, p *routing.Policy, loads []Load) []worstCase {
	if traffic.Stretches == nil || !slices.ContainsFunc(loads, func(l Load) bool { return l.CallsPerMinute.Short() || l.TokensPerMinute.Short() }) {
		return nil
	}
	return []worstCase{{policy: p, drained: true}}
}

// ending is a [sim.Ending] for one request, in less memory.
type ending struct {
	latency, ttft               time.Duration
	stratum                     uint32
	weight                      float32
	logged, abandoned, fallback float32
	attempts                    uint16
	accepted, fellBack          bool
}

// stretchWatch keeps the endings of a replay, so that they can be added up under other weights.
type stretchWatch struct {
	traffic *model.Traffic
	endings [][]ending // by workload
}

// watchStretches makes a replay report to a new watch. It returns nil for a whole log.
func watchStretches(r *sim.Replayer, o *sim.RunOptions) *stretchWatch {
	if r.Traffic().Stretches == nil {
		return nil
	}
	w := &stretchWatch{traffic: r.Traffic(), endings: make([][]ending, len(r.Workloads()))}
	counts := make([]int, len(w.endings))
	tallyOf := r.TallyOfGroups()
	for i, stratum := range w.traffic.Stratum {
		counts[tallyOf[w.traffic.Arrivals[i].Group]] += int(min(stratum, 1))
	}
	for i, n := range counts {
		w.endings[i] = make([]ending, 0, n)
	}
	o.Ended = w.add
	return w
}

func (w *stretchWatch) add(e *sim.Ending) {
	if n := e.Requests; n > 0 {
		w.endings[e.Tally] = append(w.endings[e.Tally], ending{
			e.Latency, e.TTFT, w.traffic.Stratum[e.Request], float32(n),
			float32(e.LoggedUSD / n), float32(e.AbandonedUSD / n), float32(e.FallbackUSD / n), uint16(e.Attempts/n + 0.5), e.Accepted > 0, e.FellBack > 0,
		})
	}
}

// summary returns what the watch saw of the workload with a tally.
func (w *stretchWatch) summary(workload int, t *sim.Tally) *stretched {
	if w == nil {
		return nil
	}
	endings, all := w.endings[workload], w.traffic.Stretches
	s, values := &stretched{requests: float64(len(endings))}, t.Values()
	for other := range model.Reweightings {
		again := figure.Tally{Totals: figure.Totals{FixedUSD: t.FixedUSD}}
		for i := range endings {
			e := &endings[i]
			e.addTo(&again, float64(e.weight*all.Strata[e.stratum].Others[other]))
		}
		for n, value := range again.Values() {
			s.moves[n][other] = value - values[n]
		}
	}
	spent := make([]float64, len(all.Counted))
	for i := range endings {
		spent[all.Strata[endings[i].stratum].Stretch] += float64(endings[i].fallback)
	}
	for i, usd := range spent {
		s.fallbackUSD = max(s.fallbackUSD, usd/all.Counted[i].To.Sub(all.Counted[i].From).Hours())
	}
	return s
}

func (e *ending) addTo(t *figure.Tally, weight float64) {
	t.Requests, t.Attempts = t.Requests+weight, t.Attempts+weight*float64(e.attempts)
	t.LoggedUSD += weight * float64(e.logged)
	t.AbandonedUSD += weight * float64(e.abandoned)
	t.FallbackUSD += weight * float64(e.fallback)
	if e.accepted {
		t.Accepted += weight
		t.AcceptedLatency.Add(e.latency, weight)
	} else {
		t.FailedLatency.Add(e.latency, weight)
	}
	if e.fellBack {
		t.FellBack += weight
	}
	if e.ttft > 0 {
		t.TTFT.Add(e.ttft, weight)
	}
}

// Counted returns how many requests the forecast rests on. Of a sampled table that is far fewer than it stands for.
func (f *Forecast) Counted() float64 {
	if f.stretched == nil {
		return f.Requests
	}
	return f.stretched.requests
}

// Unweighted returns the source with each request standing only for itself.
func Unweighted(source model.Source) model.Source {
	if source.Traffic().Stretches == nil {
		return source
	}
	v := &view{source: source, traffic: *source.Traffic()}
	v.traffic.Stretches, v.traffic.Stratum = nil, nil
	return v
}
