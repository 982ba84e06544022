package clickhouse

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
)

// selection is a query as SQL on its table.
type selection struct {
	*Table
	remote.Query
	clock clock
}

func (t *Table) selection(q remote.Query) *selection {
	s := &selection{Table: t, Query: q}
	if q.Start != "" {
		s.clock = clock(t.column(q.Start))
	}
	return s
}

func (s *selection) names() (names []string) {
	for _, p := range s.Picks {
		names = append(names, p.Column)
	}
	return names
}

func (s *selection) terms() (terms []string) {
	for _, p := range s.Picks {
		terms = append(terms, s.cell(p))
	}
	return terms
}

// longestRunning is how long a row without an end is taken to be a call that still runs.
const longestRunning = time.Hour

// wanted is the condition on a row, whatever its time.
func (s *selection) wanted() string {
	var conditions []string
	for _, name := range slices.Sorted(maps.Keys(s.Values)) {
		conditions = append(conditions, fmt.Sprintf("%s IN (%s)", s.column(name).text(), quoteList(s.Values[name])))
	}
	if s.Finished != "" && s.Start != "" {
		running := fmt.Sprintf("%s = '' AND %s > toInt64(now()) - %.0f", s.column(s.Finished).text(), s.clock.second(), longestRunning.Seconds())
		conditions = append(conditions, not(running))
	}
	return and(conditions...)
}

// isCall is whether a row is a model call, and not another span of its trace.
func (s *selection) isCall() string {
	if s.Traces == nil {
		return always
	}
	return s.column(s.Traces.Attributes).hasAttribute(s.Traces.Call)
}

func (s *selection) calls() string { return and(s.wanted(), s.isCall()) }

// traceID is a row's trace, as a number.
func (s *selection) traceID() string { return "cityHash64(" + s.column(s.Traces.ID).text() + ")" }

// inTraceOf is whether a row's trace has a model call that meets a condition.
func (s *selection) inTraceOf(condition string) string {
	if s.Traces == nil {
		return always
	}
	return s.sharing(s.traceID(), and(condition, s.calls()))
}

// sharing is whether a row has the same key as one that meets a condition, on any shard.
func (s *selection) sharing(key, condition string) string {
	return fmt.Sprintf("%s GLOBAL IN (SELECT %[1]s FROM %s WHERE %s)", key, s.from, condition)
}

// rows is the condition on the rows that the query selects.
func (s *selection) rows() string {
	own, near := always, always
	switch {
	case s.Undated:
		own, near = not(s.clock.dated()), not(s.clock.dated())
	case !s.From.IsZero() || !s.To.IsZero():
		if own, near = s.clock.within(s.From, s.To), s.clock.within(s.From, s.To); s.Traces != nil {
			near = s.around(s.From, s.To)
		}
	}
	return and(near, s.wanted(), s.inTraceOf(own))
}

// around is whether a row may belong to a request that has one in [from, to).
func (s *selection) around(from, to time.Time) string {
	if !to.IsZero() {
		to = to.Add(remote.LongestRequest)
	}
	return s.clock.within(from.Add(-remote.LongestRequest), to)
}
