package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Dialect is the part of JSON Schema that a provider takes.
//
// A keyword that only narrows a value, such as minLength, is left out of what is
// sent and still checked on the answer. One that gives the answer its shape cannot
// be left out, since the model would then aim at a different shape.
type Dialect struct {
	keeps       []string // beside the common keywords
	allRequired bool
	recursion   bool
}

// The dialects. Both need an object at the root and no unlisted properties.
var (
	OpenAI = Dialect{
		keeps:       strings.Fields("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems"),
		allRequired: true, recursion: true,
	}
	Anthropic = Dialect{keeps: strings.Fields("allOf default")}
)

var (
	common = strings.Fields("type title description enum const pattern format required properties items anyOf $ref $defs definitions")
	shapes = strings.Fields(`allOf oneOf not if then else dependentSchemas dependentRequired dependencies patternProperties
		prefixItems $dynamicRef`)
	formats = strings.Fields("date-time time date duration email hostname ipv4 ipv6 uuid")
)

// Adapt rewrites a schema that has passed [Compile], keeping its order, or says what the dialect cannot express.
func (d Dialect) Adapt(text string) (string, error) {
	root := gjson.Parse(text)
	if root.Get("type").Str != "object" {
		return "", fmt.Errorf("the root needs `type: object`")
	}
	a := adaptation{Dialect: d, refers: map[string][]string{}}
	adapted := a.schema(root, "#", "#")
	if a.err == nil && !d.recursion && a.loops("#", map[string]bool{}) {
		return "", fmt.Errorf("the schema refers to itself")
	}
	return adapted, a.err
}

// adaptation keeps the first fault found.
type adaptation struct {
	Dialect
	refers map[string][]string // from the root or a definition, to the targets of its references
	err    error
}

func (a *adaptation) refuse(at, what string) {
	if a.err == nil {
		a.err = fmt.Errorf("%s %s", at, what)
	}
}

// schema rewrites the schema at a path, which lies within the root or definition named by owner.
func (a *adaptation) schema(s gjson.Result, at, owner string) string {
	if !s.IsObject() {
		a.refuse(at, "is not a schema object")
		return ""
	}
	var parts []string
	for key, value := range s.ForEach {
		switch name := key.Str; {
		case name == "format" && !slices.Contains(formats, value.Str):
		case slices.Contains(common, name) || slices.Contains(a.keeps, name):
			parts = append(parts, key.Raw+":"+a.keyword(name, value, at+"/"+name, owner))
		case slices.Contains(shapes, name):
			a.refuse(at, "uses "+name)
		case name == "additionalProperties" && value.Type != gjson.False:
			a.refuse(at, "allows additionalProperties")
		}
	}
	if s.Get("properties").Exists() || strings.Contains(s.Get("type").Raw, `"object"`) {
		a.object(s, at)
		parts = append(parts, `"additionalProperties":false`)
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func (a *adaptation) object(s gjson.Result, at string) {
	if !s.Get("properties").Exists() {
		a.refuse(at, "is an object without properties")
	}
	required := map[string]bool{}
	for _, name := range s.Get("required").Array() {
		required[name.Str] = true
	}
	for key := range s.Get("properties").ForEach {
		if a.allRequired && !required[key.Str] {
			a.refuse(at, fmt.Sprintf("does not list %q as required", key.Str))
		}
	}
}

// keyword rewrites the schemas within a keyword's value.
func (a *adaptation) keyword(name string, value gjson.Result, at, owner string) string {
	var parts []string
	switch name {
	case "$ref":
		a.refers[owner] = append(a.refers[owner], value.Str)
	case "items":
		return a.schema(value, at, owner)
	case "anyOf", "allOf":
		for i, item := range value.Array() {
			parts = append(parts, a.schema(item, fmt.Sprintf("%s/%d", at, i), owner))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case "properties", "$defs", "definitions":
		for key, item := range value.ForEach {
			if name != "properties" {
				owner = at + "/" + key.Str
			}
			parts = append(parts, key.Raw+":"+a.schema(item, at+"/"+key.Str, owner))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return value.Raw
}

// loops reports whether references lead in a circle. onPath is true for what
// is being followed, and false for what has been cleared.
func (a *adaptation) loops(from string, onPath map[string]bool) bool {
	if following, seen := onPath[from]; seen {
		return following
	}
	onPath[from] = true
	found := slices.ContainsFunc(a.refers[from], func(to string) bool { return a.loops(to, onPath) })
	onPath[from] = false
	return found
}
