// Package price is the one biller. It reads price lists, settles what each of a route's
// models charges, checks that against logged costs, and says what a call costs.
//
// An unknown amount is NaN, which carries through sums and so never passes for zero.
package price

import (
	"math"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
)

// Usage counts one call's tokens. Input includes Cached and CacheWrite, and CacheWrite includes HourWrite.
type Usage struct {
	Input, Cached, CacheWrite, HourWrite, Output float64
}

// The kinds of token that have a rate of their own.
const (
	fresh = iota // input that the cache had no part in
	cached
	written
	writtenForAnHour
	output
	kinds
)

// byKind holds a count of tokens, or a rate in USD per token, for each kind.
type byKind [kinds]float64

// prompt returns how many tokens of the prompt were fresh, and its whole size.
func (u *Usage) prompt() (fresh, size float64) {
	if fresh = u.Input - u.Cached - u.CacheWrite; fresh <= -1 { // this log counts the cache's tokens beside the input, as Anthropic's API does
		return u.Input, u.Input + u.Cached + u.CacheWrite
	}
	return fresh, u.Input
}

// tokens splits the usage into kinds that do not overlap, and returns the prompt's size.
func (u *Usage) tokens() (byKind, float64) {
	fresh, size := u.prompt()
	return byKind{fresh, u.Cached, u.CacheWrite - u.HourWrite, u.HourWrite, u.Output}, size
}

func (r byKind) times(factor float64) byKind {
	for k := range r {
		r[k] *= factor
	}
	return r
}

// band holds the rates for a prompt of more than so many tokens. They apply to the whole call.
type band struct {
	above float64
	rates byKind
}

// Tariff is what calls cost, by the size of their prompt. The zero value is an unknown price.
type Tariff struct {
	bands []band // smallest prompts first
}

// Flat returns the tariff that has one set of rates.
func Flat(r routing.Rates) Tariff {
	if math.IsNaN(r.Input + r.Output) {
		return Tariff{}
	}
	return flat(byKind{r.Input, r.Cached, r.CacheWrite, r.CacheWrite, r.Output})
}

func flat(rates byKind) Tariff { return Tariff{[]band{{0, rates}}} }

// Known reports whether there is a price.
func (t Tariff) Known() bool { return len(t.bands) > 0 }

// bandOf returns the index of the band for a prompt's size.
func (t Tariff) bandOf(prompt float64) int {
	i := len(t.bands) - 1
	for i > 0 && !(prompt > t.bands[i].above) {
		i--
	}
	return i
}

// ratesAbove returns the rates for the prompts just over a size.
func (t Tariff) ratesAbove(size float64) byKind { return t.bands[t.bandOf(size+1)].rates }

// Costs returns what a call's prompt costs, and what the whole call does. Replays spend their time here, so it copies nothing.
func (t Tariff) Costs(u *Usage) (prompt, whole float64) {
	if !t.Known() {
		return math.NaN(), math.NaN()
	}
	uncached, size := u.prompt()
	r := &t.bands[t.bandOf(size)].rates
	prompt = uncached*r[fresh] + u.Cached*r[cached] + (u.CacheWrite-u.HourWrite)*r[written] + u.HourWrite*r[writtenForAnHour]
	if r[output] == 0 { // as for embeddings, whose logs often count no output
		return prompt, prompt
	}
	return prompt, prompt + u.Output*r[output]
}

// Cost returns what an answered call costs.
func (t Tariff) Cost(u Usage) float64 {
	_, whole := t.Costs(&u)
	return whole
}

// Abandoned returns the bill for a call that was cut, cancelled or lost, from what its prompt and its whole answer would cost.
func Abandoned(b routing.Billing, prompt, whole float64) float64 {
	switch b {
	case routing.BillNone:
		return 0
	case routing.BillInput:
		return prompt
	}
	return whole
}

// Price returns the rates for a short prompt, as a policy states them.
func (t Tariff) Price() routing.Price {
	if !t.Known() {
		return routing.Price{}
	}
	rates := t.bands[0].rates
	perMillion := func(kind int) *float64 {
		if (kind == cached || kind == written) && rates[kind] == rates[fresh] {
			return nil
		}
		return new(figure.Significant(rates[kind]*1e6, 9))
	}
	return routing.Price{Input: perMillion(fresh), Output: perMillion(output), CachedInput: perMillion(cached), CacheWrite: perMillion(written)}
}

// Steps returns the sizes of prompt above which the rates change.
func (t Tariff) Steps() (sizes []float64) {
	for _, b := range t.bands[min(1, len(t.bands)):] {
		sizes = append(sizes, b.above)
	}
	return sizes
}

// add appends a band, unless it repeats the last.
func (t *Tariff) add(above float64, rates byKind) {
	if n := len(t.bands); n == 0 || t.bands[n-1].rates != rates {
		t.bands = append(t.bands, band{above, rates})
	}
}

// WithHourWrites returns the tariff for calls of which it is only known that this share of the cache writes is kept for an hour.
func (t Tariff) WithHourWrites(share float64) Tariff {
	if !(share > 0) {
		return t
	}
	t.bands = slices.Clone(t.bands)
	for i := range t.bands {
		rates := &t.bands[i].rates
		rates[written] += share * (rates[writtenForAnHour] - rates[written])
	}
	return t
}

// share is a tariff, and how many tokens of each kind were billed at it.
type share struct {
	Tariff
	tokens byKind
}

// blend returns the mean of the known tariffs. A kind of token that none of them billed is weighted like fresh input.
func blend(shares []share) (mean Tariff) {
	shares = slices.DeleteFunc(slices.Clone(shares), func(s share) bool { return !s.Known() || !(s.tokens[fresh] > 0) })
	if len(shares) == 0 {
		return Tariff{}
	}
	if !slices.ContainsFunc(shares, func(s share) bool { return !slices.Equal(s.bands, shares[0].bands) }) {
		return shares[0].Tariff
	}
	var total byKind
	sizes := []float64{0}
	for _, s := range shares {
		for k, n := range s.tokens {
			total[k] += n
		}
		sizes = append(sizes, s.Steps()...)
	}
	slices.Sort(sizes)
	for _, size := range slices.Compact(sizes) {
		var rates byKind
		for _, s := range shares {
			for k, rate := range s.ratesAbove(size) {
				rates[k] += rate * figure.Or(figure.Ratio(s.tokens[k], total[k]), s.tokens[fresh]/total[fresh])
			}
		}
		mean.add(size, rates)
	}
	return mean
}
