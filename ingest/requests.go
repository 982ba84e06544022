package ingest

import (
	"context"
	"fmt"
	"slices"

	"github.com/hindcast/hindcast/internal/warning"
)

// The second request under the id r is named r#2, as under a trace's id. The name is stored as its operation_id, so it survives an export.
const (
	numberPattern = `'#([1-9]\d{0,8})$'`
	loggedIDSQL   = "CASE WHEN contains(operation_id, '#') THEN regexp_replace(operation_id, " + numberPattern + ", '') ELSE operation_id END"
	numberSQL     = "CASE WHEN contains(operation_id, '#') THEN TRY_CAST(split_part(operation_id, '#', -1) AS INTEGER) END"
	// ownIDSQL is true of the rows whose operation_id the log gave. The linker names those of traces.
	ownIDSQL = "operation_id IS NOT NULL AND trace_id IS NULL AND event <> 'evidence'::event_type"
)

// stemSQL is equal for an id and the names that are made from it, and is quick to work out.
func stemSQL(id string) string {
	return fmt.Sprintf("CASE WHEN contains(%s, '#') THEN split_part(%[1]s, '#', 1) ELSE %[1]s END", id)
}

// nameRequests makes the request_key of p's rows equal only for those of one request.
func (l *loader) nameRequests(ctx context.Context, src *source, p *part) error {
	if err := l.numberCopies(ctx, p); err != nil || !p.has("operation_id") {
		return err
	}
	var n namer
	err := l.splitReusedIDs(ctx, p, &n)
	if n.joined > 0 {
		l.warnf(warning.ByShare(n.joined, p.rows), "%s: up to %d more requests may have failed than are counted: each is a failure that was taken to be retried by "+
			"the next call under its reused operation_id; an attempt column would settle it", src.name(), n.joined)
	}
	if n.parted > 0 {
		l.warnf(warning.ByShare(n.parted, p.rows), "%s: %d failures count as failed requests although another call under their operation_id came soon after, "+
			"since calls come as soon after answers; if those are retries, an attempt column would show it", src.name(), n.parted)
	}
	if err != nil || n.named == 0 {
		return err
	}
	l.warnf(warning.Note, "%s: %d requests have the operation_id of another, so they are counted apart and named ID#2, ID#3 and so on", src.name(), n.named)
	checked := len(l.opts.Checks) > 0
	if !checked {
		err = l.conn.QueryRowContext(ctx, "SELECT count(*) > 0 FROM checks").Scan(&checked)
	}
	if checked {
		l.warn(warning.Caution.Of("a side file's result for a reused operation_id holds for all of its requests; match by provider_request_id to tell them apart"))
	}
	return err
}

func (l *loader) otherParts(p part) []part {
	return slices.DeleteFunc(slices.Clone(l.parts), func(other part) bool { return other.id == p.id })
}

// oddIDsSQL finds the ids whose rows are not plainly those of one request. Most ids have one attempt and
// perhaps a request row, so the first pass only counts, and the second looks at the rest. It
// tells a repeated attempt number or start by setting a bit for each, which is quicker than counting the distinct ones.
const oddIDsSQL = `
	SELECT hash(operation_id) AS name FROM (
		SELECT *, event = 'request'::event_type AS whole, NOT whole AND outcome = 'accepted'::outcome_class AS answered FROM (%s)
		WHERE hash(operation_id) >> 1 IN (
			SELECT key >> 1 FROM (
				SELECT (hash(operation_id) >> 1) * 2 + (event = 'request'::event_type AND outcome <> 'skipped'::outcome_class)::UBIGINT AS key FROM (%[1]s)
			) GROUP BY key HAVING count(*) > 1)
	) GROUP BY ALL
	HAVING count(*) FILTER (answered) > 1 OR bool_or(whole AND outcome = 'skipped'::outcome_class)
		OR count(*) > bit_count(bit_or(1::UBIGINT << CASE WHEN whole THEN 0 WHEN attempt > 0 THEN attempt %% 63 + 1 ELSE hash(started_at) %% 63 + 1 END::UBIGINT))
		OR count(*) FILTER (NOT whole AND kind = 'primary'::attempt_kind AND attempt IS NULL) > 1
		OR min(hash(instance)) <> max(hash(instance)) OR min(origin) <> max(origin)
		OR epoch_us(max(started_at)) - min(` + endSQL + `) > %[2]d
		OR max(started_at) FILTER (NOT whole AND coalesce(attempt, 0) <= 1) > min(started_at) FILTER (answered)
		OR min(started_at) FILTER (attempt > 1) < min(started_at) FILTER (attempt = 1 AND NOT whole)
		OR %[3]s > 0`

// findOddIDs fills the table odd_ids, unless that has been done. On a clean log it is all that identity costs.
func (l *loader) findOddIDs(ctx context.Context, p *part) error {
	if p.oddIDs != nil {
		return nil
	}
	query := "SELECT 0::UBIGINT AS name LIMIT 0"
	if p.has("operation_id") {
		query = fmt.Sprintf(oddIDsSQL, rowsWhere([]part{*p}, ownIDSQL), maxFirstWait, wordingSQL("min(operation_id)"))
	}
	count, err := l.count(ctx, "CREATE OR REPLACE TEMP TABLE odd_ids AS "+query)
	p.oddIDs = &count
	return err
}

