package ingest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

const callsHeader = "operation_id,attempt,attempt_id,started_at,latency_ms,status_code,input_tokens,output_tokens,cost_usd,region"

// sampleCall is a row under callsHeader. Times are in milliseconds.
type sampleCall struct {
	id                    string
	start, latency, cost  float64
	status, input, output int
}

// sampleCalls are a few a second, in order of start. A third are quick 429s, which look the same.
func sampleCalls(seed uint64, count int) []sampleCall {
	random := rand.New(rand.NewPCG(seed, 0))
	calls := make([]sampleCall, count)
	for i := range calls {
		calls[i] = sampleCall{id: fmt.Sprint("r", i), start: 1774364645e3 + 250*(float64(i)+random.Float64()), latency: 3, status: 429}
		if c := &calls[i]; i%3 > 0 {
			c.latency, c.status, c.input, c.output, c.cost = 3000*random.Float64(), 200, 1+random.IntN(999), 1+random.IntN(99), 0.5
		}
	}
	return calls
}

func saveCalls(t *testing.T, calls []sampleCall, change func(*sampleCall), without ...string) string {
	var lines []string
	for _, c := range calls {
		if change != nil {
			change(&c)
		}
		lines = append(lines, fmt.Sprintf("%s,1,%[1]s.1,%s,%.1f,%d,%d,%d,%g,eu",
			c.id, time.UnixMilli(int64(c.start)).UTC().Format(time.RFC3339Nano), c.latency, c.status, c.input, c.output, c.cost))
	}
	return saveCSV(t, callsHeader, lines, without...)
}

func toSeconds(c *sampleCall) { c.start = 1e3 * math.Floor(c.start/1e3) }

var idColumns = map[string][]string{
	"call ids":    nil,
	"request ids": {"attempt_id"},
	"no numbers":  {"attempt_id", "attempt"},
	"no ids":      {"attempt_id", "attempt", "operation_id"},
}

func TestAnExportThatDiffersCountsOnce(t *testing.T) {
	t.Parallel()
	calls := sampleCalls(1, 600)
	for ids, lacking := range idColumns {
		t.Run(ids, func(t *testing.T) {
			t.Parallel()
			// The first export lacks a column, and was made before the bill was known.
			first := saveCalls(t, calls[:400], func(c *sampleCall) { c.cost = 0 }, append(lacking, "region")...)
			later := func(change func(*sampleCall), without ...string) string {
				return saveCalls(t, calls[300:], change, append(without, lacking...)...)
			}
			for name, path := range map[string]string{
				"one more column": later(nil),
				"fewer columns":   later(nil, "input_tokens", "operation_id", "attempt_id"),
				"a corrected cell": later(func(c *sampleCall) {
					if strings.HasSuffix(c.id, "7") {
						c.output++
					}
				}),
				"rounded times": later(func(c *sampleCall) { c.start, c.latency = 1e3*math.Round(c.start/1e3), math.Round(c.latency) }),
			} {
				s, summary := loaded(t, Options{}, first, path)
				got := rows(t, s, "SELECT count(*), count(DISTINCT request_key), count(region), sum(cost_usd) FROM log")
				if want := "600 600 300 100.0"; got != want || len(summary.Warnings) > 0 {
					t.Errorf("%s: %s, want %s; warnings %q", name, got, want, summary.Warnings)
				}
			}
		})
	}
}

// A spreadsheet saves times without their seconds.
func TestACopyRoundedToMinutesCountsOnce(t *testing.T) {
	t.Parallel()
	calls := sampleCalls(1, 600)
	toMinutes := func(c *sampleCall) { c.start = 6e4 * math.Floor(c.start/6e4) }
	s, _ := loaded(t, Options{}, saveCalls(t, calls[:400], nil), saveCalls(t, calls[300:], toMinutes))
	wantRows(t, s, "SELECT count(*) FROM log", "600")
	// Without ids, a 429 could be any of its minute's.
	s, summary := loaded(t, Options{}, saveCalls(t, calls[:400], nil, idColumns["no ids"]...), saveCalls(t, calls, toMinutes, idColumns["no ids"]...))
	wantRows(t, s, "SELECT count(*) FROM log", "600")
	wantWarning(t, summary, "left out 400 of its rows as repeats")
}

