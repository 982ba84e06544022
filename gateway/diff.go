package gateway

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hindcast/hindcast/internal/patch"
	"github.com/hindcast/hindcast/internal/yamledit"
	"github.com/hindcast/hindcast/routing"
)

// Revision is a change of policy, to be made in the user's file.
type Revision struct {
	// From and To are the policy before and after. In a hindcast policy, only the values in which they differ are edited.
	From, To *routing.Policy
	// Values are what a gateway's config is edited by: one for each of [Config.Settings].
	Values []float64
}

// Diff is a change to the user's own files, as a unified diff that is fit to share.
type Diff struct {
	// Text is empty when nothing changes.
	Text string `json:"text"`
	// Folder is where the files' names in Text start from: patch -p0 -d Folder. It is empty for an inferred policy, which has no file.
	Folder string `json:"folder"`
	// Applies is unset when there is no file, or when a changed line holds what may be a key, which Text then hides.
	Applies bool `json:"applies"`
}

// Diff returns what a revision does to the config's files. A nil config stands for a policy that was inferred.
// Lines that may hold a key are never context, so a hunk may have little or none.
func (c *Config) Diff(r Revision) (Diff, error) {
	names, before, after, err := c.texts(r)
	if err != nil {
		return Diff{}, err
	}
	below, err := belowOneFolder(names)
	if err != nil {
		return Diff{}, err
	}
	screen, files := newScreen(r.From, r.To), make([]patch.File, len(names))
	for i := range files {
		files[i] = patch.File{Name: filepath.ToSlash(below[i]), Before: screen.lines(before[i]), After: screen.lines(after[i])}
	}
	text, exact := patch.Unified(files...)
	if c == nil {
		return Diff{Text: text}, nil
	}
	return Diff{Text: text, Applies: exact, Folder: filepath.Join(names[0], strings.Repeat("../", 1+strings.Count(files[0].Name, "/")))}, nil
}

// texts returns the files that a revision may edit, as they are on disk and as it leaves them.
func (c *Config) texts(r Revision) (names []string, before, after [][]byte, err error) {
	if c == nil || c.Gateway == "" {
		name, text := "inferred-policy.yaml", r.From.YAML()
		if c != nil {
			name, text = c.source.files[0].name, c.source.files[0].onDisk
		}
		edited, err := c.EditedPolicy(r.From, r.To)
		return []string{name}, [][]byte{text}, [][]byte{edited}, err
	}
	copies, err := c.Copies(r.Values)
	if err != nil {
		return nil, nil, nil, err
	}
	for i, f := range c.source.copied() {
		names, before, after = append(names, f.name), append(before, f.onDisk), append(after, copies[i].Text)
		if string(after[i]) == string(f.text) { // no escape is rewritten for its own sake
			after[i] = f.onDisk
		}
	}
	return names, before, after, nil
}

// EditedPolicy returns the hindcast policy to save for a change: the user's own text with only the values edited
// in which the two policies differ. For a gateway's config, or nil, there is no such text and it is written afresh.
func (c *Config) EditedPolicy(from, to *routing.Policy) ([]byte, error) {
	if c == nil || c.Gateway != "" {
		return to.YAML(), nil
	}
	changes, err := yamledit.Diff(from, to)
	if err != nil {
		return nil, err
	}
	text, err := yamledit.Apply(c.source.text, yamledit.Edits(changes)...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.source.file, err)
	}
	_, err = routing.ParsePolicy(c.source.file, text)
	return text, err
}
