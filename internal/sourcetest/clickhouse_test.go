//go:build sources

package sourcetest

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
)

// cluster is a ClickHouse behind a relay.
type cluster struct {
	*servers.ClickHouse
	relay *servers.Relay
	// old is set for Debian's 18.16, which has no DateTime64, Map or functions for JSON.
	old bool
}

func startCluster(t *testing.T, old bool) cluster {
	t.Helper()
	start := servers.StartChDB
	if old {
		start = func() (*servers.ClickHouse, error) { return servers.StartClickHouse(2) }
	}
	c := testkit.Must(start())
	t.Cleanup(func() { testkit.Check(t, c.Stop()) })
	return cluster{c, relayTo(t, c.Address()), old}
}

// onBothEngines runs a test on two shards of the old server, and on the current engine.
func onBothEngines(t *testing.T, test func(*testing.T, cluster)) {
	t.Helper()
	t.Run("two shards of 18.16", func(t *testing.T) { test(t, startCluster(t, true)) })
	t.Run("current", func(t *testing.T) { test(t, startCluster(t, false)) })
}

func (c cluster) url(table string) string { return servers.ClickHouseURL(c.relay.Address, table) }

type jsonRow = map[string]any

// create makes a table, and returns a function that deals rows out among its shards.
func (c cluster) create(t *testing.T, name, columns, engine string) func(...jsonRow) {
	t.Helper()
	local := testkit.Must(c.Create(name, columns, engine))
	return func(rows ...jsonRow) {
		t.Helper()
		lines := make([]string, len(c.Shards))
		for shard := range lines {
			var text bytes.Buffer
			for i := shard; i < len(rows); i += len(lines) {
				testkit.Check(t, json.NewEncoder(&text).Encode(rows[i]))
			}
			if text.Len() > 0 {
				testkit.Must(c.Exec(shard, "INSERT INTO "+local+" FORMAT JSONEachRow\n"+text.String()))
			}
		}
	}
}

func (c cluster) wantNoneSent(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if bytes.Contains(c.relay.Sent(), []byte(text)) {
			t.Errorf("the server sent %q", text)
		}
	}
}

// chPrompt is what a table holds where a prompt or an output would be.
const chPrompt = "Dear SECRET doctor"

// worldRows saves a synthetic log, and returns its folder and its rows, each with a prompt.
func worldRows(t *testing.T, kind string, requests int) (dir string, rows []jsonRow) {
	t.Helper()
	dir = t.TempDir()
	testkit.Check(t, testkit.Must(world.New(kind, world.Options{Seed: 3, Requests: requests, Span: 24 * time.Hour})).Save(dir))
	cells := testkit.Must(csv.NewReader(bytes.NewReader(testkit.Must(os.ReadFile(filepath.Join(dir, world.LogFile))))).ReadAll())
	for _, line := range cells[1:] {
		row := jsonRow{"prompt": chPrompt, "result": strings.Repeat(chPrompt, 3)}
		for i, cell := range line {
			if name := cells[0][i]; cell != "" && strings.Contains(worldColumns, name+" Nullable(") {
				row[name] = json.Number(cell)
			} else if cell != "" {
				row[name] = cell
			}
		}
		rows = append(rows, row)
	}
	return dir, rows
}

const worldColumns = `event String, operation_id String, attempt Nullable(UInt8), workload String, latency_ms Nullable(Float64), route String,
	provider String, model String, kind String, outcome String, status_code Nullable(UInt16), retry_after_ms Nullable(Float64),
	input_tokens Nullable(UInt32), output_tokens Nullable(UInt32), cost_usd Nullable(Float64), ttft_ms Nullable(Float64), prompt String, result String`

// withStarts returns the rows with each start written in another way.
func withStarts(rows []jsonRow, write func(time.Time) any) (rewritten []jsonRow) {
	for _, row := range rows {
		copied := jsonRow{}
		for name, value := range row {
			copied[name] = value
		}
		copied["started_at"] = write(testkit.Must(time.Parse(time.RFC3339, row["started_at"].(string))))
		rewritten = append(rewritten, copied)
	}
	return rewritten
}

