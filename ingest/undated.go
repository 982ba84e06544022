package ingest

import (
	"context"
	"fmt"

	"github.com/hindcast/hindcast/internal/warning"
)

// A request without a time cannot be replayed, and those are often the failures. So a row that lacks its start, in a
// file that has others, is placed next to its request's other rows, or else between the rows above and below it.

// datedSQL selects the rows of a part that are traffic, with their times in microseconds. A request's row comes before its attempts.
const datedSQL = `
	SELECT rowid AS id, coalesce(%s, 0) AS file, %s AS request, event = 'request' AS whole, CASE WHEN whole THEN 0 ELSE %s END AS number,
		outcome = 'accepted' AS accepted, epoch_us(started_at) AS began, CASE WHEN whole THEN 0 ELSE coalesce(latency_ms * 1e3, 0) END AS took
	FROM %s WHERE coalesce(problem, '') = '' AND event <> 'evidence' AND (problem IS NULL OR started_at IS NOT NULL)`

// byRequestSQL lays undated attempts end to end, before or after the nearest dated row of their request. Nothing
// follows an answer, so an id that comes again for a later request is not taken for the earlier one's.
const byRequestSQL = `
	WITH members AS (
		FROM dated WHERE request IN (SELECT request FROM dated WHERE began IS NULL) QUALIFY count(*) OVER (PARTITION BY request) <= %d
	), nearest AS (
		SELECT u.id, u.took, d.id AS anchor, d.began, d.took AS anchor_took, [coalesce(abs(u.number - d.number), 0), abs(u.id - d.id)] AS distance,
			CASE WHEN u.whole OR d.whole OR u.number + d.number IS NOT NULL THEN nullif(sign(coalesce(u.number, 1) - coalesce(d.number, 1)), 0)
				WHEN u.accepted <> d.accepted THEN if(u.accepted, 1, -1) WHEN NOT u.accepted THEN sign(u.id - d.id) END AS side
		FROM members u JOIN members d USING (request) WHERE u.began IS NULL AND d.began IS NOT NULL AND side IS NOT NULL
		QUALIFY row_number() OVER (PARTITION BY u.id ORDER BY distance, d.id) = 1
	)
	SELECT id, began AS anchor_time,
		side * sum(took) OVER (PARTITION BY anchor, side ORDER BY distance, id) + if(side > 0, anchor_took - took, 0) AS shift
	FROM nearest`

// byNeighboursSQL spreads the first undated row of each request between the dated rows around it. Past the
// first or last of those, more than a few would make a burst that never was.
const byNeighboursSQL = `
	WITH placed AS (
		SELECT *, max(CASE WHEN began IS NOT NULL THEN id END) OVER (PARTITION BY file ORDER BY id) AS above,
			min(CASE WHEN began IS NOT NULL THEN id END) OVER (PARTITION BY file ORDER BY id DESC) AS below
		FROM dated QUALIFY began IS NULL
	)
	SELECT u.id, coalesce(a.began, b.began) AS anchor_time, coalesce((b.began - a.began) * ((u.id - above) / (below - above)), 0) AS shift
	FROM placed u LEFT JOIN dated a ON a.id = above LEFT JOIN dated b ON b.id = below
	WHERE above + below IS NOT NULL OR abs(u.id - coalesce(above, below)) <= %d
	QUALIFY u.request IS NULL OR row_number() OVER (PARTITION BY u.request ORDER BY u.number, u.id) = 1`

// placeSQL keeps to whole seconds where the log does, since one fraction would make its clock seem finer than it is.
const placeSQL = `
	UPDATE %s SET started_at = make_timestamp(anchor_time + if(%t, round(shift / 1e6) * 1e6, round(shift / 1e3) * 1e3)::BIGINT)
	FROM (WITH dated AS MATERIALIZED (%s) FROM (%s)) found WHERE %[1]s.rowid = found.id`

const (
	mostRowsOfRequest = 100 // with more, the id is that of a job
	mostPastTheEdge   = 10
)

// placeUndated gives a start to the rows of the new part p that lack one. The part must be in the order of its files' rows.
func (l *loader) placeUndated(ctx context.Context, src *source, p part) error {
	var some, coarse bool
	query := "SELECT count(started_at) > 0 AND count(*) FILTER (started_at IS NULL AND problem IS NULL) > 0 FROM " + p.table()
	if err := l.conn.QueryRowContext(ctx, query).Scan(&some); err != nil || !some {
		return err
	}
	if err := l.conn.QueryRowContext(ctx, "SELECT bool_and(epoch_us(started_at) % 1000000 = 0) FROM "+p.table()).Scan(&coarse); err != nil {
		return err
	}
	dated := fmt.Sprintf(datedSQL, p.get("file", "INTEGER"), p.field("operation_id"), p.field("attempt"), p.table())
	byRequest, byNeighbours := fmt.Sprintf(byRequestSQL, mostRowsOfRequest), fmt.Sprintf(byNeighboursSQL, mostPastTheEdge)
	var placed int64
	// A row that is placed by its neighbours then places the rest of its request.
	for _, step := range []string{byRequest, byNeighbours, byRequest} {
		rows, err := l.count(ctx, fmt.Sprintf(placeSQL, p.table(), coarse, dated, step))
		if err != nil {
			return err
		}
		placed += rows
	}
	if placed > 0 {
		l.warnf(warning.Caution, "%s: no start time on %d of %d rows, which were placed by their request's other rows or by the rows around them", src.name(), placed, p.rows)
	}
	return nil
}
