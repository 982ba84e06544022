package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Envoy's defaults and constants, as of the versions that are modelled.
const (
	envoyVersion     = "Envoy Gateway (API v1alpha1) with Envoy AI Gateway (API v1beta1)"
	envoyModelHeader = "x-ai-eg-model"
	envoyRetries     = 2
	envoyBase        = 25 * time.Millisecond
	envoyDeadline    = time.Minute
)

// envoy reads Kubernetes resources. Each rule of an AIGatewayRoute is a workload.
type envoy struct {
	*reader
	byKind map[string][]*node
	// models holds the models that are asked of each backend.
	models map[string]map[string]bool
}

// envoyRule is one rule of an AIGatewayRoute.
type envoyRule struct {
	at     *node
	policy *node // the spec of its BackendTrafficPolicy
	models []string
}

func readEnvoy(r *reader) {
	r.Assumes = envoyVersion
	e := &envoy{reader: r, byKind: map[string][]*node{}, models: map[string]map[string]bool{}}
	for _, document := range r.source.root.items {
		for _, resource := range first(document.get("items"), document).list() {
			kind := resource.get("kind").text
			e.byKind[kind] = append(e.byKind[kind], resource)
		}
	}
	rules := e.rules()
	if len(rules) == 0 {
		for _, configMap := range e.byKind["ConfigMap"] {
			for _, file := range configMap.get("data").items {
				if strings.Contains(file.text, "model_list") {
					e.fail(file, "save this LiteLLM config as a file of its own")
				}
			}
		}
		e.fail(r.source.root.items[0], "no AIGatewayRoute with rules is here; put it in one file with its BackendTrafficPolicy, with a line of --- between them")
	}
	for _, rule := range rules {
		for _, model := range rule.models {
			w := routing.Workload{Name: cmp.Or(model, "default")}
			if model == "" || len(rules) == 1 && len(rule.models) == 1 {
				w.Match = allTraffic()
			}
			if e.Policy.WorkloadIndex(w.Name) >= 0 {
				e.note(NotModelled, rule.at, "an earlier rule is taken to serve every request for %q", w.Name)
			} else {
				e.addRule(w, rule, model)
			}
		}
	}
	for _, quota := range e.byKind["QuotaPolicy"] {
		e.note(NotModelled, quota.get("kind"), "token quotas are taken not to run out")
	}
}

// rules returns every rule, with those that name no model last, as Envoy tries them.
func (e *envoy) rules() []envoyRule {
	var named, others []envoyRule
	used := map[*node]bool{}
	for _, route := range e.byKind["AIGatewayRoute"] {
		policy := e.policyFor(route)
		used[policy] = true
		for _, n := range route.get("spec", "rules").list() {
			rule := envoyRule{at: n, policy: policy.get("spec"), models: e.modelsOf(n)}
			for _, ref := range n.get("backendRefs").list() {
				backend := ref.get("name").text
				if e.models[backend] == nil {
					e.models[backend] = map[string]bool{}
				}
				for _, model := range rule.models {
					e.models[backend][cmp.Or(ref.get("modelNameOverride").text, model)] = true
				}
			}
			if rule.models[0] == "" {
				others = append(others, rule)
			} else {
				named = append(named, rule)
			}
		}
	}
	for _, policy := range e.byKind["BackendTrafficPolicy"] {
		if !used[policy] {
			e.note(Ignored, policy.get("spec", "targetRefs"), "no AIGatewayRoute of this file comes under this policy; a route takes one policy, its own before its Gateway's")
		}
	}
	return append(named, others...)
}

// modelsOf returns the models that a rule matches, or one empty name.
func (e *envoy) modelsOf(rule *node) []string {
	var models []string
	for _, match := range rule.get("matches").list() {
		for _, header := range match.get("headers").list() {
			if strings.EqualFold(header.get("name").text, envoyModelHeader) && cmp.Or(header.get("type").text, "Exact") == "Exact" {
				models = append(models, header.get("value").text)
			} else {
				e.note(NotModelled, header, "requests are told apart only by an exact %s", envoyModelHeader)
			}
		}
	}
	if models == nil {
		return []string{""}
	}
	return models
}

