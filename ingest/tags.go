package ingest

import (
	"cmp"
	"fmt"
	"strings"
)

// A row's tags are a list of strings. One such as "config:v2" or "config=v2" has a key and a value.

// tagColumn names the column in which a table of this format has its tags, if it has any.
func (f *format) tagColumn() string { return cmp.Or(f.Tags, "tags") }

// tagKey returns the key that a name such as request_tags.config asks for.
func (f *format) tagKey(name string) (key string, ok bool) {
	column, key, ok := strings.Cut(name, ".")
	return key, ok && f.Tags != "" && fold(column) == fold(f.Tags)
}

func splitTag(tag string) (key, value string) {
	if i := strings.IndexAny(tag, ":="); i >= 0 {
		return tag[:i], strings.TrimSpace(tag[i+1:])
	}
	return "", ""
}

func tagsSQL(cell string) string { return "TRY_CAST(as_json(" + cell + ") AS VARCHAR[])" }

// tagValueSQL gives the value of a cell's first tag with this key, in any letter case.
func tagValueSQL(cell, key string) string {
	return fmt.Sprintf("trim(substr(list_filter(%s, lambda tag: lower(left(tag, length(%s) + 1)) IN (%[2]s || ':', %[2]s || '='))[1], length(%[2]s) + 2))",
		tagsSQL(cell), Quote(strings.ToLower(key)))
}
