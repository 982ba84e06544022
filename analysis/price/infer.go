package price

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/hindcast/hindcast/analysis/figure"
)

// usualSteps are the sizes of prompt at which providers' rates rise, the commonest first.
var usualSteps = []float64{200_000, 272_000, 128_000, 256_000, 32_000, 512_000}

// infer returns the tariff that complete bills were computed at. It is unknown
// unless the rates are all but certain: determined by the data, and true of nearly every bill.
func infer(bills []Bill) Tariff {
	for _, step := range usualSteps {
		parts := splitBySize(bills, []float64{0, step})
		if len(parts[0]) == 0 || len(parts[1]) == 0 {
			continue
		}
		short, ok := exactRates(parts[0], nil)
		if !ok || flat(short).Check(parts[1]).Agrees() {
			continue
		}
		if long, ok := exactRates(parts[1], nil); ok {
			return Tariff{[]band{{0, short}, {step, long}}}
		}
	}
	if rates, ok := exactRates(bills, nil); ok {
		return flat(rates)
	}
	return Tariff{}
}

// splitBySize returns, for each size, the bills whose prompt is above it and not above the next.
func splitBySize(bills []Bill, sizes []float64) [][]Bill {
	parts := make([][]Bill, len(sizes))
	for _, b := range bills {
		_, size := b.tokens()
		i, _ := slices.BinarySearch(sizes, size)
		parts[i-1] = append(parts[i-1], b)
	}
	return parts
}

// exactRates fits rates to the bills, and reports whether they explain them.
func exactRates(bills []Bill, unseen *byKind) (byKind, bool) {
	rates, ok := leastSquares(bills, unseen)
	c := flat(rates).Check(bills)
	// Gateways log 0 for a model that they have no price for, so costs of 0 prove nothing.
	return rates, ok && c.Logged > 0 && c.Agrees()
}

// leastSquares fits rates to the bills, if these determine them. A kind of token that they lack
// takes its rate from unseen. Without that it costs as much as fresh input, and output is free, as for embeddings.
func leastSquares(bills []Bill, unseen *byKind) (rates byKind, ok bool) {
	var seen []int
	for k := range kinds {
		if slices.ContainsFunc(bills, func(b Bill) bool { t, _ := b.tokens(); return t[k] > 0 }) {
			seen = append(seen, k)
		}
	}
	if len(bills) <= len(seen) || !slices.Contains(seen, fresh) {
		return rates, false
	}
	tokens, usd := mat.NewDense(len(bills), len(seen), nil), mat.NewVecDense(len(bills), nil)
	for i, b := range bills {
		t, _ := b.tokens()
		for j, k := range seen {
			tokens.Set(i, j, t[k]/1e6)
		}
		usd.SetVec(i, b.USD)
	}
	// With one size of request, any split between input and output would fit.
	const maxCondition = 1e6
	var perMillion mat.VecDense
	if mat.Cond(tokens, 2) > maxCondition || perMillion.SolveVec(tokens, usd) != nil {
		return rates, false
	}
	rate := func(j int) float64 { return figure.Significant(max(perMillion.AtVec(j), 0), 4) / 1e6 }
	for k := range kinds {
		switch j := slices.Index(seen, k); {
		case j >= 0:
			rates[k] = rate(j)
		case unseen != nil:
			rates[k] = unseen[k]
		case k == writtenForAnHour:
			rates[k] = rates[written]
		case k != output:
			rates[k] = rates[fresh]
		}
	}
	return rates, true
}
