package recommend

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/routing"
)

// The names of the recommended policy's file, and of the one for [Result.Diff].
const (
	PolicyFile = "recommended.yaml"
	DiffFile   = "recommended.diff"
)

// File is a policy to be saved.
type File struct {
	Name string `json:"name"`
	// Kind is empty for the recommended policy.
	Kind OptionKind `json:"kind,omitempty"`
	// Gateway marks the user's own gateway config. It may hold keys: keep it private, and never show it.
	Gateway bool   `json:"gateway_config,omitempty"`
	Text    []byte `json:"-"`
}

// gatewayFile names the edited copy of a gateway's config. It keeps its own name, unless a policy has that.
func gatewayFile(path string) string {
	name := filepath.Base(path)
	if slices.Contains(PolicyFiles(), name) {
		return "gateway-" + name
	}
	return name
}

// PolicyFiles names every hindcast policy that a result can hold.
func PolicyFiles() []string {
	return []string{PolicyFile, Fastest.File(), Cheapest.File(), MostReliable.File(), PastLimit.File(), FullEngine.File()}
}

// File names the file of an option of this kind.
func (k OptionKind) File() string { return string(k) + ".yaml" }

// HeaderStart opens the comment that [File.WithHeader] writes.
const HeaderStart = "hindcast recommend: "

var oldHeader = regexp.MustCompile(`\A# ` + HeaderStart + `.*\n(#.*\n)*\r?\n`)

// WithHeader returns the text under a comment, which replaces that of an earlier recommendation.
// The lines hold no line breaks.
func (f File) WithHeader(lines []string) []byte {
	text, newline := oldHeader.ReplaceAll(bytes.TrimPrefix(f.Text, []byte("\ufeff")), nil), "\n"
	if bytes.Contains(text, []byte("\r\n")) {
		newline = "\r\n"
	}
	var out []byte
	for _, line := range lines {
		out = append(append(out, bytes.TrimSpace([]byte("# "+line))...), newline...)
	}
	return append(append(out, newline...), text...)
}

func (a *advice) writeFiles() (err error) {
	r := a.result
	add := func(name string, o option) (*routing.Policy, error) {
		p, err := o.build(o.candidate)
		if err != nil {
			return nil, err
		}
		text, err := a.config.EditedPolicy(a.policy, p)
		r.Files = append(r.Files, File{Name: name, Kind: o.kind, Text: text})
		return p, err
	}
	if r.Policy, err = add(PolicyFile, option{"", a.search, a.recommended}); err != nil {
		return err
	}
	revision := gateway.Revision{From: a.policy, To: r.Policy}
	if r.Gateway != "" {
		revision.Values = a.settings(a.config, a.recommended)
		copies, err := a.config.Copies(revision.Values)
		if err != nil {
			return err
		}
		for _, c := range copies {
			name := gatewayFile(c.Name)
			if len(copies) > 1 { // they find one another by their names
				name = filepath.Join("recommended-config", c.Name)
			}
			r.Files = append(r.Files, File{Name: name, Gateway: true, Text: c.Text})
		}
	}
	for _, o := range a.options {
		if _, err := add(o.kind.File(), o); err != nil {
			return err
		}
	}
	r.Diff, err = a.config.Diff(revision)
	return err
}
