package gateway

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hindcast/hindcast/routing"
)

// hop is a group in a chain, and the entry of a fallback list that put it there.
type hop struct {
	group *modelGroup
	at    *node
}

// litellmOwnLists are the fallback lists that take one class away from `fallbacks`.
var litellmOwnLists = []struct {
	key   string
	class routing.Class
}{
	{"context_window_fallbacks", routing.Incompatible},
	{"content_policy_fallbacks", routing.Refusal},
}

// addWorkloadFor adds the workload of callers who ask for a name that g serves.
func (l *litellm) addWorkloadFor(name string, g *modelGroup) {
	general := l.expand(nil, name, l.targets(name), l.targets, 0)
	// A primary in cooldown falls back like any other error.
	generalOn, classes := anyError|routing.SetOf(routing.Skipped), anyError
	var special []placedStep
	for _, own := range litellmOwnLists {
		list := l.shared(own.key)
		if len(list.items) == 0 {
			continue
		}
		// A target that fails in the same way follows this list too. One without an entry can fail only otherwise.
		further := func(group string) []*node {
			if targets := entryFor(list, group); len(targets) > 0 {
				return targets
			}
			return l.targets(group)
		}
		hops := l.expand(nil, name, entryFor(list, name), further, 0)
		if slices.EqualFunc(hops, general, func(a, b hop) bool { return a.group == b.group }) {
			continue
		}
		generalOn &^= routing.SetOf(own.class)
		if special = append(special, stepsOf(hops, []routing.Class{own.class})...); len(hops) == 0 {
			classes &^= routing.SetOf(own.class)
		}
	}
	var onlyOn []routing.Class
	if classes&^generalOn != 0 {
		onlyOn = generalOn.List()
	}
	at := g.deployments[0].at
	chain := slices.Concat(stepsOf([]hop{{g, at}}, nil), stepsOf(general, onlyOn), special)
	for i := range g.steps {
		l.setRetryRule(&chain[i].Step, g, name)
	}
	// One key governs the fallbacks of every group, so a fault in it is reported once.
	if list := first(l.shared("fallbacks"), l.shared("default_fallbacks")); list.given() {
		l.Policy.Lines["workloads."+name+".fallback"] = list.line
	}
	if n := first(g.deployments[0].params.get("timeout"), l.routerTimeout(), l.router); n.given() {
		l.Policy.Lines["workloads."+name+".chain.0.timeout"] = n.line
	}
	l.addWorkload(routing.Workload{Name: name, Fallback: routing.FallbackRule{Classes: classes.List()}}, at, chain)
}

func stepsOf(hops []hop, onlyOn []routing.Class) []placedStep {
	var steps []placedStep
	for _, h := range hops {
		for _, s := range h.group.steps {
			s.OnlyOn = onlyOn
			steps = append(steps, placedStep{s, h.at})
		}
	}
	return steps
}

// expand appends the hops of a request that fails everywhere. Each target brings its
// own fallbacks, depth first. The depth is tested only on entering a list, and no
// group is skipped but the one that just failed, so lists that loop are walked again.
func (l *litellm) expand(hops []hop, from string, targets []*node, further func(group string) []*node, depth int) []hop {
	if depth >= l.count(l.shared("max_fallbacks"), litellmMaxFallbacks) {
		return hops
	}
	for _, target := range targets {
		if len(hops) > routing.MaxSteps {
			break
		}
		name := first(target.get("model"), target).text
		if name == from {
			if target.parent.key == from {
				l.note(SelfFallback, target, "%q falls back to itself, which LiteLLM skips; give the fallback a model_name of its own", name)
			}
			continue
		}
		depth++
		if g := l.group(name); g != nil {
			hops = l.expand(append(hops, hop{g, target}), name, further(name), further, depth)
		} else {
			l.note(Ignored, target, "no model_name is %q, so this fallback always fails", name)
		}
	}
	return hops
}

// targets returns the general fallbacks of a group.
func (l *litellm) targets(name string) []*node {
	list := l.shared("fallbacks")
	if len(list.items) > 0 && (list.items[0].kind == yaml.ScalarNode || list.items[0].has("model")) {
		return list.items // a bare list serves every group
	}
	if targets := entryFor(list, name); targets != nil {
		return targets
	}
	return l.shared("default_fallbacks").list()
}

// noteDeadEntries notes the entries of the fallback lists that no request looks up.
func (l *litellm) noteDeadEntries() {
	lists := slices.Concat(l.shared("fallbacks").items, l.shared(litellmOwnLists[0].key).items, l.shared(litellmOwnLists[1].key).items)
	for _, entry := range lists {
		if entry.has("model") { // a target in a bare list
			continue
		}
		for i, n := range entry.items {
			if i > 0 {
				l.note(Ignored, n, "only the first key of an entry is read; start this one with a dash")
			} else if n.key != "*" && !l.serves(n.key) {
				l.note(Ignored, n, "no model_name is %q", n.key)
			}
		}
	}
}

// serves reports whether callers can ask for a name, with or without a provider before it.
func (l *litellm) serves(name string) bool {
	return l.group(name) != nil || slices.ContainsFunc(l.groups, func(g *modelGroup) bool { return withoutProvider(g.name) == name })
}

// entryFor looks a group up in a list of the form [{group: [targets]}].
func entryFor(list *node, name string) []*node {
	for _, key := range []string{name, withoutProvider(name), "*"} {
		for _, entry := range list.items {
			if len(entry.items) > 0 && entry.items[0].key == key {
				return append([]*node{}, entry.items[0].list()...)
			}
		}
	}
	return nil
}

func withoutProvider(name string) string { return name[strings.IndexByte(name, '/')+1:] }
