package sim

import (
	"cmp"
	"iter"
	"math/bits"
	"time"
)

// pageBits sets a histogram's resolution: 512 buckets to each doubling, so a bucket is under 0.2% wide.
const pageBits = 9

// Histogram holds weighted durations in constant space. Each bucket keeps its
// mean, so a quantile is exact for tied values and for small samples, and
// within the bucket's width otherwise.
type Histogram struct {
	pages [64]*[1 << pageBits]bucket // by the position of the highest bit
}

type bucket struct{ weight, sum float64 }

// Add counts one duration.
func (h *Histogram) Add(d time.Duration) { h.add(d, 1) }

func (h *Histogram) add(d time.Duration, weight float64) {
	x := uint64(d) | 1
	zeros := bits.LeadingZeros64(x)
	page := &h.pages[(63-zeros)&63]
	if *page == nil {
		*page = new([1 << pageBits]bucket)
	}
	b := &(*page)[x<<(zeros&63)>>(63-pageBits)&(1<<pageBits-1)]
	b.weight += weight
	b.sum += weight * float64(d)
}

// Merge adds other's durations to h.
func (h *Histogram) Merge(other *Histogram) {
	for i, page := range other.pages {
		if page == nil {
			continue
		}
		if h.pages[i] == nil {
			h.pages[i] = new([1 << pageBits]bucket)
		}
		for j, b := range page {
			h.pages[i][j].weight += b.weight
			h.pages[i][j].sum += b.sum
		}
	}
}

// All yields each occupied bucket's milliseconds and weight, shortest first.
func (h *Histogram) All() iter.Seq2[float64, float64] {
	return func(yield func(ms, weight float64) bool) {
		for _, page := range h.pages {
			if page == nil {
				continue
			}
			for i := range page {
				if b := &page[i]; b.weight > 0 && !yield(b.ms(), b.weight) {
					return
				}
			}
		}
	}
}

// Weight returns how many durations were added.
func (h *Histogram) Weight() (total float64) {
	for _, page := range h.pages {
		if page != nil {
			for i := range page {
				total += page[i].weight
			}
		}
	}
	return total
}

// Quantile returns a quantile in milliseconds, interpolating linearly between ranks. It is NaN when h is empty.
func (h *Histogram) Quantile(q float64) float64 {
	levels := [1]float64{q}
	quantiles(levels[:], h, &nothing)
	return levels[0]
}

var (
	nothing   Histogram
	blankPage [1 << pageBits]bucket
)

// quantiles replaces rising levels with the quantiles of two histograms taken together, in one pass.
func quantiles(levels []float64, a, b *Histogram) {
	top := max(a.Weight()+b.Weight()-1, 0)
	rankOf := func(level float64) float64 { return min(max(level, 0), 1) * top }
	below, rank, last := 0.0, rankOf(levels[0]), bucket{}
	for p := range a.pages {
		if a.pages[p] == nil && b.pages[p] == nil {
			continue
		}
		x, y := cmp.Or(a.pages[p], &blankPage), cmp.Or(b.pages[p], &blankPage)
		for i := range x {
			both := bucket{x[i].weight + y[i].weight, x[i].sum + y[i].sum}
			if both.weight == 0 {
				continue
			}
			for rank < below || rank <= below+both.weight-1 {
				if levels[0] = both.ms(); rank < below { // it falls between two buckets
					levels[0] -= min(below-rank, 1) * (both.ms() - last.ms())
				}
				if levels = levels[1:]; len(levels) == 0 {
					return
				}
				rank = rankOf(levels[0])
			}
			below, last = below+both.weight, both
		}
	}
	for i := range levels {
		levels[i] = last.ms()
	}
}

// ms is the bucket's mean, or NaN when it is empty.
func (b bucket) ms() float64 { return b.sum / b.weight / float64(time.Millisecond) }
