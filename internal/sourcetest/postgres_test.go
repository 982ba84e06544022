//go:build sources

package sourcetest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
)

// pgServer is a Postgres that commands reach through a relay. Its table attempts holds the synthetic log in file.
type pgServer struct {
	*servers.Postgres
	relay *servers.Relay
	file  string
}

// pgDay is when the synthetic log begins. It lasts 12 hours.
const pgDay = "2026-03-02"

func startPostgres(t *testing.T) pgServer {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("PGPASSWORD", "")
	t.Setenv("PGPASSFILE", filepath.Join(dir, "none"))
	pg, err := servers.StartPostgres()
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, pg.Stop()) })
	testkit.Check(t, testkit.Must(world.New("outages", world.Options{Seed: 7, Requests: 3000, Span: 12 * time.Hour})).Save(dir))
	s := pgServer{pg, relayTo(t, pg.Address), filepath.Join(dir, world.LogFile)}
	testkit.Check(t, pg.LoadAttempts("postgres", s.file))
	// Nothing may depend on how the server prints values by default.
	s.sql(t, `ALTER DATABASE postgres SET timezone = '<+0545>-05:45'; ALTER DATABASE postgres SET datestyle = 'German';
		ALTER DATABASE postgres SET extra_float_digits = -12; ALTER DATABASE postgres SET client_encoding = 'LATIN1'`)
	return s
}

func (s pgServer) sql(t *testing.T, statements string) {
	t.Helper()
	testkit.Check(t, s.Exec("postgres", statements))
}

// as returns the URL of a table for a user, who may be given with a password.
func (s pgServer) as(user, table string) string {
	address := "postgres://" + user + "@" + s.relay.Address + "/postgres?sslmode=disable"
	if table != "" {
		address += "&table=" + url.QueryEscape(table)
	}
	return address
}

func (s pgServer) table(name string) string { return s.as("postgres:"+servers.PostgresPassword, name) }

// exported returns a file with all of a table, as a user would export it.
func (s pgServer) exported(t *testing.T, table string) string {
	t.Helper()
	psql := exec.Command(filepath.Join(s.Bin, "psql"), "-Xq", s.URL("postgres"), "-c", "SET datestyle = ISO; SET extra_float_digits = 1; SET client_encoding = UTF8",
		"-c", fmt.Sprintf(`\copy (TABLE %s) TO STDOUT CSV HEADER`, pgx.Identifier{table}.Sanitize()))
	return testkit.Save(t, t.TempDir(), "export.csv", string(testkit.Must(psql.Output())))
}

// loadFixture makes a table of a file of JSON Lines, or of CSV. Objects are of the given type, and all else is text.
func (s pgServer) loadFixture(t *testing.T, table, path, objects string) {
	t.Helper()
	text := string(testkit.Must(os.ReadFile(path)))
	types := map[string]string{}
	if filepath.Ext(path) == ".csv" {
		header, _, _ := strings.Cut(text, "\n")
		s.sql(t, fmt.Sprintf(`CREATE TABLE %s ("%s" text)`, table, strings.ReplaceAll(header, ",", `" text, "`)))
		testkit.Check(t, s.CopyFrom("postgres", "COPY "+table+" FROM STDIN CSV HEADER", strings.NewReader(text)))
		return
	}
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for _, line := range lines {
		var row map[string]json.RawMessage
		testkit.Check(t, json.Unmarshal([]byte(line), &row))
		for key, value := range row {
			if types[key] = cmp.Or(types[key], "text"); value[0] == '{' {
				types[key] = objects
			}
		}
	}
	var columns []string
	for _, key := range slices.Sorted(maps.Keys(types)) {
		columns = append(columns, pgx.Identifier{key}.Sanitize()+" "+types[key])
	}
	s.sql(t, fmt.Sprintf("CREATE TABLE %s (%s); INSERT INTO %[1]s SELECT * FROM json_populate_recordset(NULL::%[1]s, $rows$[%[3]s]$rows$)",
		table, strings.Join(columns, ", "), strings.Join(lines, ",")))
}

// loadedRows returns the rows that hindcast reads with some arguments, as a native log with its lines sorted.
func loadedRows(t *testing.T, args ...string) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rows.jsonl")
	result(t, append([]string{"export", "--log", path}, args...)...)
	return slices.Sorted(strings.Lines(string(testkit.Must(os.ReadFile(path)))))
}

func wantLoadedRows(t *testing.T, got, want []string) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("%d rows, want %d", len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			t.Fatalf("got  %swant %s", got[i], want[i])
		}
	}
}

