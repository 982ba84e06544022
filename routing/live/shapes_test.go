package live

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/internal/mask"
	"github.com/hindcast/hindcast/routing"
)

const twoSteps = `{contract: {tools: [ping, pong], finish_reasons: [stop, tool_calls]}, chain: [{route: a}, {route: b}]}`

func TestUsageIsBilledInFullInEveryProvidersWords(t *testing.T) {
	policy := strings.Replace(routes, "output: 2}", "output: 10, cached_input: 0.5, cache_write: 2}", 1) + "  chat: " + twoSteps
	const counted = `"prompt_tokens":100,"completion_tokens":20`
	for name, c := range map[string]struct {
		usage    string
		tokens   string // input, cached, cache write, of that for an hour, output, reasoning
		microUSD float64
	}{
		"OpenAI":                {counted + `,"total_tokens":120,"completion_tokens_details":{"reasoning_tokens":15}`, "100 - - - 20 15", 300},
		"xAI":                   {counted + `,"total_tokens":820,"completion_tokens_details":{"reasoning_tokens":700}`, "100 - - - 720 700", 7300},
		"xAI, brief":            {counted + `,"total_tokens":128,"prompt_tokens_details":{"cached_tokens":8},"completion_tokens_details":{"reasoning_tokens":8}`, "100 8 - - 28 8", 376},
		"xAI without a total":   {counted + `,"completion_tokens_details":{"reasoning_tokens":700}`, "100 - - - 720 700", 7300},
		"xAI's own bill":        {counted + `,"cost_in_usd_ticks":50000000`, "100 - - - 20 -", 5000},
		"Gemini":                {counted + `,"total_tokens":820`, "100 - - - 720 700", 7300},
		"Gemini, only thought":  {`"prompt_tokens":100,"total_tokens":150`, "100 - - - 50 50", 600},
		"DeepSeek":              {counted + `,"total_tokens":120,"prompt_cache_hit_tokens":60,"prompt_cache_miss_tokens":40`, "100 60 - - 20 -", 270},
		"Mistral":               {counted + `,"num_cached_tokens":60`, "100 60 - - 20 -", 270},
		"vLLM":                  {`"prompt_tokens":100.0,"completion_tokens":2e1,"prompt_tokens_details":null`, "100 - - - 20 -", 300},
		"cache writes":          {counted + `,"cache_creation_input_tokens":50,"cache_creation":{"ephemeral_1h_input_tokens":0}`, "100 - 50 0 20 -", 350},
		"cache outside input":   {counted + `,"total_tokens":180,"cache_read_input_tokens":60`, "160 60 - - 20 -", 330},
		"OpenRouter":            {counted + `,"cost":0.004,"is_byok":false,"cost_details":{"upstream_inference_cost":0.004}`, "100 - - - 20 -", 4000},
		"OpenRouter, own key":   {counted + `,"cost":0.0002,"is_byok":true,"cost_details":{"upstream_inference_cost":0.004}`, "100 - - - 20 -", 4200},
		"an unknown currency":   {counted + `,"cost":17`, "100 - - - 20 -", 300},
		"nothing counted":       {`"prompt_tokens":0,"completion_tokens":0,"total_tokens":0`, "- - - - - -", -1},
		"a count is not a size": {`"prompt_tokens":-1,"completion_tokens":20`, "- - - - 20 -", -1},
	} {
		for members, reply := range map[string]http.HandlerFunc{
			"":       respond(200, `{"choices":[{"message":{"content":"hello"},"finish_reason":"stop"}],"usage":{`+c.usage+`}}`),
			streamed: inTurn(emits(`{"choices":[{"delta":{"content":"hello"},"finish_reason":"stop"}],"x_groq":{"usage":{`+c.usage+`}}}`), emits(`{"choices":[],"usage":null}`)),
		} {
			inBubble(t, name, func(t *testing.T) {
				r := newRig(t, policy, Options{}, reply)
				r.ask(t.Context(), members)
				r.expect("a accepted")
				row := r.rows()[0]
				var tokens []string
				for _, n := range []*int{row.InputTokens, row.CachedInputTokens, row.CacheWriteTokens, row.CacheWrite1hTokens, row.OutputTokens, row.ReasoningTokens} {
					tokens = append(tokens, strings.Replace(fmt.Sprint(routing.Or(n, -1)), "-1", "-", 1))
				}
				if got, usd := strings.Join(tokens, " "), routing.Or(row.CostUSD, -1e-6); got != c.tokens || math.Abs(usd*1e6-c.microUSD) > 1e-6 {
					t.Errorf("tokens %s for $%g, want %s for $%g", got, usd, c.tokens, c.microUSD/1e6)
				}
			})
		}
	}
}