func TestSourcesClickHouseGivesTheFiguresOfAFile(t *testing.T) {
	dir, rows := worldRows(t, "outages", 3000)
	file, policy := filepath.Join(dir, world.LogFile), []string{"--policy", filepath.Join(dir, world.PolicyFile)}
	window := []string{"--since", rows[len(rows)/2]["started_at"].(string), "--until", rows[len(rows)*3/4]["started_at"].(string)}
	whole, part := result(t, append([]string{"analyze", file}, policy...)...), result(t, slices.Concat([]string{"analyze", file}, policy, window)...)
	replayed := result(t, append([]string{"simulate", file}, policy...)...)
	onBothEngines(t, func(t *testing.T, c cluster) {
		starts := map[string]func(time.Time) any{
			"String":            func(at time.Time) any { return at.Format(time.RFC3339Nano) },
			"Nullable(Int64)":   func(at time.Time) any { return at.UnixMilli() },
			"Decimal(18, 3)":    func(at time.Time) any { return json.Number(fmt.Sprintf("%d.%03d", at.Unix(), at.UnixMilli()%1000)) },
			"DateTime64(3)":     func(at time.Time) any { return at.Format(time.RFC3339Nano) },
			"FixedString(32)":   func(at time.Time) any { return at.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano) },
			"UInt64 DEFAULT 0 ": func(at time.Time) any { return at.UnixMicro() },
		}
		for sqlType, write := range starts {
			if c.old && strings.HasPrefix(sqlType, "DateTime64") {
				continue
			}
			t.Run(sqlType, func(t *testing.T) {
				name := "a `log`; of '" + sqlType
				c.create(t, name, "started_at "+sqlType+", "+worldColumns, "MergeTree ORDER BY tuple()")(withStarts(rows, write)...)
				c.relay.Reset()
				sameFigures(t, result(t, append([]string{"analyze", c.url(name)}, policy...)...), whole)
				c.wantNoneSent(t, chPrompt)
				all := len(c.relay.Sent())
				c.relay.Reset()
				sameFigures(t, result(t, slices.Concat([]string{"analyze", c.url(name)}, policy, window)...), part)
				// Text with an offset cannot be compared on the server.
				if sent := len(c.relay.Sent()); sent > all/2 != strings.HasPrefix(sqlType, "FixedString") {
					t.Errorf("a quarter of the log took %d bytes, and all of it %d", sent, all)
				}
				if sqlType == "String" {
					sameFigures(t, result(t, append([]string{"simulate", c.url(name)}, policy...)...), replayed)
				}
			})
		}
	})
}

func TestSourcesClickHouseReadsAMappedTable(t *testing.T) {
	dir := t.TempDir()
	mapping := testkit.Save(t, dir, "map.yaml", `
columns: {operation_id: "the id", started_at: at, latency_ms: took, outcome: how, output_tokens: reply.usage.out}
expressions: {route: lower(target)}
values: {outcome: {busy: overload, fine: accepted}}
where: env <> 'prompt'`)
	reply := `{"text": "` + chPrompt + `", "usage": {"out": 7}}`
	var rows []jsonRow
	var lines string
	for i := range 40 {
		row := jsonRow{
			"the id": fmt.Sprint(i / 2), "at": 1772409600 + i, "took": 100 + i, "how": []string{"busy", "fine"}[i%2], "reply": reply,
			"target": "MAIN", "env": []string{"prod", "prompt"}[i/30], "prompt": chPrompt,
		}
		rows, lines = append(rows, row), lines+string(testkit.Must(json.Marshal(row)))+"\n"
	}
	want := result(t, "analyze", testkit.Save(t, dir, "log.jsonl", lines), "--map", mapping)
	onBothEngines(t, func(t *testing.T, c cluster) {
		c.create(t, "calls", "`the id` String, at DateTime, took UInt32, how Enum8('busy' = 1, 'fine' = 2), reply String, target String, env String, prompt String",
			"MergeTree ORDER BY at")(rows...)
		sameFigures(t, result(t, "analyze", c.url("CALLS"), "--map", mapping), want)
		if !c.old {
			c.wantNoneSent(t, chPrompt)
		}
		if out := run(t.Context(), "analyze", c.url("calls")); out.code != 2 || !strings.Contains(out.stderr, "started_at: at") {
			t.Errorf("without the mapping, exit %d and no starter: %s", out.code, out.stderr)
		}
	})
}

func TestSourcesClickHouseIngestReadsWhatIsNew(t *testing.T) {
	dir, rows := worldRows(t, "outages", 3000)
	want := result(t, "analyze", filepath.Join(dir, world.LogFile))
	onBothEngines(t, func(t *testing.T, c cluster) {
		insert, db := c.create(t, "calls", "started_at String, "+worldColumns, "MergeTree ORDER BY started_at"), filepath.Join(t.TempDir(), "store.duckdb")
		ingest := func(added int) (sent int) {
			t.Helper()
			c.relay.Reset()
			if got := result(t, "ingest", c.url("calls"), "--db", db)["added"]; got != float64(added) {
				t.Errorf("added %v rows, want %d", got, added)
			}
			return len(c.relay.Sent())
		}
		ingest(0)
		late, half := 10, len(rows)/2
		insert(rows[late:half]...)
		first := ingest(half - late)
		insert(rows[half:]...)
		ingest(len(rows) - half)
		if again := ingest(0); again > first/10 {
			t.Errorf("a repeat took %d bytes, and half of the log %d", again, first)
		}
		insert(rows[:late]...)
		if sent := ingest(late); sent > first/2 {
			t.Errorf("%d late rows took %d bytes, and half of the log %d", late, sent, first)
		}
		sameFigures(t, result(t, "analyze", "--db", db), want)
		if bytes.Contains(testkit.Must(os.ReadFile(db)), []byte(servers.ClickHousePassword)) {
			t.Error("the store holds the password")
		}
	})
}

