package price

import (
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
)

// Expected returns the tariff for a call that the log does not hold: the one that is right on average, at each size, for
// answers like those given. So it follows their mix of models, and any discount or tier that only their costs show.
// The bills may lack tokens or a cost. ok is false when some of them are of a model that nothing gives a cost for.
func (r *Route) Expected(bills []Bill) (t Tariff, ok bool) {
	shares, unpriced := make([]share, len(r.Models)), 0
	complete := make([]Bill, 0, len(bills))
	for _, b := range bills {
		s := &shares[b.Model]
		if s.Tariff = r.Models[b.Model].Tariff; r.Models[b.Model].Unpriced {
			unpriced++
		}
		tokens, _ := b.tokens()
		for k, n := range tokens {
			s.tokens[k] += figure.Or(n, 0)
		}
		if s.tokens[fresh]++; b.complete() { // a model whose prompts were all cached still counts
			complete = append(complete, b)
		}
	}
	if !Negligible(float64(unpriced), float64(len(bills))) {
		return Tariff{}, false
	}
	if t = blend(shares); !t.Known() {
		t = r.Tariff()
	}
	if len(complete) == 0 {
		return t, true
	}
	if !(t.Check(complete).Priced > 0) {
		t = roughly(complete)
	}
	return t.calibrated(complete), true
}

// Level returns what the answers cost, as a multiple of their own models' prices. It is 1 when they do not tell.
func (r *Route) Level(bills []Bill) float64 {
	var logged, priced float64
	for _, b := range bills {
		if t := r.Models[b.Model].Tariff; t.Known() && b.complete() {
			logged, priced = logged+b.USD, priced+t.Cost(b.Usage)
		}
	}
	return figure.Or(figure.Ratio(logged, priced), 1)
}

// roughly returns rates in about the right proportions for bills that no price explains.
func roughly(bills []Bill) Tariff {
	if rates, ok := leastSquares(bills, nil); ok && rates[fresh] > 0 && rates[output] > 0 {
		return flat(rates)
	}
	// Most models charge about four times as much for output as for input.
	return flat(byKind{fresh: 1, cached: 1, written: 1, writtenForAnHour: 1, output: 4})
}

// shortSizes split the prompts below any provider's step. A gateway may send short ones to another model, or add a fee to each call.
var shortSizes = []float64{0, 500, 2000, 8000}

// calibrated returns the tariff, changed as far as it must be to give what complete bills of each size came to.
func (t Tariff) calibrated(bills []Bill) (fitted Tariff) {
	all := t.Check(bills)
	if all.missed <= exactTolerance*all.Logged {
		return t
	}
	sizes := slices.Concat(shortSizes, usualSteps, t.Steps())
	slices.Sort(sizes)
	sizes = slices.Compact(sizes)
	parts := splitBySize(bills, sizes)
	levels := t.levels(parts, all.Logged/all.Priced)
	for i, size := range sizes {
		rates := t.ratesAbove(size).times(levels[i])
		// Rates of its own need many more bills than there are rates, or they would fit anything.
		if part := parts[i]; len(part) >= 4*kinds && !flat(rates).Check(part).Agrees() {
			if exact, ok := exactRates(part, &rates); ok {
				rates = exact
			}
		}
		fitted.add(size, rates)
	}
	return fitted
}

// levels returns, for each part, its cost as a multiple of the tariff. Where costs scatter, a part with few
// bills leans on the overall level. A part without any is like the one before.
func (t Tariff) levels(parts [][]Bill, overall float64) []float64 {
	own := make([]float64, len(parts))
	var scatter, freedom float64
	for i, part := range parts {
		c := t.Check(part)
		if own[i] = figure.Or(figure.Ratio(c.Logged, c.Priced), overall); c.Logged == 0 {
			continue
		}
		for _, b := range part {
			miss := (b.USD - own[i]*t.Cost(b.Usage)) / (c.Logged / float64(len(part)))
			scatter += miss * miss
		}
		freedom += float64(len(part) - 1)
	}
	// Sizes are taken to differ in level by about this much.
	const spread = 0.5
	leaning := scatter / max(freedom, 1) / (spread * spread)
	level := overall
	for i, part := range parts {
		if n := float64(len(part)); n > 0 {
			level = (n*own[i] + leaning*overall) / (n + leaning)
		}
		own[i] = level
	}
	return own
}
