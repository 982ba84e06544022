package gateway

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/internal/mask"
	"github.com/hindcast/hindcast/internal/patch"
	"github.com/hindcast/hindcast/routing"
)

// screen decides what a diff may show of a config. A key can have any shape and stand under any name, so it lists
// what is allowed and not what is barred. It goes by lines, which serves YAML, JSON and a file within a file alike.
type screen struct {
	// names are those of the policies, which reports print anyway.
	names map[string]bool
}

func newScreen(policies ...*routing.Policy) screen {
	s := screen{names: map[string]bool{}}
	for _, p := range policies {
		var names []string
		for _, r := range p.Routes {
			names = append(names, r.Name, r.Provider, r.Model, r.Region, r.Provider+"/"+r.Model)
		}
		for _, w := range p.Workloads {
			names = append(names, w.Name)
		}
		for _, name := range names {
			s.names[name] = mask.Name(name) == name
		}
	}
	return s
}

// safety is how far a piece of text may be shown.
type safety int

const (
	secret   safety = iota // never
	ordinary               // on a line that changes, without which the diff would not apply
	harmless               // as context too
)

// hidden stands for what may be a key.
const hidden = "<hidden>"

var (
	// piece matches a quoted string, a comment or a bare word. A key takes in its colon.
	piece = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:[ \t]*:)?|'[^']*'(?:[ \t]*:)?|#[^\r\n]*|\$\{\w+\}|[^\s,\[\]{}]+`)

	// guarded adds to credential the names that may or may not be those of keys.
	guarded   = regexp.MustCompile(`(?i)(^|[-_. ])(keys?|pass\w*|pwd?|pin|salt|cookie|bearer|signature|value|headers?|auth)$|(^|[-. ])token$`)
	plainKey  = regexp.MustCompile(`^([A-Za-z_./-]{1,64}(\d{1,3}[A-Za-z_]{0,16})?|\d{1,3}|<<)$`)
	structure = regexp.MustCompile(`^(-|---|[|>][-+]?|true|false|True|False|null|~|)$`)
	number    = regexp.MustCompile(`^[-+]?(\d{1,8}(\.\d+)?(e-?\d+)?(ms|s|m|h|d|%)?|(\d{1,4}(\.\d+)?(ms|s|m|h))+)$`)
	variable  = regexp.MustCompile(`^(os\.environ/|env\.|\$\{?)[A-Z][A-Z0-9_]*\}?$`)
	plainWord = regexp.MustCompile(`^[&*]?[A-Za-z]{1,14}\d{0,2}([-_./][A-Za-z]{0,14}\d{0,4}[a-z]{0,2}){0,6}$|^\d{4}-\d\d-\d\d(-preview)?$|^\dxx$`)
	plainURL  = regexp.MustCompile(`^https?://[\w.-]+(:\d+)?(/[a-z]{1,12}\d?)*/?$`)
)

func isGuarded(key string) bool { return credential.MatchString(key) || guarded.MatchString(key) }

// isPlain reports whether text reads as words or an address. Keys for trying things out, such as sk-1234, would too.
func isPlain(text string) bool {
	return (plainWord.MatchString(text) || plainURL.MatchString(text)) && !mask.HasKey(text) && !strings.HasPrefix(text, "sk-")
}

// section is a line that those below it are indented under.
type section struct {
	indent int
	// key is what the values without a key of their own belong to, and titles name it and the sections around it.
	key    string
	titles []string
}

func (s screen) lines(text []byte) (lines []patch.Line) {
	open := []section{{indent: -1}}
	for line := range strings.Lines(string(text)) {
		content := strings.TrimLeft(line, " \t")
		indent := len(line) - len(content)
		if strings.HasPrefix(content, "- ") { // a list may stand as far left as its key
			indent++
		}
		nests := strings.TrimSpace(content) != "" && content[0] != '#'
		for nests && open[len(open)-1].indent >= indent {
			open = open[:len(open)-1]
		}
		parent := open[len(open)-1]
		shown, key, least := s.line(line, parent.key)
		lines = append(lines, patch.Line{Text: line, Shown: shown, Harmless: least == harmless, Under: parent.titles})
		if !nests {
			continue
		}
		titles := parent.titles
		if title := strings.Trim(strings.ReplaceAll(content, `"`, ""), "-:,[{| \t\r\n"); least == harmless && title != "" {
			titles = append(slices.Clip(titles), title)
		}
		open = append(open, section{indent, key, titles})
	}
	return lines
}

// line returns a line with its secrets hidden, its last key, and the safety of its least safe piece. It starts under a key.
func (s screen) line(text, key string) (shown, lastKey string, least safety) {
	least = harmless
	body, marked := strings.CutPrefix(text, "\ufeff")
	shown = piece.ReplaceAllStringFunc(body, func(p string) string {
		word, isKey := strings.CutSuffix(p, ":")
		word = strings.Trim(word, `"' `+"\t")
		var level safety
		switch {
		case p[0] == '#':
			level = commentSafety(p, key)
		case isKey:
			if key = word; s.names[word] || plainKey.MatchString(word) && !mask.HasKey(word) {
				level = harmless
			} else if level = s.valueSafety("", word); level == secret {
				key = "key" // nor is its value to be shown
			}
		default:
			level = s.valueSafety(key, word)
		}
		if least = min(least, level); level == secret {
			return hidden
		}
		return p
	})
	if marked {
		return "\ufeff" + shown, key, min(least, ordinary)
	}
	return shown, key, least
}

func (s screen) valueSafety(key, value string) safety {
	switch {
	case structure.MatchString(value), variable.MatchString(value) && !mask.HasKey(value):
		return harmless
	case isGuarded(key):
		return secret
	case s.names[value], number.MatchString(value):
		return harmless
	case isPlain(value):
		return ordinary
	}
	return secret
}

// commentSafety allows plain prose that does not speak of a key. An old key is often left in a comment.
func commentSafety(comment, key string) safety {
	for word := range strings.FieldsFuncSeq(comment, func(r rune) bool { return strings.ContainsRune(" \t#,;:=()!?'\"$", r) }) {
		if word = strings.Trim(word, ".-"); word != "" && (isGuarded(word) || !isPlain(word) && !number.MatchString(word)) {
			return secret
		}
	}
	if isGuarded(key) {
		return secret
	}
	return ordinary
}
