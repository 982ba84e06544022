package ingest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/hindcast/hindcast/internal/testkit"
)

const cleanCSV = `operation_id,started_at,latency_ms,route,status_code,input_tokens,cost_usd
a,2026-03-24T15:04:05.250Z,1250.5,main,503,,
a,2026-03-24T15:04:07Z,300,backup,200,1200,0.0025
b,2026-03-24T15:05:00Z,80.25,main,200,7,0
`

const (
	cleanQuery = "SELECT operation_id, started_at, latency_ms, route, outcome, input_tokens, cost_usd FROM log ORDER BY started_at"
	cleanRows  = `
		a 2026-03-24 15:04:05.25 1250.5 main   overload -    -
		a 2026-03-24 15:04:07    300.0  backup accepted 1200 0.0025
		b 2026-03-24 15:05:00    80.25  main   accepted 7    0.0`
)

var cleanObjects = []string{
	`{"operation_id": "a", "started_at": 1774364645.25, "latency_ms": 1250.5, "route": "main", "status_code": 503}`,
	`{"operation_id": "a", "started_at": 1774364647000, "latency_ms": "300", "route": "backup", "status_code": 200, "input_tokens": 1200.0, "cost_usd": 0.0025}`,
	`{"operation_id": "b", "started_at": "1774364700000000000", "latency_ms": 80.25, "route": "main", "status_code": 200, "input_tokens": 7, "cost_usd": 0}`,
}

func gzipped(t testing.TB, text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write([]byte(text))
	testkit.Check(t, err)
	testkit.Check(t, w.Close())
	return b.String()
}

func TestFilesAsPeopleSaveThemGiveTheSameRows(t *testing.T) {
	t.Parallel()
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(edit(",", "\t"))
	testkit.Check(t, err)
	packer, err := zstd.NewWriter(nil)
	testkit.Check(t, err)
	lines := strings.Join(cleanObjects, "\n")
	for name, content := range map[string]string{
		"gzip under any name":   gzipped(t, cleanCSV),
		"zstd":                  string(packer.EncodeAll([]byte(lines), nil)),
		"BOM and CRLF":          "\ufeff" + edit("\n", "\r\n"),
		"UTF-16 with tabs":      utf16,
		"decimal commas":        edit(",", ";", "1250.5", "1\u00a0250,5", "80.25", "80,25", "0.0025", "0,0025", "1200", "1.200"),
		"title and empty rows":  "Attempts, March\n\n" + edit("\nb,", "\n\n,,,,,,\nb,"),
		"header case, padding":  edit("operation_id", "Operation ID", "latency_ms", "latencyMs", ",main", ", main "),
		"spreadsheet numbers":   edit("1250.5", `"1,250.5"`, "1200", `"1,200"`, "0.0025", "$0.0025", "503,,", "503,N/A,NaN"),
		"month first, with PM":  edit("2026-03-24T15", "3/24/2026 3", "Z", " PM"),
		"day first, with zones": edit("2026-03-24T15", "24.03.2026 17", "Z", " +02:00"),
		"JSON Lines":            lines,
		"JSON array":            "[\n" + strings.Join(cleanObjects, ",\n") + "\n]",
		"indented objects":      strings.ReplaceAll(strings.ReplaceAll(lines, "{", "{\n "), "}", "\n}"),
		"an API's page":         "{\"data\": [\n" + strings.Join(cleanObjects, ",\n") + "\n], \"next\": null}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, summary := loaded(t, Options{}, saveTemp(t, "log [1].txt", content))
			wantRows(t, s, cleanQuery, cleanRows)
			if len(summary.Warnings) > 0 {
				t.Errorf("warnings: %q", summary.Warnings)
			}
		})
	}
}

func TestFilesThatWouldBeMisreadAreRefused(t *testing.T) {
	t.Parallel()
	const head = "started_at,latency_ms,status_code\n"
	const semicolons = "started_at;latency_ms;status_code\n2026-03-04 10:00:00;"
	const row = "2026-03-04 10:00:00,5,200\n"
	s := tempStore(t)
	for _, c := range [][2]string{
		{head + "03/04/2026 10:00,5,200\n", `"03/04/2026 10:00" may have the day or the month first; say which with --date-order`},
		{head + "13/04/2026 10:00,5,200\n04/13/2026 10:00,5,200\n", "has the day first but"},
		{head + "1.79E+12,5,200\n", `log:2: started_at "1.79E+12" is not a time`},
		{head + "2026-03-04,5,200\n", `"2026-03-04" is not a time`},
		{head + "2026-03-04 10:00:00 CST,5,200\n", `CST" is not a time`},
		{head + row + "2026-03-04 10:00:00,slow,200\n2026-03-04 10:00:00,-1,200\n", `log:3: latency_ms "slow" is not a number`},
		{head + row + "never,slow,none\nTotal,5,\n", "2 of 3 rows are bad"},
		{head + row + `2026-03-04 10:00:00,5,"200` + "\n" + row + row, "log:3: a quote is not closed"},
		{semicolons + "1,234;200\n", `the comma in "1,234" may be`},
		{semicolons + "1.234;200\n", `the point in "1.234" may be`},
		{"started_at,latency_ms,status\n" + row, "status_code: status"},
		{"started_at,latency_ms,success\n2026-03-04 10:00:00,5,false\n", "outcome: success"},
		{"when,duration_s,model\n2026-03-04 10:00:00,5,m\n", "started_at: when\n  latency_ms: duration_s"},
		{"[" + cleanObjects[0] + `, {"operation_id": "hunter2`, "not valid or is cut short"},
		{gzipped(t, cleanCSV)[:60], "cut short"},
		{"PAR1 and no more", "Parquet file is cut short"},
		{"ARROW1\x00\x00 and no more", "log: "},
		{"PK\x03\x04", "save it as CSV"},
		{"just a sentence\n", "no header row"},
	} {
		_, err := s.Load(t.Context(), []string{saveTemp(t, "log", c[0])}, Options{})
		wantError(t, err, c[1])
	}
	wantRows(t, s, "SELECT count(*) FROM log", "0")
}

