package figure

import (
	"cmp"
	"math/bits"
	"time"
)

// pageBits gives a histogram 512 buckets to each doubling.
const pageBits = 9

// Resolution is the most that a histogram's bucket is wide, as a share of its values: under 0.2%.
const Resolution = 1.0 / (1 << pageBits)

// Histogram holds weighted durations in constant space. Each bucket keeps its
// mean, so a quantile is exact for tied values and for small samples, and
// within the bucket's width otherwise.
type Histogram struct {
	pages [64]*page // by the position of the highest bit
}

type page [1 << pageBits]struct{ weight, sum float64 }

// Add counts a duration so many times.
func (h *Histogram) Add(d time.Duration, weight float64) {
	x := uint64(d) | 1
	zeros := bits.LeadingZeros64(x)
	p := &h.pages[(63-zeros)&63]
	if *p == nil {
		*p = new(page)
	}
	b := &(*p)[x<<(zeros&63)>>(63-pageBits)&(1<<pageBits-1)]
	b.weight += weight
	b.sum += weight * float64(d)
}

// Merge adds other's durations to h.
func (h *Histogram) Merge(other *Histogram) {
	for i, p := range other.pages {
		if p == nil {
			continue
		}
		if h.pages[i] == nil {
			h.pages[i] = new(page)
		}
		for j, b := range p {
			h.pages[i][j].weight += b.weight
			h.pages[i][j].sum += b.sum
		}
	}
}

// Ranking returns the durations in milliseconds.
func (h *Histogram) Ranking() Ranking { return rankTogether(h, &nothing) }

var (
	nothing   Histogram
	blankPage page
)

func rankTogether(a, b *Histogram) Ranking {
	const usualBuckets = 2048
	var r Ranking
	upTo := 0.0
	for p := range a.pages {
		if a.pages[p] == nil && b.pages[p] == nil {
			continue
		}
		if r == nil {
			r = make(Ranking, 0, usualBuckets)
		}
		x, y := cmp.Or(a.pages[p], &blankPage), cmp.Or(b.pages[p], &blankPage)
		for i := range x {
			if weight := x[i].weight + y[i].weight; weight > 0 {
				upTo += weight
				r = append(r, Ranked{(x[i].sum + y[i].sum) / weight / float64(time.Millisecond), upTo})
			}
		}
	}
	return r
}
