package gateway

import (
	"slices"
	"strings"

	"github.com/hindcast/hindcast/routing"
)

// AlignWith renames the routes that another policy has under other names, so that the two can be
// compared on one log. Each gateway names routes in its own way, and the user has no say in it.
// A hindcast policy keeps its names.
func (c *Config) AlignWith(current *routing.Policy) {
	if c.Gateway == "" {
		return
	}
	// Names that both use are settled already.
	own := slices.DeleteFunc(slices.Clone(c.Policy.Routes), func(r routing.Route) bool { return current.RouteIndex(r.Name) >= 0 })
	theirs := slices.DeleteFunc(slices.Clone(current.Routes), func(r routing.Route) bool { return c.Policy.RouteIndex(r.Name) >= 0 })
	for _, route := range own {
		twins := slices.DeleteFunc(slices.Clone(theirs), func(other routing.Route) bool { return !c.sameTarget(route, other) })
		if len(twins) == 1 && !slices.ContainsFunc(own, func(r routing.Route) bool { return r.Name != route.Name && c.sameTarget(r, twins[0]) }) {
			c.rename(route.Name, twins[0])
		}
	}
}

// sameTarget reports whether one of the config's routes calls what another policy's does.
// A provider that the gateway does not know had to be given another name.
func (c *Config) sameTarget(own, other routing.Route) bool {
	agree := func(a, b string) bool { return a == "" || b == "" || strings.EqualFold(a, b) }
	name := c.source.gateway.providerName(other.Provider)
	return own.Model != "" && strings.EqualFold(own.Model, other.Model) && agree(own.Region, other.Region) &&
		(agree(own.Provider, name) || other.URL != "")
}

func (c *Config) rename(name string, to routing.Route) {
	route := &c.Policy.Routes[c.Policy.RouteIndex(name)]
	route.Name, route.Match = to.Name, to.Match
	for _, w := range c.Policy.Workloads {
		for i := range w.Chain {
			step := &w.Chain[i]
			if step.Route == name {
				step.Route = to.Name
			}
			for j := range step.Routes {
				if step.Routes[j].Route == name {
					step.Routes[j].Route = to.Name
				}
			}
		}
	}
}
