package gateway

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Portkey's defaults and constants, as of the version that is modelled.
const (
	portkeyVersion = "Portkey 1.15.2 (open source)"
	portkeyBase    = time.Second
	// portkeyHintBudget bounds the waits of a target that obeys Retry-After.
	portkeyHintBudget = time.Minute
	portkeyTimeout    = 408 // the status of its own timeout
)

var portkeyRetried = []int{429, 500, 502, 503, 504}

// portkey reads a config: a tree of strategies whose leaves are targets.
type portkey struct {
	*reader
	// fallsBack is the status list of the outermost fallback strategy in the current workload.
	fallsBack *node
}

// leaf is a target with the settings that it inherits.
type leaf struct {
	at, retry, timeout *node
	provider, model    string
	weight             float64
}

func readPortkey(r *reader) {
	r.Assumes = portkeyVersion
	p, root := &portkey{reader: r}, r.source.root.items[0]
	top := leaf{retry: root.get("retry"), timeout: root.get("request_timeout"), weight: 1}
	strategy := root.get("strategy")
	if strategy.get("mode").text != "conditional" {
		p.addWorkloadFor(routing.Workload{Name: "default", Match: allTraffic()}, root, top)
		return
	}
	top = p.inherit(top, root)
	for _, condition := range strategy.get("conditions").list() {
		match, name := matchOf(condition.get("query")), condition.get("then")
		if match == nil || p.Policy.WorkloadIndex(name.text) >= 0 {
			p.note(NotModelled, condition, "its requests go to the default target; one condition a target can be followed, if it is an $eq on a field of the log")
		} else {
			p.addWorkloadFor(routing.Workload{Name: name.text, Match: match}, p.target(root, name), top)
		}
	}
	p.addWorkloadFor(routing.Workload{Name: "default", Match: allTraffic()}, p.target(root, strategy.get("default")), top)
}

// matchOf turns a query into a workload's match, or returns nil.
func matchOf(query *node) map[string]string {
	match := map[string]string{}
	for _, test := range query.items {
		field, value := strings.TrimPrefix(test.key, "metadata."), first(test.get("$eq"), test).text
		if value == "" || !slices.Contains([]string{"workload", "organization", "workspace", "environment", "application"}, field) {
			return nil
		}
		match[field] = value
	}
	return match
}

// target returns the target of a conditional strategy that has the given name.
func (p *portkey) target(parent, name *node) *node {
	for _, t := range parent.get("targets").list() {
		if name.given() && t.get("name").text == name.text {
			return t
		}
	}
	p.fail(name, "must be the name of one of the targets")
	return name
}

func (p *portkey) addWorkloadFor(w routing.Workload, n *node, above leaf) {
	p.fallsBack = nil
	var chain []placedStep
	var earlier []leaf
	for _, leaves := range p.flatten(n, above) {
		if len(chain) <= routing.MaxSteps {
			p.noteRepeats(leaves, earlier)
			earlier = append(earlier, leaves...)
		}
		chain = append(chain, placedStep{p.step(leaves), leaves[0].at})
	}
	classes := anyError
	if p.fallsBack != nil && p.fallsBack.given() {
		classes = p.classes(p.statusList(p.fallsBack), p.fallsBack)
		p.Policy.Lines["workloads."+w.Name+".fallback"] = p.fallsBack.line
	}
	w.Fallback.Classes = classes.List()
	p.addWorkload(w, n, chain)
}

// noteRepeats notes a fallback to a provider and model that an earlier step has called.
func (p *portkey) noteRepeats(leaves, earlier []leaf) {
	account := func(l leaf) [3]string {
		return [...]string{l.at.get("api_key").text, l.at.get("virtual_key").text, l.at.get("custom_host").text}
	}
	for _, l := range leaves[:min(len(leaves), routing.MaxMembers)] {
		switch i := slices.IndexFunc(earlier, func(e leaf) bool { return e.provider == l.provider && e.model == l.model }); {
		case i < 0 || l.provider+l.model == "":
		case account(earlier[i]) == account(l):
			p.note(SelfFallback, l.at, "it is the same target as %s, so an outage takes both; use retry, or another target", earlier[i].at.name())
		default:
			p.roughly(l.at, "a log cannot tell it from %s, so the two are simulated as one route", earlier[i].at.name())
		}
	}
}

var portkeyLeftOut = map[string]string{
	"cache":                "cache hits stay as they are in the log",
	"input_guardrails":     "guardrails are taken to pass",
	"output_guardrails":    "guardrails are taken to pass",
	"before_request_hooks": "guardrails are taken to pass",
	"after_request_hooks":  "guardrails are taken to pass",
}

// inherit returns the settings in force at n. Its retry replaces its parent's whole.
func (p *portkey) inherit(l leaf, n *node) leaf {
	p.leaveOut(n, portkeyLeftOut)
	for _, breaker := range []*node{n.get("cb_config"), n.get("strategy", "cb_config")} {
		if breaker.given() {
			p.note(Ignored, breaker, "%s has no circuit breaker; the hosted service's is not modelled", portkeyVersion)
		}
	}
	p.misspelt(n, "request_timeout", "retry", "strategy", "targets", "override_params", "weight")
	p.onlyKeys(n.get("retry"), []string{"attempts", "on_status_codes", "use_retry_after_header"})
	p.onlyKeys(n.get("strategy"), []string{"mode", "on_status_codes", "conditions", "default", "cb_config"})
	l.at, l.retry, l.timeout = n, first(n.get("retry"), l.retry), first(n.get("request_timeout"), l.timeout)
	l.model = cmp.Or(n.get("override_params", "model").text, l.model)
	l.provider = cmp.Or(n.get("provider").text, l.provider)
	return l
}

