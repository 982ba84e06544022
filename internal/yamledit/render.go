package yamledit

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

// inline writes n on one line, in the file's language.
func (s *source) inline(n *yaml.Node) string {
	if n.Kind == yaml.ScalarNode {
		return s.scalar(n)
	}
	var parts []string
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 {
			parts[i/2] += ": " + s.inline(child)
		} else {
			parts = append(parts, s.inline(child))
		}
	}
	if n.Kind == yaml.MappingNode {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func (s *source) scalar(n *yaml.Node) string {
	switch tag := n.ShortTag(); {
	case tag == "!!null":
		return "null"
	case tag != "!!str":
		return n.Value
	case s.isJSON || strings.ContainsAny(n.Value, "\r\n"):
		text, _ := json.Marshal(n.Value) // any string can be written
		return string(text)
	}
	// Inside a list, the encoder quotes whatever flow style would misread.
	item := yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: n.Value, Style: n.Style & (yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle)}
	text := s.block(&yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{&item}})
	return strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
}

// block writes n as YAML with the file's indentation. A node that cannot be
// written gives no text, which Apply then reports.
func (s *source) block(n *yaml.Node) string {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(len(s.step()))
	if encoder.Encode(n) != nil || encoder.Close() != nil {
		return ""
	}
	return strings.TrimSuffix(out.String(), "\n")
}
