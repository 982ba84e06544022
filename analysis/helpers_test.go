package analysis

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/ingest/ingesttest"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	return testkit.Save(t, t.TempDir(), name, strings.TrimLeft(text, "\n"))
}

// storeOf loads a CSV log.
func storeOf(t *testing.T, log string, evidence ...ingest.Evidence) *ingest.Store {
	t.Helper()
	store := ingesttest.Store(t, writeFile(t, "log.csv", log), evidence...)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func read(t *testing.T, store *ingest.Store, o Options) *Inputs {
	t.Helper()
	in, err := Read(t.Context(), store, o)
	if err != nil {
		t.Fatal(err)
	}
	return in
}

// analyze does what the command does. The policy may be nil.
func analyze(t *testing.T, store *ingest.Store, policy *routing.Policy, by ...string) (*Inputs, *Analysis) {
	t.Helper()
	in := read(t, store, Options{Current: policy, MeasureOnly: true, By: by})
	if err := in.Fit(); err != nil {
		t.Fatal(err)
	}
	return in, in.Analyze()
}

func policyOf(text string) *routing.Policy {
	return testkit.Must(routing.ParsePolicy("policy.yaml", []byte(text)))
}

func synthetic(kind string, requests int) (*world.World, string) {
	w := testkit.Must(world.New(kind, world.Options{Seed: 7, Requests: requests}))
	var log bytes.Buffer
	if err := w.WriteLog(&log); err != nil {
		panic(err)
	}
	return w, log.String()
}

// exactly allows for the trace's 32-bit floats.
const exactly = 1e-6

func mentions(warnings warning.List, text string) bool {
	return slices.ContainsFunc(warnings.Texts(), func(w string) bool { return strings.Contains(w, text) })
}

func expectWarning(t *testing.T, warnings warning.List, text string) {
	t.Helper()
	if !mentions(warnings, text) {
		t.Errorf("no warning has %q: %q", text, warnings)
	}
}
