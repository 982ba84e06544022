package ingest

import (
	"context"
	"fmt"
)

// numberCopies numbers the equal rows of p that have no request's id, going on from those in the store.
func (l *loader) numberCopies(ctx context.Context, p *part) error {
	const unnamed, rough = "operation_id IS NULL AND trace_id IS NULL", "hash(started_at, latency_ms)"
	var found bool
	query := fmt.Sprintf("SELECT count(*) > 0 FROM %s WHERE %s IS NULL AND %s IS NULL", p.table(), p.field("operation_id"), p.field("trace_id"))
	if err := l.conn.QueryRowContext(ctx, query).Scan(&found); err != nil || !found {
		return err
	}
	rows, err := l.rowsBeside(ctx, *p, l.otherParts(*p), 0, 0, unnamed)
	if err != nil {
		return err
	}
	copies, err := l.count(ctx, fmt.Sprintf(`CREATE OR REPLACE TEMP TABLE copies AS
		SELECT id, number FROM (
			SELECT id, part, copy, (row_number() OVER (PARTITION BY content, part ORDER BY copy, id)
				+ coalesce(max(copy) FILTER (part <> %d) OVER (PARTITION BY content), -1))::INTEGER AS number
			FROM (SELECT id, part, coalesce(copy, 0) AS copy, %s AS content FROM (%s UNION ALL BY NAME (SELECT 0 AS copy LIMIT 0))
				WHERE %s AND %s IN (SELECT %[5]s FROM (%[3]s) WHERE %[4]s GROUP BY ALL HAVING count(*) > 1))
		) WHERE part = %[1]d AND number > copy`, p.id, wholeRow.contentHash(), rows, unnamed, rough))
	if err != nil || copies == 0 {
		return err
	}
	return l.write(ctx, p, fmt.Sprintf(`SELECT COLUMNS(lambda name: name NOT IN ('copy', 'id', 'number')), coalesce(number, %s) AS copy
		FROM %s p LEFT JOIN copies ON id = p.rowid`, p.get("copy", "INTEGER"), p.table()))
}

// providerRepeatsSQL finds the later copies, within a file, of rows whose only id is the provider's.
// An id that is also on a different row is a placeholder, and shows nothing.
const providerRepeatsSQL = `
	SELECT id FROM (%s) WHERE hash(provider_request_id) IN (SELECT hash(provider_request_id) AS name FROM (%[1]s) GROUP BY name HAVING count(*) > 1)
		AND %s = 0
	WINDOW one AS (PARTITION BY provider_request_id, event)
	QUALIFY min(%s) OVER one = max(%[3]s) OVER one AND id > min(id) OVER (PARTITION BY provider_request_id, event, origin)`

// dropProviderRepeats takes out of the new part p the equal rows that the provider's id shows to be one call.
func (l *loader) dropProviderRepeats(ctx context.Context, p *part) error {
	if !p.has("provider_request_id") {
		return nil
	}
	rows := rowsWhere([]part{*p}, "provider_request_id IS NOT NULL AND operation_id IS NULL AND trace_id IS NULL AND attempt_id IS NULL")
	query := fmt.Sprintf(providerRepeatsSQL, rows, wordingSQL("provider_request_id"), wholeRow.contentHash())
	if found, err := l.count(ctx, "CREATE OR REPLACE TEMP TABLE copies AS "+query); err != nil || found == 0 {
		return err
	}
	return l.write(ctx, p, "FROM "+p.table()+" WHERE rowid NOT IN (FROM copies)")
}
