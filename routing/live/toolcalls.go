package live

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/routing"
)

// callPart is a tool call, or what one chunk has of it.
type callPart struct {
	index               *int
	id, name, arguments string
	freeform            bool
}

func readCallPart(given gjson.Result) callPart {
	function, custom := given.Get("function"), given.Get("custom")
	part := callPart{id: given.Get("id").Str, name: function.Get("name").Str, arguments: argumentsOf(function)}
	if custom.IsObject() {
		part.name, part.arguments, part.freeform = custom.Get("name").Str, custom.Get("input").Str, true
	}
	if index := given.Get("index"); index.Type == gjson.Number && index.Num >= 0 {
		part.index = new(int(index.Int()))
	}
	return part
}

// argumentsOf returns a function's arguments as text. Some servers give the object itself.
func argumentsOf(function gjson.Result) string { return function.Get("arguments").String() }

type pendingCall struct {
	ToolCall
	arguments strings.Builder
}

// endsBefore reports whether a part that shares the call's index, or has none, starts another call.
// Gemini numbers every call 0, with or without ids, while other servers repeat the name in each part of one call.
func (c *pendingCall) endsBefore(part callPart) bool {
	switch {
	case part.name == "" || c.Name == "":
		return false
	case part.id != "" && c.ID != "":
		return part.id != c.ID
	}
	return part.name != c.Name || strings.HasPrefix(part.arguments, "{") && json.Valid([]byte(c.arguments.String()))
}

// toolCalls puts a choice's tool calls together from their parts.
type toolCalls struct {
	calls map[int]*pendingCall // by the index that the caller sees
	// latest maps a provider's index to that of the latest call under it.
	latest     map[int]int
	last, next int // the index of the latest part, and the one after all that are taken
}

// add takes in a part, and returns its call's index: the provider's, unless another call has that.
func (t *toolCalls) add(part callPart) (index int) {
	if t.calls == nil {
		t.calls, t.latest = map[int]*pendingCall{}, map[int]int{}
	}
	stated := routing.Or(part.index, t.last)
	index, seen := t.latest[stated]
	switch {
	case !seen && t.calls[stated] == nil:
		index = stated
	case !seen || t.calls[index].endsBefore(part):
		index = t.next
	}
	if t.calls[index] == nil {
		t.calls[index] = new(pendingCall)
	}
	t.latest[stated], t.last, t.next = index, stated, max(t.next, index+1)

	call := t.calls[index]
	call.ID, call.Name, call.freeform = cmp.Or(call.ID, part.id), cmp.Or(call.Name, part.name), call.freeform || part.freeform
	call.arguments.WriteString(part.arguments)
	return index
}

// list returns the calls of a choice that ended for this reason.
func (t *toolCalls) list(finish string) (calls []ToolCall) {
	for _, index := range slices.Sorted(maps.Keys(t.calls)) {
		call := t.calls[index].ToolCall
		if call.Arguments = strings.TrimSpace(t.calls[index].arguments.String()); call == (ToolCall{}) {
			continue
		}
		// A tool without parameters is called with no arguments at all. A call that ran out of tokens only looks like that.
		if call.Arguments == "" && !call.freeform && !slices.Contains(routing.TruncatedFinishes(), strings.ToLower(finish)) {
			call.Arguments = "{}"
		}
		calls = append(calls, call)
	}
	return calls
}
