package experiment

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/sim"
)

// doubt is the error that the spread between histories does not show, as standard deviations.
type doubt struct {
	// structural: the model's form may be wrong.
	structural float64
	// sampling: the log holds only some of the requests.
	sampling float64
}

// How far a figure may be off, as a share of it, if all its attempts were
// inferred or extrapolated. These are allowances, not estimates: the accuracy
// test bed shows whether the intervals then hold.
const (
	inferredError     = 0.015
	extrapolatedError = 0.25
)

// billingError is the error in the spend that rests on guessed lengths of answers, in USD.
// The guesses may all lean one way, and each may be far off.
func billingError(t *sim.Tally) float64 {
	// The length of an answer that the log cut is the least sure, since nobody saw its like end.
	const cutError, each = 0.04, 0.3
	// Without sessions, a fallback's cache may be cold for every new call. The interval reaches that far.
	return floats.Norm([]float64{cutError*t.CutUSD + inferredError*t.DrawnUSD, each * math.Sqrt(t.SquaredUSD), t.CacheDoubtUSD / figure.Z90}, 2)
}

// failureError is the error in the number of failed requests, beyond what histories show.
func failureError(t *sim.Tally) float64 {
	const (
		// Even a replayed failure can hang on the rounding of times and costs, where a quota or a budget runs out.
		replayed = 0.001
		// Failures are the far tail of a fit, so they are less sure than latency.
		inferred = 4 * inferredError
		// An extrapolated attempt that succeeds in the model may not. A later step rescues most of those.
		surprises, rescued = 0.01, 0.7
		// A diverted request rests on the fallback alone, at a time when the log was not watching that.
		// A few in a thousand may meet an outage that the model knows nothing of.
		unseenOutage = 0.003
	)
	return floats.Norm([]float64{
		unseenOutage * t.Diverted,
		replayed * t.FailedOn[model.Replayed], inferred * t.FailedOn[model.Inferred],
		extrapolatedError * t.FailedOn[model.Extrapolated], surprises * (t.Evidence()[model.Extrapolated] - rescued*t.Cushioned),
	}, 2)
}

// cliffError is the error in an accepted p99 that lies beside a cliff, such as the gap between a timeout and the fallback's answers.
// Requests that only just fail, or only just do not, are among the slowest, so the error in their share can tip it over.
func cliffError(accepted figure.Ranking, failureShare float64) float64 {
	const level, mostStep = 0.99, 0.0025
	step := min(figure.Z90*failureShare, mostStep)
	// On an even slope the two sides cancel, and the other allowances suffice.
	return figure.Or(math.Abs(accepted.Quantile(level+step)+accepted.Quantile(level-step)-2*accepted.Quantile(level)), 0) / figure.Z90
}

// unwatchedError is the error in the tail's latency, as a share of it, from slow spells that the log had no call to see.
func unwatchedError(t *sim.Tally, traffic *model.Traffic) float64 {
	const ofTail = 0.08 // were all requests to meet a route at such times
	calls := 0.0
	for i, r := range t.Routes {
		calls += (r.Attempts.Total() - r.Attempts[model.Replayed]) * traffic.Routes[i].Unwatched
	}
	return ofTail * min(figure.Or(calls/t.Requests, 0), 1)
}

// structuralError grows with the share of the figure that the log does not vouch for.
func structuralError(f *Forecast, n figure.Name, d *detail) float64 {
	shares, size, extra := f.Evidence, stat.Mean(f.draws[n], nil), 0.0
	switch n {
	case figure.AcceptedRate:
		return d.failures / f.Requests
	case figure.LatencyP99, figure.AcceptedP99, figure.TTFTP99:
		shares, extra = f.TailEvidence, size*math.Hypot(figure.Resolution, d.unwatched)
		if n == figure.AcceptedP99 {
			extra = math.Hypot(extra, cliffError(f.AcceptedLatency, d.failures/f.Requests))
		}
	case figure.CostPerAccepted:
		extra = size * d.billing / stat.Mean(f.draws[figure.TotalCost], nil)
	case figure.TotalCost, figure.AbandonedCost, figure.FallbackCost:
		extra = min(d.billing, size/2)
	default:
		if n.Unit() == figure.Milliseconds {
			extra = size * figure.Resolution / math.Sqrt(12)
		}
	}
	if !shares.Inferred.Known() || size == 0 {
		return 0
	}
	size *= onCalls(n, stat.Mean(f.draws[figure.FixedCost], nil), stat.Mean(f.draws[figure.TotalCost], nil))
	return math.Hypot(extra, size*math.Hypot(inferredError*float64(shares.Inferred), extrapolatedError*float64(shares.Extrapolated)))
}