// splitReusedIDs gives names of their own to the requests of p that share an operation_id with another,
// in p or in the store. A stored request keeps its name.
func (l *loader) splitReusedIDs(ctx context.Context, p *part, n *namer) error {
	own := rowsWhere([]part{*p}, ownIDSQL)
	if err := l.findOddIDs(ctx, p); err != nil {
		return err
	}
	// This is the one step of a load that reads the whole store, and it reads one column.
	others := slices.DeleteFunc(l.otherParts(*p), func(other part) bool { return !other.has("operation_id") })
	namesakes := "SELECT '' AS operation_id LIMIT 0"
	if len(others) > 0 {
		namesakes = fmt.Sprintf("SELECT operation_id FROM (%s) WHERE hash(%s) IN (SELECT hash(%[2]s) FROM (%s))",
			rowsWhere(others, "operation_id IS NOT NULL"), stemSQL("operation_id"), own)
	}
	stored, err := l.count(ctx, "CREATE OR REPLACE TEMP TABLE namesakes AS "+namesakes)
	if err != nil || *p.oddIDs+stored == 0 {
		return err
	}
	// No attempt lasts a day, so none that began before then can be followed by a row of p.
	rows, err := l.rowsBeside(ctx, *p, others, 24*hour, maxSilence, ownIDSQL)
	if err != nil {
		return err
	}
	if err := l.exec(ctx, "CREATE OR REPLACE TEMP TABLE renames (part INTEGER, id BIGINT, was INTEGER, number INTEGER)"); err != nil {
		return err
	}
	var r idRow
	dest := []any{&r.stem, &r.name, &r.taken, &r.highest, &r.part, &r.id, &r.origin, &r.number, &r.start, &r.end, &r.waited, &r.retryAfter,
		&r.attempt, &r.kind, (*uint8)(&r.class), &r.whole, &r.coversAll, &r.instance, &r.route, &r.workload, &r.prompt, (*int32)(&r.wording)}
	query := fmt.Sprintf(idRowsSQL, own, rows, p.id, stemSQL("operation_id"), int64(noStart))
	n.changed = map[int]bool{}
	err = inBatches(ctx, l, query, &r, dest, func(a, b *idRow) bool { return a.name == b.name }, func(rows []idRow) error {
		return l.appendRows("renames", n.name(rows))
	})
	for i := 0; err == nil && i < len(l.parts); i++ {
		if old := &l.parts[i]; old.id != p.id && n.changed[old.id] {
			err = l.rename(ctx, old)
		}
	}
	if err == nil && n.changed[p.id] {
		err = l.rename(ctx, p)
	}
	return err
}

// idRowsSQL reads the rows of the ids that are odd or that the store has, in the order that [splitReused] needs.
var idRowsSQL = `
	WITH own AS MATERIALIZED (
		SELECT DISTINCT hash(operation_id) AS name FROM (%[1]s) WHERE name IN (
			FROM odd_ids UNION ALL SELECT hash(operation_id) FROM namesakes UNION ALL SELECT hash(` + loggedIDSQL + `) FROM namesakes)
	), numbers AS (
		SELECT hash(%[4]s) AS stem, max(` + numberSQL + `) AS highest
		FROM (FROM namesakes UNION ALL SELECT operation_id FROM (%[1]s)) WHERE contains(operation_id, '#') GROUP BY ALL
	), numbered AS (
		SELECT *, hash(%[4]s) AS stem, hash(CASE WHEN plain THEN operation_id ELSE ` + loggedIDSQL + ` END) AS name
		FROM (SELECT *, part = %[3]d OR hash(operation_id) IN (FROM own) AS plain FROM (%[2]s) WHERE ` + ownIDSQL + `)
	)
	SELECT stem, name, name IN (SELECT hash(operation_id) FROM namesakes), least(coalesce(highest, 1), 1e9)::INTEGER, part, id, origin,
		CASE WHEN part = %[3]d THEN 0 WHEN plain THEN 1 ELSE ` + numberSQL + ` END,
		coalesce(` + startSQL + `, %[5]d), coalesce(` + endSQL + `, %[5]d),
		coalesce(backoff_ms * 1e3, 0)::BIGINT, coalesce(retry_after_ms * 1e3, 0)::BIGINT,
		coalesce(attempt, -1), coalesce(enum_code(kind)::INTEGER, -1), enum_code(outcome), event = 'request', covers IS NOT DISTINCT FROM 'request',
		` + hashOrZero("instance") + `, ` + hashOrZero("coalesce(route, provider || model, model, provider)") + `,
		` + hashOrZero("workload") + `, coalesce(input_tokens, 0)::UBIGINT, ` + wordingSQL(stemSQL("operation_id")) + `
	FROM numbered LEFT JOIN numbers USING (stem) WHERE name IN (FROM own)
	ORDER BY stem, name, started_at, event <> 'request', attempt, outcome = 'accepted', latency_ms, origin, id`

// hashOrZero is how Go gets a value that it only compares.
func hashOrZero(sql string) string {
	return "CASE WHEN " + sql + " IS NULL THEN 0 ELSE hash(" + sql + ") END"
}

func (l *loader) rename(ctx context.Context, p *part) error {
	return l.write(ctx, p, fmt.Sprintf(`
		SELECT p.* REPLACE (CASE WHEN r.was > 1 THEN %s ELSE operation_id END || coalesce('#' || nullif(r.number, 1), '') AS operation_id)
		FROM %s p LEFT JOIN (FROM renames WHERE part = %d) r ON r.id = p.rowid`, loggedIDSQL, p.table(), p.id))
}