func TestARepeatAddsWhatItKnows(t *testing.T) {
	t.Parallel()
	s, _ := loaded(t, Options{}, saveTemp(t, "1.csv", "started_at,latency_ms,cost_usd\n1774364645,10,\n1774364646,20,2\n1774364647,30,\n"))
	summary := mustLoad(t, s, Options{Labels: []string{"team"}}, saveTemp(t, "2.csv",
		"operation_id,started_at,latency_ms,status_code,cost_usd,team\na,1774364645,10,503,,x\na,1774364646,20,200,3,x\na,1774364647,30,200,4,y\n"))
	if summary.Added != 0 || summary.Duplicates != 3 {
		t.Errorf("added %d and repeated %d", summary.Added, summary.Duplicates)
	}
	wantRows(t, s, "SELECT operation_id, outcome, status_code, cost_usd, label_team, source_id FROM log ORDER BY started_at", `
		a   overload 503 -   x 1
		a   accepted 200 2.0 x 1
		a#2 accepted 200 4.0 y 1`)

	s, _ = loaded(t, Options{}, saveTemp(t, "appended.csv",
		"operation_id,attempt,started_at,latency_ms,status_code,cost_usd\na,1,1774364645,10,200,\na,1,1774364645,10,200,3\n"))
	wantRows(t, s, "SELECT operation_id, cost_usd FROM log", "a 3.0")
}

func TestReplicasAreNotRepeatsOfEachOther(t *testing.T) {
	t.Parallel()
	// In whole seconds the replicas' 429s are equal, and so are their ids, since both count from 0.
	a, b, c := sampleCalls(1, 300), sampleCalls(2, 300), sampleCalls(3, 300)
	for ids, lacking := range idColumns {
		t.Run(ids, func(t *testing.T) {
			t.Parallel()
			save := func(calls []sampleCall) string { return saveCalls(t, calls, toSeconds, lacking...) }
			const counts = "SELECT count(*), count(DISTINCT request_key), count(*) FILTER (outcome = 'accepted') FROM log"
			s, summary := loaded(t, Options{}, save(a[:100]), save(b), save(b[50:]))
			wantRows(t, s, counts, "400 400 266")
			warnings := summary.Warnings
			// One has grown, one was rotated, and a third has started.
			warnings = append(warnings, mustLoad(t, s, Options{}, save(a)).Warnings...)
			warnings = append(warnings, mustLoad(t, s, Options{}, save(c), save(b), save(a)).Warnings...)
			wantRows(t, s, counts, "900 900 600")
			if slices.ContainsFunc(warnings.Texts(), func(w string) bool { return strings.Contains(w, "left out") }) {
				t.Errorf("warnings: %q", warnings)
			}
		})
	}
}

func TestFilteredExportsAndExportsCutByEndCountOnce(t *testing.T) {
	t.Parallel()
	calls, anonymous := sampleCalls(4, 300), idColumns["no ids"]
	those := func(keep func(c sampleCall) bool, without []string) string {
		return saveCalls(t, slices.DeleteFunc(slices.Clone(calls), func(c sampleCall) bool { return !keep(c) }), nil, without...)
	}
	cut := calls[150].start
	for name, paths := range map[string][]string{
		"cut by end": {
			those(func(c sampleCall) bool { return c.start+c.latency < cut+3000 }, anonymous),
			those(func(c sampleCall) bool { return c.start+c.latency > cut }, anonymous)},
		"one filtered": {those(func(c sampleCall) bool { return c.input > 500 }, anonymous), saveCalls(t, calls, nil, anonymous...)},
		"both filtered, with ids": {
			those(func(c sampleCall) bool { return c.input > 400 }, nil), those(func(c sampleCall) bool { return c.input < 600 }, nil)},
	} {
		s, _ := loaded(t, Options{}, paths...)
		if got := rows(t, s, "SELECT count(*) FROM log"); got != "300" {
			t.Errorf("%s: %s rows, want 300", name, got)
		}
	}
}

