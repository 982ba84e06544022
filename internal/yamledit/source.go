package yamledit

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// source finds nodes in the text that they were parsed from. The parser gives
// only where each begins.
type source struct {
	text    []byte
	lines   []int // the offset of each line
	newline string
	isJSON  bool
	root    *yaml.Node
}

func newSource(text []byte, isJSON bool, root *yaml.Node) *source {
	s := &source{text: text, lines: []int{0}, newline: "\n", isJSON: isJSON, root: root}
	for line := range bytes.Lines(text) {
		s.lines = append(s.lines, s.lines[len(s.lines)-1]+len(line))
	}
	if bytes.Contains(text, []byte("\r\n")) {
		s.newline = "\r\n"
	}
	return s
}

// start returns where n begins, with its anchor and tag.
func (s *source) start(n *yaml.Node) int {
	at := s.lines[min(n.Line, len(s.lines))-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRune(s.text[at:])
		at += size
	}
	return at
}

var (
	properties = regexp.MustCompile(`^(?:[&!][^\s,\[\]{}]*(?:\s|#.*)*)*`)
	filler     = regexp.MustCompile(`^(?:[\s,]|#.*)*`)
	quoted     = regexp.MustCompile(`^(?s:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
)

func (s *source) skip(pattern *regexp.Regexp, at int) int { return at + len(pattern.Find(s.text[at:])) }

// content returns where n begins after its anchor and tag.
func (s *source) content(n *yaml.Node) int { return s.skip(properties, s.start(n)) }

func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

func isBlock(n *yaml.Node) bool { return len(n.Content) > 0 && !isFlow(n) }

// end returns the offset after n's last character.
func (s *source) end(n *yaml.Node) int {
	switch {
	case n.Kind == yaml.AliasNode:
		return s.start(n) + len("*"+n.Value)
	case isBlock(n):
		return s.end(n.Content[len(n.Content)-1])
	case n.Kind != yaml.ScalarNode:
		at := s.content(n) + 1
		if len(n.Content) > 0 {
			at = s.end(n.Content[len(n.Content)-1])
		}
		return min(s.skip(filler, at)+1, len(s.text))
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		return s.skip(quoted, s.content(n))
	case n.Value == "":
		return s.start(n)
	}
	at := s.content(n)
	if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		at = s.lineEnd(at)
	}
	// Unquoted text has no escapes, so its words stand in the file as they are.
	for word := range strings.FieldsSeq(n.Value) {
		at += bytes.Index(s.text[at:], []byte(word)) + len(word)
	}
	return at
}

func (s *source) lineStart(at int) int { return bytes.LastIndexByte(s.text[:at], '\n') + 1 }

func (s *source) lineEnd(at int) int {
	if i := bytes.IndexAny(s.text[at:], "\r\n"); i >= 0 {
		return at + i
	}
	return len(s.text)
}

// indent returns the white space that reaches the column of an offset.
func (s *source) indent(at int) string {
	return strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, string(s.text[s.lineStart(at):at]))
}

// beginsLine reports whether only white space precedes an offset on its line.
func (s *source) beginsLine(at int) bool {
	return len(bytes.TrimSpace(s.text[s.lineStart(at):at])) == 0
}

// step returns the file's own unit of indentation.
func (s *source) step() string {
	for line := range bytes.Lines(s.text) {
		body := bytes.TrimLeft(line, " \t")
		if len(body) < len(line) && len(bytes.TrimSpace(body)) > 0 && body[0] != '#' {
			return string(line[:len(line)-len(body)])
		}
	}
	return "  "
}

// splice returns the text with one part replaced.
func (s *source) splice(from, to int, with string) []byte {
	return slices.Concat(s.text[:from], []byte(strings.ReplaceAll(with, "\n", s.newline)), s.text[to:])
}
