//go:build sources

package sourcetest

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testkit"
)

// pgStore is a store with the first hours of a server's log, which no fault may change.
type pgStore struct {
	path string
	rows []string
}

func (s pgServer) store(t *testing.T) pgStore {
	path := filepath.Join(t.TempDir(), "store.duckdb")
	result(t, "ingest", s.table("attempts"), "--db", path, "--until", pgDay+"T01:00:00Z")
	s.relay.Reset()
	return pgStore{path, loadedRows(t, "--db", path)}
}

// wantFault loads a URL, which must fail with one line that has the phrase, and no password or cell.
func (s pgStore) wantFault(ctx context.Context, t *testing.T, url, phrase string) {
	t.Helper()
	out := run(ctx, "ingest", url, "--db", s.path)
	if out.code < 2 || !strings.Contains(out.stderr, phrase) || strings.Count(out.stderr, "\n") != 1 {
		t.Errorf("exit %d, want a line with %q in: %s", out.code, phrase, out.stderr)
	}
	for _, secret := range []string{servers.PostgresPassword, servers.Prompt} {
		if strings.Contains(out.stdout+out.stderr, secret) || bytes.Contains(testkit.Must(os.ReadFile(s.path)), []byte(secret)) {
			t.Errorf("%s is in the store or in: %s", secret, out.stdout+out.stderr)
		}
	}
	wantLoadedRows(t, loadedRows(t, "--db", s.path), s.rows)
}

// untilNoQueryRuns ends once hindcast has no session left on the server.
const untilNoQueryRuns = `SET statement_timeout = '30s'; DO $$ BEGIN
	WHILE EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'hindcast') LOOP PERFORM pg_sleep(0.01), pg_stat_clear_snapshot(); END LOOP; END $$`

// untilAQuerySleeps ends once hindcast reads the view stuck.
const untilAQuerySleeps = `SET statement_timeout = '30s'; DO $$ BEGIN
	WHILE NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'hindcast' AND wait_event = 'PgSleep') LOOP
		PERFORM pg_sleep(0.01), pg_stat_clear_snapshot(); END LOOP; END $$`

// stuckView can be counted, and hangs halfway through its copy.
const stuckView = `CREATE FUNCTION slowly(id text) RETURNS text STABLE LANGUAGE plpgsql AS
		$$ BEGIN IF id = 'r2000' THEN PERFORM pg_sleep(3600); END IF; RETURN id; END $$;
	CREATE VIEW stuck AS SELECT started_at, latency_ms, slowly(operation_id) AS operation_id FROM attempts`

func TestSourcesPostgresRefusals(t *testing.T) {
	pg := startPostgres(t)
	store, good := pg.store(t), pg.table("attempts")
	pg.sql(t, stuckView+`; CREATE ROLE guest LOGIN PASSWORD '`+servers.PostgresPassword+`';
		CREATE TABLE "Twin" (LIKE attempts); CREATE TABLE "TWIN" AS TABLE attempts; GRANT SELECT (started_at) ON "TWIN" TO guest;
		CREATE MATERIALIZED VIEW stale AS TABLE attempts WITH NO DATA;
		CREATE VIEW broken AS SELECT started_at, (CASE operation_id WHEN 'r2000' THEN 'PLANTED' ELSE '1' END)::integer AS latency_ms FROM attempts;
		CREATE SEQUENCE counter; CREATE VIEW writing AS SELECT started_at, nextval('counter') AS latency_ms FROM attempts`)
	guest := "guest:" + servers.PostgresPassword
	for _, c := range [][2]string{
		{pg.as("postgres:not-"+servers.PostgresPassword, "attempts"), `refused the password of the user "postgres"`},
		{pg.as("postgres", "attempts") + "&password=not-" + servers.PostgresPassword, "refused the password"},
		{pg.as("postgres", "attempts"), "wants a password"},
		{pg.as("postgres:a/b#"+servers.PostgresPassword, "attempts"), "not a valid URL"},
		{strings.Replace(good, "/postgres?", "/nowhere?", 1), `database "nowhere" does not exist`},
		{strings.Replace(good, "/postgres?", "/template1?", 1), "the database has no tables"},
		{strings.Replace(good, pg.relay.Address, testkit.Must(servers.FreeAddress()), 1), "nothing listens at 127.0.0.1"},
		{strings.Replace(good, "=disable", "=require", 1), "server refused TLS"},
		{strings.Replace(good, "=disable", "=perhaps", 1), "sslmode is invalid"},
		{good + "&connection_limit=10", `"connection_limit"; take it out of the URL`},
		{pg.table(""), `?table=NAME; the database has "TWIN", "Twin", "attempts"`},
		{pg.table("atempts"), `no table "atempts"; set table= to one of "TWIN", "Twin", "attempts"`},
		{pg.table("twin"), `any of the tables "TWIN", "Twin"`},
		{pg.as(guest, "attempts"), `GRANT SELECT ON "public"."attempts" TO "guest"`},
		{pg.as(guest, "TWIN"), `"latency_ms"`},
		{pg.table("stale"), "refresh it"},
		{pg.table("broken"), "SQLSTATE 22P02"},
		{pg.table("writing"), "the transaction is read-only"},
		{pg.table("stuck") + "&statement_timeout=1000", "raise statement_timeout"},
	} {
		store.wantFault(t.Context(), t, c[0], c[1])
	}
}

