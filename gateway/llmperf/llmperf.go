// Package llmperf knows the results of an LLMPerf benchmark.
package llmperf

import (
	_ "embed"

	"github.com/hindcast/hindcast/gateway"
)

//go:embed log.sql
var logSQL string

// Gateway describes LLMPerf.
var Gateway = &gateway.Gateway{
	Name: "llmperf",
	Logs: []gateway.LogFormat{{
		Name:     "llmperf",
		Query:    logSQL,
		Signs:    []string{"end_to_end_latency_s"},
		Reads:    "error_code error_msg ttft_s end_to_end_latency_s number_input_tokens number_output_tokens",
		Optional: true,
		Lookalikes: map[string]string{
			"results_end_to_end_latency_s_mean": "this LLMPerf summary has no single calls; give the run's individual responses file",
		},
	}},
}
