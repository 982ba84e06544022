// Package logged reads a synthetic world's log as the command line reads a user's, for tests.
package logged

import (
	"cmp"
	"path/filepath"
	"testing"

	"github.com/hindcast/hindcast/analysis"
	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest/ingesttest"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/experiment"
)

// File reads a log and fits its model.
func File(t *testing.T, path string, o analysis.Options) *analysis.Inputs {
	t.Helper()
	store := ingesttest.Store(t, path)
	defer func() { testkit.Check(t, store.Close()) }()
	in, err := analysis.Read(t.Context(), store, o)
	testkit.Check(t, err)
	testkit.Check(t, in.Fit())
	return in
}

// World writes a world's log and reads it. Without arms, the world's own policy serves every request.
func World(t *testing.T, w *world.World, o analysis.Options, arms ...world.Arm) *analysis.Inputs {
	t.Helper()
	dir := t.TempDir()
	testkit.Check(t, w.Save(dir, arms...))
	return File(t, filepath.Join(dir, world.LogFile), o)
}

// Start starts an experiment on a log. Its seed is 1 unless the setup has another.
func Start(t *testing.T, in *analysis.Inputs, s experiment.Setup) *experiment.Experiment {
	t.Helper()
	s.Seed = cmp.Or(s.Seed, 1)
	e, err := experiment.New(t.Context(), in, s)
	testkit.Check(t, err)
	return e
}

// Experiment starts an experiment on a world's log, under the policy that wrote it.
func Experiment(t *testing.T, w *world.World, s experiment.Setup, candidates ...*routing.Policy) *experiment.Experiment {
	t.Helper()
	return Start(t, World(t, w, analysis.Options{Current: w.Logged, Candidates: candidates}), s)
}

// Limits reads limits on p99, cost and the accepted rate. An empty one is not given.
func Limits(p99, cost, accepted string) figure.Limits {
	read := func(unit figure.Unit, text string) figure.Limit {
		if text == "" {
			return figure.Limit{}
		}
		return testkit.Must(figure.ParseLimit(unit, text))
	}
	return figure.Limits{P99: read(figure.Milliseconds, p99), Cost: read(figure.USD, cost), Accepted: read(figure.Share, accepted)}
}
