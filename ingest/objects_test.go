package ingest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hindcast/hindcast/ingest/remote/bucket/buckettest"
	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testkit"
)

var firstOfMarch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// callOn is a log of one call, on a day of March.
func callOn(day int, id string) string {
	return fmt.Sprintf("operation_id,started_at,latency_ms\n%s,2026-03-%02dT12:00:00Z,100\n", id, day)
}

const idsSQL = "SELECT coalesce(string_agg(operation_id, ' ' ORDER BY operation_id), 'none') FROM log"

// allRowsSQL leaves out only what tells how the rows were loaded.
const allRowsSQL = "SELECT * EXCLUDE (source_id, request_key) FROM log ORDER BY ALL"

func wantKeys(t *testing.T, got []string, want string) {
	t.Helper()
	if !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("asked for %q, want %s", got, want)
	}
}

// payloadsIn returns a folder of LiteLLM's objects over three days, enough to be packed, and their paths.
func payloadsIn(t *testing.T) (dir string, paths []string) {
	dir = t.TempDir()
	testkit.Check(t, servers.WritePayloads(dir, 400, firstOfMarch, 72*time.Hour))
	return dir, testkit.Must(filepath.Glob(dir + "/*/*"))
}

func rewrite(t *testing.T, path string, change func(string) string) {
	testkit.Check(t, os.WriteFile(path, []byte(change(string(testkit.Must(os.ReadFile(path))))), 0o600))
}

// withBadText makes a payload valid JSON that DuckDB cannot read.
func withBadText(payload string) string {
	return strings.Replace(payload, `"role":`, `"role":"\ud800","x":`, 1)
}

func TestObjectsLoadAsTheirFolder(t *testing.T) {
	dir, paths := payloadsIn(t)
	for _, i := range []int{5, 6, 200} {
		rewrite(t, paths[i], withBadText)
	}
	rewrite(t, paths[10], func(s string) string { return s[:len(s)/2] })
	rewrite(t, paths[11], func(string) string { return "" })
	rewrite(t, paths[21], func(s string) string { return strings.Replace(s, "{", `{"tenant":"rare",`, 1) })
	rewrite(t, paths[22], func(s string) string {
		return strings.Replace(s, servers.Prompt, strings.Repeat(" ", maxPackedObject), 1)
	})
	rewrite(t, paths[30], func(s string) string {
		testkit.Save(t, filepath.Dir(paths[30]), filepath.Base(paths[30])+".again", s)
		testkit.Save(t, filepath.Dir(paths[30]), filepath.Base(paths[30])+".bak", s)
		return s
	})
	for name, content := range map[string]string{"README.md": "x", "_SUCCESS": "", "package.json": `{"name": "x"}`, "old.csv.xz": "\xfd7zXZ\x00"} {
		testkit.Save(t, dir, name, content)
	}
	opts := Options{Labels: []string{"tenant"}}
	folder, want := loaded(t, opts, dir)
	if want.Rejected != 3 || want.Duplicates != 1 || len(want.Omissions) != 6 {
		t.Fatalf("the folder lacks a planted fault: %+v", want)
	}
	server := buckettest.Start(t)
	server.PutFolder(t, "logs/", dir)
	for _, scheme := range buckettest.Schemes {
		url := scheme + "://bucket/logs"
		s, got := loaded(t, opts, url)
		wantRows(t, s, allRowsSQL, rows(t, folder, allRowsSQL))
		if got, want := fmt.Sprintf("%+v", got), strings.ReplaceAll(fmt.Sprintf("%+v", want), dir, url); got != want {
			t.Errorf("the summary is\n%s\nwant\n%s", got, want)
		}
		if stored := everything(t, s); strings.Contains(stored, servers.Prompt) || strings.Contains(stored, servers.S3Secret) || strings.Contains(stored, "input-") {
			t.Errorf("%s: the store holds a prompt, a secret or a copy's path", scheme)
		}
	}
}

