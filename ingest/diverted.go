package ingest

import (
	"context"
	"fmt"

	"github.com/hindcast/hindcast/internal/warning"
)

// divertedSQL finds the workloads that are only another's fallback. Nearly all of their requests begin while that
// other route, which mostly answers, is shut. It rests if it has had no call since a recent failure. It is full
// if it falls silent for up to a minute, far longer than its pace explains, and the fallback takes up that pace.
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
	), paces AS (
		SELECT route, began, lead(began) OVER (PARTITION BY route ORDER BY began) AS resumed,
			count(*) OVER (PARTITION BY route ORDER BY began RANGE 60000000 PRECEDING) / 60e6 AS pace
		FROM calls WHERE route IN (SELECT home FROM arrivals)
	), states AS (
		SELECT home, fallback, coalesce(failure.ended >= call.began - %d AND arrived - failure.ended <= %d, false) AS rests,
			coalesce(resumed, max(arrived) OVER silence) - call.began AS silent,
			coalesce(silent <= 65e6 AND silent * pace >= 5 AND count(*) OVER silence >= silent * pace / 2, false) AS is_full
		FROM arrivals
		ASOF LEFT JOIN paces call ON call.route = home AND arrived >= call.began
		ASOF LEFT JOIN (FROM calls WHERE NOT accepted) failure ON failure.route = home AND arrived >= failure.ended
		WINDOW silence AS (PARTITION BY home, fallback, call.began)
	), verdicts AS (
		SELECT home, fallback, count(*) AS requests, avg((rests OR is_full)::INTEGER) AS share FROM states GROUP BY ALL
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
		l.warnf(warning.Note, "%s: %d requests began on %s while %s was resting after a failure or at a cap, so they count as its fallbacks", src.name(), d.requests, d.fallback, d.home)
	}
	return nil
}
