package price

import (
	"cmp"
	"slices"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/internal/phrase"
	"github.com/hindcast/hindcast/internal/warning"
	"github.com/hindcast/hindcast/routing"
)

// Repricing says how the costs differ from those that the log states, or that the policy's prices give.
type Repricing struct {
	Routes []string `json:"routes"`
	// LoggedUSD is what the log states for the calls that were billed again, and PricedUSD what they now count as.
	LoggedUSD figure.Number `json:"logged_usd"`
	PricedUSD figure.Number `json:"priced_usd"`
	// WhatIf is set when a list replaces prices that were known. Otherwise prices only fill in where the log has a cost of 0.
	WhatIf bool `json:"what_if"`
}

// Repricing returns nil when every logged cost and stated price stands.
func (s *Sheet) Repricing(spend []Spend) (r *Repricing) {
	for i, sums := range spend {
		whatIf := sums.Costed > 0 && slices.ContainsFunc(s.ByRoute[i].Models, func(m Model) bool { return m.whatIf })
		if whatIf || sums.Logged != sums.Repriced {
			r = cmp.Or(r, &Repricing{})
			r.Routes, r.WhatIf = append(r.Routes, s.Routes[i].Name), r.WhatIf || whatIf
			r.LoggedUSD += figure.Number(sums.Logged)
			r.PricedUSD += figure.Number(sums.Repriced)
		}
	}
	return r
}

// FillingIn returns the list as it is without any what-if: it prices only the models that neither the log nor the policy does.
func (c *Catalogue) FillingIn() *Catalogue {
	filling := *c
	filling.fillsIn = true
	return &filling
}

// replacesKnown reports whether a listed model has other rates than it was billed at or, if the log does not say, than the policy states.
func (m *Model) replacesKnown(stated routing.Price) bool {
	if m.logsCosts() {
		return m.Check.otherRates()
	}
	return m.Answers > 0 && stated.Known() && !sameRates(m.Tariff.Price(), stated)
}

// warnOfTable says where a table that somebody typed does less, or more, than they will have meant.
// A published list is left alone: it has thousands of models, and all their rates. called is as for [Settle].
func (s *Sheet) warnOfTable(list *Catalogue, called []Route) {
	unused, inLog, noCache, noTokens := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, name := range list.typed {
		unused[name] = true
	}
	for i, route := range s.ByRoute {
		delete(unused, list.typed[route.key])
		for j, m := range route.Models {
			if delete(unused, list.typed[m.key]); m.Answers == 0 {
				continue
			}
			name := cmp.Or(m.Model, s.Routes[i].Model, s.Routes[i].Name)
			if m.Provider != "" {
				name = m.Provider + "/" + name
			}
			inLog[name] = true
			switch bills := called[i].Models[j].Bills; {
			case m.key == "":
			case len(bills) == 0 && m.Costed == m.Answers:
				noTokens[name] = true
			case list.models[m.key][rateKeys[cached]] == nil && slices.ContainsFunc(bills, func(b Bill) bool { return b.Cached > 0 }):
				noCache[name] = true
			}
		}
	}
	if len(unused) > 0 {
		s.Warnings.Add(warning.Serious.Of("%s: nothing in the log takes the price of %s; its models are %s", list.File, phrase.List(unused), phrase.List(inLog)))
	}
	if len(noCache) > 0 {
		s.Warnings.Add(warning.Grave.Of("%s has no price for the cached input of %s, so it counts at the full input price; add a column \"cached input per 1M tokens\"", list.File, phrase.List(noCache)))
	}
	if len(noTokens) > 0 {
		s.Warnings.Add(warning.Grave.Of("%s cannot change the cost of %s, since the log lacks their tokens; log input_tokens and output_tokens", list.File, phrase.List(noTokens)))
	}
}
