package compare

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/hindcast/hindcast/analysis/figure"
)

// estimate is one arm's value of a figure.
type estimate struct {
	value float64
	// errors is the error of the ratio that the value rests on.
	errors errorTerms
	// bounds gives the interval with this chance beyond each end.
	bounds func(chance float64) (low, high float64)
}

// errorTerms is a ratio's error as a sum of each request's pull on it.
type errorTerms struct {
	// variance holds if requests are independent. byBlock adds up the pulls in each block of time.
	variance float64
	byBlock  map[int64]float64
	// size is the number of equally weighted requests that would be as precise.
	size float64
}

// terms gives a request's part in the top and bottom of a ratio. Zeros leave it out.
type terms func(*request) (top, bottom float64)

// statistic estimates a figure from an arm.
type statistic func(t *trial, s *sample) estimate

func (t *trial) ratio(s *sample, of terms) (float64, errorTerms) {
	var tops, bottoms, squares float64
	for i := range s.requests {
		top, bottom := of(&s.requests[i])
		w := float64(s.requests[i].weight)
		tops, bottoms, squares = tops+w*top, bottoms+w*bottom, squares+w*w*bottom*bottom
	}
	value, e := figure.Ratio(tops, bottoms), errorTerms{size: bottoms * bottoms / squares, byBlock: map[int64]float64{}}
	if math.IsNaN(value) {
		return value, e
	}
	for rest := s.requests; len(rest) > 0; {
		block, sum := int64(rest[0].at)/int64(t.block), 0.0
		for end := (block + 1) * int64(t.block); len(rest) > 0 && int64(rest[0].at) < end; rest = rest[1:] {
			top, bottom := of(&rest[0])
			pull := float64(rest[0].weight) * (top - value*bottom) / bottoms
			sum, e.variance = sum+pull, e.variance+pull*pull
		}
		e.byBlock[block] = sum
	}
	return value, e
}

// mean is a ratio with Student's interval.
func mean(of terms) statistic {
	// Costs and scores are skewed, and with fewer than this their mean is far from normal.
	const fewest = 30
	return func(t *trial, s *sample) estimate {
		value, e := t.ratio(s, of)
		return estimate{value, e, func(chance float64) (low, high float64) {
			half := math.Inf(1)
			if e.size >= fewest {
				half = distuv.StudentsT{Sigma: 1, Nu: e.size - 1}.Quantile(1-chance) * math.Sqrt(e.variance)
			}
			return value - half, value + half
		}}
	}
}

// share is a ratio of events, with an interval that holds even when none was seen.
func share(of terms) statistic {
	return func(t *trial, s *sample) estimate {
		p, e := t.ratio(s, of)
		return estimate{p, e, func(chance float64) (low, high float64) {
			return clopperPearson(p, e.trials(p), chance)
		}}
	}
}

// trials is the number of independent trials that would give a share p this variance.
func (e errorTerms) trials(p float64) float64 {
	if p <= 0 || p >= 1 || e.variance == 0 {
		return e.size
	}
	return p * (1 - p) / e.variance
}

func clopperPearson(p, n, chance float64) (low, high float64) {
	if math.IsNaN(p + n) {
		return math.NaN(), math.NaN()
	}
	low, high = 0, 1
	if p > 0 {
		low = distuv.Beta{Alpha: p * n, Beta: max(1-p, 0)*n + 1}.Quantile(chance)
	}
	if p < 1 {
		high = distuv.Beta{Alpha: p*n + 1, Beta: (1 - p) * n}.Quantile(1 - chance)
	}
	return low, high
}

