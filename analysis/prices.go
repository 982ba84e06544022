package analysis

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/routing"
)

// settlePrices gives each model of each route one price, and copies the routes' prices into every policy.
func (r *reader) settlePrices(ctx context.Context) error {
	if err := r.listModels(); err != nil {
		return err
	}
	if err := r.sampleBills(ctx); err != nil {
		return err
	}
	listed := false
	for i := range r.Routes {
		prices, stated := &r.prices[i], r.statedRoute(i)
		if err := prices.Settle(&stated, r.opts.Prices, !r.opts.MeasureOnly); err != nil {
			return err
		}
		if prices.Overrides(stated.Price) {
			r.warn("route %q: %s overrides the policy's price", stated.Name, r.opts.Prices.File)
		}
		r.warnOfPrices(stated.Name, prices.Models)
		r.Routes[i].Price, r.Prices = prices.Price, append(r.Prices, routePrice(stated.Name, prices))
		listed = listed || slices.ContainsFunc(prices.Models, func(m price.Model) bool { return m.Source == price.Listed })
	}
	if r.opts.Prices != nil && !listed {
		r.warn("%s lists none of the routes' models, so it changes nothing", r.opts.Prices.File)
	}
	return r.pricePolicies()
}

// listModels lists the models that each route's calls name, and gives each shape its own.
func (r *reader) listModels() error {
	type key struct {
		route uint16
		price.Name
	}
	r.prices = make([]price.Route, len(r.Routes))
	index, spellings := map[key]uint16{}, map[string]string{}
	for i := range r.prices {
		r.prices[i].Models, index[key{route: uint16(i)}] = make([]price.Model, 1), 0
	}
	for _, s := range r.shapes {
		if !s.isCall() {
			continue
		}
		k, models := key{s.route, price.Name{Tier: price.ParseTier(s.tier)}}, &r.prices[s.route].Models
		if s.target.model != "" {
			if _, ok := spellings[s.provider]; !ok {
				spellings[s.provider] = r.opts.Prices.Spelling(s.provider, sameProvider)
			}
			k.Provider, k.Model, k.Region = spellings[s.provider], strings.TrimPrefix(s.target.model, s.provider+"/"), s.region
		}
		if _, ok := index[k]; !ok {
			if len(*models) > math.MaxUint16 {
				return fmt.Errorf("route %q has over %d models; the log's model column must name a model, not a call", r.Routes[s.route].Name, math.MaxUint16)
			}
			index[k], *models = uint16(len(*models)), append(*models, price.Model{Name: k.Name})
		}
		s.modelIndex = index[k]
		m := &(*models)[s.modelIndex]
		m.Answers, m.Costed = m.Answers+float64(s.answers), m.Costed+float64(s.costed)
	}
	return nil
}

// statedRoute returns a route with the first price that a policy gives it. A model that only the log
// gave it is left out where answers name their own, since it is just the first of those that were called.
func (r *reader) statedRoute(index int) routing.Route {
	route, statedModel := r.Routes[index], ""
	for _, p := range r.opts.policies() {
		i := p.RouteIndex(route.Name)
		if i < 0 {
			continue
		}
		statedModel = cmp.Or(statedModel, p.Routes[i].Model)
		switch given := p.Routes[i].Price; {
		case !given.Known():
		case !route.Price.Known():
			route.Price = given
		case *given.Input != *route.Price.Input || *given.Output != *route.Price.Output:
			r.warn("route %q: the price in %s is ignored, since all policies must meet the same prices; use --prices to change it", route.Name, p.File)
		}
	}
	if slices.ContainsFunc(r.prices[index].Models, func(m price.Model) bool { return m.Model != "" && m.Answers > 0 }) {
		route.Model = statedModel
	}
	route.Provider, route.Model = r.opts.Prices.Spelling(route.Provider, sameProvider), strings.TrimPrefix(route.Model, route.Provider+"/")
	return route
}