// flatten returns the steps under n, each as the leaves that it draws among.
func (p *portkey) flatten(n *node, above leaf) (steps [][]leaf) {
	here, targets := p.inherit(above, n), n.get("targets").list()
	if len(targets) == 0 {
		return [][]leaf{{here}}
	}
	switch mode := n.get("strategy", "mode"); mode.text {
	case "fallback":
		statuses := n.get("strategy", "on_status_codes")
		if p.fallsBack = cmp.Or(p.fallsBack, statuses); !slices.Equal(p.statusList(statuses), p.statusList(p.fallsBack)) {
			p.note(NotModelled, statuses, "the statuses of the first fallback strategy are used for the whole chain")
		}
		for _, t := range targets {
			steps = append(steps, p.flatten(t, here)...)
		}
		return steps
	case "loadbalance":
		return p.balance(targets, here)
	case "conditional":
		p.note(NotModelled, mode, "below the top level, every request goes to the default target")
		return p.flatten(p.target(n, n.get("strategy", "default")), here)
	case "single", "":
		if len(targets) > 1 {
			p.note(Ignored, targets[1], "only the first target is used; set strategy.mode to fallback or loadbalance")
		}
		return p.flatten(targets[0], here)
	default:
		p.fail(mode, "use single, fallback, loadbalance or conditional")
		return nil
	}
}

// balance lays the targets' own steps side by side.
func (p *portkey) balance(targets []*node, here leaf) (steps [][]leaf) {
	total := 0.0
	for _, t := range targets {
		total += p.number(t.get("weight"), 1)
	}
	if total == 0 {
		p.fail(targets[0].get("weight"), "give at least one target a weight above zero")
		return nil
	}
	for _, t := range targets {
		share := here
		if share.weight *= p.number(t.get("weight"), 1) / total; share.weight == 0 {
			continue
		}
		for i, leaves := range p.flatten(t, share) {
			if i == len(steps) {
				steps = append(steps, nil)
			}
			if steps[i] = append(steps[i], leaves...); i > 0 {
				p.roughly(t, "a fallback inside a load balancer is drawn afresh among all its branches")
			}
		}
	}
	return steps
}

func (p *portkey) classes(statuses []int, n *node) routing.ClassSet {
	classes := p.classesOf(statuses, n)
	if slices.Contains(statuses, portkeyTimeout) {
		classes |= routing.SetOf(routing.Timeout)
	}
	if slices.Contains(statuses, 500) {
		classes |= networkErrors // which it reports as 500
	}
	return classes
}

// route names a target by provider and model. A virtual key is never used, since it is a credential.
func (p *portkey) route(l leaf) string {
	route := modelRoute(l.provider, l.model)
	if strings.HasPrefix(route.Name, "@") { // the user's own name for an account, as in "@prod/gpt-4o"
		_, route.Model, _ = strings.Cut(route.Name, "/")
		route.Provider = ""
	}
	route.Name = cmp.Or(route.Name, l.at.get("name").text, l.at.name(), "target")
	if route.Provider+route.Model == "" {
		p.roughly(l.at, "it names no provider or model, so its attempts cannot be found in a log; add override_params.model")
	}
	p.addRoute(route, l.at)
	return route.Name
}

func (p *portkey) step(leaves []leaf) routing.Step {
	l := leaves[0]
	var members []routing.Member
	var timeouts, attempts []*node
	for _, other := range leaves {
		members = append(members, routing.Member{Route: p.route(other), Weight: other.weight})
		timeouts, attempts = append(timeouts, other.at.get("request_timeout")), append(attempts, other.retry.get("attempts"))
		if other.timeout.text != l.timeout.text || other.retry.get("attempts").text != l.retry.get("attempts").text {
			p.note(NotModelled, other.at, "it is simulated with the timeout and retries of the first target that it is balanced with")
		}
	}
	s := stepOf(members)
	s.Timeout, s.Retries = p.duration(l.timeout, time.Millisecond), p.retries(attempts[0], 0)
	s.UntilFirstToken, s.Sticky = s.Timeout > 0, s.Routes != nil

	statuses, listed := portkeyRetried, l.retry.get("on_status_codes")
	if listed.given() {
		statuses = p.statusList(listed)
	}
	s.Retry = &routing.RetryRule{
		Classes: (p.classes(statuses, listed) | networkErrors).List(),
		Base:    new(portkeyBase), Cap: new(routing.MaxDuration), Spread: new(0.0), MaxRetryAfter: new(time.Duration),
	}
	if p.flag(l.retry.get("use_retry_after_header")) {
		s.Retry.MaxRetryAfter, s.Retry.Budget = nil, new(portkeyHintBudget)
	}
	p.offer(Setting{Key: "timeout", Route: members[0].Route, Value: secondsOrOff(s.Timeout)}, milliseconds, timeouts...)
	p.offer(Setting{Key: "retries", Route: members[0].Route, Value: float64(s.Retries)}, plainNumber, attempts...)
	return s
}
