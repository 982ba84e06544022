package model

import (
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestEverySeedAndHistoryHasItsOwnVersionOfTheModel(t *testing.T) {
	m := testkit.Must(Fit(traceOf(300, time.Second, func(a *asker) { a.succeed(onMain) }), Options{}))
	levels := map[float64]bool{}
	for seed := range uint64(3) {
		for history := range 3 * HistoryBlock {
			levels[m.variantFor(seed, history).routes[onMain].level] = true
		}
	}
	if len(levels) != 9*HistoryBlock {
		t.Errorf("%d histories share %d versions", 9*HistoryBlock, len(levels))
	}
	if m.drawVariant(lot{1, 5}).routes[onMain].level != m.variantFor(1, 5).routes[onMain].level {
		t.Error("one seed and history gave two versions")
	}
}
