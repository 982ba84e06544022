package ingest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

// repeated returns n lines from a pattern, in which %[1]d is a Unix time that goes up by a second.
func repeated(n, from int, pattern string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, pattern+"\n", 1774364645+from+i)
	}
	return b.String()
}

func TestAnOddCellIsReadOrUnknownAndItsCallStays(t *testing.T) {
	t.Parallel()
	s, summary := loaded(t, Options{}, saveTemp(t, "log.csv", `operation_id,started_at,latency_ms,status_code,outcome,output_tokens,stream
a,1774364645,1200ms,200 OK,,12.0,1.0
b,1774364645,1.2 s,HTTP 429,,,
c,1774364645,,503 Service Unavailable,,-1,
d,1774364645,-1,timeout,,,
e,1774364645,timeout,,,,
f,1774364645,,,,,
g,1774364645,slow,200,,12.5,maybe
h,,5,Too Many Requests,,,
i,soon,5,200,,,
j,1774364645,5,-1,,,
k,1774364645,5,28,,,
l,1774364645,5,oops,,40,
m,1774364645,5,,exploded,,
n,1774364645,5,200,exploded,,
o,1774364645,5,200,exploded,40,
p,1774364645,5,200,parse_failed,40,
q,1774364645,5,,RateLimitError,,
r,1774364645,5,,completed,,
s,1774364645,5,Overloaded,,,
t,1774364645,timeout,200,,,
u,1774364645,5,200,???,,
v,1774364645,5,,No Error,,
`))
	wantRows(t, s, "SELECT operation_id, latency_ms, status_code, outcome, output_tokens, stream FROM log ORDER BY 1", `
		a 1200.0 200 accepted   12 true
		b 1200.0 429 rate_limit -  -
		c -      503 overload   -  -
		d -      -   timeout    -  -
		e -      -   timeout    -  -
		f -      -   ambiguous  -  -
		g -      200 accepted   -  -
		h 5.0    429 rate_limit -  -
		i 5.0    200 accepted   -  -
		j 5.0    -   ambiguous  -  -
		k 5.0    -   ambiguous  -  -
		l 5.0    -   accepted   40 -
		m 5.0    -   ambiguous  -  -
		n 5.0    200 ambiguous  -  -
		o 5.0    200 accepted   40 -
		p 5.0    200 ambiguous  40 -
		q 5.0    -   rate_limit -  -
		r 5.0    -   accepted   -  -
		s 5.0    -   overload   -  -
		t -      200 accepted   -  -
		u 5.0    200 accepted   -  -
		v 5.0    -   accepted   -  -`)
	wantWarning(t, summary, `latency_ms is unknown on 4 of 22 rows, where it is not a number from 0 to 1000000000 (such as "-1")`)
	wantWarning(t, summary, `status_code is unknown on 3 of 22 rows, where it is not an HTTP status`)
	wantWarning(t, summary, `started_at is unknown on 1 of 22 rows`)
}

func TestAnEndBeforeItsStartIsUnknown(t *testing.T) {
	t.Parallel()
	const head = "started_at,ended_at,outcome\n"
	s, summary := loaded(t, Options{}, saveTemp(t, "log.csv", head+"1774364645,1774364647,ok\n1774364650,1774364649,ok\n,1774364660,timeout\n"))
	wantRows(t, s, "SELECT epoch(started_at)::BIGINT, latency_ms FROM log ORDER BY 1", "1774364645 2000.0\n1774364650 -\n1774364660 -")
	wantWarning(t, summary, "ended_at is unknown on 1 of 3 rows, where it is not a time at or after the start")
	_, err := s.Load(t.Context(), []string{saveTemp(t, "swapped.csv", head+repeated(12, 0, "%d,1774364000,ok"))}, Options{})
	wantError(t, err, `swapped.csv:2: ended_at "1774364000" is not a time at or after the start`)
}

