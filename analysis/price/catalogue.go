package price

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/gateway/litellm"
	"github.com/hindcast/hindcast/routing"
)

// Catalogue is a price list. Its entries are in LiteLLM's format, with USD per token.
type Catalogue struct {
	File   string
	models map[string]listing // by lower-case key
	// providers are the keys' prefixes, sorted.
	providers []string
	// typed is nil unless the list is a table. It then holds each key as it was typed.
	typed map[string]string
	// fillsIn is set by [Catalogue.FillingIn].
	fillsIn bool
}

// ReadCatalogue reads a JSON object of models. Entries that are not models with token prices are passed over.
func ReadCatalogue(path string) (*Catalogue, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	const example = `{"gpt-4o": {"input_cost_per_token": 2.5e-6, "output_cost_per_token": 1e-5}}, or is a table in a .csv file`
	var entries map[string]any
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &entries); err != nil {
		return nil, fmt.Errorf("%s: %w; a price list looks like %s", path, err, example)
	}
	c := &Catalogue{File: path, models: map[string]listing{}}
	for key, entry := range entries {
		lower := strings.ToLower(key)
		_, shadowed := entries[lower]
		if l, ok := entry.(map[string]any); ok && listing(l).priced() && (key == lower || !shadowed) {
			c.models[lower] = l
		}
	}
	if len(c.models) == 0 {
		return nil, fmt.Errorf("%s lists no token prices; a price list looks like %s", path, example)
	}
	c.listProviders()
	return c, nil
}

func (c *Catalogue) listProviders() {
	for key := range c.models {
		if provider, _, ok := strings.Cut(key, "/"); ok {
			c.providers = append(c.providers, provider)
		}
	}
	slices.Sort(c.providers)
	c.providers = slices.Compact(c.providers)
}

// Spelling returns the list's own name for a provider. The catalogue may be nil.
func (c *Catalogue) Spelling(provider string) string {
	if c == nil || slices.Contains(c.providers, strings.ToLower(provider)) {
		return provider
	}
	if i := slices.IndexFunc(c.providers, func(listed string) bool { return SameProvider(listed, provider) }); i >= 0 {
		return c.providers[i]
	}
	return provider
}

// selfHosted are the providers that run on one's own machines, where a vendor's price for a model of the same name does not hold.
var selfHosted = []string{"hosted_vllm", "vllm", "ollama", "ollama_chat", "lm_studio", "llamafile", "triton", "sgl"}

// sells reports whether the entry under a key that names no provider may be this provider's.
func (c *Catalogue) sells(key, provider string) bool {
	l := c.models[key]
	return l != nil && (!slices.Contains(selfHosted, provider) || l.vendor() == "" || l.vendor() == provider)
}

func (l listing) vendor() string {
	name, _ := l["litellm_provider"].(string)
	return name
}

// find returns the key of a model, or "". The catalogue may be nil.
func (c *Catalogue) find(n Name) string {
	if c == nil || n.Model == "" {
		return ""
	}
	provider, dated := strings.ToLower(n.Provider), BareModel(n.Model, n.Provider)
	for _, model := range []string{dated, Undated(dated)} {
		for _, key := range []string{provider + "/" + strings.ToLower(n.Region) + "/" + model, provider + "/" + model} {
			if c.models[key] != nil {
				return key
			}
		}
		if c.sells(model, provider) {
			return model
		}
		// Logs write openai/gpt-4o where the list has gpt-4o.
		if vendor, bare, _ := strings.Cut(model, "/"); c.sells(bare, provider) && slices.Contains([]string{vendor, ""}, c.models[bare].vendor()) {
			return bare
		}
	}
	return ""
}

// findRoute looks a route up by its provider and model, then by its own name.
func (c *Catalogue) findRoute(route *routing.Route) string {
	key := c.find(Name{Provider: route.Provider, Model: route.Model, Region: route.Region})
	if name := strings.ToLower(route.Name); key == "" && c != nil && c.sells(name, strings.ToLower(route.Provider)) {
		return name
	}
	return key
}

// tariff returns the tariff under a key, which is unknown for "".
func (c *Catalogue) tariff(key string, tier Tier) (Tariff, error) {
	if key == "" {
		return Tariff{}, nil
	}
	t, err := c.models[key].tariff(tier)
	if err != nil {
		return t, fmt.Errorf("%s: %q %w", c.File, key, err)
	}
	return t, nil
}

// Describe gives each listed route its price. With abilities it also fills in the context size
// and capabilities that a route leaves out, which suits a policy without contracts.
func (c *Catalogue) Describe(p *routing.Policy, abilities bool) error {
	for i := range p.Routes {
		route := &p.Routes[i]
		key := c.findRoute(route)
		if key == "" {
			continue
		}
		t, err := c.tariff(key, Standard)
		if err != nil {
			return err
		}
		if price := t.Price(); !route.Price.Prepaid() {
			price.Abandoned, price.Monthly = route.Price.Abandoned, route.Price.Monthly
			route.Price = price
		}
		if !abilities {
			continue
		}
		l := c.models[key]
		if context := l.number("max_input_tokens"); context > 0 && route.ContextTokens == 0 {
			route.ContextTokens = int(context)
		}
		if route.Capabilities == nil {
			route.Capabilities = litellm.Capabilities(l["supports_function_calling"] == true, l["supports_response_schema"] == true)
		}
	}
	return nil
}
