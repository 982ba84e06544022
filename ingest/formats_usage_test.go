package ingest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

// epoch is the Unix time at which the logs of these tests begin.
const epoch = 1774364640

// logOf writes one JSON line for each of own, a list of an object's members. Each line also has the members
// of shared that it does not state, in which # is its number and @ a time, ten seconds after the last.
func logOf(t *testing.T, shared string, own ...string) string {
	t.Helper()
	var log strings.Builder
	for i, members := range own {
		fill := strings.NewReplacer("#", fmt.Sprint(i), "@", fmt.Sprint(epoch+10*i))
		row := map[string]json.RawMessage{}
		for _, text := range []string{fill.Replace(shared), members} {
			testkit.Check(t, json.Unmarshal([]byte("{"+text+"}"), &row))
		}
		testkit.Check(t, json.NewEncoder(&log).Encode(row))
	}
	return saveTemp(t, "log.jsonl", log.String())
}

// attributes turns key=value words into the attributes of a span.
func attributes(words string) string {
	var list []string
	for word := range strings.FieldsSeq(words) {
		key, value, _ := strings.Cut(word, "=")
		list = append(list, fmt.Sprintf(`{"key": %q, "value": {"stringValue": %q}}`, key, value))
	}
	return `"attributes": [` + strings.Join(list, ", ") + "]"
}

// Good calls of half a second in each format, for logOf.
const (
	litellmRow = `"id": "c#", "trace_id": "t#", "startTime": @, "endTime": @.5, "status": "success", "model_group": "main", "model": "small",
		"prompt_tokens": 1000, "completion_tokens": 10`
	spendRow = `"request_id": "c#", "startTime": @, "endTime": @.5, "status": "success", "model_group": "main", "model": "small",
		"prompt_tokens": 1000, "completion_tokens": 10, "spend": 0`
	bifrostRow  = `"id": "c#", "timestamp": @, "latency": 500, "provider": "acme", "model": "small", "fallback_index": 0, "status": "success"`
	portkeyRow  = `"id": "c#", "trace_id": "t#", "created_at": @, "response_time": 500, "ai_model": "small", "response_status_code": 200`
	langfuseRow = `"id": "c#", "traceId": "t#", "type": "GENERATION", "startTime": @, "endTime": @.5, "level": "DEFAULT", "model": "small"`
	envoyRow    = `"x-request-id": "c#", "start_time": @, "duration": 500, "response_code": 200, "gen_ai.request.model": "small",
		"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 10`
	spanRow = `"traceId": "t#", "spanId": "c#", "name": "chat", "kind": 3, "startTimeUnixNano": "@000000000", "endTimeUnixNano": "@500000000"`
)

