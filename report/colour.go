package report

import (
	"fmt"
	"slices"
	"strings"
)

// meanings gives the words that charts share their colour, which is a class of the style sheet.
// Blue and grey are not among them: those are what is proposed and what is current.
var meanings = map[string][]string{
	"red":    {"failed", "outage", "transport"},
	"purple": {"hang", "timeout", "abandoned"},
	"orange": {"more in a bad case", "rate_limit", "rate limit"},
	"pink":   {"brownout", "overload"},
	"yellow": {"slow", "retry", "backoff"},
	"brown":  {"validation", "rejected", "answers rejected"},
	"slate":  {"expected", "primary", "first step", "on the first step"},
	"teal":   {"fallback", "fallbacks and hedges", "after it", "rescued"},
	"lime":   {"hedge"},
	"ink":    {"breaker open", "fixed", "reserve"},
}

// nameColours is the number of n0, n1, ... in the style sheet. They mean nothing, and go to names such as a route's.
const nameColours = 7

// proposed is the colour of a policy that is tried, and of a plot's only line.
const proposed = "blue"

// meaningOf returns the colour of a word, or "". What follows it in brackets is left aside: "primary (main)".
func meaningOf(name string) string {
	name, _, _ = strings.Cut(name, " (")
	if strings.HasPrefix(name, "imagined ") {
		return "imagined"
	}
	for colour, words := range meanings {
		if slices.Contains(words, name) {
			return colour
		}
	}
	return ""
}

// palette keeps a name's colour through one page.
type palette map[string]string

// colours returns one for each of a chart's names. They differ for as long as there are enough.
func (p palette) colours(names []string) []string {
	colours := make([]string, len(names))
	for _, usual := range []func(string) string{meaningOf, func(name string) string { return p[name] }} {
		for i, name := range names {
			if c := usual(name); colours[i] == "" && !slices.Contains(colours, c) {
				colours[i] = c
			}
		}
	}
	for i, name := range names {
		for try := 0; colours[i] == ""; try++ {
			if c := fmt.Sprintf("n%d", (len(p)+try)%nameColours); try == nameColours || !slices.Contains(colours, c) {
				colours[i], p[name] = c, c
			}
		}
	}
	return colours
}