func TestSmallObjectsShareCopies(t *testing.T) {
	dir, paths := payloadsIn(t)
	plain, _ := loaded(t, Options{}, dir)
	for i := 0; i < len(paths); i += 3 {
		rewrite(t, paths[i], func(s string) string {
			var pretty bytes.Buffer
			testkit.Check(t, json.Indent(&pretty, []byte(s), "", "  "))
			return strings.ReplaceAll(pretty.String(), "\n", "\r\n")
		})
	}
	buckettest.Start(t).PutFolder(t, "", dir)
	s, _ := loaded(t, Options{}, "s3://bucket")
	wantRows(t, s, allRowsSQL, rows(t, plain, allRowsSQL))
	if len(s.inputs) > len(paths)/2 {
		t.Errorf("%d objects took %d copies", len(paths), len(s.inputs))
	}
}

func TestURLsNameWhatPathsDo(t *testing.T) {
	dir, server := t.TempDir(), buckettest.Start(t)
	for id, key := range map[string]string{
		"a": "logs/a.csv", "b": "logs/sub/b.csv", "c": "logs-old/c.csv", "d": "logs/_tmp/d.csv", "e": "logs/.e.csv", "f": "logs/f.md", "g": "odd/g[1].csv",
	} {
		testkit.Check(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(key)), 0o700))
		testkit.Save(t, dir, key, callOn(1, id))
	}
	server.PutFolder(t, "", dir)
	server.Put("logs/", "")
	server.Put("logs", "")
	for path, want := range map[string]string{
		"": "a b c g", "logs": "a b", "logs/": "a b", "logs/f.md": "f", "logs/_tmp": "d", "odd/g[1].csv": "g",
		"logs*": "a b c", "logs/*.csv": "a e", "*/*/b.csv": "b", "**/[ab].csv": "a b", "{logs/sub,odd}/*": "b g",
	} {
		for _, root := range []string{dir, "s3://bucket"} {
			s, _ := loaded(t, Options{}, root+"/"+path)
			if got := rows(t, s, idsSQL); got != want {
				t.Errorf("%s/%s holds %s, want %s", root, path, got, want)
			}
		}
	}
	server.Asked("get")
	server.Asked("list")
	loaded(t, Options{}, "gs://bucket/logs")
	wantKeys(t, server.Asked("get"), "logs/a.csv logs/sub/b.csv")
	wantKeys(t, server.Asked("list"), "logs/ logs/sub/")

	server.Put("docs/README.md", "x")
	server.Put("junk/x.bin", "\x00\x01\x00\x02")
	for path, want := range map[string]string{"log": "no such object or folder", "logs/*.json": "no such object", "docs": "docs holds no CSV", "junk": "junk holds no CSV"} {
		_, err := tempStore(t).Load(t.Context(), []string{"azblob://bucket/" + path}, Options{})
		wantError(t, err, "azblob://bucket/"+path, want)
	}

	server.Intercept(func(w http.ResponseWriter, r buckettest.Request) bool {
		denied := r.Key != "logs/a.csv"
		if denied {
			r.Refuse(w, http.StatusForbidden, "AccessDenied")
		}
		return denied
	})
	s, _ := loaded(t, Options{}, "s3://bucket/logs/a.csv")
	wantRows(t, s, idsSQL, "a")
	_, err := s.Load(t.Context(), []string{"s3://bucket/logs"}, Options{})
	wantError(t, err, "s3://bucket/logs/: permission denied to list it")
}

func TestOddKeysStayInTheSpool(t *testing.T) {
	server := buckettest.Start(t)
	keys := []string{"/a.csv", "x//b.csv", "c", "c/d.csv", "k=../../e.csv", "k=v", "k=v/f.csv", "k=" + strings.Repeat("v", 400) + "/g.csv",
		strings.Repeat("h", 900), "k=\x00/i.csv", `k=..\..\x/j.csv`, "k=*/l'.csv"}
	for i, key := range keys {
		server.Put(key, callOn(1, fmt.Sprint(i)))
		if folders := partitionFolders(key); folders != "" && !filepath.IsLocal(folders) {
			t.Errorf("%q is copied into %q", key, folders)
		}
	}
	s, _ := loaded(t, Options{}, "s3://bucket")
	wantRows(t, s, "SELECT count(*) FROM log", fmt.Sprint(len(keys)-1)) // .. starts with a dot
	s, _ = loaded(t, Options{}, "s3://bucket/k=../../e.csv")
	wantRows(t, s, idsSQL, "4")
}

