package gateway

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/hindcast/hindcast/internal/yamledit"
	"github.com/hindcast/hindcast/routing"
)

// Setting is one number in a gateway's config that can be tuned.
// Durations are in seconds, and NaN stands for a key that is left out.
type Setting struct {
	// Name is the dotted path in the file, such as "router_settings.num_retries".
	Name string
	// Key is the nearest key of a policy, such as "retries".
	Key string
	// Route is the route that it concerns, or "" for many.
	Route string
	// Value is what is in force, be it written, inherited or the gateway's default.
	Value float64
	// Values are the only ones worth trying. Nil allows any.
	Values []float64

	at    []*Node
	spell func(float64) string
}

// Off is the value of a key that is left out.
var Off = math.NaN()

// Offer adds a setting that is written to each of the nodes.
func (r *Reader) Offer(s Setting, spell func(float64) string, at ...*Node) {
	s.Name, s.at, s.spell = at[0].Name(), at, spell
	same := func(other Setting) bool {
		return other.Name == s.Name && slices.Equal(other.at[0].path(), at[0].path())
	}
	if i := slices.IndexFunc(r.settings, same); i < 0 {
		r.settings = append(r.settings, s)
	} else if r.settings[i].Route != s.Route {
		r.settings[i].Route = ""
	}
}

func PlainNumber(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

func Milliseconds(seconds float64) string { return PlainNumber(math.Round(seconds * 1000)) }

func SecondsOrOff(d time.Duration) float64 {
	if d == 0 {
		return Off
	}
	return d.Seconds()
}

// Settings lists what can be tuned in a gateway's config. A hindcast policy has none.
func (c *Config) Settings() []Setting { return c.settings }

// Text returns a value as the file would hold it, or "" for a key that is left out.
func (s Setting) Text(value float64) string {
	if math.IsNaN(value) {
		return ""
	}
	return s.spell(value)
}

// edits calls edit for each place where values, one for each setting, differ from the file.
func (c *Config) edits(values []float64, edit func(path []string, text string)) {
	for i, s := range c.settings {
		text := s.Text(values[i])
		if text == s.Text(s.Value) {
			continue
		}
		for _, n := range s.at {
			if text != "" || n.Given() {
				edit(n.path(), text)
			}
		}
	}
}

// With returns how the gateway would behave with these values, one for each of
// [Config.Settings]. The edited config is read afresh, so a value that the gateway
// would ignore changes nothing. Routes and workloads keep their order, and what
// has been learnt about them since, such as prices. It is safe for concurrent use.
func (c *Config) With(values []float64) (*routing.Policy, error) {
	edited, err := c.edited(values)
	if err != nil {
		return nil, err
	}
	p := edited.Policy
	p.Replicas = c.Policy.Replicas
	for i, route := range p.Routes {
		p.Routes[i] = c.Policy.Routes[i]
		p.Routes[i].Breakers = route.Breakers
	}
	return p, nil
}

func (c *Config) edited(values []float64) (*Config, error) {
	s := c.source
	c.edits(values, func(path []string, text string) { s.root = s.root.with(path, text) })
	return s.read()
}

// Rewrite returns the user's own file with these values in it and nothing else changed.
// It holds whatever keys the file held: save it with mode 0600 and show none of it.
func (c *Config) Rewrite(values []float64) ([]byte, error) {
	var edits []yamledit.Edit
	c.edits(values, func(path []string, text string) {
		document, _ := strconv.Atoi(path[0]) // an index by construction
		edit := yamledit.Edit{Document: document, Path: path[1:]}
		if text != "" {
			edit.Value = &yaml.Node{Kind: yaml.ScalarNode, Value: text}
		}
		edits = append(edits, edit)
	})
	text, err := yamledit.Apply(c.source.text, edits...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.source.file, err)
	}
	simulated, err := c.edited(values)
	if err != nil {
		return nil, err
	}
	written, err := List{c.source.gateway}.Parse(c.source.file, text)
	if err == nil && c.source.log != nil {
		err = written.Settle(*c.source.log)
	}
	if err != nil || written.Policy.Hash() != simulated.Policy.Hash() {
		return nil, fmt.Errorf("%s: the edited file would not behave as simulated; make the changes by hand", c.source.file)
	}
	return text, nil
}
