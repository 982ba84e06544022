//go:build sources

package sourcetest

import (
	"encoding/csv"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/ingest/remote/postgres"
	"github.com/hindcast/hindcast/internal/testkit"
)

func (s pgServer) open(t *testing.T, name string) remote.Table {
	t.Helper()
	table, err := postgres.Open(t.Context(), testkit.Must(remote.Parse(s.table(name))), nil)
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, table.Close()) })
	return table
}

// copied returns the cells of a query, row after row.
func copied(t *testing.T, table remote.Table, q remote.Query) []string {
	t.Helper()
	var out strings.Builder
	testkit.Check(t, table.Copy(t.Context(), q, &out))
	// A row of one NULL is an empty line, which the reader would skip.
	text := strings.ReplaceAll(strings.ReplaceAll(out.String(), "\n\n", "\n\"\"\n"), "\n\n", "\n\"\"\n")
	return slices.Concat(testkit.Must(csv.NewReader(strings.NewReader(text)).ReadAll())[1:]...)
}

func TestSourcesPostgresCutsJSON(t *testing.T) {
	pg := startPostgres(t)
	pick := remote.Pick{Column: "doc", Keys: [][]string{{"a"}, {"b", "c"}, {"l", "1", "x"}, {`it's \ "k"`}}, Present: []string{"p"}, Like: `gen\.(x|y)`}
	valid := [][2]string{
		{`{"a": {"all": [1]}, "b": {"c": null, "d": 1}, "z": 1}`, `{"a":{"all": [1]},"b":{"c":null}}`},
		{`{"b": "text", "p": "text", "l": ["text", {"x": 1, "y": 2}, 3]}`, `{"b":null,"l":[null,{"x":1}],"p":null}`},
		{`{"b": ["text"], "l": ["text"]}`, `{"b":[],"l":[]}`},
		{` {"it's \\ \"k\"": "é\n", "l": {"1": {"x": 2}}}`, `{"it's \\ \"k\"":"é\n","l":{"1":{"x":2}}}`},
		{`{"gen.x": 1, "gen.xx": 2, "agen.y": 3}`, `{"gen.x":1}`},
		{`{}`, `{}`},
	}
	notJSONB := [][2]string{{`{"a": "x\u0000y"}`, `{"a":"x y"}`}, {`{"a": "\ud83d"}`, ""}, {`{"a": 1e999999}`, ""}}
	notJSON := [][2]string{{`{"a": 1, "b": "cut sho`, ""}, {`{'a': 1}`, ""}, {"", ""}, {"a sentence", ""}, {`[1,]`, ""}}
	for kind, cases := range map[string][][2]string{"jsonb": valid, "json": slices.Concat(valid, notJSONB), "text": slices.Concat(notJSON, valid, notJSONB)} {
		pg.sql(t, fmt.Sprintf("CREATE TABLE of_%s (doc %[1]s)", kind))
		var want []string
		for _, c := range cases {
			pg.sql(t, fmt.Sprintf("INSERT INTO of_%s VALUES ($doc$%s$doc$)", kind, c[0]))
			want = append(want, c[1])
		}
		if got := copied(t, pg.open(t, "of_"+kind), remote.Query{Picks: []remote.Pick{pick}}); !slices.Equal(got, want) {
			t.Errorf("%s:\ngot  %q\nwant %q", kind, got, want)
		}
	}
}

func TestSourcesPostgresPassesOverBrokenJSONFarIntoATable(t *testing.T) {
	pg := startPostgres(t)
	pg.sql(t, `CREATE TABLE docs AS SELECT CASE n WHEN 25000 THEN '{"a": ' ELSE '{"a": 1}' END AS doc FROM generate_series(1, 25001) AS n`)
	got := copied(t, pg.open(t, "docs"), remote.Query{Picks: []remote.Pick{{Column: "doc", Keys: [][]string{{"a"}}}}})
	if len(got) != 25001 || slices.Index(got, "") != 24999 {
		t.Errorf("%d cells, of which number %d is empty", len(got), slices.Index(got, ""))
	}
}

