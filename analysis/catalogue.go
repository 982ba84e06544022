package analysis

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
	"github.com/hindcast/hindcast/routing/gateway"
)

// Catalogue is a price list in LiteLLM's format: a JSON object of models, with USD per token.
type Catalogue struct {
	file   string
	models map[string]listing // by lower-case key
}

type listing struct {
	Provider   string   `json:"litellm_provider"`
	Input      *float64 `json:"input_cost_per_token"`
	Output     *float64 `json:"output_cost_per_token"`
	Cached     *float64 `json:"cache_read_input_token_cost"`
	CacheWrite *float64 `json:"cache_creation_input_token_cost"`
	// These may be of any type without spoiling the price.
	Context any `json:"max_input_tokens"`
	Tools   any `json:"supports_function_calling"`
	Schema  any `json:"supports_response_schema"`
}

// maxUSDPerToken is ten times the dearest model's price. More is a price per thousand or per million.
const maxUSDPerToken = 0.01

// ReadCatalogue reads a price list. Entries that are not models with token prices are passed over.
func ReadCatalogue(path string) (*Catalogue, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	const example = `{"gpt-4o": {"input_cost_per_token": 2.5e-6, "output_cost_per_token": 1e-5}}`
	var entries map[string]json.RawMessage
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &entries); err != nil {
		return nil, fmt.Errorf("%s: %w; a price list looks like %s", path, err, example)
	}
	c := &Catalogue{file: path, models: map[string]listing{}}
	for key, entry := range entries {
		var l listing
		lower := strings.ToLower(key)
		_, shadowed := entries[lower]
		if json.Unmarshal(entry, &l) == nil && l.Input != nil && l.Output != nil && (key == lower || !shadowed) {
			c.models[lower] = l
		}
	}
	if len(c.models) == 0 {
		return nil, fmt.Errorf("%s lists no token prices; a price list looks like %s", path, example)
	}
	return c, nil
}

// find looks a route up by provider and model, then by its own name. The catalogue may be nil.
func (c *Catalogue) find(route *routing.Route) (key string, ok bool) {
	if c == nil {
		return "", false
	}
	provider, model := strings.ToLower(route.Provider), bareModel(route.Model, route.Provider)
	for _, key := range []string{
		provider + "/" + strings.ToLower(route.Region) + "/" + model, provider + "/" + model, model,
		provider + "/" + undated(model), undated(model), strings.ToLower(route.Name),
	} {
		if _, ok := c.models[key]; ok {
			return key, true
		}
	}
	return "", false
}

func (c *Catalogue) price(route *routing.Route) (routing.Price, error) {
	key, ok := c.find(route)
	if !ok {
		return routing.Price{}, nil
	}
	l := c.models[key]
	if min(*l.Input, *l.Output) < 0 || max(*l.Input, *l.Output) > maxUSDPerToken {
		return routing.Price{}, fmt.Errorf("%s: %q costs %g and %g; give USD per single token, such as 2.5e-6", c.file, key, *l.Input, *l.Output)
	}
	return routing.Price{
		Input: perMillion(l.Input), Output: perMillion(l.Output), CachedInput: perMillion(l.Cached), CacheWrite: perMillion(l.CacheWrite),
	}, nil
}

// Describe gives each listed route its price. With abilities it also fills in the context size
// and capabilities that a route leaves out, which suits a policy without contracts.
func (c *Catalogue) Describe(p *routing.Policy, abilities bool) error {
	for i := range p.Routes {
		route := &p.Routes[i]
		key, ok := c.find(route)
		if !ok {
			continue
		}
		price, err := c.price(route)
		if err != nil {
			return err
		}
		price.Abandoned = route.Price.Abandoned
		if route.Price = price; !abilities {
			continue
		}
		l := c.models[key]
		if context, ok := l.Context.(float64); ok && route.ContextTokens == 0 {
			route.ContextTokens = int(context)
		}
		if route.Capabilities == nil {
			route.Capabilities = gateway.Capabilities(l.Tools == true, l.Schema == true)
		}
	}
	return nil
}

func perMillion(perToken *float64) *float64 {
	if perToken == nil {
		return nil
	}
	return new(figure.Significant(*perToken*1e6, 9))
}
