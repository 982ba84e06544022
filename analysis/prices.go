package analysis

import (
	"context"
	"database/sql/driver"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/routing"
)

// PriceSource says where a route's price came from.
type PriceSource string

// The sources, in order of precedence.
const (
	PriceListed   PriceSource = "price list"
	PriceInPolicy PriceSource = "policy"
	PriceInferred PriceSource = "inferred"
	PriceUnknown  PriceSource = "unknown"
)

// RoutePrice is the price that every figure uses for a route, in USD per million tokens.
type RoutePrice struct {
	Route  string        `json:"route"`
	Input  figure.Number `json:"input"`
	Output figure.Number `json:"output"`
	Source PriceSource   `json:"source"`
}

// bill is one answer's tokens and logged cost.
type bill struct {
	routing.Usage
	usd float64
}

const (
	// billsPerRoute is plenty to fit four rates, and keeps the sample small.
	billsPerRoute = 500
	// priceTolerance is how far logged costs may stray from a price before it is questioned.
	priceTolerance = 0.05
)

// settlePrices gives each route one price, and copies it into every policy.
func (r *reader) settlePrices(ctx context.Context) error {
	bills, err := r.sampleBills(ctx)
	if err != nil {
		return err
	}
	r.repriced = make([]bool, len(r.Routes))
	for i := range r.Routes {
		route := &r.Routes[i]
		source, err := r.priceRoute(route, bills[i])
		if err != nil {
			return err
		}
		r.repriced[i] = source == PriceListed && !r.opts.MeasureOnly
		r.rates = append(r.rates, route.Price.Rates())
		if r.opts.MeasureOnly { // the model does so for a replay
			r.checkPrice(i, source, bills[i])
		}
		nan := math.NaN()
		r.Prices = append(r.Prices, RoutePrice{
			route.Name, figure.Number(routing.Or(route.Price.Input, nan)), figure.Number(routing.Or(route.Price.Output, nan)), source,
		})
	}
	if r.opts.Prices != nil && !slices.ContainsFunc(r.Prices, func(p RoutePrice) bool { return p.Source == PriceListed }) {
		r.warn("%s lists none of the routes' models, so it changes nothing", r.opts.Prices.file)
	}
	return r.pricePolicies()
}

func (r *reader) priceRoute(route *routing.Route, bills []bill) (PriceSource, error) {
	listed, err := r.opts.Prices.price(route)
	stated := r.statedPrice(route)
	source, price := PriceInPolicy, stated
	switch {
	case listed.Known():
		source, price = PriceListed, listed
		if stated.Known() && !samePrice(stated, listed) {
			r.warn("route %q: %s overrides the policy's price", route.Name, r.opts.Prices.file)
		}
	case !stated.Known():
		if source, price = PriceInferred, inferPrice(bills); !price.Known() {
			source = PriceUnknown
		}
	}
	price.Abandoned = stated.Abandoned
	route.Price = price
	return source, err
}

// statedPrice returns the first price that a policy gives the route.
func (r *reader) statedPrice(route *routing.Route) routing.Price {
	price := route.Price
	for _, p := range r.opts.policies() {
		i := p.RouteIndex(route.Name)
		switch {
		case i < 0 || !p.Routes[i].Price.Known():
		case !price.Known():
			price = p.Routes[i].Price
		case !samePrice(price, p.Routes[i].Price):
			r.warn("route %q: the price in %s is ignored, since all policies must meet the same prices; use --prices to change it", route.Name, p.File)
		}
	}
	return price
}

func samePrice(a, b routing.Price) bool { return *a.Input == *b.Input && *a.Output == *b.Output }

