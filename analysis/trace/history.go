package trace

import (
	"context"
	"time"

	"github.com/hindcast/hindcast/ingest"
)

// History sums up the calls of [from, to), whatever the query's own times. It also returns the name of
// each shape's route, as [Survey] would give it. That is empty where the query does not select the shape's workload.
func History(ctx context.Context, store *ingest.Store, q Query, from, to time.Time) (h *ingest.History, routes []string, err error) {
	q.By = nil
	l := &Layout{query: q, fields: q.groupFields()}
	fields, err := q.withRequested(ctx, store, l.fields)
	if err != nil {
		return nil, nil, err
	}
	if h, err = store.History(ctx, fields, from, to); err != nil {
		return nil, nil, err
	}
	for i := range h.Shapes {
		l.shapes = append(l.shapes, &shape{Shape: &h.Shapes[i]})
	}
	if err := l.matchRoutes(); err != nil {
		return nil, nil, err
	}
	l.findRules()
	routes = make([]string, len(l.shapes))
	for i, s := range l.shapes {
		if q.selects(l.groupOf(s)) {
			routes[i] = l.Routes[s.route].Name
		}
	}
	return h, routes, nil
}