// wantNoneSent fails the test if the server has sent any of the texts since the relay's last reset.
func (s pgServer) wantNoneSent(t *testing.T, texts ...string) {
	t.Helper()
	sent := s.relay.Sent()
	for _, text := range texts {
		if i := bytes.Index(sent, []byte(text)); i >= 0 {
			t.Errorf("the server sent %q", sent[max(i-60, 0):i+len(text)])
		}
	}
}

func TestSourcesPostgresGivesTheFiguresOfAFile(t *testing.T) {
	pg := startPostgres(t)
	t.Run("native", func(t *testing.T) {
		pg.sql(t, `ALTER TABLE attempts ADD prompt text DEFAULT 'PLANTED', ADD result text DEFAULT 'PLANTED in what is too long for a status'`)
		sameFigures(t, result(t, "analyze", pg.table("attempts")), result(t, "analyze", pg.file))
		wantLoadedRows(t, loadedRows(t, pg.table("attempts")), loadedRows(t, pg.file))
		pg.wantNoneSent(t, servers.Prompt)
	})
	t.Run("mapped", func(t *testing.T) {
		pg.sql(t, `CREATE TYPE usage AS (sent integer, back integer, echo text);
			CREATE VIEW calls AS SELECT operation_id AS "Request Id", started_at AT TIME ZONE 'Europe/Helsinki' AS at, latency_ms * interval '1 ms' AS took,
				upper(route)::char(20) AS target, outcome = 'accepted' AS fine, ROW(input_tokens, output_tokens, prompt)::usage AS usage,
				ARRAY[prompt, workload || 'é€'] AS tags, json_build_object('bill', json_build_object('usd', cost_usd::numeric, 'for', prompt)) AS extra, prompt
			FROM attempts WHERE event = 'attempt';
			CREATE VIEW plain AS SELECT operation_id, started_at, round(latency_ms::numeric, 3) AS latency_ms, route, (outcome = 'accepted')::text AS outcome,
				input_tokens, output_tokens, workload || 'é€' AS workload, cost_usd FROM attempts WHERE event = 'attempt'`)
		dir := t.TempDir()
		mapping := testkit.Save(t, dir, "map.yaml", `version: 1
columns: {operation_id: Request Id, started_at: at, latency_ms: took, outcome: fine, input_tokens: usage.sent, output_tokens: usage.back, workload: tags.1, cost_usd: extra.bill.usd}
expressions: {route: lower(target)}
time_zone: Europe/Helsinki
`)
		for _, window := range [][]string{nil, {"--since", pgDay + "T03:00:00Z", "--until", pgDay + "T05:00:00Z"}} {
			sameFigures(t, result(t, append(window, "analyze", pg.table("calls"), "--map", mapping)...),
				result(t, append(window, "analyze", pg.exported(t, "plain"), "--map", testkit.Save(t, dir, "none.yaml", "version: 1\nconstants: {event: attempt}"))...))
		}
		pg.wantNoneSent(t, servers.Prompt)
	})
	for table, statements := range map[string]string{"LiteLLM_SpendLogs": servers.SpendLogsSQL, "logs": servers.BifrostSQL} {
		t.Run(table, func(t *testing.T) {
			pg.sql(t, "SET extra_float_digits = 1;"+statements)
			defer pg.sql(t, "DROP TABLE "+pgx.Identifier{table}.Sanitize())
			file := pg.exported(t, table)
			sameFigures(t, result(t, "analyze", pg.table("")), result(t, "analyze", file))
			wantLoadedRows(t, loadedRows(t, pg.table("")), loadedRows(t, file))
			pg.wantNoneSent(t, servers.Prompt, "203.0.113")
		})
	}
	for _, name := range []string{"litellm.jsonl", "litellm-spend.csv", "bifrost.jsonl", "portkey.jsonl", "envoy.jsonl", "openrouter.csv"} {
		t.Run(name, func(t *testing.T) {
			path := testkit.Must(filepath.Glob("../../gateway/*/testdata/" + name))[0]
			for _, objects := range []string{"jsonb", "text"} {
				pg.loadFixture(t, "fixture", path, objects)
				wantLoadedRows(t, loadedRows(t, pg.table("fixture")), loadedRows(t, path))
				pg.sql(t, "DROP TABLE fixture")
			}
		})
	}
}

