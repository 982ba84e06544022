package ingest

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/hindcast/hindcast/internal/testkit"
)

// The calls of these tests start a minute apart, from firstCall on. Call i has the id ri, and i + 1000 output tokens.
var firstCall = time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)

const csvCallsHeader = "operation_id,started_at,latency_ms,route,status_code,output_tokens\n"

func callTime(i int) time.Time { return firstCall.Add(time.Duration(i) * time.Minute) }

func callLines(pattern string, from, to int) string {
	var b strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&b, pattern+"\n", i, callTime(i).Format(time.RFC3339), 100+i*7919%997, i+1000)
	}
	return b.String()
}

func csvCalls(from, to int) string {
	return csvCallsHeader + callLines("r%d,%s,%d,main,200,%d", from, to)
}

func jsonCalls(from, to int) string {
	return callLines(`{"operation_id":"r%d","started_at":"%s","latency_ms":%d,"route":"main","status_code":200,"output_tokens":%d}`, from, to)
}

// wantCalls checks that the store has n calls, each once and each with its own values.
func wantCalls(t testing.TB, s *Store, n int) {
	t.Helper()
	wantRows(t, s, `SELECT count(*), count(DISTINCT operation_id) FILTER (
		output_tokens = 1000 + TRY_CAST(operation_id[2:] AS INTEGER) AND latency_ms = 100 + (output_tokens - 1000) * 7919 % 997 AND route = 'main') FROM log`,
		fmt.Sprint(n, n))
}

// wantOmissionsIn compares the omissions within a window with want, which are each a file's name and its rows.
func wantOmissionsIn(t testing.TB, s *Store, since, until time.Time, want ...string) {
	t.Helper()
	var got []string
	for _, o := range testkit.Must(s.Omissions(t.Context(), since, until)) {
		got = append(got, fmt.Sprint(filepath.Base(o.File), " ", o.Rows))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the omissions are %q, want %q", got, want)
	}
}

func wantOmissions(t testing.TB, s *Store, want ...string) {
	t.Helper()
	wantOmissionsIn(t, s, time.Time{}, time.Time{}, want...)
}

func zstdPacked(text string) string {
	var b bytes.Buffer
	w := testkit.Must(zstd.NewWriter(&b))
	for block := range slices.Chunk([]byte(text), 2000) {
		testkit.Must(w.Write(block))
		_ = w.Flush()
	}
	_ = w.Close()
	return b.String()
}

func saveFolder(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		testkit.Save(t, dir, name, content)
	}
	return dir
}

const xzStart = "\xfd7zXZ\x00\x00\x04"

func TestRotatedLogsAreRead(t *testing.T) {
	t.Parallel()
	names := []string{
		"attempts.jsonl", "attempts.jsonl.1", "attempts.jsonl.2.gz", "attempts.jsonl-20260301", "attempts.jsonl.2026-03-01", "attempts.jsonl.old",
		"attempts-2026-03-01T10-00-00.000.jsonl.gz", "0.log.20260301-101010.zst", "current", "stream-1-2026-03-01-5d1c", "gateway.host-a", "out.txt", "gone.jsonl.bak",
	}
	files := map[string]string{}
	for i, name := range names {
		switch files[name] = jsonCalls(3*i, 3*i+3); filepath.Ext(name) {
		case ".gz":
			files[name] = gzipped(t, files[name])
		case ".zst":
			files[name] = zstdPacked(files[name])
		}
	}
	files["attempts.jsonl"] = strings.Repeat("\x00", 3*headBytes) + files["attempts.jsonl"] // as copytruncate can leave it
	dir := saveFolder(t, files)
	if os.Symlink(saveFolder(t, map[string]string{"a.csv.1": csvCalls(100, 101)}), filepath.Join(dir, "linked")) != nil {
		t.Skip("no symbolic links here")
	}
	testkit.Check(t, errors.Join(os.Symlink(dir, filepath.Join(dir, "circle")), os.Symlink("current", filepath.Join(dir, "latest.log"))))
	s, summary := loaded(t, Options{}, dir)
	wantCalls(t, s, 3*len(names)+1)
	wantOmissions(t, s)
	if len(summary.Warnings) > 0 || summary.Duplicates > 0 {
		t.Errorf("%d duplicates, and the warnings %q", summary.Duplicates, summary.Warnings)
	}
}