func TestOneDateSettlesTheOrderOfTheOthers(t *testing.T) {
	t.Parallel()
	const log = "started_at,latency_ms,status_code\n03/04/2026 10:00,5,200\n"
	s, _ := loaded(t, Options{}, saveTemp(t, "a.csv", log+"03/14/2026 10:00,5,200\n"))
	mustLoad(t, s, Options{DateOrder: DayFirst}, saveTemp(t, "b.csv", log))
	wantRows(t, s, "SELECT started_at::DATE FROM log ORDER BY 1", "2026-03-04\n2026-03-14\n2026-04-03")
}

func TestBadRowsAreSetAsideWithTheirLines(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Save(t, dir, "a.csv", "Title\n"+cleanCSV+"\n\"two\nlines\",2026-03-24T15:06:00Z,5,main,200,,\nc,then,slow,main,200,,\nd,2026-03-2")
	testkit.Save(t, dir, "b.jsonl", "[info] starting\n"+strings.ReplaceAll(strings.Join(cleanObjects, "\n\n"), `n_id": "`, `n_id": "j`)+"\n"+`{"started_at": 1774364645}`)
	s, summary := loaded(t, Options{}, dir)
	wantRows(t, s, "SELECT parse_filename(file), line, cause FROM rejects ORDER BY ALL", `
		a.csv   9  started_at "then" is not a time such as 2026-03-04T15:04:05Z, or Unix seconds, ms, µs or ns
		a.csv   10 it has fewer columns than the header, or is cut short
		b.jsonl 7  latency_ms is missing, and nothing else in the row shows a call`)
	if summary.Added != 7 || summary.Rejected != 3 {
		t.Errorf("added %d and set aside %d, want 7 and 3", summary.Added, summary.Rejected)
	}
}

func TestOutcomesAreDerived(t *testing.T) {
	t.Parallel()
	s, summary := loaded(t, Options{}, saveTemp(t, "log.csv", `operation_id,started_at,latency_ms,outcome,status_code,error_type,finish_reason,validation,cache_hit,upstream_attempts
a,1774364645,1,Rate Limited,,,,,,
b,1774364645,1,,429,insufficient_quota,,,,
c,1774364645,1,,200,None,content_filter,,,
d,1774364645,1,,200,,length,passed,,
e,1774364645,1,accepted,200,,,failed,,
f,1774364645,1,,,APITimeoutError,,,,
g,1774364645,1,,504,,,,,
h,1774364645,1,,,,,,true,
i,1774364645,1,,,,,,,
j,1774364645,1,error,503,,,,,3
k,1774364645,1,skipped,,,,,,
`))
	wantRows(t, s, "SELECT operation_id, event, outcome, cut, truncated, covers, timing FROM log ORDER BY 1", `
		a attempt   rate_limit false false attempt exact
		b attempt   auth       false false attempt exact
		c attempt   refusal    false false attempt exact
		d attempt   accepted   false true  attempt exact
		e attempt   validation false false attempt exact
		f attempt   timeout    true  false attempt exact
		g attempt   timeout    false false attempt exact
		h cache_hit accepted   false false attempt exact
		i attempt   ambiguous  false false attempt exact
		j attempt   overload   false false hop     folded
		k rejection skipped    false false attempt exact`)
	wantWarning(t, summary, "no class fits 1 of 11 rows")
}

func TestBlankIDsDoNotJoinRequests(t *testing.T) {
	t.Parallel()
	s, summary := loaded(t, Options{}, saveTemp(t, "log.csv", "operation_id,started_at,latency_ms\nnan,1774364645,1\nnan,1774364646,1\n"))
	wantRows(t, s, "SELECT count(DISTINCT request_key) FROM log", "2")
	wantWarning(t, summary, "every call counts as answered")
}

