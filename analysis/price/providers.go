package price

import (
	"regexp"
	"slices"
	"strings"
)

// providerSpellings lists what OpenTelemetry, its instrumentations and the gateways call one provider, without punctuation.
// Plain "google" may be either of Google's two services.
var providerSpellings = [][]string{
	strings.Fields("azure azureopenai azureaiopenai azaiopenai azureai azureaiinference azaiinference azuretext"),
	strings.Fields("bedrock awsbedrock amazonbedrock bedrockconverse bedrockanthropic aws"),
	strings.Fields("vertex vertexai vertexaibeta gcpvertexai googlevertex vertexanthropic google gcpgenai"),
	strings.Fields("gemini gcpgemini googlegenerativeai googlegenai googleaistudio google gcpgenai"),
	strings.Fields("openai textcompletionopenai"),
	strings.Fields("watsonx ibmwatsonxai"),
	strings.Fields("cohere coherechat"),
	strings.Fields("ollama ollamachat"),
	strings.Fields("vllm hostedvllm"),
}

// providerNoise is punctuation, and the API's name that Vercel's SDK puts after a provider's.
var providerNoise = regexp.MustCompile(`\.(chat|responses|messages|completion|embeddings?|image)$|[^\pL\pN]`)

// SameProvider reports whether two names are spellings of one provider.
func SameProvider(a, b string) bool {
	a, b = providerNoise.ReplaceAllString(strings.ToLower(a), ""), providerNoise.ReplaceAllString(strings.ToLower(b), "")
	return a == b || a == b+"ai" || a+"ai" == b ||
		slices.ContainsFunc(providerSpellings, func(names []string) bool { return slices.Contains(names, a) && slices.Contains(names, b) })
}
