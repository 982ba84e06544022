package gateway

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Unmodelled names the settings that affect routing and that the policy leaves out. The config may be nil.
func (c *Config) Unmodelled() (keys []string) {
	for _, n := range c.leftOut() {
		keys = append(keys, n.Key)
	}
	return fewNames(keys)
}

// UnmodelledChanges names the settings in which a gateway's config differs from an earlier one, which may be nil,
// and that their policies leave out. A hindcast policy says all that it does, and so has none.
func (c *Config) UnmodelledChanges(before *Config) (keys []string) {
	if c.Gateway == "" {
		return nil
	}
	unmatched := before.leftOut()
	for _, n := range c.leftOut() {
		if i := slices.IndexFunc(unmatched, func(old Note) bool { return old.value == n.value }); i >= 0 {
			unmatched = slices.Delete(unmatched, i, i+1)
		} else {
			keys = append(keys, n.Key)
		}
	}
	for _, n := range unmatched {
		keys = append(keys, n.Key)
	}
	return fewNames(keys)
}

func (c *Config) leftOut() []Note {
	if c == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Notes), func(n Note) bool { return n.value == "" })
}

func fewNames(keys []string) []string {
	const most = 4
	if keys = slices.Compact(slices.Sorted(slices.Values(keys))); len(keys) > most {
		return append(keys[:most-1], fmt.Sprintf("%d more settings", len(keys)-most+1))
	}
	return keys
}

// fingerprint is equal for two settings of one name and value, wherever in a list each stands. It is a hash, since a value may hold a key.
func (n *Node) fingerprint() string {
	place := slices.DeleteFunc(n.path(), func(key string) bool { _, err := strconv.Atoi(key); return err == nil })
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(place, ".")+n.content())))
}

func (n *Node) content() string {
	var items []string
	for _, item := range n.Items {
		items = append(items, strconv.Quote(item.Key)+item.content())
	}
	slices.Sort(items) // a list's items are keyed by their index, and so keep their order
	return fmt.Sprintf("%q%v", n.Text, items)
}