// quantile takes the interval of the share below it and reads the latencies at its ends
// (Woodruff's method), so it assumes no shape. Past the slowest request it is unbounded:
// an upper bound on p99 takes about 300 answers.
func quantile(kind figure.Latency, level float64) statistic {
	return func(t *trial, s *sample) estimate {
		ranks := s.ranking(kind)
		value := ranks.Quantile(level)
		p, e := t.ratio(s, func(r *request) (top, bottom float64) {
			ms := r.latency(kind)
			return one(ms <= value), one(!math.IsNaN(ms))
		})
		return estimate{value, e, func(chance float64) (low, high float64) {
			n := e.trials(p)
			if low, high = clopperPearson(level, n, chance); math.IsNaN(low) {
				return low, high
			}
			if low, high = ranks.Quantile(low), ranks.Quantile(high); math.Pow(level, n) > chance {
				high = math.Inf(1)
			}
			return low, high
		}}
	}
}

func one(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// standardStatistic estimates a standard figure. Totals are for so many requests in either arm.
func standardStatistic(n figure.Name, requests float64) statistic {
	if of, level := n.Quantile(); level > 0 {
		return quantile(of, level)
	}
	of := func(r *request) (top, bottom float64) {
		totals := r.totals()
		amount, per, isRatio := totals.Terms(n)
		if isRatio {
			return amount, per
		}
		return requests * amount, 1
	}
	if n.Unit() == figure.Share {
		return share(of)
	}
	return mean(of)
}

func firstAnswerRejected(r *request) (top, bottom float64) { return one(r.rejected), one(r.answered) }

func qualityScore(r *request) (top, bottom float64) {
	if math.IsNaN(float64(r.quality)) {
		return 0, 0
	}
	return float64(r.quality), 1
}

// contrast estimates a figure in both arms. The sides of their intervals add in
// quadrature, which keeps the skew of each (the MOVER method).
func (t *trial) contrast(of statistic) figure.Contrast {
	b, c := of(t, t.arms[0]), of(t, t.arms[1])
	widen := math.Sqrt(t.inflation(b.errors, c.errors))
	reach := func(k, chance float64) (below, above float64) {
		low, high := c.bounds(chance)
		if below, above = c.value-low, high-c.value; k != 0 {
			low, high = b.bounds(chance)
			below, above = math.Hypot(below, k*(high-b.value)), math.Hypot(above, k*(b.value-low))
		}
		return widen * below, widen * above
	}
	interval := func(e estimate) figure.Figure {
		low, high := e.bounds(figure.Tail)
		if e.value >= 0 {
			low = max(low, 0)
		}
		return figure.Figure{Value: e.value, Low: low, High: high}
	}
	below, above := reach(1, figure.Tail)
	d := c.value - b.value
	return figure.Contrast{Baseline: interval(b), Candidate: interval(c), Difference: figure.Figure{Value: d, Low: d - below, High: d + above}, Reach: reach}
}

// inflation is how much more the arms differ by chance than independent requests would.
// Each arm has its own breakers, so its requests can fail together while the other's do not.
// Such luck can last for minutes. So does a real loss in a single incident, and to keep
// that from passing for luck, the long blocks may at most double the interval.
func (t *trial) inflation(b, c errorTerms) float64 {
	const longBlock, mostFromLong = 15, 4
	independent := b.variance + c.variance
	if !(independent > 0) {
		return 1
	}
	short := max(t.blockVariance(b, c, 1), independent)
	return max(short, min(t.blockVariance(b, c, longBlock), mostFromLong*short)) / independent
}

// blockVariance estimates the variance of the arms' difference from runs of so many
// blocks. Comparing each run with the last keeps a lasting difference out of it.
func (t *trial) blockVariance(b, c errorTerms, length int64) (variance float64) {
	var runs []float64
	for i, block := range t.blocks {
		if i == 0 || block/length != t.blocks[i-1]/length {
			runs = append(runs, 0)
		}
		runs[len(runs)-1] += c.byBlock[block] - b.byBlock[block]
	}
	for i := 1; i < len(runs); i++ {
		variance += (runs[i] - runs[i-1]) * (runs[i] - runs[i-1]) / 2
	}
	return variance
}
