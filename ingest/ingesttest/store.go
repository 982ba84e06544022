// Package ingesttest loads logs for other packages' tests.
package ingesttest

import (
	"testing"

	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/internal/testkit"
)

// Store returns a throw-away store that holds the log at path. The caller closes it.
func Store(t testing.TB, path string, evidence ...ingest.Evidence) *ingest.Store {
	t.Helper()
	store, err := ingest.OpenTemp(t.Context())
	testkit.Check(t, err)
	_, err = store.Load(t.Context(), []string{path}, ingest.Options{Evidence: evidence})
	testkit.Check(t, err)
	return store
}
