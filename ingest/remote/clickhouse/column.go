package clickhouse

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hindcast/hindcast/ingest/remote"
)

// column is a column, and the SQL for its values.
type column struct {
	remote.Column
	// base is its type without Nullable and LowCardinality.
	base     string
	nullable bool
	// perSecond is set on a number that holds Unix times, and separator on text that holds times in UTC: it stands before the hour.
	perSecond float64
	separator string
}

var (
	wrapper    = regexp.MustCompile(`^(?:Nullable|LowCardinality)\((.*)\)$`)
	numberType = regexp.MustCompile(`^(U?Int\d|B?Float|Decimal)`)
	nestedType = regexp.MustCompile(`^(Array|Map|Tuple|Nested|JSON|Object)\b`)
)

func newColumn(name, sqlType string) column {
	c := column{Column: remote.Column{Name: name}, base: sqlType}
	for wrapper.MatchString(c.base) {
		c.nullable = c.nullable || strings.HasPrefix(c.base, "Nullable")
		c.base = wrapper.ReplaceAllString(c.base, "$1")
	}
	switch {
	case strings.HasPrefix(c.base, "DateTime"):
		c.Kind, c.Zoned = remote.Time, strings.Contains(c.base, "'")
	case numberType.MatchString(c.base):
		c.Kind = remote.Number
	case nestedType.MatchString(c.base):
		c.Kind = remote.Nested
	}
	return c
}

func (c column) sql() string { return ident(c.Name) }

// text is the column as a string, which is empty for NULL.
func (c column) text() string {
	sql := c.sql()
	switch {
	case c.Kind == remote.Time:
		sql = "toString(" + sql + ", 'UTC')"
	case strings.HasPrefix(c.base, "FixedString"):
		sql = "toStringCutToZero(" + sql + ")"
	case c.base != "String":
		sql = "toString(" + sql + ")"
	}
	if c.nullable {
		return "ifNull(" + sql + ", '')"
	}
	return sql
}

// number is the column as a Float64, which is 0 where it has none.
func (c column) number() string {
	sql := "toFloat64OrZero(" + c.text() + ")"
	if c.Kind == remote.Number || c.Kind == remote.Time {
		if sql = "toFloat64(" + c.sql() + ")"; c.nullable {
			sql = "ifNull(" + sql + ", 0)"
		}
	}
	if strings.HasPrefix(c.base, "Float") || c.Kind == remote.Text {
		return fmt.Sprintf("if(isFinite(%s), %[1]s, 0)", sql)
	}
	return sql
}

// cell returns what the server sends of a picked column.
func (t *Table) cell(p remote.Pick) string {
	c := t.column(p.Column)
	whole := c.text()
	switch {
	case c.Kind == remote.Number:
		return c.sql()
	case c.Zoned:
		return fmt.Sprintf("if(%s = '', '', concat(%[1]s, 'Z'))", whole)
	case p.Like != "":
		return c.attributes(attributePattern(p))
	case strings.HasPrefix(c.base, "Array(DateTime"):
		return c.jsonList(`concat('"', toString(a, 'UTC'), '"')`)
	case c.Kind == remote.Nested && t.hasJSON:
		whole = "toJSONString(" + c.sql() + ")"
	case strings.HasPrefix(c.base, "Array("):
		return c.jsonList(`concat('"', replaceRegexpAll(ifNull(toString(a), ''), '["\\[:cntrl:]]', '?'), '"')`)
	}
	switch {
	case p.Cuts() && t.hasJSON:
		return fmt.Sprintf("if(%s = '', '', %s)", whole, cut(whole, nil, p.Keys, p.Present))
	case p.Longest > 0:
		return fmt.Sprintf("if(length(%s) > %d, '', %[1]s)", whole, p.Longest)
	}
	return whole
}

// jsonList returns a list as JSON, given that of its item a.
func (c column) jsonList(item string) string {
	return fmt.Sprintf("concat('[', arrayStringConcat(arrayMap(a -> %s, %s), ','), ']')", item, c.sql())
}

// attributePattern matches the keys of a flat object that a pick wants.
func attributePattern(p remote.Pick) string {
	pattern := p.Like
	for _, path := range p.Keys {
		pattern += "|" + regexp.QuoteMeta(strings.Join(path, "."))
	}
	return pattern
}

