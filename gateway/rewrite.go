package gateway

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/hindcast/hindcast/internal/yamledit"
)

// Copy is one of the user's own files, edited. It holds whatever keys the file held: save it with mode 0600 and show none of it.
type Copy struct {
	// Name is a relative path. The copies of one config keep their places beside one another.
	Name string
	Text []byte
}

// Copies returns the files of the config with these values in them, one for each of [Config.Settings], and nothing
// else changed. Saved in one folder, they behave as [Config.With] says.
func (c *Config) Copies(values []float64) ([]Copy, error) {
	texts, err := c.rewritten(values)
	if err != nil {
		return nil, err
	}
	simulated, err := c.edited(values)
	if err != nil {
		return nil, err
	}
	again, l := c.source, newLoader(c.source.named, fromMemory(texts))
	var written *Config
	if _, err = l.load(List{again.gateway}); err == nil {
		again.tree = l.tree
		written, err = again.read()
	}
	if err != nil || written.Policy.Hash() != simulated.Policy.Hash() {
		return nil, fmt.Errorf("%s: an edited copy would not behave as simulated; make the changes by hand", c.source.file)
	}
	var names []string
	var copies []Copy
	for _, f := range c.source.copied() {
		names, copies = append(names, f.name), append(copies, Copy{Text: texts[f.name]})
	}
	names, err = belowOneFolder(names)
	for i, name := range names {
		copies[i].Name = name
	}
	return copies, err
}

// copied lists the files that get a [Copy].
func (t *tree) copied() []*file {
	return slices.DeleteFunc(slices.Clone(t.files), func(f *file) bool { return f.in != nil || f.pinned })
}

// rewritten returns the text of each file on disk, by its name.
func (c *Config) rewritten(values []float64) (texts map[string][]byte, err error) {
	edits := map[*file][]yamledit.Edit{}
	c.edits(values, func(n *Node, text string) {
		edit := editAt(n)
		if text != "" {
			edit.Value = &yaml.Node{Kind: yaml.ScalarNode, Value: text}
		}
		edits[n.holder()] = append(edits[n.holder()], edit)
	})
	texts = map[string][]byte{}
	var inner []*file
	for _, f := range c.source.files {
		if f.in == nil {
			texts[f.name] = f.text
		} else if edits[f] != nil {
			inner = append(inner, f)
		}
	}
	// From the end of a file, so that the lines before stay where they are.
	slices.SortFunc(inner, func(a, b *file) int { return cmp.Compare(b.in.Line, a.in.Line) })
	for _, f := range inner {
		text, err := yamledit.Apply(f.text, edits[f]...)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
		if f.in.block > 0 {
			texts[f.name] = yamledit.ReplaceBlock(texts[f.name], f.in.block, f.text, text)
			continue
		}
		edit := editAt(f.in)
		edit.Value = &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Tag: "!!str", Value: string(text)}
		edits[f.in.holder()] = append(edits[f.in.holder()], edit)
	}
	for _, f := range c.source.files {
		if f.in == nil && edits[f] != nil {
			if texts[f.name], err = yamledit.Apply(texts[f.name], edits[f]...); err != nil {
				return nil, fmt.Errorf("%s: %w", f.name, err)
			}
		}
	}
	return texts, nil
}

// editAt returns the edit that removes a node from its own file.
func editAt(n *Node) yamledit.Edit {
	path := n.path()
	document, _ := strconv.Atoi(path[0]) // an index by construction
	return yamledit.Edit{Document: document - n.holder().first, Path: path[1:]}
}

// belowOneFolder returns the files' paths from the nearest folder that holds them all.
func belowOneFolder(names []string) ([]string, error) {
	var parts [][]string
	for _, name := range names {
		whole, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		parts = append(parts, strings.Split(whole, string(filepath.Separator)))
	}
	shared := 0
	for !slices.ContainsFunc(parts, func(p []string) bool { return shared == len(p)-1 || p[shared] != parts[0][shared] }) {
		shared++
	}
	below := make([]string, len(parts))
	for i, p := range parts {
		below[i] = filepath.Join(p[shared:]...)
	}
	return below, nil
}
