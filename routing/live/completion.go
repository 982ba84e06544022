package live

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/routing"
)

// completion is an answer, put together from one body or from a stream's chunks.
// Providers differ in the types of its fields, so they are read one by one.
type completion struct {
	streamed  bool
	id, tier  string
	choices   []*choice
	usage     usage
	malformed bool
	failure   gjson.Result // an error that it held
}

type choice struct {
	text     strings.Builder
	calls    toolCalls
	finish   string
	refused  bool
	hasMedia bool // audio or images
}

// maxIndex bounds the choices of a completion and the tool calls of a choice.
const maxIndex = 1024

// piece says what a body or chunk held.
type piece struct {
	content bool // something that a reader could show: text, reasoning, audio or images
	tools   bool
	finish  bool
	choices bool
	// onlyUsage marks the chunk that stream_options.include_usage asks for.
	onlyUsage bool
	// indexes holds, by path, the index that each tool call must be given for a client to tell it from the others.
	indexes map[string]int
}

// add takes in a body or a chunk.
func (c *completion) add(data []byte) (p piece) {
	if !json.Valid(data) { // this also bounds the nesting
		c.malformed = true
		return p
	}
	body := gjson.ParseBytes(data)
	c.id, c.tier, c.failure = cmp.Or(c.id, body.Get("id").Str), cmp.Or(body.Get("service_tier").Str, c.tier), errorIn(body)
	counts := firstGiven(body, "usage", "x_groq.usage", "choices.0.usage")
	if counts.Exists() {
		c.usage = readUsage(counts)
	}
	choices := body.Get("choices").Array()
	p.choices, p.onlyUsage = len(choices) > 0, counts.Exists() && len(choices) == 0
	for i, got := range choices {
		index, message := i, firstGiven(got, "message", "delta") // Perplexity gives both
		if c.streamed {
			if index = int(got.Get("index").Int()); got.Get("delta").IsObject() {
				message = got.Get("delta")
			}
		}
		into := c.choice(index)
		if into == nil || !into.add(message, &p) || !into.addCalls(message, i, c.streamed, &p) {
			c.malformed = true
			return p
		}
		finish := got.Get("finish_reason").Str
		into.finish, p.finish = cmp.Or(finish, into.finish), p.finish || finish != ""
	}
	return p
}

// firstGiven returns the first of these fields that holds something: not null, false, zero or empty.
func firstGiven(object gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		value := object.Get(path)
		if value.Str != "" || value.Num != 0 || value.Type == gjson.True || value.Type == gjson.JSON && strings.Trim(value.Raw, "[]{} \t\r\n") != "" {
			return value
		}
	}
	return gjson.Result{}
}

// choice returns the choice at an index, or nil when that is out of bounds.
func (c *completion) choice(index int) *choice {
	if index < 0 || index >= maxIndex {
		return nil
	}
	for len(c.choices) <= index {
		c.choices = append(c.choices, new(choice))
	}
	return c.choices[index]
}

// add takes in what a message has for its reader.
func (c *choice) add(message gjson.Result, p *piece) (ok bool) {
	content, written := message.Get("content"), c.text.Len()
	reasons := firstGiven(message, "reasoning_content", "reasoning", "reasoning_details").Exists()
	media := firstGiven(message, "audio", "images").Exists()
	for _, part := range content.Array() { // a string is a list of one
		switch kind := part.Get("type").Str; {
		case part.Type == gjson.String:
			c.text.WriteString(part.Str)
		case !content.IsArray():
			return false
		case kind == "text":
			c.text.WriteString(part.Get("text").Str)
		case kind == "thinking" || kind == "reasoning":
			reasons = true
		case kind == "image_url":
			media = true
		case kind == "refusal":
			c.refused = true
		}
	}
	c.refused, c.hasMedia = c.refused || message.Get("refusal").Str != "", c.hasMedia || media
	p.content = p.content || c.text.Len() > written || reasons || media
	return true
}

// addCalls takes in the tool calls of a message, which is at a place among its body's choices.
func (c *choice) addCalls(message gjson.Result, place int, streamed bool, p *piece) (ok bool) {
	if function := message.Get("function_call"); function.IsObject() {
		p.tools = true
		c.calls.add(callPart{index: new(0), name: function.Get("name").Str, arguments: argumentsOf(function)})
	}
	for i, given := range message.Get("tool_calls").Array() {
		part := readCallPart(given)
		if !streamed {
			part.index = &i
		}
		index := c.calls.add(part)
		if index < 0 || index >= maxIndex || len(p.indexes) >= maxIndex {
			return false
		}
		if p.tools = true; part.index == nil || *part.index != index {
			if p.indexes == nil {
				p.indexes = map[string]int{}
			}
			p.indexes[fmt.Sprintf("choices.%d.delta.tool_calls.%d.index", place, i)] = index
		}
	}
	return true
}

func (c *choice) answer() Answer {
	return Answer{Text: strings.TrimSpace(c.text.String()), ToolCalls: c.calls.list(c.finish), FinishReason: c.finish}
}

// finished reports whether every choice has said why it ended.
func (c *completion) finished() bool {
	for _, choice := range c.choices {
		if choice.finish == "" {
			return false
		}
	}
	return len(c.choices) > 0
}

// visibleTokens is an answer's length without its reasoning: the provider's count where it has one for this answer.
func (c *completion) visibleTokens(a Answer) int {
	if c.usage.output == nil || len(c.choices) > 1 {
		return len(a.Text) / BytesPerToken
	}
	return max(*c.usage.output-routing.Or(c.usage.reasoning, 0), 0)
}