func TestAKeyThatFirstAppearsLateIsRead(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	for i := range keySampleRows + 1 {
		fmt.Fprintf(&log, `{"started_at":%d,"latency_ms":1,"status_code":200}`+"\n", 1774364645+i)
	}
	log.WriteString(`{"started_at":1774364645,"latency_ms":2,"status_code":200,"validation":"failed"}` + "\n{\"star")
	s, summary := loaded(t, Options{Stdin: strings.NewReader(log.String())}, "-")
	wantWarning(t, summary, "set aside stdin:20003: ")
	wantRows(t, s, "SELECT outcome, count(*) FROM log GROUP BY 1 ORDER BY 1", "accepted 20001\nvalidation 1")
}

func TestFoldersAndGlobs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Save(t, dir, "day/1/a.json", cleanObjects[0])
	testkit.Save(t, dir, "day/b.json", cleanObjects[1])
	testkit.Save(t, dir, "c.json", cleanObjects[2])
	testkit.Save(t, dir, "_temporary/d.csv", "started_at,latency_ms\n1774364645,1\n")
	testkit.Save(t, dir, "notes.csv", "name,note\nx,y\n")
	s, summary := loaded(t, Options{}, dir)
	wantRows(t, s, cleanQuery, cleanRows)
	wantWarning(t, summary, "notes.csv: not a log in a known format")
	s, _ = loaded(t, Options{}, filepath.Join(dir, "**", "*.json"))
	wantRows(t, s, cleanQuery, cleanRows)
	_, err := s.Load(t.Context(), []string{filepath.Join(dir, "*.parquet")}, Options{})
	wantError(t, err, "no such file")
}

func TestExportsLoadAgainUnchanged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	input := testkit.Save(t, dir, "log.csv", cleanCSV)
	s, _ := loaded(t, Options{}, input, sampleLog(t, "litellm"))
	const query = "SELECT * EXCLUDE (source_id, trace_id, call_id) FROM log ORDER BY ALL"
	for _, ending := range []string{".parquet", ".arrow", ".csv", ".jsonl"} {
		path := filepath.Join(dir, "out"+ending)
		_, err := s.Export(t.Context(), path)
		testkit.Check(t, err)
		again, _ := loaded(t, Options{}, path)
		wantRows(t, again, query, rows(t, s, query))
	}
	if summary := mustLoad(t, s, Options{}, filepath.Join(dir, "out.parquet")); summary.Added > 0 {
		t.Errorf("an export added %d rows to the store that it came from", summary.Added)
	}
	_, err := s.Export(t.Context(), input)
	wantError(t, err, "log.csv")
	if data, _ := os.ReadFile(input); string(data) != cleanCSV {
		t.Error("the export replaced its input")
	}
}

func TestNamesThatLookLikeFormulasReadBackFromCSV(t *testing.T) {
	t.Parallel()
	const names = `unnest(['@backup', '-1', '=a', '''@quoted', '''''+twice', '''tis', 'it''s', 'null'])`
	s, path := tempStore(t), filepath.Join(t.TempDir(), "log.csv")
	_, err := s.db.Exec(fmt.Sprintf("COPY (SELECT 1774364645 AS started_at, 5 AS latency_ms, %s AS route, route AS label_team FROM %s t(name)) TO %s",
		escapeFormula("name"), names, Quote(path)))
	testkit.Check(t, err)
	mustLoad(t, s, Options{}, path)
	wantRows(t, s, "SELECT route, label_team FROM log ORDER BY 1", rows(t, s, "SELECT name, name AS again FROM "+names+" t(name) ORDER BY 1"))
}

func TestPartitionsOutsideTheFiltersAreNotOpened(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, err := tempStore(t).db.Exec(`COPY (
		SELECT TIMESTAMPTZ '2026-03-01 00:00:00Z' + INTERVAL (h) HOUR AS started_at, started_at::DATE AS date, 5 AS latency_ms, 200 AS status_code, workload
		FROM range(240) hours(h), unnest(['chat', 'search']) w(workload)) TO ` + Quote(dir) + " (FORMAT parquet, PARTITION_BY (date, workload))")
	testkit.Check(t, err)
	testkit.Save(t, dir, "date=2026-03-01/workload=chat/broken.parquet", "PAR1")
	testkit.Save(t, dir, "date=2026-03-05/workload=search/broken.parquet", "PAR1")
	since := time.Date(2026, 3, 5, 10, 0, 0, 0, time.UTC)
	s, summary := loaded(t, Options{Since: since, Until: since.Add(3 * time.Hour), Workloads: []string{"chat"}}, dir)
	wantRows(t, s, "SELECT workload, min(started_at), count(*) FROM log GROUP BY 1", "chat 2026-03-05 10:00:00 4")
	if len(summary.Warnings) > 0 {
		t.Errorf("warnings: %q", summary.Warnings)
	}
}
