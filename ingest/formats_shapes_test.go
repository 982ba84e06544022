package ingest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestPollsAreNotModelCalls(t *testing.T) {
	t.Parallel()
	for name, path := range map[string]string{
		"otel": logOf(t, spanRow, attributes("gen_ai.operation.name=chat"), attributes("gen_ai.operation.name=fetch_response"),
			attributes("ai.operationId=ai.streamText gen_ai.request.model=small")),
		"litellm":       logOf(t, litellmRow, `"call_type": "aresponses"`, `"call_type": "aget_responses"`, `"call_type": "aretrieve_batch", "prompt_tokens": 0`),
		"litellm-spend": logOf(t, spendRow, `"call_type": "acompletion"`, `"call_type": "afile_content"`),
		"bifrost":       logOf(t, bifrostRow, `"object": "chat_completion"`, `"object": "list_models"`, `"object": "count_tokens"`),
		"envoy":         logOf(t, envoyRow, `"method": "POST"`, `"method": "GET"`, `"x-envoy-origin-path": "/v1/messages/count_tokens?beta=true"`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := loaded(t, Options{}, path)
			wantRows(t, s, "SELECT second(started_at) FROM log", "0")
		})
	}
}

func TestVercelsSpansAreSingleTries(t *testing.T) {
	t.Parallel()
	s, _ := loaded(t, Options{}, logOf(t, spanRow,
		attributes("ai.operationId=ai.streamText.doStream gen_ai.request.model=small gen_ai.response.finish_reasons=content-filter ai.response.msToFirstChunk=250"),
		attributes("ai.operationId=ai.embed.doEmbed ai.model.id=vectors ai.model.provider=acme.embedding ai.usage.tokens=7")))
	wantRows(t, s, "SELECT model, outcome, ttft_ms, stream, input_tokens, covers FROM log ORDER BY started_at", `
		small   refusal  250.0 true  - attempt
		vectors accepted -     false 7 attempt`)
}

func TestBifrostsOwnTimeoutIsACut(t *testing.T) {
	t.Parallel()
	s, _ := loaded(t, Options{}, logOf(t, bifrostRow+`, "status": "error"`,
		`"error_details": {"status_code": 504, "error": {"type": "request_timed_out"}}`, `"error_details": {"status_code": 504, "error": {}}`))
	wantRows(t, s, "SELECT outcome, cut FROM log ORDER BY started_at", "timeout true\ntimeout false")
}

func TestJaegersDownloadIsRead(t *testing.T) {
	t.Parallel()
	const trace = `{"traceID": "a", "processes": {"p1": {"serviceName": "shop", "tags": null}}, "spans": [
		{"traceID": "a", "spanID": "1", "operationName": "chat", "processID": "p1", "startTime": 1774364640000000, "duration": 500000,
			"references": [{"refType": "CHILD_OF", "spanID": "0"}],
			"tags": [{"key": "gen_ai.request.model", "value": "small"}, {"key": "error", "type": "bool", "value": true}],
			"logs": [{"timestamp": 1774364640500000, "fields": [{"key": "event", "value": "exception"},
				{"key": "exception.type", "value": "RateLimitError"}, {"key": "exception.message", "value": "Dear SECRET doctor"}]}]},
		{"traceID": "a", "spanID": "2", "operationName": "chat", "processID": "p1", "startTime": 1774364640600000, "duration": 1200000,
			"references": [{"refType": "CHILD_OF", "spanID": "0"}],
			"tags": [{"key": "gen_ai.request.model", "value": "large"}, {"key": "gen_ai.usage.input_tokens", "type": "int64", "value": 70},
				{"key": "gen_ai.response.finish_reasons", "value": "[\"length\"]"}]}]}`
	for _, text := range []string{trace, `{"data": [` + trace + `], "total": 0, "limit": 0, "offset": 0, "errors": null}`} {
		s, _ := loaded(t, Options{}, saveTemp(t, "trace.json", text))
		wantRows(t, s, "SELECT operation_id, application, model, latency_ms, outcome, input_tokens, truncated FROM log ORDER BY started_at", `
			a/0 shop small 500.0  rate_limit -  false
			a/0 shop large 1200.0 accepted   70 true`)
		wantNoSecret(t, everything(t, s))
	}
}

func TestOpenRoutersExportIsRead(t *testing.T) {
	t.Parallel()
	s, _ := loaded(t, Options{}, saveTemp(t, "activity.csv", `generation_id,created_at,cost_total,byok_usage_inference,tokens_prompt,tokens_cached,model_permaslug,variant,cancelled,user,finish_reason_normalized,generation_time_ms,api_key_name
a,2026-03-24 15:04:05.250,0.25,0,100,40,acme/small,standard,false,SECRET,stop,900,SECRET
b,2026-03-24 15:04:06.250,0,0,100,0,acme/small,standard,true,,,50,
c,2026-03-24 15:04:07.250,0.25,5,100,0,acme/small,standard,false,,content_filter,,
d,2026-03-24 15:04:08.250,0,0,100,0,acme/small,free,false,,stop,700,
Total,,0.5,5,400,40,,,,,,1650,
`))
	wantRows(t, s, "SELECT latency_ms, outcome, cost_usd, nullif(cached_input_tokens, 0), covers, kind, end_user IS NOT NULL FROM log ORDER BY started_at", `
		900.0 accepted  0.25 40 request - true
		50.0  cancelled -    -  request - false
		-     refusal   5.25 -  request - false
		700.0 accepted  0.0  -  request - false`)
	wantNoSecret(t, everything(t, s))
}

func TestAnOddCellInAGatewaysLogRemovesNoCall(t *testing.T) {
	t.Parallel()
	odd := []string{`null`, `""`, `"-"`, `-1`, `1e300`, `"NaN"`, `"not known"`, `true`, `[1, {}]`, `{"a": 1, "a": [2]}`}
	for name, shared := range map[string]string{
		"litellm": litellmRow, "litellm-spend": spendRow, "bifrost": bifrostRow, "portkey": portkeyRow, "langfuse": langfuseRow, "envoy": envoyRow,
		"otel":       spanRow + ", " + attributes("gen_ai.request.model=small"),
		"openrouter": `"generation_id": "c#", "created_at": @, "model_permaslug": "small", "generation_time_ms": 500`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, err := formatNamed(name)
			testkit.Check(t, err)
			own := []string{""}
			for key := range strings.FieldsSeq(f.Reads) {
				// These say whether the row is a model call at all.
				if key == "mcp.method.name" || name == "otel" && (key == "attributes" || key == "resourceSpans" || key == "batches") {
					continue
				}
				for _, value := range odd {
					own = append(own, fmt.Sprintf("%q: %s", key, value))
				}
			}
			s, _ := loaded(t, Options{From: name}, logOf(t, shared, own...))
			wantRows(t, s, "SELECT count(*) FROM log", fmt.Sprint(len(own)))
		})
	}
}
