package routing

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// userRule matches when every condition that it states holds. Text is in lower case.
type userRule struct {
	name                                 string
	provider, errorType, message, finish string
	status                               int
	class                                Class
}

func (r userRule) matches(e clues) bool {
	lacks := func(code string) bool { return !slices.Contains(e.codes, code) }
	return (r.provider == "" || r.provider == e.provider) &&
		(r.status == 0 || r.status == e.status) &&
		(r.finish == "" || r.finish == e.finish) &&
		!slices.ContainsFunc(splitWords(r.errorType), lacks) &&
		strings.Contains(e.message, r.message)
}

// ParseRules reads a user's classification rules, a YAML document such as
//
//	rules:
//	  - {status: 400, message: "queue is full", class: overload}
//	  - {finish_reason: length, class: validation}
//
// The first rule that matches wins, and all go before the built-in ones.
// Errors begin with name and the line.
func ParseRules(name string, data []byte) (*Classifier, error) {
	var doc struct {
		Rules []yaml.Node `yaml:"rules"`
	}
	if err := yaml.Unmarshal(data, &doc); err != nil || len(doc.Rules) == 0 {
		return nil, errors.Join(fmt.Errorf("%s: want a list under \"rules:\", such as - {status: 418, class: overload}", name), err)
	}
	c := &Classifier{}
	for i := range doc.Rules {
		node := &doc.Rules[i]
		rule, err := parseUserRule(node)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, node.Line, err)
		}
		rule.name = "rule " + strconv.Itoa(i+1)
		c.rules = append(c.rules, rule)
	}
	return c, nil
}

func parseUserRule(node *yaml.Node) (userRule, error) {
	const keys = "provider, status, error_type, message, finish_reason and class"
	var (
		r             userRule
		pairs         map[string]string
		status, class string
	)
	if err := node.Decode(&pairs); err != nil {
		return r, errors.New("a rule is a mapping with one value for any of " + keys)
	}
	targets := map[string]*string{
		"provider": &r.provider, "status": &status, "error_type": &r.errorType,
		"message": &r.message, "finish_reason": &r.finish, "class": &class,
	}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		target, ok := targets[strings.ToLower(key)]
		if !ok {
			return r, fmt.Errorf("unknown key %q; a rule has %s", key, keys)
		}
		*target = strings.ToLower(pairs[key])
	}
	if status != "" {
		var err error
		if r.status, err = strconv.Atoi(status); err != nil || r.status < 100 || r.status > 599 {
			return r, fmt.Errorf("status %q is not an HTTP status from 100 to 599", status)
		}
	}
	if r == (userRule{}) {
		return r, errors.New("the rule would match every call; give it a status, error_type, message, finish_reason or provider")
	}
	var err error
	r.class, err = ParseClass(class)
	return r, err
}
