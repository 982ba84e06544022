// Package envoy knows Envoy AI Gateway: its Kubernetes resources and its access log.
package envoy

import (
	_ "embed"

	"github.com/hindcast/hindcast/gateway"
)

//go:embed log.sql
var logSQL string

//go:embed macros.sql
var macrosSQL string

// Gateway describes Envoy AI Gateway.
var Gateway = &gateway.Gateway{
	Name: "envoy",
	Logs: []gateway.LogFormat{{
		Name:  "envoy",
		Query: logSQL,
		Signs: []string{"start_time duration response_code"},
		Reads: `start_time duration response_code response_flags method x-request-id request_id upstream_cluster
			access_log_type upstream_request_attempt_count gen_ai.provider.name genai_backend_name
			gen_ai.request.model genai_model_name gen_ai.response.model gen_ai.usage.input_tokens genai_tokens_input
			gen_ai.usage.output_tokens genai_tokens_output token_latency_ttft mcp.method.name
			gen_ai.request.model_override genai_model_name_override gen_ai.usage.cache_read.input_tokens
			gen_ai.usage.cached_input_tokens gen_ai.usage.cache_creation.input_tokens session.id user.id x-envoy-origin-path`,
		Calls:  "POST requests",
		Advice: "Envoy's default access log has one line for a request; add one of type Upstream, as in contrib/envoy",
		Stored: gateway.Stored{Start: "start_time", Request: "x-request-id", Latency: "duration", Good: map[string]string{"response_code": "200", "response_flags": "-"}},
	}},
	Macros: macrosSQL,

	Kinds:      []string{"AIGatewayRoute", "BackendTrafficPolicy", "AIServiceBackend"},
	ConfigName: "Envoy AI Gateway's AIGatewayRoute",
	Read:       read,
	Write:      write,
	Identity:   []string{"kind", "metadata.name", "name", "matches"},
	Remedies:   remedies,
}
