package known

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

// These are the ways in which a format's SQL reads a key of a column, or of the name that it gave to a part of one.
var (
	asStruct = regexp.MustCompile(`as_struct\((\w+), '((?:[^']|' \|\| \w+\(\) \|\| ')*)'\)`)
	shapeOf  = regexp.MustCompile(`' \|\| \w+\(\) \|\| '`)
	asked    = regexp.MustCompile(`contains\((\w+), '"(\w+)"'\)`)
	arrow    = regexp.MustCompile(`(?:as_json\((\w+)\)|\w+) ->>? '/?([\w/]+)'`)
)

// keysRead returns the paths that a query reads, by column. Under "" are those that it reads in a part of some column.
func keysRead(t *testing.T, query string) map[string][]string {
	read := map[string][]string{}
	for _, m := range asStruct.FindAllStringSubmatch(query, -1) {
		var shape any
		testkit.Check(t, json.Unmarshal([]byte(shapeOf.ReplaceAllString(m[2], `""`)), &shape))
		read[m[1]] = append(read[m[1]], leaves(shape, nil)...)
	}
	for _, m := range slices.Concat(asked.FindAllStringSubmatch(query, -1), arrow.FindAllStringSubmatch(query, -1)) {
		read[m[1]] = append(read[m[1]], strings.ReplaceAll(m[2], "/", "."))
	}
	return read
}

func leaves(shape any, path []string) (paths []string) {
	switch shape := shape.(type) {
	case map[string]any:
		for key, part := range shape {
			paths = append(paths, leaves(part, append(path, key))...)
		}
		return paths
	case []any:
		return leaves(shape[0], append(path, "0"))
	}
	return []string{strings.Join(path, ".")}
}

// A key that a query reads and Stored.Keys lacks would be there in a file, and silently absent in a database.
func TestStoredKeysCoverWhatEachQueryReads(t *testing.T) {
	checked := 0
	for _, g := range Gateways {
		for _, f := range g.Logs {
			keys, columns := map[string][]string{}, strings.Fields(f.Reads)
			for column, list := range f.Stored.Keys {
				if !slices.Contains(columns, column) {
					t.Errorf("%s has keys for %s, which it does not read", f.Name, column)
				}
				keys[column] = strings.Fields(strings.ReplaceAll(list, "?", ""))
				keys[""] = append(keys[""], keys[column]...)
			}
			if start := f.Stored.Start; start != "" && !slices.Contains(columns, start) {
				t.Errorf("%s starts at %s, which it does not read", f.Name, start)
			}
			for column, paths := range keysRead(t, f.Query) {
				for _, path := range paths {
					if len(keys[column]) == 0 { // it comes whole
						break
					}
					checked++
					if !slices.ContainsFunc(keys[column], func(key string) bool { return key == path || column == "" && strings.HasPrefix(key, path+".") }) {
						t.Errorf("%s reads %s of %q, which its Stored.Keys leave out", f.Name, path, column)
					}
				}
			}
		}
	}
	if checked < 50 {
		t.Errorf("found only %d keys in the queries", checked)
	}
}
