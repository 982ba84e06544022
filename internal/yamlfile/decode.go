package yamlfile

import (
	"cmp"
	"encoding"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Decode fills the struct that into points at from a file of one document.
// Keys match in any letter case. An unknown or repeated key is an error.
func Decode(name string, data []byte, into any) (Lines, error) {
	roots, err := Documents(name, data)
	switch {
	case err != nil:
		return nil, err
	case len(roots) == 0:
		return nil, &Error{File: name, Message: "the file is empty"}
	case len(roots) > 1:
		return nil, &Error{File: name, Line: roots[1].Line, Message: "a second YAML document starts here; keep one"}
	}
	d := decoder{file: name, lines: Lines{}}
	return d.lines, d.value(roots[0], reflect.ValueOf(into).Elem(), "")
}

type decoder struct {
	file  string
	lines Lines
	nodes int
}

func (d *decoder) fail(n *yaml.Node, path, format string, args ...any) error {
	if path != "" {
		path += ": "
	}
	return &Error{File: d.file, Line: n.Line, Message: path + fmt.Sprintf(format, args...)}
}

// visit follows an alias and counts the node, which bounds aliases that multiply or loop.
func (d *decoder) visit(n *yaml.Node) (*yaml.Node, error) {
	if d.nodes++; d.nodes > maxNodes {
		return nil, d.fail(n, "", "more than %d values once aliases are expanded; remove the aliases that repeat", maxNodes)
	}
	if n.Kind == yaml.AliasNode {
		return n.Alias, nil
	}
	return n, nil
}

func (d *decoder) value(n *yaml.Node, v reflect.Value, path string) error {
	n, err := d.visit(n)
	if err != nil || n.ShortTag() == "!!null" {
		return err
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	_, text := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := v.Kind(); {
	case text:
		return d.scalar(n, v, path)
	case v.Type() == reflect.TypeFor[JSON]():
		var text strings.Builder
		err := d.json(n, &text, path)
		v.SetString(text.String())
		return err
	case kind == reflect.Interface:
		if err := n.Decode(v.Addr().Interface()); err != nil {
			return d.fail(n, path, "%v", err)
		}
		return nil
	case kind == reflect.Struct, kind == reflect.Map, isEntryList(v.Type()):
		return d.mapping(n, v, path)
	case kind == reflect.Slice:
		return d.list(n, v, path)
	}
	return d.scalar(n, v, path)
}

// list also takes a lone item in place of a list of one.
func (d *decoder) list(n *yaml.Node, v reflect.Value, path string) error {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		at := join(path, strconv.Itoa(i))
		d.lines[at] = item.Line
		if item.ShortTag() == "!!null" {
			return d.fail(item, path, "the list has an empty item; remove it")
		}
		if err := d.value(item, v.Index(i), at); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) mapping(n *yaml.Node, v reflect.Value, path string) error {
	pairs, err := d.pairs(n, path, v.Kind() == reflect.Struct)
	if err != nil {
		return err
	}
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for _, p := range pairs {
		at := join(path, p.name)
		d.lines[at] = p.key.Line
		switch v.Kind() {
		case reflect.Struct:
			err = d.field(p, v, path)
		case reflect.Map:
			key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			err = cmp.Or(d.scalar(p.key, key, at), d.value(p.value, item, at))
			v.SetMapIndex(key, item)
		default:
			item := reflect.New(v.Type().Elem()).Elem()
			key, value := entryParts(item)
			key.SetString(p.name)
			err = d.value(p.value, value, at)
			v.Set(reflect.Append(v, item))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) field(p pair, v reflect.Value, path string) error {
	var known []string
	for f, value := range v.Fields() {
		switch name := keyOf(f); name {
		case "":
		case p.name:
			return d.value(p.value, value, join(path, name))
		default:
			known = append(known, name)
		}
	}
	return d.fail(p.key, path, "unknown key %q; the nearest known key is %q", p.key.Value, Nearest(p.name, known))
}

type pair struct {
	name       string
	key, value *yaml.Node
}

// pairs lists a mapping's entries, followed by the merged (<<) ones that it does not override.
func (d *decoder) pairs(n *yaml.Node, path string, foldCase bool) ([]pair, error) {
	var pairs []pair
	seenIn := map[string]int{} // the place in the queue, from 1, that gave each key
	queue := []*yaml.Node{n}
	for i := 0; i < len(queue); i++ {
		m, err := d.visit(queue[i])
		if err != nil {
			return nil, err
		}
		if m.Kind != yaml.MappingNode {
			return nil, d.fail(m, path, "expected `key: value` entries, found %s", describe(m))
		}
		d.nodes += len(m.Content)
		for j := 0; j < len(m.Content); j += 2 {
			p := pair{m.Content[j].Value, m.Content[j], m.Content[j+1]}
			if j > 0 && splitNumber(m.Content[j-1], p) {
				return nil, d.fail(p.key, path, `a comma splits "%s,%s"; write plain digits with a decimal point, such as 1500 or 0.5`, m.Content[j-1].Value, p.name)
			}
			if foldCase {
				p.name = strings.ToLower(p.name)
			}
			switch merge := p.key.ShortTag() == "!!merge"; {
			case merge && p.value.Kind == yaml.SequenceNode:
				d.nodes += len(p.value.Content)
				queue = append(queue, p.value.Content...)
			case merge:
				queue = append(queue, p.value)
			case seenIn[p.name] == i+1:
				return nil, d.fail(p.key, path, "key %q is given twice; keep one", p.key.Value)
			case seenIn[p.name] == 0:
				seenIn[p.name] = i + 1
				pairs = append(pairs, p)
			}
		}
	}
	return pairs, nil
}

// splitNumber reports whether an entry is really the rest of the number before it, as in {price: 0,15}.
func splitNumber(before *yaml.Node, p pair) bool {
	return before.ShortTag() == "!!int" && p.value.ShortTag() == "!!null" && p.key.Line == before.Line && strings.IndexAny(p.name, "0123456789") == 0
}

func (d *decoder) scalar(n *yaml.Node, v reflect.Value, path string) error {
	if n.Kind != yaml.ScalarNode {
		return d.fail(n, path, "expected a single value, found %s", describe(n))
	}
	if err := setScalar(n, v); err != nil {
		return d.fail(n, path, "%v", err)
	}
	return nil
}

func setScalar(n *yaml.Node, v reflect.Value) (err error) {
	text := strings.TrimSpace(n.Value)
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *time.Duration:
		*target, err = ParseDuration(text)
		return err
	case *bool:
		*target, err = ParseBool(text)
		return err
	}
	if v.Kind() == reflect.String {
		v.SetString(n.Value)
		return nil
	}
	x, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.IsNaN(x) || math.IsInf(x, 0):
		return fmt.Errorf("%q is not a number; write plain digits with a decimal point, such as 1500 or 0.5", text)
	case v.CanFloat():
		v.SetFloat(x)
	case x != math.Trunc(x) || math.Abs(x) > math.MaxInt32:
		return fmt.Errorf("%q is not a whole number up to %d", text, math.MaxInt32)
	default:
		v.SetInt(int64(x))
	}
	return nil
}

// ParseBool reads true, yes or on and their opposites, in any letter case.
func ParseBool(text string) (value bool, err error) {
	if (&yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToLower(text)}).Decode(&value) != nil {
		return false, fmt.Errorf("%q is not true or false", text)
	}
	return value, nil
}

// ParseDuration reads a duration such as 4.5s or "300 ms".
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration; write a number and a unit, such as 300ms, 4.5s, 2m or 1h", text)
	}
	return d, nil
}

func describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.SequenceNode:
		return "a list"
	case yaml.MappingNode:
		return "`key: value` entries"
	}
	// The value is not shown: a file given by mistake may hold a prompt or a key.
	return "plain text"
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
