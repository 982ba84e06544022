//go:build conformance

package price

import (
	"testing"

	"github.com/hindcast/hindcast/internal/testkit"
)

func TestLiteLLMsCatalogue(t *testing.T) {
	c := testkit.Must(ReadCatalogue(testkit.Corpus(t, "real/prices/model_prices_and_context_window.json")))
	long, stepped := Usage{Input: 600_000, Cached: 1000, CacheWrite: 1000, HourWrite: 500, Output: 1000}, 0
	for key, l := range c.models {
		for _, tier := range []Tier{Standard, Batch, Flex, Priority} {
			tariff, err := c.tariff(key, tier)
			if err != nil {
				t.Log(err) // a few entries are per million tokens by mistake
				break
			}
			if !(tariff.Cost(long) >= 0) {
				t.Errorf("%s, %s: a long call costs %v", key, tier, tariff.Cost(long))
			}
			if listed := l.number("input_cost_per_token" + tierSuffixes[tier]); listed > 0 && l["tiered_pricing"] == nil {
				testkit.Near(t, key, tariff.Cost(Usage{Input: 1000}), 1000*listed, 1e-9)
			}
			if tier == Standard && len(tariff.Steps()) > 0 {
				stepped++
			}
		}
	}
	if t.Logf("%d models, %d with steps", len(c.models), stepped); stepped == 0 {
		t.Error("no model has a step")
	}
}
