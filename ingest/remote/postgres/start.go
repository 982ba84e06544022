package postgres

import (
	"fmt"
	"strings"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
)

// A start outside these years, such as 0 or infinity, is none. Within them the units of a Unix time do not overlap.
var (
	earliest = time.Date(1974, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
)

// units are those that a Unix time may have.
var units = []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}

// during is the condition that a start lies in a query's window. It compares the bare column with constants, so that an index serves it.
func (c column) during(q remote.Query) string {
	if q.Undated {
		return "(" + c.between(earliest, latest) + ") IS NOT TRUE"
	}
	if q.From.IsZero() && q.To.IsZero() {
		return "true"
	}
	if q.To.IsZero() {
		q.To = latest
	}
	return c.between(clamp(q.From), clamp(q.To))
}

func clamp(at time.Time) time.Time {
	switch {
	case at.Before(earliest):
		return earliest
	case at.After(latest):
		return latest
	}
	return at
}

func (c column) between(from, to time.Time) string {
	if c.kind == remote.Time {
		return c.betweenIn(0, from, to)
	}
	ranges := make([]string, len(units))
	for i, unit := range units {
		ranges[i] = c.betweenIn(unit, from, to)
	}
	return strings.Join(ranges, " OR ")
}

func (c column) betweenIn(unit time.Duration, from, to time.Time) string {
	constant := func(at time.Time) string {
		switch {
		case c.kind == remote.Time: // with no type of its own, it takes the column's
			return literal(at.UTC().Format(time.RFC3339Nano))
		case c.whole: // beside a fraction the column would be cast, and its index of no use
			return fmt.Sprint((at.UnixNano() + int64(unit) - 1) / int64(unit))
		}
		return fmt.Sprintf("%d * %g", at.UnixNano(), 1/float64(unit))
	}
	return fmt.Sprintf("%[1]s >= %s AND %[1]s < %[3]s", identifier(c.name), constant(from), constant(to))
}

// number is a start as a number, in any unit.
func (c column) number() string {
	if c.kind == remote.Time {
		return "date_part('epoch', " + identifier(c.name) + ")"
	}
	return identifier(c.name)
}

// hour is the hours from 1970 to a start, or NULL if there is none.
func (c column) hour() string {
	whole, possible := c.number(), units
	if !c.whole {
		whole = "floor(" + whole + ")"
	}
	if c.kind == remote.Time {
		possible = units[:1]
	}
	sql := "CASE"
	for _, unit := range possible {
		sql += fmt.Sprintf(" WHEN %s THEN %s::bigint / %d", c.betweenIn(unit, earliest, latest), whole, time.Hour/unit)
	}
	return sql + " END"
}
