package yamlfile

import (
	"reflect"
	"strconv"
	"strings"
)

// keyOf returns a field's key, or "" for a field that files do not hold.
func keyOf(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
	if name == "-" {
		return ""
	}
	return name
}

// isEntryList reports whether t is a slice that files hold as a mapping.
func isEntryList(t reflect.Type) bool {
	if t.Kind() != reflect.Slice || t.Elem().Kind() != reflect.Struct {
		return false
	}
	key, _ := entryParts(reflect.Zero(t.Elem()))
	return key.IsValid()
}

// entryParts splits one item of an entry list into its key and its value.
func entryParts(item reflect.Value) (key, value reflect.Value) {
	value = item
	for f, v := range item.Fields() {
		switch f.Tag.Get("entry") {
		case "key":
			key = v
		case "value":
			value = v
		}
	}
	return key, value
}

// Walk calls visit for each single value in v's structs and lists, zero ones too,
// with its dotted path and its own key ("" for an item of a list).
func Walk(v any, visit func(path, key string, v reflect.Value)) {
	walk("", "", reflect.ValueOf(v), visit)
}

func walk(path, key string, v reflect.Value, visit func(path, key string, v reflect.Value)) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Invalid, reflect.Interface, reflect.Map:
	case reflect.Struct:
		for f, value := range v.Fields() {
			if key := keyOf(f); key != "" {
				walk(join(path, key), key, value, visit)
			}
		}
	case reflect.Slice:
		entries := isEntryList(v.Type())
		for i := range v.Len() {
			name, value := strconv.Itoa(i), v.Index(i)
			if entries {
				var entryKey reflect.Value
				entryKey, value = entryParts(value)
				name = entryKey.String()
			}
			walk(join(path, name), "", value, visit)
		}
	default:
		visit(path, key, v)
	}
}
