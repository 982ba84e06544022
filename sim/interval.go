package sim

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/analysis/model"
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
func billingError(t *Tally) float64 {
	const each = 0.3
	return math.Hypot(t.leanUSD, each*math.Sqrt(t.guessedSquares))
}

// leanOf is how far guesses like this one may all lean. That of a logged cut is the least sure, since nobody saw its like end.
func leanOf(r *model.Reply) float64 {
	const cutError = 0.04
	if r.ReplayedUpTo >= 0 {
		return cutError
	}
	return inferredError
}

// failureError is the error in the number of failed requests, beyond what histories show.
func failureError(t *Tally) float64 {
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
		unseenOutage * t.diverted,
		replayed * t.failedOn[model.Replayed], inferred * t.failedOn[model.Inferred],
		extrapolatedError * t.failedOn[model.Extrapolated], surprises * (t.Evidence()[model.Extrapolated] - rescued*t.cushioned),
	}, 2)
}

// structuralError grows with the share of the figure that the log does not vouch for.
func structuralError(f *Forecast, n figure.Name, d *detail) float64 {
	const bucket = 1.0 / (1 << pageBits)
	shares, size, extra := f.Evidence, stat.Mean(f.draws[n], nil), 0.0
	switch n {
	case figure.AcceptedRate:
		return d.failures / f.Requests
	case figure.LatencyP99, figure.AcceptedP99, figure.TTFTP99:
		shares, extra = f.TailEvidence, size*bucket
	case figure.CostPerAccepted:
		extra = size * d.billing / stat.Mean(f.draws[figure.TotalCost], nil)
	case figure.TotalCost, figure.AbandonedCost, figure.FallbackCost:
		extra = min(d.billing, size/2)
	default:
		if n.Unit() == figure.Milliseconds {
			extra = size * bucket / math.Sqrt(12)
		}
	}
	if !shares.Inferred.Known() || size == 0 {
		return 0
	}
	return math.Hypot(extra, size*math.Hypot(inferredError*float64(shares.Inferred), extrapolatedError*float64(shares.Extrapolated)))
}

// samplingErrors returns each figure's standard error from the log being a sample.
func samplingErrors(t *Tally, traffic *model.Traffic) (errors [figure.Names]float64) {
	kept := float64(traffic.Sampled) / float64(len(traffic.Arrivals))
	if traffic.Sampled == 0 || kept >= 1 || t.Requests == 0 {
		return errors
	}
	perRoot := math.Sqrt((1 - kept) / (kept * t.Requests))
	for n := range figure.Names {
		value := t.Value(n)
		switch {
		case n.Unit() == figure.Milliseconds:
			a, b, i := t.sourceOf(n)
			step := perRoot * math.Sqrt(levels[i]*(1-levels[i]))
			around := []float64{levels[i] - step, levels[i] + step}
			quantiles(around, a, b)
			errors[n] = (around[1] - around[0]) / 2
		case n.Unit() == figure.Share:
			errors[n] = perRoot * math.Sqrt(value*(1-value))
		case n.Unit() == figure.Count:
			errors[n] = perRoot * math.Sqrt(math.Abs(value-1)*value)
		default:
			// A part of the bill is carried by about that part of the requests, whose costs spread about as widely as their mean.
			part := 1.0
			if n == figure.AbandonedCost || n == figure.FallbackCost {
				part = max(value/t.Value(figure.TotalCost), 1/t.Requests)
			}
			errors[n] = perRoot * value * math.Sqrt(2/part)
		}
	}
	return errors
}

func (f *Forecast) interval(n figure.Name) figure.Figure {
	x := figure.Spread(f.draws[n], math.Hypot(f.doubts[n].structural, f.doubts[n].sampling))
	x.Low = max(x.Low, 0)
	if n.Unit() == figure.Share {
		x.High = min(x.High, 1)
	}
	return x
}

// Difference returns candidate less baseline. Both must come from one call to
// Predict: they then met the same histories, and the luck that they share cancels.
func Difference(baseline, candidate *Forecast) figure.Set {
	return figure.NewSet(func(n figure.Name) figure.Figure {
		changes, same := make([]float64, len(candidate.draws[n])), true
		for h, value := range candidate.draws[n] {
			changes[h] = value - baseline.draws[n][h]
			same = same && changes[h] == 0
		}
		if same {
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
		return figure.Spread(changes, math.Sqrt(extra))
	})
}
