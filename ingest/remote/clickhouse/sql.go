package clickhouse

import (
	"slices"
	"strings"
)

// quote returns text as a string literal.
func quote(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`, "\x00", `\0`).Replace(text) + "'"
}

// ident returns a name as an identifier.
func ident(name string) string {
	return "`" + strings.NewReplacer(`\`, `\\`, "`", "\\`", "\x00", `\0`).Replace(name) + "`"
}

func quoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return strings.Join(quoted, ", ")
}

// The conditions that always and never hold.
const (
	always = "1"
	never  = "0"
)

func and(conditions ...string) string { return join("AND", always, never, conditions) }

func or(conditions ...string) string { return join("OR", never, always, conditions) }

// join leaves out the conditions that change nothing, since old servers refuse some constant ones.
func join(operator, neutral, deciding string, conditions []string) string {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(c string) bool { return c == neutral })
	switch {
	case len(conditions) == 0:
		return neutral
	case slices.Contains(conditions, deciding):
		return deciding
	}
	return "(" + strings.Join(conditions, ") "+operator+" (") + ")"
}

func not(condition string) string {
	switch condition {
	case always:
		return never
	case never:
		return always
	}
	return "NOT (" + condition + ")"
}