func TestEachFormatGivesWhatACallIsBilledFor(t *testing.T) {
	t.Parallel()
	const chat = "gen_ai.request.model=small gen_ai.usage.output_tokens=10 gen_ai.usage.input_tokens="
	const vercel = "ai.operationId=ai.streamText.doStream ai.usage.cachedInputTokens=300 " + chat + "700 gen_ai.system="
	for name, c := range map[string]struct {
		shared string
		rows   []string
		want   string
	}{
		"litellm": {litellmRow, []string{
			`"metadata": {"usage_object": {"prompt_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 800}}}, "response": {"service_tier": "flex"}`,
			`"metadata": {"usage_object": {"input_tokens_details": {"cached_tokens": 700}}}, "call_type": "aretrieve_batch"`,
			`"metadata": {"usage_object": {"cache_read_input_tokens": 100, "prompt_tokens_details": {"cache_creation_tokens": 800,
				"cache_creation_token_details": {"ephemeral_1h_input_tokens": 300}}}}, "model_parameters": {"service_tier": "auto"}`,
			`"metadata": {"usage_object": {"cache_read_input_tokens": 900, "cache_creation_input_tokens": 2000}}`,
		}, `small 1000 10 0 800 - flex
			small 1000 10 700 - - batch
			small 1000 10 100 800 300 -
			small 3000 10 900 2000 - -`},
		"litellm-spend": {spendRow, []string{
			`"metadata": {"usage_object": {"prompt_tokens_details": {"cached_tokens": 50, "cache_write_tokens": 800}}}, "call_type": "aretrieve_batch"`,
		}, "small 1000 10 50 800 - batch"},
		"bifrost": {bifrostRow, []string{
			`"prompt_tokens": 1000, "completion_tokens": 10, "cached_read_tokens": 600, "params": "{\"service_tier\": \"priority\"}"`,
			`"token_usage": {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_read_tokens": 600,
				"cached_write_tokens": 300, "cached_write_token_details": {"cached_write_tokens_1h": 200}}}`,
		}, "small 1000 10 600 - - priority\nsmall 1000 10 600 300 200 -"},
		"portkey": {portkeyRow, []string{
			`"req_units": 700, "res_units": 10, "response": {"body": {"service_tier": "flex", "usage": {"prompt_tokens": 700,
				"completion_tokens": 10, "total_tokens": 1010, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 100}}}`,
		}, "small 1000 10 200 100 - flex"},
		"langfuse": {langfuseRow, []string{
			`"usageDetails": {"prompt_tokens": 1000, "completion_tokens": 10, "cached_tokens": 400}, "modelParameters": {"service_tier": "flex"}`,
			`"usageDetails": {"input": 600, "cached_tokens": 400, "output": 4, "thoughts_token_count": 6}`,
			`"usageDetails": {"input": 100, "input_cache_creation": 900, "input_cache_creation_5m": 600, "input_cache_creation_1h": 300, "output": 10}`,
			`"usageDetails": {"input": 1000, "input_cache_read": 400, "output": 10, "output_reasoning": 6, "total": 1010}`,
			`"usageDetails": {"input": 1000}, "type": "EMBEDDING"`,
		}, `small 1000 10 400 - - flex
			small 1000 10 400 - - -
			small 1000 10 - 900 300 -
			small 1000 10 400 - - -
			small 1000 0 - - - -`},
		"envoy": {envoyRow, []string{
			`"gen_ai.request.model_override": "large", "gen_ai.usage.cache_read.input_tokens": 400`,
			`"gen_ai.request.model_override": "-", "gen_ai.response.model": "small-2026-01-05"`,
			`"gen_ai.response.model": "large"`,
			`"gen_ai.request.model_override": "us.acme.large-20260105-v1:0", "gen_ai.response.model": "large-20260105"`,
		}, `large 1000 10 400 - - -
			small 1000 10 - - - -
			large 1000 10 - - - -
			us.acme.large-20260105-v1:0 1000 10 - - - -`},
		"otel": {spanRow, []string{
			attributes(chat + "1000 gen_ai.usage.cache_write.input_tokens=800 openai.request.service_tier=flex openai.response.service_tier=default"),
			attributes(chat + "50 gen_ai.usage.cache_read_input_tokens=900 gen_ai.usage.cache_creation_input_tokens=50 gen_ai.response.model=large"),
			attributes(vercel + "openai.chat"),
			attributes(vercel + `anthropic.messages ai.response.providerMetadata={"anthropic":{"cacheCreationInputTokens":40}}`),
			attributes(vercel + "anthropic.messages ai.usage.inputTokenDetails.cacheWriteTokens=40"),
		}, `small 1000 10 - 800 - default
			large 1000 10 900 50 - -
			small 700 10 300 - - -
			small 1040 10 300 40 - -
			small 700 10 300 40 - -`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := loaded(t, Options{}, logOf(t, c.shared, c.rows...))
			wantRows(t, s, `SELECT model, input_tokens, output_tokens, cached_input_tokens, cache_write_tokens, cache_write_1h_tokens, service_tier
				FROM attempts ORDER BY started_at`, c.want)
		})
	}
}

func TestEachFormatGivesTheSessionAndAPseudonym(t *testing.T) {
	t.Parallel()
	for name, path := range map[string]string{
		"litellm":       logOf(t, litellmRow, `"trace_id": "chat-1", "end_user": "SECRET"`),
		"litellm-spend": logOf(t, spendRow, `"session_id": "chat-1", "end_user": "SECRET"`),
		"bifrost":       logOf(t, bifrostRow, `"parent_request_id": "chat-1", "user_id": "SECRET"`),
		"portkey":       logOf(t, portkeyRow, `"metadata": {"session_id": "chat-1", "_user": "SECRET"}`),
		"langfuse":      logOf(t, langfuseRow, `"sessionId": "chat-1", "userId": "SECRET"`),
		"envoy":         logOf(t, envoyRow, `"session.id": "chat-1", "user.id": "SECRET"`),
		"otel": logOf(t, spanRow, attributes("gen_ai.conversation.id=chat-1 user.id=SECRET"),
			`"traceId": "t0", "parentSpanId": "c0", `+attributes("gen_ai.request.model=small")),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := loaded(t, Options{}, path)
			wantRows(t, s, "SELECT session_id, end_user = 'masked-' || left(sha256('SECRET'), 16) FROM log", "chat-1 true")
			wantNoSecret(t, everything(t, s))
		})
	}
}

func TestAWholeRequestHasAKindOnlyWhereItsRowShowsOne(t *testing.T) {
	t.Parallel()
	const query = "SELECT covers, kind, cost_usd FROM log ORDER BY started_at"
	s, _ := loaded(t, Options{}, logOf(t, spendRow, `"metadata": {"attempted_retries": 0}`, `"metadata": {"attempted_fallbacks": 0}`,
		`"metadata": {"attempted_fallbacks": 1}`, `"metadata": {"original_model_group": "main"}`, `"metadata": {"original_model_group": "first"}`))
	wantRows(t, s, query, "request - -\nrequest primary -\nrequest fallback -\nrequest primary -\nrequest fallback -")
	s, _ = loaded(t, Options{}, logOf(t, envoyRow+`, "gen_ai.provider.name": "default/main/route/r/rule/0/ref/0"`,
		``, `"upstream_request_attempt_count": 1`, `"upstream_request_attempt_count": 2`))
	wantRows(t, s, query, "request - -\nrequest primary -\nrequest - -")
}
