package envoy_test

import (
	"testing"
	"time"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/gateway/gatewaytest"
)

// configWith writes a route with a and b at two priorities, and a traffic policy with the given keys.
func configWith(policy string) string {
	return `{apiVersion: aigateway.envoyproxy.io/v1beta1, kind: AIGatewayRoute, metadata: {name: r}, spec: {rules: [{backendRefs: [
  {name: one, modelNameOverride: a}, {name: two, modelNameOverride: b, priority: 1}]}]}}
---
{apiVersion: gateway.envoyproxy.io/v1alpha1, kind: BackendTrafficPolicy, spec: {targetRefs: [{kind: HTTPRoute, name: r}], ` + policy + "}}"
}

func TestStories(t *testing.T) {
	for _, s := range []gatewaytest.Story{
		{Name: "Envoy does not retry without a policy", Config: configWith(""), Ask: gatewaytest.All, Faults: gatewaytest.Faults{"a": "503"}, Want: "a !"},
		{Name: "Envoy stays on the best priority", Config: configWith("retry: {}"), Ask: gatewaytest.All, Faults: gatewaytest.Faults{"a": "503"}, Want: "a a a !"},
		{Name: "Envoy's retries are shared and come round", Config: configWith("retry: {numRetries: 2, numAttemptsPerPriority: 1}"), Ask: gatewaytest.All, Faults: gatewaytest.Faults{"a": "503", "b": "503"}, Want: "a b a !"},
		{Name: "Envoy's retryOn drops the default 503", Config: configWith("retry: {numAttemptsPerPriority: 1, retryOn: {httpStatusCodes: [429]}}"), Ask: gatewaytest.All, Faults: gatewaytest.Faults{"a": "503 429"}, Want: "a ! | a b"},
		{Name: "Envoy's own timeout needs a trigger", Config: configWith("retry: {numAttemptsPerPriority: 1, perRetry: {timeout: 1s}}"), Ask: gatewaytest.All, Faults: gatewaytest.Faults{"a": "hang"}, Want: "a !"},
		{Name: "such as reset", Config: configWith("retry: {numAttemptsPerPriority: 1, perRetry: {timeout: 1s}, retryOn: {triggers: [reset]}}"), Ask: gatewaytest.All, Faults: gatewaytest.Faults{"a": "hang"}, Want: "a b"},
		{Name: "Envoy's ejection opens the next priority", Config: configWith("healthCheck: {passive: {consecutive5XxErrors: 2, maxEjectionPercent: 100}}"), Ask: gatewaytest.All, Faults: gatewaytest.Faults{"a": "503"}, Want: "a ! | a ! | b"},
		{Name: "but not at the default percentage", Config: configWith("healthCheck: {passive: {consecutive5XxErrors: 2}}"), Ask: gatewaytest.All, Faults: gatewaytest.Faults{"a": "503"}, Want: "a ! | a ! | a !"},
	} {
		s.Check(t)
	}
}

func TestEnvoyHasOneDeadline(t *testing.T) {
	p := gatewaytest.MustParse(t, configWith("retry: {numRetries: 9, numAttemptsPerPriority: 1, perRetry: {timeout: 25s}, retryOn: {triggers: [5xx]}}")).Policy
	if got := gatewaytest.Play(t, p, "default", gatewaytest.Faults{"a": "hang", "b": "hang"}, 1, 0, 0); got != (gatewaytest.Run{Calls: "a b a !", Took: time.Minute}) {
		t.Errorf("got %v", got)
	}
}

func TestNotes(t *testing.T) {
	gatewaytest.CheckNotes(t, []gatewaytest.Noted{
		{Config: configWith("retry: {retryOn: {triggers: [reset], httpStatusCodes: [429]}}"), Kind: gateway.Ignored, Key: "spec.retry.retryOn.httpStatusCodes"},
		{Config: configWith("circuitBreaker: {maxParallelRetries: 3}"), Kind: gateway.NotModelled, Key: "spec.circuitBreaker"},
		{Config: configWith("retry: {numRetires: 3, retryOn: {triggers: [5xx]}}"), Kind: gateway.Ignored, Key: "spec.retry.numRetires"},
	})
}
