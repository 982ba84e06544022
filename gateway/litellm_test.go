package gateway

import (
	"fmt"
	"strings"
	"testing"
)

// litellmConfig writes a config. A deployment is "group model", perhaps with further parameters after it.
func litellmConfig(settings string, deployments ...string) string {
	if deployments == nil {
		deployments = []string{"a a", "b b", "c c"}
	}
	text := "model_list:\n"
	for _, d := range deployments {
		parts := strings.SplitN(d+" ", " ", 3)
		text += fmt.Sprintf("  - {model_name: %q, litellm_params: {model: openai/%s, api_base: %s, api_key: sk-SECRET, %s}}\n", parts[0], parts[1], mockAddress, parts[2])
	}
	return text + "router_settings: {" + settings + "}\n"
}

// mockAddress is replaced when a story is played on the real LiteLLM.
const mockAddress = "http://mock.invalid"

// litellmStories are played on the engine here, and on the real litellm.Router by `make litellm`.
var litellmStories = []story{
	{"two retries by default, on each group", litellmConfig("fallbacks: [{a: [b]}]"), "a", faults{"a": "503", "b": "500 ok"}, "a a a b b"},
	{"timeouts are retried", litellmConfig("num_retries: 1, timeout: 0.5, fallbacks: [{a: [b]}]"), "a", faults{"a": "hang"}, "a a b"},
	{"Retry-After is obeyed", litellmConfig("num_retries: 1"), "a", faults{"a": "429+2s ok"}, "a a"},
	{"retry_after is a floor", litellmConfig("num_retries: 1, retry_after: 2"), "a", faults{"a": "502 ok"}, "a a"},
	{"a 400 is not retried but falls back all the way", litellmConfig("fallbacks: [{a: [b, c]}]"), "a", faults{"a": "400", "b": "400", "c": "400"}, "a b c !"},
	{"a 400 ends the retries", litellmConfig("fallbacks: [{a: [b]}]"), "a", faults{"a": "500 400"}, "a a b"},
	{"a 401 cools a lone deployment down", litellmConfig("fallbacks: [{a: [b]}]"), "a", faults{"a": "401"}, "a b | b"},
	{"an outage does not", litellmConfig("num_retries: 0, fallbacks: [{a: [b]}]"), "a", faults{"a": "503"}, "a b | a b | a b | a b | a b | a b | a b"},
	{"nor with allowed_fails 3", litellmConfig("num_retries: 0, allowed_fails: 3, fallbacks: [{a: [b]}]"), "a", faults{"a": "503"}, "a b | a b | a b | a b | a b | a b"},
	{"with allowed_fails 2 the third failure does", litellmConfig("num_retries: 0, allowed_fails: 2, cooldown_time: 60, fallbacks: [{a: [b]}]"), "a", faults{"a": "503 ok 503"}, "a b | a | a b | a b | b"},
	{"a cooldown ends the retries", litellmConfig("allowed_fails: 1, cooldown_time: 60, fallbacks: [{a: [b]}]"), "a", faults{"a": "503"}, "a a b | b"},
	{"a cooldown without a fallback fails at once", litellmConfig("num_retries: 0, allowed_fails: 0, cooldown_time: 60"), "a", faults{"a": "503 ok"}, "a ! | !"},
	{"a policy switches counting on", litellmConfig("num_retries: 0, cooldown_time: 60, allowed_fails_policy: {RateLimitErrorAllowedFails: 1}, fallbacks: [{a: [b]}]"), "a", faults{"a": "429"}, "a b | a b | b"},
	{"cooldown_time 0 exempts a deployment", litellmConfig("num_retries: 0, allowed_fails: 0, fallbacks: [{a: [b]}]", "a a cooldown_time: 0", "b b"), "a", faults{"a": "503"}, "a b | a b"},
	{"disable_cooldowns", litellmConfig("num_retries: 0, allowed_fails: 0, disable_cooldowns: true, fallbacks: [{a: [b]}]"), "a", faults{"a": "503"}, "a b | a b"},
	{"a deployment can do without retries", litellmConfig("num_retries: 1, fallbacks: [{a: [b]}]", "a a num_retries: 0", "b b"), "a", faults{"a": "503", "b": "503 ok"}, "a b b"},
	{"an outage cools a group's member down", litellmConfig("num_retries: 1, cooldown_time: 60, enable_pre_call_checks: true", "a a order: 1", "a b order: 2"), "a", faults{"a": "503"}, "a a ! | a a ! | a b | b"},
	{"a deployment without a weight stands by", litellmConfig("num_retries: 1, cooldown_time: 60", "a a weight: 1", "a b"), "a", faults{"a": "ok ok ok 429"}, "a | a | a | a b | b"},
	{"a deployment's timeout wins", litellmConfig("num_retries: 0, timeout: 20, fallbacks: [{a: [b]}]", "a a timeout: 0.5", "b b"), "a", faults{"a": "hang"}, "a b"},
	{"retry_policy takes retries away", litellmConfig("timeout: 0.5, retry_policy: {TimeoutErrorRetries: 0}, fallbacks: [{a: [b]}]"), "a", faults{"a": "hang"}, "a b"},
	{"retry_policy adds retries", litellmConfig("num_retries: 0, retry_policy: {BadRequestErrorRetries: 1}"), "a", faults{"a": "400 ok"}, "a a"},
	{"a group's policy replaces the router's", litellmConfig("num_retries: 1, retry_policy: {RateLimitErrorRetries: 0}, model_group_retry_policy: {b: {TimeoutErrorRetries: 0}}, fallbacks: [{a: [b]}]"), "a", faults{"a": "429", "b": "429 ok"}, "a b b"},
	{"fallbacks nest", litellmConfig("num_retries: 0, fallbacks: [{a: [b]}, {b: [c]}]"), "a", faults{"a": "503", "b": "503"}, "a b c"},
	{"a loop is walked until max_fallbacks", litellmConfig("num_retries: 0, max_fallbacks: 3, fallbacks: [{a: [b]}, {b: [a]}]"), "a", faults{"a": "503", "b": "503"}, "a b a b !"},
	{"a flat list is not capped", litellmConfig("num_retries: 0, max_fallbacks: 1, fallbacks: [{a: [b, c]}]"), "a", faults{"a": "503", "b": "503"}, "a b c"},
	{"a group is not its own fallback", litellmConfig("num_retries: 0, fallbacks: [{a: [a]}]"), "a", faults{"a": "503"}, "a !"},
	{"default_fallbacks", litellmConfig("num_retries: 0, default_fallbacks: [c]"), "a", faults{"a": "503"}, "a c"},
	{"context errors have their own list", litellmConfig("num_retries: 0, fallbacks: [{a: [b]}], context_window_fallbacks: [{a: [c]}]"), "a", faults{"a": "context 503"}, "a c | a b"},
	{"which nests too", litellmConfig("num_retries: 0, fallbacks: [{a: [c]}], context_window_fallbacks: [{a: [b]}, {b: [c]}]"), "a", faults{"a": "context", "b": "context"}, "a b c"},
	{"a context list without the group stops", litellmConfig("fallbacks: [{a: [b]}], context_window_fallbacks: [{b: [c]}]"), "a", faults{"a": "context"}, "a !"},
	{"an empty content list stops refusals", litellmConfig("num_retries: 0, fallbacks: [{a: [b]}], content_policy_fallbacks: [{a: []}]"), "a", faults{"a": "filter 503"}, "a ! | a b"},
	{"an alias has its own fallbacks", litellmConfig("num_retries: 0, model_group_alias: {chat: a}, fallbacks: [{a: [b]}, {chat: [c]}]"), "chat", faults{"a": "503"}, "a c"},
	{"and its own retry policy", litellmConfig("num_retries: 1, model_group_alias: {chat: a}, model_group_retry_policy: {chat: {RateLimitErrorRetries: 0}}"), "chat", faults{"a": "429"}, "a !"},
	{"a failure stays on the first order", litellmConfig("num_retries: 1, enable_pre_call_checks: true", "a a order: 1", "a b order: 2"), "a", faults{"a": "503"}, "a a !"},
	{"a cooldown moves to the next", litellmConfig("num_retries: 1, cooldown_time: 60, enable_pre_call_checks: true", "a a order: 1", "a b order: 2"), "a", faults{"a": "429"}, "a b | b"},
	{"a wildcard serves a fallback", litellmConfig("num_retries: 0, fallbacks: [{a: [openai/b]}]", "a a", "openai/* *"), "a", faults{"a": "503"}, "a b"},
}

