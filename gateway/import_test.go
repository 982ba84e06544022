package gateway

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hindcast/hindcast/internal/routingtest"
	"github.com/hindcast/hindcast/internal/yamlfile"
)

// portkeyConfig writes a fallback from a to b, with further keys at the top and in the strategy.
func portkeyConfig(top, strategy string) string {
	return fmt.Sprintf(`{%s "strategy": {%s "mode": "fallback"}, "targets": [
  {"provider": "openai", "override_params": {"model": "a"}}, {"provider": "groq", "override_params": {"model": "b"}}]}`, top, strategy)
}

// envoyConfig writes a route with a and b at two priorities, and a traffic policy with the given keys.
func envoyConfig(policy string) string {
	return `{apiVersion: aigateway.envoyproxy.io/v1beta1, kind: AIGatewayRoute, metadata: {name: r}, spec: {rules: [{backendRefs: [
  {name: one, modelNameOverride: a}, {name: two, modelNameOverride: b, priority: 1}]}]}}
---
{apiVersion: gateway.envoyproxy.io/v1alpha1, kind: BackendTrafficPolicy, spec: {targetRefs: [{kind: HTTPRoute, name: r}], ` + policy + "}}"
}

func bifrostConfig(network, fallbacks string) string {
	return fmt.Sprintf(`{"providers": {"openai": {"network_config": {%s}}, "groq": {}}, "model": "openai/a", "fallbacks": [%s]}`, network, fallbacks)
}

// all is the workload of a config that has one chain for every request.
const all = "default"

// portkeyStories are played on the engine here, and on the real gateway by `make portkey`.
var portkeyStories = []story{
	{"Portkey does not retry by default", portkeyConfig("", ""), all, faults{"a": "503"}, "a b"},
	{"Portkey's targets inherit retry", portkeyConfig(`"retry": {"attempts": 1},`, ""), all, faults{"a": "503", "b": "429"}, "a a b b !"},
	{"Portkey retries a timeout only for 408", portkeyConfig(`"request_timeout": 900, "retry": {"attempts": 1, "on_status_codes": [408]},`, ""), all, faults{"a": "hang hang 503"}, "a a b | a b"},
	{"Portkey's list without 408 stops a timeout", portkeyConfig(`"request_timeout": 900,`, `"on_status_codes": [429, 503],`), all, faults{"a": "hang 429"}, "a ! | a b"},
	{"Portkey's breaker does nothing", portkeyConfig("", `"cb_config": {"failure_threshold": 1},`), all, faults{"a": "503"}, "a b | a b"},
	{"Portkey's balancer has no failover", strings.Replace(portkeyConfig(`"retry": {"attempts": 1},`, ""), "fallback", "loadbalance", 1), all, faults{"a": "503"}, "a a !"},
	{"Portkey's conditions are workloads", `{"strategy": {"mode": "conditional", "default": "rest", "conditions": [{"query": {"metadata.environment": {"$eq": "prod"}}, "then": "prod"}]},
			"targets": [{"name": "rest", "provider": "openai", "override_params": {"model": "a"}}, {"name": "prod", "provider": "openai", "override_params": {"model": "b"}}]}`, "prod", nil, "b"},
	{"Portkey's waits double", portkeyConfig(`"retry": {"attempts": 2},`, ""), all, faults{"a": "429+2s"}, "a a a b"},
	{"Portkey falls back on a 400", portkeyConfig(`"retry": {"attempts": 2},`, ""), all, faults{"a": "400"}, "a b"},
}

func TestOtherGatewaysStories(t *testing.T) {
	for _, s := range append([]story{
		{"Envoy does not retry without a policy", envoyConfig(""), all, faults{"a": "503"}, "a !"},
		{"Envoy stays on the best priority", envoyConfig("retry: {}"), all, faults{"a": "503"}, "a a a !"},
		{"Envoy's retries are shared and come round", envoyConfig("retry: {numRetries: 2, numAttemptsPerPriority: 1}"), all, faults{"a": "503", "b": "503"}, "a b a !"},
		{"Envoy's retryOn drops the default 503", envoyConfig("retry: {numAttemptsPerPriority: 1, retryOn: {httpStatusCodes: [429]}}"), all, faults{"a": "503 429"}, "a ! | a b"},
		{"Envoy's own timeout needs a trigger", envoyConfig("retry: {numAttemptsPerPriority: 1, perRetry: {timeout: 1s}}"), all, faults{"a": "hang"}, "a !"},
		{"such as reset", envoyConfig("retry: {numAttemptsPerPriority: 1, perRetry: {timeout: 1s}, retryOn: {triggers: [reset]}}"), all, faults{"a": "hang"}, "a b"},
		{"Envoy's ejection opens the next priority", envoyConfig("healthCheck: {passive: {consecutive5XxErrors: 2, maxEjectionPercent: 100}}"), all, faults{"a": "503"}, "a ! | a ! | b"},
		{"but not at the default percentage", envoyConfig("healthCheck: {passive: {consecutive5XxErrors: 2}}"), all, faults{"a": "503"}, "a ! | a ! | a !"},

		{"Bifrost's retries are each provider's", bifrostConfig(`"max_retries": 2`, `"groq/b"`), all, faults{"a": "503", "b": "503"}, "a a a b !"},
		{"Bifrost does not retry its timeout", bifrostConfig(`"max_retries": 2`, `"groq/b"`), all, faults{"a": "hang"}, "a b"},
	}, portkeyStories...) {
		s.check(t)
	}
}

