package ingest

import (
	"context"
	"errors"
	"fmt"

	"github.com/hindcast/hindcast/internal/warning"
)

// Seconds under the name latency_ms read as well as milliseconds do. They show in answers that came faster than any model writes.

const (
	mostTokensPerMilli = 5  // the fastest providers write about 3
	fewestTimedTokens  = 20 // a shorter answer shows little of its speed
)

// timedAnswers are the rows whose speed can be told.
const timedAnswers = "%s WHERE problem IS NULL AND event = 'attempt' AND outcome = 'accepted' AND latency_ms > 0 AND output_tokens >= %d"

// likeSecondsSQL tells whether the latencies would be a model's as seconds, and whether they are unlike a mock's. A mock is timed in
// whole milliseconds, or gives a few set answers, or is run for minutes and takes no longer over a long answer.
const likeSecondsSQL = `
	SELECT median(latency_ms) >= 0.1 AND min(latency_ms) < max(latency_ms),
		coalesce(avg((latency_ms <> trunc(latency_ms))::INTEGER) > 0.5 AND count(DISTINCT output_tokens) >= 10
			AND (corr(latency_ms, output_tokens) BETWEEN 0.5 AND 1.1 OR max(started_at) - min(started_at) > INTERVAL 15 MINUTE), false) FROM `

// checkSpeed refuses a table whose latency is plainly in seconds, and warns of one that may be a mock's instead.
func (l *loader) checkSpeed(ctx context.Context, src *source, p part) error {
	const field = "latency_ms"
	inColumn := src.has(field)
	if m := l.mapping; src.format != native {
		inColumn = (inColumn || m.Columns[field] != "") && m.Units[field] == "" && m.Expressions[field] == ""
	}
	if !inColumn || !p.has("output_tokens") {
		return nil
	}
	answers := fmt.Sprintf(timedAnswers, p.table(), fewestTimedTokens)
	var all, fast int64
	query := fmt.Sprintf("SELECT count(*), count(*) FILTER (output_tokens > %d * latency_ms) FROM %s", mostTokensPerMilli, answers)
	if err := l.conn.QueryRowContext(ctx, query).Scan(&all, &fast); err != nil || all < minRowsToRefuse || 10*fast < 9*all {
		return err
	}
	var maybe, surely bool
	if err := l.conn.QueryRowContext(ctx, likeSecondsSQL+answers).Scan(&maybe, &surely); err != nil || !maybe {
		return err
	}
	finding := fmt.Sprintf("latency_ms seems to hold seconds: %d of %d answers came at over %d,000 tokens a second, which no provider reaches", fast, all, mostTokensPerMilli)
	const wayOut = "give its unit in a mapping (--map): `units: {latency_ms: s}`, or ms if the answers are a mock's or a cache's"
	if surely {
		return errors.New(finding + ". Nothing was loaded; " + wayOut)
	}
	l.warnf(warning.Grave, "%s: %s. It was read as milliseconds; %s", src.name(), finding, wayOut)
	return nil
}
