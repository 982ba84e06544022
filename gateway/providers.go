package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/routing"
)

// providerNames spells each provider for LiteLLM, Portkey and Bifrost. "" means that the gateway has no such provider.
var providerNames = [][3]string{
	{"openai", "openai", "openai"},
	{"anthropic", "anthropic", "anthropic"},
	{"azure", "azure-openai", "azure"},
	{"bedrock", "bedrock", "bedrock"},
	{"gemini", "google", "gemini"},
	{"vertex_ai", "vertex-ai", "vertex"},
	{"mistral", "mistral-ai", "mistral"},
	{"cohere", "cohere", "cohere"},
	{"groq", "groq", "groq"},
	{"cerebras", "cerebras", "cerebras"},
	{"openrouter", "openrouter", "openrouter"},
	{"perplexity", "perplexity-ai", "perplexity"},
	{"xai", "x-ai", "xai"},
	{"ollama", "ollama", "ollama"},
	{"together_ai", "together-ai", ""},
	{"fireworks_ai", "fireworks-ai", ""},
	{"deepseek", "deepseek", ""},
	{"deepinfra", "deepinfra", ""},
	{"sambanova", "sambanova", ""},
}

// providerName returns a gateway's name for a provider, however that is spelt, or "".
func providerName(provider, gateway string) string {
	provider = strings.ToLower(provider)
	column := slices.Index([]string{"litellm", "portkey", "bifrost"}, gateway)
	for _, names := range providerNames {
		if provider != "" && column >= 0 && (slices.Contains(names[:], provider) || provider+"_ai" == names[0]) {
			return names[column]
		}
	}
	return ""
}

// provider returns the gateway's name for a route's provider, and the address to give with it, if any.
// A provider that the gateway does not know is taken to speak OpenAI's API.
func (w *writer) provider(r *routing.Route) (name, url string) {
	if w.roundTrip {
		return r.Provider, ""
	}
	// A route's url is that of an OpenAI-compatible API, which a provider's own adapter may not speak.
	if name = providerName(r.Provider, w.gateway); name != "" && r.URL == "" {
		if slices.Contains([]string{"azure", "bedrock", "vertex_ai", "ollama"}, providerName(name, "litellm")) {
			w.remind("add the address, project or cloud credentials that %s needs", name)
		}
		return name, ""
	}
	if r.URL == "" {
		w.remind("give the address of route %s in place of %s", r.Name, noAddress)
	}
	return "openai", cmp.Or(r.URL, noAddress)
}

// noAddress can never resolve. With no address at all, the gateway would send the prompts to OpenAI.
const noAddress = "https://fill-in.invalid/v1"
