// Package yamlfile reads and writes the YAML files that users type: strictly,
// with every error placed on its line.
//
// Structs use `yaml` tags. A slice of structs that have a field tagged
// `entry:"key"` is written as a mapping and keeps the file's order; a field
// tagged `entry:"value"` takes the whole value of its entry.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
)

// Limits, far above any real policy, so that a wrong file is refused at once.
const (
	MaxBytes = 4 << 20
	maxNodes = 500_000 // after aliases are expanded
)

// Error is a fault at one place in a file.
type Error struct {
	File    string
	Line    int // 0 when the fault has no line
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %s", e.File, e.Message)
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message)
}

// Lines maps a dotted path, such as "workloads.chat.chain.0.timeout", to its line.
type Lines map[string]int

// Of returns the line of path, or else of its nearest parent in the file, or else 0.
func (l Lines) Of(path string) int {
	for {
		if line, ok := l[path]; ok {
			return line
		}
		i := strings.LastIndexByte(path, '.')
		if i < 0 {
			return 0
		}
		path = path[:i]
	}
}

// Read returns a file's bytes, or refuses a file over MaxBytes without reading it all.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // read only
	data, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if err == nil && len(data) > MaxBytes {
		err = tooLarge(path)
	}
	return data, err
}

func tooLarge(name string) error {
	return &Error{File: name, Message: fmt.Sprintf("larger than %d MiB, so it is not a settings file; check the path", MaxBytes>>20)}
}

// Documents parses data into the root node of each document that has content.
func Documents(name string, data []byte) ([]*yaml.Node, error) {
	if len(data) > MaxBytes {
		return nil, tooLarge(name)
	}
	var roots []*yaml.Node
	for parser := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		if err := parser.Decode(&doc); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, syntaxError(name, err)
		}
		if len(doc.Content) == 1 && doc.Content[0].ShortTag() != "!!null" {
			roots = append(roots, doc.Content[0])
		}
	}
}

var syntaxLine = regexp.MustCompile(`(?s)^line (\d+): (.*)`)

func syntaxError(name string, err error) error {
	e := &Error{File: name, Message: strings.TrimPrefix(err.Error(), "yaml: ")}
	if m := syntaxLine.FindStringSubmatch(e.Message); m != nil {
		e.Line, _ = strconv.Atoi(m[1]) // digits by the pattern
		e.Message = m[2]
	}
	e.Message = "not valid YAML: " + e.Message + "; indent with spaces, and quote text that holds ': ' or '#'"
	return e
}

// Nearest returns the candidate that name was most likely meant to be.
func Nearest(name string, candidates []string) string {
	const longest = 64 // keeps the comparison cheap whatever was typed
	name = strings.ToLower(name[:min(len(name), longest)])
	best, least := "", 0
	for _, c := range candidates {
		d := 2 * levenshtein.ComputeDistance(name, strings.ToLower(c))
		if len(name) > 2 && (strings.Contains(c, name) || strings.Contains(name, c)) {
			d = min(d, 3)
		}
		if best == "" || d < least {
			best, least = c, d
		}
	}
	return best
}
