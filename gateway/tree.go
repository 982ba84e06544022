package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hindcast/hindcast/internal/yamlfile"
)

// Limits on a config once its aliases are expanded.
const (
	maxNodes = 500_000
	maxDepth = 64
)

// node is a value in a config, with aliases and merge keys resolved. Looking up
// a key that is absent gives an empty node that still knows its place, so lookups
// chain without checks and a setting can be written where none stands yet.
type node struct {
	parent *node
	key    string // a list's items are keyed by their index
	line   int
	kind   yaml.Kind // 0 when absent or null
	text   string
	items  []*node
	// shadowed, on the root, holds the entries that a repeated key overrides.
	shadowed []*node
}

// jsonOnlyEscape matches what JSON may write and the YAML parser refuses: a slash, or a surrogate pair.
// It matches an escaped backslash too, so as not to start in the middle of one.
var jsonOnlyEscape = regexp.MustCompile(`\\\\|\\/|(?i:\\ud[89ab]..\\ud...)`)

func withoutJSONEscapes(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	return jsonOnlyEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
		var plain string
		if err := json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &plain); err != nil || plain == `\` {
			return escape
		}
		return []byte(plain)
	})
}

// parseTree returns the list of a file's documents.
func parseTree(file string, text []byte) (*node, error) {
	documents, err := yamlfile.Documents(file, text)
	if err != nil {
		return nil, err
	}
	b := treeBuilder{root: &node{}}
	b.fill(b.root, &yaml.Node{Kind: yaml.SequenceNode, Content: documents}, 0)
	if b.tooMuch != nil {
		return nil, &yamlfile.Error{File: file, Line: b.tooMuch.Line, Message: fmt.Sprintf(
			"more than %d values or %d levels once aliases are expanded; remove the aliases that repeat", maxNodes, maxDepth)}
	}
	return b.root, nil
}

type treeBuilder struct {
	root    *node
	count   int
	tooMuch *yaml.Node
}

func (b *treeBuilder) fill(n *node, from *yaml.Node, depth int) {
	if b.count++; b.tooMuch != nil || b.count > maxNodes || depth > maxDepth {
		b.tooMuch = cmp.Or(b.tooMuch, from)
		return
	}
	if from = cmp.Or(from.Alias, from); from.ShortTag() == "!!null" {
		return
	}
	n.kind, n.text = from.Kind, from.Value
	if from.Kind == yaml.MappingNode {
		b.fillMapping(n, from, depth)
		return
	}
	for i, item := range from.Content {
		n.items = append(n.items, &node{parent: n, key: strconv.Itoa(i), line: item.Line})
		b.fill(n.items[i], item, depth+1)
	}
}

// fillMapping lets the last of two equal keys win, as the gateways' own parsers do.
func (b *treeBuilder) fillMapping(n *node, from *yaml.Node, depth int) {
	var merged []*node
	place := map[string]int{}
	for kv := range slices.Chunk(from.Content, 2) {
		entry := &node{parent: n, key: kv[0].Value, line: kv[0].Line}
		b.fill(entry, kv[1], depth+1)
		switch i, repeated := place[entry.key]; {
		case kv[0].ShortTag() == "!!merge":
			for _, m := range entry.list() {
				merged = append(merged, m.items...)
			}
		case repeated:
			b.root.shadowed = append(b.root.shadowed, n.items[i])
			n.items[i] = entry
		default:
			place[entry.key] = len(n.items)
			n.items = append(n.items, entry)
		}
	}
	for _, entry := range merged {
		if _, overridden := place[entry.key]; !overridden {
			place[entry.key], entry.parent = len(n.items), n
			n.items = append(n.items, entry)
		}
	}
}

func (n *node) given() bool { return n.kind != 0 }

func (n *node) index(key string) int {
	return slices.IndexFunc(n.items, func(item *node) bool { return item.key == key })
}

func (n *node) get(keys ...string) *node {
	for _, key := range keys {
		if i := n.index(key); i >= 0 {
			n = n.items[i]
		} else {
			n = &node{parent: n, key: key, line: n.line}
		}
	}
	return n
}

// has reports whether any of the keys is there.
func (n *node) has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return n.index(key) >= 0 })
}

// list returns a list's items. Any other value is a list of one.
func (n *node) list() []*node {
	if n.given() && n.kind != yaml.SequenceNode {
		return []*node{n}
	}
	return n.items
}

// first returns the first node that is given, or else the first.
func first(nodes ...*node) *node {
	return nodes[max(0, slices.IndexFunc(nodes, (*node).given))]
}

// path starts with the index of the node's document.
func (n *node) path() []string {
	if n.parent == nil {
		return nil
	}
	return append(n.parent.path(), n.key)
}

func (n *node) name() string { return strings.Join(n.path()[1:], ".") }

// with returns a copy of the tree with the value at path replaced. "" removes it.
func (n *node) with(path []string, text string) *node {
	c := *n
	if len(path) == 0 {
		if c.kind, c.text, c.items = yaml.ScalarNode, text, nil; text == "" {
			c.kind = 0
		}
		return &c
	}
	c.kind, c.items = cmp.Or(c.kind, yaml.MappingNode), slices.Clone(n.items)
	child := n.get(path[0]).with(path[1:], text)
	if i := n.index(path[0]); i >= 0 {
		c.items[i] = child
	} else {
		c.items = append(c.items, child)
	}
	return &c
}
