package trace

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/hindcast/hindcast/analysis/price"
	"github.com/hindcast/hindcast/ingest"
)

// listModels lists the models that each route's calls name, and gives each shape its own.
func (l *Layout) listModels() error {
	type key struct {
		route uint16
		price.Name
	}
	l.Called = make([]price.Route, len(l.Routes))
	index, spellings := map[key]uint16{}, map[string]string{}
	for i := range l.Called {
		l.Called[i].Models, index[key{route: uint16(i)}] = make([]price.Model, 1), 0
	}
	for _, s := range l.shapes {
		if !s.isCall() {
			continue
		}
		k, models := key{s.route, price.Name{Tier: price.ParseTier(s.Tier)}}, &l.Called[s.route].Models
		if s.Target.Model != "" {
			if _, ok := spellings[s.Target.Provider]; !ok {
				spellings[s.Target.Provider] = l.query.Prices.Spelling(s.Target.Provider)
			}
			k.Provider, k.Model, k.Region = spellings[s.Target.Provider], strings.TrimPrefix(s.Target.Model, s.Target.Provider+"/"), s.Target.Region
		}
		if _, ok := index[k]; !ok {
			if len(*models) > math.MaxUint16 {
				return fmt.Errorf("route %q has over %d models; the log's model column must name a model, not a call", l.Routes[s.route].Name, math.MaxUint16)
			}
			index[k], *models = uint16(len(*models)), append(*models, price.Model{Name: k.Name})
		}
		s.modelIndex = index[k]
		m := &(*models)[s.modelIndex]
		m.Answers, m.Costed = m.Answers+float64(s.Answers), m.Costed+float64(s.Costed)
	}
	return nil
}

// billsPerModel is plenty to fit five rates, and keeps the sample small.
const billsPerModel = 500

// sampleBills gives each model a sample of its answers that have both tokens and a cost.
func (l *Layout) sampleBills(ctx context.Context, store *ingest.Store) error {
	return store.SampleBills(ctx, l.Census, billsPerModel, func(row *ingest.Row) {
		s := l.shapes[row.ShapeIndex]
		if m := &l.Called[s.route].Models[s.modelIndex]; len(m.Bills) < billsPerModel {
			m.Bills = append(m.Bills, price.Bill{Usage: usageOf(row), USD: row.CostUSD})
		}
	})
}
