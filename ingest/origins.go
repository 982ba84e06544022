package ingest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Times and durations in Go are in microseconds, as in DuckDB.
const (
	millisecond = second / 1000
	minute      = 60 * second
	hour        = 60 * minute
	// The ends of time leave room to add to them. A row without a start is at the first.
	noStart, noEnd = math.MinInt64 / 4, math.MaxInt64 / 4
)

// period is a stretch of time, with both of its ends.
type period struct{ first, last int64 }

var (
	never  = period{noEnd, noStart}
	always = period{noStart, noEnd}
)

func (p period) has(t int64) bool { return p.first <= t && t <= p.last }

func (p period) with(q period) period { return period{min(p.first, q.first), max(p.last, q.last)} }

func (p period) widened(by int64) period { return period{p.first - by, p.last + by} }

// rowsWhere selects the good rows of parts that meet a condition, with every field. It adds the place of each:
// its part, its id in the part, and its origin. A condition on started_at lets DuckDB pass over the rest of a store.
func rowsWhere(parts []part, condition string) string {
	selects := make([]string, len(parts))
	for i, p := range parts {
		terms := []string{"*"}
		for _, f := range fields {
			if !p.has(f.name) {
				terms = append(terms, "NULL::"+f.sqlType+" AS "+Ident(f.name))
			}
		}
		selects[i] = fmt.Sprintf(`FROM (SELECT %s, %d AS part, rowid AS id, (coalesce(%s, %[2]d)::BIGINT << 32) + coalesce(%[4]s, 0) AS origin
			FROM %s WHERE problem IS NULL) WHERE %s`,
			strings.Join(terms, ", "), p.id, p.get("source_id", "INTEGER"), p.get("file", "INTEGER"), p.table(), condition)
	}
	return strings.Join(selects, " UNION ALL BY NAME ")
}

// rowsBeside selects the good rows of p, and those of others that meet a condition and began from lead
// before p's rows to lag after them, or at no known time.
func (l *loader) rowsBeside(ctx context.Context, p part, others []part, lead, lag int64, condition string) (string, error) {
	rows := rowsWhere([]part{p}, "true")
	if len(others) == 0 {
		return rows, nil
	}
	conditions := []string{"started_at IS NULL AND " + condition, "started_at IS NOT NULL AND " + condition}
	var timed int64
	var own period
	query := fmt.Sprintf("SELECT count(started_at), coalesce(min(%s), 0), coalesce(max(%s), 0) FROM (%s)", startSQL, endSQL, rows)
	if err := l.conn.QueryRowContext(ctx, query).Scan(&timed, &own.first, &own.last); err != nil {
		return "", err
	}
	if timed > 0 {
		conditions[1] += fmt.Sprintf(" AND started_at BETWEEN make_timestamp(%d) AND make_timestamp(%d)", own.first-lead, own.last+lag)
	}
	for _, condition := range conditions {
		var near []part
		var id int
		err := eachRow(ctx, l.conn, "SELECT DISTINCT part FROM ("+rowsWhere(others, condition)+") ORDER BY part", []any{&id}, func() {
			near = append(near, others[slices.IndexFunc(others, func(p part) bool { return p.id == id })])
		})
		if err != nil {
			return "", err
		}
		if len(near) > 0 {
			rows += " UNION ALL BY NAME " + rowsWhere(near, condition)
		}
	}
	return rows, nil
}

const (
	startSQL   = "epoch_us(started_at)"
	latencySQL = "(latency_ms * 1e3)::BIGINT"
	endSQL     = startSQL + " + coalesce(" + latencySQL + ", 0)"
)

// origin is the rows that came from one file in one load. Its id orders it among the others: by source, then by file.
type origin struct {
	id     int64
	stored bool
	// span runs from its first start to its last end, and shared is the part of it in which another origin has rows.
	span, shared period
	// tick and grain are the units to which its starts and its latencies are rounded.
	tick, grain int64
	// Every row has an attempt_id; every row has the id of a request.
	allCallIDs, allRequestIDs bool
}

// unitSQL is the largest of the usual units of rounding that divides a number of microseconds.
func unitSQL(value string) string {
	sql, unit := "CASE", int64(1)
	for _, next := range []int64{millisecond, 10 * millisecond, 100 * millisecond, second, minute} {
		sql += fmt.Sprintf(" WHEN %s %% %d <> 0 THEN %d", value, next, unit)
		unit = next
	}
	return fmt.Sprintf("%s ELSE %d END", sql, unit)
}

// findOrigins describes the origins of rows. Those of the part p are new.
func (l *loader) findOrigins(ctx context.Context, p part, rows string) ([]*origin, error) {
	query := fmt.Sprintf(`
		SELECT origin, min(part) <> %d, count(*), coalesce(min(start), %d), coalesce(max(start + coalesce(latency, 0)), %d),
			min(%s), min(%s), coalesce(max(latency) - min(latency), 0),
			count(attempt_id) = count(*), count(coalesce(operation_id, trace_id)) = count(*)
		FROM (SELECT *, %s AS start, %s AS latency FROM (%s)) GROUP BY origin`,
		p.id, always.first, always.last, unitSQL("start"), unitSQL("latency"), startSQL, latencySQL, rows)
	var origins []*origin
	var o origin
	var count, spread int64
	dest := []any{&o.id, &o.stored, &count, &o.span.first, &o.span.last, &o.tick, &o.grain, &spread, &o.allCallIDs, &o.allRequestIDs}
	err := eachRow(ctx, l.conn, query, dest, func() {
		// Round numbers are no sign of rounding when there are only a few different ones.
		if o.tick == minute && count <= 2*((o.span.last-o.span.first)/minute+1) {
			o.tick = second
		}
		if spread < 4*o.grain {
			o.grain = min(o.grain, millisecond)
		}
		o.shared = never
		origins = append(origins, new(o))
	})
	eachMeeting(origins, func(o *origin) period { return o.span.widened(o.tick) }, func(a, b *origin) {
		if !a.stored || !b.stored {
			both := period{max(a.span.first, b.span.first), min(a.span.last, b.span.last)}.widened(2 * max(a.tick, b.tick, millisecond))
			a.shared, b.shared = a.shared.with(both), b.shared.with(both)
		}
	})
	return origins, err
}

// eachMeeting visits each two items whose periods meet. It sorts the items.
func eachMeeting[T any](items []T, when func(T) period, visit func(a, b T)) {
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(when(a).first, when(b).first) })
	for i, a := range items {
		for _, b := range items[i+1:] {
			if when(b).first > when(a).last+millisecond {
				break
			}
			visit(a, b)
		}
	}
}
