package ingest

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/hindcast/hindcast/internal/warning"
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
			coalesce(bool_or(%[3]s <> 'attempt'::coverage OR %[4]s > 1), false), coalesce(bool_or(%[3]s = 'first_failure'::coverage), false),
			count(*) FILTER (outcome = 'accepted' AND %[6]s IS NULL), count(odd), count(%[7]s) > 0 AND count(%[8]s) > 0
		FROM %[5]s`, Quote(routing.Unmatched), p.field("error_type"), p.field("covers"), p.field("upstream_attempts"), p.table(), p.field("output_tokens"),
		p.get("unfinished", "BOOLEAN"), p.field("finish_reason"))
	var undated, untimed, unmatched, uncounted, odd int64
	var from, to sql.NullTime
	var example sql.NullString
	var hides, firstFailures, unfinished bool
	if err := l.conn.QueryRowContext(ctx, query).Scan(&undated, &untimed, &from, &to, &unmatched, &example, &hides, &firstFailures, &uncounted, &odd, &unfinished); err != nil {
		return err
	}
	var oddCells map[string]int64
	if odd > 0 {
		var err error
		if oddCells, err = l.countOdd(ctx, src, p, result.Rows+result.Duplicates); err != nil {
			return err
		}
	}
	if err := l.warnOdd(ctx, src, p, oddCells); err != nil {
		return err
	}
	if unfinished {
		if err := l.judgeUnfinished(ctx, src, p); err != nil {
			return err
		}
	}
	if firstFailures {
		// The rows may have come through the native log, which does not say whose they were.
		for _, f := range formats {
			result.Advice = cmp.Or(result.Advice, f.FirstFailureAdvice)
		}
	} else if hides {
		result.Advice = src.format.Advice
	}
	if src.noEndings {
		l.warnf(warning.Void, "%s has no outcome, status_code or error_type, so every call counts as answered if it has a latency", src.name())
	}
	if undated > oddCells["started_at"] && src.evidenceFor == "" {
		l.warnf(warning.Caution, "%s: no start time, and so no timeline, on %d of %d rows", src.name(), undated, p.rows)
	}
	if untimed > oddCells["latency_ms"] {
		l.warnf(warning.Caution, "%s: no latency on %d of %d rows", src.name(), untimed, p.rows)
	}
	// A gateway's log is expected to have them, unlike a table that the user wrote.
	if uncounted > 0 && src.format.build == nil {
		l.warnf(warning.Caution, "%s: answers without token counts on %d of %d rows", src.name(), uncounted, p.rows)
	}
	if unmatched > 0 {
		if example.String != "" {
			example.String = " (such as " + example.String + ")"
		}
		l.warnf(warning.Serious, "%s: no class fits %d of %d rows%s; they count as ambiguous unless --rules says otherwise", src.name(), unmatched, p.rows, example.String)
	}
	if from.Valid && src.evidenceFor == "" {
		l.warnOverlap(span{src.name(), src.format.Name, from.Time, to.Time})
	}
	return nil
}

// warnOverlap points out two formats that cover the same time: no id shows whether they hold the same calls.
func (l *loader) warnOverlap(s span) {
	for _, other := range l.spans {
		if other.format != s.format && !other.from.After(s.to) && !s.from.After(other.to) {
			l.warn(warning.Grave.About(s.name, "%s (%s) and %s (%s) cover the same time; if they log the same traffic it counts twice, so load only one",
				other.name, other.format, s.name, s.format))
			break
		}
	}
	l.spans = append(l.spans, s)
}
