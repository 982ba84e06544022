package yamledit

import (
	"strings"
	"testing"
	"time"
)

func set(path string, value any) Edit { return Edit{Path: strings.Split(path, "."), Value: value} }

func TestApply(t *testing.T) {
	type breaker struct {
		Rate    float64       `yaml:"rate"`
		OpenFor time.Duration `yaml:"open_for"`
	}
	for _, c := range []struct {
		name, in, want string
		edits          []Edit
	}{
		{"a value keeps its comment", "# top\na:   15s # why\nb: 1\n", "# top\na:   4.5s # why\nb: 1\n",
			[]Edit{set("a", 4500*time.Millisecond)}},
		{"quotes stay", "a: '15s'\nb: \"x\\\"y\"\n", "a: '3s'\nb: \"z\"\n", []Edit{set("a", "3s"), set("b", "z")}},
		{"text that needs quotes", "a: {b: c}\n", "a: {b: 'x, y', d: \"1\"}\n", []Edit{set("a.b", "x, y"), set("a.d", "1")}},
		{"flow mapping", "- {route: é, timeout: 4s}\n", "- {route: é, retries: 2}\n", []Edit{set("0.timeout", nil), set("0.retries", 2)}},
		{"block item", "c:\n    - route: a # first\n    - route: b\n", "c:\n    - route: a # first\n      retries: 2\n    - route: b\n",
			[]Edit{set("c.0.retries", 2)}},
		{"missing parents", "r:\n    x: 1\n\n# next\nw: 2", "r:\n    x: 1\n    breakers:\n        - {rate: 0.5, open_for: 30s}\n\n# next\nw: 2",
			[]Edit{set("r.breakers.0", breaker{0.5, 30 * time.Second})}},
		{"empty parent", "retry:\nb: 1\n", "retry: {base: 1s}\nb: 1\n", []Edit{set("retry.base", "1s")}},
		{"after an empty value", "a:\n  b:\nc: 1\n", "a:\n  b:\n  d: 2\nc: 1\n", []Edit{set("a.d", 2)}},
		{"after a block of text", "a: |\n  one a\n  two\n", "a: |\n  one a\n  two\nb: 1\n", []Edit{set("b", 1)}},
		{"a removed key leaves its comment", "a: 1 # keep\nb:\n  c: 2\nd: 3\n", "# keep\nd: 3\n", []Edit{set("a", nil), set("b", nil)}},
		{"first key of an item", "- t: 1\n  r: a\n", "- r: a\n", []Edit{set("0.t", nil)}},
		{"middle item", "l:\n- a: 1\n- a: 2\n- a: 3\n", "l:\n- a: 1\n- a: 3\n", []Edit{set("l.1", nil)}},
		{"only item", "l:\n- a: 1\nm: 2\n", "l: []\nm: 2\n", []Edit{set("l.0", nil)}},
		{"lone item", "l: {a: 1}\n", "l: {a: 2}\n", []Edit{set("l.0.a", 2)}},
		{"letter case", "Timeout: 1s\n", "Timeout: 2s\n", []Edit{set("timeout", "2s")}},
		{"windows", "\ufeffa: 1\r\nb: 2\r\n", "\ufeffb: 2\r\nc: 3\r\n", []Edit{set("a", nil), set("c", 3)}},
		{"json", "{\n\t\"a\": {\"n\": 1},\n\t\"z\": 0\n}\n", "{\n\t\"a\": {\"n\": 2, \"s\": \"x\"},\n\t\"b\": {\"c\": [5]}\n}\n",
			[]Edit{set("a.n", 2), set("a.s", "x"), set("b.c.0", 5), set("z", nil)}},
		{"second document", "a: 1\n---\na: 1\n", "a: 1\n---\na: 2\n", []Edit{{Document: 1, Path: []string{"a"}, Value: 2}}},
		{"an alias alone", "a: &r {n: 1, m: 2}\nb: *r\n", "a: &r {n: 1, m: 2}\nb: {n: 3, m: 2}\n", []Edit{set("b.n", 3)}},
		{"an anchor alone", "a: &r\n  n: 1\nb: *r\n", "a: &r\n  n: 3\nb: {n: 1}\n", []Edit{set("a.n", 3)}},
		{"anchor and alias alike", "a: &t 1s\nb: *t\n", "a: &t 2s\nb: *t\n", []Edit{set("b", "2s"), set("a", "2s")}},
		{"a removed anchor", "a: &t 1s\nb: *t\n", "b: 1s\n", []Edit{set("a", nil)}},
		{"merge", "a: &r {n: 1, m: 2}\nb:\n  <<: *r\n", "a: &r {n: 5, m: 2}\nb:\n  <<: *r\n  n: 1\n  m: null\n",
			[]Edit{set("a.n", 5), set("b.m", nil)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := Apply([]byte(c.in), c.edits...)
			if err != nil || string(got) != c.want {
				t.Errorf("got %q, %v\nwant %q", got, err, c.want)
			}
		})
	}
}

func TestApplyRefuses(t *testing.T) {
	for in, edit := range map[string]Edit{
		"a: [1]\n":     set("a.5", 1),
		"a: 1\n":       set("a.b", 1),
		"a: &x [*x]\n": set("b", 1),
		"a: [\n":       set("a", 1),
	} {
		if got, err := Apply([]byte(in), edit); err == nil {
			t.Errorf("%q gave %q and no error", in, got)
		}
	}
}

func FuzzApply(f *testing.F) {
	f.Add("a: &x {b: 1}\nc:\n  - *x\n  - d: |\n     text\n", "c.0.b", false)
	f.Add("{\"a\": [1, 2]}", "a.1", true)
	f.Fuzz(func(t *testing.T, in, path string, remove bool) {
		edit := set(path, "new")
		if remove {
			edit.Value = nil
		}
		once, err := Apply([]byte(in), edit)
		if err != nil || remove {
			return
		}
		if twice, err := Apply(once, edit); err != nil || string(twice) != string(once) {
			t.Errorf("a second edit changed %q to %q, %v", once, twice, err)
		}
	})
}