func TestAMostlyUnreadableColumnIsRefusedUnlessItsCallsFailed(t *testing.T) {
	t.Parallel()
	const head = "started_at,latency_ms,status_code,ttft_ms,retry_after_ms\n"
	s, dir := tempStore(t), t.TempDir()
	testkit.Save(t, dir, "a.csv", head+repeated(40, 0, "%d,900,200,,"))
	testkit.Save(t, dir, "b.csv", head+repeated(1, 40, "%d,900,200,,")+repeated(10, 41, "%d,9000000000,200,,"))
	_, err := s.Load(t.Context(), []string{dir}, Options{})
	wantError(t, err, "latency_ms cannot be read on 10 of 11 rows that show no failure, so nothing was loaded", "--map", `b.csv:3: latency_ms "9000000000" is not a number`)
	_, err = s.Load(t.Context(), []string{saveTemp(t, "words.csv", "started_at,latency_ms,outcome\n"+repeated(10, 0, "%d,9,fine")+repeated(20, 10, "%d,9,timeout"))}, Options{})
	wantError(t, err, `words.csv:2: outcome "fine" is not one of accepted`)

	mustLoad(t, s, Options{}, saveTemp(t, "outage.csv", head+repeated(30, 0, "%d,lost,503,-1,")+repeated(11, 30, "%d,900,200,-1,")+repeated(1, 41, "%d,900,200,,soon")))
	wantRows(t, s, "SELECT outcome, count(*), count(latency_ms), count(ttft_ms) FROM log GROUP BY 1 ORDER BY 1", "accepted 12 12 0\noverload 30 0 0")
}

func TestZerosOfACallWithoutAnAnswerAreUnknown(t *testing.T) {
	t.Parallel()
	s, _ := loaded(t, Options{}, saveTemp(t, "log.csv", "started_at,outcome,latency_ms,ttft_ms,input_tokens,output_tokens,cost_usd\n"+
		"1774364641,timeout,30000,0,0,0,0\n1774364642,overload,0,0,70,0,0\n1774364643,accepted,0,0,70,0,0\n"+
		"1774364644,refusal,90,,70,0,0\n1774364645,cancelled,0,,0,0,0\n1774364646,skipped,0,,,,\n"))
	wantRows(t, s, "SELECT outcome, latency_ms, ttft_ms, input_tokens, output_tokens, cost_usd FROM log ORDER BY started_at", `
		timeout   30000.0 -   -  - -
		overload  -       -   70 - -
		accepted  0.0     0.0 70 0 0.0
		refusal   90.0    -   70 0 0.0
		cancelled 0.0     -   -  - -
		skipped   0.0     -   -  - -`)
}

func TestAFlagOrABlankIsNoErrorText(t *testing.T) {
	t.Parallel()
	for _, field := range []string{"error_type", "error_message"} {
		var log strings.Builder
		for i, value := range []string{`false`, `0`, `"None"`, `"OK"`, `{}`, `[]`, `"no error"`, `{"code": null, "message": ""}`, `true`, `1`, `{"code": "rate_limit_exceeded"}`} {
			fmt.Fprintf(&log, `{"started_at": %d, "latency_ms": 5, %q: %s}`+"\n", 1774364645+i, field, value)
		}
		withStatus := saveTemp(t, "log.csv", "started_at,latency_ms,status_code,"+field+"\n1774364700,5,503,TRUE\n")
		s, _ := loaded(t, Options{}, saveTemp(t, "log.jsonl", log.String()), withStatus)
		wantRows(t, s, "SELECT outcome, count(*), count(error_type) FROM log GROUP BY 1 ORDER BY min(started_at)", "accepted 8 0\nambiguous 2 0\nrate_limit 1 0\noverload 1 0")
	}
}

func TestRowsThatAreNoCallsAreSetAside(t *testing.T) {
	t.Parallel()
	s, summary := loaded(t, Options{}, saveTemp(t, "log.csv", "started_at,latency_ms,model,error_type\n"+repeated(6, 0, "%d,5,m,")+
		",5,m,\n1774364700,,m,\n"+ // calls, each with a blank cell
		"Total,35,all,\n,35,,\n1774364701,,,\n"))
	wantRows(t, s, "SELECT line FROM rejects ORDER BY 1", "10\n11\n12")
	if summary.Added != 8 {
		t.Errorf("added %d rows, want 8", summary.Added)
	}
}

