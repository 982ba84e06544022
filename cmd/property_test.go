package cmd

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/internal/testbed/world"
	"github.com/hindcast/hindcast/internal/testkit"
)

// sheet is a CSV log as cells, with the policy that wrote it.
type sheet struct {
	header []string
	rows   [][]string
	policy string
}

const sheetRequests = 800

func syntheticSheet(t *testing.T) sheet {
	dir := t.TempDir()
	w, err := world.New("outages", world.Options{Seed: 1, Requests: sheetRequests, Span: 48 * time.Hour})
	testkit.Check(t, err)
	testkit.Check(t, w.Save(dir))
	data, err := os.ReadFile(filepath.Join(dir, "attempts.csv"))
	testkit.Check(t, err)
	rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	testkit.Check(t, err)
	return sheet{rows[0], rows[1:], filepath.Join(dir, "policy.yaml")}
}

// with returns a copy of a row in which one cell has another value.
func (s sheet) with(row []string, column, value string) []string {
	row = slices.Clone(row)
	row[slices.Index(s.header, column)] = value
	return row
}

// save writes the rows to a new folder, cut at random into files of these names.
func (s sheet) save(t *testing.T, rng *rand.Rand, rows [][]string, names ...string) string {
	dir := t.TempDir()
	for i, name := range names {
		n := len(rows)
		if i+1 < len(names) {
			n = 1 + rng.IntN(n/2)
		}
		var text, packed bytes.Buffer
		testkit.Check(t, csv.NewWriter(&text).WriteAll(append([][]string{s.header}, rows[:n]...)))
		if rows = rows[n:]; strings.HasSuffix(name, ".gz") {
			packer := gzip.NewWriter(&packed)
			_, err := text.WriteTo(packer)
			testkit.Check(t, err)
			testkit.Check(t, packer.Close())
			text = packed
		}
		testkit.Save(t, dir, name, text.String())
	}
	return dir
}

// figures holds what the commands say of a log.
type figures struct {
	requests, failures, attemptsPerRequest, fallbackRate, perHour, usdPerAnswer, usdPerMonth float64
}

func (s sheet) measure(t *testing.T, dir string) (f figures) {
	db := filepath.Join(t.TempDir(), "store.duckdb")
	run := func(args ...string) gjson.Result {
		var stdout, stderr bytes.Buffer
		if code := Run(t.Context(), append(args, "--db", db, "--format", "json"), nil, &stdout, &stderr); code == exitBadInput {
			t.Fatalf("%s: %s", args[0], &stderr)
		}
		return gjson.ParseBytes(stdout.Bytes())
	}
	run("ingest", dir)
	total := run("analyze", "--policy", s.policy).Get("total")
	f.requests = total.Get("requests").Num
	f.failures = math.Round(f.requests * (1 - total.Get("accepted_rate.value").Num))
	f.attemptsPerRequest, f.fallbackRate = total.Get("attempts_per_request.value").Num, total.Get("fallback_rate.value").Num
	f.usdPerAnswer = total.Get("cost_per_accepted_usd.value").Num
	f.perHour = run("explain", s.policy).Get("workloads.0.traffic.requests_per_hour").Num
	f.usdPerMonth = run("spend", "--policy", s.policy).Get("month.p50_usd").Num
	return f
}

// wantWithin checks that the counts are the same, and that no rate is off by more than the share of so many rows.
func wantWithin(t *testing.T, got, want figures, rows int) {
	if got.requests != want.requests || got.failures != want.failures {
		t.Errorf("%v requests and %v failures, want %v and %v", got.requests, got.failures, want.requests, want.failures)
	}
	share := float64(rows)/sheetRequests + 1e-6
	for name, off := range map[string]float64{
		"attempts per request": got.attemptsPerRequest - want.attemptsPerRequest,
		"fallback rate":        got.fallbackRate - want.fallbackRate,
		"requests per hour":    got.perHour/want.perHour - 1,
		"cost per answer":      got.usdPerAnswer/want.usdPerAnswer - 1,
		"cost per month":       got.usdPerMonth/want.usdPerMonth - 1,
	} {
		if !(math.Abs(off) <= share) {
			t.Errorf("%s moved by %.2g, and the rows' share is %.2g", name, off, share)
		}
	}
}

func TestHowALogIsSavedDoesNotMoveItsFigures(t *testing.T) {
	t.Parallel()
	s := syntheticSheet(t)
	clean := s.measure(t, s.save(t, nil, s.rows, "log.csv"))
	if clean.failures == 0 || clean.fallbackRate == 0 || clean.usdPerMonth == 0 {
		t.Fatalf("the log is too calm to show anything: %+v", clean)
	}
	var seed uint64
	try := func(name string, test func(t *testing.T, rng *rand.Rand)) {
		seed++
		rng := rand.New(rand.NewPCG(1, seed))
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, rng)
		})
	}

	// Only the id says which rows are one request. For speed, a run changes one cell in each of four rows.
	spoilt := []string{"-1", "oops", "#REF!", "1e99", "2 3"}
	for _, column := range slices.DeleteFunc(slices.Clone(s.header), func(name string) bool { return name == "operation_id" }) {
		try(column, func(t *testing.T, rng *rand.Rand) {
			rows, outcome := slices.Clone(s.rows), slices.Index(s.header, "outcome")
			for i, value := range []string{"", "", spoilt[rng.IntN(len(spoilt))], spoilt[rng.IntN(len(spoilt))]} {
				at := rng.IntN(len(rows))
				for (s.rows[at][outcome] == "accepted") != (i%2 == 0) {
					at = rng.IntN(len(rows))
				}
				rows[at] = s.with(rows[at], column, value)
			}
			wantWithin(t, s.measure(t, s.save(t, rng, rows, "log.csv")), clean, 4)
		})
	}
	for name, files := range map[string][]string{
		"split":   {"c.csv", "a.csv", "more/b.csv"},
		"rotated": {"log.csv-20260301", "log.csv.2.gz", "log.csv.1", "log.csv"},
	} {
		try(name, func(t *testing.T, rng *rand.Rand) {
			wantWithin(t, s.measure(t, s.save(t, rng, s.rows, files...)), clean, 0)
		})
	}
	for _, start := range []string{"2020-01-01T00:00:00Z", "2031-06-01T12:00:00Z"} {
		try(fmt.Sprint("a stray row of ", start[:4]), func(t *testing.T, rng *rand.Rand) {
			stray, want := s.with(s.with(s.rows[0], "operation_id", "stray"), "started_at", start), clean
			want.requests++
			wantWithin(t, s.measure(t, s.save(t, rng, slices.Insert(slices.Clone(s.rows), rng.IntN(len(s.rows)), stray), "log.csv")), want, 1)
		})
	}
}