func TestFilesThatAreNoLogsRaiseNoDoubt(t *testing.T) {
	t.Parallel()
	dir := saveFolder(t, map[string]string{
		"attempts.csv":  csvCalls(0, 5),
		"attempts.json": `{"format_version": 1, "command": "analyze", "model": "m", "latency_ms": 5, "status": "ok"}`,
		"policy.yaml":   "version: 1\n", "README": "A row:\n" + jsonCalls(7, 8), "NOTES.txt": jsonCalls(8, 9), "attempts.csv.sha256": "0f3a  attempts.csv\n",
		"tool": "\x7fELF\x00\x00\x00", "report.html.gz": gzipped(t, "<p>")[:12], "hosts": "alpha, beta\ngamma, delta\n",
		"spend.csv":   "day,workload,route,attempts,input_tokens,total_usd\n2026-03-02,chat,main,5,900,0.1\n",
		"evals.csv":   "operation_id,validation\nr1,failed\n",
		"server.log":  "2026-03-01 10:00:00,123 INFO listening on :80, ready\n",
		"access.log":  `{"time": "2026-03-01T10:00:00Z", "path": "/health", "status": 200, "duration": 0.1}`,
		"prices.json": `{"small": {"input_cost_per_token": 1e-6}}`, "list.json": `["a", "b"]`,
	})
	mapping := saveTemp(t, "mapping.yaml", "columns: {latency_ms: latency_ms, started_at: started_at}")
	for _, opts := range []Options{{}, {Map: mapping}} {
		db := filepath.Join(dir, "store")
		s := testkit.Must(Open(t.Context(), db))
		mustLoad(t, s, opts, dir)
		wantCalls(t, s, 5)
		wantOmissions(t, s)
		testkit.Check(t, errors.Join(s.Close(), os.Remove(db)))
	}
}

func TestLogsThatCannotBeReadAreNamed(t *testing.T) {
	t.Parallel()
	var bundle bytes.Buffer
	w := tar.NewWriter(&bundle)
	testkit.Check(t, errors.Join(w.WriteHeader(&tar.Header{Name: "a.csv"}), w.Close()))
	unread := map[string]string{
		"attempts.csv.3.xz": xzStart, "b.jsonl.bz2": "BZh91AY&SY\x00", "c.zip": "PK\x03\x04", "d.tar.gz": gzipped(t, bundle.String()),
		"e.jsonl.gz": "", "f.parquet": "PAR1 and no more", "g.csv.gz": gzipped(t, csvCalls(0, 5))[:15], "h.jsonl": `{"operation_id": "r`,
		"attempts.csv.2": "some other way of writing calls\n", "attempts.csv.bak": csvCalls(0, 5),
		"other.csv": "when,took_ms,duration,model\n2026-03-01 10:00:00,5,5,m\n",
		"text.log":  "time=2026-03-01T10:00:00Z model=m latency=5 status=200\n",
		"xab":       strings.TrimPrefix(csvCalls(5, 9), csvCallsHeader),
	}
	var want []string
	for name := range unread {
		want = append(want, name+" 0")
	}
	slices.Sort(want)
	unread["attempts.csv"] = csvCalls(0, 5)
	dir := saveFolder(t, unread)
	s, summary := loaded(t, Options{}, dir)
	wantCalls(t, s, 5)
	wantWarning(t, summary, "attempts.csv.3.xz: xz archives are not read; unpack it")
	wantOmissions(t, s, want...)
	mustLoad(t, s, Options{}, dir)
	wantOmissions(t, s, want...)
}

func TestAnUnpackedArchiveIsNoLongerMissed(t *testing.T) {
	t.Parallel()
	dir := saveFolder(t, map[string]string{"a.csv": csvCalls(0, 5), "a.csv.1.xz": xzStart, "date=2025-01-01/b.zip": "PK\x03\x04"})
	s, _ := loaded(t, Options{}, dir)
	wantOmissionsIn(t, s, firstCall, time.Time{}, "a.csv.1.xz 0")
	testkit.Check(t, os.Rename(filepath.Join(dir, "a.csv.1.xz"), filepath.Join(dir, "a.csv.2.xz")))
	mustLoad(t, s, Options{}, dir)
	wantOmissions(t, s, "a.csv.2.xz 0", "b.zip 0")
	mustLoad(t, s, Options{}, testkit.Save(t, dir, "a.csv.2", csvCalls(5, 9)), testkit.Save(t, dir, "date=2025-01-01/b/c.csv", csvCalls(9, 10)))
	wantOmissions(t, s)
}

