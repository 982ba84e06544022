package analysis

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/sim/world"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(strings.TrimLeft(text, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// storeOf loads a CSV log.
func storeOf(t *testing.T, log string, evidence ...ingest.Evidence) *ingest.Store {
	t.Helper()
	store := must(ingest.OpenTemp(t.Context()))
	t.Cleanup(func() { _ = store.Close() })
	if _, err := store.Load(t.Context(), []string{writeFile(t, "log.csv", log)}, ingest.Options{Evidence: evidence}); err != nil {
		t.Fatal(err)
	}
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
	return must(routing.ParsePolicy("policy.yaml", []byte(text)))
}

func synthetic(kind string, requests int) (*world.World, string) {
	w := must(world.New(kind, world.Options{Seed: 7, Requests: requests}))
	var log bytes.Buffer
	if err := w.WriteLog(&log); err != nil {
		panic(err)
	}
	return w, log.String()
}

// expect checks a number against a relative tolerance.
func expect[N ~float64](t *testing.T, what string, got N, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(float64(got)-want) <= tolerance*math.Abs(want)) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// exactly allows for the trace's 32-bit floats.
const exactly = 1e-6

func mentions(warnings []string, text string) bool {
	return slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, text) })
}

func expectWarning(t *testing.T, warnings []string, text string) {
	t.Helper()
	if !mentions(warnings, text) {
		t.Errorf("no warning has %q: %q", text, warnings)
	}
}
