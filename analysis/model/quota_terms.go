package model

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// QuotaTerms is all that decides which calls a quota refuses.
type QuotaTerms struct {
	routing.Limits
	Metering
}

// Metering is what only a log can show of a quota, since a policy has no keys for it.
// The zero value counts input and output alike, needs room for both, and charges failed calls too.
type Metering struct {
	tokenWeights
	// minuteStart is when the provider's minute starts, by the log's clock.
	minuteStart time.Duration
	// outputLater: a call needs room only for its input. Its output may overdraw the quota.
	outputLater bool
	// freeFailures: a call that the provider does not work on is not charged.
	freeFailures bool
	// freeHangs, if not nil, holds the calls that hung and were not charged.
	freeHangs *hangSpells
	// withheld is the share of each stated rate that the log's calls do not get.
	withheld usage
	// hint is the Retry-After of every refusal, or 0 for none. Nil is the time until the call would fit.
	hint *time.Duration
	// claims holds the log's verdict on each rate that was given as unconfirmed.
	claims [2]standing
	// outranCaps: the log shows the route past its unconfirmed cap on calls in flight.
	outranCaps bool
	// emptied, for stretches of a longer log, lists when the load before each had left a bucket empty.
	emptied *[]emptying
}

// tokenWeights say how a provider's count of a call's tokens differs from their sum.
type tokenWeights struct {
	// inputExtra and outputExtra are what a token counts for beyond 1: -1 leaves it out.
	inputExtra, outputExtra float64
	// perCall is added to each call, as where a provider reserves max_tokens.
	perCall float64
}

// charge returns the tokens that a call needs room for, and those that it is charged.
func (m *Metering) charge(input, output float64) (need, cost float64) {
	need = input*(1+m.inputExtra) + m.perCall
	if cost = need + output*(1+m.outputExtra); m.outputLater {
		return need, cost
	}
	return cost, cost
}

// charges reports whether a call that the quota let through is charged. No provider charges a 429 as a call served.
func (m *Metering) charges(class routing.Class, ran, hung bool) bool {
	if hung {
		return m.freeHangs == nil
	}
	return ran || !m.freeFailures && class != routing.RateLimit
}

// rate returns the limit per minute on one kind of thing, or nil.
func (t QuotaTerms) rate(kind int) *float64 {
	return [...]*float64{t.RequestsPerMinute, t.TokensPerMinute}[kind]
}

func sameRate(a, b *float64) bool { return routing.Or(a, -1) == routing.Or(b, -1) }

func (t QuotaTerms) withRate(kind int, perMinute float64) QuotaTerms {
	if kind == ofRequests {
		t.RequestsPerMinute = &perMinute
	} else {
		t.TokensPerMinute = &perMinute
	}
	return t
}

func (t QuotaTerms) withoutRate(kind int) QuotaTerms {
	if kind == ofRequests {
		t.RequestsPerMinute, t.Burst = nil, nil
	} else {
		t.TokensPerMinute = nil
	}
	return t
}

// text spells the quota as a policy would.
func (t QuotaTerms) text() string {
	var keys []string
	for i, value := range []*float64{t.RequestsPerMinute, t.Burst, t.TokensPerMinute} {
		if value != nil {
			keys = append(keys, [...]string{"requests_per_minute", "burst", "tokens_per_minute"}[i]+": "+strconv.FormatFloat(*value, 'f', -1, 64))
		}
	}
	if keys = append(keys, "window: "+t.Window.String()); t.RejectsCount {
		keys = append(keys, "rejects_count: true")
	}
	return "{" + strings.Join(keys, ", ") + "}"
}

// formula spells what a call is charged.
func (w tokenWeights) formula() string {
	var terms []string
	for i, extra := range []float64{w.inputExtra, w.outputExtra} {
		if name := [...]string{"input", "output"}[i]; extra == 0 {
			terms = append(terms, name)
		} else if extra > -1 {
			terms = append(terms, fmt.Sprintf("%.2g x %s", 1+extra, name))
		}
	}
	if w.perCall > 0 {
		terms = append(terms, fmt.Sprintf("%.0f", w.perCall))
	}
	return cmp.Or(strings.Join(terms, " + "), "0")
}
