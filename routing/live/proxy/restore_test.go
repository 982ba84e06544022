package proxy

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/hindcast/hindcast/internal/testkit"
)

// fallback returns the rows of a request whose fallback cost so much.
func fallback(at time.Time, usd float64) string {
	shared := fmt.Sprintf(`"operation_id":"op-%g","workload":"chat","started_at":%q,"latency_ms":5,"outcome":"accepted"`, usd, at.Format(time.RFC3339Nano))
	return fmt.Sprintf(`{"event":"attempt",%s,"route":"backup","cost_usd":%g,"kind":"fallback"}`+"\n"+`{"event":"request",%[1]s}`+"\n", shared, usd)
}

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	testkit.Check(t, w.Close())
	return packed.String()
}

func TestBudgetsAreReadBackFromTheLogAndItsRotations(t *testing.T) {
	folder := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		yesterday := time.Now().Add(-time.Second) // the bubble starts at midnight
		time.Sleep(90 * time.Minute)
		now := time.Now()
		broken := gzipped(t, fallback(now, 64))
		for name, text := range map[string]string{
			"attempts.jsonl":                  fallback(now, 1),
			"attempts.jsonl.1":                fallback(yesterday, 1000) + fallback(now.Add(-time.Hour), 2),
			"attempts.jsonl.1.gz":             gzipped(t, fallback(now.Add(-time.Hour), 2)), // still being packed
			"attempts.jsonl.2.gz":             gzipped(t, fallback(now, 4)),
			"attempts.jsonl-20000101.zst":     string(zstd.EncodeTo(nil, []byte(fallback(now, 8)))),
			"attempts-2000-01-01T01-00.jsonl": fallback(now, 16),
			"attempts.3.jsonl":                fallback(now, 32) + strings.Replace(fallback(now, 5), `"route":"backup","cost_usd":5`, `"route":"gone"`, 1),
			"attempts.jsonl.4.gz":             broken[:len(broken)-4],
			"attempts.jsonl.5.xz":             "packed otherwise",
			"attempts-2.jsonl":                fallback(now, 2000),
			"other.jsonl":                     fallback(now, 3000),
		} {
			testkit.Check(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
		}
		transport := twoRoutes(t, nil)
		found := RestoreBudgets(transport, filepath.Join(folder, "attempts.jsonl"))
		if budgets := transport.Budgets(); budgets[0].SpentUSD != 125 || budgets[1].SpentUSD != 127 || found.Attempts != 7 {
			t.Errorf("%+v from %+v", budgets, found)
		}
		problems := strings.Join(found.Problems, "\n")
		if len(found.Problems) != 3 || !strings.Contains(problems, ".4.gz") || !strings.Contains(problems, ".5.xz") || !strings.Contains(problems, "1 of today's") {
			t.Errorf("the problems are:\n%s", problems)
		}
		if found := RestoreBudgets(transport, folder); len(found.Problems) != 1 || !strings.Contains(found.Problems[0], "every restart refills") {
			t.Errorf("a log that is not a file: %+v", found)
		}
	})
}

func TestOnlyTheEndOfALongLogIsRead(t *testing.T) {
	const requests = 20_000
	start := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	var log strings.Builder
	var offsets []int
	for i := range requests {
		offsets = append(offsets, log.Len())
		log.WriteString(fallback(start.Add(time.Duration(i)*time.Minute), 1))
	}
	path := filepath.Join(t.TempDir(), "attempts.jsonl")
	testkit.Check(t, os.WriteFile(path, []byte(log.String()), 0o600))
	file, err := os.Open(path)
	testkit.Check(t, err)
	defer file.Close()
	for _, first := range []int{0, 1, 7777, requests - 300, requests - 1} {
		rows, err := rowsSince(file, start.Add(time.Duration(first)*time.Minute))
		testkit.Check(t, err)
		read, _ := io.Copy(io.Discard, rows)
		if spare := int(read) - (log.Len() - offsets[first]); spare < 0 || spare > 128<<10 {
			t.Errorf("from request %d on, %d bytes more than needed are read", first, spare)
		}
	}
}
