package yamledit

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxNodes bounds aliases that multiply or loop.
const maxNodes = 500_000

// expander copies trees without their aliases, merges, anchors and comments.
type expander struct{ nodes int }

func (x *expander) expand(n *yaml.Node) (*yaml.Node, error) {
	if x.nodes++; x.nodes > maxNodes {
		return nil, errors.New("too many values once aliases are expanded; remove the aliases that repeat")
	}
	if n.Kind == yaml.AliasNode {
		return x.expand(n.Alias)
	}
	c := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value}
	for _, child := range n.Content {
		copied, err := x.expand(child)
		if err != nil {
			return nil, err
		}
		c.Content = append(c.Content, copied)
	}
	if c.Kind == yaml.MappingNode {
		flattenMerges(c)
	}
	return c, nil
}

func flattenMerges(m *yaml.Node) {
	var own, merged []*yaml.Node
	for kv := range slices.Chunk(m.Content, 2) {
		switch {
		case kv[0].ShortTag() != "!!merge":
			own = append(own, kv...)
		case kv[1].Kind == yaml.SequenceNode:
			for _, item := range kv[1].Content {
				merged = append(merged, item.Content...)
			}
		default:
			merged = append(merged, kv[1].Content...)
		}
	}
	m.Content = own
	for kv := range slices.Chunk(merged, 2) {
		if len(kv) == 2 && exactKey(m, kv[0].Value) < 0 {
			m.Content = append(m.Content, kv...)
		}
	}
}

// exactKey returns the place of a key in a mapping's Content, or -1.
func exactKey(m *yaml.Node, key string) int {
	for i := 0; i < len(m.Content); i += 2 {
		if m.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// anyCaseKey is exactKey, but settles for another letter case.
func anyCaseKey(m *yaml.Node, key string) int {
	found := exactKey(m, key)
	for i := 0; i < len(m.Content) && found < 0; i += 2 {
		if strings.EqualFold(m.Content[i].Value, key) {
			found = i
		}
	}
	return found
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// put sets the value at path in an expanded tree, or removes it when value is nil.
func put(n *yaml.Node, path []string, value *yaml.Node) error {
	if len(path) == 0 {
		if value == nil {
			value = null()
		}
		*n = *value
		return nil
	}
	index, err := strconv.Atoi(path[0])
	if isNull(n) {
		if value == nil {
			return nil
		}
		*n = yaml.Node{Kind: yaml.MappingNode}
		if err == nil {
			n.Kind = yaml.SequenceNode
		}
	}
	var from, to int // the entry's part of n.Content
	var fresh []*yaml.Node
	switch {
	case n.Kind == yaml.MappingNode:
		if from = anyCaseKey(n, path[0]); from < 0 && path[0] == "0" {
			return put(n, path[1:], value)
		}
		if from < 0 {
			from = len(n.Content)
		}
		to, fresh = from+2, []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!str", Value: path[0]}, null()}
	case n.Kind == yaml.SequenceNode && err == nil && index >= 0 && index <= len(n.Content):
		from, to, fresh = index, index+1, []*yaml.Node{null()}
	default:
		return errors.New("no such place in the file")
	}
	switch absent := from == len(n.Content); {
	case absent && value == nil:
		return nil
	case absent:
		n.Content = append(n.Content, fresh...)
	case value == nil && len(path) == 1:
		n.Content = slices.Delete(n.Content, from, to)
		return nil
	}
	return put(n.Content[to-1], path[1:], value)
}

func null() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"} }

// difference leads to one place where a document is not as wanted.
type difference struct {
	// key or index names the child that differs, and want is what it should be: nil if it should go.
	key   string
	index int
	want  *yaml.Node
	// within is set when the child is of the right kind and the fault lies inside it.
	within *difference
}

func same(have, want *yaml.Node) bool {
	if have.Kind == yaml.ScalarNode && want.Kind == yaml.ScalarNode {
		return isNull(have) && isNull(want) || have.Value == want.Value && have.ShortTag() == want.ShortTag()
	}
	return have.Kind == want.Kind && firstDifference(have, want) == nil
}

// compare returns d, completed, when its child differs, and otherwise nil.
func (d difference) compare(have, want *yaml.Node) *difference {
	d.want = want
	if have.Kind != want.Kind || have.Kind == yaml.ScalarNode {
		if same(have, want) {
			return nil
		}
	} else if d.within = firstDifference(have, want); d.within == nil {
		return nil
	}
	return &d
}

// firstDifference compares two collections of one kind, in the order of the
// text, so that an anchor is settled before the aliases that follow it.
func firstDifference(have, want *yaml.Node) *difference {
	if have.Kind == yaml.SequenceNode {
		return firstInList(have.Content, want.Content)
	}
	var removal *difference // made last, so that a mapping is never emptied on the way
	for kv := range slices.Chunk(have.Content, 2) {
		if i := exactKey(want, kv[0].Value); i >= 0 {
			if d := (difference{key: kv[0].Value}).compare(kv[1], want.Content[i+1]); d != nil {
				return d
			}
		} else if removal == nil && !isNull(kv[1]) {
			removal = &difference{key: kv[0].Value}
		}
	}
	for kv := range slices.Chunk(want.Content, 2) {
		if exactKey(have, kv[0].Value) < 0 && !isNull(kv[1]) {
			return &difference{key: kv[0].Value, want: kv[1]}
		}
	}
	return removal
}

func firstInList(have, want []*yaml.Node) *difference {
	for i := range min(len(have), len(want)) {
		d := difference{index: i}.compare(have[i], want[i])
		if d != nil && len(have) > len(want) && same(have[i+1], want[i]) {
			return &difference{index: i}
		} else if d != nil {
			return d
		}
	}
	switch {
	case len(have) > len(want):
		return &difference{index: len(want)}
	case len(have) < len(want):
		return &difference{index: len(have), want: want[len(have)]}
	}
	return nil
}
