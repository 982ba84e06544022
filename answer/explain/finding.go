package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/gateway"
	"github.com/hindcast/hindcast/internal/yamlfile"
	"github.com/hindcast/hindcast/routing"
)

// Finding is a fault at one line of the file.
type Finding struct {
	Kind Kind   `json:"kind"`
	File string `json:"file"`
	Line int    `json:"line"`
	Text string `json:"text"`
	// Workloads are the ones that it was found in; none for a fault of a route or of the whole file.
	Workloads []string `json:"workloads,omitempty"`
}

// Kind names a kind of fault.
type Kind string

// The kinds of finding.
const (
	BreakerNeverTrips Kind = "breaker-never-trips"
	BreakerNoRoute    Kind = "breaker-leaves-no-route"
	Unreachable       Kind = "unreachable-step"
	SelfFallback           = Kind(gateway.SelfFallback)
	LateFallback      Kind = "late-fallback"
	BreaksContract    Kind = "breaks-contract"
	TimeoutStops      Kind = "timeout-stops"
	TerminalGoesOn    Kind = "terminal-goes-on"
	DearFallback      Kind = "dear-fallback"
	IgnoredSetting         = Kind(gateway.Ignored)
	StackedRetries         = Kind(gateway.Stacked)
)

// Kinds lists every kind of finding.
var Kinds = []Kind{
	BreakerNeverTrips, BreakerNoRoute, Unreachable, SelfFallback, LateFallback, BreaksContract,
	TimeoutStops, TerminalGoesOn, DearFallback, IgnoredSetting, StackedRetries,
}

// ParseKind reads a kind's name.
func ParseKind(name string) (Kind, error) {
	if kind := Kind(strings.ToLower(strings.TrimSpace(name))); slices.Contains(Kinds, kind) {
		return kind, nil
	}
	return "", fmt.Errorf("no kind of finding is named %q; the nearest is %q", name, yamlfile.Nearest(name, KindNames()))
}

// KindNames returns [Kinds] as text.
func KindNames() (names []string) {
	for _, kind := range Kinds {
		names = append(names, string(kind))
	}
	return names
}

// examiner gathers a Result.
type examiner struct {
	Result
	policy *routing.Policy
	config *gateway.Config
	log    *log
	ignore []Kind
	placed map[findingKey]int
}

type findingKey struct {
	line int
	text string
}

// add records a finding once, however many workloads it is found in.
func (x *examiner) add(kind Kind, line int, text string, workloads ...string) {
	if slices.Contains(x.ignore, kind) {
		return
	}
	key := findingKey{line, text}
	if _, known := x.placed[key]; !known {
		x.placed[key] = len(x.Findings)
		x.Findings = append(x.Findings, Finding{Kind: kind, File: x.File, Line: line, Text: text})
	}
	f := &x.Findings[x.placed[key]]
	f.Workloads = slices.Compact(append(f.Workloads, workloads...))
}

// flag records a finding at a key of the workload, such as "chain.1".
func (s *subject) flag(kind Kind, key, format string, args ...any) {
	s.add(kind, s.policy.Lines.Of(s.path+"."+key), fmt.Sprintf(format, args...), s.Name)
}

// addNotes takes over what the import noticed.
func (x *examiner) addNotes() {
	for _, n := range x.config.Notes {
		if text := n.Key + ": " + n.Text; n.Kind == gateway.NotModelled {
			x.NotModelled = append(x.NotModelled, Finding{Kind: Kind(n.Kind), File: x.File, Line: n.Line, Text: text})
		} else {
			x.add(Kind(n.Kind), n.Line, text)
		}
	}
}

// advice returns the way out of a finding in the file's own terms: native for a
// hindcast policy, and for a gateway whatever it has to offer.
func (x *examiner) advice(kind Kind, native string) string {
	if x.Gateway == "" {
		return "; " + native
	}
	if text := x.config.Remedy(string(kind)); text != "" {
		return "; " + text
	}
	return ""
}

func stepKey(i int) string { return fmt.Sprintf("chain.%d", i) }

// label names a step by its routes.
func (s *subject) label(step int) string { return strings.Join(names(s.routesOf(step)), " or ") }

func spell(d time.Duration) string { return yamlfile.FormatDuration(d.Round(time.Millisecond)) }
