//go:build conformance

package incident_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis/incident"
	"github.com/hindcast/hindcast/internal/testbed/target"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
)

var (
	firstSeed = flag.Uint64("incident-seed", 2000, "the first seed; those under 2000 are for tuning")
	seeds     = flag.Uint64("incident-logs", 40, "how many logs of each kind of world")
)

type count struct{ logs, first, timed int }

func (c *count) add(first, timed bool) {
	if c.logs++; first {
		c.first++
	}
	if timed {
		c.timed++
	}
}

func describe(a incident.Account, real world.Incident) string {
	text := fmt.Sprintf("%s of %s, share %.2f, slowdown %.1f; %d incidents", real.Kind, real.To.Sub(real.From).Round(time.Second), real.Share, real.Slowdown, len(a.Incidents))
	for _, in := range a.Incidents[:min(len(a.Incidents), 2)] {
		text += fmt.Sprintf("; %s on %s, start %s and end %s off, %g failed, %g slow, %d effects", in.Kind, in.Route,
			in.From.Sub(real.From.UTC()).Round(time.Second), in.To.Sub(real.To.UTC()).Round(time.Second), in.ExcessFailed, in.ExcessSlow, len(in.Effects))
	}
	return text
}

func TestConformancePlantedCauseComesFirst(t *testing.T) {
	var all count
	for _, kind := range world.PlantedKinds() {
		t.Run(kind, func(t *testing.T) {
			byTrouble := map[world.Trouble]count{}
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					w := testkit.Must(world.New(kind, world.Options{Seed: seed}))
					a, real := accountOf(t, w), w.Planted()
					first, timed := leads(a, real)
					c := byTrouble[real.Kind]
					c.add(first, timed)
					all.add(first, timed)
					byTrouble[real.Kind] = c
					t.Logf("%s %d first %v, timed %v: %s", kind, seed, first, timed, describe(a, real))
				})
			}
			t.Logf("%+v", byTrouble)
		})
	}
	t.Logf("in all: %+v", all)
	report, err := target.Judge("incidents", target.AllowKnown, []target.Figure{
		target.AtLeast("planted causes that are first and within two minutes", float64(all.timed)/float64(all.logs), 0.95),
	})
	t.Log(report)
	testkit.Check(t, err)
}