func TestWithoutEndingsOnlyALatencyShowsAnAnswer(t *testing.T) {
	t.Parallel()
	s, _ := loaded(t, Options{}, saveTemp(t, "log.csv", "started_at,latency_ms\n1774364641,5\n1774364642,6\n1774364643,\n1774364644,-1\n1774364645,timed out\n"))
	wantRows(t, s, "SELECT outcome FROM log ORDER BY started_at", "accepted\naccepted\nambiguous\nambiguous\ntimeout")
}

func TestShiftedCellsPutNoPromptInTheStore(t *testing.T) {
	t.Parallel()
	for head, rows := range map[string][2]string{
		"started_at,latency_ms,prompt,route,input_tokens,note":        {"%d,5,hello,main,7,", "1774364600,5,say,SECRET,main,7"},
		"started_at,latency_ms,prompt,operation_id,input_tokens,note": {"%d,5,hello,r%[1]d,7,", "1774364600,5,say,SECRET1,r0,7"},
		"started_at,latency_ms,prompt,input_tokens,error_type,a,b":    {"%d,5,hello,7,,,", "1774364600,5,say,SECRET,SECRET word,7,"},
		"started_at,note,latency_ms,route,prompt":                     {"%d,,5,main,hello", "1774364600,5,main,SECRET,please"},
		"started_at,latency_ms,prompt,label_team,input_tokens,note":   {"%d,5,hello,red,7,", "1774364600,5,say,SECRET,red,7"},
	} {
		db := filepath.Join(t.TempDir(), "store.duckdb")
		summary := loadInto(t, db, Options{}, saveTemp(t, "log.csv", head+"\n"+repeated(3, 0, rows[0])+rows[1]+"\n"))
		file, err := os.ReadFile(db)
		testkit.Check(t, err)
		if strings.Contains(string(file)+fmt.Sprint(summary), "SECRET") || summary.Added != 4 {
			t.Errorf("%s: %d of 4 rows were added, or a piece of a prompt is in the store's file or a warning", head, summary.Added)
		}
	}
	// The cells around the names read well, so the odd one is no sign of a shift.
	s, _ := loaded(t, Options{}, saveTemp(t, "log.csv", "started_at,prompt,operation_id,route,latency_ms,input_tokens\n"+
		repeated(3, 0, "%d,hello,r%[1]d,main,5,7")+"1774364600,hello,b,spare one,5,many\n1774364601,hello,c,dead,error,-1\n"))
	wantRows(t, s, "SELECT operation_id, route FROM log WHERE input_tokens IS NULL ORDER BY 1", "b spare one\nc dead")
}

func TestAnObjectIsNeverStored(t *testing.T) {
	t.Parallel()
	log := saveTemp(t, "log.jsonl", repeated(3, 0, `{"started_at": %d, "latency_ms": 5, "model": "[prod] m", "team": "red", "params": {"key": "SECRET"}}`)+
		`{"started_at": 1774364600, "latency_ms": 5, "model": {"key": "SECRET"}, "team": ["SECRET"], "session_id": "{'key': 'SECRET'}", "region": [1]}`)
	s, summary := loaded(t, Options{Labels: []string{"team"}}, log)
	wantRows(t, s, "SELECT DISTINCT model, label_team, session_id, region FROM log ORDER BY 1", "[prod] m red - -\n- - - -")
	wantWarning(t, summary, "the label team is unknown on 1 of 4 rows, where it is not a single value")
	_, err := s.Load(t.Context(), []string{saveTemp(t, "more.jsonl", `{"started_at": 1774364700, "latency_ms": 5, "params": {"key": "SECRET"}}`)}, Options{Labels: []string{"params"}})
	wantError(t, err, "more.jsonl:1: the label params is not a single value", "name a key inside it")
	wantNoSecret(t, everything(t, s)+fmt.Sprint(summary, err))
}
