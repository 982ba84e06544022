package sample

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

// population is units of three groups of very different sizes, whose costs have a long tail.
func population(troubled float64) (units []picked, cellOf []Cell, cells map[Cell]Totals) {
	rng, cells := rand.New(rand.NewPCG(1, 2)), map[Cell]Totals{}
	for i := range 200_000 {
		cell, own := Cell{Inside: true}, Totals{Units: 1, Rows: 1, Requests: 1, Calls: 1, Good: 1, Amount: math.Exp(1.5 * rng.NormFloat64())}
		if luck := rng.Float64(); luck < 0.2 {
			cell.Group = 1 + uint32(side(luck < 0.002))
		}
		switch luck := rng.Float64(); {
		case luck < troubled/20:
			cell.Class, own.Good, own.Amount = Failed, 0, 0
		case luck < troubled:
			cell.Class, own.Rows = Troubled, float64(2+rng.IntN(2))
			own.Calls = own.Rows
		}
		units, cellOf, cells[cell] = append(units, picked{Unit{Key: uint64(i)}, own}), append(cellOf, cell), cells[cell].Plus(own)
	}
	return units, cellOf, cells
}

func TestASampleFitsItsRowsAndGivesBackEveryCellsTotals(t *testing.T) {
	const rows = 20_000
	for troubled, wantAll := range map[float64]bool{0.02: true, 0.3: false} {
		units, cellOf, cells := population(troubled)
		design, rng := NewDesign(cells, rows), rand.New(rand.NewPCG(3, 4))
		var chosen []int
		for i, u := range units {
			if rng.Float64() <= design.Rates.ByGroup[cellOf[i].Class][cellOf[i].Group] {
				chosen = append(chosen, i)
				design.Add(u.Unit, cellOf[i], u.Totals)
			}
		}
		var drawn Drawn
		design.Describe(&drawn)
		read, rates, weighted := design.Rows(), design.Calibrate(), map[Cell]Totals{}
		if sent := read + int64(len(rates)); sent > rows || sent < 0.9*rows || drawn.AllTroubled != wantAll {
			t.Errorf("with %v troubled, %d rows are sent, and every troubled request: %v", troubled, sent, drawn.AllTroubled)
		}
		for _, i := range chosen {
			u, rate := units[i], 1.0
			if own, thinned := rates[u.Unit]; thinned {
				rate = own
			}
			if !(rate > 0 && rate <= 1) {
				t.Fatalf("a sample rate of %v", rate)
			}
			weighted[cellOf[i]] = weighted[cellOf[i]].Plus(Totals{Requests: 1 / rate, Amount: u.Amount / rate, Calls: u.Calls / rate})
		}
		for cell, want := range cells {
			testkit.Near(t, "requests", weighted[cell].Requests, want.Requests, 1e-8)
			testkit.Near(t, "cost", weighted[cell].Amount, want.Amount, 1e-7)
			testkit.Near(t, "calls", weighted[cell].Calls, want.Calls, 1e-7)
		}
	}
}

func TestWeightsMatchOnlyTheCountWhereTheCostIsOutOfReach(t *testing.T) {
	units := make([]picked, 100)
	for i := range units {
		units[i].Totals = Totals{Requests: 1, Amount: 1 + float64(i%2)}
	}
	// One request that was not read cost more than all the others together.
	for _, weight := range weightsOf(units, Totals{Requests: 1000, Amount: 1500 + 5000}) {
		testkit.Near(t, "a weight", weight, 10, 1e-9)
	}
}
