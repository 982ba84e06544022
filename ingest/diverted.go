package ingest

import (
	"context"
	"fmt"
)

// divertedSQL finds the workloads that are only another's fallback. Nearly all of their requests
// begin while that other route, which mostly answers, has had no call since a recent failure.
const divertedSQL = `
	WITH calls AS (
		SELECT operation_id, workload, route, outcome = 'accepted' AS accepted, epoch_us(started_at) AS began,
			began + (latency_ms * 1e3)::BIGINT AS ended
		FROM %s WHERE event = 'attempt' AND started_at IS NOT NULL
	), hops AS (
		SELECT DISTINCT workload AS home, route AS fallback FROM calls
		WHERE route <> workload AND workload IN (SELECT route FROM calls GROUP BY route HAVING avg(accepted::INTEGER) > 0.5)
	), arrivals AS (
		SELECT home, fallback, min(began) AS arrived FROM calls JOIN hops ON workload = fallback GROUP BY home, fallback, operation_id
	), verdicts AS (
		SELECT home, fallback, count(*) AS requests,
			avg(coalesce(failure.ended >= call.began - %d AND arrived - failure.ended <= %d, false)::INTEGER) AS share
		FROM arrivals
		ASOF LEFT JOIN calls call ON call.route = home AND arrived >= call.began
		ASOF LEFT JOIN (FROM calls WHERE NOT accepted) failure ON failure.route = home AND arrived >= failure.ended
		GROUP BY ALL
	)
	SELECT DISTINCT ON (fallback) home, fallback, requests FROM verdicts WHERE requests >= 5 AND share >= 0.9
	ORDER BY fallback, share DESC, home`

// maxCooldown is the longest that a route is taken to rest after a failure, in microseconds.
const maxCooldown = 600_000_000

// returnDiverted gives requests that began on a fallback to the workload that they asked for.
func (l *loader) returnDiverted(ctx context.Context, src *source, p part) error {
	if !src.format.HidesSkips {
		return nil
	}
	type diversion struct {
		home, fallback string
		requests       int64
	}
	var found []diversion
	var d diversion
	query := fmt.Sprintf(divertedSQL, p.table(), maxOverlap, maxCooldown)
	if err := eachRow(ctx, l.conn, query, []any{&d.home, &d.fallback, &d.requests}, func() { found = append(found, d) }); err != nil {
		return err
	}
	homes := map[string]string{}
	for _, d := range found {
		homes[d.fallback] = d.home
	}
	for _, d := range found {
		// A second fallback can seem to stand in for the first.
		for i := 0; i < len(found) && homes[d.home] != ""; i++ {
			d.home = homes[d.home]
		}
		if err := l.exec(ctx, fmt.Sprintf("UPDATE %s SET workload = %s WHERE workload = %s", p.table(), Quote(d.home), Quote(d.fallback))); err != nil {
			return err
		}
		l.warnf("%s: %d requests began on %s while %s was resting after a failure, so they count as its fallbacks", src.name(), d.requests, d.fallback, d.home)
	}
	return nil
}
