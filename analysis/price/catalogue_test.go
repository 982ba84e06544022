package price

import (
	"strings"
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

const list = `{
	"sample_spec": {"input_cost_per_token": "a number"}, "note": "text",
	"big": {
		"litellm_provider": "acme", "input_cost_per_token": 2e-6, "output_cost_per_token": 10e-6,
		"cache_read_input_token_cost": 0.2e-6, "cache_creation_input_token_cost": 2.5e-6, "cache_creation_input_token_cost_above_1hr": 4e-6,
		"input_cost_per_token_above_200k_tokens": 4e-6, "output_cost_per_token_above_200k_tokens": 15e-6,
		"cache_read_input_token_cost_above_200k_tokens": 0.4e-6, "cache_creation_input_token_cost_above_1hr_above_200k_tokens": 8e-6,
		"input_cost_per_token_flex": 1e-6, "output_cost_per_token_flex": 4e-6,
		"input_cost_per_token_priority": 3e-6, "output_cost_per_token_priority": 20e-6, "input_cost_per_token_above_200k_tokens_priority": 7e-6
	},
	"small": {"input_cost_per_token": 0.1e-6, "output_cost_per_token": 0.4e-6, "input_cost_per_token_batches": 0.02e-6, "output_cost_per_token_batches": 0.1e-6},
	"cloud/eu/big": {"input_cost_per_token": 5e-6, "output_cost_per_token": 5e-6},
	"ranged": {"tiered_pricing": [
		{"range": [0, 32000.0], "input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6},
		{"range": [32000.0, 128000.0], "input_cost_per_token": 3e-6, "output_cost_per_token": 6e-6}]},
	"embed": {"mode": "embedding", "input_cost_per_token": 0.1e-6},
	"hit": {"input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6, "input_cost_per_token_cache_hit": 0.1e-6}
}`

func catalogueOf(t *testing.T, text string) (*Catalogue, error) {
	return ReadCatalogue(testkit.Save(t, t.TempDir(), "prices.json", text))
}

func TestListedCostsWorkedByHand(t *testing.T) {
	c := testkit.Must(catalogueOf(t, list))
	short, long := Usage{Input: 100_000, Output: 1000}, Usage{Input: 300_000, Output: 1000}
	for name, call := range map[string]struct {
		model, tier string
		Usage
		usd float64
	}{
		"short":                       {"big", "default", short, 0.2 + 0.01},
		"at the step":                 {"big", "", Usage{Input: 200_000}, 0.4},
		"long":                        {"big", "", long, 1.2 + 0.015},
		"long by its cached tokens":   {"big", "", Usage{Input: 300_000, Cached: 250_000}, 0.2 + 0.1},
		"cached beside the input":     {"big", "", Usage{Input: 50_000, Cached: 250_000}, 0.2 + 0.1},
		"writes of two lifetimes":     {"big", "", Usage{Input: 100_000, CacheWrite: 60_000, HourWrite: 20_000}, 0.08 + 0.1 + 0.08},
		"long, written for an hour":   {"big", "", Usage{Input: 300_000, CacheWrite: 300_000, HourWrite: 300_000}, 2.4},
		"flex":                        {"big", "flex", short, 0.1 + 0.004},
		"flex, long":                  {"big", "FLEX", long, 0.6 + 0.006},
		"priority, long":              {"big", "priority", long, 2.1 + 0.03},
		"batch as listed":             {"small", "batch", short, 0.002 + 0.0001},
		"batch at half":               {"big", "batch", Usage{Input: 100_000, Cached: 50_000, Output: 1000}, (0.1 + 0.01 + 0.01) / 2},
		"a tier without rates":        {"small", "priority", short, 0.01 + 0.0004},
		"a cache without rates":       {"small", "", Usage{Input: 100_000, Cached: 30_000, CacheWrite: 30_000, HourWrite: 10_000}, 0.01},
		"first range":                 {"ranged", "", Usage{Input: 32_000, Output: 1000}, 0.032 + 0.002},
		"past the last range":         {"ranged", "", long, 0.9 + 0.006},
		"an embedding":                {"embed", "", short, 0.01},
		"another key for a cache hit": {"hit", "", Usage{Input: 100_000, Cached: 100_000}, 0.01},
	} {
		testkit.Near(t, name, testkit.Must(c.tariff(call.model, ParseTier(call.tier))).Cost(call.Usage), call.usd, 1e-9)
	}
}

func TestModelsAreFoundAsLogsNameThem(t *testing.T) {
	c := testkit.Must(catalogueOf(t, list))
	for name, want := range map[Name]string{
		{Model: "BIG-2026-01-15"}:                           "big",
		{Model: "acme/big"}:                                 "big",
		{Model: "other/big"}:                                "",
		{Provider: "cloud", Region: "EU", Model: "big"}:     "cloud/eu/big",
		{Provider: "cloud", Region: "us", Model: "big"}:     "big",
		{Provider: "hosted_vllm", Model: "hosted_vllm/big"}: "",
		{Provider: "hosted_vllm", Model: "small"}:           "small",
		{Model: "sample_spec"}:                              "",
	} {
		if got := c.find(name); got != want {
			t.Errorf("%#v: got %q, want %q", name, got, want)
		}
	}
}

func TestBadPriceLists(t *testing.T) {
	for text, says := range map[string]string{
		`[1]`: "a price list looks like", `{"fast": {"mode": "chat"}}`: "lists no token prices",
		`{"fast": {"input_cost_per_token": 2.5, "output_cost_per_token": 10}}`:                                      "per single token",
		`{"fast": {"input_cost_per_token": 1e-6, "output_cost_per_token": 1e-6, "cache_read_input_token_cost": 3}}`: "3 for cache_read_input_token_cost",
	} {
		c, err := catalogueOf(t, text)
		if err == nil {
			_, err = c.tariff("fast", Standard)
		}
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
