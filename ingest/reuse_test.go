package ingest

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

// TestRowsOfOneIDAreDividedIntoRequests has an id for each case. A row is "start latency outcome" and then any
// other fields, with times in seconds. The result shows each request as the places of its rows.
func TestRowsOfOneIDAreDividedIntoRequests(t *testing.T) {
	t.Parallel()
	type cases map[string]struct{ rows, want string }
	for name, log := range map[string]cases{
		"one request": {
			"a retry and a fallback":       {"0 1 overload attempt=1, 2 1 overload attempt=2, 3 1 accepted attempt=3", "[0 1 2]"},
			"a long backoff":               {"0 1 rate_limit, 900 1 accepted", "[0 1]"},
			"a wait that the row states":   {"0 1 rate_limit retry_after_ms=7200000, 7300 1 accepted", "[0 1]"},
			"a call of five hours":         {"0 18000 timeout, 18001 1 accepted", "[0 1]"},
			"a hedge that lost":            {"0 5 accepted route=a, 2 3 cancelled route=a", "[0 1]"},
			"a hedge that ran to its end":  {"0 5 accepted route=a, 2 4 accepted route=b", "[0 1]"},
			"a hedge in whole seconds":     {"0 0.8 accepted route=a, 1 0.3 cancelled route=b", "[0 1]"},
			"an answer asked for again":    {"0 1 accepted attempt=1, 2 1 accepted attempt=2", "[0 1]"},
			"each route counts from 1":     {"0 1 overload attempt=1, 1 1 accepted attempt=1 kind=fallback", "[0 1]"},
			"a retry on another replica":   {"0 1 overload attempt=1 instance=a, 2 1 accepted attempt=2 instance=b", "[0 1]"},
			"a request row written last":   {"0 400 timeout, 400 1 accepted, 401 401 accepted event=request", "[0 1 2]"},
			"all rows have the same start": {"0 3 accepted, 0 1 overload, 0 2 overload", "[0 1 2]"},
		},
		"several": {
			"the same number later":       {"0 1 overload attempt=1, 9 1 accepted attempt=1", "[0] [1]"},
			"a first attempt after a 2nd": {"0 1 overload attempt=2, 9 1 accepted attempt=1", "[0] [1]"},
			"after an answer":             {"0 1 overload, 1 1 accepted, 3 1 overload, 4 1 accepted", "[0 1] [2 3]"},
			"another instance":            {"0 1 overload instance=a, 1 1 accepted instance=b", "[0] [1]"},
			"the next day":                {"0 1 overload attempt=1, 86400 1 accepted attempt=2", "[0] [1]"},
			"two primaries":               {"0 1 overload kind=primary, 2 1 accepted kind=primary", "[0] [1]"},
			"a session's failed turn":     {"0 1 accepted, 9 1 overload, 300 1 accepted", "[0] [1] [2]"},
			"a turn after thinking":       {"0 1 accepted, 9 1 overload, 30 1 accepted", "[0] [1] [2]"},
			"a turn with another prompt":  {"0 1 accepted, 9 1 overload input_tokens=50, 11 1 accepted input_tokens=70", "[0] [1] [2]"},
			"a turn that was throttled":   {"0 1 accepted, 9 1 rate_limit, 40 1 accepted", "[0] [1 2]"},
			"a failed turn and no other":  {"0 1 overload, 300 1 accepted", "[0] [1]"},
			"a session's parallel calls":  {"0.1 5 accepted, 0.2 4 accepted, 0.3 3 overload", "[0] [1] [2]"},
			"request rows":                {"0 1 overload event=request, 0 1 overload, 5 2 accepted event=request, 5 2 accepted", "[0 1] [2 3]"},
			"one that made no attempt":    {"0 0 skipped event=request, 30 1 accepted", "[0] [1]"},
			"replicas that both retry": {
				"0 1 overload attempt=1 instance=a, 0.5 3 overload attempt=1 instance=b, 3.6 1 accepted attempt=2 instance=a, 9 1 accepted attempt=2 instance=b",
				"[0 2] [1 3]"},
		},
	} {
		var text strings.Builder
		for id, c := range log {
			for i, row := range strings.Split(c.rows, ", ") {
				words := strings.Fields(row)
				fmt.Fprintf(&text, `{"operation_id":%q,"label_case":%[1]q,"label_place":%d,"started_at":%f,"latency_ms":%se3,"outcome":%q`,
					id, i, 1774364645+testkit.Must(strconv.ParseFloat(words[0], 64)), words[1], words[2])
				for _, word := range words[3:] {
					key, value, _ := strings.Cut(word, "=")
					fmt.Fprintf(&text, ",%q:%q", key, value)
				}
				text.WriteString("}\n")
			}
		}
		s, _ := loaded(t, Options{}, saveTemp(t, "log.jsonl", text.String()))
		for id, c := range log {
			got := rows(t, s, "SELECT '[' || string_agg(label_place, ' ' ORDER BY label_place) || ']' FROM log WHERE label_case = "+Quote(id)+
				" GROUP BY request_key ORDER BY 1")
			if got = strings.ReplaceAll(got, "\n", " "); got != c.want {
				t.Errorf("%s: %s: %s, want %s", name, id, got, c.want)
			}
		}
	}
}

const countersHeader = "event,operation_id,attempt,attempt_id,instance,started_at,latency_ms,route,outcome,output_tokens,label_truth"

