package yamlfile

import (
	"cmp"
	"reflect"
	"time"
)

// Schema is a JSON Schema, or a part of one.
type Schema = map[string]any

// SchemaOf describes the files that [Decode] reads into a struct type, in their usual letter case.
// Each struct is defined once under its name. Types with values of their own are looked up in named.
// refine may add to the schema of each struct, with an empty key, and to that of each of its fields.
func SchemaOf(t reflect.Type, named map[reflect.Type][]string, refine func(owner reflect.Type, key string, s Schema)) Schema {
	g := schemaWriter{named: named, refine: refine, definitions: Schema{}}
	root := g.object(t)
	root["$schema"], root["definitions"] = "http://json-schema.org/draft-07/schema#", g.definitions
	return root
}

type schemaWriter struct {
	named       map[reflect.Type][]string
	refine      func(reflect.Type, string, Schema)
	definitions Schema
}

const durationPattern = `^(0|([0-9]*\.?[0-9]+ ?(ns|us|µs|ms|s|m|h) ?)+)$`

func (g schemaWriter) of(t reflect.Type) Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case g.named[t] != nil:
		return g.define(t, Schema{"enum": g.named[t]})
	case t == reflect.TypeFor[time.Duration]():
		return g.define(t, Schema{"type": []string{"string", "integer"}, "pattern": durationPattern, "minimum": 0, "maximum": 0, "examples": []string{"300ms", "4.5s"}})
	case t == reflect.TypeFor[JSON]():
		return Schema{}
	case kind == reflect.Struct:
		return g.define(t, g.object(t))
	case isEntryList(t):
		_, value := entryParts(reflect.Zero(t.Elem()))
		return Schema{"type": "object", "additionalProperties": g.of(value.Type())}
	case kind == reflect.Map:
		s := Schema{"type": "object", "additionalProperties": g.of(t.Elem())}
		if g.named[t.Key()] != nil {
			s["propertyNames"] = g.of(t.Key())
		}
		return s
	case kind == reflect.Slice:
		item := g.of(t.Elem())
		return Schema{"anyOf": []Schema{{"type": "array", "items": item}, item}}
	case kind == reflect.Bool:
		return Schema{"type": "boolean"}
	case kind == reflect.String:
		return Schema{"type": []string{"string", "number"}} // such as `version: 2`
	}
	return Schema{"type": cmp.Or(map[reflect.Kind]string{reflect.Float64: "number"}[t.Kind()], "integer"), "minimum": 0}
}

func (g schemaWriter) define(t reflect.Type, s Schema) Schema {
	g.definitions[t.Name()] = s
	return Schema{"$ref": "#/definitions/" + t.Name()}
}

func (g schemaWriter) object(t reflect.Type) Schema {
	properties := Schema{}
	for f := range t.Fields() {
		if key := keyOf(f); key != "" {
			s := g.of(f.Type)
			if s["$ref"] != nil { // which hides whatever stands beside it
				s = Schema{"allOf": []Schema{s}}
			}
			g.refine(t, key, s)
			properties[key] = s
		}
	}
	s := Schema{"type": "object", "properties": properties, "additionalProperties": false}
	g.refine(t, "", s)
	return s
}
