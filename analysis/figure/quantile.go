package figure

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
)

// Quantile is the rule behind every quantile: it interpolates linearly between ranks, as NumPy does, and a
// value of weight w counts as w values. at returns the value at a rank, counted from 0. It is NaN without weight.
func Quantile(level, weight float64, at func(rank float64) float64) float64 {
	if !(weight > 0) {
		return math.NaN()
	}
	top := max(weight-1, 0)
	rank, between := math.Modf(min(max(level, 0), 1) * top)
	below := at(rank)
	if between == 0 {
		return below
	}
	if above := at(min(rank+1, top)); above != below { // two infinities have no difference
		return below + between*(above-below)
	}
	return below
}

// QuantileOf returns a quantile of some values, which it sorts.
func QuantileOf[T ~float32 | ~float64 | ~int64](values []T, level float64) float64 {
	slices.Sort(values)
	return Quantile(level, float64(len(values)), func(rank float64) float64 { return float64(values[int(rank)]) })
}

// Ranking is weighted values, least first.
type Ranking []Ranked

// Ranked is a value, with the weight of all up to and including it.
type Ranked struct{ Value, UpTo float64 }

// Rank sorts values that come with their weights.
func Rank(values iter.Seq2[float64, float64]) Ranking {
	r := Ranking{}
	for value, weight := range values {
		r = append(r, Ranked{value, weight})
	}
	slices.SortFunc(r, func(a, b Ranked) int { return cmp.Compare(a.Value, b.Value) })
	for i := 1; i < len(r); i++ {
		r[i].UpTo += r[i-1].UpTo
	}
	return r
}

// Weight returns the weight of all the values.
func (r Ranking) Weight() float64 {
	if len(r) == 0 {
		return 0
	}
	return r[len(r)-1].UpTo
}

// Quantile returns the value at a level, or NaN without any.
func (r Ranking) Quantile(level float64) float64 {
	return Quantile(level, r.Weight(), func(rank float64) float64 {
		return r[sort.Search(len(r)-1, func(i int) bool { return r[i].UpTo > rank })].Value
	})
}

// All yields each value with its own weight.
func (r Ranking) All() iter.Seq2[float64, float64] {
	return func(yield func(value, weight float64) bool) {
		before := 0.0
		for _, x := range r {
			if !yield(x.Value, x.UpTo-before) {
				return
			}
			before = x.UpTo
		}
	}
}
