//go:build conformance

package cmd

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

// said runs a command, and returns all that it printed on one line.
func said(t *testing.T, args ...string) string {
	var out bytes.Buffer
	Run(t.Context(), args, nil, &out, &out)
	return strings.Join(strings.Fields(out.String()), " ")
}

// expectSaid matches patterns against a text. One that starts with "!" must not match.
func expectSaid(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if pattern, absent := strings.CutPrefix(pattern, "!"); regexp.MustCompile(pattern).MatchString(text) == absent {
			t.Errorf("%q should be absent: %t\n%s", pattern, absent, text)
		}
	}
}

// Patterns are matched against explain's report, followed by the config as a hindcast policy.
func TestConformanceLiteLLMConfigsAreReadByTheirVersion(t *testing.T) {
	const old, newest = "1.82.6", ""
	for _, c := range []struct {
		name, version string
		patterns      []string
	}{
		{"litellm-order", newest, []string{"!ignored-setting", "order: before LiteLLM 1.83.3", "route: chat/ptu .*retries: 1 .*route: chat/payg .*retries: 1", "!standby"}},
		{"order-advice-is-for-old-version", old, []string{"before LiteLLM 1.83.3, it needs .enable_pre_call_checks"}},
		{"order-advice-is-for-old-version", newest, []string{"!ignored-setting"}},
		{"litellm-new-keys", newest, []string{"!no such key", "window: 1m failure_count: 2 open_for: 1m", "!route: chat2"}},
		{"per-deployment-allowed-fails", old, []string{"model_info.allowed_fails has no effect", "model_info.cooldown_time has no effect", "!failure_count: 2"}},
		{"per-deployment-allowed-fails", newest, []string{"failure_count: 2 open_for: 2m"}},
		{"litellm-policy", newest, []string{"2 attempts", `\[rate_limit\] window: 5s failure_count: 1`, "!ignored-setting"}},
		{"litellm-policy", old, []string{"8 attempts", "0 counts as unset"}},
		{"litellm-loop", newest, []string{"2 attempts", "!fallback-loop"}},
		{"litellm-loop", old, []string{"6 attempts", "fallback-loop"}},
		{"litellm-stacked", newest, []string{"!stacked-retries", "!ignored-setting", "failure_count: 4"}},
		{"litellm-weight", newest, []string{"route: chat/main .*route: chat/spare .*standby: true"}},
		{"ollama-never-cools-down", old, []string{"breaker-never-trips", "main: {provider: ollama_chat, model: llama3} backup:"}},
		{"ollama-never-cools-down", newest, []string{"breaker-never-trips"}},
		{"context-fallback-star", old, []string{"exact name.*ignored-setting", "!route: backup .*only_on"}},
		{"stacked-retries-false-anthropic", old, []string{"!stacked-retries]", "!is not modelled"}},
		{"stacked-retries-false-max-retries", old, []string{"!stacked-retries]", "max_retries has no effect"}},
		{"stacked-retries-not-counted", old, []string{"19 attempts"}},
		{"same-model-keys-no-cooldown", old, []string{"3 routes", "(failure_count: 2.*){3}", "!not-modelled"}},
		{"same-model-keys-unreachable", old, []string{"3 routes", "!unreachable-step"}},
		{"wildcards-only", newest, []string{"2 workloads", "6 attempts"}},
		{"models-in-database", newest, []string{`\(any model\)`, "2 attempts", "GET /model/info"}},
		{"explain-omits-fallback-groups", newest, []string{"6 workloads"}},
		{"fallback-loop", old, []string{"275 attempts", "max_fallbacks: 1.*fallback-loop"}},
		{"max-fallbacks-cuts-chain", newest, []string{"m0 never gets to m6, m7, m8 .*max_fallbacks: 8"}},
		{"alias-has-no-fallback", newest, []string{`\{nick: \[backup\]\}`}},
	} {
		t.Run(fmt.Sprint(c.name, " ", c.version), func(t *testing.T) {
			args := []string{testkit.Corpus(t, "cases", c.name, "config.yaml")}
			if c.version != newest {
				args = append(args, "--gateway-version", c.version)
			}
			text := said(t, append([]string{"explain"}, args...)...) + said(t, append([]string{"export", "--to", "hindcast", "--all-warnings"}, args...)...)
			expectSaid(t, strings.ReplaceAll(text, args[0], "config.yaml"), c.patterns...)
		})
	}
}

func TestConformanceLogsShowTheirLiteLLM(t *testing.T) {
	log, config := testkit.Corpus(t, "cases/litellm-order/log.jsonl"), testkit.Corpus(t, "cases/litellm-order/config.yaml")
	expectSaid(t, said(t, "simulate", log, "--baseline", config, "--policy", config), "which the log fits", "accepted rate 100%", `total cost \$1.14 \$1.14`)
	for _, run := range []string{"litellm/A", "litellm/E-proxy-hook", "litellm-groups/latency"} {
		log, config := testkit.Corpus(t, "real", run, "payloads.jsonl.gz"), testkit.Corpus(t, "real", run, "config.yaml")
		expectSaid(t, said(t, "explain", config, log), "LiteLLM 1.82.6, which the log fits")
	}
}
