//go:build sources

package sourcetest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/ingest/remote/bucket/buckettest"
	"github.com/hindcast/hindcast/internal/servers"
	"github.com/hindcast/hindcast/internal/testkit"
)

// s3With serves a bucket named logs, and returns its folder. Under litellm/ it has so many calls over some days of March.
func s3With(t *testing.T, calls, days int) (dir string, relay *servers.Relay) {
	root := t.TempDir()
	dir = filepath.Join(root, "logs")
	testkit.Check(t, servers.WritePayloads(filepath.Join(dir, "litellm"), calls, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), time.Duration(days)*24*time.Hour))
	s3 := testkit.Must(servers.StartS3(root))
	t.Cleanup(func() { testkit.Check(t, s3.Stop()) })
	relay = relayTo(t, s3.Address)
	buckettest.Confine(t, relay.Address)
	return dir, relay
}

func TestSourcesS3GivesTheFiguresOfAFolder(t *testing.T) {
	dir, _ := s3With(t, 1100, 1) // more than a page of the listing
	want := result(t, "analyze", dir)
	for _, url := range []string{"s3://logs", "s3://logs/litellm", "s3://logs/*/2026-03-*/*.json"} {
		sameFigures(t, result(t, "analyze", url), want)
	}
}

func TestSourcesS3ReadsFilesOfAnyKind(t *testing.T) {
	dir, _ := s3With(t, 100, 1)
	for _, name := range []string{"a b+c=d.csv", "a b+c=d.parquet"} {
		result(t, "export", filepath.Join(dir, "litellm", "2026-03-01"), "--log", filepath.Join(dir, "litellm", name))
	}
	for _, name := range []string{"/litellm/a b+c=d.csv", "/litellm/a b*.parquet"} {
		sameFigures(t, result(t, "analyze", "s3://logs"+name), result(t, "analyze", dir+name))
	}
}

func TestSourcesS3ReadsOnlyTheWindow(t *testing.T) {
	dir, relay := s3With(t, 300, 10)
	window := []string{"--since", "2026-03-05", "--until", "2026-03-06"}
	sameFigures(t, result(t, append(window, "analyze", "s3://logs")...), result(t, append(window, "analyze", dir)...))
	sent := string(relay.Sent())
	for day, want := range map[string]bool{"03": false, "05": true, "07": false} {
		if listed := strings.Contains(sent, "2026-03-"+day+"/time-"); listed != want {
			t.Errorf("day %s was listed: %t", day, listed)
		}
	}
}

func TestSourcesS3NightAfterNight(t *testing.T) {
	dir, relay := s3With(t, 300, 3)
	db := filepath.Join(t.TempDir(), "store.duckdb")
	// rclone keeps its listings for minutes, so the nights are told apart by their URLs.
	for _, night := range []string{"2026-03-01/*[0-7].json", "2026-03-02", ""} {
		result(t, "ingest", "s3://logs/litellm/"+night, "--db", db)
	}
	sameFigures(t, result(t, "analyze", "--db", db), result(t, "analyze", dir))
	relay.Reset()
	if added := result(t, "ingest", "s3://logs", "--db", db)["added"]; added != 0.0 || strings.Contains(string(relay.Sent()), servers.Prompt) {
		t.Errorf("a repeat added %v rows, or fetched an object", added)
	}
	if stored := string(testkit.Must(os.ReadFile(db))); strings.Contains(stored, servers.Prompt) || strings.Contains(stored, servers.S3Secret) {
		t.Error("the store holds a prompt or the secret")
	}
}

func TestSourcesS3Faults(t *testing.T) {
	_, relay := s3With(t, 200, 1)
	db := filepath.Join(t.TempDir(), "store.duckdb")
	result(t, "ingest", "s3://logs/litellm/*/*0.json", "--db", db)
	before := result(t, "analyze", "--db", db)
	fails := func(url, want string) {
		t.Helper()
		out := run(t.Context(), "ingest", url, "--db", db)
		if out.code != 2 || !strings.Contains(out.stderr, want) || strings.Count(out.stderr, "\n") != 1 || strings.Contains(out.stderr, servers.S3Secret) {
			t.Errorf("%s exits %d with %q, want 2 and one line with %q", url, out.code, out.stderr, want)
		}
		relay.Reset()
	}
	fails("s3://lgos", `has no bucket "lgos"`)
	fails("s3://logs/litelm", "s3://logs/litelm: no such object or folder")
	const halfway = 500_000
	relay.CutAfter(halfway)
	fails("s3://logs", ".json: lost the connection to ")
	relay.StallAfter(halfway)
	fails("s3://logs?stall_timeout=1s", "the server sent nothing for 1s")
	t.Setenv("AWS_SECRET_ACCESS_KEY", servers.S3Secret+"x")
	fails("s3://logs", "the credentials were refused")
	sameFigures(t, result(t, "analyze", "--db", db), before)
}
