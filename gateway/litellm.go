package gateway

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// LiteLLM's defaults and constants, as of the version that is modelled.
const (
	litellmVersion      = "LiteLLM 1.82.6"
	litellmRetries      = 2
	litellmTimeout      = 6000 * time.Second
	litellmCooldown     = 5 * time.Second
	litellmAllowedFails = 3
	litellmMaxFallbacks = 5
	litellmBase         = 500 * time.Millisecond
	litellmCap          = 8 * time.Second
	litellmJitter       = 750 * time.Millisecond
	litellmLongestHint  = time.Minute
)

// litellm reads a config.yaml. Each model group is a workload, since callers may ask for any.
type litellm struct {
	*reader
	router, global *node // router_settings and litellm_settings
	proxy          bool
	groups         []*modelGroup
	byName         map[string]*modelGroup
}

// ownCallback is the module in contrib/litellm, which only the proxy needs.
const ownCallback = "hindcast_callback"

// runsAs is the comment that says how LiteLLM is run, where the sections of the file mislead.
var runsAs = regexp.MustCompile(`# *hindcast: *(proxy|sdk)\b`)

// helmKey is where the Helm chart's values hold the config.
const helmKey = "proxy_config"

func litellmRoot(documents *node) *node {
	return first(documents.get("0", helmKey), documents.get("0"))
}

func readLiteLLM(r *reader) {
	root := litellmRoot(r.source.root)
	l := &litellm{
		reader: r, router: root.get("router_settings"), global: root.get("litellm_settings"),
		proxy: root.has("general_settings") || root.key == helmKey || r.source.log != nil && r.source.log.FromProxy || bytes.Contains(r.source.text, []byte(ownCallback)), byName: map[string]*modelGroup{},
	}
	if m := runsAs.FindSubmatch(r.source.text); m != nil {
		l.proxy = string(m[1]) == "proxy"
	}
	l.Assumes = litellmVersion + " run as an SDK Router (for the proxy, add the comment `# hindcast: proxy`)"
	if l.proxy {
		l.Assumes = litellmVersion + " run as the proxy (for an SDK Router, add the comment `# hindcast: sdk`)"
	}

	l.readGroups(root.get("model_list"))
	l.noteDeadEntries()
	for i := 0; i < len(l.groups) && l.err == nil; i++ { // fallbacks to a wildcard add groups
		if g := l.groups[i]; g.steps != nil {
			l.addWorkloadFor(g.name, g)
		}
	}
	for _, alias := range l.router.get("model_group_alias").items {
		if g := l.group(alias.key); g != nil && l.byName[alias.key] == nil {
			l.addWorkloadFor(alias.key, g)
		}
	}
	if len(l.Policy.Workloads) == 0 {
		l.fail(root.get("model_list"), "names no model; list each as `- {model_name: …, litellm_params: {model: …}}`, without wildcards")
	}
	l.noteTheRest(root)
	l.offerSettings()
}

// shared returns a setting that either section may hold. The router's wins.
func (l *litellm) shared(key string) *node { return first(l.router.get(key), l.global.get(key)) }

func (l *litellm) routerTimeout() *node {
	return first(l.router.get("timeout"), l.global.get("request_timeout"))
}

func (l *litellm) seconds(n *node, absent time.Duration) time.Duration {
	return cmp.Or(l.duration(n, time.Second), absent)
}

var (
	litellmRouterLeftOut = map[string]string{
		"default_max_parallel_requests": "limits on calls in flight are not simulated",
		"provider_budget_config":        "providers are taken to stay within their budgets",
		"enable_tag_filtering":          "requests are taken to carry no tags",
		"enable_pre_call_checks":        "requests are taken to fit every deployment's context, region and rpm",
		"optional_pre_call_checks":      "every healthy deployment is taken to pass them",
		"model_group_affinity_config":   "every attempt draws its deployment afresh",
		"default_litellm_params":        "only the timeouts of the router and the deployments are read",
		"redis_host":                    "replicas share cooldowns through Redis; they are simulated as one instance",
		"redis_url":                     "replicas share cooldowns through Redis; they are simulated as one instance",
		"enable_weighted_failover":      "it is newer than " + litellmVersion,

		"enable_mid_stream_fallback_continuation": "it is newer than " + litellmVersion,
	}
	litellmGlobalLeftOut = map[string]string{
		"cache":                   "cache hits stay as they are in the log",
		"max_budget":              "the budget is taken not to run out",
		"num_retries_per_request": "only num_retries limits the attempts",
	}
	litellmRouterKeys = strings.Fields(`alerting_config allowed_fails allowed_fails_policy assistants_config cache_kwargs
		cache_responses caching_groups client_ttl content_policy_fallbacks context_window_fallbacks cooldown_time debug_level
		default_fallbacks default_litellm_params default_max_parallel_requests default_priority deployment_affinity_ttl_seconds
		disable_cooldowns enable_mid_stream_fallback_continuation enable_pre_call_checks enable_tag_filtering
		enable_weighted_failover fallbacks guardrail_list ignore_invalid_deployments max_fallbacks model_group_affinity_config
		model_group_alias model_group_retry_policy num_retries optional_pre_call_checks polling_interval provider_budget_config
		redis_db redis_host redis_password redis_port redis_url retry_after retry_policy router_general_settings
		routing_strategy routing_strategy_args set_verbose stream_timeout tag_filtering_match_any timeout`)
	litellmRouterOnly = strings.Fields(`allowed_fails allowed_fails_policy cooldown_time disable_cooldowns model_group_retry_policy
		retry_after retry_policy routing_strategy stream_timeout timeout`)
)

