package price

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/hindcast/hindcast/analysis/figure"
)

// listing is one entry of a price list. Its values may be of any type without spoiling the price.
type listing map[string]any

// rateKeys holds the key of each kind's rate. A size of prompt and a tier are suffixes to it.
var rateKeys = [kinds]string{
	fresh: "input_cost_per_token", cached: "cache_read_input_token_cost", written: "cache_creation_input_token_cost",
	writtenForAnHour: "cache_creation_input_token_cost_above_1hr", output: "output_cost_per_token",
}

var (
	tierSuffixes = map[Tier]string{Batch: "_batches", Flex: "_flex", Priority: "_priority"}
	sizeSuffix   = regexp.MustCompile(`_cost(?:_per_token)?(?:_above_1hr)?(_above_(\d+)(k?)_tokens)`)
)

// number returns a value, or NaN.
func (l listing) number(key string) float64 {
	if x, ok := l[key].(float64); ok {
		return x
	}
	return math.NaN()
}

// rates returns the rates whose keys end in a suffix, and NaN for the others.
func (l listing) rates(suffix string) (rates byKind) {
	for k, key := range rateKeys {
		rates[k] = l.number(key + suffix)
	}
	rates[cached] = figure.Or(rates[cached], l.number("input_cost_per_token_cache_hit"+suffix))
	return rates
}

// listedBand is a band as it is listed: NaN where it has no rate of its own.
type listedBand struct {
	band
	// suffix ends the keys of its rates.
	suffix string
}

// bands returns the standard rates, smallest prompts first. They come from a table of ranges or from keys with a size.
func (l listing) bands() []listedBand {
	bySize := map[float64]listedBand{0: {band: band{0, l.rates("")}}}
	for key := range l {
		if m := sizeSuffix.FindStringSubmatch(key); m != nil {
			size, _ := strconv.ParseFloat(m[2], 64) // it is all digits
			if m[3] == "k" {
				size *= 1000
			}
			bySize[size] = listedBand{band{size, l.rates(m[1])}, m[1]}
		}
	}
	table, _ := l["tiered_pricing"].([]any)
	for _, row := range table {
		row, _ := row.(map[string]any)
		if sizes, _ := row["range"].([]any); len(sizes) == 2 {
			if from, ok := sizes[0].(float64); ok && from >= 0 {
				bySize[from] = listedBand{band{from, or(listing(row).rates(""), l.rates(""))}, "_in_table"}
			}
		}
	}
	bands := slices.SortedFunc(maps.Values(bySize), func(a, b listedBand) int { return cmp.Compare(a.above, b.above) })
	if l["mode"] == "embedding" {
		bands[0].rates[output] = figure.Or(bands[0].rates[output], 0)
	}
	return bands
}

func or(rates, fallback byKind) byKind {
	for k := range rates {
		rates[k] = figure.Or(rates[k], fallback[k])
	}
	return rates
}

// priced reports whether the entry is a model with token prices.
func (l listing) priced() bool {
	rates := l.bands()[0].rates
	return !math.IsNaN(rates[fresh] + rates[output])
}

// complete gives the cache's tokens a rate where none is listed: that of fresh input, and for an hour no less than for minutes.
func complete(rates byKind) byKind {
	rates[cached], rates[written] = figure.Or(rates[cached], rates[fresh]), figure.Or(rates[written], rates[fresh])
	rates[writtenForAnHour] = max(figure.Or(rates[writtenForAnHour], 0), rates[written])
	return rates
}

// tierFactors returns how a tier scales each standard rate, for the rates that it does not list itself.
func (l listing) tierFactors(tier Tier) (factors byKind) {
	usual := 1.0
	if tier == Batch {
		usual = 0.5 // what providers charge, and LiteLLM assumes, where the list is silent
	}
	standard, own := l.rates(""), l.rates(tierSuffixes[tier])
	for k := range kinds {
		factors[k] = figure.Or(figure.Ratio(own[k], standard[k]), usual)
		if k == fresh {
			usual = factors[k]
		}
	}
	return factors
}

// maxUSDPerToken is ten times the dearest model's price. More is a price per thousand or per million.
const maxUSDPerToken = 0.01

func (l listing) tariff(tier Tier) (t Tariff, err error) {
	bands, factors := l.bands(), l.tierFactors(tier)
	standard := bands[0].rates
	for _, b := range bands {
		standard = or(b.rates, standard)
		rates := complete(standard)
		if tier != Standard {
			for k := range rates {
				rates[k] *= factors[k]
			}
			rates = or(l.rates(b.suffix+tierSuffixes[tier]), rates)
		}
		for k, rate := range rates {
			if rate < 0 || rate > maxUSDPerToken {
				return Tariff{}, fmt.Errorf("has %g for %s; give USD per single token, such as 2.5e-6", rate, rateKeys[k])
			}
		}
		t.add(b.above, rates)
	}
	return t, nil
}
