package schema

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Example returns a JSON value that follows a schema. It takes the schema's own
// examples where it has them, and fails on one that it cannot guess, such as a pattern.
func Example(text string) (string, error) {
	compiled, err := Compile(text)
	if err != nil {
		return "", err
	}
	maker := exampleMaker{root: gjson.Parse(text), room: exampleBytes}
	if value := maker.of(maker.root, 0); compiled.Allows(value) {
		return value, nil
	}
	return "", errors.New("no answer could be made up for it; add one under `examples`")
}

// exampleBytes bounds an example, far above a model's usual answer.
const exampleBytes = 64 << 10

type exampleMaker struct {
	root gjson.Result
	room int // bytes left, which bounds the work on a schema that refers to itself
}

var formatExamples = map[string]string{
	"date-time": "2026-01-01T00:00:00Z", "date": "2026-01-01", "time": "00:00:00Z", "duration": "P1D",
	"email": "a@example.com", "hostname": "example.com", "uri": "https://example.com/",
	"ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "uuid": "00000000-0000-4000-8000-000000000000",
}

func (m *exampleMaker) of(s gjson.Result, depth int) (value string) {
	defer func() { m.room -= len(value) }()
	if m.room <= 0 || depth > MaxDepth {
		return "null"
	}
	for _, given := range []string{"examples.0", "const", "enum.0"} {
		if v := s.Get(given); v.Exists() {
			return v.Raw
		}
	}
	if ref := s.Get("$ref"); ref.Exists() {
		target := m.root
		for _, name := range strings.Split(ref.Str, "/")[1:] {
			target = target.Get(gjson.Escape(name))
		}
		return m.of(target, depth+1)
	}
	for _, choice := range []string{"anyOf.0", "oneOf.0", "allOf.0"} {
		if v := s.Get(choice); v.Exists() && !s.Get("type").Exists() {
			return m.of(v, depth+1)
		}
	}
	return m.ofType(s, depth)
}

func (m *exampleMaker) ofType(s gjson.Result, depth int) string {
	var parts []string
	switch cmp.Or(s.Get("type").Str, s.Get("type.0").Str, "object") {
	case "object":
		for _, name := range s.Get("required").Array() {
			parts = append(parts, name.Raw+":"+m.of(s.Get("properties").Get(gjson.Escape(name.Str)), depth+1))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case "array":
		for i := int64(0); i < s.Get("minItems").Int() && m.room > 0; i++ {
			parts = append(parts, m.of(s.Get("items"), depth+1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case "string":
		return `"` + cmp.Or(formatExamples[s.Get("format").Str], strings.Repeat("a", min(int(s.Get("minLength").Int()), m.room))) + `"`
	case "number", "integer":
		if above := s.Get("exclusiveMinimum"); above.Exists() {
			return cmp.Or(s.Get("maximum").Raw, strconv.FormatInt(above.Int()+1, 10))
		}
		return cmp.Or(s.Get("minimum").Raw, s.Get("maximum").Raw, "0")
	case "boolean":
		return "true"
	}
	return "null"
}
