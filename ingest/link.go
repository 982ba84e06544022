package ingest

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/duckdb/duckdb-go/v2"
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
	rows, err := l.tracedRows(ctx, *p)
	if err != nil {
		return err
	}
	if err := l.saveLinks(ctx, splitTraces(rows)); err != nil {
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

func (l *loader) gatherTraces(ctx context.Context, p *part) error {
	shared := " WHERE trace_id IN (SELECT trace_id FROM " + p.table() + ") AND event <> 'evidence'"
	var selects, deletes []string
	for _, old := range l.parts {
		if old.has("trace_id") {
			selects = append(selects, old.withSource()+shared)
			deletes = append(deletes, "DELETE FROM "+old.table()+shared)
		}
	}
	if len(selects) == 0 {
		return nil
	}
	if err := l.write(ctx, p, strings.Join(append(selects, p.withSource()), " UNION ALL BY NAME ")); err != nil {
		return err
	}
	return l.exec(ctx, strings.Join(deletes, ";"))
}

// tracedRows reads the rows that need linking, by trace and then time. A trace of one row is
// one request, and is read only if a stray cooldown rejection might belong to it.
func (l *loader) tracedRows(ctx context.Context, p part) ([]tracedRow, error) {
	query := fmt.Sprintf(`
		WITH traced AS (
			SELECT rowid AS id, trace_id, coalesce(%s, ''), coalesce(%s, ''), coalesce(%s, ''),
				epoch_us(started_at) AS began, began + coalesce(latency_ms * 1e3, 0)::BIGINT AS ended,
				outcome = 'accepted' AS accepted, coalesce(%s LIKE 'RouterRateLimitError%%', false) AS cooldown,
				coalesce(%s = 'first_failure', false) AS partial, partial OR coalesce(%s, false),
				coalesce(hash(%s), 0) AS tie
			FROM %s WHERE trace_id IS NOT NULL AND started_at IS NOT NULL)
		SELECT * EXCLUDE (tie) FROM traced
		WHERE trace_id IN (SELECT trace_id FROM traced GROUP BY ALL HAVING count(*) > 1) OR EXISTS (FROM traced WHERE cooldown)
		ORDER BY trace_id, CASE WHEN accepted THEN ended ELSE began END, tie, id`,
		p.field("call_id"), p.field("route"), p.field("workload"), p.field("error_type"), p.field("covers"), p.field("stream"),
		p.field("attempt_id"), p.table())
	var rows []tracedRow
	var r tracedRow
	dest := []any{&r.id, &r.trace, &r.call, &r.route, &r.workload, &r.start, &r.end, &r.accepted, &r.cooldown, &r.gapsHidden, &r.mayCoverAll}
	err := eachRow(ctx, l.conn, query, dest, func() { rows = append(rows, r) })
	return rows, err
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
