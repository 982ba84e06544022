package ingest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const turnsHeader = "operation_id,started_at,latency_ms,status_code,label_truth"

// traffic makes unnumbered calls, a tenth of which fail. label_truth names each request.
type traffic struct {
	requests int
	pause    float64 // the mean between requests, in seconds
	retried  float64 // the share of failures that are tried again, after about a second
	id       func(i int, failed bool) string
}

func (tr traffic) lines(seed uint64) (lines []string) {
	random, at := rand.New(rand.NewPCG(seed, 7)), 1774364645.0
	for i := range tr.requests {
		at += tr.pause * random.ExpFloat64()
		for again := true; again; {
			failed, latency, status := random.IntN(10) == 0, 0.2+random.Float64(), 200
			if failed {
				status = 503
			}
			lines = append(lines, fmt.Sprintf("%s,%.3f,%.0f,%d,%d/%d", tr.id(i, failed), at, latency*1e3, status, seed, i))
			at += latency
			if again = failed && random.Float64() < tr.retried; again {
				at += 0.8 + 0.4*random.Float64()
			}
		}
	}
	return lines
}

func counter(i int, _ bool) string { return fmt.Sprint(i) }

func wantTrueRequests(t *testing.T, s *Store, n int) {
	t.Helper()
	wantRows(t, s, "SELECT count(DISTINCT request_key), count(DISTINCT (request_key, label_truth)) FROM log", fmt.Sprint(n, n))
}

func TestAPlaceholderJoinsNoFailures(t *testing.T) {
	t.Parallel()
	for word, tr := range map[string]traffic{
		"Unknown":                              {requests: 40, pause: 0.1},
		"00000000-0000-0000-0000-000000000000": {requests: 40, pause: 5},
		"0":                                    {requests: 60, pause: 30}, // also the first answer's id
		"req_absent":                           {requests: 500, pause: 1},
		"seldom":                               {requests: 180, pause: 60},
	} {
		t.Run(word, func(t *testing.T) {
			t.Parallel()
			tr.id = func(i int, failed bool) string { return map[bool]string{true: word, false: fmt.Sprint(i)}[failed] }
			lines := tr.lines(1)
			s, _ := loaded(t, Options{}, saveCSV(t, turnsHeader, lines[:len(lines)*9/10]))
			mustLoad(t, s, Options{}, saveCSV(t, turnsHeader, lines))
			wantTrueRequests(t, s, tr.requests)
		})
	}
}

func TestLongChainsOfRetriesAreNoPlaceholders(t *testing.T) {
	t.Parallel()
	var lines []string
	chain := func(id string, failures, lastStatus int) {
		for i := range failures {
			lines = append(lines, fmt.Sprintf("%s,%d,100,503,%[1]s", id, 1774364645+10*i))
		}
		lines = append(lines, fmt.Sprintf("%s,%d,100,%d,%[1]s", id, 1774364645+10*failures, lastStatus))
	}
	chain("0", 3, 503)
	chain("patient", 60, 200)
	s, _ := loaded(t, Options{}, saveCSV(t, turnsHeader, lines))
	wantTrueRequests(t, s, 2)
	for i := range 8 {
		chain(fmt.Sprint("outage", i), 40, 503)
	}
	s, _ = loaded(t, Options{}, saveCSV(t, turnsHeader, lines))
	wantTrueRequests(t, s, 10)
}

func TestEqualFailuresUnderAPlaceholderAllCount(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"operation_id", "trace_id", "attempt_id"} {
		path := saveTemp(t, "log.csv", id+",started_at,latency_ms,status_code\n"+strings.Repeat("unknown,1774364645,3,429\n", 3)+"unknown,1774364646,3,429\n")
		s, _ := loaded(t, Options{}, path)
		mustLoad(t, s, Options{}, path)
		wantRows(t, s, "SELECT count(*), count(DISTINCT request_key) FROM log", "4 4")
	}
}

func TestARequestDoesNotSpanReplicas(t *testing.T) {
	t.Parallel()
	// The counters drift apart, and one replica's file is rotated between a failure and its retry.
	a := traffic{requests: 400, pause: 20, retried: 0.5, id: counter}.lines(1)
	b := traffic{requests: 400, pause: 23, retried: 0.5, id: counter}.lines(2)
	cut := len(a) / 2
	for strings.Split(a[cut], ",")[0] != strings.Split(a[cut-1], ",")[0] {
		cut++
	}
	s, _ := loaded(t, Options{}, saveCSV(t, turnsHeader, a[:cut]), saveCSV(t, turnsHeader, a[cut:]), saveCSV(t, turnsHeader, b))
	wantTrueRequests(t, s, 800)
}

func TestPausesTellASessionsRetriesFromItsTurns(t *testing.T) {
	t.Parallel()
	session := func(i int, _ bool) string { return fmt.Sprint("s", i/8) }
	for warning, retried := range map[string]float64{"failures count as failed requests": 0, "more requests may have failed": 1} {
		s, summary := loaded(t, Options{}, saveCSV(t, turnsHeader, traffic{requests: 800, pause: 5, retried: retried, id: session}.lines(3)))
		wantTrueRequests(t, s, 800)
		wantWarning(t, summary, warning)
	}
}

func TestAProvidersIDShowsARepeat(t *testing.T) {
	t.Parallel()
	const header = "provider_request_id,started_at,latency_ms,status_code"
	answers := []string{"c1,1774364645,700,200", "c2,1774364646,800,200", "c3,1774364647,900,200"}
	// Neither a word for none nor an id that other calls have is the provider's.
	failures := []string{"unknown,1774364645,3,429", "x,1774364646,3,429", "x,1774364647,3,429"}
	path := saveCSV(t, header, slices.Concat(answers, failures, answers[1:], failures))
	s, summary := loaded(t, Options{}, path)
	if summary.Duplicates != 2 {
		t.Errorf("%d repeats, want 2", summary.Duplicates)
	}
	mustLoad(t, s, Options{}, path)
	wantRows(t, s, "SELECT status_code, count(*), count(DISTINCT request_key) FROM log GROUP BY ALL ORDER BY ALL", "200 3 3\n429 6 6")
}
