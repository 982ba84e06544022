// Package notation keeps advice to the keys that the user's own file can hold.
package notation

// Keys says how a file states facts about a route. The zero value is a hindcast policy, which has a key for each.
type Keys struct {
	// Gateway is set for a gateway's config.
	Gateway bool
	// Price, RequestRate and TokenRate are the gateway's own keys for those facts, where it has some that are read.
	Price, RequestRate, TokenRate string
}

// Convert is the way out where a gateway's config has no key for a fact.
const Convert = "convert the config with `hindcast export --to hindcast`"

// Either picks the words for a hindcast policy, or those for a gateway's config.
func (k Keys) Either(policy, gateway string) string {
	if k.Gateway {
		return gateway
	}
	return policy
}

// WherePrices says where a route's price can be given. It reads on from "give a price".
func (k Keys) WherePrices() string {
	if k.Price != "" {
		return "as " + k.Price + ", or with --prices"
	}
	return k.Either("in the policy or with --prices", "with --prices")
}
