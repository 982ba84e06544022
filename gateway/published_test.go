package gateway_test

import (
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/gateway/gatewaytest"
)

// The figures are from the failoverbench scorecard of 2026-09-12 (github.com/failoverbench/failoverbench,
// results CC BY 4.0): one primary, one fallback, two retries, a 30 s timeout, and answers that take 1 s.
func TestPublishedMeasurements(t *testing.T) {
	const (
		// The scorecard rounds to a tenth of a second.
		rounding = 50 * time.Millisecond
		overhead = 500 * time.Millisecond
	)
	litellm := func(more string) string {
		return "model_list: [{model_name: a, litellm_params: {model: openai/a}}, {model_name: b, litellm_params: {model: openai/b}}]\n" +
			"router_settings: {num_retries: 2, timeout: 30, fallbacks: [{a: [b]}]" + more + "}\n"
	}
	gateways := []struct{ name, ask, config string }{
		{"LiteLLM proxy", "a", litellm("") + "general_settings: {}\n"},
		{"LiteLLM SDK", "a", litellm(", allowed_fails: 1")},
		{"Portkey", "default", `{"strategy": {"mode": "fallback"}, "request_timeout": 30000, "targets": [
			{"override_params": {"model": "a"}, "retry": {"attempts": 2, "use_retry_after_header": true}}, {"override_params": {"model": "b"}}]}`},
		{"Bifrost", "default", `{"providers": {"p": {"network_config": {"max_retries": 2, "default_request_timeout_in_seconds": 30}}},
			"model": "p/a", "fallbacks": ["p/b"]}`},
	}
	type cell struct {
		primary, fallback int
		seconds           float64
	}
	for fault, cells := range map[string][4]cell{
		"429+2s ok": {{2, 0, 3.4}, {2, 0, 4.1}, {2, 0, 3.0}, {2, 0, 1.4}},
		"500 ok":    {{2, 0, 1.8}, {2, 0, 2.2}, {2, 0, 2.0}, {2, 0, 1.4}},
		"503":       {{3, 1, 5.5}, {2, 1, 2.0}, {3, 1, 4.0}, {3, 1, 2.4}},
		"hang":      {{3, 1, 95.5}, {3, 1, 96.8}, {1, 1, 31.0}, {1, 1, 31.0}},
		"context":   {{1, 1, 1.0}, {1, 1, 1.0}, {1, 1, 1.0}, {1, 1, 1.0}},
	} {
		for i, g := range gateways {
			p, want := gatewaytest.MustParse(t, g.config).Policy, cells[i]
			least, most := gatewaytest.Play(t, p, g.ask, gatewaytest.Faults{"a": fault}, 1, 0, time.Second), gatewaytest.Play(t, p, g.ask, gatewaytest.Faults{"a": fault}, 1, 1, time.Second)
			if calls := strings.TrimSpace(strings.Repeat("a ", want.primary) + strings.Repeat("b ", want.fallback)); least.Calls != calls || most.Calls != calls {
				t.Errorf("%s, %s: calls %q to %q, want %q", g.name, fault, least.Calls, most.Calls, calls)
			}
			if took := time.Duration(want.seconds * float64(time.Second)); took < least.Took-rounding || took > most.Took+overhead {
				t.Errorf("%s, %s: %s to %s, but %s was measured", g.name, fault, least.Took, most.Took, took)
			}
		}
	}
}