func TestSourcesPostgresBreaksOff(t *testing.T) {
	pg := startPostgres(t)
	store, good := pg.store(t), pg.table("attempts")
	pg.sql(t, stuckView)

	t.Run("the line is cut or goes silent", func(t *testing.T) {
		first := filepath.Join(t.TempDir(), "copy.duckdb")
		testkit.Check(t, os.WriteFile(first, testkit.Must(os.ReadFile(store.path)), 0o600))
		result(t, "ingest", good, "--db", first)
		sent := pg.relay.Sent()
		// The last of these leaves every row whole, and holds back only the server's word that there are no more.
		for _, n := range []int{0, 700, len(sent) / 2, bytes.LastIndex(sent, []byte("c\x00\x00\x00\x04"))} {
			pg.relay.CutAfter(n)
			store.wantFault(t.Context(), t, good, map[bool]string{true: "cannot connect", false: "the connection was lost"}[n == 0])
		}
		for _, n := range []int{0, len(sent) / 2} {
			pg.relay.StallAfter(n)
			store.wantFault(t.Context(), t, good+"&stall_timeout=1s", "the server sent nothing for 1s")
		}
		pg.relay.Reset()
	})
	t.Run("Ctrl-C ends the query on the server too", func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		go func() {
			defer interrupt()
			if err := pg.Exec("postgres", untilAQuerySleeps); err != nil {
				t.Error(err)
			}
		}()
		store.wantFault(ctx, t, pg.table("stuck"), "interrupted")
		pg.sql(t, untilNoQueryRuns)
	})
	t.Run("the next load has every row", func(t *testing.T) {
		result(t, "ingest", good, "--db", store.path)
		store.rows = loadedRows(t, "--db", store.path)
		wantLoadedRows(t, store.rows, loadedRows(t, pg.file))
	})
	t.Run("the server is killed", func(t *testing.T) {
		killed := make(chan error)
		go func() { killed <- errors.Join(pg.Exec("postgres", untilAQuerySleeps), pg.End(syscall.SIGQUIT)) }()
		store.wantFault(t.Context(), t, pg.table("stuck"), "the connection was lost")
		testkit.Check(t, <-killed)
	})
}

func TestSourcesPostgresPasswordIsInNoOutput(t *testing.T) {
	pg := startPostgres(t)
	pg.sql(t, `CREATE VIEW foreign_log AS SELECT started_at AS "when", latency_ms AS took FROM attempts`)
	dir, policy := t.TempDir(), filepath.Join(filepath.Dir(pg.file), "policy.yaml")
	for _, args := range [][]string{
		{"ingest", pg.table("attempts"), "--db", filepath.Join(dir, "store.duckdb"), "--format", "json"},
		{"analyze", pg.table("attempts"), "--format", "html"},
		{"analyze", pg.table("attempts"), "--since", "2030-01-01"},
		{"analyze", pg.table("foreign_log")},
		{"simulate", pg.table("attempts"), "--policy", policy},
		{"recommend", pg.table("attempts"), "--policy", policy, "--out", filepath.Join(dir, "tuned")},
	} {
		out := run(t.Context(), args...)
		if all := out.stdout + out.stderr; all == "" || strings.Contains(all, servers.PostgresPassword) {
			t.Errorf("%s printed: %s", args[0], all)
		}
	}
	for _, path := range append(testkit.Must(filepath.Glob(filepath.Join(dir, "tuned", "*"))), filepath.Join(dir, "store.duckdb")) {
		if bytes.Contains(testkit.Must(os.ReadFile(path)), []byte(servers.PostgresPassword)) {
			t.Errorf("the password is in %s", path)
		}
	}
}