// policyFor returns the BackendTrafficPolicy of a route, or else of its Gateway, or else an absent node.
func (e *envoy) policyFor(route *node) *node {
	wanted := [][2]string{{"HTTPRoute", route.get("metadata", "name").text}}
	for _, parent := range first(route.get("spec", "parentRefs"), route.get("spec", "targetRefs")).list() {
		wanted = append(wanted, [2]string{"Gateway", parent.get("name").text})
	}
	for _, want := range wanted {
		for _, policy := range e.byKind["BackendTrafficPolicy"] {
			for _, ref := range first(policy.get("spec", "targetRefs"), policy.get("spec", "targetRef")).list() {
				if want == [2]string{ref.get("kind").text, ref.get("name").text} {
					return policy
				}
			}
		}
	}
	return route.get("BackendTrafficPolicy")
}

// priorities returns one step for each priority of a rule's backends, best first.
func (e *envoy) priorities(rule envoyRule, asked string) []placedStep {
	refs := map[int][]*node{}
	for _, ref := range rule.at.get("backendRefs").list() {
		if priority := e.count(ref.get("priority"), 0); e.number(ref.get("weight"), 1) > 0 {
			refs[priority] = append(refs[priority], ref)
		}
	}
	var steps []placedStep
	ejection := e.ejection(rule)
	for i, priority := range slices.Sorted(maps.Keys(refs)) {
		var members []routing.Member
		for _, ref := range refs[priority] {
			backend := ref.get("name").text
			route := routing.Route{Name: backend, Model: cmp.Or(ref.get("modelNameOverride").text, asked)}
			if len(e.models[backend]) > 1 && route.Model != "" {
				route.Name, route.Match = backend+"/"+route.Model, map[string]string{"route": backend, "model": route.Model}
			}
			// With every host ejected Envoy panics and calls them all the same, so the last is never out.
			if i < len(refs)-1 || len(members) < len(refs[priority])-1 {
				route.Breakers = ejection
				e.Policy.Lines["routes."+route.Name+".breakers"] = rule.policy.get("healthCheck", "passive").line
			}
			e.addRoute(route, ref)
			members = append(members, routing.Member{Route: route.Name, Weight: e.number(ref.get("weight"), 1)})
		}
		steps = append(steps, placedStep{stepOf(members), refs[priority][0]})
	}
	return steps
}

func (e *envoy) addRule(w routing.Workload, rule envoyRule, asked string) {
	e.leaveOut(rule.policy, map[string]string{
		"circuitBreaker": "limits on calls and retries in flight are not simulated",
		"rateLimit":      "the gateway's own rate limits are not simulated",
		"loadBalancer":   "backends of one priority are drawn by weight",
		"faultInjection": "no faults are added to the log's",
	})
	e.leaveOut(rule.policy.get("healthCheck"), map[string]string{"active": "backends are judged by requests alone"})
	e.misspelt(rule.policy.get("retry"), "numRetries", "numAttemptsPerPriority", "perRetry", "retryOn")
	e.misspelt(rule.policy.get("retry", "perRetry"), "timeout", "backOff")
	retry, deadline := rule.policy.get("retry"), rule.at.get("timeouts", "request")
	if w.Contract.Deadline = envoyDeadline; deadline.given() {
		w.Contract.Deadline = e.duration(deadline, time.Second)
	}
	if n := rule.policy.get("timeout", "http", "requestTimeout"); n.given() {
		e.note(Ignored, n, "the AIGatewayRoute's timeouts.request replaces it, and is 60s when not given")
	}
	if w.MaxAttempts = 1; retry.given() {
		w.MaxAttempts += e.retries(retry.get("numRetries"), envoyRetries)
	}
	w.Fallback.Classes = e.retried(retry).List()
	e.Policy.Lines["workloads."+w.Name+".fallback"] = retry.get("retryOn").line
	e.addWorkload(w, rule.at, e.chain(&w, rule, e.priorities(rule, asked)))
	if rule.policy.given() {
		e.offerSettings(retry, w.MaxAttempts-1)
	}
}

