package ingest

import (
	"context"
	"fmt"

	"github.com/hindcast/hindcast/internal/warning"
)

// A stream that breaks has already sent its 200, so a log may show only that its last chunk, with the finish reason
// and the usage, never came. That is evidence where like calls have them, and nothing in a log that does not keep them.

// unfinishedRule is the rule of a call that is taken for such a stream.
const unfinishedRule = "finish missing"

const (
	nearlyAll    = 0.8 // the share of like calls that must have a finish reason, and of those the share with usage
	enoughOthers = 10  // like calls with a finish reason
	// More calls in a row without one, before the first that has one or after the last, are a change in what is logged.
	longestChanceRun = 2
)

// unfinished is SQL for an answer that has no finish reason, and that neither its class nor a check vouches for.
func (n normalizer) unfinished() string {
	if !n.has("finish_reason") {
		return "false"
	}
	return fmt.Sprintf("(v_finish_reason IS NULL AND class = 'accepted'::outcome_class AND %s IS NULL AND %s IS NULL)", n.value("outcome"), n.value("validation"))
}

// unfinishedSQL lists the answers without a finish reason that stand out, and says whether the evidence shows that they were cut.
const unfinishedSQL = `
	CREATE OR REPLACE TEMP TABLE unfinished AS
	WITH calls AS (
		SELECT rowid AS id, started_at, unfinished, coalesce(%[1]s > 0, false) AS used,
			coalesce(%[2]s, CASE WHEN %[3]s IS NOT NULL THEN true END) AS streamed, hash(streamed, %[4]s, %[5]s, %[6]s, %[7]s) AS kind
		FROM %[8]s WHERE event = 'attempt' AND (unfinished OR finish_reason IS NOT NULL) AND streamed IS NOT false
	), kinds AS (
		SELECT kind, count(*) AS finished, avg(used::INTEGER) >= %[9]g AS usage_logged, min(started_at) AS first, max(started_at) AS last
		FROM calls WHERE unfinished IS NULL GROUP BY kind
	), placed AS (
		SELECT *, CASE WHEN started_at < first THEN 'before' WHEN started_at > last THEN 'after' END AS side,
			side IS NULL OR count(*) OVER (PARTITION BY kind, side) <= %[11]d AS among_them
		FROM calls JOIN kinds USING (kind) WHERE unfinished
	), weighed AS (
		SELECT *, among_them AND finished >= %[9]g * (finished + count(*) FILTER (among_them) OVER (PARTITION BY kind)) AS rare,
			streamed IS true AND usage_logged AND NOT used AS bare
		FROM placed WHERE among_them OR side = 'after'
	)
	SELECT id, rare AND bare AND finished >= %[10]d AS cut FROM weighed WHERE rare OR bare`

// judgeUnfinished makes failures of the streams of the new part p that were plainly cut, and points out those that may have been.
func (l *loader) judgeUnfinished(ctx context.Context, src *source, p part) error {
	found, err := l.count(ctx, fmt.Sprintf(unfinishedSQL, p.field("output_tokens"), p.field("stream"), p.field("ttft_ms"),
		p.field("route"), p.field("provider"), p.field("model"), p.field("workload"), p.table(), nearlyAll, enoughOthers, longestChanceRun))
	if err != nil {
		return err
	}
	cut, err := l.count(ctx, fmt.Sprintf("UPDATE %s SET outcome = 'ambiguous', rule = %s WHERE rowid IN (SELECT id FROM temp.unfinished WHERE cut)",
		p.table(), Quote(unfinishedRule)))
	if err != nil {
		return err
	}
	if cut > 0 {
		l.warnf(warning.Serious, "%s: %d of %d rows are streams with no finish_reason and no usage, which nearly all like calls have; "+
			"they were probably cut, and count as ambiguous", src.name(), cut, p.rows)
	}
	if found > cut {
		l.warnf(warning.ByShare(found-cut, p.rows), "%s: %d of %d rows are answers without the finish_reason that like calls have; they count as accepted, "+
			"but may be streams that were cut, which an outcome on each row would settle", src.name(), found-cut, p.rows)
	}
	return l.exec(ctx, "DROP TABLE temp.unfinished")
}
