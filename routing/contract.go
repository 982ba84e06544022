package routing

import (
	"fmt"
	"slices"
	"strings"
)

// Breach returns why r may never serve the contract, or "" when it may.
// A route that does not state what a rule asks about fails the rule, but for its context size.
func (c Contract) Breach(r *Route) string {
	abilities := slices.Concat([]string{"text"}, r.Capabilities, r.Modalities)
	for _, need := range slices.Concat(c.Requires, c.Modalities) {
		if !containsFold(abilities, need) {
			return fmt.Sprintf("it does not list the capability %q", need)
		}
	}
	for _, rule := range []struct {
		key, value string
		allowed    []string
	}{
		{"class", r.Class, c.ModelClasses},
		{"region", r.Region, c.Regions},
		{"provider", r.Provider, c.Providers},
	} {
		if rule.allowed != nil && !containsFold(rule.allowed, rule.value) {
			return fmt.Sprintf("its %s %q is not one of [%s]", rule.key, rule.value, strings.Join(rule.allowed, ", "))
		}
	}
	traits := append(abilities, r.Name, r.Provider, r.Model, r.Provider+"/"+r.Model, r.Region, r.Class)
	for _, barred := range c.Disallowed {
		if barred != "" && containsFold(traits, barred) {
			return fmt.Sprintf("%q is disallowed", barred)
		}
	}
	if r.ContextTokens > 0 && r.ContextTokens < c.MaxInputTokens {
		return fmt.Sprintf("its context of %d tokens is under max_input_tokens %d", r.ContextTokens, c.MaxInputTokens)
	}
	if r.ContractVersions != nil && !containsFold(r.ContractVersions, c.Version) {
		return fmt.Sprintf("it does not list contract version %q", c.Version)
	}
	return ""
}

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, s) })
}

// Selector returns the field values that a request must have to belong to w.
func (w *Workload) Selector() map[string]string {
	if w.Match == nil {
		return map[string]string{"workload": w.Name}
	}
	return w.Match
}

// MatchWorkload returns the index of the first workload that selects a request,
// or -1. field returns the request's value for a log field, "" when unknown.
func (p *Policy) MatchWorkload(field func(name string) string) int {
	return slices.IndexFunc(p.Workloads, func(w Workload) bool {
		for name, want := range w.Selector() {
			if field(name) != want {
				return false
			}
		}
		return true
	})
}