func TestPartitionsOfObjectsSupplyColumns(t *testing.T) {
	dir, server := t.TempDir(), buckettest.Start(t)
	_, err := tempStore(t).db.ExecContext(t.Context(), `COPY (SELECT 'r' || i AS operation_id, TIMESTAMP '2026-03-01' + to_days(i::INTEGER) AS started_at, 100 AS latency_ms,
		['chat', 'a b/c'][i % 2 + 1] AS workload, started_at::DATE AS dt FROM range(9) t(i)) TO `+Quote(dir)+" (FORMAT parquet, PARTITION_BY (workload, dt))")
	testkit.Check(t, err)
	server.PutFolder(t, "w/", dir)
	s, _ := loaded(t, Options{Workloads: []string{"a b/c"}, Since: firstOfMarch.AddDate(0, 0, 5)}, "azblob://bucket/w")
	wantRows(t, s, "SELECT operation_id, workload FROM log ORDER BY 1", "r5 a b/c\nr7 a b/c")
	if got := server.Asked("get"); len(got) != 2 {
		t.Errorf("fetched %q", got)
	}
}

func TestDateFoldersAreNotListed(t *testing.T) {
	opts := Options{Since: firstOfMarch.AddDate(0, 0, 9), Until: firstOfMarch.AddDate(0, 0, 10)}
	for _, layout := range []string{"2006-01-02", "team/key/2006-01-02", "2006/01/02/15", "dt=20060102", "year=2006/month=01/day=02/hour=15"} {
		dir, server := t.TempDir(), buckettest.Start(t)
		// Each holds a call in the window, which shows whether it was read.
		for _, day := range []int{1, 10, 20} {
			folder := filepath.Join(dir, firstOfMarch.AddDate(0, 0, day-1).Format(layout))
			testkit.Check(t, os.MkdirAll(folder, 0o700))
			testkit.Save(t, folder, "a.csv", callOn(10, fmt.Sprint(day)))
		}
		server.PutFolder(t, "", dir)
		for _, path := range []string{dir, dir + "/**/*.csv", "s3://bucket", "s3://bucket/**/*.csv"} {
			s, _ := loaded(t, opts, path)
			if strings.HasPrefix(path, dir) && !strings.Contains(layout, "=") { // on disk, a bare date may be that of an export
				wantRows(t, s, idsSQL, "1 10 20")
			} else {
				wantRows(t, s, idsSQL, "10")
			}
		}
		wanted := firstOfMarch.AddDate(0, 0, 9).Format(layout) + "/"
		for _, folder := range server.Asked("list") {
			if !strings.HasPrefix(wanted, folder) && !strings.Contains(folder, "*") {
				t.Errorf("%s was listed", folder)
			}
		}
	}
}

func TestANamedDateFolderIsRead(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "2026-03-20")
	testkit.Check(t, os.Mkdir(dir, 0o700))
	testkit.Save(t, dir, "export.csv", callOn(10, "a"))
	buckettest.Start(t).PutFolder(t, "2026-03-20/", dir)
	for _, path := range []string{dir, dir + "/export.csv", dir + "/*.csv", "s3://bucket/2026-03-20", "s3://bucket/2026-03-20/export.csv"} {
		s, _ := loaded(t, Options{Until: firstOfMarch.AddDate(0, 0, 10)}, path)
		wantRows(t, s, idsSQL, "a")
	}
}

func TestOldObjectsAreNotFetched(t *testing.T) {
	server := buckettest.Start(t)
	server.PutAt("logs/old.csv", callOn(1, "old"), firstOfMarch.AddDate(0, 0, 1))
	server.PutAt("logs/new.csv", callOn(10, "new"), firstOfMarch.AddDate(0, 0, 10))
	server.PutAt("checks.csv", "request_id,validation\nnew,failed\n", firstOfMarch)
	opts := Options{Since: firstOfMarch.AddDate(0, 0, 9), Checks: []string{"gs://bucket/checks.csv"}}
	s, _ := loaded(t, opts, "gs://bucket/logs")
	wantRows(t, s, "SELECT operation_id, outcome FROM log", "new validation")
	wantKeys(t, server.Asked("get"), "checks.csv logs/new.csv")
}

