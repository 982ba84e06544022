package gateway

import (
	"cmp"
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
	// Notes are in order of file and line.
	Notes []Note

	// Inner holds the workloads that are only there to be fallen back to, or to stand behind an alias.
	Inner map[string]bool

	// Origins are by the whole path in the policy, such as "workloads.chat.chain.0.timeout".
	Origins Origins
	// Repeats are by route.
	Repeats map[string]Repeats
	// Guessed holds the routes that were tied to the log's deployments without proof.
	Guessed map[string]bool

	source   source
	settings []Setting
	leftOut  []leftOut
	// unknown holds the nodes whose values were not found.
	unknown []*Node
	// fileOf is like Policy.Lines.
	fileOf map[string]string
	// takesAll is the workload that was given the whole log, if any.
	takesAll string
}

// source is a gateway's config, parsed.
type source struct {
	// file is the path that was named first, and text that of all the files.
	file string
	text []byte
	tree
	gateway *Gateway
	// log is what a log has shown, once there is one.
	log *Log
	// release is the version that it is read by, once one is chosen, and commented the one that its text names.
	release   Release
	commented Version
}

func (s source) read() (*Config, error) {
	r := &Reader{Config: Config{
		Policy:  &routing.Policy{Version: routing.PolicyVersion, File: s.file, Lines: yamlfile.Lines{}},
		Gateway: s.gateway.Name, source: s,
	}, Tops: s.topNodes(), ownVariables: &Node{}, Source: s.text, Log: s.log, harmless: map[*Node]bool{}}
	for _, n := range s.root.shadowed {
		if s.gateway.Kinds != nil || slices.ContainsFunc(s.tops, n.isBelow) {
			r.Note(Ignored, n, "the same key is given again further down, and only the last counts")
		}
	}
	for _, n := range s.missing {
		r.noteUnknown(n, missingInclude, n.Text)
	}
	if s.gateway.Read(r); r.Err != nil {
		return nil, r.Err
	}
	r.noteUnfollowed()
	r.leftOut = slices.DeleteFunc(r.leftOut, func(l leftOut) bool { return !l.noted && r.harmless[l.at] })
	r.takeUnnamedTraffic()
	r.Assumes += r.variablesTaken()
	slices.SortStableFunc(r.Notes, func(a, b Note) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return &r.Config, nil
}
