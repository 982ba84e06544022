package analysis

import (
	"context"

	"github.com/hindcast/hindcast/analysis/figure"
	"github.com/hindcast/hindcast/ingest"
)

// KnownSpend returns the log's bill, with its fixed costs and without the calls whose cost is unknown.
func (in *Inputs) KnownSpend() (usd float64) {
	for q := range in.Bills() {
		for _, each := range q.USD {
			usd += q.Weight * figure.Or(each, 0)
		}
	}
	for _, c := range in.FixedCosts() {
		usd += figure.Or(float64(c.USD), 0)
	}
	return usd
}

// RealSpend is [Inputs.KnownSpend] without the what-if of a price list. It reads the store
// again, since the estimates for abandoned calls rest on the prices too.
func (in *Inputs) RealSpend(ctx context.Context, store *ingest.Store) (float64, error) {
	o := in.opts
	o.Prices = o.Prices.FillingIn()
	asBilled, err := Read(ctx, store, o)
	if err != nil {
		return 0, err
	}
	if err := asBilled.Fit(); err != nil {
		return 0, err
	}
	return asBilled.KnownSpend(), nil
}

// PriceWhatIf reports whether a price list replaced prices that were known.
func (in *Inputs) PriceWhatIf() bool { return in.Repriced != nil && in.Repriced.WhatIf }