func TestAnArchiveThatEndsEarlyGivesItsWholeRows(t *testing.T) {
	t.Parallel()
	const calls = 400
	list := strings.ReplaceAll(strings.TrimSpace(jsonCalls(0, calls)), "\n", ",\n")
	for name, archive := range map[string]string{
		"CSV in gzip":        gzipped(t, csvCalls(0, calls)),
		"CSV in zstd":        zstdPacked(csvCalls(0, calls)),
		"CSV with a BOM":     gzipped(t, byteOrderMark+csvCalls(0, calls)),
		"JSON Lines in zstd": zstdPacked(jsonCalls(0, calls)),
		"a JSON array":       gzipped(t, "["+list+"]"),
		"indented objects":   gzipped(t, strings.ReplaceAll(jsonCalls(0, calls), "{", "{\n ")),
		"an API's page":      gzipped(t, `{"next": null, "data": [`+strings.ReplaceAll(list, "\n", "")+"]}"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := saveTemp(t, "log.gz", archive[:len(archive)*9/10])
			s, summary := loaded(t, Options{}, path)
			if summary.Added < calls/2 || summary.Added == calls || summary.Rejected > 0 {
				t.Errorf("added %d rows and set aside %d", summary.Added, summary.Rejected)
			}
			wantCalls(t, s, int(summary.Added))
			wantWarning(t, summary, "log.gz: the archive is cut short")
			wantOmissions(t, s, "log.gz 0")
			mustLoad(t, s, Options{}, saveTemp(t, "copied again.gz", archive))
			wantCalls(t, s, calls)
			wantOmissions(t, s)
		})
	}
}

func TestNoCutOfAnArchiveGoesUnnoticed(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "log")
	for _, archive := range []string{gzipped(t, csvCalls(0, 60)), zstdPacked(csvCalls(0, 60))} {
		for size := 4; size < len(archive); size++ {
			testkit.Check(t, os.WriteFile(path, []byte(archive[:size]), 0o600))
			f := file{path: path}
			if err := f.readThrough(t.Context()); err != nil || f.fault != endsEarly {
				t.Fatalf("%d of %d bytes of %s gave %q, %v", size, len(archive), f.compression, f.fault, err)
			}
		}
	}
}

func TestACutArchiveStaysMissedUntilItIsWhole(t *testing.T) {
	t.Parallel()
	archive := gzipped(t, csvCalls(0, 400))
	path := saveTemp(t, "log.csv.gz", archive[:len(archive)/2])
	testkit.Check(t, os.Chtimes(path, time.Time{}, callTime(1000)))
	s, summary := loaded(t, Options{}, path)
	mustLoad(t, s, Options{}, path)
	mustLoad(t, s, Options{}, saveTemp(t, "unpacked.csv", csvCalls(0, int(summary.Added))))
	wantOmissionsIn(t, s, callTime(500), callTime(600), "log.csv.gz 0")
	wantOmissionsIn(t, s, callTime(1100), time.Time{})
	wantOmissionsIn(t, s, time.Time{}, callTime(-60))

	s, _ = loaded(t, Options{}, path, saveTemp(t, "whole.gz", archive))
	wantCalls(t, s, 400)
	wantOmissions(t, s)
}

func TestRowsThatADamagedArchiveGarbledAreReplaced(t *testing.T) {
	t.Parallel()
	whole := gzipped(t, csvCalls(0, 50))
	garbled := gzipped(t, strings.Replace(csvCalls(0, 50), "r7,2025", "r?,2024", 1))
	dir := t.TempDir()
	s, summary := loaded(t, Options{}, testkit.Save(t, dir, "log.gz", garbled[:len(garbled)-8]+whole[len(whole)-8:]))
	wantWarning(t, summary, "the archive is damaged; 50 rows were read")
	wantOmissionsIn(t, s, time.Time{}, firstCall.AddDate(-5, 0, 0), "log.gz 0")
	mustLoad(t, s, Options{}, testkit.Save(t, dir, "log.gz", whole))
	wantCalls(t, s, 50)
	wantOmissions(t, s)

	garbled = gzipped(t, strings.Replace(csvCalls(0, 50), "r7,2025-03-01T", "r7,02/03/2025 ", 1))
	_, err := s.Load(t.Context(), []string{saveTemp(t, "b.gz", garbled[:len(garbled)-8]+whole[len(whole)-8:])}, Options{})
	wantError(t, err, "b.gz: the archive is damaged")
}

