package ingest

import (
	"context"
	"fmt"
	"strings"
)

// roughKey is equal for rows that may be the same attempt. It reads few columns,
// so that a log without duplicates pays for one cheap pass.
func (p part) roughKey() string {
	key := fmt.Sprintf("hash(coalesce(%s, %s), event, started_at, latency_ms)", p.field("trace_id"), p.field("operation_id"))
	return p.byAttemptID("hash(attempt_id)", key)
}

// exactKey is equal, among rows with one rough key, for those that are the same attempt.
func (p part) exactKey() string {
	return p.byAttemptID("hash(event = 'evidence'::event_type)", p.contentHash())
}

func (p part) byAttemptID(with, without string) string {
	if !p.has("attempt_id") {
		return without
	}
	return "CASE WHEN attempt_id IS NOT NULL THEN " + with + " ELSE " + without + " END"
}

// dropUnwanted takes out of the new part p its bad rows, its repeats and the rows that the store already has.
func (l *loader) dropUnwanted(ctx context.Context, p *part, hasBadRows bool) error {
	const good = " WHERE problem IS NULL"
	keys := "SELECT " + p.roughKey() + " AS rough FROM " + p.table() + good
	suspects := "SELECT rough FROM (" + keys + ") GROUP BY rough HAVING count(*) > 1"
	stored := "SELECT 0::UBIGINT AS rough, 0::UBIGINT AS exact, 0 AS copy WHERE false"
	if len(l.parts) > 0 {
		var selects []string
		for _, old := range l.parts {
			selects = append(selects, fmt.Sprintf("SELECT %s AS rough, %s AS exact, %s AS copy FROM %s",
				old.roughKey(), old.exactKey(), old.copyNumber(), old.table()))
		}
		stored = strings.Join(selects, " UNION ALL ")
		suspects += " UNION SELECT rough FROM (" + stored + ") SEMI JOIN (" + keys + ") USING (rough)"
	}
	found, err := l.count(ctx, "CREATE OR REPLACE TEMP TABLE suspects AS "+suspects)
	if err != nil {
		return err
	}
	var changes int64
	if found > 0 {
		anonymous := fmt.Sprintf("coalesce(%s, %s, %s) IS NULL", p.field("attempt_id"), p.field("operation_id"), p.field("trace_id"))
		changes, err = l.count(ctx, fmt.Sprintf(changesSQL,
			p.roughKey(), p.exactKey(), anonymous, p.get("file", "INTEGER"), p.table(), stored))
		if err != nil {
			return err
		}
	}
	switch {
	case changes > 0:
		return l.write(ctx, p, "SELECT p.*, c.copy FROM "+p.table()+" p LEFT JOIN changes c ON c.id = p.rowid"+good+" AND c.repeated IS NOT true")
	case hasBadRows:
		// A DELETE would be slower: at the commit, DuckDB copies a new table that has deleted rows on one thread.
		return l.write(ctx, p, "FROM "+p.table()+good)
	}
	return nil
}

// changesSQL lists the new rows that repeat another, or need a copy number. Equal rows without
// an id are numbered within their file, so that the nth of one file repeats the nth of another.
const changesSQL = `
	CREATE OR REPLACE TEMP TABLE changes AS
	WITH candidates AS (
		SELECT * FROM (
			SELECT rowid AS id, %s AS rough, %s AS exact, %s AS anonymous, %s AS file FROM %s WHERE problem IS NULL
		) SEMI JOIN suspects USING (rough)
	), numbered AS (
		SELECT id, rough, exact, (row_number() OVER (PARTITION BY rough, exact, file ORDER BY id) - 1)::INTEGER AS copy
		FROM candidates WHERE anonymous
		UNION ALL SELECT id, rough, exact, 0 FROM candidates WHERE NOT anonymous
	), firsts AS (
		SELECT min(id) AS id FROM numbered ANTI JOIN (%s) USING (rough, exact, copy) GROUP BY rough, exact, copy
	)
	SELECT n.id, n.copy, f.id IS NULL AS repeated FROM numbered n LEFT JOIN firsts f ON f.id = n.id
	WHERE f.id IS NULL OR n.copy > 0`
