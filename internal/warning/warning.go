// Package warning holds what a run has to say beside its answer. Each warning gets its weight
// and its kind where it is made, so that the few which matter can be put first.
package warning

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Weight says how much a warning bears on the answer.
type Weight int

// The weights, lightest first.
const (
	// Note says how something was read or what was found. The figures allow for it.
	Note Weight = iota
	// Caution is of a figure that is unknown, or may be a little off.
	Caution
	// Serious is of something to look into before acting on the answer. A command's own warnings have this weight.
	Serious
	// Grave means that figures shown are wrong or partial. It goes in the summary.
	Grave
	// Void is grave, and also keeps the answer from passing.
	Void
)

// Warning is one thing to say, as a clause without a full stop.
type Warning struct {
	Weight Weight
	Text   string
	// Kind is the same for like warnings, and Subject names the route, key or file that tells them apart. Without a kind it is like no other.
	Kind, Subject string
	// Gist is the part of Text that a summary may quote, and so make it needless. Default: all of it.
	Gist string
}

// Of makes a warning that is like no other.
func (w Weight) Of(format string, args ...any) Warning {
	return Warning{Weight: w, Text: fmt.Sprintf(format, args...)}
}

// About makes a warning about one of many possible subjects. Its format is its kind.
func (w Weight) About(subject, format string, args ...any) Warning {
	return Warning{Weight: w, Text: fmt.Sprintf(format, args...), Kind: format, Subject: subject}
}

// Each is [Weight.About] where the subject is the format's first argument, such as a file or a route.
func (w Weight) Each(format string, args ...any) Warning {
	verb := strings.IndexByte(format, '%')
	return w.About(fmt.Sprintf(format[verb:verb+2], args[0]), format, args...)
}

// ByShare weighs a doubt about some of a log's rows by whether they could decide its p99, or its failure rate.
func ByShare(rows, all int64) Weight {
	const decidesP99, showsInFailures = 0.01, 0.001
	switch share := float64(rows) / float64(all); {
	case share >= decidesP99:
		return Grave
	case share >= showsInFailures:
		return Serious
	}
	return Caution
}

func (w Warning) String() string { return w.Text }

// List is some warnings.
type List []Warning

// Plain makes a command's own sentences into warnings.
func Plain(texts ...string) (l List) {
	for _, text := range texts {
		l = append(l, Serious.Of("%s", text))
	}
	return l
}

// Add appends a warning, unless the list has it.
func (l *List) Add(w Warning) {
	if !slices.Contains(*l, w) {
		*l = append(*l, w)
	}
}

// Texts returns each warning in full. It is never nil.
func (l List) Texts() []string {
	texts := make([]string, len(l))
	for i, w := range l {
		texts[i] = w.Text
	}
	return texts
}

// Ranked returns the list without repeats, weightiest first, and else in the order that it was made.
func (l List) Ranked() List {
	l, seen := slices.Clone(l), map[string]bool{}
	slices.SortStableFunc(l, func(a, b Warning) int { return cmp.Compare(b.Weight, a.Weight) })
	return slices.DeleteFunc(l, func(w Warning) bool {
		repeat := seen[w.Text]
		seen[w.Text] = true
		return repeat
	})
}

// MarshalText makes a warning a string in JSON.
func (w Warning) MarshalText() ([]byte, error) { return []byte(w.Text), nil }
