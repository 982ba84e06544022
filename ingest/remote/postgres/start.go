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

// during is the condition that a start lies in a query's window. It compares the bare column with constants, so that an index serves it.
func (c column) during(q remote.Query) string {
	if q.Undated {
		return c.undated()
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

// units are those that its starts may have.
func (c column) units() []time.Duration {
	if c.kind == remote.Time {
		return []time.Duration{time.Second}
	}
	return []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}
}

// constant is a time as the column would hold it in a unit.
func (c column) constant(at time.Time, unit time.Duration) string {
	switch {
	case c.kind == remote.Time: // with no type of its own, it takes the column's
		return literal(at.UTC().Format(time.RFC3339Nano))
	case c.whole: // beside a fraction the column would be cast, and its index of no use
		return fmt.Sprint((at.UnixNano() + int64(unit) - 1) / int64(unit))
	}
	return fmt.Sprintf("%d * %g", at.UnixNano(), 1/float64(unit))
}

func (c column) within(low, high string) string {
	return fmt.Sprintf("%s >= %s AND %[1]s < %[3]s", identifier(c.name), low, high)
}

func (c column) between(from, to time.Time) string {
	var ranges []string
	for _, unit := range c.units() {
		ranges = append(ranges, c.within(c.constant(from, unit), c.constant(to, unit)))
	}
	return strings.Join(ranges, " OR ")
}

// undated lists what lies outside each unit's years, since no index serves a NOT.
func (c column) undated() string {
	name, units := identifier(c.name), c.units()
	sql := name + " IS NULL OR " + name + " < " + c.constant(earliest, units[0])
	for i, unit := range units[1:] {
		sql += " OR " + c.within(c.constant(latest, units[i]), c.constant(earliest, unit))
	}
	return sql + " OR " + name + " >= " + c.constant(latest, units[len(units)-1])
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
	whole := c.number()
	if !c.whole {
		whole = "floor(" + whole + ")"
	}
	sql := "CASE"
	for _, unit := range c.units() {
		sql += fmt.Sprintf(" WHEN %s THEN %s::bigint / %d", c.within(c.constant(earliest, unit), c.constant(latest, unit)), whole, time.Hour/unit)
	}
	return sql + " END"
}
