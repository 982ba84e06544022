// Package gateway is what the folders below it share. Each of those holds all that is known of one
// gateway, as a [Gateway], and package known lists them.
//
// [List.Load] turns a gateway's config into a policy under which the engine behaves as that gateway
// does, and says what it left out. [Config.Settings], [Config.With] and [Config.Copies] tune a config
// in its own terms. [List.Export] goes the other way. A [LogFormat] tells ingest how to read a log.
//
// A config may hold keys. Only names and numbers are taken from it, and its text
// leaves the package through Copies alone, or screened in a [Diff].
package gateway

import (
	"os"
	"slices"

	"github.com/hindcast/hindcast/internal/notation"
	"github.com/hindcast/hindcast/internal/yamlfile"
	"github.com/hindcast/hindcast/routing"
)

// Gateway is all that is known of one gateway. A tracer or a benchmark has only a name, logs and macros.
type Gateway struct {
	Name string
	// Logs are tried in order.
	Logs []LogFormat
	// Macros is SQL that defines what only these logs' queries need.
	Macros string
	Marks  Marks

	// ConfigKeys recognise a config: one of its documents has one of them at the top.
	ConfigKeys []string
	// Kinds recognise one that is made of Kubernetes resources. It needs the first.
	Kinds []string
	// Signs are keys that no other file has, by which a config is found within Helm's values or a ConfigMap.
	Signs []string
	// ConfigName is what a message calls its config.
	ConfigName string
	// Includes, if set, returns the entries by which a config names further files.
	Includes func(top *Node) []*Node
	// VariablePrefix begins a value that names an environment variable.
	VariablePrefix string
	Read           func(*Reader)
	Write          func(*Writer) ([]byte, error)
	// Providers are those that it can call, as it spells them.
	Providers []string
	// Identity has the dotted keys that tell the items of a list apart, so that two configs can be compared in any order.
	Identity []string
	Remedies Remedies
	// Facts has its keys for a route's price and quota, where they are read.
	Facts notation.Keys
	// Versions is nil if one version is modelled.
	Versions Versions
}

// List is some gateways, in the order in which a file is tried against them.
type List []*Gateway

func (l List) withConfigs() List {
	return slices.DeleteFunc(slices.Clone(l), func(g *Gateway) bool { return g.Read == nil })
}

// Names lists the gateways whose configs can be read and written.
func (l List) Names() (names []string) {
	for _, g := range l.withConfigs() {
		names = append(names, g.Name)
	}
	return names
}

// Load reads the policy or gateway config at path. Kubernetes manifests may be in several files, and in folders.
func (l List) Load(path string, more ...string) (*Config, error) {
	var names []string
	for _, each := range append([]string{path}, more...) {
		found, err := filesAt(each)
		if err != nil {
			return nil, err
		}
		names = append(names, found...)
	}
	texts := map[string][]byte{} // a pipe can be read only once
	return l.read(path, newLoader(names, func(name string) (text []byte, err error) {
		if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() && !slices.Contains(names, name) {
			return nil, &yamlfile.Error{File: name, Message: "it is included, but is not a plain file"}
		}
		if text = texts[name]; text == nil {
			text, err = yamlfile.Read(name)
		}
		if err == nil {
			texts[name] = text
		}
		return text, err
	}))
}

// Parse is [List.Load] for the text of a single file; name is used in messages.
func (l List) Parse(name string, text []byte) (*Config, error) {
	return l.read(name, newLoader([]string{name}, fromMemory(map[string][]byte{name: text})))
}

func (l List) read(name string, files *loader) (*Config, error) {
	g, err := files.load(l)
	if err != nil {
		return nil, err
	}
	s := source{file: name, text: files.text(), tree: files.tree, gateway: g}
	if g == nil {
		p, err := routing.ParsePolicy(name, s.text)
		if err != nil {
			return nil, err
		}
		return &Config{Policy: p, source: s}, nil
	}
	c, err := s.read()
	switch {
	case err != nil && s.missing != nil: // the likely cause
		return nil, placed(s.missing[0], missingInclude, s.missing[0].Text)
	case err != nil:
		return nil, err
	}
	if err := c.Policy.Check(); err != nil {
		return nil, c.inItsFile(err)
	}
	return c, nil
}
