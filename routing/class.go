package routing

import (
	"fmt"
	"slices"
	"strings"
)

// Class says how an attempt ended.
type Class uint8

// The outcome classes. Skipped belongs to requests only: nothing could be tried.
const (
	Accepted       Class = iota // passed every check that was made
	Transport                   // never reached the provider
	Overload                    // the provider's own fault
	RateLimit                   // refused for now
	Timeout                     // cut at a limit of the policy, or given up by the provider
	Validation                  // answered, but outside the contract
	Incompatible                // this route cannot serve this request
	Ambiguous                   // sent, then lost: it may have run
	InvalidRequest              // the caller's fault
	Auth                        // keys or an exhausted account
	Refusal                     // a safety block
	Cancelled                   // lost a hedge, or the caller left or ran out of its own time
	Skipped

	// NumClasses sizes arrays indexed by Class.
	NumClasses = int(Skipped) + 1
)

var classNames = []string{
	"accepted", "transport", "overload", "rate_limit", "timeout", "validation", "incompatible",
	"ambiguous", "invalid_request", "auth", "refusal", "cancelled", "skipped",
}

func (c Class) String() string { return classNames[c] }

// ParseClass reads a class name in any letter case.
func ParseClass(name string) (Class, error) { return parseName[Class]("class", name, classNames) }

// MarshalText writes the class's name.
func (c Class) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads the class's name.
func (c *Class) UnmarshalText(text []byte) (err error) {
	*c, err = ParseClass(string(text))
	return err
}

// Failure reports whether a policy may retry, fall back or open a breaker on c.
func (c Class) Failure() bool { return c > Accepted && c < Cancelled }

// Answered reports whether the provider produced tokens, and so bills them.
func (c Class) Answered() bool { return c == Accepted || c == Validation || c == Refusal }

// ClassSet is a set of classes.
type ClassSet uint16

// The classes that a policy acts on when it lists none.
const (
	DefaultRetryClasses    ClassSet = 1<<Transport | 1<<Overload | 1<<RateLimit
	DefaultFallbackClasses ClassSet = DefaultRetryClasses | 1<<Timeout | 1<<Validation
	DefaultBreakerClasses  ClassSet = 1<<Transport | 1<<Overload | 1<<Timeout
)

// SetOf returns the set of the given classes.
func SetOf(classes ...Class) ClassSet {
	var s ClassSet
	for _, c := range classes {
		s |= 1 << c
	}
	return s
}

// Has reports whether c is in the set.
func (s ClassSet) Has(c Class) bool { return s&(1<<c) != 0 }

// List returns the members in order. It is never nil, so it can be stored in a policy.
func (s ClassSet) List() []Class {
	list := []Class{}
	for c := range Class(NumClasses) {
		if s.Has(c) {
			list = append(list, c)
		}
	}
	return list
}

func (s ClassSet) String() string {
	var names []string
	for _, c := range s.List() {
		names = append(names, c.String())
	}
	return strings.Join(names, ", ")
}

// Kind says why an attempt was started.
type Kind uint8

// The kinds of attempt.
const (
	Primary  Kind = iota // the first attempt on the first step
	Retry                // a further attempt on the same step
	Fallback             // the first attempt on a later step
	Hedge                // started beside a slow first attempt
)

var kindNames = []string{"primary", "retry", "fallback", "hedge"}

func (k Kind) String() string { return kindNames[k] }

// MarshalText writes the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads the kind's name.
func (k *Kind) UnmarshalText(text []byte) (err error) {
	*k, err = parseName[Kind]("kind", string(text), kindNames)
	return err
}

func parseName[T ~uint8](what, name string, names []string) (T, error) {
	i := slices.Index(names, strings.ToLower(strings.TrimSpace(name)))
	if i < 0 {
		return 0, fmt.Errorf("unknown %s %q; use one of %s", what, name, strings.Join(names, ", "))
	}
	return T(i), nil
}