func TestGoodAnswersInOtherShapesAreAccepted(t *testing.T) {
	const (
		thinking = `{"type":"thinking","thinking":[{"type":"text","text":"not JSON"}]}`
		asJSON   = `,"response_format":{"type":"json_object"}`
	)
	events := func(text string) http.HandlerFunc {
		return respond(200, text, "Content-Type", "Text/Event-Stream; charset=utf-8")
	}
	const whole = `data: {"choices":[{"delta":{"content":"hello"},"finish_reason":"stop"}]}`
	for name, c := range map[string]struct {
		members string
		reply   http.HandlerFunc
		story   string
	}{
		"parts":             {asJSON, completed(`{"content":[`+thinking+`,{"type":"text","text":"{"},{"type":"text","text":"}"}]}`, "stop"), "a accepted"},
		"streamed parts":    {asJSON + streamed, inTurn(delta(`{"content":[`+thinking+`]}`), streams("{}")), "a accepted"},
		"only thinking":     {"", completed(`{"content":[`+thinking+`]}`, "stop"), "a validation empty, b accepted"},
		"a refusing part":   {"", completed(`{"content":[{"type":"refusal","refusal":"no"}]}`, "stop"), "a refusal"},
		"an object":         {"", completed(`{"content":{"text":"hello"}}`, "stop"), "a validation envelope, b accepted"},
		"an image":          {"", completed(`{"content":"","images":[{"type":"image_url"}]}`, "stop"), "a accepted"},
		"nulls":             {"", completed(`{"content":"hello","tool_calls":null,"audio":null,"refusal":null,"function_call":null}`, "stop"), "a accepted"},
		"an empty error":    {"", respond(200, `{"id":7,"error":{},"choices":[{"error":null,"message":{"content":"hello"},"finish_reason":"stop"}]}`), "a accepted"},
		"a delta beside it": {"", respond(200, `{"choices":[{"delta":{"content":""},"message":{"content":"hello"},"finish_reason":"stop"}]}`), "a accepted"},
		"a marked body":     {"", respond(200, "\ufeff"+`{"choices":[{"message":{"content":"hello"},"finish_reason":"stop"}]}`), "a accepted"},
		"a marked stream":   {streamed, events("\ufeff" + whole + "\r\rdata: [DONE]\r\r"), "a accepted"},
		"no closing event":  {streamed, events(whole + "\n"), "a accepted"},
		"no arguments":      {"", completed(callOf("ping", ""), "tool_calls"), "a accepted"},
		"object arguments":  {"", completed(`{"tool_calls":[{"function":{"name":"ping","arguments":{"n":1}}}]}`, "tool_calls"), "a accepted"},
		"calls of one index": {"", completed(`{"tool_calls":[{"index":0,"function":{"name":"ping","arguments":"{}"}},
			{"index":0,"function":{"name":"ping","arguments":"{}"}}]}`, "tool_calls"), "a accepted"},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := newRig(t, twoSteps, Options{}, c.reply, says("hello"))
			r.ask(t.Context(), c.members)
			r.expect(c.story)
		})
	}
}

func TestEmptyArgumentsMustStillMeetTheSchemaAndNotBeCutOff(t *testing.T) {
	for name, finish := range map[string]string{"refund": "tool_calls", "ping": "length"} {
		inBubble(t, name, func(t *testing.T) {
			r := newRig(t, `{contract: {tools: {refund: `+totalSchema+`, ping: null}}, chain: [{route: a}]}`, Options{}, completed(callOf(name, ""), finish))
			r.ask(t.Context(), "")
			r.expect("a validation tool_arguments")
		})
	}
}

