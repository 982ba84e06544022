// Package otel knows OpenTelemetry's spans of model calls, in OTLP's JSON or Jaeger's.
package otel

import (
	_ "embed"

	"github.com/hindcast/hindcast/gateway"
)

//go:embed log.sql
var logSQL string

//go:embed macros.sql
var macrosSQL string

// Gateway describes OpenTelemetry.
var Gateway = &gateway.Gateway{
	Name: "otel",
	Logs: []gateway.LogFormat{{
		Name:  "otel",
		Query: logSQL,
		Signs: []string{"resourceSpans", "batches", "name kind attributes", "spans processes"},
		Reads: `resourceSpans batches spans processes
			traceId spanId parentSpanId name startTimeUnixNano endTimeUnixNano status attributes events`,
		Optional: true,
		Calls:    "spans in OTLP JSON (resourceSpans, scopeSpans, attributes as a list) or Jaeger's JSON, with gen_ai.* or OpenInference attributes",
		Advice:   "a model span hides the SDK's own retries; turn on OpenTelemetry's HTTP client instrumentation to trace each one",
	}},
	Macros: macrosSQL,
}
