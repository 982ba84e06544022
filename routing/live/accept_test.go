package live

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
)

const totalSchema = `{type: object, required: [total], properties: {total: {type: integer, minimum: 0}}}`

func TestPrimaryAndFallbackMeetTheSameChecks(t *testing.T) {
	const (
		schema  = "schema: " + totalSchema
		tools   = "tools: {refund: " + totalSchema + ", ping: null}"
		offered = `,"tools":[{"type":"function","function":{"name":"ping","parameters":{"required":["host"]}}}]`
		format  = `,"response_format":{"type":"json_schema","json_schema":{"name":"n","schema":{"type":"array"}}}`
	)
	calls := func(name, arguments string) http.HandlerFunc { return completed(callOf(name, arguments), "tool_calls") }
	checks := Options{Checks: map[string][]Check{"chat": {{"polite", func(_ context.Context, a Answer) bool {
		if a.Text == "panic" {
			panic(secret)
		}
		return a.Text != "rude"
	}}}}}
	for name, c := range map[string]struct {
		contract, members string
		reply             http.HandlerFunc
		breach            string
	}{
		"malformed":        {"", "", respond(200, `{"choices":[{"message":`), "envelope"},
		"a web page":       {"", "", respond(200, "<html>"+secret), "envelope"},
		"no choices":       {"", "", respond(200, `{}`), "envelope"},
		"no finish":        {"", "", completed(textOf("x"), ""), "envelope"},
		"blank":            {"", "", says(" \n"), "empty"},
		"truncated":        {"", "", completed(textOf("x"), "length"), ""},
		"truncation bars":  {"finish_reasons: [stop]", "", completed(textOf("x"), "length"), "finish_reason"},
		"padded":           {schema, "", says("\n {\"total\": 3} \n"), ""},
		"fenced":           {schema, "", says("```json\n{\"total\": 3}\n```"), "json"},
		"trailing words":   {schema, "", says(`{"total": 3} ` + secret), "json"},
		"negative":         {schema, "", says(`{"total": -3}`), "schema"},
		"request's schema": {"", format, says(`{}`), "schema"},
		"short":            {"min_output_tokens: 21", "", says("x"), "too_short"},
		"good call":        {tools, "", calls("refund", `{"total":1}`), ""},
		"unknown tool":     {tools, "", calls("erase", `{}`), "tool_name"},
		"no tools at all":  {"", "", calls("ping", `{}`), "tool_name"},
		"tool not offered": {tools, offered, calls("refund", `{"total":1}`), "tool_name"},
		"bad arguments":    {tools, "", calls("refund", `{"total":"1"}`), "tool_arguments"},
		"request's tool":   {"", offered, calls("ping", `{}`), "tool_arguments"},
		"own check":        {"", "", says(" rude "), "check:polite"},
		"check panics":     {"", "", says("panic"), "check:polite"},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := newRig(t, `{contract: {`+c.contract+`}, chain: [{route: a}, {route: b}]}`, checks, c.reply)
			got, story := r.ask(t.Context(), c.members), "a accepted"
			if c.breach != "" {
				story = "a validation " + c.breach + ", b validation " + c.breach
			}
			if r.expect(story); (got.status == http.StatusOK) != (c.breach == "") {
				t.Errorf("status %d: %s", got.status, got.body)
			}
		})
	}
}

func TestACheckHasTheReserveAndNoMore(t *testing.T) {
	for needs, story := range map[time.Duration]string{900 * time.Millisecond: "a accepted", time.Minute: "a timeout"} {
		inBubble(t, story, func(t *testing.T) {
			deadline := time.Now().Add(5 * time.Second)
			slow := Check{"slow", func(ctx context.Context, _ Answer) bool {
				if at, _ := ctx.Deadline(); !at.Equal(deadline) {
					t.Errorf("the check's deadline is %v", at)
				}
				time.Sleep(needs) // deaf to its context
				return true
			}}
			r := newRig(t, `{contract: {deadline: 5s, reserve: 1s}, chain: [{route: a}]}`, Options{Checks: map[string][]Check{"chat": {slow}}},
				inTurn(waits(3900*time.Millisecond), says("hello")))
			if r.ask(t.Context(), ""); time.Now().After(deadline) {
				t.Errorf("%v late", time.Since(deadline))
			}
			r.expect(story)
			time.Sleep(needs)
		})
	}
}

func TestEachRouteIsAskedForTheSchemaInItsOwnWay(t *testing.T) {
	withAdapter := func(adapter, schema string) string {
		return strings.Replace(routes, "model-a,", "model-a, schema_adapter: "+adapter+",", 1) + `  chat: {contract: {schema: ` + schema + `}, chain: [{route: a}]}`
	}
	for adapter, want := range map[string]string{
		"native":      `["user","json_schema",false,0]`,
		"openai":      `["user","json_schema",true,0]`,
		"anthropic":   `["user","json_schema",true]`,
		"json_object": `["system","json_object"]`,
		"prompt":      `["system"]`,
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, withAdapter(adapter, totalSchema), Options{}, says(`{"total":-1}`))
			r.ask(t.Context(), "")
			r.expect("a validation schema") // whatever part of it the route was told
			const fields = "[messages.0.role,response_format.type,response_format.json_schema.strict,response_format.json_schema.schema.properties.total.minimum]"
			if got := gjson.Get(r.calls[0].body, fields).Raw; got != want || !gjson.Valid(r.calls[0].body) {
				t.Errorf("%s: %s, want %s", adapter, got, want)
			}
		})
	}
	err := CheckPolicy(policyOf(t, withAdapter("openai", `{type: object, properties: {x: {type: string}}}`)), Options{Getenv: func(string) string { return "k" }})
	if err == nil || !strings.Contains(err.Error(), `does not list "x" as required`) {
		t.Errorf("a schema outside the route's dialect: %v", err)
	}
}