// attributes returns as JSON a flat object, or a list of them, with only the keys that a pattern matches.
func (c column) attributes(pattern string) string {
	keep := func(object, sqlType string) string {
		if strings.HasPrefix(sqlType, "JSON") { // which makes nested objects of keys with dots
			object = fmt.Sprintf("mapFromArrays(JSONAllPaths(%s), JSONAllValues(%[1]s))", object)
		}
		return fmt.Sprintf("mapFilter((k, v) -> match(k, %s), %s)", quote("^(?:"+pattern+")$"), object)
	}
	switch item, isList := strings.CutPrefix(c.base, "Array("); {
	case isList && nestedType.MatchString(item):
		return fmt.Sprintf("toJSONString(arrayMap(a -> %s, %s))", keep("a", item), c.sql())
	case isList:
		return c.jsonList(attributesInText("a", pattern))
	case c.Kind == remote.Nested:
		return "toJSONString(" + keep(c.sql(), c.base) + ")"
	}
	return attributesInText(c.text(), pattern)
}

// attributesInText works on JSON in a string. A key inside a value has its quotes escaped, and so is not matched.
func attributesInText(text, pattern string) string {
	const value = `(?:"(?:[^"\\]|\\.)*"|\[[^\]]*\]|[\w.+-]+)`
	// The dots of the pattern must not run on past the key's end.
	pair := `("(?:` + strings.ReplaceAll(pattern, ".*", `[^"]*`) + `)"\s*:\s*` + value + ")"
	return fmt.Sprintf("concat('{', arrayStringConcat(extractAll(%s, %s), ','), '}')", text, quote(pair))
}

// hasAttribute is whether a flat object has a key that a pattern matches.
func (c column) hasAttribute(pattern string) string {
	keys := "mapKeys(" + c.sql() + ")"
	switch {
	case c.Kind != remote.Nested:
		return fmt.Sprintf("match(%s, %s)", c.text(), quote(`"(?:`+pattern+`)"\s*:`))
	case strings.HasPrefix(c.base, "JSON"):
		keys = "JSONAllPaths(" + c.sql() + ")"
	}
	return fmt.Sprintf("arrayExists(k -> match(k, %s), %s)", quote("^(?:"+pattern+")$"), keys)
}

// cut returns the JSON that lies at a place in a document, with only some paths below it. It is empty if nothing lies there.
func cut(document string, place []string, paths [][]string, present []string) string {
	at := func(keys ...string) string {
		steps := []string{document}
		for _, key := range slices.Concat(place, keys) {
			if index, err := strconv.Atoi(key); err == nil {
				steps = append(steps, strconv.Itoa(index+1))
			} else {
				steps = append(steps, quote(key))
			}
		}
		return strings.Join(steps, ", ")
	}
	var keys []string
	below := map[string][][]string{}
	for _, path := range paths {
		if len(path) == 0 {
			return "JSONExtractRaw(" + at() + ")"
		}
		if below[path[0]] == nil {
			keys = append(keys, path[0])
		}
		below[path[0]] = append(below[path[0]], path[1:])
	}
	var members, items []string
	member := func(key, value string) {
		members = append(members, fmt.Sprintf("if(JSONHas(%s), concat(%s, %s), '')", at(key), quote(strconv.Quote(key)+":"), value))
	}
	for _, key := range keys {
		value := cut(document, append(slices.Clone(place), key), below[key], nil)
		if index, err := strconv.Atoi(key); err == nil && index >= 0 {
			for len(items) <= index {
				items = append(items, "'null'")
			}
			items[index] = fmt.Sprintf("if(JSONHas(%s), %s, 'null')", at(key), value)
		} else {
			member(key, value)
		}
	}
	for _, key := range present {
		member(key, "'null'")
	}
	if items != nil {
		return fmt.Sprintf("concat('[', arrayStringConcat([%s], ','), ']')", strings.Join(items, ", "))
	}
	return fmt.Sprintf("if(JSONType(%s) = 'Object', concat('{', arrayStringConcat(arrayFilter(m -> m != '', [%s]), ','), '}'), 'null')",
		at(), strings.Join(members, ", "))
}
