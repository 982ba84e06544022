package model

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
)

// thinker answers a request afresh at each call. Its lengths spread by 0.7 in logs, of whose variance a share is luck.
type thinker struct {
	*asker
	need, luckSD float64
}

func thinkerOf(a *asker, luck float64) thinker {
	return thinker{a, 1500 * math.Exp(0.7*math.Sqrt(1-luck)*a.NormFloat64()), 0.7 * math.Sqrt(luck)}
}

func (t thinker) think(class routing.Class, timeoutMS float64) bool {
	t.tokens = t.need * math.Exp(t.luckSD*t.NormFloat64())
	return t.call(onMain, class, timeoutMS)
}

// sometimesTwice has one request in twenty answered again.
func sometimesTwice(a *asker, luck float64) {
	th := thinkerOf(a, luck)
	if a.Float64() < 0.05 {
		th.think(routing.Validation, math.Inf(1))
	}
	th.think(routing.Accepted, math.Inf(1))
}

func TestEachWorkloadHasItsOwnLuck(t *testing.T) {
	lucks := []float64{0.02, 0.75}
	trace := traceOf(16_000, time.Second, func(a *asker) { sometimesTwice(a, lucks[a.since/time.Second%2]) })
	trace.Groups = []Group{{Workload: "steady"}, {Workload: "solver"}}
	for i := range trace.Requests {
		trace.Requests[i].Group = uint16(i % 2)
	}
	m := testkit.Must(Fit(trace, Options{}))
	for w, luck := range lucks {
		var logged moments
		again := meanOver(m, func(c *Call, attempts []Attempt) bool {
			long := c.Request%2 == w && len(attempts) == 1 && attempts[0].OutputTokens > 3000
			if c.Nth = 1; long {
				logged.add(math.Log(float64(attempts[0].OutputTokens) / 1500))
			}
			return long
		}, func(r *Reply) float64 { return math.Log(r.OutputTokens / 1500) })
		within(t, "the part of a long answer's excess that a retry loses", 1-again/logged.mean(), luck-0.1, luck+0.1)
	}
	if len(m.Warnings) != 1 || !strings.Contains(m.Warnings[0].Text, `"solver" is about 7`) {
		t.Errorf("warnings: %q", m.Warnings)
	}
}

func TestWithoutASecondCallLuckStaysOpen(t *testing.T) {
	m := fitted(t, 3000, time.Second, func(a *asker) { thinkerOf(a, 0.75).think(routing.Accepted, math.Inf(1)) })
	var kept []float64
	for history := range HistoryBlock {
		kept = append(kept, m.variantFor(1, history).luck[0].on(onMain).kept)
	}
	within(t, "the least that a retry keeps", slices.Min(kept), 0, 0.25)
	within(t, "the most", slices.Max(kept), 0.95, 1)
	if len(m.Warnings) > 0 {
		t.Errorf("warnings: %q", m.Warnings)
	}
}

func TestRetriedCutsShowLuckAndWhatTheyCost(t *testing.T) {
	const timeoutMS = 50_000 // cuts about one in twenty
	for _, luck := range []float64{0.02, 0.8} {
		var tokens moments
		m := fitted(t, 12_000, time.Second, func(a *asker) {
			for th := thinkerOf(a, luck); len(a.attempts) < 2 && !th.think(routing.Accepted, timeoutMS); {
				if len(a.attempts) == 1 {
					tokens.add(a.tokens)
				}
			}
		})
		within(t, "luck", m.workloads[0].sizes.luck.mean, luck-0.15, luck+0.15)
		guessed := meanOver(m, func(_ *Call, logged []Attempt) bool { return logged[0].cut() }, func(r *Reply) float64 { return r.OutputTokens })
		within(t, "tokens of cut attempts over their true mean", guessed/tokens.mean(), 0.88, 1.12)
	}
}

func TestHangsAreNotLongAnswers(t *testing.T) {
	m := fitted(t, 8000, time.Second, func(a *asker) {
		if a.Float64() < 0.02 {
			a.add(Attempt{Class: routing.Timeout, Flags: Cut, LatencyMS: 400_000, OutputTokens: unknown})
		}
		sometimesTwice(a, 0.8)
	})
	mean := 1500 * math.Exp(0.7*0.7/2)
	guessed := meanOver(m, func(_ *Call, logged []Attempt) bool { return logged[0].cut() }, func(r *Reply) float64 { return r.OutputTokens })
	within(t, "tokens of hung attempts over the usual", guessed/mean, 0.8, 1.25)
}

func TestARetryKeepsTheShapeOfTheLengths(t *testing.T) {
	m := fitted(t, 8000, time.Second, func(a *asker) {
		for _, class := range []routing.Class{routing.Validation, routing.Accepted}[index(a.Float64() > 0.05):] {
			a.tokens = []float64{500, 5000}[index(a.Float64() < 0.2)] * math.Exp(0.15*a.NormFloat64())
			a.call(onMain, class, math.Inf(1))
		}
	})
	share := func(from, to float64) float64 {
		return meanOver(m, func(c *Call, logged []Attempt) bool { c.Nth = len(logged); return logged[0].OutputTokens > 2000 },
			func(r *Reply) float64 { return float64(index(r.OutputTokens > from && r.OutputTokens < to)) })
	}
	within(t, "retries of long answers that are long", share(3000, 9000), 0.15, 0.25)
	within(t, "those between the two humps", share(1000, 3000), 0, 0.05)
}

func TestLadderGivesTiesTheirMiddleScore(t *testing.T) {
	capped := ladderOf(func(score float64) float64 { return min(score, 1) })
	within(t, "the score of a value", capped.scoreOf(capped.at(0.33)), 0.329, 0.331)
	within(t, "the share above the cap's score", shareAbove(capped.scoreOf(1)), 0.07, 0.09)
	within(t, "the same, past the cap", shareAbove(capped.scoreOf(2)), 0.07, 0.09)
}
