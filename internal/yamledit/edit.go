// Package yamledit changes values in a user's own YAML or JSON text and leaves
// the rest as it was typed: comments, order, indentation, quotes and flow style.
//
// [Apply] first works out what the document should mean, then splices the text
// at the first place where it means something else, until there is none. That
// one loop also deals with anchors: an edit that leaks through an alias is just
// another difference, mended where the alias stands.
package yamledit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hindcast/hindcast/internal/yamlfile"
)

// Edit sets or removes one value.
type Edit struct {
	// Document counts the documents that have content, from 0.
	Document int
	// Path holds keys, and list indexes as digits. The index one past the end
	// appends. Missing parents are made. Index 0 of a lone mapping is that mapping.
	Path []string
	// Value is a *yaml.Node or anything that [yamlfile.Node] takes. Nil removes the value.
	Value any
}

const byteOrderMark = "\ufeff"

// maxSplices bounds the work on a document whose layout defeats the splicing.
const maxSplices = 20_000

// Apply returns text with the edits made, in order. The result is parsed again
// and means exactly what was asked for, or there is an error.
func Apply(text []byte, edits ...Edit) ([]byte, error) {
	body, marked := bytes.CutPrefix(text, []byte(byteOrderMark))
	_, want, err := parse(body)
	if err != nil {
		return nil, err
	}
	for _, e := range edits {
		if err := e.applyTo(want); err != nil {
			return nil, fmt.Errorf("%s: %w", strings.Join(e.Path, "."), err)
		}
	}
	if body, err = converge(body, want); err != nil {
		return nil, err
	}
	if marked {
		return append([]byte(byteOrderMark), body...), nil
	}
	return body, nil
}

func (e Edit) applyTo(documents []*yaml.Node) (err error) {
	if e.Document >= len(documents) || len(e.Path) == 0 {
		return errors.New("no such place in the file")
	}
	value, isNode := e.Value.(*yaml.Node)
	if !isNode && e.Value != nil {
		if value, err = yamlfile.Node(e.Value); err != nil {
			return err
		}
	}
	if value != nil {
		if value, err = new(expander).expand(value); err != nil {
			return err
		}
	}
	return put(documents[e.Document], e.Path, value)
}

var errLayout = errors.New("the file's layout cannot be edited in place")

func converge(text []byte, want []*yaml.Node) ([]byte, error) {
	isJSON := json.Valid(text)
	for range maxSplices {
		written, have, err := parse(text)
		if err != nil || len(have) != len(want) {
			return nil, errLayout
		}
		i, d := 0, (*difference)(nil)
		for ; i < len(have) && d == nil; i++ {
			d = firstDifference(have[i], want[i])
		}
		if d == nil {
			return text, nil
		}
		next := newSource(text, isJSON, written[i-1]).mend(d)
		if next == nil || bytes.Equal(next, text) {
			break
		}
		text = next
	}
	return nil, errLayout
}

// parse returns each document as written, and as meant: with aliases and merges expanded.
func parse(text []byte) (written, meant []*yaml.Node, err error) {
	if written, err = yamlfile.Documents("the file", text); err != nil {
		return nil, nil, err
	}
	var x expander
	for _, root := range written {
		n, err := x.expand(root)
		if err != nil {
			return nil, nil, err
		}
		meant = append(meant, n)
	}
	return written, meant, nil
}
