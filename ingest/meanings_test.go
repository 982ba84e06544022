package ingest

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

// minutely returns a native CSV of n calls, a minute apart, with more columns whose cells come from rest.
func minutely(t *testing.T, n int, columns string, rest func(i int) string) string {
	text := "operation_id,started_at," + columns + "\n"
	for i := range n {
		text += fmt.Sprintf("r%02d,%d,%s\n", i, 1772400000+60*i, rest(i))
	}
	return saveTemp(t, "log.csv", text)
}

func listed(t *testing.T, columns string, cells ...string) string {
	return minutely(t, len(cells), columns, func(i int) string { return cells[i] })
}

func refusal(t *testing.T, opts Options, path string, phrases ...string) string {
	t.Helper()
	_, err := tempStore(t).Load(t.Context(), []string{path}, opts)
	if err == nil {
		t.Fatalf("%s was loaded, want an error with %q", path, phrases)
	}
	wantError(t, err, phrases...)
	return err.Error()
}

func mapped(t *testing.T, text string) Options { return Options{Map: saveTemp(t, "map.yaml", text)} }

func TestCellsThatTellOfTheEnd(t *testing.T) {
	s, _ := loaded(t, Options{}, listed(t, "latency_ms,status_code,finish_reason,error_type",
		"900,200,TIMEOUT,", "900,200,abort,", "900,200,cancelled,", "900,200,upstream_error,", "900,200,rate_limit_exceeded,",
		"900,200,pause_turn,", "900,200,stop,(null)", `900,"502, 200",stop,<none>`, "900,502 : 504 : 503,,"))
	wantRows(t, s, "SELECT outcome, upstream_attempts FROM log ORDER BY operation_id", `
		timeout 1
		ambiguous 1
		cancelled 1
		ambiguous 1
		rate_limit 1
		accepted 1
		accepted 1
		accepted 2
		overload 3`)

	path := minutely(t, 12, "latency_ms,status_code,output_tokens,error_type", func(int) string { return "900,200,40,healthy" })
	refusal(t, Options{}, path, "the same unknown error_type")
	s, _ = loaded(t, mapped(t, "values: {error_type: {healthy: none}}"), path)
	wantRows(t, s, "SELECT DISTINCT outcome FROM log", "accepted")
}

func TestUnreadFailureColumns(t *testing.T) {
	for column, cells := range map[string][2]string{
		"Success": {"True", "False"}, "timed_out": {"0", "1"}, "error": {"{}", "overloaded_error"}, "status": {"done", "failed"},
		"timeout": {"false", "true"}, "failure_reason": {"", "stream reset"},
	} {
		t.Run(column, func(t *testing.T) {
			header := "latency_ms,status_code," + column
			path := listed(t, header, "900,200,"+cells[0], "900,200,"+cells[1])
			_, starter, _ := strings.Cut(refusal(t, Options{}, path, column, "1 rows"), "\n\n")
			s, _ := loaded(t, mapped(t, starter), path)
			wantRows(t, s, "SELECT outcome = 'accepted' FROM log ORDER BY operation_id", "true\nfalse")
			// The column adds nothing where the status agrees with it.
			loaded(t, Options{}, listed(t, header, "900,200,"+cells[0], "900,503,"+cells[1]))
		})
	}
	const row = `{"started_at": %d, "latency_ms": 900, "status_code": 200%s}` + "\n"
	var text strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&text, row, 1772400000+i, "")
	}
	late := saveTemp(t, "late.jsonl", text.String()+fmt.Sprintf(row, 1772409000, `, "error": {"type": "overloaded_error"}`))
	refusal(t, Options{}, late, `"error"`)
	_, summary := loaded(t, mapped(t, "version: 1"), late)
	wantWarning(t, summary, "marks as failed 1 rows")
}

func TestCacheWithinOrApart(t *testing.T) {
	const anthropic = "latency_ms,status_code,model,input_tokens,cache_read_input_tokens,cache_creation_input_tokens"
	const sums = "SELECT model, sum(input_tokens), sum(cached_input_tokens) FROM log GROUP BY 1 ORDER BY 1"
	s, _ := loaded(t, Options{}, minutely(t, 10, anthropic, func(int) string { return "900,200,a,1100,1000,0" }))
	wantRows(t, s, sums, "a 11000 10000")

	s, summary := loaded(t, Options{}, listed(t, "latency_ms,status_code,model,input_tokens,cachedTokens,cache_write_tokens",
		"900,200,apart,10,1000,0", "900,200,apart,2000,1000,50", "900,200,within,2000,1000,", "900,200,writes,1010,1000,300"))
	wantRows(t, s, sums, "apart 4060 2000\nwithin 2000 1000\nwrites 1310 1000")
	wantWarning(t, summary, "added to it on 3 rows")

	open := listed(t, anthropic, "900,200,a,5000,1000,200")
	lines := strings.Split(refusal(t, Options{}, open, "not clear whether input_tokens includes"), "\n")
	for line, want := range map[int]string{2: "a 5000 1000", 4: "a 6200 1000"} {
		s, _ = loaded(t, mapped(t, lines[line]), open)
		wantRows(t, s, sums, want)
	}
}

