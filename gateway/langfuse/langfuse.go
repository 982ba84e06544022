// Package langfuse knows Langfuse's observations.
package langfuse

import (
	_ "embed"

	"github.com/hindcast/hindcast/gateway"
)

//go:embed log.sql
var logSQL string

// Gateway describes Langfuse.
var Gateway = &gateway.Gateway{
	Name: "langfuse",
	Logs: []gateway.LogFormat{{
		Name:  "langfuse",
		Query: logSQL,
		Signs: []string{"trace_id type start_time level", "trace_id type start_time usage_details"},
		Reads: `id trace_id parent_observation_id type start_time end_time completion_start_time level status_message
			model provided_model_name usage_details cost_details total_cost calculated_total_cost
			prompt_tokens completion_tokens input_usage output_usage environment model_parameters session_id user_id`,
		Optional: true,
		Calls:    "observations of type GENERATION or EMBEDDING",
		Advice:   "a Langfuse generation hides the SDK's own retries; set the SDK's max_retries to 0 and retry in your own code",
		Stored: gateway.Stored{
			Table: "observations", Start: "start_time", WrittenAtStart: true,
			Keys:    map[string]string{"model_parameters": "service_tier"},
			Values:  map[string]string{"type": "GENERATION EMBEDDING", "is_deleted": "0 false"},
			Request: "trace_id", Group: "provided_model_name", End: "end_time", Cost: "total_cost",
			Good: map[string]string{"level": "default debug warning"},
		},
	}},
}
