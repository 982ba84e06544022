package warning

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Flag is the command line's way to have every warning printed in full.
const Flag = "all-warnings"

// Most is how many warnings are printed without it.
const Most = 5

// Groups sorts the warnings into like ones, weightiest first.
func (l List) Groups() (groups []List) {
	type likeness struct {
		weight Weight
		kind   string
	}
	places := map[likeness]int{}
	for _, w := range l.Ranked() {
		like := likeness{w.Weight, w.Kind}
		if i, ok := places[like]; ok && w.Kind != "" {
			groups[i] = append(groups[i], w)
		} else {
			places[like], groups = len(groups), append(groups, List{w})
		}
	}
	return groups
}

// mostNamed is how many like warnings are named after the first.
const mostNamed = 3

// Merged says a group of like warnings at once: the first in full, then the next few by name, and how many more.
func (l List) Merged() string {
	var names []string
	for _, w := range l[1:] {
		if len(names) < mostNamed && w.Subject != l[0].Subject && !slices.Contains(names, w.Subject) {
			names = append(names, w.Subject)
		}
	}
	switch more := len(l) - 1 - len(names); {
	case len(l) == 1:
		return l[0].Text
	case names == nil:
		return fmt.Sprintf("%s (and %d more like it)", l[0].Text, more)
	case more > 0:
		return fmt.Sprintf("%s (likewise %s and %d more)", l[0].Text, strings.Join(names, ", "), more)
	}
	return fmt.Sprintf("%s (likewise %s)", l[0].Text, strings.Join(names, ", "))
}

// saidByMerging reports whether a group's warnings are all named, and differ only in those names.
func (l List) saidByMerging() bool {
	differs := func(w Warning) bool { return strings.Replace(w.Text, w.Subject, l[0].Subject, 1) != l[0].Text }
	return len(l) <= 1+mostNamed && !slices.ContainsFunc(l, differs)
}

// SaidIn reports whether a summary already has the warning's gist.
func (w Warning) SaidIn(summary string) bool {
	return strings.Contains(summary, cmp.Or(w.Gist, w.Text))
}

// Brief is what a reader is shown of a list.
type Brief struct {
	// Shown are to be printed. Rest holds, each in full, those that they only name or leave out.
	Shown, Rest []string
	// More is the line that follows them, if they leave anything unsaid.
	More string
}

// Brief picks what to print beside a summary, which may be empty, and repeats nothing that it says.
// With all, every warning is shown in full.
func (l List) Brief(summary string, all bool) (b Brief) {
	unnamed, lossy := 0, false
	for _, group := range l.Groups() {
		lossy = lossy || !group.saidByMerging()
		inSummary := strings.Contains(summary, group.Merged())
		switch group = slices.DeleteFunc(group, func(w Warning) bool { return w.SaidIn(summary) }); {
		case all:
			b.Shown = append(b.Shown, group.Texts()...)
		case inSummary || len(group) == 0:
			b.Rest = append(b.Rest, group.Texts()...)
		case len(b.Shown) < Most:
			b.Shown, b.Rest = append(b.Shown, group.Merged()), append(b.Rest, group[1:].Texts()...)
		default:
			b.Rest, unnamed = append(b.Rest, group.Texts()...), unnamed+len(group)
		}
	}
	switch {
	case unnamed == 1:
		b.More = fmt.Sprintf("1 more warning is left out; --%s prints each in full.", Flag)
	case unnamed > 1:
		b.More = fmt.Sprintf("%d more warnings are left out; --%s prints each in full.", unnamed, Flag)
	case lossy && len(b.Rest) > 0:
		b.More = fmt.Sprintf("Like warnings are merged; --%s prints each in full.", Flag)
	}
	return b
}
