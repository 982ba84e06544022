package sample

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Unit names the rows that a server takes for one request.
type Unit struct {
	// Chunk tells apart the periods that the server worked on one at a time.
	Chunk int64
	Key   uint64
}

type picked struct {
	Unit
	Totals
}

// Add takes a unit that was chosen at a rate under 1.
func (d *Design) Add(u Unit, cell Cell, own Totals) {
	// A request that came after the count stands for itself.
	if p := d.strata[d.stratumOf(cell)]; p != nil && p.rate < 1 {
		p.picked[side(cell.Inside)] = append(p.picked[side(cell.Inside)], picked{u, own})
	}
}

// Calibrate returns the sample rate of each unit that was added. It departs from the rate that the unit was chosen at
// just so far that the weighted units give back their cell's totals, so every sum over sample_rate inherits those.
func (d *Design) Calibrate() map[Unit]float64 {
	rates := map[Unit]float64{}
	for _, p := range d.strata {
		for s, units := range p.picked {
			// The server sends them in any order.
			slices.SortFunc(units, func(a, b picked) int { return cmp.Or(cmp.Compare(a.Chunk, b.Chunk), cmp.Compare(a.Key, b.Key)) })
			var owed float64
			for i, weight := range weightsOf(units, p.totals[s]) {
				// A trace keeps a weight in 32 bits. Equal ones would all be rounded the same way, and the count drift.
				kept := max(float64(float32(weight+owed)), 1)
				rates[units[i].Unit], owed = 1/kept, owed+weight-kept
			}
			p.picked[s] = nil
		}
	}
	return rates
}

// matched lists the sums that weights should give back, the most wanted first.
func (t Totals) matched() [4]float64 { return [...]float64{t.Requests, t.Amount, t.Good, t.Calls} }

// weightsOf matches as many of the sums as it can. Each unit stands for itself, and the rest of its weight is raked: so none falls under 1.
func weightsOf(units []picked, totals Totals) []float64 {
	var read Totals
	for i := range units {
		read = read.Plus(units[i].Totals)
	}
	var sums []int
	var unread []float64
	for i, total := range totals.matched() {
		if own := read.matched()[i]; own > 0 && total > own {
			sums, unread = append(sums, i), append(unread, total-own)
		}
	}
	weights := make([]float64, len(units))
	for n := len(sums); n > 0 && !rake(units, sums[:n], unread[:n], weights); n-- {
		clear(weights)
	}
	floats.AddConst(1, weights)
	return weights
}

// rake finds, by Newton's method, weights of the form exp(λ·x) under which some of the units' sums x meet their targets.
// It fails where that would let a few units stand for most of the others.
func rake(units []picked, sums []int, targets, weights []float64) bool {
	const (
		mostSteps, tolerance = 30, 1e-11
		// Sums that are multiples of each other, as requests and calls often are, would leave the step undecided.
		ridge = 1e-10
		// mostTilt is how many times the even weight one unit may get.
		mostTilt = 10
	)
	n, count := len(sums), float64(len(units))
	// Scaled so, every x has a mean near 1, and each target is the number of units.
	var first float64
	for i := range units {
		first += units[i].matched()[sums[0]]
	}
	even := targets[0] / first
	x, lambda, step := make([]float64, n), make([]float64, n), mat.NewVecDense(n, nil)
	for range mostSteps {
		gap, slope := slices.Repeat([]float64{1}, n), mat.NewDense(n, n, nil)
		for i := range units {
			own := units[i].matched()
			for j, sum := range sums {
				x[j] = own[sum] * even * count / targets[j]
			}
			tilt := math.Exp(floats.Dot(lambda, x))
			weights[i] = even * tilt
			for j := range x {
				gap[j] -= tilt * x[j] / count
				floats.AddScaled(slope.RawRowView(j), tilt*x[j]/count, x)
			}
		}
		if floats.Norm(gap, math.Inf(1)) < tolerance {
			return floats.Max(weights) <= mostTilt*even || n == 1
		}
		for j := range n {
			slope.Set(j, j, slope.At(j, j)+ridge)
		}
		if step.SolveVec(slope, mat.NewVecDense(n, gap)) != nil {
			return false
		}
		floats.Add(lambda, step.RawVector().Data)
	}
	return false
}
