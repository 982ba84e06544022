package envoy_test

import (
	"testing"

	"github.com/hindcast/hindcast/gateway/gatewaytest"
)

func TestUnmodelledChanges(t *testing.T) {
	gatewaytest.CheckChanges(t, configWith("%s"), map[string][]string{
		"loadBalancer":       {"", "loadBalancer: {type: Random}", "loadBalancer: {type: LeastRequest}"},
		"circuitBreaker":     {"", "circuitBreaker: {maxParallelRequests: 1}", "circuitBreaker: {maxParallelRequests: 2}"},
		"rateLimit":          {"", "rateLimit: {global: {rules: [{limit: {requests: 1}}]}}", "rateLimit: {global: {rules: [{limit: {requests: 2}}]}}"},
		"healthCheck.active": {"", "healthCheck: {active: {interval: 1s}}", "healthCheck: {active: {interval: 2s}}"},
		"panicThreshold":     {"", "healthCheck: {panicThreshold: 0}", "healthCheck: {panicThreshold: 50}"},
		"timeout.tcp":        {"", "timeout: {tcp: {connectTimeout: 1s}}", "timeout: {tcp: {connectTimeout: 2s}}"},
		"triggers":           {"retry: {retryOn: {triggers: [reset]}}", "retry: {retryOn: {triggers: [reset, retriable-4xx]}}"},
		"fromNextYear":       {"", "fromNextYear: SECRET", "fromNextYear: [SECRET]"},
		"":                   {"", "telemetry: {tracing: {}}", "retry: {numRetries: 1, retryOn: {triggers: [5xx]}}"},
	})
	gatewaytest.CheckChanges(t, configWith("")+"\n---\n{apiVersion: v1, %s}", map[string][]string{
		"perModelQuotas": {"kind: Secret", "kind: QuotaPolicy, spec: {perModelQuotas: [{limit: 1}]}", "kind: QuotaPolicy, spec: {perModelQuotas: [{limit: 2}]}"},
		"spec":           {"kind: Backend, spec: {endpoints: [{ip: SECRET}]}", "kind: Backend, spec: {endpoints: [{ip: SECRET}, {ip: other}]}"},
		"":               {"kind: Secret, stringData: {apiKey: SECRET}", "kind: Secret, stringData: {apiKey: other-SECRET}", "kind: Backend, spec: {endpoints: []}"},
	})
}
