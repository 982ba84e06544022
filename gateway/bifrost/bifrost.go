// Package bifrost knows Bifrost: its config.json and its log.
package bifrost

import (
	_ "embed"
	"strings"

	"github.com/hindcast/hindcast/gateway"
)

//go:embed log.sql
var logSQL string

// Gateway describes Bifrost.
var Gateway = &gateway.Gateway{
	Name: "bifrost",
	Logs: []gateway.LogFormat{{
		Name:  "bifrost",
		Query: logSQL,
		Signs: []string{"timestamp provider fallback_index", "timestamp provider number_of_retries"},
		Reads: `id parent_request_id timestamp provider model fallback_index number_of_retries latency cost token_usage
			prompt_tokens completion_tokens status stop_reason stream error_details cache_debug
			cached_read_tokens object_type object service_tier params session_id user_id customer_id routing_rule_name routing_rule_id`,
		Optional: true,
		Advice:   "Bifrost counts a route's retries but does not time them; set max_retries to 0 and list the route again as a fallback",
		// token_usage holds only counts.
		Stored: gateway.Stored{Table: "logs", Start: "timestamp",
			Settled: gateway.Settled{Column: "status", Condition: "lower(status::text) IS DISTINCT FROM 'processing'"}, Keys: map[string]string{
				"error_details": "status_code error.code error.type error.message is_bifrost_error?",
				"params":        "service_tier user",
				"cache_debug":   "cache_hit",
			}},
	}},

	ConfigKeys:     []string{"providers", "governance", "config_store", "logs_store"},
	Signs:          []string{"network_config", "routing_rules", "getbifrost.ai"},
	ConfigName:     "Bifrost's config.json",
	VariablePrefix: "env.",
	Read:           read,
	Write:          write,
	Identity:       []string{"id", "name", "provider", "model"},
	Providers:      strings.Fields(`openai anthropic azure bedrock gemini vertex mistral cohere groq cerebras openrouter perplexity xai ollama`),
	Remedies:       remedies,
}
