// Package schema checks JSON against a JSON Schema, and rewrites a schema for
// providers that take only part of the standard.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Limits on a schema. Providers stop at about 10 levels and 120 kB.
const (
	MaxBytes = 1 << 20
	MaxDepth = 64
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
}

// Compile reads a schema. References must stay inside it: no file or URL is opened.
func Compile(text string) (*Schema, error) { return compile(text, nil) }

func compile(text string, patterns jsonschema.RegexpEngine) (*Schema, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the schema is over %d MiB", MaxBytes>>20)
	}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	if _, ok := document.(map[string]any); !ok {
		return nil, errors.New("write the schema in place, as an object such as {type: object}")
	}
	if depth(document) > MaxDepth {
		return nil, fmt.Errorf("the schema nests over %d levels", MaxDepth)
	}
	const name = "schema:///"
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	c.UseRegexpEngine(patterns)
	c.AssertFormat()
	if err := c.AddResource(name, document); err != nil {
		return nil, err
	}
	compiled, err := c.Compile(name)
	return &Schema{compiled}, err
}

func depth(v any) (deepest int) {
	switch v := v.(type) {
	case map[string]any:
		for _, item := range v {
			deepest = max(deepest, depth(item))
		}
	case []any:
		for _, item := range v {
			deepest = max(deepest, depth(item))
		}
	default:
		return 0
	}
	return deepest + 1
}

// Allows reports whether text is one JSON value that follows the schema. The nil Schema allows any.
func (s *Schema) Allows(text string) bool {
	if s == nil {
		return json.Valid([]byte(text))
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	return err == nil && s.compiled.Validate(value) == nil
}

// Cache holds the schemas that requests bring, which repeat. The zero value is ready and safe for concurrent use.
type Cache struct {
	mu      sync.Mutex
	schemas map[string]*Schema
	bytes   int
}

// cacheBytes bounds the text of the cached schemas. A full cache starts afresh.
const cacheBytes = 8 << 20

// Compile is like the function [Compile], but lets through a pattern that Go cannot
// run, such as a lookahead. Generated schemas have them, and providers take them.
func (c *Cache) Compile(text string) (*Schema, error) {
	c.mu.Lock()
	s := c.schemas[text]
	c.mu.Unlock()
	if s != nil {
		return s, nil
	}
	s, err := compile(text, lenientPattern)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.schemas == nil || c.bytes > cacheBytes {
		c.schemas, c.bytes = map[string]*Schema{}, 0
	}
	c.schemas[strings.Clone(text)] = s // text may be a slice of a whole prompt
	c.bytes += len(text)
	return s, nil
}

var anything = regexp.MustCompile("")

func lenientPattern(pattern string) (jsonschema.Regexp, error) {
	if re, err := regexp.Compile(pattern); err == nil {
		return re, nil
	}
	return anything, nil
}
