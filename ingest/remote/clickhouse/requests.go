package clickhouse

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hindcast/hindcast/ingest/remote"
	"github.com/hindcast/hindcast/ingest/sample"
)

// This file is the SQL by which a cluster puts rows together as requests. It only sorts them for the sample:
// what a call's class is, and which rows are one request, is settled when they are loaded.

// requests is a selection whose columns have known roles.
type requests struct {
	*selection
	remote.Draw
	// slowAbove, by group, is the latency past which a row is slow. Other groups have slowElsewhere.
	slowAbove     map[uint32]float64
	slowElsewhere float64
	stretches     []sample.Stretch
}

// number is a column's value, or a constant if there is no such column.
func (r *requests) number(name, otherwise string) string {
	if name == "" {
		return otherwise
	}
	return r.column(name).number()
}

// nameless is whether a row has no request's id, and so is a request of its own.
func (r *requests) nameless() string {
	if r.Request == "" {
		return always
	}
	id := r.column(r.Request).text()
	return fmt.Sprintf("(%s = '' OR match(%[1]s, %s))", id, quote(r.NoRequest))
}

// key is equal for the rows of one request. It is a hash, so those under any bound are a fair sample.
func (r *requests) key() string {
	own := fmt.Sprintf("cityHash64(%s, %s)", r.clock.instant(), r.latency())
	if r.Request == "" {
		return own
	}
	return fmt.Sprintf("if(%s, %s, cityHash64(%s))", r.nameless(), own, r.column(r.Request).text())
}

// luck is a key as a number in [0, 1].
func luck(key string) string { return "(toFloat64(" + key + ") / 1.8446744073709552e19)" }

func (r *requests) group() string {
	if r.Group == "" {
		return "toUInt32(0)"
	}
	return "toUInt32(cityHash64(" + r.column(r.Group).text() + "))"
}

// latency is in the column's own unit.
func (r *requests) latency() string {
	if r.Latency != "" || r.End == "" {
		return r.number(r.Latency, "0")
	}
	return fmt.Sprintf("greatest(%s - %s, 0)", clock(r.column(r.End)).instant(), r.clock.instant())
}

// troubled is whether a row does not look like an accepted answer.
func (r *requests) troubled() string {
	var signs []string
	for _, name := range slices.Sorted(maps.Keys(r.Good)) {
		signs = append(signs, fmt.Sprintf("lower(%s) NOT IN ('', %s)", r.column(name).text(), quoteList(r.Good[name])))
	}
	return or(signs...)
}

func (r *requests) slow() string {
	return and(r.isCall(), r.latency()+" > "+byGroup(r.group(), r.slowAbove, r.slowElsewhere))
}

// byGroup looks up a group's value.
func byGroup(group string, values map[uint32]float64, otherwise float64) string {
	var groups, numbers []string
	for _, g := range slices.Sorted(maps.Keys(values)) {
		groups, numbers = append(groups, fmt.Sprint(g)), append(numbers, fmt.Sprintf("%e", values[g]))
	}
	if groups == nil {
		return fmt.Sprintf("%e", otherwise)
	}
	return fmt.Sprintf("transform(toUInt64(%s), [%s], [%s], %e)", group, strings.Join(groups, ", "), strings.Join(numbers, ", "), otherwise)
}

// inStretch is whether a row of a chunk lies in one of the stretches.
func (r *requests) inStretch(c chunk) string {
	var within []string
	for _, s := range r.stretches {
		if s.To.After(c.from) && s.Warm.Before(c.to.Add(remote.LongestRequest)) {
			within = append(within, r.clock.holds(s.Warm, s.To))
		}
	}
	return or(within...)
}

// chunk is a period whose requests the server puts together in one query. That bounds the memory that it needs.
type chunk struct{ from, to time.Time }

// reach is a condition that the rows of a chunk meet, and a few others.
func (r *requests) reach(c chunk) string {
	return and(r.clock.within(c.from, c.to.Add(remote.LongestRequest)), r.wanted())
}

