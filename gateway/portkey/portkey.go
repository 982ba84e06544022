// Package portkey knows Portkey's gateway: its config and its log export.
package portkey

import (
	_ "embed"
	"strings"

	"github.com/hindcast/hindcast/gateway"
)

//go:embed log.sql
var logSQL string

// Gateway describes Portkey.
var Gateway = &gateway.Gateway{
	Name: "portkey",
	Logs: []gateway.LogFormat{{
		Name:  "portkey",
		Query: logSQL,
		Signs: []string{"created_at response_time ai_model", "created_at response_time ai_org"},
		Reads: `id trace_id created_at ai_org ai_provider ai_model req_units request_tokens res_units response_tokens cost
			response_time response_status_code status_code response retry_success_count cache_status metadata`,
		Advice: "Portkey folds a target's retries into one row; list the target again as a fallback instead of retrying it",
		Stored: gateway.Stored{Start: "created_at", Request: "trace_id", Group: "ai_model", Latency: "response_time", Cost: "cost",
			Good: map[string]string{"response_status_code": "200", "status_code": "200"}, Keys: map[string]string{
				"response": `usage service_tier choices.0.finish_reason error.code error.type error.message
				body.usage body.service_tier body.choices.0.finish_reason body.error.code body.error.type body.error.message`,
				"metadata": "_user session_id workload organization workspace environment application",
			}},
	}},

	ConfigKeys: []string{"targets", "strategy", "virtual_key", "provider", "override_params", "retry", "request_timeout", "cache"},
	ConfigName: "Portkey's JSON config",
	Read:       read,
	Write:      write,
	Identity:   []string{"name", "provider", "override_params.model"},
	Providers: strings.Fields(`openai anthropic azure-openai bedrock google vertex-ai mistral-ai cohere groq cerebras openrouter
		perplexity-ai x-ai ollama together-ai fireworks-ai deepseek deepinfra sambanova`),
	Remedies: remedies,
}