// checkPrice warns when the log's own costs say that a price is wrong.
func (r *reader) checkPrice(route int, source PriceSource, bills []bill) {
	var logged, priced float64
	for _, b := range bills {
		logged, priced = logged+b.usd, priced+r.rates[route].Cost(b.Usage)
	}
	if !(math.Abs(logged-priced) > priceTolerance*logged) {
		return
	}
	r.warn("route %q: answers that logged $%.4g come to $%.4g at the %s's price; logged costs are used where the log has them",
		r.Routes[route].Name, logged, priced, source)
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

// sampleBills returns, by route, a sample of the answers that have both tokens and a cost.
func (r *reader) sampleBills(ctx context.Context) ([][]bill, error) {
	bills := make([][]bill, len(r.Routes))
	if !r.has("cost_usd") || !r.has("input_tokens") || !r.has("output_tokens") {
		return bills, nil
	}
	// Keys are hashes, so the smallest are a fair sample, and the same one each time.
	query := fmt.Sprintf(`
		SELECT shape, unnest(sample, recursive := true) FROM (
			SELECT %s AS shape, min((hash(request_key, attempt), input_tokens::DOUBLE, coalesce(cached_input_tokens, 0)::DOUBLE,
				coalesce(cache_write_tokens, 0)::DOUBLE, output_tokens::DOUBLE, cost_usd), %d) AS sample
			FROM log WHERE %s AND event = 'attempt' AND outcome IN ('accepted', 'validation')
				AND input_tokens > 0 AND output_tokens IS NOT NULL AND cost_usd IS NOT NULL AND (%s)
			GROUP BY shape) ORDER BY 2, 3, 4, 5, 6, 7, 1`, r.shapeSQL, billsPerRoute, r.where, r.sampledKeysSQL())
	err := r.query(ctx, query, func(row []driver.Value) error {
		number := func(i int) float64 { return row[i].(float64) }
		if route := r.shapeByHash[row[0].(uint64)].route; len(bills[route]) < billsPerRoute {
			bills[route] = append(bills[route], bill{routing.Usage{Input: number(2), Cached: number(3), CacheWrite: number(4), Output: number(5)}, number(6)})
		}
		return nil
	})
	return bills, err
}

// sampledKeysSQL thins the busy shapes to a few times what a sample needs, which spares sorting the rest.
func (r *reader) sampledKeysSQL() string {
	const busy, most = 20 * billsPerRoute, 20
	var cases []string
	for hash, s := range r.shapeByHash {
		if s.rows > busy && len(r.shapes) <= most*most {
			cases = append(cases, fmt.Sprintf("WHEN %d THEN %d::UBIGINT", hash, uint64(math.MaxUint64)/uint64(s.rows)*busy))
		}
	}
	if len(cases) == 0 {
		return "true"
	}
	return fmt.Sprintf("request_key <= CASE %s %s ELSE request_key END", r.shapeSQL, strings.Join(cases, " "))
}

// inferPrice fits rates to the bills by least squares. It returns no price
// unless the rates are all but certain: determined by the data, and true of nearly every bill.
func inferPrice(bills []bill) routing.Price {
	var price routing.Price
	type term struct {
		rate   **float64
		tokens func(bill) float64
	}
	terms := slices.DeleteFunc([]term{
		{&price.Input, func(b bill) float64 { return b.Input - b.Cached - b.CacheWrite }},
		{&price.Output, func(b bill) float64 { return b.Output }},
		{&price.CachedInput, func(b bill) float64 { return b.Cached }},
		{&price.CacheWrite, func(b bill) float64 { return b.CacheWrite }},
	}, func(t term) bool { return !slices.ContainsFunc(bills, func(b bill) bool { return t.tokens(b) > 0 }) })
	if len(terms) == 0 || len(bills) <= len(terms) {
		return routing.Price{}
	}
	tokens, usd := mat.NewDense(len(bills), len(terms), nil), mat.NewVecDense(len(bills), nil)
	for i, b := range bills {
		for j, t := range terms {
			tokens.Set(i, j, t.tokens(b)/1e6)
		}
		usd.SetVec(i, b.usd)
	}
	// With one size of request, any split between input and output would fit.
	const maxCondition = 1e6
	var rates mat.VecDense
	if mat.Cond(tokens, 2) > maxCondition || rates.SolveVec(tokens, usd) != nil {
		return routing.Price{}
	}
	for j, t := range terms {
		*t.rate = new(figure.Significant(max(rates.AtVec(j), 0), 4))
	}
	if price.Input != nil && price.Output == nil {
		price.Output = new(0.0) // embeddings: there is no output to pay for
	}
	fitted := price.Rates()
	var missed, total float64
	for _, b := range bills {
		missed, total = missed+math.Abs(fitted.Cost(b.Usage)-b.usd), total+b.usd
	}
	// Gateways log 0 for a model that they have no price for, so costs of 0 prove nothing.
	if total == 0 || !(missed <= priceTolerance*total) {
		return routing.Price{}
	}
	return price
}
