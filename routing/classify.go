package routing

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Signal is what is known of how one call ended. Any field may be empty.
type Signal struct {
	Provider     string
	Status       int    // HTTP status; 0 when no response arrived
	ErrorType    string // the error's code, type or exception name; several may be joined by spaces
	Message      string // the error's text or body; it may echo a prompt, so it is read and never kept
	FinishReason string
	Validation   string // ValidationPassed, ValidationFailed or empty
}

// Verdict is the class of a [Signal], and what else the signal showed.
type Verdict struct {
	// Class is Skipped when a gateway refused the call itself and no provider was asked.
	Class Class
	// Rule names what decided, such as "code insufficient_quota", or is [Unmatched].
	// It never holds text of the signal.
	Rule string
	// Truncated reports an answer that stopped at its token limit. It is accepted
	// unless a contract or a user's rule says otherwise.
	Truncated bool
	// Cut reports a timeout set by the caller or a gateway, so that the call's true
	// latency is only known to be longer.
	Cut bool
}

// Unmatched is the [Verdict.Rule] of an error that fits no rule. Its class is Ambiguous.
const Unmatched = "unmatched"

// Classifier gives each call its [Class]. The nil Classifier has the built-in
// rules only; [ParseRules] puts a user's own before them. It is safe for concurrent use.
type Classifier struct {
	rules []userRule
}

// Classify decides from the most specific evidence first: the user's rules, the
// provider's error code, its message, the exception's name, and last the HTTP
// status. A call without an error is judged by its finish reason and validation.
func (c *Classifier) Classify(s Signal) Verdict {
	e := readSignal(s)
	v := e.builtIn()
	if c == nil {
		return v
	}
	for i, r := range c.rules {
		if r.matches(e) {
			cut := *r.Class == Timeout && (v.Cut || e.status == 0)
			return Verdict{Class: *r.Class, Rule: "rule " + strconv.Itoa(i+1), Truncated: v.Truncated, Cut: cut}
		}
	}
	return v
}

// JudgesAnswers reports whether a user's rule could match a call that ended without
// an error. If not, such a call is accepted unless it failed validation or its finish
// reason is one of [FailedFinishes], which lets a bulk reader skip most rows.
func (c *Classifier) JudgesAnswers() bool {
	return c != nil && slices.ContainsFunc(c.rules, func(r userRule) bool {
		return r.ErrorType == "" && r.Message == "" && r.Status < 300
	})
}

// TruncatedFinishes lists, in lower case, the finish reasons of an answer that hit its token limit.
func TruncatedFinishes() []string { return slices.Clone(truncatedFinishes) }

// FailedFinishes lists, in lower case and sorted, the finish reasons that make an answer a failure.
func FailedFinishes() []string { return slices.Sorted(maps.Keys(finishClasses)) }

// maxErrorText bounds the work per error. Providers put the cause first.
const maxErrorText = 4096

// clues is a Signal in lower case, with its codes split out.
type clues struct {
	provider, message, finish string
	codes                     []string // the words of the error type
	words                     []string // the words of the message
	status                    int
	invalid                   bool
}

// statusInText finds the status in SDK messages, which are all that some logs keep.
var statusInText = regexp.MustCompile(`(?:^|(?:error code|status[ _]?code|status|http)["']?[:= ]+)([45]\d\d)\b`)

func readSignal(s Signal) clues {
	errorType := strings.ToLower(s.ErrorType)
	e := clues{
		provider: strings.ToLower(s.Provider),
		message:  strings.ToLower(s.Message[:min(len(s.Message), maxErrorText)]),
		finish:   strings.ToLower(s.FinishReason),
		codes:    splitWords(errorType),
		status:   s.Status,
		invalid:  s.Validation == ValidationFailed,
	}
	e.words = splitWords(e.message)
	for _, text := range []string{errorType, e.message} {
		if e.status != 0 || text == "" {
			continue
		}
		if m := statusInText.FindStringSubmatch(text); m != nil {
			e.status, _ = strconv.Atoi(m[1]) // three digits always parse
		}
	}
	return e
}

func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

func (e clues) builtIn() Verdict {
	if len(e.codes) == 0 && e.message == "" && e.status < 300 {
		return e.answer()
	}
	for _, r := range errorRules {
		if name, ok := r.match(e); ok {
			cut := r.class == Timeout && (r.cut || e.status == 0 && !r.provider)
			return Verdict{Class: r.class, Rule: name, Cut: cut}
		}
	}
	if class, ok := statusClasses[e.status]; ok {
		return Verdict{Class: class, Rule: "status " + strconv.Itoa(e.status)}
	}
	return Verdict{Class: Ambiguous, Rule: Unmatched}
}

// answer judges a call that ended without an error.
func (e clues) answer() Verdict {
	v := Verdict{Class: Accepted, Rule: "answered", Truncated: slices.Contains(truncatedFinishes, e.finish)}
	if class, ok := finishClasses[e.finish]; ok {
		v.Class, v.Rule, v.Cut = class, "finish "+e.finish, class == Timeout
	}
	if e.invalid && v.Class == Accepted {
		v.Class, v.Rule = Validation, "validation failed"
	}
	return v
}

// errorRule gives a class to errors that have one of its codes or phrases.
type errorRule struct {
	class Class
	// codes are matched against the error type, and against the message too
	// when they could not be an ordinary word there.
	codes    []string
	phrases  []string
	also     []string // if set, the message must also hold one of these
	statuses []int    // if set, the only statuses to which the rule applies
	cut      bool     // the timeout was the caller's, whatever status was written for it
	provider bool     // the timeout was the provider's, even if no status was logged
}

func (r errorRule) match(e clues) (name string, ok bool) {
	inMessage := func(phrase string) bool { return strings.Contains(e.message, phrase) }
	if r.statuses != nil && !slices.Contains(r.statuses, e.status) {
		return "", false
	}
	if r.also != nil && !slices.ContainsFunc(r.also, inMessage) {
		return "", false
	}
	for _, code := range r.codes {
		if slices.Contains(e.codes, code) || distinctive(code) && slices.Contains(e.words, code) {
			return "code " + code, true
		}
	}
	if i := slices.IndexFunc(r.phrases, inMessage); i >= 0 {
		return "text " + r.phrases[i], true
	}
	return "", false
}

// distinctive tells "rate_limit_error" and "ratelimiterror" from "timeout" and "internal".
func distinctive(code string) bool {
	return strings.Contains(code, "_") || strings.HasSuffix(code, "error") || strings.HasSuffix(code, "exception")
}
