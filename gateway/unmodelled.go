package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// leftOut is a part of a config that may affect routing and that the policy does not follow.
type leftOut struct {
	at *Node
	// noted is set if the user is told of it. The rest count only between two configs of one gateway.
	noted bool
	// paired is set if it counts only where both configs have its place, and the same context.
	paired  bool
	context string
}

// Watch marks nodes that the policy does not follow, so that a change in one is not taken to do nothing.
func (r *Reader) Watch(nodes ...*Node) {
	for _, n := range nodes {
		if n.Given() && !inert(n) {
			r.leftOut = append(r.leftOut, leftOut{at: n})
		}
	}
}

// WatchRest watches a section's keys, but for the space-separated ones, which are followed or harmless.
// A key that nobody foresaw is thus watched.
func (r *Reader) WatchRest(section *Node, except string) {
	for _, n := range section.Items {
		if !slices.Contains(strings.Fields(except), n.Key) {
			r.Watch(n)
		}
	}
}

// WatchAddress watches the space-separated keys that say where a target is. A new target may bring its own.
func (r *Reader) WatchAddress(target *Node, keys string) {
	for key := range strings.FieldsSeq(keys) {
		r.leftOut = append(r.leftOut, leftOut{at: target.Get(key), paired: true})
	}
}

// Unmodelled names the settings that affect routing and that the policy leaves out. The config may be nil.
func (c *Config) Unmodelled() (keys []string) {
	for _, p := range c.fingerprints(false) {
		keys = append(keys, p.key)
	}
	return fewNames(keys)
}

// UnmodelledChanges names the settings in which a gateway's config differs from an earlier one, which may be nil,
// and that their policies leave out. A hindcast policy says all that it does, and so has none.
func (c *Config) UnmodelledChanges(before *Config) []string {
	if c.Gateway == "" {
		return nil
	}
	alike := before != nil && before.Gateway == c.Gateway
	was, now := before.fingerprints(alike), c.fingerprints(alike)
	return fewNames(append(unmatched(was, now), unmatched(now, was)...))
}

// unmatched names those of own that the other config does not have.
func unmatched(own, others []fingerprint) (keys []string) {
	places, counts := map[string]bool{}, map[[2]string]int{}
	for _, p := range others {
		places[p.place] = true
		counts[[2]string{p.place, p.value}]++
	}
	for _, p := range own {
		id := [2]string{p.place, p.value}
		if counts[id]--; counts[id] < 0 && (!p.paired || places[p.place]) {
			keys = append(keys, p.key)
		}
	}
	return keys
}

// fewNames puts the likeliest causes first: the strategy of a whole router, then the rest by how much of the file they govern.
func fewNames(keys []string) []string {
	const most = 4
	depth := func(key string) int {
		if strings.Contains(key, "strategy") {
			return 0
		}
		return 1 + strings.Count(key, ".")
	}
	slices.SortFunc(keys, func(a, b string) int { return cmp.Or(depth(a)-depth(b), strings.Compare(a, b)) })
	if keys = slices.Compact(keys); len(keys) > most {
		return append(keys[:most-1], fmt.Sprintf("%d more settings", len(keys)-most+1))
	}
	return keys
}