func TestSourcesPostgresKeepsPayloadsOnTheServer(t *testing.T) {
	pg := startPostgres(t)
	for format, row := range map[string]string{
		"litellm": `{"id": "a", "startTime": 1774364645, "endTime": 1774364646, "response_cost": 0.1, "status": "success", "messages": "PLANTED",
			"response": {"service_tier": "flex", "choices": [{"message": "PLANTED", "finish_reason": "length"}, {"text": "PLANTED"}]},
			"metadata": {"prompt_management_metadata": {"variables": "PLANTED"}, "requester_metadata": {"headers": {"authorization": "PLANTED"}},
				"usage_object": {"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 4}}},
			"saved_cache_cost": 0, "model_parameters": {"tools": "PLANTED", "stream": true}, "error_information": {"traceback": "PLANTED"}}`,
		"portkey": `{"id": "a", "created_at": "2026-03-24T15:04:00Z", "ai_model": "small", "response_time": 400, "request": "PLANTED",
			"response": {"body": {"choices": [{"message": "PLANTED", "finish_reason": "length"}], "usage": {"prompt_tokens": 10}}},
			"metadata": {"workload": "chat", "question": "PLANTED"}}`,
	} {
		path := testkit.Save(t, t.TempDir(), "log.jsonl", strings.ReplaceAll(row, "\n", ""))
		pg.loadFixture(t, format, path, "json")
		wantLoadedRows(t, loadedRows(t, pg.table(format)), loadedRows(t, path))
	}
	pg.wantNoneSent(t, servers.Prompt)
}

func TestSourcesPostgresSendsOnlyTheWindow(t *testing.T) {
	pg := startPostgres(t)
	window := []string{"--since", pgDay + "T03:00:00Z", "--until", pgDay + "T04:00:00Z"}
	want := result(t, append(window, "analyze", pg.file)...)
	for _, start := range []string{"started_at", "started_at AT TIME ZONE 'UTC'", "(extract(epoch FROM started_at) * 1000)::bigint", "date_part('epoch', started_at)"} {
		pg.sql(t, "CREATE TABLE timed AS SELECT *, "+start+" AS at FROM attempts; ALTER TABLE timed DROP started_at; ALTER TABLE timed RENAME at TO started_at")
		pg.relay.Reset()
		result(t, "analyze", pg.table("timed"))
		whole := len(pg.relay.Sent())
		pg.relay.Reset()
		sameFigures(t, result(t, append(window, "analyze", pg.table("timed"))...), want)
		if sent := len(pg.relay.Sent()); sent > whole/4 {
			t.Errorf("by %s, one hour of 12 took %d bytes of %d", start, sent, whole)
		}
		pg.sql(t, "DROP TABLE timed")
	}
}

func TestSourcesPostgresIngestReadsWhatIsNew(t *testing.T) {
	pg := startPostgres(t)
	pg.sql(t, servers.SpendLogsSQL+servers.BifrostSQL+`CREATE TABLE nameless AS
		SELECT date_trunc('minute', started_at) AS started_at, round(latency_ms / 1000) * 1000 AS latency_ms, route FROM attempts`)
	for _, c := range []struct{ table, start, late string }{
		{"attempts", "started_at", "operation_id = 'r500'"},
		{"LiteLLM_SpendLogs", `"startTime" AT TIME ZONE 'UTC'`, "session_id = md5('r500.1')"},
		{"logs", `"timestamp"`, "id LIKE 'r500.%'"},
		{"nameless", "started_at", "ctid IN ('(3,1)', '(3,2)')"},
	} {
		t.Run(c.table, func(t *testing.T) {
			name, db := pgx.Identifier{c.table}.Sanitize(), filepath.Join(t.TempDir(), "store.duckdb")
			hold := func(into, where string) {
				pg.sql(t, fmt.Sprintf("CREATE TABLE %s AS SELECT * FROM %s WHERE %s; DELETE FROM %[2]s WHERE %[3]s", into, name, where))
			}
			// ingest loads after a change, and returns the rows that it added and the bytes that it was sent.
			ingest := func(change string) (float64, int) {
				pg.sql(t, change)
				pg.relay.Reset()
				return result(t, "ingest", pg.table(c.table), "--db", db)["added"].(float64), len(pg.relay.Sent())
			}
			want := loadedRows(t, pg.table(c.table))
			hold("late", c.late)
			hold("later", c.start+" >= '"+pgDay+" 10:30Z'")
			_, whole := ingest("")
			if added, sent := ingest(""); added != 0 || sent > 5000 {
				t.Errorf("a repeat added %v rows, and took %d bytes", added, sent)
			}
			for _, held := range []string{"later", "late"} {
				if added, sent := ingest(fmt.Sprintf("INSERT INTO %s TABLE %s; DROP TABLE %[2]s", name, held)); added == 0 || sent > whole/3 {
					t.Errorf("the %s rows added %v, and took %d bytes of %d", held, added, sent, whole)
				}
			}
			wantLoadedRows(t, loadedRows(t, "--db", db), want)
		})
	}
	t.Run("a row that is filled in later", func(t *testing.T) {
		db, want := filepath.Join(t.TempDir(), "store.duckdb"), loadedRows(t, pg.table("attempts"))
		pg.sql(t, `CREATE TABLE filled AS SELECT * FROM attempts; UPDATE filled SET latency_ms = NULL, outcome = NULL, cost_usd = NULL
			WHERE outcome = 'accepted' AND attempt = 1 AND operation_id LIKE 'r50_'`)
		result(t, "ingest", pg.table("filled"), "--db", db)
		pg.sql(t, "TRUNCATE filled; INSERT INTO filled TABLE attempts")
		result(t, "ingest", pg.table("filled"), "--db", db)
		wantLoadedRows(t, loadedRows(t, "--db", db), want)
	})
	t.Run("a call that finishes later", func(t *testing.T) {
		db, want := filepath.Join(t.TempDir(), "store.duckdb"), loadedRows(t, pg.table("logs"))
		pg.sql(t, "UPDATE logs SET status = 'processing', output_message = status WHERE id = 'r500.1'")
		result(t, "ingest", pg.table("logs"), "--db", db)
		pg.sql(t, "UPDATE logs SET status = output_message WHERE id = 'r500.1'")
		if added := result(t, "ingest", pg.table("logs"), "--db", db)["added"]; added != 1.0 {
			t.Errorf("added %v rows", added)
		}
		wantLoadedRows(t, loadedRows(t, "--db", db), want)
	})
}

