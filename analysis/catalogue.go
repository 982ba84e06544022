package analysis

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/hindcast/hindcast/routing"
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

// price looks a route up by provider and model, then by its own name. The catalogue may be nil.
func (c *Catalogue) price(route *routing.Route) (routing.Price, error) {
	if c == nil {
		return routing.Price{}, nil
	}
	provider, model := strings.ToLower(route.Provider), bareModel(route.Model, route.Provider)
	keys := []string{
		provider + "/" + strings.ToLower(route.Region) + "/" + model, provider + "/" + model, model,
		provider + "/" + undated(model), undated(model), strings.ToLower(route.Name),
	}
	for _, key := range keys {
		l, ok := c.models[key]
		if !ok {
			continue
		}
		if min(*l.Input, *l.Output) < 0 || max(*l.Input, *l.Output) > maxUSDPerToken {
			return routing.Price{}, fmt.Errorf("%s: %q costs %g and %g; give USD per single token, such as 2.5e-6", c.file, key, *l.Input, *l.Output)
		}
		return routing.Price{
			Input: perMillion(l.Input), Output: perMillion(l.Output), CachedInput: perMillion(l.Cached), CacheWrite: perMillion(l.CacheWrite),
		}, nil
	}
	return routing.Price{}, nil
}

func perMillion(perToken *float64) *float64 {
	if perToken == nil {
		return nil
	}
	return new(significant(*perToken*1e6, 9))
}