func TestRowsSetAsideAreCountedOnceAndCleared(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db := filepath.Join(dir, "store.duckdb")
	after := func(name, content string, want ...string) {
		t.Helper()
		loadInto(t, db, Options{}, testkit.Save(t, dir, name, content))
		s := testkit.Must(OpenReadOnly(t.Context(), db))
		wantOmissions(t, s, want...)
		testkit.Check(t, s.Close())
	}
	const half = `{"operation_id":"r5","sta`
	after("log", jsonCalls(0, 5))
	after("log", jsonCalls(0, 5)+half, "log 1") // it adds no row
	after("log", jsonCalls(0, 5)+half, "log 1")
	after("log", jsonCalls(0, 6))
	after("log", jsonCalls(0, 6)+half, "log 1")
	after("log", jsonCalls(10, 20), "log 1") // rotated, so another file
	after("log.1.gz", gzipped(t, jsonCalls(0, 6)+half), "log.1.gz 1")
}

func TestOmissionsOutsideTheWindowAreLeftOut(t *testing.T) {
	t.Parallel()
	s, _ := loaded(t, Options{}, saveTemp(t, "early.csv", csvCalls(0, 5)+"r5,2025\nr6\n"), saveTemp(t, "late.csv", csvCalls(600, 605)+"r,5\n"))
	wantOmissions(t, s, "early.csv 2", "late.csv 1")
	wantOmissionsIn(t, s, callTime(300), time.Time{}, "late.csv 1")
	wantOmissionsIn(t, s, time.Time{}, callTime(300), "early.csv 2")
	wantOmissionsIn(t, s, callTime(200), callTime(300))
}

func TestAFileThatCannotBeReadHoldsNoCallsFromAfterItWasWritten(t *testing.T) {
	t.Parallel()
	folder := filepath.Dir(saveTemp(t, "a.csv", csvCalls(0, 5)))
	stray := testkit.Save(t, folder, "a.1.csv.xz", "\xfd7zXZ\x00 and so on")
	testkit.Check(t, os.Chtimes(stray, callTime(10), callTime(10)))
	s, _ := loaded(t, Options{}, folder)
	wantOmissionsIn(t, s, callTime(5), time.Time{}, "a.1.csv.xz 0")
	wantOmissionsIn(t, s, callTime(10).Add(24*time.Hour), time.Time{})
}

func TestLinesThatAreNoCallsAreNotOmissions(t *testing.T) {
	t.Parallel()
	const chatter = "INFO starting\n\n" + `{"level":"info","time":"2025-03-01T00:00:00Z","msg":"listening","event":"start"}` +
		"\nconfig: {\"port\": 80}\nTraceback (most recent call last):\n  File \"app.py\", line 1\n"
	lost := `tokens":12}` + "\n" + `{"oper` + "\nstdout F " + jsonCalls(9, 10) + `{"ts":1740787200,"duration_ms":5,"model":"m"}` + "\n"
	dir := saveFolder(t, map[string]string{
		"a.jsonl": chatter + jsonCalls(0, 2) + chatter,
		"b.jsonl": jsonCalls(2, 3),
		"c.jsonl": chatter + jsonCalls(3, 9) + lost + chatter,
	})
	mapping := saveTemp(t, "mapping.yaml", "columns: {latency_ms: latency_ms}")
	for _, opts := range []Options{{}, {Map: mapping}} {
		s, summary := loaded(t, opts, dir)
		wantCalls(t, s, 9)
		wantOmissions(t, s, "c.jsonl 4")
		wantRows(t, s, "SELECT list(line ORDER BY line) FROM rejects", "[13, 14, 15, 16]")
		wantWarning(t, summary, "lines that are not calls: 20")
	}
}

func TestALoggersLineIsNoCallOfAGateway(t *testing.T) {
	t.Parallel()
	const line = `{"level":"info","timestamp":"2026-03-01T00:00:00Z","msg":"listening"}` + "\n"
	_, clean := loaded(t, Options{}, sampleLog(t, "bifrost"))
	s, summary := loaded(t, Options{}, saveTemp(t, "log", line+string(testkit.Must(os.ReadFile(sampleLog(t, "bifrost"))))+line))
	if wantOmissions(t, s); summary.Added != clean.Added {
		t.Errorf("added %d rows, want %d", summary.Added, clean.Added)
	}
}
