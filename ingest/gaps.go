package ingest

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/hindcast/hindcast/routing"
)

// span is when the traffic of one format was logged.
type span struct {
	name, format string
	from, to     time.Time
}

// inspect says what the new part p lacks, and gives result the advice for a log that hides attempts.
func (l *loader) inspect(ctx context.Context, src *source, p part, result *Source) error {
	query := fmt.Sprintf(`
		SELECT count(*) - count(started_at), count(*) - count(latency_ms), min(started_at), max(started_at),
			count(CASE WHEN rule = %s THEN 1 END),
			min(CASE WHEN rule = %[1]s THEN concat_ws(' ', 'status ' || status_code, 'error_type ' || nullif(%s, 'error')) END),
			coalesce(bool_or(%s <> 'attempt'::coverage OR %s > 1), false)
		FROM %s`, Quote(routing.Unmatched), p.field("error_type"), p.field("covers"), p.field("upstream_attempts"), p.table())
	var undated, untimed, unmatched int64
	var from, to sql.NullTime
	var example sql.NullString
	var hides bool
	if err := l.conn.QueryRowContext(ctx, query).Scan(&undated, &untimed, &from, &to, &unmatched, &example, &hides); err != nil {
		return err
	}
	if hides {
		result.Advice = src.format.advice
	}
	if undated > 0 && src.evidenceFor == "" {
		l.warnf("%s: %d of %d rows have no start time, so they have no timeline", src.name(), undated, p.rows)
	}
	if untimed > 0 {
		l.warnf("%s: %d of %d rows have no latency", src.name(), untimed, p.rows)
	}
	if unmatched > 0 {
		if example.String != "" {
			example.String = ", such as " + example.String + ","
		}
		l.warnf("%s: %d rows fit no class%s and count as ambiguous; classify them with --rules", src.name(), unmatched, example.String)
	}
	if from.Valid && src.evidenceFor == "" {
		l.warnOverlap(span{src.name(), src.format.name, from.Time, to.Time})
	}
	return nil
}

// warnOverlap points out two formats that cover the same time: no id shows whether they hold the same calls.
func (l *loader) warnOverlap(s span) {
	for _, other := range l.spans {
		if other.format != s.format && !other.from.After(s.to) && !s.from.After(other.to) {
			l.warnf("%s (%s) and %s (%s) cover the same time; if they log the same traffic it counts twice, so load only one",
				other.name, other.format, s.name, s.format)
			break
		}
	}
	l.spans = append(l.spans, s)
}
