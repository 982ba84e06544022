package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/routing"
)

// usualNames gives the usual name of a provider that is also spelt otherwise.
var usualNames = map[string]string{
	"azure-openai": "azure", "google": "gemini", "vertex_ai": "vertex", "vertex-ai": "vertex", "mistral-ai": "mistral",
	"perplexity-ai": "perplexity", "x-ai": "xai", "together_ai": "together", "together-ai": "together",
	"fireworks_ai": "fireworks", "fireworks-ai": "fireworks",
}

func usualName(provider string) string { return cmp.Or(usualNames[provider], provider) }

// providerName returns the gateway's name for a provider, however that is spelt, or "".
func (g *Gateway) providerName(provider string) string {
	for _, name := range g.Providers {
		if usualName(name) == usualName(strings.ToLower(provider)) {
			return name
		}
	}
	return ""
}

// Provider returns the gateway's name for a route's provider, and the address to give with it, if any.
// A provider that the gateway does not know is taken to speak OpenAI's API.
func (w *Writer) Provider(r *routing.Route) (name, url string) {
	if w.RoundTrip {
		return r.Provider, ""
	}
	// A route's url is that of an OpenAI-compatible API, which a provider's own adapter may not speak.
	if name = w.gateway.providerName(r.Provider); name != "" && r.URL == "" {
		if slices.Contains([]string{"azure", "bedrock", "vertex", "ollama"}, usualName(name)) {
			w.Remind("add the address, project or cloud credentials that %s needs", name)
		}
		return name, ""
	}
	if r.URL == "" {
		w.Remind("give the address of route %s in place of %s", r.Name, noAddress)
	}
	return "openai", cmp.Or(r.URL, noAddress)
}

// noAddress can never resolve. With no address at all, the gateway would send the prompts to OpenAI.
const noAddress = "https://fill-in.invalid/v1"
