package yamledit

import (
	"cmp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/hindcast/hindcast/internal/yamlfile"
)

// Change is one place at which two values differ. From and To are nil where the value is absent.
type Change struct {
	Path     []string
	From, To *yaml.Node
}

// Diff lists the smallest changes that turn one value into another, such as one policy into the next, as YAML would write them.
func Diff(before, after any) ([]Change, error) {
	was, wasErr := yamlfile.Node(before)
	now, nowErr := yamlfile.Node(after)
	if err := cmp.Or(wasErr, nowErr); err != nil {
		return nil, err
	}
	return differences(nil, was, now), nil
}

// differences compares two trees. Either may be nil.
func differences(path []string, was, now *yaml.Node) (changes []Change) {
	within := func(key string, was, now *yaml.Node) {
		changes = append(changes, differences(append(slices.Clip(path), key), was, now)...)
	}
	// A section that holds only defaults is absent from the tree, yet may be in the file.
	if was == nil && now.Kind == yaml.MappingNode && len(now.Content) > 0 {
		was = &yaml.Node{Kind: yaml.MappingNode}
	}
	switch {
	case now == nil, was == nil, was.Kind != now.Kind, was.Value != now.Value, now.Kind == yaml.SequenceNode && len(was.Content) != len(now.Content):
		return []Change{{path, was, now}}
	case now.Kind == yaml.SequenceNode:
		for i := range now.Content {
			within(strconv.Itoa(i), was.Content[i], now.Content[i])
		}
	case now.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(now.Content, 2) {
			within(pair[0].Value, valueAt(was, pair[0].Value), pair[1])
		}
		for pair := range slices.Chunk(was.Content, 2) {
			if valueAt(now, pair[0].Value) == nil {
				within(pair[0].Value, pair[1], nil)
			}
		}
	}
	return changes
}

func valueAt(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

// Edits returns the edits that make the changes in a file.
func Edits(changes []Change) []Edit {
	edits := make([]Edit, len(changes))
	for i, c := range changes {
		if edits[i].Path = c.Path; c.To != nil {
			edits[i].Value = c.To
		}
	}
	return edits
}
