// Package scenario lays imagined trouble over a source of traffic and answers.
//
// [Load] reads faults, and [Apply] gives a source in which they happen.
package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/internal/yamlfile"
	"github.com/hindcast/hindcast/routing"
)

// Kind is a way in which a route goes wrong.
type Kind string

// The kinds of fault.
const (
	Outage     Kind = "outage"     // every call fails quickly
	Hang       Kind = "hang"       // calls never end
	Brownout   Kind = "brownout"   // some calls fail and the rest are slow
	Slow       Kind = "slow"       // calls succeed, slowly
	RateLimit  Kind = "429"        // calls are refused, with a Retry-After
	Errors     Kind = "5xx"        // some calls fail quickly
	Validation Kind = "validation" // answers break the contract
	Refusal    Kind = "refusal"    // some requests are blocked as unsafe
	Overflow   Kind = "overflow"   // some requests do not fit the context window
)

// effect is what a kind does unless told otherwise.
type effect struct {
	kind            Kind
	class           routing.Class
	share, slowdown float64
	// byRequest: a retry of a struck call is struck too.
	byRequest bool
}

var effects = []effect{
	{Outage, routing.Overload, 1, 1, false},
	{Hang, routing.Timeout, 1, 1, false},
	{Brownout, routing.Overload, 0.3, 3, false},
	{Slow, routing.Accepted, 0, 3, false},
	{RateLimit, routing.RateLimit, 0.5, 1, false},
	{Errors, routing.Overload, 0.3, 1, false},
	{Validation, routing.Validation, 0.3, 1, false},
	{Refusal, routing.Refusal, 0.1, 1, true},
	{Overflow, routing.Incompatible, 0.1, 1, true},
}

// Defaults for what a fault leaves out.
const (
	defaultFailAfter  = 200 * time.Millisecond
	defaultRetryAfter = 2 * time.Second
	mostSlowdown      = 1000
)

// Fault is one spell of trouble. A zero field takes its kind's default.
type Fault struct {
	Routes []string      `yaml:"routes"`
	Kind   Kind          `yaml:"kind"`
	For    time.Duration `yaml:"for"`
	// At is a time after the log's first request, such as "2h", or an RFC 3339
	// instant. Empty is the busiest healthy stretch of the log.
	At string `yaml:"at"`
	// Share is the part of the calls that it strikes, up to 1.
	Share float64 `yaml:"share"`
	// Slowdown multiplies the latency of the calls that it does not strike.
	Slowdown float64 `yaml:"slowdown"`
	// FailAfter is how long an error takes to come back.
	FailAfter time.Duration `yaml:"fail_after"`
	// RetryAfter is the hint that comes with a 429.
	RetryAfter time.Duration `yaml:"retry_after"`
}

// complete checks f and fills in its defaults.
func (f *Fault) complete() (effect, error) {
	f.Kind = Kind(strings.ToLower(string(f.Kind)))
	i := slices.IndexFunc(effects, func(e effect) bool { return e.kind == f.Kind })
	if i < 0 {
		return effect{}, fmt.Errorf("unknown kind %q; use one of %s", f.Kind, KindNames())
	}
	e := effects[i]
	f.Share, f.Slowdown = cmp.Or(f.Share, e.share), cmp.Or(f.Slowdown, e.slowdown)
	f.FailAfter, f.RetryAfter = cmp.Or(f.FailAfter, defaultFailAfter), cmp.Or(f.RetryAfter, defaultRetryAfter)
	switch {
	case len(f.Routes) == 0:
		return e, errors.New("no route is named; add routes: [NAME]")
	case f.For <= 0:
		return e, errors.New("it needs a length above zero, such as 20m")
	case f.Kind == Slow && f.Share != 0:
		return e, errors.New("slow takes a slowdown, such as 3x, and no share")
	case !(f.Share >= 0 && f.Share <= 1):
		return e, fmt.Errorf("the share is %v; give one from 0 to 1, such as 0.3 for 30%%", f.Share)
	case !(f.Slowdown >= 1 && f.Slowdown <= mostSlowdown):
		return e, fmt.Errorf("the slowdown is %v; give one from 1 to %d", f.Slowdown, mostSlowdown)
	case f.FailAfter < 0 || f.RetryAfter < 0:
		return e, errors.New("fail_after and retry_after cannot be negative")
	}
	_, err := f.start(0)
	return e, err
}

// KindNames lists the kinds, for messages.
func KindNames() string {
	names := make([]string, len(effects))
	for i, e := range effects {
		names[i] = string(e.kind)
	}
	return strings.Join(names, ", ")
}

// start returns when the fault begins in a log that begins at first. It is first when At is empty.
func (f *Fault) start(first routing.Time) (routing.Time, error) {
	if f.At == "" {
		return first, nil
	}
	if after, err := yamlfile.ParseDuration(f.At); err == nil {
		return first.Add(after), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.Parse(layout, strings.ToUpper(strings.Replace(f.At, " ", "T", 1))); err == nil {
			return routing.At(t), nil
		}
	}
	return 0, fmt.Errorf("the start %q is neither a time into the log, such as 2h, nor an instant, such as 2026-03-02T14:00Z", f.At)
}

// String describes the fault for people: "brownout on main for 20m (30% of calls, 3x slower)".
func (f Fault) String() string {
	var strength []string
	if f.Share > 0 && f.Share < 1 {
		strength = append(strength, fmt.Sprintf("%.4g%% of calls", 100*f.Share))
	}
	if f.Slowdown > 1 {
		strength = append(strength, fmt.Sprintf("%.4gx slower", f.Slowdown))
	}
	text := fmt.Sprintf("%s on %s for %s", f.Kind, strings.Join(f.Routes, " and "), yamlfile.FormatDuration(f.For))
	if strength != nil {
		text += " (" + strings.Join(strength, ", ") + ")"
	}
	return text
}
