package gateway

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Bifrost's defaults and constants, as of the version that is modelled.
const (
	bifrostVersion = "Bifrost 2.1 (open source)"
	bifrostTimeout = 30 * time.Second
	bifrostBase    = 500 * time.Millisecond
	bifrostCap     = 5 * time.Second
	bifrostSpread  = 0.2
)

// bifrost reads a config.json. Retries belong to providers, and chains to routing rules or to the request.
type bifrost struct {
	*reader
	providers *node
}

// modelTest is the one form of a rule's condition that says which workload it is for.
var modelTest = regexp.MustCompile(`^\s*model\s*==\s*(?:"([^"]+)"|'([^']+)')\s*$`)

func readBifrost(r *reader) {
	r.Assumes = bifrostVersion
	root := r.source.root.items[0]
	b := &bifrost{r, root.get("providers")}
	b.leaveOut(root.get("governance"), map[string]string{
		"budgets":      "budgets are taken not to run out",
		"rate_limits":  "the gateway's own rate limits are not simulated",
		"virtual_keys": "their weights, budgets and rate limits are not simulated",
	})
	b.leaveOut(root, map[string]string{"circuit_breaker_config": "the Enterprise breaker is not simulated"})

	rules := slices.Clone(root.get("governance", "routing_rules").list())
	slices.SortStableFunc(rules, func(x, y *node) int {
		return cmp.Compare(b.number(x.get("priority"), 0), b.number(y.get("priority"), 0))
	})
	for _, rule := range rules {
		if enabled := rule.get("enabled"); !enabled.given() || b.flag(enabled) {
			b.addRule(rule)
		}
	}
	if request := root.get("model"); request.given() && b.Policy.WorkloadIndex("default") < 0 {
		b.addChain(routing.Workload{Name: "default", Match: allTraffic()}, root, []*node{request}, "")
	}
	if len(b.Policy.Workloads) > 0 {
		return
	}
	b.roughly(b.providers, "fallbacks sent with requests are unknown; copy a request's `model` and `fallbacks` to the top level of a copy of this file")
	for _, provider := range b.providers.items {
		w := routing.Workload{Name: provider.key, Match: map[string]string{"provider": provider.key}}
		b.addChain(w, provider, []*node{{parent: b.providers, key: provider.key, line: provider.line, text: provider.key + "/"}}, "")
	}
	if len(b.Policy.Workloads) == 0 {
		b.fail(b.providers, "names no provider")
	}
}

func (b *bifrost) addRule(rule *node) {
	condition := rule.get("cel_expression")
	w, model := routing.Workload{Name: "default", Match: allTraffic()}, ""
	if m := modelTest.FindStringSubmatch(condition.text); m != nil {
		model = m[1] + m[2]
		w = routing.Workload{Name: model}
	} else if text := strings.TrimSpace(condition.text); text != "" && text != "true" {
		b.note(NotModelled, condition, "the rule is left out; only `model == \"name\"` and `true` can be followed")
		return
	}
	if scope := rule.get("scope"); scope.given() && scope.text != "global" {
		b.note(NotModelled, scope, "the rule is left out; only global rules can be followed")
		return
	}
	if b.Policy.WorkloadIndex(w.Name) >= 0 || b.Policy.WorkloadIndex("default") >= 0 {
		b.note(Ignored, rule, "an earlier rule takes all its requests")
		return
	}
	b.leaveOut(rule, map[string]string{"chain_rule": "its targets do not pass through the rules again", "ttft_timeout_ms": "it is newer than " + bifrostVersion})
	b.addChain(w, rule, first(rule.get("targets"), rule).list(), model)
}

// addChain adds a workload that draws among targets and then follows the fallbacks at n.
// model is what the caller asked for, which a target may leave as it is.
func (b *bifrost) addChain(w routing.Workload, n *node, targets []*node, model string) {
	var chain []placedStep
	if len(targets) > 0 {
		chain = append(chain, b.step(targets, model))
	}
	for _, fallback := range n.get("fallbacks").list() {
		s := b.step([]*node{fallback}, model)
		if len(chain) > 0 && s.Route == chain[0].Route {
			b.note(SelfFallback, fallback, "it is the first target again, so an outage takes both; use max_retries, or another provider")
		}
		chain = append(chain, s)
	}
	w.Fallback.Classes = anyError.List()
	b.addWorkload(w, n, chain)
}