func TestLiteLLMStories(t *testing.T) {
	for _, s := range litellmStories {
		s.check(t)
	}
}

func TestLiteLLMProxyCountsOnlyARequestsFirstFailure(t *testing.T) {
	config := litellmConfig("allowed_fails: 1, cooldown_time: 60, fallbacks: [{a: [b]}]")
	for _, s := range []story{
		{"by its general_settings", config + "general_settings: {master_key: sk-SECRET}\n", "a", faults{"a": "503"}, "a a a b | a b | b"},
		{"by a comment", "# hindcast: proxy\n" + config, "a", faults{"a": "503"}, "a a a b | a b | b"},
		{"where a cooldown is the first failure", "# hindcast: proxy\n" + config, "a", faults{"a": "503", "b": "ok ok 503 503 ok"}, "a a a b | a b | b b b | b"},
		{"but not against one", "# hindcast: sdk\n" + config + "general_settings: {}\n", "a", faults{"a": "503"}, "a a b | b"},
	} {
		s.check(t)
	}
}

func TestALogCanShowThatItIsTheProxy(t *testing.T) {
	c := mustParse(t, litellmConfig("fallbacks: [{a: [b]}]"))
	held := c.Policy
	if err := c.Settle(Log{FromProxy: true, Workloads: []string{"a"}}); err != nil || !held.Routes[0].Breakers[0].FirstFailureOnly || !strings.Contains(c.Assumes, "as the proxy") {
		t.Fatalf("%v: read as %s", err, c.Assumes)
	}
	if _, err := c.Rewrite(valuesOf(c, map[string]float64{"router_settings.allowed_fails": 2})); err != nil {
		t.Error(err)
	}
}

func TestALogWithoutModelNamesGoesToTheOnlyEntry(t *testing.T) {
	unnamed := func(string) string { return "default" }
	for fallbacks, want := range map[string]int{"[{b: [a, c]}]": 1, "[{b: [a]}]": -1} {
		c := mustParse(t, litellmConfig("fallbacks: "+fallbacks))
		if err := c.Settle(Log{Workloads: []string{"default"}}); err != nil {
			t.Fatal(err)
		}
		values := valuesOf(c, map[string]float64{"router_settings.num_retries": 0})
		tuned, err := c.With(values)
		if _, unwritten := c.Rewrite(values); err != nil || unwritten != nil {
			t.Fatal(err, unwritten)
		}
		if c.Policy.MatchWorkload(unnamed) != want || tuned.MatchWorkload(unnamed) != want {
			t.Errorf("%s: requests go to workload %d, want %d", fallbacks, c.Policy.MatchWorkload(unnamed), want)
		}
	}
}