func TestEnvoyHasOneDeadline(t *testing.T) {
	p := mustParse(t, envoyConfig("retry: {numRetries: 9, numAttemptsPerPriority: 1, perRetry: {timeout: 25s}, retryOn: {triggers: [5xx]}}")).Policy
	if got := play(t, p, "default", faults{"a": "hang", "b": "hang"}, 1, 0, 0); got != (run{"a b a !", time.Minute}) {
		t.Errorf("got %v", got)
	}
}

func TestNotes(t *testing.T) {
	for _, c := range []struct {
		config string
		kind   NoteKind
		key    string
	}{
		{litellmConfig("allowed_fails: 3"), Ignored, "router_settings.allowed_fails"},
		{litellmConfig("cooldown_time: 30"), Ignored, "router_settings.cooldown_time"},
		{litellmConfig("num_retires: 1"), Ignored, "router_settings.num_retires"},
		{litellmConfig("retry_policy: {DefaultRetries: 1}"), Ignored, "router_settings.retry_policy.DefaultRetries"},
		{litellmConfig("fallbacks: [{a: [nobody]}]"), Ignored, "router_settings.fallbacks.0.a.0"},
		{litellmConfig("timeout: 1, timeout: 2"), Ignored, "router_settings.timeout"},
		{litellmConfig("") + "litellm_settings: {allowed_fails: 1}", Ignored, "litellm_settings.allowed_fails"},
		{litellmConfig("", "a a order: 1"), Ignored, "model_list.0.litellm_params.order"},
		{litellmConfig("fallbacks: [{a: [a]}]"), SelfFallback, "router_settings.fallbacks.0.a.0"},
		{litellmConfig("", "a a max_retries: 2"), Stacked, "model_list.0.litellm_params.max_retries"},
		{litellmConfig("routing_strategy: latency-based-routing"), NotModelled, "router_settings.routing_strategy"},
		{litellmConfig("redis_host: cache"), NotModelled, "router_settings.redis_host"},
		{portkeyConfig("", `"cb_config": {"failure_threshold": 1},`), Ignored, "strategy.cb_config"},
		{portkeyConfig(`"retry": {"use_retry_after_headers": true},`, ""), Ignored, "retry.use_retry_after_headers"},
		{portkeyConfig(`"request_timout": 1000,`, ""), Ignored, "request_timout"},
		{portkeyConfig(`"cache": {"mode": "simple"},`, ""), NotModelled, "cache"},
		{strings.NewReplacer("groq", "openai", `"b"`, `"a"`).Replace(portkeyConfig("", "")), SelfFallback, "targets.1"},
		{strings.NewReplacer(`"groq"`, `"openai", "api_key": "another"`, `"b"`, `"a"`).Replace(portkeyConfig("", "")), NotModelled, "targets.1"},
		{envoyConfig("retry: {retryOn: {triggers: [reset], httpStatusCodes: [429]}}"), Ignored, "spec.retry.retryOn.httpStatusCodes"},
		{envoyConfig("circuitBreaker: {maxParallelRetries: 3}"), NotModelled, "spec.circuitBreaker"},
		{envoyConfig("retry: {numRetires: 3, retryOn: {triggers: [5xx]}}"), Ignored, "spec.retry.numRetires"},
		{bifrostConfig("", `"openai/a"`), SelfFallback, "fallbacks.0"},
		{bifrostConfig(`"max_retires": 1`, ""), Ignored, "providers.openai.network_config.max_retires"},
		{bifrostConfig(`"stream_idle_timeout_in_seconds": 5`, ""), NotModelled, "providers.openai.network_config.stream_idle_timeout_in_seconds"},
	} {
		notes := mustParse(t, c.config).Notes
		if len(notes) != 1 || notes[0].Kind != c.kind || notes[0].Key != c.key || notes[0].Line == 0 {
			t.Errorf("want one %s note on %s, got %+v", c.kind, c.key, notes)
		}
	}
}