// route reads a target, written as "provider/model" or as an object.
func (b *bifrost) route(target *node, asked string) routing.Route {
	provider, model, _ := strings.Cut(target.text, "/")
	route := modelRoute(cmp.Or(provider, target.get("provider").text), cmp.Or(model, target.get("model").text, asked))
	if route.Name == "" {
		b.fail(target, "names no provider or model")
	}
	b.leaveOut(target, map[string]string{"ttft_timeout_ms": "it is newer than " + bifrostVersion})
	b.addRoute(route, target)
	return route
}

func (b *bifrost) step(targets []*node, asked string) placedStep {
	var members []routing.Member
	var providers []*node
	for _, t := range targets {
		route := b.route(t, asked)
		members = append(members, routing.Member{Route: route.Name, Weight: b.number(t.get("weight"), 1)})
		if !b.providers.has(route.Provider) {
			b.roughly(t, "provider %q is not in this file, so it is given the default retries and timeout", route.Provider)
		}
		providers = append(providers, b.providers.get(route.Provider))
	}
	s := b.network(providers[0], stepOf(members))
	for i, provider := range providers {
		b.leaveOut(provider, map[string]string{"concurrency_and_buffer_size": "limits on calls in flight are not simulated"})
		b.leaveOut(provider.get("network_config"), map[string]string{"stream_idle_timeout_in_seconds": "gaps within a stream are not simulated"})
		if own := b.network(provider, routing.Step{}); own.Timeout != s.Timeout || own.Retries != s.Retries {
			b.note(NotModelled, targets[i], "it is simulated with the timeout and retries of the rule's first target")
		}
	}
	s.Sticky = s.Routes != nil
	// One value is simulated for a weighted group, so a setting is offered only where it has one provider.
	if provider := providers[0]; provider.given() && len(slices.Compact(providers)) == 1 {
		b.offerSettings(provider.get("network_config"), members[0].Route, s)
	}
	return placedStep{s, targets[0]}
}

// network gives a step its provider's settings. Zero means the default for all but max_retries.
func (b *bifrost) network(provider *node, s routing.Step) routing.Step {
	config := provider.get("network_config")
	b.misspelt(config, "max_retries", "retry_backoff_initial", "retry_backoff_max", "default_request_timeout_in_seconds")
	s.Retries = b.retries(config.get("max_retries"), 0)
	s.Timeout, s.UntilFirstToken = cmp.Or(b.duration(config.get("default_request_timeout_in_seconds"), time.Second), bifrostTimeout), true
	s.Retry = &routing.RetryRule{
		Classes: (routing.DefaultRetryClasses | networkErrors).List(),
		Base:    new(cmp.Or(b.duration(config.get("retry_backoff_initial"), time.Millisecond), bifrostBase)),
		Cap:     new(cmp.Or(b.duration(config.get("retry_backoff_max"), time.Millisecond), bifrostCap)),
		Spread:  new(bifrostSpread), MaxRetryAfter: new(time.Duration),
	}
	return s
}

func (b *bifrost) offerSettings(config *node, route string, s routing.Step) {
	wholeSeconds := []float64{1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 45, 60, 90, 120, 180, 300}
	b.offer(Setting{Key: "timeout", Route: route, Value: s.Timeout.Seconds(), Values: wholeSeconds}, plainNumber, config.get("default_request_timeout_in_seconds"))
	b.offer(Setting{Key: "retries", Route: route, Value: float64(s.Retries)}, plainNumber, config.get("max_retries"))
	waits := []float64{0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10}
	b.offer(Setting{Key: "base", Route: route, Value: s.Retry.Base.Seconds(), Values: waits}, milliseconds, config.get("retry_backoff_initial"))
	b.offer(Setting{Key: "cap", Route: route, Value: s.Retry.Cap.Seconds(), Values: waits}, milliseconds, config.get("retry_backoff_max"))
}
