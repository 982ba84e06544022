package ingest

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/hindcast/hindcast/gateway/known"
	"github.com/hindcast/hindcast/internal/warning"
)

// link gives an operation_id to each row of the new part p that has a trace_id. Rows that
// earlier loads left of the same traces move into p first, since a request can span two files.
func (l *loader) link(ctx context.Context, p *part) error {
	var traced bool
	err := l.conn.QueryRowContext(ctx, "SELECT count("+p.field("trace_id")+") > 0 FROM "+p.table()).Scan(&traced)
	if err != nil || !traced {
		return err
	}
	if err := l.gatherTraces(ctx, p); err != nil {
		return err
	}
	chains, err := l.findRequests(ctx, *p)
	if err != nil {
		return err
	}
	l.warnDoubtful(chains, p.rows)
	if err := l.saveLinks(ctx, chains); err != nil {
		return err
	}
	replaced := map[string]string{
		"operation_id": fmt.Sprintf("coalesce(k.request, p.trace_id, %s)", p.field("operation_id")),
		"workload":     fmt.Sprintf("coalesce(nullif(k.first_workload, ''), %s)", p.field("workload")),
		"started_at":   "coalesce(make_timestamp(epoch_us(started_at) + k.late), started_at)",
		"latency_ms":   "latency_ms - coalesce(k.late, 0) / 1e3",
		"ttft_ms":      fmt.Sprintf("CASE WHEN k.late IS NULL THEN %s WHEN %[1]s >= k.late / 1e3 THEN %[1]s - k.late / 1e3 END", p.field("ttft_ms")),
		"timing":       fmt.Sprintf("CASE WHEN k.late > 0 THEN 'folded'::timing_quality ELSE %s END", p.field("timing")),
	}
	var terms []string
	for _, f := range fields {
		if sql, ok := replaced[f.name]; ok {
			terms = append(terms, sql+" AS "+f.name)
		}
	}
	for _, name := range p.columns {
		if replaced[name] == "" {
			terms = append(terms, "p."+Ident(name))
		}
	}
	query := fmt.Sprintf("SELECT %s FROM %s p LEFT JOIN links k ON k.id = p.rowid", strings.Join(terms, ", "), p.table())
	if err := l.write(ctx, p, query); err != nil {
		return err
	}
	return l.exec(ctx, "DROP TABLE links")
}

func (l *loader) warnDoubtful(chains []*chain, rows int64) {
	doubtful := 0
	for _, c := range chains {
		if c.doubtful {
			doubtful++
		}
	}
	if doubtful > 0 {
		l.warn(warning.ByShare(int64(doubtful), rows).Of("up to %d more requests may have failed than are counted: each is a failure and an answer of one session, "+
			"which the log does not show to be one request; the callback in contrib/litellm logs the calls between them", doubtful))
	}
}

// relinkedSQL lists the traces of a new part, and those of the stored requests within a minute of both it and a cooldown
// rejection. A stray rejection is logged at once and the rest of its request later, so a load may come between them.
const relinkedSQL = `
	CREATE TEMP TABLE relinked AS
	WITH near AS MATERIALIZED (
		SELECT part = %d AS new, trace_id, operation_id, epoch_ms(started_at) // 60000 AS m, (%s) IS true AS cooldown FROM (%s)
	), minutes AS (
		SELECT unnest([m - 1, m, m + 1]) FROM near WHERE cooldown INTERSECT SELECT unnest([m - 1, m, m + 1]) FROM (SELECT DISTINCT m FROM near WHERE new)
	)
	SELECT trace_id FROM %s UNION
	SELECT trace_id FROM near WHERE NOT new AND operation_id IN (SELECT operation_id FROM near WHERE NOT new AND m IN (FROM minutes))`

func (l *loader) gatherTraces(ctx context.Context, p *part) error {
	const inBoth = " WHERE trace_id IN (FROM relinked) AND event <> 'evidence'"
	var selects, deletes []string
	for _, old := range l.parts {
		if old.has("trace_id") {
			selects = append(selects, old.withSource()+inBoth)
			deletes = append(deletes, "DELETE FROM "+old.table()+inBoth)
		}
	}
	if len(selects) == 0 {
		return nil
	}
	near, err := l.rowsBeside(ctx, *p, l.parts, 10*minute, 10*minute, "trace_id IS NOT NULL")
	if err != nil {
		return err
	}
	if err := l.exec(ctx, fmt.Sprintf(relinkedSQL, p.id, known.Gateways.Marks().Cooldown, near, p.table())); err != nil {
		return err
	}
	if err := l.write(ctx, p, strings.Join(append(selects, p.withSource()), " UNION ALL BY NAME ")); err != nil {
		return err
	}
	return l.exec(ctx, strings.Join(deletes, ";")+"; DROP TABLE relinked")
}

