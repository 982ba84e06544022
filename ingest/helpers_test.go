package ingest

import (
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

func saveTemp(t testing.TB, name, content string) string {
	return testkit.Save(t, t.TempDir(), name, content)
}

func tempStore(t testing.TB) *Store {
	t.Helper()
	s, err := OpenTemp(t.Context())
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, s.Close()) })
	return s
}

func mustLoad(t testing.TB, s *Store, opts Options, paths ...string) Summary {
	t.Helper()
	summary, err := s.Load(t.Context(), paths, opts)
	testkit.Check(t, err)
	return summary
}

// loaded returns a throw-away store that holds paths.
func loaded(t testing.TB, opts Options, paths ...string) (*Store, Summary) {
	t.Helper()
	s := tempStore(t)
	return s, mustLoad(t, s, opts, paths...)
}

// loadInto adds paths to the store at db, as one run of hindcast ingest does.
func loadInto(t testing.TB, db string, opts Options, paths ...string) Summary {
	t.Helper()
	s, err := Open(t.Context(), db)
	testkit.Check(t, err)
	defer func() { testkit.Check(t, s.Close()) }()
	return mustLoad(t, s, opts, paths...)
}

// rows returns the result of query as lines of space-separated values, with "-" for NULL.
func rows(t testing.TB, s *Store, query string) string {
	t.Helper()
	var lines []string
	var line string
	query = "SELECT concat_ws(' ', *COLUMNS(*)) FROM (SELECT coalesce(COLUMNS(*)::VARCHAR, '-') FROM (" + query + "))"
	testkit.Check(t, eachRow(t.Context(), s.db, query, []any{&line}, func() { lines = append(lines, line) }))
	return strings.Join(lines, "\n")
}

// wantRows compares the result of query with want, whatever its indentation.
func wantRows(t testing.TB, s *Store, query, want string) {
	t.Helper()
	var lines []string
	for line := range strings.Lines(strings.TrimSpace(want)) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	got := strings.Split(rows(t, s, query), "\n")
	for i := range max(len(got), len(lines)) {
		if got, want := append(got, "no row")[i], append(lines, "no row")[i]; got != want {
			t.Errorf("row %d of %s is\n%s\nwant\n%s", i+1, query, got, want)
			return
		}
	}
}

func wantStored(t testing.TB, db, query, want string) {
	t.Helper()
	s, err := OpenReadOnly(t.Context(), db)
	testkit.Check(t, err)
	defer func() { testkit.Check(t, s.Close()) }()
	wantRows(t, s, query, want)
}

func wantError(t testing.TB, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error is %v, want one with %q", err, phrase)
		}
	}
}

func wantWarning(t testing.TB, s Summary, phrase string) {
	t.Helper()
	if !strings.Contains(strings.Join(s.Warnings.Texts(), "\n"), phrase) {
		t.Errorf("the warnings are %q, want one with %q", s.Warnings, phrase)
	}
}

// everything returns every value in every table of the store.
func everything(t testing.TB, s *Store) string {
	t.Helper()
	var all strings.Builder
	for table := range strings.Lines(rows(t, s, "SELECT schema_name || '.' || table_name FROM duckdb_tables() WHERE database_name = 'store'")) {
		all.WriteString(rows(t, s, "FROM "+table) + "\n")
	}
	return all.String()
}