// noteTheRest covers the settings that the import did not use.
func (l *litellm) noteTheRest(root *node) {
	l.leaveOut(l.router, litellmRouterLeftOut)
	l.leaveOut(l.global, litellmGlobalLeftOut)
	l.leaveOut(root, map[string]string{"include": "other files are not read; paste them into this one", "guardrails": "guardrails are taken to pass"})
	l.leaveOut(root.get("general_settings"), map[string]string{
		"store_model_in_db":            "models and settings in the database are not read",
		"global_max_parallel_requests": litellmRouterLeftOut["default_max_parallel_requests"],
	})
	l.onlyKeys(l.router, litellmRouterKeys)
	for _, key := range litellmRouterOnly {
		if n := l.global.get(key); n.given() {
			l.note(Ignored, n, "the router does not take it from here; move it to router_settings")
		}
	}
	for _, key := range []string{"fallbacks", "num_retries", "router_settings"} {
		for _, n := range []*node{root.get(key), root.get("general_settings", key)} {
			if n.given() && n != l.router {
				l.note(Ignored, n, "it is not read here; give it in router_settings, at the top level")
			}
		}
	}
	if n := l.router.get("routing_strategy"); n.given() && n.text != "simple-shuffle" {
		l.note(NotModelled, n, "deployments are drawn by weight, as simple-shuffle draws them")
	}
	if l.countsFailures() {
		return
	}
	if n := l.router.get("allowed_fails"); n.given() {
		l.note(Ignored, n, "3 equals the library's default and so counts as unset, which leaves a lone deployment without cooldowns; write 2 or 4")
	} else if n := l.router.get("cooldown_time"); n.given() && len(l.groups) == len(l.Policy.Routes) {
		l.note(Ignored, n, "an outage does not cool a lone deployment down unless allowed_fails is set too, to a value other than 3")
	}
}

// offerSettings lists the router's settings, then those that a group can have for itself.
func (l *litellm) offerSettings() {
	retries, timeout := l.shared("num_retries"), l.routerTimeout()
	l.offer(Setting{Key: "retries", Value: l.number(retries, litellmRetries)}, plainNumber, retries)
	l.offer(Setting{Key: "timeout", Value: l.seconds(timeout, litellmTimeout).Seconds()}, plainNumber, timeout)
	if n := l.router.get("stream_timeout"); n.given() {
		l.offer(Setting{Key: "first_token_timeout", Value: l.number(n, off)}, plainNumber, n)
	}
	n := l.router.get("retry_after")
	l.offer(Setting{Key: "base", Value: l.number(n, 0), Values: []float64{0, 1, 2, 4}}, plainNumber, n)
	n = l.router.get("allowed_fails")
	l.offer(Setting{Key: "failure_count", Value: l.number(n, off), Values: []float64{off, 1, 2, 4, 6, 10, 15, 20, 30, 50, 100, 200, 500}}, plainNumber, n)
	n = l.router.get("cooldown_time")
	l.offer(Setting{Key: "open_for", Value: l.seconds(n, litellmCooldown).Seconds(), Values: litellmCooldowns}, plainNumber, n)
	for _, key := range []string{"TimeoutErrorRetries", "RateLimitErrorRetries"} {
		n = l.router.get("retry_policy", key)
		l.offer(Setting{Key: "retries", Value: l.number(n, off), Values: []float64{off, 0}}, plainNumber, n)
	}
	for _, g := range l.groups {
		if g.steps != nil && !g.wildcard {
			l.offerGroupSettings(g)
		}
	}
}

var litellmCooldowns = []float64{1, 2, 3, 5, 10, 15, 20, 30, 60, 120}

func (l *litellm) offerGroupSettings(g *modelGroup) {
	offer := func(s Setting, key string) {
		var at []*node
		for _, d := range g.deployments {
			at = append(at, d.params.get(key))
		}
		s.Route = g.deployments[0].route
		l.offer(s, plainNumber, at...)
	}
	params := g.deployments[0].params
	if len(l.groups) > 1 || params.has("timeout", "request_timeout") {
		offer(Setting{Key: "timeout", Value: g.steps[0].Timeout.Seconds()}, "timeout")
	}
	if len(l.groups) > 1 || params.has("num_retries") {
		// Any other count on a deployment is repeated by the provider's SDK.
		offer(Setting{Key: "retries", Value: l.number(params.get("num_retries"), off), Values: []float64{off, 0}}, "num_retries")
	}
	if len(l.groups) > 1 || params.has("cooldown_time") {
		values := append([]float64{off, 0}, litellmCooldowns...)
		offer(Setting{Key: "open_for", Value: l.number(params.get("cooldown_time"), off), Values: values}, "cooldown_time")
	}
}

// litellmKinds gives the class of each kind of error in retry_policy and allowed_fails_policy.
var litellmKinds = []struct {
	name  string
	class routing.Class
}{
	{"AuthenticationError", routing.Auth},
	{"TimeoutError", routing.Timeout},
	{"RateLimitError", routing.RateLimit},
	{"ContentPolicyViolationError", routing.Refusal},
	{"BadRequestError", routing.InvalidRequest},
}

// byKind reads a policy whose keys are a kind of error and a suffix.
func (l *litellm) byKind(policy *node, suffix string) map[routing.Class]*node {
	values := map[routing.Class]*node{}
	for _, n := range policy.items {
		known := false
		for _, kind := range litellmKinds {
			if n.key == kind.name+suffix && n.given() {
				values[kind.class], known = n, true
			}
		}
		if !known {
			l.note(Ignored, n, "%s does not read it", litellmVersion)
		}
	}
	return values
}