// tracedSQL reads the rows that need linking, by trace and then time. A trace of one row is one request, and is read
// only to be numbered, or if a stray cooldown rejection might belong to it. The columns are those of [tracedRow].
const tracedSQL = `
	WITH traced AS NOT MATERIALIZED (%s)
	SELECT id, trace_id, coalesce(call_id, ''), coalesce(route, concat_ws('/', provider, coalesce(deployment, model))),
		coalesce(CASE WHEN route IS NOT NULL THEN deployment END, ''), coalesce(workload, ''),
		coalesce(epoch_us(started_at), 0) AS began, began + coalesce(latency_ms * 1e3, 0)::BIGINT AS ended,
		started_at IS NULL AS undated, latency_ms IS NULL AS untimed, coalesce(attempt, -1),
		-- An answer that failed validation may be asked for again with a longer prompt.
		coalesce(CASE WHEN outcome <> 'validation' THEN input_tokens END, 0),
		coalesce(backoff_ms * 1e3, 0)::BIGINT, coalesce(retry_after_ms * 1e3, 0)::BIGINT,
		(kind = 'primary') IS true, (kind IN ('retry', 'fallback')) IS true,
		outcome = 'accepted' AS accepted, stream IS true AS streamed,
		(outcome IN ('refusal', 'cancelled') OR status_code IN (400, 401, 403, 404, 413, 422) AND outcome <> 'rate_limit') IS true,
		(outcome = 'rate_limit' OR status_code = 429) IS true AND covers IS DISTINCT FROM 'hop',
		(%[3]s) IS true, (%[4]s) IS true, (%[5]s) IS true,
		(covers = 'hop') IS true AND upstream_attempts IS NOT NULL,
		(covers = 'hop' OR route = workload) IS true,
		(covers = 'first_failure') IS true AS partial, partial OR streamed
	FROM traced
	WHERE trace_id IN (SELECT trace_id FROM traced GROUP BY ALL HAVING count(*) > 1) OR contains(trace_id, '#')
		OR EXISTS (FROM traced WHERE %[3]s)
	ORDER BY trace_id, undated, CASE WHEN NOT accepted THEN began WHEN untimed AND streamed THEN began + %[2]d ELSE ended END,
		coalesce(hash(attempt_id), 0), id`

const loneAnswersSQL = "SELECT count(*) FROM (SELECT trace_id FROM (%s) GROUP BY ALL HAVING count(*) = 1 AND bool_and(outcome = 'accepted'))"

// findRequests divides the traced rows of p into requests.
func (l *loader) findRequests(ctx context.Context, p part) ([]*chain, error) {
	terms := []string{"rowid AS id"}
	for _, f := range fields {
		terms = append(terms, p.field(f.name)+" AS "+Ident(f.name))
	}
	traced := fmt.Sprintf("SELECT %s FROM %s WHERE trace_id IS NOT NULL", strings.Join(terms, ", "), p.table())
	var loneAnswers int
	if err := l.conn.QueryRowContext(ctx, fmt.Sprintf(loneAnswersSQL, traced)).Scan(&loneAnswers); err != nil {
		return nil, err
	}
	var rows []tracedRow
	var r tracedRow
	dest := []any{
		&r.id, &r.trace, &r.call, &r.route, &r.deployment, &r.workload, &r.start, &r.end, &r.undated, &r.untimed, &r.attempt,
		&r.prompt, &r.backoff, &r.retryAfter, &r.primary, &r.repeats, &r.accepted, &r.streamed, &r.final, &r.throttled,
		&r.cooldown, &r.keepsCall, &r.shortBackoff, &r.countsRetries, &r.neverReturns, &r.gapsHidden, &r.mayCoverAll,
	}
	marks := known.Gateways.Marks()
	query := fmt.Sprintf(tracedSQL, traced, maxGap, marks.Cooldown, marks.KeepsCall, marks.ShortBackoff)
	if err := eachRow(ctx, l.conn, query, dest, func() { rows = append(rows, r) }); err != nil {
		return nil, err
	}
	return splitTraces(rows, loneAnswers), nil
}

func (l *loader) saveLinks(ctx context.Context, chains []*chain) error {
	if err := l.exec(ctx, "CREATE TEMP TABLE links (id BIGINT, request VARCHAR, first_workload VARCHAR, late BIGINT)"); err != nil {
		return err
	}
	return l.conn.Raw(func(conn any) error {
		appender, err := duckdb.NewAppender(conn.(driver.Conn), "temp", "main", "links")
		if err != nil {
			return err
		}
		for _, c := range chains {
			for _, r := range c.rows {
				if err := appender.AppendRow(r.id, c.name, c.rows[0].workload, r.late); err != nil {
					return errors.Join(err, appender.Close())
				}
			}
		}
		return appender.Close()
	})
}
