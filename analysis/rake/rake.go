// Package rake weights the requests of a few stretches of time so that they add up to a whole log in several ways at once.
package rake

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/ingest/sample"
)

// Cell is the requests of a workload that are alike in one way. Those with near places may be taken together.
type Cell struct {
	Workload int32
	Failed   bool
	Place    int64
}

// mostMargins is how many ways of sorting a table can have.
const mostMargins = 6

// versions holds a number as it is, and then under each reweighting.
type versions [1 + model.Reweightings]float64

// margin is one way of sorting the requests.
type margin struct {
	index map[Cell]int32
	// whole, by cell, is the log's count, and held that of the stretches' requests.
	whole []versions
	held  []int
}

// stratum is the requests of one stretch that share all their cells.
type stratum struct {
	stretch int32
	cells   [mostMargins]int32
}

// Table counts a log's requests, and those of its stretches.
type Table struct {
	margins   []margin
	stretches []sample.Stretch
	index     map[stratum]uint32
	// strata and counts start with the warm-ups'.
	strata []stratum
	counts []float64
	luck   *rand.Rand
}

// NewTable returns an empty table with so many margins.
func NewTable(margins int, stretches []sample.Stretch) *Table {
	t := &Table{stretches: stretches, index: map[stratum]uint32{}, strata: []stratum{{}}, counts: []float64{0}, luck: rand.New(rand.NewPCG(0, 0))}
	for range margins {
		t.margins = append(t.margins, margin{index: map[Cell]int32{}})
	}
	return t
}

func (m *margin) indexOf(c Cell) int32 {
	i, ok := m.index[c]
	if !ok {
		i = int32(len(m.whole))
		m.index[c], m.whole, m.held = i, append(m.whole, versions{}), append(m.held, 0)
	}
	return i
}

// Count adds a request of the log, with its cell in each margin. Any weight over 1 is a sample's, so the reweightings vary it by its error.
func (t *Table) Count(cells []Cell, weight float64) {
	var weights versions
	signs, step := t.luck.Uint64(), math.Sqrt(max(weight*(weight-1), 0))/2
	for v := range weights {
		weights[v] = weight + step*float64(min(v, 1))*(float64(signs>>v&1)*2-1)
	}
	for m, c := range cells {
		i := t.margins[m].indexOf(c)
		for v, w := range &weights {
			t.margins[m].whole[i][v] += w
		}
	}
}

// Exact says that the log's count of each workload has no error, and neither has one margin.
func (t *Table) Exact(margin int) {
	for m := range t.margins {
		sums := map[int32]*versions{}
		cells := t.margins[m].cells()
		for _, c := range cells {
			sums[c.Workload] = cmp.Or(sums[c.Workload], new(versions))
			floats.Add(sums[c.Workload][:], t.margins[m].whole[t.margins[m].index[c]][:])
		}
		for _, c := range cells {
			whole, sum := &t.margins[m].whole[t.margins[m].index[c]], sums[c.Workload]
			for v := range whole {
				if whole[v] *= sum[0] / sum[v]; m == margin {
					whole[v] = whole[0]
				}
			}
		}
	}
}

// Hold adds a request of a stretch, and returns its stratum.
func (t *Table) Hold(cells []Cell, weight float64, stretch int) uint32 {
	s := stratum{stretch: int32(stretch)}
	for m, c := range cells {
		s.cells[m] = t.margins[m].indexOf(c)
		t.margins[m].held[s.cells[m]]++
	}
	i, ok := t.index[s]
	if !ok {
		i = uint32(len(t.strata))
		t.index[s], t.strata, t.counts = i, append(t.strata, s), append(t.counts, 0)
	}
	t.counts[i] += weight
	return i
}

// Strata returns what a request of each stratum stands for.
func (t *Table) Strata() []model.Stratum {
	joined, totals := make([][]int32, len(t.margins)), make([][]versions, len(t.margins))
	for m := range t.margins {
		joined[m], totals[m] = t.margins[m].join()
	}
	strata, weights := make([]model.Stratum, len(t.strata)), make([]float64, len(t.strata))
	for v := range len(versions{}) {
		for i, s := range t.strata {
			weights[i] = t.counts[i] * startingWeight(t.stretches[s.stretch], v)
		}
		const rounds = 25
		for range rounds {
			for m := range t.margins {
				t.scale(weights[1:], m, joined[m], totals[m], v)
			}
		}
		for i := 1; i < len(strata); i++ {
			if s, each := &strata[i], weights[i]/t.counts[i]; v == 0 {
				s.Stretch, s.Weight = t.strata[i].stretch, each
			} else {
				s.Others[v-1] = float32(each / s.Weight)
			}
		}
	}
	return strata
}

// startingWeight returns a stretch's own weight in version 0. The others shift weight between like stretches,
// by the signs of a Hadamard matrix. A stretch that was sure to be chosen keeps its own.
func startingWeight(s sample.Stretch, version int) float64 {
	if version == 0 {
		return s.Weight
	}
	sign := func(rank int) float64 {
		row := 1 + rank%(model.Reweightings-1)
		return float64(1 - 2*(bits.OnesCount(uint(row&(version-1)))%2))
	}
	return s.Weight * (1 + math.Sqrt(max(1-1/s.Weight, 0)/8)*(sign(s.Rank)-sign(s.Rank+1)))
}

// scale makes the weights add up to one margin's totals.
func (t *Table) scale(weights []float64, m int, joined []int32, totals []versions, version int) {
	sums := make([]float64, len(totals))
	for i, w := range weights {
		sums[joined[t.strata[i+1].cells[m]]] += w
	}
	for c := range sums {
		sums[c] = totals[c][version] / sums[c]
	}
	for i := range weights {
		weights[i] *= sums[joined[t.strata[i+1].cells[m]]]
	}
}

// join takes neighbouring cells together until the stretches hold enough of each. It returns each cell's run, and the runs' totals.
// A workload's failures stay apart from its answers, unless the stretches hold none of one of them.
func (m *margin) join() (joined []int32, totals []versions) {
	const enough = 5
	cells := m.cells()
	left := map[Cell]int{} // what the stretches hold of each side's cells that are still to come
	for c, i := range m.index {
		left[Cell{c.Workload, c.Failed, 0}] += m.held[i]
	}
	joined = make([]int32, len(cells))
	held := 0
	for k, c := range cells {
		i, side := m.index[c], Cell{c.Workload, c.Failed, 0}
		switch {
		case k == 0, c.Workload != cells[k-1].Workload, c.Failed != cells[k-1].Failed && held > 0 && left[side] > 0, held >= enough && left[side] >= enough:
			totals, held = append(totals, versions{}), 0
		}
		run := len(totals) - 1
		joined[i], held, left[side] = int32(run), held+m.held[i], left[side]-m.held[i]
		for v, w := range &m.whole[i] {
			totals[run][v] += w
		}
	}
	return joined, totals
}

// cells returns the margin's, with neighbours together.
func (m *margin) cells() []Cell {
	return slices.SortedFunc(maps.Keys(m.index), func(a, b Cell) int {
		return cmp.Or(cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.side(), b.side()), cmp.Compare(a.Place, b.Place))
	})
}

func (c Cell) side() int {
	if c.Failed {
		return 1
	}
	return 0
}
