package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hindcast/hindcast/internal/yamlfile"
	"github.com/hindcast/hindcast/routing"
)

// Config is a policy file, in hindcast's format or a gateway's.
type Config struct {
	// Policy behaves as the file does. Its File and Lines point into the file.
	// Prices may still be missing, so [routing.Policy.CheckPrices] is left to the caller.
	Policy *routing.Policy
	// Gateway is one of [List.Names], or "" for a hindcast policy.
	Gateway string
	// Assumes names the gateway's version, such as "LiteLLM 1.82.6 (proxy)".
	Assumes string
	// Notes are in order of line.
	Notes []Note

	// Inner holds the workloads that are only there to be fallen back to, or to stand behind an alias.
	Inner map[string]bool

	source   source
	settings []Setting
	leftOut  []leftOut
	// takesAll is the workload that was given the whole log, if any.
	takesAll string
}

// source is a gateway's file, parsed.
type source struct {
	file    string
	text    []byte
	root    *Node // the list of its documents
	gateway *Gateway
	// log is what a log has shown, once there is one.
	log *Log
}

// Remedy returns how a gateway's config can be rid of a kind of finding, or "".
func (c *Config) Remedy(kind string) string { return c.source.gateway.Remedies[kind] }

// Text returns the file of a hindcast policy. For a gateway's config, which may hold keys, it returns nil.
func (c *Config) Text() []byte {
	if c.Gateway != "" {
		return nil
	}
	return c.source.text
}

func (s source) read() (*Config, error) {
	r := &Reader{Config: Config{
		Policy:  &routing.Policy{Version: routing.PolicyVersion, File: s.file, Lines: yamlfile.Lines{}},
		Gateway: s.gateway.Name, source: s,
	}, Documents: s.root, Source: s.text, Log: s.log, harmless: map[*Node]bool{}}
	for _, n := range s.root.shadowed {
		r.Note(Ignored, n, "the same key is given again further down, and only the last counts")
	}
	if s.gateway.Read(r); r.Err != nil {
		return nil, r.Err
	}
	r.leftOut = slices.DeleteFunc(r.leftOut, func(l leftOut) bool { return !l.noted && r.harmless[l.at] })
	r.takeUnnamedTraffic()
	slices.SortStableFunc(r.Notes, func(a, b Note) int { return cmp.Compare(a.Line, b.Line) })
	return &r.Config, nil
}

// Note is something to know about one setting of a gateway's config.
type Note struct {
	Kind NoteKind
	Line int
	// Key is the setting's dotted path in the file.
	Key  string
	Text string
}

// NoteKind says whether a note is about the model or about the config.
type NoteKind string

// The kinds of note. All but the first are faults in the config.
const (
	NotModelled  NoteKind = "not-modelled"    // it affects routing, and the policy leaves it out
	Ignored      NoteKind = "ignored-setting" // the gateway does nothing with it
	SelfFallback NoteKind = "self-fallback"   // a group is its own fallback
	Stacked      NoteKind = "stacked-retries" // a layer below the gateway retries too
)

// Warnings returns what a command should say whenever it relies on the config:
// the version assumed, and each setting that plays no part in the policy.
func (c *Config) Warnings() []string {
	if c.Gateway == "" {
		return nil
	}
	warnings := []string{fmt.Sprintf("%s: read as %s", c.source.file, c.Assumes)}
	if c.takesAll != "" {
		warnings = append(warnings, fmt.Sprintf("%s: the log does not say which model was asked for, so every request is taken to be for %q", c.source.file, c.takesAll))
	}
	for _, n := range c.Notes {
		verdict := "has no effect"
		if n.Kind == NotModelled || n.Kind == Stacked {
			verdict = "is not modelled"
		}
		warnings = append(warnings, fmt.Sprintf("%s:%d: %s %s: %s", c.source.file, n.Line, n.Key, verdict, n.Text))
	}
	return warnings
}
