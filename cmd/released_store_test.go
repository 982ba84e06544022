package cmd

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/ingest"
	"github.com/hindcast/hindcast/internal/testkit"
)

var releasedFolder = testkit.Must(filepath.Abs("../testdata/store-v1"))

func released(t *testing.T, name string) []byte {
	t.Helper()
	packed, err := os.ReadFile(filepath.Join(releasedFolder, name+".gz"))
	testkit.Check(t, err)
	return testkit.Must(io.ReadAll(testkit.Must(gzip.NewReader(bytes.NewReader(packed)))))
}

func releasedStore(t *testing.T) string {
	return testkit.Save(t, t.TempDir(), "store.duckdb", string(released(t, "store.duckdb")))
}

func runAsJSON(t *testing.T, into any, args ...string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if code := Run(t.Context(), append(args, "--format", "json"), nil, &stdout, &stderr); code != exitDone {
		t.Fatalf("%s exits %d: %s", args, code, &stderr)
	}
	testkit.Check(t, json.Unmarshal(stdout.Bytes(), into))
}

type measuredWorkloads struct {
	Workloads map[string]map[string]json.RawMessage
}

// wantReleasedFigures compares what was logged. What is estimated, such as a cost that the log lacks, may improve.
func wantReleasedFigures(t *testing.T, db string) {
	t.Helper()
	var got, want measuredWorkloads
	testkit.Check(t, json.Unmarshal(released(t, "analyze.json"), &want))
	runAsJSON(t, &got, "analyze", "--db", db, "--by", "team")
	if len(got.Workloads) != len(want.Workloads) {
		t.Errorf("%d workloads, want %d", len(got.Workloads), len(want.Workloads))
	}
	for name, figures := range want.Workloads {
		keys := []string{"requests", "attempts", "accepted_rate", "latency_p50_ms", "latency_p99_ms", "accepted_latency_p99_ms"}
		if name == "batch" || name == "search" {
			keys = append(keys, "cost_per_accepted_usd")
		}
		for _, key := range keys {
			if figures[key] == nil || !bytes.Equal(got.Workloads[name][key], figures[key]) {
				t.Errorf("%s of %s is %s, want %s", key, name, got.Workloads[name][key], figures[key])
			}
		}
	}
}

func TestAReleasedStoreIsReadWithoutBeingChanged(t *testing.T) {
	db := releasedStore(t)
	wantReleasedFigures(t, db)
	files := testkit.Must(os.ReadDir(filepath.Dir(db)))
	if len(files) != 1 || !bytes.Equal(testkit.Must(os.ReadFile(db)), released(t, "store.duckdb")) {
		t.Errorf("the store was changed; its folder has %v", files)
	}
}

func TestAReleasedStoreTakesLoads(t *testing.T) {
	db := releasedStore(t)
	testkit.Check(t, testkit.Must(ingest.Open(t.Context(), db)).Close())
	wantReleasedFigures(t, db)

	t.Chdir(filepath.Join(releasedFolder, "logs"))
	load := func(added int64, args ...string) {
		t.Helper()
		var summary struct{ Added, Duplicates int64 }
		if runAsJSON(t, &summary, append([]string{"ingest", "--db", db}, args...)...); summary.Added != added || summary.Duplicates == 0 {
			t.Errorf("%s: added %d rows and repeated %d, want %d added", args, summary.Added, summary.Duplicates, added)
		}
	}
	for _, file := range testkit.Must(os.ReadDir(".")) {
		switch name := file.Name(); name {
		case "checks.csv":
		case "llmperf.json":
			load(0, "--evidence", "backup="+name)
		default:
			load(0, name)
		}
	}
	wantReleasedFigures(t, db)

	// The open row is finished and an equal row follows. Then the ids start again on the next day.
	dir := t.TempDir()
	anonymous, monday := testkit.Must(os.ReadFile("anonymous.csv")), testkit.Must(os.ReadFile("monday-later.csv"))
	load(1, testkit.Save(t, dir, "anonymous.csv", string(anonymous)+"0\nbatch,main,1772445810,429,,3\n"))
	_, rows, _ := strings.Cut(string(monday), "\n")
	load(int64(strings.Count(rows, "\n")), testkit.Save(t, dir, "days.csv", string(monday)+strings.ReplaceAll(rows, "2026-03-02", "2026-03-03")))

	store := testkit.Must(ingest.OpenReadOnly(t.Context(), db))
	defer store.Close()
	var got string
	testkit.Check(t, store.DB().QueryRowContext(t.Context(), `SELECT concat_ws(' ', (FROM hindcast),
		count(DISTINCT request_key) FILTER (workload = 'batch'), max(latency_ms) FILTER (workload = 'batch'),
		count(DISTINCT request_key) FILTER (operation_id LIKE 'r39%'), count(DISTINCT session_id) FILTER (label_team IS NOT NULL),
		(SELECT sum(rows) FROM omissions)) FROM log`).Scan(&got))
	if want := "3 24 13210.0 2 10 1"; got != want {
		t.Errorf("the version, batch requests, their longest latency, requests r39, sessions and rows set aside are %s, want %s", got, want)
	}
}

// A kill leaves the store's file with some beginning of its write-ahead log.
func TestAKillDuringTheMigrationLeavesAStoreThatOpens(t *testing.T) {
	db := releasedStore(t)
	store := testkit.Must(ingest.Open(t.Context(), db))
	file, log := testkit.Must(os.ReadFile(db)), testkit.Must(os.ReadFile(db+".wal"))
	testkit.Check(t, store.Close())
	for _, size := range []int{0, len(log) / 2, len(log) - 1, len(log)} {
		dir := t.TempDir()
		killed := testkit.Save(t, dir, "store.duckdb", string(file))
		testkit.Save(t, dir, "store.duckdb.wal", string(log[:size]))
		wantReleasedFigures(t, killed)
		testkit.Check(t, testkit.Must(ingest.Open(t.Context(), killed)).Close())
		wantReleasedFigures(t, killed)
	}
}