func TestSecondsAsMilliseconds(t *testing.T) {
	const header = "status_code,latency_ms,output_tokens"
	seconds := minutely(t, 12, header, func(i int) string { return fmt.Sprintf("200,%d.25,%d", 1+i, 100+60*i) })
	refusal(t, Options{}, seconds, "seems to hold seconds", "units: {latency_ms: s}")
	s, _ := loaded(t, mapped(t, "units: {latency_ms: s}"), seconds)
	wantRows(t, s, "SELECT min(latency_ms) FROM log", "1250.0")

	_, summary := loaded(t, Options{}, minutely(t, 30, header, func(i int) string { return fmt.Sprintf("200,1.%d,300", i) }))
	wantWarning(t, summary, "It was read as milliseconds")
	_, summary = loaded(t, Options{}, minutely(t, 30, header+",cache_hit", func(i int) string { return fmt.Sprintf("200,1.%d,%d,true", i, 300+i) }))
	if len(summary.Warnings) > 0 {
		t.Errorf("cache hits gave the warnings %q", summary.Warnings)
	}
}

func TestFailingExpression(t *testing.T) {
	opts := mapped(t, "expressions:\n  input_tokens: size::INTEGER\n  output_tokens: size::INTEGER + 1")
	message := refusal(t, opts, listed(t, "latency_ms,size", "900,private words", "900,more words", "900,7"), "map.yaml:2", "fails on 2 of 3 rows")
	if strings.Contains(message, "words") {
		t.Errorf("the error shows a cell: %s", message)
	}
	s, summary := loaded(t, opts, listed(t, "latency_ms,size", "900,many", "900,", "900,", "900,7"))
	wantRows(t, s, "SELECT input_tokens, output_tokens FROM log WHERE input_tokens > 0", "7 8")
	wantWarning(t, summary, "input_tokens is unknown on 1 of 4 rows")
}

func TestJoinedJSONLines(t *testing.T) {
	row := func(i int) string {
		return fmt.Sprintf(`{"started_at": %d, "latency_ms": 900, "status_code": 200, "note": "}{"}`, 1772400000+i)
	}
	text := row(0) + "\n" + row(1) + row(2) + byteOrderMark + row(3) + "\n" + byteOrderMark + row(4) + "\n" + row(5) + `{"started_at": 17` + "\n" + row(6)
	for _, compression := range []string{"none", "gzip", "zstd"} {
		var packed bytes.Buffer
		w, finish, err := packer(&packed, compression)
		testkit.Check(t, err)
		_, err = w.Write([]byte(text))
		testkit.Check(t, err)
		testkit.Check(t, finish())
		_, summary := loaded(t, Options{}, saveTemp(t, "log", packed.String()))
		if summary.Added != 7 || len(summary.Rejects) != 1 || summary.Rejects[0].Line != 4 {
			t.Errorf("%s: added %d rows and set aside %v, want 7, and the cut one on line 4", compression, summary.Added, summary.Rejects)
		}
	}
}

func TestGatewayFailuresWithoutAStatus(t *testing.T) {
	span := func(id, status, usage string) string {
		return `{"traceId": "` + id + `", "spanId": "` + id + `", "name": "chat", "kind": 3, "startTimeUnixNano": "177240000` + id + `000000000",
			"endTimeUnixNano": "1772400009000000000", "status": {` + status + `},
			"events": [{"name": "exception", "attributes": [{"key": "exception.type", "value": {"stringValue": "RateLimitError"}}]}],
			"attributes": [{"key": "gen_ai.request.model", "value": {"stringValue": "m"}}` + usage + `]}`
	}
	for name, text := range map[string]string{
		"otel": "[" + span("1", "", "") + "," + span("2", `"code": 1`, "") + "," +
			span("3", "", `, {"key": "gen_ai.usage.output_tokens", "value": {"intValue": "9"}}`) + "]",
		"langfuse": `id,trace_id,type,level,model,start_time,end_time,completion_tokens
a,a,GENERATION,DEFAULT,m,1772400001,,0
b,b,GENERATION,DEFAULT,m,1772400002,,9
c,c,GENERATION,DEFAULT,m,1772400003,1772400004,0`,
		"spend": `request_id,call_type,model,startTime,endTime,spend,prompt_tokens,completion_tokens
a,acompletion,m,1772400001,1772400009,0,0,0
b,acompletion,m,1772400002,1772400009,0,50,9
c,amoderation,m,1772400003,1772400009,0,0,0`,
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := loaded(t, Options{}, saveTemp(t, name, text))
			wantRows(t, s, "SELECT outcome = 'accepted' FROM log ORDER BY started_at", "false\ntrue\ntrue")
		})
	}
}

func TestMissingPages(t *testing.T) {
	page := func(i int) string {
		return saveTemp(t, "page.json", fmt.Sprintf(`{"data": [{"started_at": %d, "latency_ms": 900, "status_code": 200}], "meta": {"totalItems": 2}}`, 1772400000+i))
	}
	s, first := loaded(t, Options{}, page(1))
	wantWarning(t, first, "it has 2 rows, and its pages here hold 1")
	_, together := loaded(t, Options{}, page(1), page(2))
	if warnings := append(together.Warnings, mustLoad(t, s, Options{}, page(2)).Warnings...); len(warnings) > 0 {
		t.Errorf("all pages gave the warnings %q", warnings)
	}
}
