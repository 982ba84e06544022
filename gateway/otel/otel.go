// Package otel knows OpenTelemetry's spans of model calls: in OTLP's JSON, in Jaeger's, and in the Collector's ClickHouse table.
package otel

import (
	_ "embed"
	"strings"

	"github.com/hindcast/hindcast/gateway"
)

//go:embed otlp.sql
var otlpSQL string

//go:embed table.sql
var tableSQL string

//go:embed calls.sql
var callsSQL string

//go:embed macros.sql
var macrosSQL string

const advice = "a model span hides the SDK's own retries; turn on OpenTelemetry's HTTP client instrumentation to trace each one"

// attributes matches those that calls.sql reads. The others, among them prompts and outputs, stay on a server.
var attributes = strings.Join(strings.Fields(`
	gen_ai\.(?:operation\.name|provider\.name|system|usage\..*|conversation\.id|cost\.total_cost|completion\.0\.finish_reason|is_streaming)
	gen_ai\.request\.(?:model|stream) gen_ai\.response\.(?:model|id|finish_reasons|time_to_first_chunk)
	llm\.(?:request\.type|provider|system|invocation_parameters|model_name|token_count\..*|usage\..*|user|cost\.total|is_streaming)
	llm\.(?:response\.)?finish_reason llm\.\w+\.(?:model|usage) openinference\.span\.kind embedding\.model_name
	ai\.(?:operationId|model\.provider|model\.id|usage\..*|telemetry\.metadata\.sessionId|telemetry\.metadata\.userId)
	ai\.response\.(?:providerMetadata|finishReason) ai\.(?:response|stream)\.msToFirstChunk
	http\.(?:request\.)?method http\.(?:response\.)?status_code error\.(?:code|type|message) .*\.service_tier
	metadata\.(?:usage_object|user_api_key_end_user_id) (?:langfuse\.)?(?:session|user)\.id enduser\.(?:pseudo\.)?id
	traceloop\.association\.properties\.(?:session|user)_id`), "|")

// Gateway describes OpenTelemetry.
var Gateway = &gateway.Gateway{
	Name: "otel",
	Logs: []gateway.LogFormat{{
		Name:  "otel",
		Query: otlpSQL + callsSQL,
		Signs: []string{"resourceSpans", "batches", "name kind attributes", "spans processes"},
		Reads: `resourceSpans batches spans processes
			traceId spanId parentSpanId name startTimeUnixNano endTimeUnixNano status attributes events`,
		Optional: true,
		Calls:    "spans in OTLP JSON (resourceSpans, scopeSpans, attributes as a list) or Jaeger's JSON, with gen_ai.* or OpenInference attributes",
		Advice:   advice,
	}, {
		Name:  "otel-clickhouse",
		Query: tableSQL + callsSQL,
		Signs: []string{"Timestamp TraceId SpanId Duration SpanAttributes"},
		Reads: `Timestamp TraceId SpanId ParentSpanId SpanName ServiceName Duration StatusCode StatusMessage
			SpanAttributes ResourceAttributes Events.Name Events.Timestamp Events.Attributes`,
		Optional: true,
		Calls:    "spans with gen_ai.* or OpenInference keys in SpanAttributes, which a file must hold as JSON or as a Parquet map",
		Advice:   advice,
		Stored: gateway.Stored{
			Table: "otel_traces", Start: "Timestamp",
			Attributes: map[string]string{
				"SpanAttributes":     attributes,
				"ResourceAttributes": `service\.name|deployment\.environment(?:\.name)?`,
				"Events.Attributes":  `exception\.(?:type|message)`,
			},
			Spans: gateway.Spans{
				Attributes: "SpanAttributes",
				Call:       `gen_ai\.(?:operation\.name|request\.model)|llm\.request\.type|openinference\.span\.kind|ai\.operationId`,
			},
			Request: "TraceId", Group: "ServiceName", Latency: "Duration",
			Good: map[string]string{"StatusCode": "unset ok status_code_unset status_code_ok"},
		},
	}},
	Macros: macrosSQL,
}
