package yamlfile

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

// JSON is a free-form value held as JSON text. Unlike a map it keeps the order
// of its keys, which a model follows when the value is the schema of its answer.
type JSON string

// json appends the value at n to out.
func (d *decoder) json(n *yaml.Node, out *strings.Builder, path string) error {
	n, err := d.visit(n)
	if err != nil {
		return err
	}
	switch n.Kind {
	case yaml.MappingNode:
		return d.jsonObject(n, out, path)
	case yaml.SequenceNode:
		out.WriteByte('[')
		for i, item := range n.Content {
			if i > 0 {
				out.WriteByte(',')
			}
			if err := d.json(item, out, path); err != nil {
				return err
			}
		}
		out.WriteByte(']')
		return nil
	}
	var value any = n.Value
	if tag := n.ShortTag(); tag != "!!str" && tag != "!!timestamp" {
		err = n.Decode(&value)
	}
	text, unfit := json.Marshal(value)
	if err != nil || unfit != nil {
		return d.fail(n, path, "%q is not a JSON value; quote it", n.Value)
	}
	if out.Write(text); out.Len() > MaxBytes {
		return d.fail(n, path, "over %d bytes once aliases are expanded; remove the aliases that repeat", MaxBytes)
	}
	return nil
}

func (d *decoder) jsonObject(n *yaml.Node, out *strings.Builder, path string) error {
	pairs, err := d.pairs(n, path, false)
	if err != nil {
		return err
	}
	out.WriteByte('{')
	for i, p := range pairs {
		if i > 0 {
			out.WriteByte(',')
		}
		key, _ := json.Marshal(p.name) // a string always encodes
		out.Write(key)
		out.WriteByte(':')
		if err := d.json(p.value, out, path); err != nil {
			return err
		}
	}
	out.WriteByte('}')
	return nil
}

// node reads the text back; JSON is YAML.
func (j JSON) node() (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(j), &document); err != nil {
		return nil, err
	}
	return document.Content[0], nil
}