// warnOfPrices says where the log's own costs are at odds with a price, and which of the two holds.
func (r *reader) warnOfPrices(route string, models []price.Model) {
	const most = 3
	warned := 0
	for _, m := range models {
		if m.Check.Agrees() || warned == most {
			continue
		}
		holds := "logged costs are used where the log has them"
		switch {
		case m.Repriced:
			holds = "costs are a what-if at that price, and not as logged"
		case m.Source == price.Inferred:
			continue
		}
		of := ""
		if name := m.String(); name != "" {
			of = fmt.Sprintf(" of %q", name)
		}
		r.warn("route %q: answers%s that logged $%.4g come to $%.4g at the %s's price; %s", route, of, m.Check.Logged, m.Check.Priced, m.Source, holds)
		warned++
	}
}

func (r *reader) pricePolicies() error {
	for i, given := range r.opts.policies() {
		p := given.Clone()
		for j := range p.Routes {
			p.Routes[j].Price = r.Routes[r.routeIndex(p.Routes[j].Name)].Price
		}
		if err := p.CheckPrices(); err != nil {
			return err
		}
		if i == 0 && r.opts.Current != nil {
			r.Current = p
		} else {
			r.Candidates = append(r.Candidates, p)
		}
	}
	return nil
}

// billsPerModel is plenty to fit five rates, and keeps the sample small.
const billsPerModel = 500

// sampleBills gives each model a sample of its answers that have both tokens and a cost.
func (r *reader) sampleBills(ctx context.Context) error {
	if !r.has("cost_usd") || !r.has("input_tokens") {
		return nil
	}
	// Keys are hashes, so the smallest are a fair sample, and the same one each time. A log of embeddings may count no output at all.
	output := "output_tokens"
	if !r.has("output_tokens") {
		output = "0"
	}
	query := fmt.Sprintf(`
		SELECT shape, unnest(sample, recursive := true) FROM (
			SELECT %s AS shape, min((hash(request_key, attempt), input_tokens::DOUBLE, coalesce(cached_input_tokens, 0)::DOUBLE,
				coalesce(cache_write_tokens, 0)::DOUBLE, coalesce(cache_write_1h_tokens, 0)::DOUBLE, %s::DOUBLE, cost_usd), %d) AS sample
			FROM log WHERE %s AND event = 'attempt' AND outcome IN ('accepted', 'validation')
				AND input_tokens > 0 AND %[2]s IS NOT NULL AND cost_usd IS NOT NULL AND (%[5]s)
			GROUP BY shape) ORDER BY 2, 3, 4, 5, 6, 7, 8, 1`, r.shapeSQL, output, billsPerModel, r.where, r.sampledKeysSQL())
	return r.query(ctx, query, func(row []driver.Value) error {
		number := func(i int) float64 { return row[i].(float64) }
		s := r.shapeByHash[row[0].(uint64)]
		if m := &r.prices[s.route].Models[s.modelIndex]; len(m.Bills) < billsPerModel {
			c := call{input: number(2), cached: number(3), cacheWrite: number(4), hourWrite: number(5), output: number(6)}
			m.Bills = append(m.Bills, price.Bill{Usage: c.usage(), USD: number(7)})
		}
		return nil
	})
}

// sampledKeysSQL thins the busy shapes to a few times what a sample needs, which spares sorting the rest.
func (r *reader) sampledKeysSQL() string {
	const busy, most = 20 * billsPerModel, 20
	var cases []string
	for hash, s := range r.shapeByHash {
		if s.costed > busy && len(r.shapes) <= most*most {
			cases = append(cases, fmt.Sprintf("WHEN %d THEN %d::UBIGINT", hash, uint64(math.MaxUint64)/uint64(s.costed)*busy))
		}
	}
	if len(cases) == 0 {
		return "true"
	}
	return fmt.Sprintf("request_key <= CASE %s %s ELSE request_key END", r.shapeSQL, strings.Join(cases, " "))
}