func TestSourcesClickHouseFaults(t *testing.T) {
	c := startCluster(t, true)
	dir, rows := worldRows(t, "outages", 3000)
	c.create(t, "calls", "started_at String, "+worldColumns, "MergeTree ORDER BY started_at")(rows...)
	testkit.Must(c.Exec(0, "CREATE TABLE counted ENGINE = Log AS SELECT number FROM numbers(500000)"))
	testkit.Must(c.Exec(0, `CREATE VIEW failing AS SELECT toDateTime(1772409600 + intDiv(number, 100)) AS started_at, 'accepted' AS outcome,
		toUInt32(if(number < 400000, '5', '`+chPrompt+`')) AS latency_ms FROM counted`))
	db := filepath.Join(dir, "store.duckdb")
	result(t, "ingest", testkit.Save(t, dir, "first.csv", "started_at,latency_ms,outcome\n2026-01-01T00:00:00Z,5,accepted\n"), "--db", db)
	before := result(t, "analyze", "--db", db)
	good, nowhere := c.url("calls"), testkit.Must(servers.FreeAddress())
	for _, fault := range []struct {
		name, url, want string
		arrange         func()
	}{
		{name: "wrong password", url: strings.Replace(good, "@", "x@", 1), want: `refused the user "reader" or its password`},
		{name: "no table", url: c.url("cals"), want: `there is no table "cals" that "reader" may read; the database has calls,`},
		{name: "no table named", url: strings.TrimSuffix(c.url(""), "?table="), want: "name the table with ?table=NAME"},
		{name: "no database", url: strings.Replace(good, "/default", "/other", 1), want: "doesn't exist (code 81); name the database"},
		{name: "no server", url: servers.ClickHouseURL(nowhere, "calls"), want: "cannot reach the server"},
		{name: "a setting that the user may not change", url: good + "&max_threads=1", want: "are sent as settings"},
		{name: "a profile that cuts answers short", url: strings.Replace(good, "reader", "capped", 1), want: "give its profile result_overflow_mode=throw"},
		{name: "an error halfway", url: c.url("failing"), want: "the answer broke off: the server says: Cannot parse string"},
		{name: "a server that goes away", url: good, want: "went away", arrange: func() { c.relay.CutAfter(100_000) }},
		{name: "a server that stalls", url: good + "&stall_timeout=2s", want: "sent nothing for 2s", arrange: func() { c.relay.StallAfter(100_000) }},
		{name: "a shard that is down", url: good, want: "the server says", arrange: func() { _ = c.Shards[1].End(os.Kill) }},
		{name: "one that the server would pass over", url: "clickhouse://" + c.relay.Address + "/default?table=calls&skip_unavailable_shards=1", want: "the server says"},
	} {
		t.Run(fault.name, func(t *testing.T) {
			if c.relay.Reset(); fault.arrange != nil {
				fault.arrange()
			}
			out := run(t.Context(), "ingest", fault.url, "--db", db)
			if out.code != 2 || !strings.Contains(out.stderr, fault.want) || strings.Contains(out.stderr, servers.ClickHousePassword) || strings.Contains(out.stderr, "SECRET") {
				t.Errorf("exit %d, want 2 and %q with no password or data: %s", out.code, fault.want, out.stderr)
			}
			sameFigures(t, result(t, "analyze", "--db", db), before)
		})
	}
}

func TestSourcesClickHouseKeepsAColumnsOwnZoneAndItsLatestVersion(t *testing.T) {
	onBothEngines(t, func(t *testing.T, c cluster) {
		add := c.create(t, "zoned", "operation_id String, started_at DateTime('Asia/Kolkata'), latency_ms UInt32, outcome String", "ReplacingMergeTree ORDER BY operation_id")
		for _, outcome := range []string{"overload", "accepted"} {
			add(jsonRow{"operation_id": "a", "started_at": "2026-03-02 05:30:00", "latency_ms": 5, "outcome": outcome})
		}
		got := result(t, "analyze", c.url("zoned"), "--map", testkit.Save(t, t.TempDir(), "map.yaml", "time_zone: Asia/Tokyo"))
		if from, total := got["window"].(map[string]any)["from"], got["total"].(map[string]any); from != "2026-03-02T00:00:00Z" || total["attempts"] != 1.0 {
			t.Errorf("it starts at %v, with %v attempts", from, total["attempts"])
		}
	})
}
