package gateway

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w{0,127}$`)
	// template is what envsubst, a shell or Flux fills in before any gateway sees the file. It may have a default, and a unit after it.
	template = regexp.MustCompile(`^\$\{([A-Za-z_]\w{0,127})(?::?[-=]([^{}]*))?\}([a-z]{0,2})$`)
)

// reference is a value that names an environment variable.
type reference struct{ name, standIn, unit string }

func (g *Gateway) reference(n *Node) (ref reference, ok bool) {
	text := strings.TrimSpace(n.Text)
	if name, found := strings.CutPrefix(text, g.VariablePrefix); found && g.VariablePrefix != "" {
		return reference{name: name}, variableName.MatchString(name)
	}
	if !strings.HasPrefix(text, "$") {
		return ref, false
	}
	m := template.FindStringSubmatch(text)
	if m == nil {
		return reference{name: text[1:]}, variableName.MatchString(text[1:])
	}
	return reference{m[1], m[2], m[3]}, true
}

// value returns the text of a number or a flag, which may be a variable's and must then not be shown until it has parsed.
// A variable that is not set gives whatever the file has to stand in for it, or else nothing.
func (r *Reader) value(n *Node) (text string, given bool) {
	ref, ok := r.source.gateway.reference(n)
	if !ok {
		return strings.TrimSpace(n.Text), n.Given()
	}
	if text = strings.TrimSpace(os.Getenv(ref.name)); text != "" {
		r.variables = Put(r.variables, ref.name, text)
		return text + ref.unit, true
	}
	text, where := ref.standIn, "is not set here"
	if own := r.ownVariables.Get(ref.name); own.Given() {
		if _, passedOn := r.source.gateway.reference(own); !passedOn {
			text, where = own.Text, "is set only under "+r.ownVariables.Key+", which the gateway may apply too late for this key"
		}
	}
	r.noteUnknown(n, "it comes from the variable %s, which %s; set it to the value that the gateway runs with", ref.name, where)
	return text + ref.unit, text != ""
}

// variablesTaken continues [Config.Assumes], since this environment need not be the gateway's.
func (r *Reader) variablesTaken() string {
	var taken []string
	for _, name := range slices.Sorted(maps.Keys(r.variables)) {
		taken = append(taken, name+"="+r.variables[name])
	}
	return Either(taken == nil, "", ", with "+strings.Join(taken, ", ")+" from the environment")
}

// SetsVariables names the section in which the config sets environment variables itself.
func (r *Reader) SetsVariables(section *Node) { r.ownVariables = section }

// expected fails on a value of the wrong kind. It never repeats the value, which could be a key.
func (r *Reader) expected(n *Node, what string) {
	if ref, ok := r.source.gateway.reference(n); ok {
		what += ", which the variable " + ref.name + " does not hold"
	}
	r.Fail(n, "expected %s", what)
}

func (r *Reader) noteUnknown(n *Node, format string, args ...any) {
	r.Note(UnknownValue, n, format, args...)
	if !r.Unknown(n) {
		r.unknown, r.leftOut = append(r.unknown, n), append(r.leftOut, leftOut{at: n, noted: true})
	}
}

// Unknown reports whether a node's value is kept outside the files and was not found. The policy then holds a stand-in.
func (c *Config) Unknown(n *Node) bool { return slices.Contains(c.unknown, n) }
