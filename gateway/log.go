package gateway

import (
	"slices"

	"github.com/hindcast/hindcast/routing"
)

// Log is what a log can say of a gateway that its config does not.
type Log struct {
	// FromProxy is set when only a gateway run as a proxy, and not as a library, could have written it.
	FromProxy bool
	// Workloads are the values of its workload field.
	Workloads []string
}

// Settle reads a gateway's config again in the light of its log. That can change
// breakers and matches, which it does in place. A hindcast policy stays as it is.
func (c *Config) Settle(log Log) error {
	if c.Gateway == "" {
		return nil
	}
	c.source.log = &log
	again, err := c.source.read()
	if err != nil {
		return err
	}
	for i, route := range again.Policy.Routes {
		c.Policy.Routes[i].Breakers = route.Breakers
	}
	for i, w := range again.Policy.Workloads {
		c.Policy.Workloads[i].Match = w.Match
	}
	c.Assumes, c.takesAll = again.Assumes, again.takesAll
	return nil
}

// takeUnnamedTraffic gives a log that names none of the config's workloads to the one that callers
// can have asked for, if there is just one. A gateway's config has no place for a match.
func (c *Config) takeUnnamedTraffic() {
	if c.source.log == nil || slices.ContainsFunc(c.Policy.Workloads, func(w routing.Workload) bool {
		return w.Match != nil || slices.Contains(c.source.log.Workloads, w.Name)
	}) {
		return
	}
	if entries := c.Entries(); len(entries) == 1 {
		w := &c.Policy.Workloads[entries[0]]
		w.Match, c.takesAll = AllTraffic(), w.Name
	}
}

// Entries returns the indexes of the workloads that callers are likely to ask for.
func (c *Config) Entries() (indexes []int) {
	for i, w := range c.Policy.Workloads {
		if !c.Inner[w.Name] {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
