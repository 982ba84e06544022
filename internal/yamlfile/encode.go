package yamlfile

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Encode writes v so that Decode reads it back. Zero and nil fields are left out.
func Encode(v any) ([]byte, error) {
	n, err := Node(v)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	if err := enc.Encode(n); err != nil {
		return nil, err
	}
	err = enc.Close()
	return out.Bytes(), err
}

// Node returns the tree that Encode would write for v.
func Node(v any) (*yaml.Node, error) { return encoder{}.encode(reflect.ValueOf(v)) }

// encoder remembers each scalar's node, since the library runs its whole emitter and parser to make one.
type encoder map[any]yaml.Node

func (e encoder) encode(v reflect.Value) (*yaml.Node, error) {
	v = reflect.Indirect(v)
	value := v.Interface()
	switch x := value.(type) {
	case time.Duration:
		value = FormatDuration(x)
	case JSON:
		return x.node()
	case float64:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatFloat(x, 'f', -1, 64)}, nil
	case encoding.TextMarshaler:
	default:
		if v.Kind() == reflect.Struct || v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
			return e.collection(v)
		}
	}
	n, known := e[value]
	if !known {
		if err := n.Encode(value); err != nil {
			return nil, err
		}
		e[value] = n
	}
	return &n, nil
}

func (e encoder) collection(v reflect.Value) (*yaml.Node, error) {
	n := &yaml.Node{Kind: yaml.MappingNode}
	var items []reflect.Value // for a mapping, keys and values in turn
	switch {
	case v.Kind() == reflect.Struct:
		for f, value := range v.Fields() {
			if keyOf(f) != "" && !value.IsZero() {
				items = append(items, reflect.ValueOf(keyOf(f)), value)
			}
		}
	case v.Kind() == reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for _, key := range keys {
			items = append(items, key, v.MapIndex(key))
		}
	case isEntryList(v.Type()):
		for _, item := range v.Seq2() {
			key, value := entryParts(item)
			items = append(items, key, value)
		}
	default:
		n.Kind = yaml.SequenceNode
		for _, item := range v.Seq2() {
			items = append(items, item)
		}
	}
	flat := true
	for _, item := range items {
		child, err := e.encode(item)
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
		flat = flat && child.Kind == yaml.ScalarNode
	}
	const shortMapping = 6 // three entries fit a line
	if flat && (n.Kind == yaml.SequenceNode || len(items) <= shortMapping) {
		n.Style = yaml.FlowStyle
	}
	return n, nil
}

// FormatDuration writes d as a person would: 90s rather than 1m30s, 2m rather than 2m0s.
func FormatDuration(d time.Duration) string {
	switch {
	case d < time.Minute:
		return strings.Replace(d.String(), "µ", "u", 1)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "s"
}
