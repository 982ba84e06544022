// Package phrase holds the pieces of messages that several packages share.
package phrase

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// List names the first few members of a set, for a message.
func List(set map[string]bool) string {
	const most = 8
	var names []string
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if name != "" {
			names = append(names, fmt.Sprintf("%q", name))
		}
	}
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Count writes a number with its thousands grouped.
func Count(n int64) string { return message.NewPrinter(language.English).Sprint(n) }
