package recommend

import (
	"testing"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/model"
	"github.com/hindcast/hindcast/ingest/ingesttest"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/routing/gateway"
	"github.com/hindcast/hindcast/sim/world"
)

// mustLimits reads limits on p99, cost and the accepted rate. An empty one is not given.
func mustLimits(t *testing.T, p99, cost, accepted string) Limits {
	t.Helper()
	var limits [measures]Limit
	for m, text := range []string{p99, cost, accepted} {
		if text != "" {
			var err error
			limits[m], err = ParseLimit(Measure(m), text)
			testkit.Check(t, err)
		}
	}
	return Limits{P99: limits[P99], Cost: limits[Cost], Accepted: limits[Failures]}
}

func mustFit(t *testing.T, w *world.World) *model.Model {
	t.Helper()
	m, err := model.Fit(w.Trace(), model.Options{Logged: w.Logged})
	testkit.Check(t, err)
	return m
}

func mustRun(t *testing.T, q Question) *Result {
	t.Helper()
	r, err := Run(t.Context(), q)
	testkit.Check(t, err)
	return r
}

func truthOf(t *testing.T, w *world.World, p *routing.Policy) map[string]world.Figures {
	t.Helper()
	truth, err := w.Truth(p)
	testkit.Check(t, err)
	return truth
}

// questionOf reads a log as the command line does.
func questionOf(t *testing.T, log string, config *gateway.Config, prices *analysis.Catalogue) Question {
	t.Helper()
	store := ingesttest.Store(t, log)
	defer func() { testkit.Check(t, store.Close()) }()
	in, err := analysis.Read(t.Context(), store, analysis.Options{Current: config.Policy, Prices: prices})
	testkit.Check(t, err)
	testkit.Check(t, in.Fit())
	return Question{Model: in.Model, Current: in.Current, Config: config, Seed: 1}
}
