package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// Native is the name under which [Export] writes a hindcast policy.
const Native = "hindcast"

// Exported is a policy in a gateway's terms.
type Exported struct {
	Gateway string `json:"gateway"`
	// Assumes is as in [Config].
	Assumes string `json:"assumes,omitempty"`
	// Text is the file. It refers to keys by the names of environment variables.
	Text []byte `json:"-"`
	// Policy is Text read back: what the gateway will really do.
	Policy *routing.Policy `json:"-"`
	// Losses are the ways in which that differs from the source.
	Losses []Loss `json:"losses"`
	// Remaining is what the user must still do before the file can serve traffic.
	Remaining []string `json:"remaining"`
}

// Export writes a config's policy for a gateway, one of [Names] or [Native].
// The losses are found by reading the result back, so no writer can forget one.
func Export(c *Config, name string) (*Exported, error) {
	if name = strings.ToLower(strings.TrimSpace(name)); name == Native {
		return &Exported{Gateway: name, Text: c.Policy.YAML(), Policy: c.Policy, Losses: []Loss{}, Remaining: []string{}}, nil
	}
	i := slices.IndexFunc(dialects, func(d *dialect) bool { return d.name == name })
	if i < 0 {
		return nil, fmt.Errorf("cannot export to %q; use one of %s, %s", name, strings.Join(Names(), ", "), Native)
	}
	p, err := callable(c.Policy)
	if err != nil {
		return nil, err
	}
	w := &writer{Policy: p, gateway: name, roundTrip: c.Gateway == name, remaining: []string{}, names: map[string]string{}}
	if c.Gateway != "" {
		w.remind("keys and addresses are never copied from %s; add those of any route that is not at its provider's usual address", c.source.file)
	}
	text, err := dialects[i].write(w)
	if err != nil {
		return nil, err
	}
	written, err := Parse("the exported config", text)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be put in %s's terms: %w", c.source.file, name, err)
	}
	return &Exported{
		Gateway: name, Assumes: written.Assumes, Text: text, Policy: written.Policy,
		Losses: w.losses(written.Policy), Remaining: w.remaining,
	}, nil
}

// callable returns the policy without the routes that its contracts bar, which no gateway would know to avoid.
func callable(p *routing.Policy) (*routing.Policy, error) {
	p = p.Clone()
	for i := range p.Workloads {
		w := &p.Workloads[i]
		for j := range w.Chain {
			members := slices.DeleteFunc(slices.Clone(w.Chain[j].Members()), func(m routing.Member) bool {
				return m.Weight == 0 || w.Contract.Breach(&p.Routes[p.RouteIndex(m.Route)]) != ""
			})
			group := stepOf(members)
			w.Chain[j].Route, w.Chain[j].Routes = group.Route, group.Routes
		}
		if w.Chain = slices.DeleteFunc(w.Chain, func(s routing.Step) bool { return s.Route == "" && s.Routes == nil }); len(w.Chain) == 0 {
			return nil, p.Errorf("workloads."+w.Name+".chain", "no route meets the contract; hindcast explain says why")
		}
	}
	return p, nil
}

// writer holds a policy on its way to a gateway.
type writer struct {
	*routing.Policy
	gateway string
	// roundTrip is set when the policy was read from the same gateway.
	roundTrip bool
	remaining []string
	// names holds the name under which a workload is read back, where that is another.
	names map[string]string
}

func (w *writer) remind(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(w.remaining, text) {
		w.remaining = append(w.remaining, text)
	}
}

func (w *writer) route(name string) *routing.Route { return &w.Routes[w.RouteIndex(name)] }

// model returns the model to ask a route's provider for.
func (w *writer) model(r *routing.Route) string {
	if r.Model == "" {
		w.remind("route %s names no model; its own name stands in for one", r.Name)
	}
	return cmp.Or(r.Model, r.Name)
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// keyVariable names the environment variable that is to hold a route's key.
func keyVariable(r *routing.Route) string {
	return cmp.Or(r.APIKeyEnv, notInVariable.ReplaceAllString(strings.ToUpper(cmp.Or(r.Provider, r.Name)), "_")+"_API_KEY")
}

// catchesAll reports whether a workload takes every request that comes to it.
func catchesAll(w *routing.Workload) bool { return len(w.Selector()) == 0 }

// retriesOf returns how often a step retries each class, as the engine would.
func retriesOf(w *routing.Workload, step int) (counts [routing.NumClasses]int) {
	for class, n := range w.RetriesFor(step) {
		counts[class] = min(n, cmp.Or(w.MaxAttempts, math.MaxInt32)-1)
	}
	return counts
}

// mostRetries returns the largest of a step's counts.
func mostRetries(w *routing.Workload, step int) int {
	counts := retriesOf(w, step)
	return slices.Max(counts[:])
}

// cutOf returns when a step's attempt is cut at the latest, for a gateway that has no deadline. 0 is never.
func cutOf(w *routing.Workload, step int) (cut time.Duration) {
	cut = w.Chain[step].Timeout
	if all := w.Contract.Deadline - w.Contract.Reserve; w.Contract.Deadline > 0 && (cut == 0 || cut > all) {
		return all
	}
	return cut
}

// capOf returns a rule's longest backoff, within the range that gateways take.
func capOf(rule routing.RetryRule) time.Duration {
	return min(max(routing.Or(rule.Cap, routing.DefaultCap), time.Millisecond), 24*time.Hour)
}

// failuresToOpen returns the fewest failures that open a breaker.
func failuresToOpen(b routing.Breaker) int {
	counts := []int{b.ConsecutiveFailures, b.FailureCount, 0}
	if b.FailureRate > 0 {
		counts[2] = max(1, int(math.Ceil(b.FailureRate*float64(*b.WithDefaults().MinSamples))))
	}
	return slices.Min(slices.DeleteFunc(counts, func(n int) bool { return n == 0 }))
}

// outageBreaker returns the breaker of a route that an outage opens, with its defaults.
func outageBreaker(r *routing.Route) (routing.Breaker, bool) {
	for _, b := range r.Breakers {
		if b.On().Has(routing.Overload) {
			return b.WithDefaults(), true
		}
	}
	return routing.Breaker{}, false
}

func indentedJSON(v any) ([]byte, error) {
	var out strings.Builder
	enc := json.NewEncoder(&out)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return []byte(out.String()), err
}