// counterLog is the rows of a process that numbers its requests from 0, from a time in seconds before a midnight.
// label_truth names each request.
func counterLog(random *rand.Rand, instance string, from float64) (lines []string) {
	const midnight, requests = 1774396800, 40
	for i := range requests {
		arrival := midnight + from + 3*(float64(i)+random.Float64())
		at, outcome := arrival, "overload"
		row := func(event, attempt, id, route string, start, end float64) {
			tokens := ""
			if outcome == "accepted" {
				tokens = fmt.Sprint(1 + random.IntN(900))
			}
			lines = append(lines, fmt.Sprintf("%s,r%d,%s,%s,%s,%.3f,%.1f,%s,%s,%s,%[5]s/%[11]v/%[2]d",
				event, i, attempt, id, instance, start, (end-start)*1e3, route, outcome, tokens, from))
		}
		for attempt := 1; attempt <= 3 && outcome != "accepted"; attempt++ {
			if random.IntN(3) > 0 {
				outcome = "accepted"
			}
			end := at + 4*random.Float64()
			row("attempt", fmt.Sprint(attempt), fmt.Sprintf("r%d.%d", i, attempt), []string{"main", "backup"}[attempt/3], at, end)
			at = end + 0.01
		}
		row("request", "", "", "", arrival, at)
	}
	return lines
}

// saveCSV writes lines under a header, without the named columns.
func saveCSV(t *testing.T, header string, lines []string, without ...string) string {
	names := strings.Split(header, ",")
	var text strings.Builder
	for _, line := range append([]string{header}, lines...) {
		var cells []string
		for i, cell := range strings.Split(line, ",") {
			if !slices.Contains(without, names[i]) {
				cells = append(cells, cell)
			}
		}
		text.WriteString(strings.Join(cells, ",") + "\n")
	}
	return saveTemp(t, "log.csv", text.String())
}

func TestIDsThatRestartKeepRequestsApart(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	// A process that runs over midnight, its restart, the next day's, and a replica beside the first.
	runs := [][]string{counterLog(random, "a", -60), counterLog(random, "a", 90), counterLog(random, "a", 86340), counterLog(random, "b", -60)}
	for name, c := range map[string]struct {
		runs    int
		without []string
	}{
		"every field":            {4, nil},
		"no numbers or call ids": {4, []string{"attempt", "attempt_id"}},
		"no instance":            {3, []string{"instance"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := slices.Concat(runs[:c.runs]...)
			wantTruth := func(s *Store) {
				t.Helper()
				wantRows(t, s, "SELECT count(*), count(DISTINCT request_key), count(DISTINCT (request_key, label_truth)) FROM log",
					fmt.Sprint(len(all), 40*c.runs, 40*c.runs))
			}
			// The rows of a request are spread over the files.
			var files []string
			for i := range 3 {
				var lines []string
				for ; i < len(all); i += 3 {
					lines = append(lines, all[i])
				}
				files = append(files, saveCSV(t, countersHeader, lines, c.without...))
			}
			whole := saveCSV(t, countersHeader, all, c.without...)
			one, summary := loaded(t, Options{}, whole)
			wantTruth(one)
			wantWarning(t, summary, fmt.Sprintf("%d requests have the operation_id of another", 40*(c.runs-1)))
			several, _ := loaded(t, Options{}, files...)
			wantTruth(several)

			// Loads that end in the middle of requests, and come out of order.
			inLoads := tempStore(t)
			chunks := slices.Collect(slices.Chunk(all, len(all)/5+1))
			for _, i := range []int{1, 0, 4, 2, 3} {
				mustLoad(t, inLoads, Options{}, saveCSV(t, countersHeader, chunks[i], c.without...))
			}
			wantTruth(inLoads)
			export := filepath.Join(t.TempDir(), "export.csv")
			_, err := inLoads.Export(t.Context(), export)
			testkit.Check(t, err)
			mustLoad(t, inLoads, Options{}, whole, export)
			wantTruth(inLoads)
			again, _ := loaded(t, Options{}, export)
			const names = "SELECT DISTINCT operation_id, request_key, label_truth FROM log ORDER BY ALL"
			wantRows(t, again, names, rows(t, inLoads, names))
		})
	}
}

func TestAStoredRequestKeepsItsNameAndItsChecks(t *testing.T) {
	t.Parallel()
	const head = "operation_id,started_at,latency_ms,status_code\n"
	s, _ := loaded(t, Options{}, saveTemp(t, "2.csv", head+"r,2026-03-02T10:00:00Z,2,200\nq#7,2026-03-02T10:00:00Z,9,200\n"))
	mustLoad(t, s, Options{}, saveTemp(t, "1.csv", head+"r,2026-03-01T10:00:00Z,1,200\nq#7,2026-03-01T10:00:00Z,8,200\n"))
	checks := saveTemp(t, "checks.csv", "request_id,validation\nr,passed\nr#2,failed\n")
	summary := mustLoad(t, s, Options{Checks: []string{checks}}, saveTemp(t, "3.csv", head+"r,2026-03-03T10:00:00Z,3,200\nr#3,2026-03-03T11:00:00Z,4,200\n"))
	wantWarning(t, summary, "holds for all of its requests")
	wantRows(t, s, "SELECT operation_id, outcome, validation FROM log ORDER BY latency_ms", `
		r#2   validation failed
		r     accepted   passed
		r#4   accepted   passed
		r#3   accepted   passed
		q#7#8 accepted   -
		q#7   accepted   -`)
}