func TestSourcesPostgresPrintsEachType(t *testing.T) {
	pg := startPostgres(t)
	pg.sql(t, `CREATE EXTENSION hstore; CREATE DOMAIN moment AS timestamptz; CREATE TYPE pair AS (a integer, b text)`)
	for i, c := range []struct {
		value, want string
		kind        remote.Kind
	}{
		{"'2026-03-02 05:00:00.000001+02'::moment", "2026-03-02 03:00:00.000001Z", remote.Time},
		{"'2026-03-02 05:00'::timestamp", "2026-03-02 05:00:00", remote.Time},
		{"0.1::float8 + 0.2::float8", "0.30000000000000004", remote.Number},
		{"1234.5::money", "1234.50", remote.Text},
		{"interval '1200 ms'", "PT1.2S", remote.Text},
		{"false", "false", remote.Text},
		{"ARRAY['a', 'b,c']", `["a","b,c"]`, remote.Nested},
		{"ROW(1, 'x')::pair", `{"a":1,"b":"x"}`, remote.Nested},
		{"'k=>v'::hstore", `{"k": "v"}`, remote.Nested},
	} {
		name := fmt.Sprint("type ", i)
		pg.sql(t, fmt.Sprintf("CREATE TABLE %s AS SELECT %s AS v", pgx.Identifier{name}.Sanitize(), c.value))
		table := pg.open(t, name)
		if got := copied(t, table, remote.Query{Picks: []remote.Pick{{Column: "v"}}}); got[0] != c.want || table.Columns()[0].Kind != c.kind {
			t.Errorf("%s is %q, of kind %d", c.value, got, table.Columns()[0].Kind)
		}
	}
}

func TestSourcesPostgresCountsAndCopiesTheSameHours(t *testing.T) {
	pg := startPostgres(t)
	three := time.Date(2026, 3, 2, 3, 0, 0, 0, time.UTC)
	// Each has a start just before three o'clock, two in the next hour, and two that are none.
	for kind, starts := range map[string]string{
		"timestamptz": "'2026-03-02 02:59:59.999999Z', '2026-03-02 03:00Z', '2026-03-02 09:44+05:45', 'infinity', NULL",
		"timestamp":   "'2026-03-02 02:59:59.999999', '2026-03-02 03:00', '2026-03-02 03:59', '0001-01-01', NULL",
		"integer":     "1772420399, 1772420400, 1772423999, -1, NULL",
		"bigint":      "1772420399999999999, 1772420400000, 1772423999999999, 0, NULL",
		"numeric":     "1772420399.999999999, 1772420400, 1772423999999.9, 'NaN', NULL",
		"float8":      "1772420399.999999, 1772420400000, 1772423999.5, 1e300, NULL",
	} {
		pg.sql(t, fmt.Sprintf(`CREATE TABLE of_%s AS SELECT unnest(ARRAY[%s]::%[1]s[]) AS at, generate_series(1, 5) AS n`, kind, starts))
		table := pg.open(t, "of_"+kind)
		pg.sql(t, fmt.Sprintf("INSERT INTO of_%s TABLE of_%[1]s", kind)) // after the snapshot
		q := remote.Query{Picks: []remote.Pick{{Column: "n"}}, Start: "at"}
		window, none := q, q
		window.From, window.To, none.Undated = three, three.Add(time.Hour), true
		got := fmt.Sprint(slices.Sorted(slices.Values(copied(t, table, window))))
		got += fmt.Sprint(slices.Sorted(slices.Values(copied(t, table, none))))
		for _, h := range testkit.Must(table.Hours(t.Context(), q)) {
			got += fmt.Sprint(" ", h.At.Format("2006T15"), ":", h.Rows)
		}
		if want := "[2 3][4 5] 0001T00:2 2026T02:1 2026T03:2"; got != want {
			t.Errorf("%s: got %s, want %s", kind, got, want)
		}
	}
}

func TestSourcesPostgresReadsAWindowByItsIndex(t *testing.T) {
	pg := startPostgres(t)
	// The server then sends the plan of each query to its client.
	pg.sql(t, `ALTER DATABASE postgres SET session_preload_libraries = auto_explain; ALTER DATABASE postgres SET auto_explain.log_min_duration = 0;
		ALTER DATABASE postgres SET auto_explain.log_level = notice`)
	for i, start := range []string{"at", "at AT TIME ZONE 'UTC'", "date_part('epoch', at)", "date_part('epoch', at)::integer", "date_part('epoch', at)::bigint * 1000"} {
		name := fmt.Sprint("minutes", i)
		pg.sql(t, fmt.Sprintf(`CREATE TABLE %s AS SELECT %s AS started_at, 100 AS latency_ms
			FROM generate_series(timestamptz '2026-02-01Z', '2026-04-01Z', '1 minute') AS at; CREATE INDEX ON %[1]s (started_at); ANALYZE %[1]s`, name, start))
		for _, command := range [][]string{{"analyze"}, {"ingest", "--db", filepath.Join(t.TempDir(), "store.duckdb")}} {
			pg.relay.Reset()
			result(t, append(command, pg.table(name), "--since", "2026-03-31")...)
			if plans := string(pg.relay.Sent()); !strings.Contains(plans, name+"_started_at_idx") || strings.Contains(plans, "Seq Scan on "+name) {
				t.Errorf("%s by %s scans the whole table", command[0], start)
			}
		}
	}
}
