package model

import (
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestEverySeedAndRoundHasItsOwnVersionsOfTheModel(t *testing.T) {
	m := testkit.Must(Fit(traceOf(300, time.Second, func(a *asker) { a.succeed(onMain) }), Options{}))
	levels := map[float64]bool{}
	for seed := range uint64(3) {
		for history := range 3 * versionsInRound {
			levels[m.variantFor(seed, history%3*RoundLength+history/3).routes[onMain].level] = true
		}
	}
	if len(levels) != 9*versionsInRound {
		t.Errorf("%d histories share %d versions", 9*versionsInRound, len(levels))
	}
	if m.drawVariant(lot{1, 5}).routes[onMain].level != m.variantFor(1, 5).routes[onMain].level {
		t.Error("one seed and history gave two versions")
	}
}