// owns is the condition on a chunk's rows. The rows just past its end are its own if it has their request, so each row is in exactly one chunk.
func (r *requests) owns(c chunk) string {
	const m = remote.LongestRequest
	carriedOver := func(at time.Time) string { return r.sharing(r.key(), and(r.clock.within(at.Add(-m), at), r.wanted())) }
	return and(r.reach(c), r.inTraceOf(r.around(c.from, c.to.Add(m))),
		or(not(r.clock.holds(c.from, c.from.Add(m))), not(carriedOver(c.from))),
		or(r.clock.holds(c.from, c.to), carriedOver(c.to)))
}

// grouped is a relation with a row for each request of a chunk that meets a condition. See [sample.Totals] for its sums.
func (r *requests) grouped(c chunk, condition string) string {
	weight, amount := "1", []string{}
	if r.Rate != "" {
		weight = fmt.Sprintf("if(%s > 0 AND %[1]s <= 1, 1 / %[1]s, 1)", r.column(r.Rate).number())
	}
	for _, name := range r.Amounts {
		amount = append(amount, "greatest("+r.column(name).number()+", 0)")
	}
	class := fmt.Sprintf("multiIf(%s, %d, %s, %d, %s, %d, %d)",
		r.inStretch(c), sample.InStretch, r.troubled(), sample.Troubled, r.slow(), sample.Slow, sample.Plain)
	terms := []string{
		r.key() + " AS h_key", "min(" + r.group() + ") AS h_group", "count() AS h_rows",
		"max(" + class + ") AS h_worst", "min(toUInt32(" + r.clock.second() + ")) AS h_start",
		"sum(toUInt8(" + and(r.isCall(), not(r.troubled())) + ")) AS h_good",
		fmt.Sprintf("sum(%s * (%s)) AS h_amount", weight, strings.Join(append(amount, "0"), " + ")),
	}
	// What is constant is not added up, which would cost the server memory for each request.
	each, calls := "1", "h_rows"
	if r.Rate != "" {
		terms, each = append(terms, "max("+weight+") AS h_weight"), "h_weight"
	}
	if r.Traces != nil {
		terms, calls = append(terms, "sum("+r.isCall()+") AS h_traced"), "h_traced"
	}
	terms = append(terms, "max(toUInt8("+r.nameless()+")) AS h_nameless")
	until := latest
	if !r.Until.IsZero() {
		until = r.Until
	}
	return fmt.Sprintf(`(SELECT h_key, h_group, h_rows, h_good, h_amount, %s AS h_calls, %s * if(h_nameless, h_rows, 1) AS h_requests,
		if(h_worst = %d AND h_good = 0, %d, h_worst) AS h_class, h_start >= %d AND h_start < %d AS h_inside
		FROM (SELECT %s FROM %s WHERE %s GROUP BY h_key))`,
		calls, each, sample.Troubled, sample.Failed, max(r.Since.Unix(), 0), until.Unix(), strings.Join(terms, ", "), r.from, and(r.owns(c), condition))
}

// picked is the end of a query on the requests of a chunk that the rates choose.
func (r *requests) picked(c chunk, rates sample.Rates) string {
	rate := func(group string, class sample.Class) string {
		return byGroup(group, rates.ByGroup[class], rates.Rest[class])
	}
	// Only the requests that may be chosen are put together again.
	candidates := or(luck(r.key())+" < "+rate(r.group(), sample.Plain), r.inStretch(c), r.troubled(), r.slow())
	var cases []string
	for _, class := range sample.Thinned {
		cases = append(cases, fmt.Sprintf("h_class = %d, %s", class, rate("h_group", class)))
	}
	return fmt.Sprintf("FROM %s WHERE %s <= multiIf(%s, 1)",
		r.grouped(c, r.sharing(r.key(), and(r.reach(c), candidates))), luck("h_key"), strings.Join(cases, ", "))
}