func TestConfigsAsPeopleSaveThem(t *testing.T) {
	eachConfig(t, func(t *testing.T, text string) {
		variants := map[string]string{"a byte order mark": "\ufeff" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n")}
		if text[0] == '{' {
			variants["tabs"] = strings.ReplaceAll(text, "  ", "\t")
			variants["one line"] = strings.Join(strings.Fields(text), "")
			variants["an escaped emoji"] = `{"note": "\ud83d\ude00 c:\\/",` + text[1:]
			variants["escaped slashes"] = strings.ReplaceAll(text, "/", `\/`)
		}
		for name, variant := range variants {
			if c, err := Parse("config", []byte(variant)); err != nil || c.Policy.Hash() != mustParse(t, text).Policy.Hash() {
				t.Errorf("%s changes the policy: %v", name, err)
			}
		}
	})
}

func TestAConfigInsideKubernetesOrHelm(t *testing.T) {
	plain := litellmConfig("num_retries: 1")
	indented := "    " + strings.ReplaceAll(plain, "\n", "\n    ")
	if c := mustParse(t, "replicaCount: 2\nproxy_config:\n"+indented); c.Policy.Hash() != mustParse(t, "# hindcast: proxy\n"+plain).Policy.Hash() {
		t.Errorf("Helm values are read as\n%s", c.Policy.YAML())
	}
	_, err := Parse("config", []byte("apiVersion: v1\nkind: ConfigMap\ndata:\n  config.yaml: |\n"+indented))
	if err == nil || !strings.Contains(err.Error(), "config:4: data.config.yaml: save this LiteLLM config as a file of its own") {
		t.Errorf("a ConfigMap gives %v", err)
	}
}

func TestBadConfigsAreRefusedAtTheirLine(t *testing.T) {
	for config, want := range map[string]string{
		litellmConfig("timeout: os.environ/SECRET"):            "config:5: router_settings.timeout: expected a number",
		litellmConfig("num_retries: 500"):                      "config:5: router_settings.num_retries: 500 is over the limit",
		"model_list:\n  - model_name: a\n":                     "config:2: model_list.0: needs model_name and litellm_params.model",
		"router_settings: {num_retries: 1}":                    "names no model",
		`{"strategy": {"mode": "random"}, "targets": [{}]}`:    "config:1: strategy.mode: use single, fallback",
		"apiVersion: v1\nkind: BackendTrafficPolicy\nspec: {}": "no AIGatewayRoute with rules is here",
		"started_at,latency_ms\n2026-03-01T00:00:00Z,SECRET\n": "expected `key: value` entries",
		"model_list: &loop [*loop]":                            "once aliases are expanded",
	} {
		if _, err := Parse("config", []byte(config)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func TestAnyPolicyExportsAndThenHoldsStill(t *testing.T) {
	for seed := range 20 {
		p := routingtest.New(seed).Policy()
		for _, to := range Names() {
			e, err := Export(&Config{Policy: p}, to)
			if err != nil && strings.Contains(err.Error(), "no route meets the contract") {
				continue
			} else if err != nil {
				t.Fatalf("seed %d, %s: %v", seed, to, err)
			}
			t.Run(fmt.Sprint(to, seed), func(t *testing.T) { checkRoundTrip(t, mustParse(t, string(e.Text))) })
		}
	}
}

// FuzzParse expects a placed error, or a config that can be tuned and exported without a panic.
func FuzzParse(f *testing.F) {
	files, _ := filepath.Glob("testdata/configs/*") // the pattern is well formed
	for _, path := range files {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	for _, s := range slices.Concat(litellmStories[len(litellmStories)-9:], exportStories[:1]) {
		f.Add(s.config)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse("config", []byte(text))
		if placed := new(yamlfile.Error); err != nil {
			if !errors.As(err, &placed) {
				t.Fatalf("an error without a place: %v", err)
			}
			return
		}
		if c.Gateway != "" {
			if p, err := c.With(valuesOf(c, nil)); err != nil || p.Hash() != c.Policy.Hash() {
				t.Fatalf("its own values change the config: %v", err)
			}
		}
		for _, to := range Names() {
			if e, err := Export(c, to); err == nil && e.Policy.Check() != nil {
				t.Fatalf("%s: %v", to, e.Policy.Check())
			}
		}
	})
}