func TestSourcesPostgresFindsAnyTableByItsName(t *testing.T) {
	pg := startPostgres(t)
	const odd = `a "b"; DROP TABLE attempts; --'\ %s é.x`
	pg.sql(t, fmt.Sprintf(`CREATE VIEW few AS SELECT started_at, latency_ms FROM attempts LIMIT 3;
		CREATE SCHEMA "Other"; CREATE TABLE "Other".few AS TABLE few LIMIT 2; CREATE TABLE "Other".only AS TABLE few LIMIT 1;
		CREATE MATERIALIZED VIEW "Kept" AS TABLE few; CREATE TABLE "Twin" AS TABLE few; CREATE TABLE "TWIN" AS TABLE few LIMIT 1;
		CREATE TABLE parted (LIKE few) PARTITION BY RANGE (started_at); CREATE TABLE part PARTITION OF parted DEFAULT; INSERT INTO parted TABLE few;
		CREATE TABLE %s AS SELECT started_at AS %[1]s, latency_ms AS "select" FROM few`, pgx.Identifier{odd}.Sanitize()))
	for name, rows := range map[string]int{
		"few": 3, "public.few": 3, "Other.few": 2, "other.FEW": 2, `"Other"."few"`: 2, "only": 1, "kept": 3, "Twin": 3, "TWIN": 1, "parted": 3,
	} {
		if got := len(loadedRows(t, pg.table(name))); got != rows {
			t.Errorf("%s has %d rows, want %d", name, got, rows)
		}
	}
	mapping := testkit.Save(t, t.TempDir(), "map.yaml", fmt.Sprintf("version: 1\ncolumns: {started_at: %q, latency_ms: select}", odd))
	got := result(t, "ingest", pg.table(odd), "--map", mapping, "--since", pgDay, "--db", filepath.Join(t.TempDir(), "store.duckdb"))
	if got["added"] != 3.0 {
		t.Errorf("the odd table gave %v", got)
	}
}

func TestSourcesPostgresTakesTheUsualCredentials(t *testing.T) {
	pg := startPostgres(t)
	const password = "p@ss/w#rd %?"
	pg.sql(t, servers.SpendLogsSQL+`CREATE ROLE reader LOGIN PASSWORD '`+password+`'; ALTER ROLE reader SET default_transaction_read_only = on;
		GRANT SELECT (request_id, call_type, spend, prompt_tokens, completion_tokens, "startTime", "endTime", "completionStartTime", model, model_id,
			model_group, custom_llm_provider, api_base, status, cache_hit, team_id, organization_id, end_user, session_id, metadata)
		ON "LiteLLM_SpendLogs" TO reader`)
	want := loadedRows(t, pg.table(""))
	wantLoadedRows(t, loadedRows(t, pg.as(url.UserPassword("reader", password).String(), "")), want)
	t.Setenv("PGPASSWORD", password)
	wantLoadedRows(t, loadedRows(t, strings.Replace(pg.as("reader", ""), "postgres:", "postgresql:", 1)), want)
	t.Setenv("PGPASSWORD", "")
	t.Setenv("PGPASSFILE", testkit.Save(t, t.TempDir(), "pgpass", "*:*:*:reader:"+password+"\n"))
	wantLoadedRows(t, loadedRows(t, pg.as("reader", "")), want)
}
