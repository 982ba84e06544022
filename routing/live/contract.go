package live

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/internal/schema"
	"github.com/hindcast/hindcast/routing"
)

// contract is a workload's rules for answers, compiled.
type contract struct {
	*routing.Contract
	schema *schema.Schema
	tools  toolset
	checks []Check
	asks   map[routing.SchemaAdapter]ask // for its schema
}

// toolset maps each tool's name to the schema of its arguments, which may be nil.
type toolset map[string]*schema.Schema

func newContract(policy *routing.Policy, w *routing.Workload, checks []Check) (*contract, error) {
	at := "workloads." + w.Name + ".contract"
	c := &contract{Contract: &w.Contract, checks: checks, asks: map[routing.SchemaAdapter]ask{}}
	var err error
	if c.Schema != "" {
		if c.schema, err = schema.Compile(string(c.Schema)); err != nil {
			return nil, policy.Errorf(at+".schema", "%v", err)
		}
	}
	if c.Tools != "" {
		if c.tools, err = contractTools(gjson.Parse(string(c.Tools))); err != nil {
			return nil, policy.Errorf(at+".tools", "%v", err)
		}
	}
	return c, nil
}

func contractTools(listed gjson.Result) (toolset, error) {
	tools := toolset{}
	for key, value := range listed.ForEach {
		var err error
		switch {
		case !listed.IsObject() && value.Type != gjson.String:
			return nil, errors.New("give a list of names, or map each name to the schema of its arguments")
		case !listed.IsObject():
			tools[value.Str] = nil
		case value.Type == gjson.Null:
			tools[key.Str] = nil
		default:
			tools[key.Str], err = schema.Compile(value.Raw)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key.Str, err)
		}
	}
	return tools, nil
}

// adaptTo prepares the contract's schema for an adapter, or says why it cannot be.
func (c *contract) adaptTo(adapter routing.SchemaAdapter) (err error) {
	if c.schema != nil {
		c.asks[adapter], err = newAsk(adapter, "answer", string(c.Schema))
	}
	return err
}

// expectation is what one request's answer must meet: the contract, and what the request itself asked for.
type expectation struct {
	contract  *contract
	wantsJSON bool
	// ownSchema is the one in the request's response_format, and ownFormat that field's json_schema.
	ownSchema *schema.Schema
	ownFormat gjson.Result
	offered   toolset
}

// unusableSchema stands in for the compiler's message, which quotes the schema: a part of the prompt.
var unusableSchema = fmt.Sprintf("must be valid JSON Schema within %d MiB and %d levels, with no reference to another document", schema.MaxBytes>>20, schema.MaxDepth)

func (c *contract) expect(fields map[string]gjson.Result, schemas *schema.Cache) (e expectation, err error) {
	format := fields["response_format"]
	kind := format.Get("type").Str
	e = expectation{contract: c, wantsJSON: c.schema != nil || kind == "json_object" || kind == "json_schema", ownFormat: format.Get("json_schema")}
	if own := e.ownFormat.Get("schema"); kind == "json_schema" && own.Exists() {
		if e.ownSchema, err = schemas.Compile(own.Raw); err != nil {
			return e, fmt.Errorf("the schema in response_format %s", unusableSchema)
		}
	}
	e.offered = toolset{}
	for _, tool := range append(fields["tools"].Array(), fields["functions"].Array()...) {
		if kind := tool.Get("type").Str; kind != "" {
			tool = tool.Map()[kind]
		}
		name, parameters := tool.Get("name").Str, tool.Get("parameters")
		if e.offered[name] = nil; parameters.IsObject() {
			if e.offered[name], err = schemas.Compile(parameters.Raw); err != nil {
				return e, fmt.Errorf("the schema of tool %q %s", code(name), unusableSchema)
			}
		}
	}
	return e, nil
}

// ask is how a route is asked to follow a schema. The zero value leaves the request as it is.
type ask struct {
	format      string // the response_format
	instruction string // a message to put first
}

func (e *expectation) askingFor(adapter routing.SchemaAdapter) ask {
	if e.ownSchema == nil {
		return e.contract.asks[adapter]
	}
	if adapter == routing.AdaptNative {
		return ask{}
	}
	// A request's schema that the adapter cannot express goes as it came, and the provider decides.
	asking, _ := newAsk(adapter, cmp.Or(e.ownFormat.Get("name").Str, "answer"), e.ownFormat.Get("schema").Raw)
	return asking
}

var dialects = map[routing.SchemaAdapter]schema.Dialect{routing.AdaptOpenAI: schema.OpenAI, routing.AdaptAnthropic: schema.Anthropic}

func newAsk(adapter routing.SchemaAdapter, name, text string) (ask, error) {
	if adapter == routing.AdaptPrompt || adapter == routing.AdaptJSONObject {
		const instruction = "Answer with one JSON value and nothing else, without a code fence. It must follow this JSON Schema:\n"
		asking := ask{instruction: `{"role":"system","content":` + quote(instruction+text) + `}`}
		if adapter == routing.AdaptJSONObject {
			asking.format = `{"type":"json_object"}`
		}
		return asking, nil
	}
	dialect, strict := dialects[adapter]
	if strict {
		var err error
		if text, err = dialect.Adapt(text); err != nil {
			return ask{}, err
		}
	}
	return ask{format: fmt.Sprintf(`{"type":"json_schema","json_schema":{"name":%s,"strict":%t,"schema":%s}}`, quote(name), strict, text)}, nil
}
