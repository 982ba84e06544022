package gateway

import (
	"fmt"
	"strings"

	"github.com/hindcast/hindcast/internal/notation"
	"github.com/hindcast/hindcast/internal/warning"
)

// bearings are of the notes that bear on how far a policy can be trusted. The rest are faults that it has too.
var bearings = map[NoteKind]struct {
	verdict string
	weight  warning.Weight
}{
	NotModelled:  {"is not modelled", warning.Caution},
	Stacked:      {"is not modelled", warning.Caution},
	Ignored:      {"has no effect", warning.Serious},
	SelfFallback: {"has no effect", warning.Serious},
	UnknownValue: {"is unknown", warning.Serious},
	Doubtful:     {"may be invalid", warning.Serious},
	Invalid:      {"is invalid", warning.Grave},
}

// Assumptions says how a gateway's config was read, where the file does not settle that.
func (c *Config) Assumptions() (warnings warning.List) {
	if c.Gateway == "" {
		return nil
	}
	file := c.source.file
	var differing []string
	for _, n := range c.Notes {
		if n.Kind == VersionsDiffer {
			differing = append(differing, n.Key[strings.LastIndexByte(n.Key, '.')+1:])
		}
	}
	read := warning.Note.Of("%s: read as %s", file, c.Assumes)
	if differing != nil {
		read = warning.Serious.Of("%s. Other versions differ on %s, as hindcast explain shows; name yours with --gateway-version", read, strings.Join(fewNames(differing), ", "))
	}
	read.Kind, read.Subject = c.Assumes, file // files that are read by two versions are not alike
	if warnings.Add(read); c.takesAll != "" {
		warnings.Add(warning.Caution.About(file, "%s: the log does not say which model was asked for, so every request is taken to be for %q", file, c.takesAll))
	}
	return warnings
}

// Warnings tells of each setting that plays no part in the policy. before is the config that this one would replace, or nil.
func (c *Config) Warnings(before *Config) (warnings warning.List) {
	idle := map[[2]string]bool{}
	if before != nil {
		for _, n := range before.Notes {
			idle[[2]string{n.name(), n.Text}] = true
		}
	}
	for _, n := range c.Notes {
		if _, bears := bearings[n.Kind]; !bears {
			continue
		}
		w := n.warning()
		switch {
		case n.Kind != Ignored && n.Kind != SelfFallback:
		case before != nil && before.Gateway == c.Gateway && !idle[[2]string{n.name(), n.Text}]:
			w.Weight = warning.Grave // the figures are without a part of the change that was meant
		case c.Minor(n):
			w.Weight = warning.Caution
		}
		warnings = append(warnings, w)
	}
	return warnings
}

func (n Note) warning() warning.Warning {
	b := bearings[n.Kind]
	w := b.weight.Of("%s:%d: %s %s: %s", n.File, n.Line, n.Key, b.verdict, n.Text)
	w.Kind, w.Subject = b.verdict, fmt.Sprintf("%s at %s:%d", n.name(), n.File, n.Line)
	return w
}

// name is the last part of the note's key that is no place in a list.
func (n Note) name() string {
	parts := strings.Split(n.Key, ".")
	for len(parts) > 1 && strings.Trim(parts[len(parts)-1], "0123456789") == "" {
		parts = parts[:len(parts)-1]
	}
	return parts[len(parts)-1]
}

// Doubt says why no replay of the config can be relied on, or returns "". The config may be nil.
func (c *Config) Doubt() string {
	if c == nil {
		return ""
	}
	var invalid warning.List
	for _, n := range c.Notes {
		if n.Kind == Invalid {
			invalid = append(invalid, n.warning())
		}
	}
	if invalid != nil {
		return "The gateway would not run as it was replayed: " + invalid.Merged() + "."
	}
	if len(c.unknown) == 0 {
		return ""
	}
	var keys []string
	for _, n := range c.unknown {
		keys = append(keys, n.Name())
	}
	return fmt.Sprintf("%s takes %s from a variable or a file that is not here, so the replay had to guess. Provide it, or write its value in a copy of the config.",
		c.source.file, strings.Join(fewNames(keys), ", "))
}

// Keys says how the file states facts about a route, for advice to keep to.
func (c *Config) Keys() notation.Keys {
	if c.Gateway == "" {
		return notation.Keys{}
	}
	keys := c.source.gateway.Facts
	keys.Gateway = true
	return keys
}