// onCalls returns the share of a figure that is not fixed cost, and so can be in doubt.
func onCalls(n figure.Name, fixed, total float64) float64 {
	switch n {
	case figure.FixedCost:
		return 0
	case figure.TotalCost, figure.CostPerAccepted:
		return 1 - figure.Or(figure.Ratio(fixed, total), 0)
	}
	return 1
}

// samplingErrors returns each figure's standard error from the log being a sample of the traffic, or the traffic a sample of the log.
func samplingErrors(t *sim.Tally, traffic *model.Traffic) (errors [figure.Names]float64) {
	logged := t.Requests * float64(traffic.Sampled) / float64(len(traffic.Arrivals))
	if logged == 0 || logged == t.Requests || traffic.Stretches != nil { // the reweightings of stretches show it
		return errors
	}
	perRoot, values := math.Sqrt(math.Abs(1/logged-1/t.Requests)), t.Values()
	for n := range figure.Names {
		switch value := values[n]; {
		case n.Unit() == figure.Milliseconds:
			of, level := n.Quantile()
			step, latencies := perRoot*math.Sqrt(level*(1-level)), t.Ranking(of)
			errors[n] = (latencies.Quantile(level+step) - latencies.Quantile(level-step)) / 2
		case n.Unit() == figure.Share:
			errors[n] = perRoot * math.Sqrt(value*(1-value))
		case n.Unit() == figure.Count:
			errors[n] = perRoot * math.Sqrt(math.Abs(value-1)*value)
		default:
			// A part of the bill is carried by about that part of the requests, whose costs spread about as widely as their mean.
			part := 1.0
			if n == figure.AbandonedCost || n == figure.FallbackCost {
				part = max(value/values[figure.TotalCost], 1/t.Requests)
			}
			errors[n] = perRoot * value * math.Sqrt(2/part) * onCalls(n, t.FixedUSD, values[figure.TotalCost])
		}
	}
	return errors
}

// plain is a figure's interval if the routes are as the replay supposed.
func (f *Forecast) plain(n figure.Name) figure.Figure {
	return figure.Spread(f.draws[n], math.Hypot(math.Hypot(f.doubts[n].structural, f.doubts[n].sampling), f.stretched.samplingError(n, nil)))
}

func (f *Forecast) interval(n figure.Name) figure.Figure {
	x := f.plain(n)
	return inRange(n, either(f.worst.stretch(n, x, new(shifts)), reach(x, f.unconfirmed.shift[n])))
}

// inRange keeps an interval to the values that the figure can have.
func inRange(n figure.Name, x figure.Figure) figure.Figure {
	if x.Low = max(x.Low, 0); n.Unit() == figure.Share {
		x.High = min(x.High, 1)
	}
	return x
}

// changes returns a figure's change in each history.
func changes(baseline, candidate *Forecast, n figure.Name) []float64 {
	return floats.SubTo(make([]float64, len(baseline.draws[n])), candidate.draws[n], baseline.draws[n])
}

// MeanChange returns the mean of candidate less baseline, with the 90% interval of that mean: whether the model
// itself sees a change. [Difference] is wider, since it holds what one history may get.
func MeanChange(baseline, candidate *Forecast, n figure.Name) figure.Figure {
	mean, sd := stat.MeanStdDev(changes(baseline, candidate, n), nil)
	histories := float64(len(baseline.draws[n]))
	return figure.Around(mean, math.Hypot(figure.T90(histories)*sd/math.Sqrt(histories), figure.Z90*candidate.stretched.samplingError(n, baseline.stretched)))
}

// Difference returns candidate less baseline. Both must come from the same
// runs: they then met the same histories, and the luck that they share cancels.
func Difference(baseline, candidate *Forecast) figure.Set {
	return figure.NewSet(func(n figure.Name) figure.Figure {
		changes := changes(baseline, candidate, n)
		if !slices.ContainsFunc(changes, func(x float64) bool { return x != 0 }) {
			return figure.Exact(0)
		}
		// Doubt that both have is mostly the same doubt; what one has beyond the other remains.
		b, c := baseline.doubts[n], candidate.doubts[n]
		extra := math.Abs(c.structural*c.structural-b.structural*b.structural) + math.Abs(c.sampling*c.sampling-b.sampling*b.sampling)
		if n.Unit() == figure.Milliseconds && b.sampling*c.sampling > 0 {
			// Once two quantiles lie well apart, different requests of the sample decide them.
			apart := -math.Expm1(-math.Abs(stat.Mean(changes, nil)) / (b.sampling + c.sampling))
			extra += 2 * apart * math.Pow(min(b.sampling, c.sampling), 2)
		}
		x := figure.Spread(changes, math.Hypot(math.Sqrt(extra), candidate.stretched.changeError(n, baseline.stretched, stat.Mean(changes, nil))))
		return either(candidate.worst.stretch(n, x, &baseline.worst), reach(x, candidate.unconfirmed.shift[n]-baseline.unconfirmed.shift[n]))
	})
}