func TestAClientPutsTogetherTheCallsThatWereChecked(t *testing.T) {
	part := func(index, id, name, arguments string) http.HandlerFunc {
		return delta(fmt.Sprintf(`{"tool_calls":[{%s"id":%q,"function":{"name":%q,"arguments":%q}}]}`, index, id, name, arguments))
	}
	const zero, one = `"index":0,`, `"index":1,`
	for name, parts := range map[string]script{
		"in turns":      {part(zero, "c1", "ping", `{"n"`), part(one, "c2", "ping", `{"n":2}`), part(zero, "", "", `:1}`)},
		"one index":     {part(zero, "c1", "ping", `{"n":1}`), part(zero, "c2", "ping", `{"n"`), part(zero, "", "", `:2}`)},
		"and no ids":    {part(zero, "", "ping", `{"n":1}`), part(zero, "", "ping", `{"n":2}`)},
		"no index":      {part("", "c1", "ping", `{"n"`), part("", "", "", `:1}`), part("", "c2", "ping", `{"n":2}`)},
		"repeated name": {part(zero, "c1", "ping", `{"n"`), part(zero, "c1", "ping", `:1}`), part(one, "", "ping", `{"n"`), part(one, "", "ping", `:2}`)},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := newRig(t, `{contract: {tools: [ping], finish_reasons: [tool_calls]}, chain: [{route: a}]}`, Options{}, inTurn(inTurn(parts...), ends("stop")))
			got := r.ask(t.Context(), streamed)
			r.expect("a accepted")
			var client openai.ChatCompletionAccumulator
			for event := range strings.SplitSeq(got.body, "data: ") {
				if chunk := (openai.ChatCompletionChunk{}); json.Unmarshal([]byte(event), &chunk) == nil {
					client.AddChunk(chunk)
				}
			}
			if calls := client.Choices[0].Message.ToolCalls; len(calls) != 2 || calls[0].Function.Arguments != `{"n":1}` || calls[1].Function.Arguments != `{"n":2}` {
				t.Errorf("the client reads other calls from:\n%s", got.body)
			}
		})
	}
}

func TestAnErrorInsideA200IsClassifiedByItsCode(t *testing.T) {
	inChoice := func(detail string) string {
		return `{"choices":[{"message":{"content":"the prompt is too long"},"finish_reason":"error","error":` + detail + `}]}`
	}
	for body, story := range map[string]string{
		inChoice(`{"code":502,"message":"gone"}`):                          "a transport, b accepted",
		inChoice(`{"code":"429"}`):                                         "a rate_limit, b accepted",
		inChoice(`{"code":402}`):                                           "a auth",
		inChoice(`{"code":"server_error"}`):                                "a overload, b accepted",
		`[{"error":{"code":503,"status":"UNAVAILABLE"}}]`:                  "a overload, b accepted",
		`{"object":"error","type":"ServiceUnavailableError","code":503}`:   "a overload, b accepted",
		`{"object":"error","message":"Rate limit exceeded","code":"1300"}`: "a rate_limit, b accepted",
		`{"error":{"status_code":503}}`:                                    "a overload, b accepted",
		`{"error":"the model is overloaded"}`:                              "a overload, b accepted",
		`{"choices":[],"x_groq":{"error":"service unavailable"}}`:          "a overload, b accepted",
	} {
		for members, replies := range map[string]script{"": {respond(200, body), says("hello")}, streamed: {emits(body), streams("hello")}} {
			inBubble(t, body, func(t *testing.T) {
				r := newRig(t, twoSteps, Options{}, replies...)
				r.ask(t.Context(), members)
				r.expect(story)
			})
		}
	}
}

func TestAFailureThatCountsItsTokensIsBilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, twoSteps, Options{}, inTurn(delta(textOf("hel")), emits(`{"error":{"code":502},`+usageGiven+`}`)))
		r.ask(t.Context(), streamed)
		if row := r.rows()[0]; row.ErrorType != "502" || math.Abs(*row.CostUSD-140e-6) > 1e-12 {
			t.Errorf("%s cost $%g", row.ErrorType, *row.CostUSD)
		}
	})
}

func TestGeminisWaitIsReadFromItsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limited := respond(429, `[{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","details":[{"violations":[]},{"retryDelay":"2.5s"}]}}]`)
		if got := newRig(t, usual, Options{}, limited, says("hello")).ask(t.Context(), ""); got.took != 2500*time.Millisecond {
			t.Errorf("the retry came after %v", got.took)
		}
	})
}

func TestMistralIsNotAskedForUsage(t *testing.T) {
	for base, asked := range map[string]bool{"https://api.mistral.ai/v1": false, "https://mistral.example/v1": true} {
		u, err := newUpstream(&routing.Policy{}, &routing.Route{URL: base, Model: "m"}, nil)
		if err != nil {
			t.Fatal(err)
		}
		c := &chat{body: gjson.Parse(`{"stream":true,"stream_options":{"include_usage":true}}`), stream: true, expectation: expectation{contract: &contract{}}}
		if body := c.bodyFor(u); gjson.GetBytes(body, "stream_options").Exists() != asked {
			t.Errorf("%s would be sent %s", base, body)
		}
	}
}

func TestTheLogNamesTheSessionTheTierAndAPseudonym(t *testing.T) {
	const abc = "masked-ba7816bf8f01cfea" // SHA-256's own test vector
	served := respond(200, `{"service_tier":"default","choices":[{"message":{"content":"hello"},"finish_reason":"stop"}]}`)
	for name, c := range map[string]struct {
		members string
		headers []string
		reply   http.HandlerFunc
		want    [3]string
	}{
		"none":        {`,"user":null,"service_tier":"auto"`, nil, says("hello"), [3]string{}},
		"in the body": {`,"user":"abc","metadata":{"session_id":"s-1"},"service_tier":"flex"`, nil, says("hello"), [3]string{"s-1", abc, "flex"}},
		"as served":   {`,"safety_identifier":"abc","user":"other","session_id":"s-1","service_tier":"priority"`, nil, served, [3]string{"s-1", abc, "default"}},
		"in headers":  {`,"user":"other"`, []string{"Hindcast-End-User", abc, "Hindcast-Session-Id", "s-2"}, says("hello"), [3]string{"s-2", abc, ""}},
		"addresses": {`,"user":"` + secret + `@example.com","session_id":"` + secret + `@example.com"`, nil, says("hello"),
			[3]string{mask.Pseudonym(secret + "@example.com"), mask.Pseudonym(secret + "@example.com"), ""}},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := newRig(t, usual, Options{}, c.reply)
			r.ask(t.Context(), c.members, c.headers...)
			attempt, request := r.rows()[0], r.rows()[1]
			if got := [3]string{attempt.SessionID, attempt.EndUser, attempt.ServiceTier}; got != c.want || request.SessionID != got[0] || request.EndUser != got[1] {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTheLogMasksKeysAndAddressesInHeaders(t *testing.T) {
	key, address := "hf_"+strings.Repeat("k", 30), "ann@example.com"
	inBubble(t, "headers", func(t *testing.T) {
		r := newRig(t, usual, Options{}, says("hello"))
		r.ask(t.Context(), "", HeaderOperation, key, "Hindcast-Session-Id", key, "Hindcast-Service-Tier", key,
			"Hindcast-Workspace", key, "Hindcast-Organization", address, "Hindcast-Application", "search")
		row, masked := r.rows()[0], mask.Pseudonym(key)
		operation, _, _ := strings.Cut(row.OperationID, ".")
		attempt, _, _ := strings.Cut(row.AttemptID, ".")
		got := [...]string{operation, attempt, row.SessionID, row.ServiceTier, row.Workspace, row.Organization, row.Application}
		if want := [...]string{masked, masked, masked, "", masked, mask.Pseudonym(address), "search"}; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
