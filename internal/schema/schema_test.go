package schema

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCompileOpensNothingAndHasLimits(t *testing.T) {
	other := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(other, []byte(`{"type":"string"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"another document": `{"$ref":"file://` + filepath.ToSlash(other) + `"}`,
		"a file's name":    `"answer.json"`,
		"an unknown type":  `{"type":"text"}`,
		"too deep":         strings.Repeat(`{"items":`, MaxDepth) + "{}" + strings.Repeat("}", MaxDepth),
		"too large":        `{"title":"` + strings.Repeat("a", MaxBytes) + `"}`,
	} {
		if _, err := Compile(text); err == nil {
			t.Errorf("%s compiled", name)
		}
	}
}

func TestOnlyARequestsSchemaMayHoldAPatternThatGoCannotRun(t *testing.T) {
	const text = `{"type":"string","pattern":"^(?!a)"}`
	if _, err := Compile(text); err == nil {
		t.Error("a contract's schema compiled")
	}
	if s, err := new(Cache).Compile(text); err != nil || !s.Allows(`"b"`) || s.Allows(`1`) {
		t.Errorf("a request's schema: %v", err)
	}
}

func TestAdaptDropsWhatNarrowsAndRefusesWhatShapes(t *testing.T) {
	object := func(property string) string {
		return `{"type":"object","required":["x"],"properties":{"x":` + property + `}}`
	}
	for _, c := range []struct {
		dialect    Dialect
		text, want string
	}{
		{OpenAI, object(`{"type":"string","minLength":2}`), `{"x":{"type":"string"}},"additionalProperties":false}`},
		{OpenAI, object(`{"type":"number","minimum":2}`), `"minimum":2`},
		{Anthropic, object(`{"type":"number","minimum":2}`), `{"x":{"type":"number"}}`},
		{OpenAI, object(`{"$ref":"#"}`), `{"x":{"$ref":"#"}}`},
		{Anthropic, object(`{"$ref":"#"}`), "refers to itself"},
		{OpenAI, object(`{"oneOf":[{"type":"string"}]}`), "#/properties/x uses oneOf"},
		{OpenAI, `{"type":"object","properties":{"x":{}}}`, `does not list "x" as required`},
		{OpenAI, `{"type":"array"}`, "the root needs"},
	} {
		got, err := c.dialect.Adapt(c.text)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s gave %s, want %s", c.text, got, c.want)
		}
	}
}

func TestExample(t *testing.T) {
	for text, want := range map[string]string{
		`{"required":["a.b","c"],"properties":{"a.b":{"enum":["x"]},"c":{"$ref":"#/$defs/c"}},"$defs":{"c":{"type":"string","format":"date"}}}`: `{"a.b":"x","c":"2026-01-01"}`,

		`{"type":"array","minItems":2,"items":{"type":["integer","null"],"exclusiveMinimum":4}}`: `[5,5]`,
		`{"anyOf":[{"type":"string","minLength":3}]}`:                                            `"aaa"`,
		`{"type":"string","pattern":"^x\\d$","examples":["x1"]}`:                                 `"x1"`,
		`{"type":"string","pattern":"^x\\d$"}`:                                                   "",
		`{"type":"array","minItems":1000000000,"items":{"$ref":"#"}}`:                            "",
	} {
		if got, err := Example(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gave %.80s, %v; want %s", text, got, err, want)
		}
	}
}
