package incident_test

import (
	"testing"
	"time"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/incident"
	"github.com/hindcast/hindcast/internal/testbed/logged"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
)

// tolerance is how far an incident's start and end may be from the truth.
const tolerance = 2 * time.Minute

func accountOf(t *testing.T, w *world.World) incident.Account {
	t.Helper()
	return logged.World(t, w, analysis.Options{Current: w.Logged, MeasureOnly: true}).Analyze().Account
}

// leads reports whether the first incident is a real one, and whether it also has its start and end.
func leads(a incident.Account, real world.Incident) (first, timed bool) {
	if len(a.Incidents) == 0 {
		return false, false
	}
	got, from, to := a.Incidents[0], real.From.UTC(), real.To.UTC()
	first = got.Route == real.Route && got.From.Before(to) && got.To.After(from)
	return first, first && got.From.Sub(from).Abs() <= tolerance && got.To.Sub(to).Abs() <= tolerance
}

func TestPlantedCauseComesFirst(t *testing.T) {
	for seed := range uint64(4) { // one of each kind
		w := testkit.Must(world.New("quiet-days", world.Options{Seed: seed}))
		a := accountOf(t, w)
		if _, timed := leads(a, w.Planted()); !timed {
			t.Errorf("seed %d: planted %+v, found %+v", seed, w.Planted(), a.Incidents)
		}
	}
}
