package live

import (
	"math"

	"github.com/tidwall/gjson"

	"github.com/hindcast/hindcast/routing"
)

// usage is an answer's tokens as the log counts them: input includes the cache's, and output the reasoning. Nil is unknown.
type usage struct {
	input, cached, cacheWrite, cacheWrite1h, output, reasoning *int
	// billedUSD is what the provider says that it charged.
	billedUSD *float64
}

// readUsage reads a usage object in any provider's words.
func readUsage(object gjson.Result) usage {
	count := func(paths ...string) *int {
		for _, path := range paths {
			if n := object.Get(path); n.Type == gjson.Number && n.Num >= 0 && n.Num <= math.MaxInt32 {
				return new(int(n.Num))
			}
		}
		return nil
	}
	u := usage{
		input:  count("prompt_tokens"),
		output: count("completion_tokens"),
		// After OpenAI's name come DeepSeek's, Mistral's, Anthropic's and Together's.
		cached:       count("prompt_tokens_details.cached_tokens", "prompt_cache_hit_tokens", "num_cached_tokens", "cache_read_input_tokens", "cached_tokens"),
		cacheWrite:   count("prompt_tokens_details.cache_write_tokens", "prompt_tokens_details.cache_creation_tokens", "cache_creation_input_tokens"),
		cacheWrite1h: count("prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens", "cache_creation.ephemeral_1h_input_tokens"),
		reasoning:    count("completion_tokens_details.reasoning_tokens", "reasoning_tokens"),
		billedUSD:    statedBill(object),
	}
	if u.input == nil {
		return u
	}
	u.addUncounted(count("total_tokens"))
	if *u.input == 0 && routing.Or(u.output, 0) == 0 { // a server that does not count
		return usage{billedUSD: u.billedUSD}
	}
	return u
}

// addUncounted adds what a provider bills but keeps outside prompt_tokens and completion_tokens.
//
// xAI's 10 + 5 with 1,000 of reasoning has a total of 1,015. Gemini gives the same total without naming the 1,000.
func (u *usage) addUncounted(total *int) {
	output, reasoning := routing.Or(u.output, 0), routing.Or(u.reasoning, 0)
	cache := routing.Or(u.cached, 0) + routing.Or(u.cacheWrite, 0)
	rest := routing.Or(total, 0) - *u.input - output
	if cache > *u.input || cache > 0 && rest == cache && rest != reasoning {
		*u.input += cache
		rest -= cache
	}
	switch {
	case rest > 0 && reasoning == 0:
		u.output, u.reasoning = new(output+rest), new(rest)
	case rest > 0:
		u.output = new(output + rest)
	case reasoning > output:
		u.output = new(output + reasoning)
	}
}

// statedBill returns xAI's or OpenRouter's own charge, which covers searches and whichever model answered.
// Any other "cost" is in an unknown currency.
func statedBill(object gjson.Result) *float64 {
	const ticksPerUSD = 1e10
	amount := func(path string) float64 {
		if n := object.Get(path); n.Type == gjson.Number && n.Num >= 0 {
			return n.Num
		}
		return math.NaN()
	}
	usd := amount("cost_in_usd_ticks") / ticksPerUSD
	switch ownKey := object.Get("is_byok"); {
	case ownKey.Bool(): // the cost is then only OpenRouter's fee
		usd = amount("cost") + amount("cost_details.upstream_inference_cost")
	case ownKey.Exists() || object.Get("cost_details").Exists():
		usd = amount("cost")
	}
	if math.IsNaN(usd) || math.IsInf(usd, 0) {
		return nil
	}
	return &usd
}

// cost returns the provider's own bill, or else the tokens at a route's rates. It is NaN when unknown.
func (u *usage) cost(rates *routing.Rates) float64 {
	switch {
	case u.billedUSD != nil:
		return *u.billedUSD
	case u.input == nil || u.output == nil:
		return math.NaN()
	}
	count := func(n *int) float64 { return float64(routing.Or(n, 0)) }
	return rates.Cost(routing.Usage{Input: count(u.input), Output: count(u.output), Cached: count(u.cached), CacheWrite: count(u.cacheWrite)})
}