func TestRepeatsThatMayBeOtherCallsAreCounted(t *testing.T) {
	t.Parallel()
	const storm = "started_at,latency_ms,status_code\n1774364645,3,429\n1774364645,3,429\n1774364646,3,429\n"
	_, summary := loaded(t, Options{}, saveTemp(t, "a.csv", storm), saveTemp(t, "b.csv", storm))
	wantWarning(t, summary, "left out 3 of its rows as repeats")
}

func TestARetryInTheNextFileIsNoRepeat(t *testing.T) {
	t.Parallel()
	const head = "operation_id,started_at,latency_ms,status_code\n"
	s, _ := loaded(t, Options{}, saveTemp(t, "1.csv", head+"a,1774364645,100,503\n"), saveTemp(t, "2.csv", head+"a,1774364645,100,200\n"))
	wantRows(t, s, "SELECT count(*), count(DISTINCT request_key) FROM log", "2 1")
}

func TestAnOpenRowGivesWayOnlyToItsOwnLog(t *testing.T) {
	t.Parallel()
	const head = "started_at,status_code,latency_ms\n"
	s, _ := loaded(t, Options{}, saveTemp(t, "a.csv", head+"1774364645,200,11\n1774364646,200,12\n1774364647,200,19\n1774364648,200,1"))
	mustLoad(t, s, Options{}, saveTemp(t, "b.csv", head+"1774364645,200,21\n1774364646,200,22\n1774364647,200,23\n1774364648,200,24\n"))
	wantRows(t, s, "SELECT latency_ms FROM log WHERE epoch(started_at) = 1774364648 ORDER BY 1", "1.0\n24.0")
	mustLoad(t, s, Options{}, saveTemp(t, "a.csv", head+"1774364645,200,11\n1774364646,200,12\n1774364647,200,19\n1774364648,200,1400\n"))
	wantRows(t, s, "SELECT latency_ms FROM log WHERE epoch(started_at) = 1774364648 ORDER BY 1", "24.0\n1400.0")
}

func TestALogOfSeveralBatchesCountsOnce(t *testing.T) {
	t.Parallel()
	many := manyRows(t)
	s, _ := loaded(t, Options{}, many)
	if summary := mustLoad(t, s, Options{}, many); summary.Added != 0 || 2*summary.Duplicates <= batchRows {
		t.Errorf("added %d rows and repeated %d, in batches of %d", summary.Added, summary.Duplicates, batchRows)
	}
}

func TestSmallLoadsDoNotRewriteALargerPart(t *testing.T) {
	t.Parallel()
	calls := sampleCalls(1, 100+maxSmallParts)
	s, _ := loaded(t, Options{}, saveCalls(t, calls[:100], nil))
	for i := range maxSmallParts {
		mustLoad(t, s, Options{}, saveCalls(t, calls[100+i:101+i], nil))
	}
	wantRows(t, s, "SELECT estimated_size FROM duckdb_tables() WHERE schema_name = 'parts' ORDER BY 1", "8\n100")
}

func TestACallThatWasStillRunningIsCompletedByItsLaterRow(t *testing.T) {
	t.Parallel()
	const header = "operation_id,started_at,latency_ms,status_code,cost_usd\n"
	s, _ := loaded(t, Options{}, saveTemp(t, "1.csv", header+"a,1774364645,,,\nb,1774364646,,,\nc,1774364647,,,\nz,1774360000,5,200,1\n"))
	mustLoad(t, s, Options{}, saveTemp(t, "2.csv", header+"a,1774364645,10,200,2\nb,1774364646,20,503,\nc,1774364647,30,200,3\nd,1774364648,40,200,4\n"))
	wantRows(t, s, "SELECT operation_id, outcome, latency_ms, cost_usd FROM log WHERE operation_id < 'z' ORDER BY started_at", `
		a accepted 10.0 2.0
		b overload 20.0 -
		c accepted 30.0 3.0
		d accepted 40.0 4.0`)
}