// chain spreads the request's attempts over the priorities. Once all have had their turn, the first is next.
func (e *envoy) chain(w *routing.Workload, rule envoyRule, priorities []placedStep) (chain []placedStep) {
	retry := rule.policy.get("retry")
	base, ceiling := e.backoff(retry)
	each, steps := e.count(retry.get("numAttemptsPerPriority"), 0), len(priorities)
	moves := each > 0 && steps > 1
	if moves {
		steps = max(steps, (w.MaxAttempts+each-1)/each)
	}
	for i := range steps {
		s := priorities[i%len(priorities)]
		s.Timeout = e.duration(retry.get("perRetry", "timeout"), time.Second)
		s.FirstTokenTimeout, s.UntilFirstToken = e.duration(rule.at.get("streamIdleTimeout"), time.Second), s.Timeout > 0
		s.Retry = &routing.RetryRule{Classes: w.Fallback.Classes, Base: new(base), Cap: new(ceiling), MaxRetryAfter: new(time.Duration), SkipWhenOpen: true}
		s.Retries, s.Standby = w.MaxAttempts-1, i > 0
		if moves {
			// A move to the next priority is a retry like any other, so its backoff goes on doubling.
			s.Retries, s.Standby, s.Retry.WaitAfterLast = min(each, w.MaxAttempts)-1, false, (i+1)*each < w.MaxAttempts
			base = time.Duration(min(float64(ceiling), math.Ldexp(float64(base), each)))
		}
		chain = append(chain, s)
	}
	return chain
}

func (e *envoy) backoff(retry *node) (base, ceiling time.Duration) {
	n := retry.get("perRetry", "backOff")
	base = cmp.Or(e.duration(n.get("baseInterval"), time.Second), envoyBase)
	return base, cmp.Or(e.duration(n.get("maxInterval"), time.Second), min(10*base, routing.MaxDuration))
}

var envoyLost = networkErrors | routing.SetOf(routing.Timeout)

// envoyTriggers gives the classes that each trigger retries. A per-try timeout counts as a reset.
var envoyTriggers = map[string]routing.ClassSet{
	"5xx":                  envoyLost | routing.SetOf(routing.Overload),
	"gateway-error":        envoyLost,
	"reset":                envoyLost,
	"reset-before-request": routing.SetOf(routing.Transport),
	"connect-failure":      routing.SetOf(routing.Transport),
	"refused-stream":       routing.SetOf(routing.Transport),
}

func (e *envoy) retried(retry *node) (classes routing.ClassSet) {
	on := retry.get("retryOn")
	listed, triggers := on.get("httpStatusCodes"), []string{"connect-failure", "retriable-status-codes"}
	if on.get("triggers").given() {
		triggers = nil
		for _, n := range on.get("triggers").list() {
			triggers = append(triggers, n.text)
		}
	}
	var statuses []int
	if slices.Contains(triggers, "retriable-status-codes") {
		statuses = e.statusList(listed)
	} else if listed.given() {
		e.note(Ignored, listed, "it needs the trigger retriable-status-codes")
	}
	if retry.given() && !on.given() || slices.Contains(triggers, "gateway-error") {
		statuses = append(statuses, 503)
	}
	if slices.Contains(triggers, "5xx") {
		statuses = append(statuses, 500, 503)
	}
	for _, trigger := range triggers {
		classes |= envoyTriggers[trigger]
	}
	return classes | e.classesOf(statuses, on)
}

