package live

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/hindcast/hindcast/routing"
)

// envelope is what hindcast reads of a completion, or of one chunk of a stream.
type envelope struct {
	ID      string `json:"id"`
	Choices []struct {
		Index        int      `json:"index"`
		Message      *message `json:"message"`
		Delta        *message `json:"delta"`
		FinishReason string   `json:"finish_reason"`
	} `json:"choices"`
	Usage *usage `json:"usage"`
	Error any    `json:"error"`
}

type message struct {
	Content          string `json:"content"`
	Refusal          string `json:"refusal"`
	Reasoning        any    `json:"reasoning"`
	ReasoningContent string `json:"reasoning_content"`
	Audio            any    `json:"audio"`
	ToolCalls        []struct {
		Index    *int      `json:"index"`
		ID       string    `json:"id"`
		Function function  `json:"function"`
		Custom   *function `json:"custom"`
	} `json:"tool_calls"`
	FunctionCall *function `json:"function_call"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Input     string `json:"input"`
}

type usage struct {
	Input        *int `json:"prompt_tokens"`
	Output       *int `json:"completion_tokens"`
	InputDetails struct {
		Cached     *int `json:"cached_tokens"`
		CacheWrite *int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	OutputDetails struct {
		Reasoning *int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

// counted returns the tokens to bill, if the provider gave them.
func (u *usage) counted() (routing.Usage, bool) {
	count := func(n *int) float64 { return float64(routing.Or(n, 0)) }
	return routing.Usage{
		Input: count(u.Input), Output: count(u.Output), Cached: count(u.InputDetails.Cached), CacheWrite: count(u.InputDetails.CacheWrite),
	}, routing.Or(u.Input, -1) >= 0 && routing.Or(u.Output, -1) >= 0
}

// completion is an answer, put together from one envelope or from a stream's chunks.
type completion struct {
	id        string
	choices   []*choice
	usage     usage
	malformed bool
	failed    bool // it held an error
}

type choice struct {
	text     strings.Builder
	calls    []*pendingCall
	finish   string
	refused  bool
	hasAudio bool
}

type pendingCall struct {
	ToolCall
	arguments strings.Builder
}

// maxIndex bounds the choices of a completion and the tool calls of a choice.
const maxIndex = 1024

// piece says what an envelope held.
type piece struct {
	content bool // something that a reader could show: text, reasoning or audio
	tools   bool
	finish  bool
	choices bool
	// onlyUsage marks the chunk that stream_options.include_usage asks for.
	onlyUsage bool
}

// add takes in one envelope.
func (c *completion) add(data []byte) (p piece) {
	var e envelope
	if json.Unmarshal(data, &e) != nil {
		c.malformed = true
		return p
	}
	c.id, c.failed, c.usage = cmp.Or(c.id, e.ID), c.failed || e.Error != nil, routing.Or(e.Usage, c.usage)
	p.choices = len(e.Choices) > 0
	p.onlyUsage = e.Usage != nil && len(e.Choices) == 0
	for i, got := range e.Choices {
		if got.Message != nil {
			got.Index = i
		}
		into := at(&c.choices, got.Index)
		if m := cmp.Or(got.Delta, got.Message, &message{}); into == nil || !into.add(m, &p) {
			c.malformed = true
			return p
		}
		into.finish, p.finish = cmp.Or(got.FinishReason, into.finish), p.finish || got.FinishReason != ""
	}
	return p
}

// at returns a list's item, growing the list to hold it, or nil when the index is out of bounds.
func at[T any](list *[]*T, index int) *T {
	if index < 0 || index >= maxIndex {
		return nil
	}
	for len(*list) <= index {
		*list = append(*list, new(T))
	}
	return (*list)[index]
}

func (c *choice) add(m *message, p *piece) (ok bool) {
	c.text.WriteString(m.Content)
	c.refused, c.hasAudio = c.refused || m.Refusal != "", c.hasAudio || m.Audio != nil
	p.content = p.content || m.Content != "" || m.ReasoningContent != "" || m.Reasoning != nil && m.Reasoning != "" || m.Audio != nil
	p.tools = p.tools || len(m.ToolCalls) > 0 || m.FunctionCall != nil
	if m.FunctionCall != nil {
		at(&c.calls, 0).add("", m.FunctionCall)
	}
	for _, part := range m.ToolCalls {
		// Without an index, a part that has a name starts a call and any other goes on with the last.
		f, next := cmp.Or(part.Custom, &part.Function), len(c.calls)
		if f.Name == "" {
			next--
		}
		call := at(&c.calls, routing.Or(part.Index, next))
		if call == nil {
			return false
		}
		call.add(part.ID, f)
		call.freeform = call.freeform || part.Custom != nil
	}
	return true
}

func (c *pendingCall) add(id string, f *function) {
	c.ID, c.Name = cmp.Or(c.ID, id), cmp.Or(c.Name, f.Name)
	c.arguments.WriteString(f.Arguments + f.Input)
}

func (c *choice) answer() Answer {
	a := Answer{Text: strings.TrimSpace(c.text.String()), FinishReason: c.finish}
	for _, call := range c.calls {
		if call.Arguments = strings.TrimSpace(call.arguments.String()); call.ToolCall != (ToolCall{}) {
			a.ToolCalls = append(a.ToolCalls, call.ToolCall)
		}
	}
	return a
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
	if c.usage.Output == nil || len(c.choices) > 1 {
		return len(a.Text) / BytesPerToken
	}
	return *c.usage.Output - routing.Or(c.usage.OutputDetails.Reasoning, 0)
}