func TestNightlyLoadsReadOnlyNewObjects(t *testing.T) {
	dir, paths := payloadsIn(t)
	once, _ := loaded(t, Options{}, dir)
	server, db := buckettest.Start(t), filepath.Join(t.TempDir(), "store.duckdb")
	put := func(path string, change func(string) string) {
		server.Put("logs"+strings.TrimPrefix(path, dir), change(string(testkit.Must(os.ReadFile(path)))))
	}
	night := func(url string, fetches, omissions int) {
		t.Helper()
		summary := loadInto(t, db, Options{}, url)
		if got := len(server.Asked("get")); got != fetches || len(summary.Omissions) != omissions || fetches == 0 && summary.Added > 0 {
			t.Errorf("fetched %d objects, want %d and %d omissions: %+v", got, fetches, omissions, summary)
		}
	}
	// Every other object is late, which parts the calls of requests.
	for i := 0; i < len(paths); i += 2 {
		put(paths[i], strings.Clone)
	}
	night("s3://bucket/logs", len(paths)/2, 0)
	night("s3://bucket/logs/", 0, 0)
	put(paths[101], func(s string) string { return s[:len(s)-9] })
	night("s3://bucket/logs", 1, 1)
	put(paths[103], withBadText)
	night("s3://bucket/logs", 1, 1)
	night("s3://bucket", 0, 0)
	for i := 1; i < len(paths); i += 2 {
		put(paths[i], strings.Clone)
	}
	night("s3://bucket/logs", len(paths)/2, 0)
	wantStored(t, db, allRowsSQL, rows(t, once, allRowsSQL))
	wantStored(t, db, "SELECT count(*) FROM omissions", "0")
}

func TestAWindowLeavesNoPartOfAnObjectBehind(t *testing.T) {
	server, db := buckettest.Start(t), filepath.Join(t.TempDir(), "store.duckdb")
	server.Put("2026-03-01/a.csv", callOn(1, "a"))
	server.Put("b.csv", callOn(2, "b")+"c,2026-03-10T12:00:00Z,100\n")
	loadInto(t, db, Options{Since: firstOfMarch.AddDate(0, 0, 9)}, "s3://bucket")
	wantKeys(t, server.Asked("get"), "b.csv")
	loadInto(t, db, Options{}, "s3://bucket")
	wantKeys(t, server.Asked("get"), "2026-03-01/a.csv")
	wantStored(t, db, idsSQL, "a b c")
}

func TestAFailedFetchLeavesTheStore(t *testing.T) {
	dir, paths := payloadsIn(t)
	server, db := buckettest.Start(t), filepath.Join(t.TempDir(), "store.duckdb")
	server.Put("first.csv", callOn(1, "a"))
	loadInto(t, db, Options{}, "s3://bucket")
	server.PutFolder(t, "", dir)
	denied := strings.TrimPrefix(paths[300], dir+"/")
	server.Intercept(func(w http.ResponseWriter, r buckettest.Request) bool {
		if r.Key == denied {
			r.Refuse(w, http.StatusForbidden, "AccessDenied")
		}
		return r.Key == denied
	})
	s := testkit.Must(Open(t.Context(), db))
	defer s.Close()
	before := everything(t, s)
	_, err := s.Load(t.Context(), []string{"s3://bucket"}, Options{})
	wantError(t, err, "s3://bucket/"+denied+": permission denied")
	if everything(t, s) != before {
		t.Error("the store changed")
	}
	// Refusing each object once would spend the retry quota of AWS's client several times over.
	var refused sync.Map
	server.Intercept(func(w http.ResponseWriter, r buckettest.Request) bool {
		_, again := refused.LoadOrStore(r.Key, true)
		if !again {
			r.Refuse(w, http.StatusServiceUnavailable, "SlowDown")
		}
		return !again
	})
	if added := mustLoad(t, s, Options{}, "s3://bucket").Added; added != int64(len(paths)) {
		t.Errorf("the next load added %d rows of %d", added, len(paths))
	}
}

func TestAFormatReadsAnObjectsOwnName(t *testing.T) {
	server, run := buckettest.Start(t), string(testkit.Must(os.ReadFile("../gateway/llmperf/testdata/llmperf.json")))
	server.Put("east_individual_responses.json", run)
	server.Put("west_individual_responses.json", run)
	s, _ := loaded(t, Options{}, "s3://bucket")
	wantRows(t, s, "SELECT DISTINCT route FROM log ORDER BY 1", "east\nwest")
}