// ejection returns the breakers that act as a rule's passive health check does.
func (e *envoy) ejection(rule envoyRule) []routing.Breaker {
	passive := rule.policy.get("healthCheck", "passive")
	if !passive.given() {
		return nil
	}
	percent, hosts := passive.get("maxEjectionPercent"), len(rule.at.get("backendRefs").list())
	if e.count(percent, 10)*hosts < 100 && !e.flag(passive.get("alwaysEjectOneEndpoint")) {
		e.note(Ignored, passive, "one of %d backends is more than maxEjectionPercent allows, so none is ever ejected; set it to 100", hosts)
		return nil
	}
	e.leaveOut(passive, map[string]string{"failurePercentageThreshold": "only consecutive errors eject"})
	e.roughly(passive, "every ejection lasts baseEjectionTime and half an interval; Envoy lengthens those that follow closely")
	errors, length := passive.get("consecutive5XxErrors"), passive.get("baseEjectionTime")
	base := cmp.Or(e.duration(length, time.Second), 30*time.Second)
	b := routing.Breaker{
		Classes: (envoyLost | routing.SetOf(routing.Overload)).List(), ConsecutiveFailures: e.count(errors, 5), Probes: new(0),
		// Hosts come back on a sweep, so half an interval late on average.
		OpenFor: min(base+cmp.Or(e.duration(passive.get("interval"), time.Second), 3*time.Second)/2, routing.MaxDuration),
	}
	if n := passive.get("consecutiveGatewayErrors"); e.count(n, 0) > 0 {
		e.note(NotModelled, n, "only consecutive5XxErrors ejects")
	}
	if e.flag(passive.get("splitExternalLocalOriginErrors")) {
		e.note(NotModelled, passive.get("splitExternalLocalOriginErrors"), "timeouts and resets are counted with the 5xx errors")
	}
	if b.ConsecutiveFailures == 0 {
		return nil
	}
	e.offer(Setting{Key: "consecutive_failures", Value: float64(b.ConsecutiveFailures), Values: []float64{1, 2, 3, 5, 8, 12, 20}}, plainNumber, errors)
	e.offer(Setting{Key: "open_for", Value: base.Seconds()}, envoyDuration, length)
	return []routing.Breaker{b}
}

func (e *envoy) offerSettings(retry *node, retries int) {
	base, ceiling := e.backoff(retry)
	each, timeout := retry.get("numAttemptsPerPriority"), retry.get("perRetry", "timeout")
	e.offer(Setting{Key: "retries", Value: float64(retries)}, plainNumber, retry.get("numRetries"))
	e.offer(Setting{Key: "retries", Value: e.number(each, off), Values: []float64{off, 1, 2, 3}}, plainNumber, each)
	e.offer(Setting{Key: "timeout", Value: secondsOrOff(e.duration(timeout, time.Second))}, envoyDuration, timeout)
	// Envoy refuses a base above the cap, so their values do not overlap.
	split := min(max(0.25, base.Seconds()), ceiling.Seconds())
	ladder := []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10}
	i, exact := slices.BinarySearch(ladder, split)
	bases := ladder[:i:i]
	if exact {
		bases = ladder[: i+1 : i+1]
	}
	e.offer(Setting{Key: "base", Value: base.Seconds(), Values: bases}, envoyDuration, retry.get("perRetry", "backOff", "baseInterval"))
	e.offer(Setting{Key: "cap", Value: ceiling.Seconds(), Values: ladder[i:]}, envoyDuration, retry.get("perRetry", "backOff", "maxInterval"))
}

// envoyDuration spells a duration as the Gateway API wants it: whole numbers of at most five digits.
func envoyDuration(seconds float64) string {
	ms := int64(math.Round(seconds * 1000))
	switch {
	case ms%1000 == 0:
		return fmt.Sprintf("%ds", ms/1000)
	case ms < 100_000:
		return fmt.Sprintf("%dms", ms)
	}
	return fmt.Sprintf("%ds%dms", ms/1000, ms%1000)
}
