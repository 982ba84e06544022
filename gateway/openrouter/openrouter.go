// Package openrouter knows OpenRouter's activity export.
package openrouter

import (
	_ "embed"

	"github.com/hindcast/hindcast/gateway"
)

//go:embed log.sql
var logSQL string

// Gateway describes OpenRouter.
var Gateway = &gateway.Gateway{
	Name: "openrouter",
	Logs: []gateway.LogFormat{{
		Name:  "openrouter",
		Query: logSQL,
		Signs: []string{"generation_id created_at model_permaslug"},
		Reads: `generation_id created_at provider_name model_permaslug variant generation_time_ms time_to_first_token_ms cancelled streamed
			finish_reason_normalized finish_reason_raw tokens_prompt tokens_completion tokens_cached tokens_reasoning
			cost_total byok_usage_inference app_name user`,
		Optional: true,
		Advice:   "OpenRouter's export leaves out failed calls and fallbacks; log each call in your own code, or trace it with OpenTelemetry",
		Stored:   gateway.Stored{Start: "created_at", Request: "generation_id", Group: "model_permaslug", Latency: "generation_time_ms", Cost: "cost_total"},
	}},
}
