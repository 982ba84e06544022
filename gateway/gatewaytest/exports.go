package gatewaytest

import "fmt"

// NativePolicy writes a policy over the routes a, b and c. a has the given further keys.
func NativePolicy(a, workloads string) string {
	return fmt.Sprintf(`version: 1
routes:
  a: {provider: openai, model: a, url: %[1]q, %[2]s}
  b: {provider: self-hosted, model: b, url: %[1]q, capabilities: [tools]}
  c: {provider: openai, model: c, url: %[1]q, capabilities: [tools]}
workloads: {%[3]s}
`, MockAddress, a, workloads)
}

// ExportStories are hindcast policies that LiteLLM can follow. `make litellm` plays them on the real one.
var ExportStories = []Story{
	{"retries on the first step only", NativePolicy("", "chat: {chain: [{route: a, retries: 1}, {route: b}, {route: c}]}"), "chat", Faults{"a": "503", "b": "503"}, "a a b c"},
	{"a timeout falls back without a retry", NativePolicy("", "chat: {chain: [{route: a, retries: 1, timeout: 500ms}, {route: b}]}"), "chat", Faults{"a": "hang"}, "a b"},
	{"a refusal stops", NativePolicy("", "chat: {chain: [{route: a}, {route: b}]}"), "chat", Faults{"a": "filter context 503"}, "a ! | a ! | a b"},
	{"workloads share a route and not its fallbacks", NativePolicy("", "chat: {chain: [{route: a}, {route: b}]}, batch: {chain: [{route: a}, {route: c}]}"), "batch", Faults{"a": "503"}, "a c"},
	{"a breaker of four failures is not lost to allowed_fails 3", NativePolicy("breakers: [{consecutive_failures: 4}]", "chat: {chain: [{route: a}, {route: b}]}"), "chat", Faults{"a": "503"}, "a b | a b | a b | a b | b"},
	{"a barred route is left out", NativePolicy("", "chat: {contract: {requires: [tools]}, chain: [{route: a}, {route: b}, {route: c}]}"), "chat", Faults{"b": "503"}, "b c"},
}

// MockAddress is replaced when a story is played on the real LiteLLM.
const MockAddress = "http://mock.invalid"

// All is the workload of a config that has one chain for every request.
const All = "default"
