package routing

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/internal/yamlfile"
)

// userRule matches when every condition that it states holds. Once parsed, its text is in lower case.
type userRule struct {
	Provider     string `yaml:"provider"`
	Status       int    `yaml:"status"`
	ErrorType    string `yaml:"error_type"`
	Message      string `yaml:"message"`
	FinishReason string `yaml:"finish_reason"`
	Class        *Class `yaml:"class"`
}

func (r userRule) matches(e clues) bool {
	lacks := func(code string) bool { return !slices.Contains(e.codes, code) }
	return (r.Provider == "" || r.Provider == e.provider) &&
		(r.Status == 0 || r.Status == e.status) &&
		(r.FinishReason == "" || r.FinishReason == e.finish) &&
		!slices.ContainsFunc(splitWords(r.ErrorType), lacks) &&
		strings.Contains(e.message, r.Message)
}

// fault says what is wrong with the rule, if anything.
func (r userRule) fault() string {
	switch {
	case r.Class == nil:
		return "the rule needs a class, such as class: overload"
	case r.Status != 0 && (r.Status < 100 || r.Status > 599):
		return "status " + strconv.Itoa(r.Status) + " is not an HTTP status from 100 to 599"
	case r.Status == 0 && r.Message == "" && r.FinishReason == "" && len(splitWords(r.ErrorType)) == 0:
		return "the rule would match every call; give it a status, error_type, message or finish_reason"
	}
	return ""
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
		Rules []userRule `yaml:"rules"`
	}
	lines, err := yamlfile.Decode(name, data, &doc)
	if err != nil {
		return nil, err
	}
	for i := range doc.Rules {
		r := &doc.Rules[i]
		for _, text := range []*string{&r.Provider, &r.ErrorType, &r.Message, &r.FinishReason} {
			*text = strings.ToLower(*text)
		}
		if fault := r.fault(); fault != "" {
			return nil, &yamlfile.Error{File: name, Line: lines.Of("rules." + strconv.Itoa(i)), Message: fault}
		}
	}
	return &Classifier{rules: doc.Rules}, nil
}
