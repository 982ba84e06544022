// Package litellm knows LiteLLM's Router and proxy: config.yaml, the logging payloads and the SpendLogs.
package litellm

import (
	_ "embed"
	"strings"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/internal/notation"
)

//go:embed log.sql
var logSQL string

//go:embed spend.sql
var spendSQL string

//go:embed macros.sql
var macrosSQL string

const firstFailureAdvice = "the LiteLLM proxy logs only the first failure of a request; " +
	"add the callback in contrib/litellm, which logs them all"

// callersMetadata holds what was sent with a request, and then what was set on its virtual key.
var callersMetadata = []string{"metadata.requester_metadata", "metadata.spend_logs_metadata", "metadata.user_api_key_auth_metadata"}

// Gateway describes LiteLLM.
var Gateway = &gateway.Gateway{
	Name: "litellm",
	Logs: []gateway.LogFormat{{
		Name:         "litellm-spend",
		Query:        spendSQL,
		ProxyRejects: true,
		Signs:        []string{"request_id startTime spend"},
		Reads: `request_id call_type startTime endTime completionStartTime status model model_group model_id
			custom_llm_provider cache_hit prompt_tokens completion_tokens spend metadata organization_id team_id session_id end_user api_base`,
		Optional: true,
		Metadata: callersMetadata, Tags: "request_tags",
		Advice: "SpendLogs keep only the last call of each request; export LiteLLM's logging payloads instead, " +
			"with the callback in contrib/litellm",
		Stored: gateway.Stored{Table: "LiteLLM_SpendLogs", Start: "startTime", Request: "request_id", Group: "model_group", End: "endTime", Cost: "spend",
			Good: map[string]string{"status": "success"}, Keys: map[string]string{
				"metadata": `status attempted_retries attempted_fallbacks original_model_group usage_object cost_breakdown.service_tier
				error_information.error_code error_information.error_class error_information.llm_provider error_information.error_message
				user_api_key_project_alias? mcp_tool_call_metadata?`,
			}},
	}, {
		Name:         "litellm",
		Query:        logSQL,
		ProxyRejects: true,
		Signs:        []string{"startTime endTime response_cost", "startTime endTime model_group status"},
		Reads: `id litellm_call_id trace_id call_type startTime endTime completionStartTime status stream cache_hit
			model model_group model_id custom_llm_provider prompt_tokens completion_tokens response_cost
			error_information error_str metadata model_parameters response session_id end_user api_base saved_cache_cost`,
		Advice:             firstFailureAdvice,
		FirstFailureAdvice: firstFailureAdvice,
		// The Router logs nothing when it skips a model group in cooldown, and a payload names only the group called.
		HidesSkips: true,
		Metadata:   callersMetadata, Tags: "request_tags",
		Stored: gateway.Stored{Start: "startTime", Request: "trace_id", Group: "model_group", End: "endTime", Cost: "response_cost",
			Good: map[string]string{"status": "success"}, Keys: map[string]string{
				"error_information": "error_code error_class llm_provider error_message",
				"metadata": `user_api_key_request_route user_api_key_org_id user_api_key_team_id user_api_key_end_user_id usage_object
				requester_metadata.headers.content-length requester_metadata.headers.x-stainless-retry-count requester_metadata.headers.x-request-id
				prompt_management_metadata?`,
				"model_parameters": "stream service_tier user",
				"response":         "service_tier choices.0.finish_reason",
			}},
	}},
	Macros: macrosSQL,
	Marks: gateway.Marks{
		Cooldown: "error_type LIKE 'RouterRateLimitError%'",
		// A failure of the proxy. Other call ids may change within a request, as may those of schema 1, which has no sessions.
		KeepsCall:    "starts_with(attempt_id, call_id || ':') AND session_id IS NOT NULL",
		ShortBackoff: "route = workload AND session_id = trace_id AND contains(attempt_id, ':')",
	},

	ConfigKeys:     []string{"model_list", "router_settings", "litellm_settings", "general_settings", helmKey},
	Signs:          []string{"model_list", "router_settings", "litellm_settings"},
	ConfigName:     "LiteLLM's config.yaml",
	Includes:       includes,
	VariablePrefix: "os.environ/",
	Read:           read,
	Write:          write,
	Identity:       []string{"model_name", "litellm_params.model", "model_info.id"},
	Providers: strings.Fields(`openai anthropic azure bedrock gemini vertex_ai mistral cohere groq cerebras openrouter
		perplexity xai ollama together_ai fireworks_ai deepseek deepinfra sambanova`),
	Remedies: remedies,
	Facts:    notation.Keys{Price: "input_cost_per_token and output_cost_per_token", RequestRate: "rpm", TokenRate: "tpm"},
}
