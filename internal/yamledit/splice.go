package yamledit

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v3"
)

// entry is one child of a collection as written. An item of a list has no key.
type entry struct {
	parent, key, value *yaml.Node
	// from and to bound it in parent.Content.
	from, to int
}

func find(parent *yaml.Node, d *difference) (e entry, written bool) {
	e = entry{parent: parent, from: d.index, to: d.index + 1}
	if parent.Kind == yaml.MappingNode {
		if e.from = exactKey(parent, d.key); e.from < 0 {
			return e, false
		}
		e.key, e.to = parent.Content[e.from], e.from+2
	}
	if e.to > len(parent.Content) {
		return e, false
	}
	e.value = parent.Content[e.to-1]
	return e, true
}

// mend returns the text one splice nearer to losing the difference.
func (s *source) mend(d *difference) []byte {
	for parent := s.root; ; d = d.within {
		e, written := find(parent, d)
		switch {
		case !written && d.want == nil:
			return s.insert(parent, d.key, null()) // it comes from a merge, and null overrides that
		case !written:
			return s.insert(parent, d.key, d.want)
		case d.want == nil:
			return s.remove(e)
		case d.within == nil || e.value.Kind == yaml.AliasNode || len(d.want.Content) == 0:
			return s.replace(e, d.want)
		}
		parent = e.value
	}
}

func (s *source) replace(e entry, want *yaml.Node) []byte {
	old := e.value
	if old.Kind == yaml.ScalarNode && old.Value != "" {
		value := *want
		if value.ShortTag() == "!!str" && old.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
			value.Style = old.Style
		}
		return s.splice(s.content(old), s.end(old), s.inline(&value))
	}
	if text := s.detachAliases(old); text != nil {
		return text
	}
	if e.key != nil && (isBlock(old) || isNull(old)) {
		return s.splice(s.end(e.key), max(s.end(old), s.end(e.key)+1), ": "+s.inline(want))
	}
	return s.splice(s.start(old), s.end(old), s.inline(want))
}

// detachAliases writes out one alias of an anchor inside a node that is about
// to go. It returns nil when there is none left.
func (s *source) detachAliases(doomed *yaml.Node) []byte {
	alias := search(s.root, func(n *yaml.Node) bool {
		return n.Alias != nil && search(doomed, func(inner *yaml.Node) bool { return inner == n.Alias }) != nil
	})
	if alias == nil {
		return nil
	}
	value, err := new(expander).expand(alias)
	if err != nil {
		return s.text
	}
	return s.splice(s.start(alias), s.end(alias), s.inline(value))
}

func search(n *yaml.Node, match func(*yaml.Node) bool) *yaml.Node {
	if match(n) {
		return n
	}
	for _, child := range n.Content {
		if found := search(child, match); found != nil {
			return found
		}
	}
	return nil
}

// insert adds a last entry to a collection.
func (s *source) insert(parent *yaml.Node, key string, value *yaml.Node) []byte {
	added := &yaml.Node{Kind: parent.Kind, Content: []*yaml.Node{value}}
	if parent.Kind == yaml.MappingNode {
		added.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, value}
	}
	if isBlock(parent) {
		first := s.content(parent)
		if parent.Kind == yaml.MappingNode {
			first = s.start(parent.Content[0])
		}
		at := s.lineEnd(s.end(parent))
		return s.splice(at, at, strings.ReplaceAll("\n"+s.block(added), "\n", "\n"+s.indent(first)))
	}
	text := s.inline(added)
	text = text[1 : len(text)-1] // without its brackets
	if len(parent.Content) == 0 {
		at := s.content(parent) + 1
		return s.splice(at, at, text)
	}
	gap := " "
	if last := s.start(parent.Content[len(parent.Content)-len(added.Content)]); s.beginsLine(last) {
		gap = "\n" + s.indent(last)
	}
	at := s.end(parent.Content[len(parent.Content)-1])
	return s.splice(at, at, ","+gap+text)
}

func (s *source) remove(e entry) []byte {
	if text := s.detachAliases(e.value); text != nil {
		return text
	}
	siblings := e.parent.Content
	from, to := s.start(siblings[e.from]), s.end(e.value)
	if isFlow(e.parent) {
		if e.to < len(siblings) {
			to = s.start(siblings[e.to])
		} else if e.from > 0 {
			from = s.end(siblings[e.from-1])
		}
		return s.splice(from, to, "")
	}
	if e.key == nil {
		from = bytes.LastIndexByte(s.text[:from], '-')
	}
	rest := s.text[to:s.lineEnd(to)]
	switch comment := bytes.TrimSpace(rest); {
	case len(comment) > 0:
		return s.splice(from, to+len(rest), string(comment))
	case s.beginsLine(from):
		return s.splice(s.lineStart(from), min(to+len(rest)+len(s.newline), len(s.text)), "")
	}
	// It shares the line of a list's dash, so what follows moves up.
	return s.splice(from, len(s.text)-len(bytes.TrimLeft(s.text[to:], " \t\r\n")), "")
}
