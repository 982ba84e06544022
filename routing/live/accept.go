package live

import (
	"context"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/schema"
	"github.com/hindcast/hindcast/routing"
)

// Answer is one choice of a completion.
type Answer struct {
	// Text has the whitespace at its ends trimmed. The caller gets it untrimmed.
	Text         string
	ToolCalls    []ToolCall
	FinishReason string
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID, Name  string
	Arguments string
	freeform  bool // a custom tool, whose input is plain text
}

// Check is one of the application's own rules for answers. It runs on every route's
// answers alike, and an answer that fails is a validation failure.
type Check struct {
	// Name is the log's validation_reason.
	Name string
	// Accepts may be called concurrently. Its context ends at the request's deadline; a panic counts as false.
	Accepts func(ctx context.Context, answer Answer) bool
}

// anyJSON allows any one JSON value.
var anyJSON *schema.Schema

// breach returns the first rule that a completion breaks, as a code for the log, or "". Nothing is repaired.
func (e *expectation) breach(ctx context.Context, c *completion) string {
	if c.malformed || len(c.choices) == 0 {
		return "envelope"
	}
	for _, choice := range c.choices {
		answer := choice.answer()
		if why := e.contractBreach(answer, choice.hasMedia, c.visibleTokens(answer)); why != "" {
			return why
		}
		for _, check := range e.contract.checks {
			if !passes(ctx, check, answer) {
				return "check:" + check.Name
			}
		}
	}
	return ""
}

func (e *expectation) contractBreach(a Answer, hasMedia bool, tokens int) string {
	c := e.contract
	finished := func(reason string) bool {
		// Gemini ends a stream of tool calls with "stop".
		return strings.EqualFold(reason, a.FinishReason) || strings.EqualFold(reason, "tool_calls") && a.FinishReason == "stop" && len(a.ToolCalls) > 0
	}
	switch {
	case a.FinishReason == "":
		return "envelope"
	case c.FinishReasons != nil && !slices.ContainsFunc(c.FinishReasons, finished):
		return "finish_reason"
	case len(a.ToolCalls) > 0: // any text beside them is not the final answer
		return e.toolBreach(a.ToolCalls)
	case a.Text == "" && !hasMedia:
		return "empty"
	case e.wantsJSON && !anyJSON.Allows(a.Text):
		return "json"
	case c.schema != nil && !c.schema.Allows(a.Text), e.ownSchema != nil && !e.ownSchema.Allows(a.Text):
		return "schema"
	case tokens < c.MinOutputTokens:
		return "too_short"
	}
	return ""
}

// toolBreach holds calls to the contract's tools and the request's, where each lists any.
func (e *expectation) toolBreach(calls []ToolCall) string {
	for _, call := range calls {
		registered, inContract := e.contract.tools[call.Name]
		offered, inRequest := e.offered[call.Name]
		switch {
		case !inContract && (e.contract.tools != nil || !inRequest), !inRequest && len(e.offered) > 0:
			return "tool_name"
		case call.freeform && registered == nil && offered == nil:
		case !registered.Allows(call.Arguments) || !offered.Allows(call.Arguments):
			return "tool_arguments"
		}
	}
	return ""
}

func passes(ctx context.Context, check Check, answer Answer) (ok bool) {
	// Checks run on the transport's goroutines, where the application could not recover for itself.
	defer func() { _ = recover() }()
	return check.Accepts(ctx, answer)
}

// judge classifies a completion that arrived whole.
func (c *chat) judge(ctx context.Context, got *completion, signal routing.Signal, rules *routing.Classifier) (class routing.Class, breach string) {
	for _, choice := range got.choices {
		if signal.FinishReason = choice.finish; choice.refused {
			signal.FinishReason = "refusal"
		}
		// A refusal is never a validation failure, which would send it on to another model.
		if class := classOf(signal, rules); class != routing.Accepted {
			return class, ""
		}
	}
	if breach = c.breach(ctx, got); breach != "" {
		return routing.Validation, breach
	}
	return routing.Accepted, ""
}

// classOf classifies a call that was made. An upstream gateway that refuses by itself is, from here, overloaded.
func classOf(signal routing.Signal, rules *routing.Classifier) routing.Class {
	class := rules.Classify(signal).Class
	if class == routing.Skipped || class == routing.Cancelled {
		return routing.Overload
	}
	return class
}
